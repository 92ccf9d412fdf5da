"""The inner loops of `ssanova.fitting.sparse.groups`. Importing this module loads numba.

They lower ``b'Hb / 2 - c'b + sum(l1[g] |b_g| + l2[g] |b_g|^2 / 2)``, where group g is the
coefficients from ``starts[g]`` to ``starts[g + 1]``, and they keep ``score = c - Hb`` up to date.
"""

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.jit import compiler

_kernel = compiler("contract", "reassoc")


@_kernel
def _dot(left: Floats, right: Floats, start: int, stop: int) -> float:
    total = 0.0
    for j in range(start, stop):
        total += left[j] * right[j]
    return total


@_kernel
def _violation(
    beta: Floats, score: Floats, start: int, stop: int, l1: float, l2: float, positive: bool
) -> float:
    """Return the distance of a group's score from the subdifferential of its penalty."""
    norm, total = np.sqrt(_dot(beta, beta, start, stop)), 0.0
    if norm == 0:
        return (score[start] if positive else np.sqrt(_dot(score, score, start, stop))) - l1
    for j in range(start, stop):
        total += (score[j] - (l1 / norm + l2) * beta[j]) ** 2
    return np.sqrt(total)


@_kernel
def worst_violation(
    starts: Indices, penalties: Floats, positive: bool, beta: Floats, score: Floats
) -> float:
    """Return the largest violation over its tolerance. `penalties` holds l1, l2 and tolerances."""
    worst = 0.0
    for g in range(len(starts) - 1):
        l1, l2, tolerance = penalties[0, g], penalties[1, g], penalties[2, g]
        found = _violation(beta, score, starts[g], starts[g + 1], l1, l2, positive)
        worst = max(worst, found / tolerance)
    return worst


@_kernel
def _shrink(target: Floats, values: Floats, l1: float, l2: float) -> None:
    """Replace c by the b that minimises ``sum(values b^2 / 2 - c b)`` and a group's penalty."""
    size, norm = len(values), 0.0
    if _dot(target, target, 0, size) <= l1 * l1:
        target[:size] = 0
        return
    # b = c t / ((values + l2) t + l1) at t = |b|. Newton's method on t / |b| = 1 rises to t.
    for _ in range(50 if l1 > 0 else 0):
        square = slope = 0.0
        for j in range(size):
            inverse = 1 / ((values[j] + l2) * norm + l1)
            square += (target[j] * inverse) ** 2
            slope += (target[j] * inverse) ** 2 * inverse * (values[j] + l2)
        step = square * (np.sqrt(square) - 1) / slope
        norm += step
        if size == 1 or step < 1e-9 * norm:
            break
    for j in range(size):
        target[j] /= values[j] + l2 + (l1 / norm if l1 > 0 else 0.0)


@_kernel
def _set(hessian: Floats, beta: Floats, score: Floats, j: int, value: float) -> None:
    change, beta[j] = value - beta[j], value
    if change != 0:
        for k in range(len(score)):
            score[k] -= change * hessian[j, k]


@_kernel
def sweep(
    hessian: Floats,
    values: Floats,
    vectors: Floats,
    starts: Indices,
    penalties: Floats,
    positive: bool,
    beta: Floats,
    score: Floats,
) -> bool:
    """Minimise over each group in turn, for as long as a Newton step would take.

    `values` and `vectors` hold the eigenvalues of each group's block of H, and its eigenvectors
    as the rows of a flattened matrix. Tell whether the solution was reached.
    """
    target = np.empty(len(beta))
    for count in range(1000):
        at, active = 0, 0
        for g in range(len(starts) - 1):
            start, size = starts[g], starts[g + 1] - starts[g]
            l1, l2, tolerance = penalties[0, g], penalties[1, g], penalties[2, g]
            if _violation(beta, score, start, start + size, l1, l2, positive) > tolerance / 4:
                for j in range(size):
                    target[j] = 0
                    for k in range(size):
                        pull = score[start + k] + values[start + j] * beta[start + k]
                        target[j] += vectors[at + j * size + k] * pull
                target[0] = max(target[0], 0.0) if positive else target[0]
                _shrink(target, values[start : start + size], l1, l2)
                for k in range(size):
                    value = 0.0
                    for j in range(size):
                        value += vectors[at + j * size + k] * target[j]
                    _set(hessian, beta, score, start + k, value)
            at = at + size * size
            active = active + size * (beta[start] != 0)
        if worst_violation(starts, penalties, positive, beta, score) <= 1:
            return True
        if count >= 4 + active // 12:
            break
    return False


@_kernel
def newton_system(
    hessian: Floats, starts: Indices, penalties: Floats, beta: Floats, score: Floats
) -> tuple[Indices, Floats, Floats]:
    """Return the coefficients in use, and over them the Hessian and minus the gradient."""
    active, count = np.empty(len(beta), dtype=np.intp), 0
    norms = np.zeros(len(starts) - 1)
    for g in range(len(norms)):
        norms[g] = np.sqrt(_dot(beta, beta, starts[g], starts[g + 1]))
        for j in range(starts[g], starts[g + 1] if norms[g] > 0 else 0):
            active[count], count = j, count + 1
    matrix = np.empty((count, count))
    slope = np.empty(count)
    row = 0
    for g in range(len(norms)):
        first, bend = row, penalties[0, g] / norms[g]
        for j in range(starts[g], starts[g + 1] if norms[g] > 0 else 0):
            for column in range(count):
                matrix[row, column] = hessian[j, active[column]]
            # The norm has no curvature along the group itself.
            for k in range(starts[g], starts[g + 1] if starts[g + 1] > starts[g] + 1 else 0):
                across = (j == k) - beta[j] * beta[k] / norms[g] ** 2
                matrix[row, first + k - starts[g]] += bend * across
            matrix[row, row] += penalties[1, g]
            slope[row] = score[j] - (bend + penalties[1, g]) * beta[j]
            row += 1
    return active[:count], matrix, slope


@_kernel
def penalty_change(starts: Indices, penalties: Floats, beta: Floats, other: Floats) -> float:
    """Return the penalty of `other` less that of `beta`, without cancellation."""
    total = 0.0
    for g in range(len(starts) - 1):
        start, stop, squares = starts[g], starts[g + 1], 0.0
        for j in range(start, stop):
            squares += (other[j] - beta[j]) * (other[j] + beta[j])
        if squares != 0:
            norms = np.sqrt(_dot(beta, beta, start, stop))
            norms += np.sqrt(_dot(other, other, start, stop))
            total += squares * (penalties[0, g] / norms + penalties[1, g] / 2)
    return total


@_kernel
def advance(
    hessian: Floats, starts: Indices, penalties: Floats, beta: Floats, score: Floats, step: Floats
) -> bool:
    """Take as much of a step as lowers the objective, and tell whether a group left.

    A group that would pass through zero stops there.
    """
    crossings, first = np.full(len(starts) - 1, np.inf), np.inf
    for g in range(len(crossings)):
        inward = -_dot(beta, step, starts[g], starts[g + 1])
        if inward > 0 and penalties[0, g] > 0:
            crossings[g] = _dot(beta, beta, starts[g], starts[g + 1]) / inward
            first = min(first, crossings[g])
    length = 1.0
    for _ in range(30):
        trial, moved = beta.copy(), score.copy()
        for g in range(len(crossings)):
            for j in range(starts[g], starts[g + 1]):
                value = 0.0 if crossings[g] <= length else beta[j] + length * step[j]
                _set(hessian, trial, moved, j, value)
        change = penalty_change(starts, penalties, beta, trial)
        for j in range(len(beta)):
            change -= (trial[j] - beta[j]) * (score[j] + moved[j]) / 2
        if change <= 0:
            for j in range(len(beta)):
                beta[j], score[j] = trial[j], moved[j]
            return first <= length
        length = first if first < length else length / 2
    return False
