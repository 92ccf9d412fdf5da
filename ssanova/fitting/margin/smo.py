"""The inner loop of `ssanova.fitting.margin.hinge`. Importing this module loads numba.

It lowers a quadratic over 0 <= a <= upper, keeping the sums of the k classes' variables equal.
Class j has the variables from ``starts[j]`` to ``starts[j + 1]``. A move trades between two
variables of one class, or shifts one variable of every class the same way.
"""

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.jit import compiler

_kernel = compiler()


@_kernel
def _extremes(
    starts: Indices,
    a: Floats,
    upper: Floats,
    gradient: Floats,
    tie: float,
    slopes: Floats,
    places: Indices,
) -> None:
    """Find each class's steepest way up (row 0) and down (row 1), and the fall along it.

    A move leaves its variables with equal slopes. Of those within `tie` the first is taken, or
    rounding would choose, and a rough solution would depend on the units.
    """
    for j in range(len(starts) - 1):
        up = down = -np.inf
        for t in range(starts[j], starts[j + 1]):
            if -gradient[t] > up + tie and a[t] < upper[t]:
                up, places[0, j] = -gradient[t], t
            if gradient[t] > down + tie and a[t] > 0:
                down, places[1, j] = gradient[t], t
        slopes[0, j], slopes[1, j] = up, down


@_kernel
def descend(
    hessian: Floats,
    starts: Indices,
    upper: Floats,
    a: Floats,
    gradient: Floats,
    tolerance: float,
    most: int,
) -> bool:
    """Take up to `most` moves, and tell whether every slope is then within the tolerance."""
    k, tie = len(starts) - 1, 1e-4 * tolerance
    row = np.empty(len(a))
    diagonal = np.empty(len(a))
    slopes = np.empty((2, k))
    places = np.zeros((2, k), dtype=np.intp)
    moved, signs = np.zeros(k, dtype=np.intp), np.zeros(k)
    for t in range(len(a)):
        diagonal[t] = hessian[t, t]
    for iteration in range(most):
        _extremes(starts, a, upper, gradient, tie, slopes, places)
        last, trade, rise, fall = 0, -np.inf, 0.0, 0.0
        for j in range(k):
            rise, fall = rise + slopes[0, j], fall + slopes[1, j]
            if slopes[0, j] + slopes[1, j] > trade + tie:
                last, trade = j, slopes[0, j] + slopes[1, j]
        if max(trade, rise, fall) <= tolerance:
            return True
        # All but one variable of the move are the steepest; the last gives the largest fall.
        count, sign = 1, -1.0
        moved[0], signs[0] = places[0, last], 1.0
        if trade + tie < 2 * max(rise, fall) / k or trade <= tolerance:
            count = k - 1
            last = iteration % k
            sign = 1.0 if rise > fall + tie else -1.0
            for j in range(count):
                moved[j], signs[j] = places[0 if sign > 0 else 1, j + (j >= last)], sign
        slope = curvature = 0.0
        for j in range(count):
            for t in range(len(a)):
                row[t] = (row[t] if j else 0.0) + signs[j] * hessian[moved[j], t]
        for j in range(count):
            slope -= signs[j] * gradient[moved[j]]
            curvature += signs[j] * row[moved[j]]
        best = step = 0.0
        for t in range(starts[last], starts[last + 1]):
            total = slope - sign * gradient[t]
            if total > 0 and (a[t] < upper[t] if sign > 0 else a[t] > 0):
                bend = max(curvature + diagonal[t] + 2 * sign * row[t], 1e-12 * curvature, 1e-200)
                if total * total > best * bend:
                    best = total * total / bend
                    step = total / bend
                    moved[count] = t
        signs[count] = sign
        for j in range(count + 1):
            step = min(step, upper[moved[j]] - a[moved[j]] if signs[j] > 0 else a[moved[j]])
        for j in range(count + 1):
            t = moved[j]
            value = a[t] + signs[j] * step
            near = 1e-12 * min(step, upper[t])
            a[t] = upper[t] if value > upper[t] - near else value if value > near else 0.0
        partner = moved[count]
        for t in range(len(a)):
            gradient[t] += step * (row[t] + sign * hessian[partner, t])
    return False


@_kernel
def gather(gram: Floats, rows: Indices, classes: Indices, k: int, penalty: float) -> Floats:
    """Return the Hessian of the variables of these rows and classes."""
    hessian = np.empty((len(rows), len(rows)))
    same = (1 - 1 / k) / penalty
    other = -1 / k / penalty
    for s in range(len(rows)):
        for t in range(s + 1):
            factor = same if classes[s] == classes[t] else other
            hessian[s, t] = hessian[t, s] = factor * gram[rows[s], rows[t]]
    return hessian


@_kernel
def add_rows(total: Floats, gram: Floats, rows: Indices, classes: Indices, change: Floats) -> None:
    """Add to each class's row of `total` the changes of its variables times their Gram rows."""
    for s in range(len(rows)):
        if change[s] != 0:
            j, i, factor = classes[s], rows[s], change[s]
            for t in range(gram.shape[1]):
                total[j, t] += factor * gram[i, t]
