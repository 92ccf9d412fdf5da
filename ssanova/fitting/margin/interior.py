"""The subproblem of `ssanova.fitting.margin.smo`, by Mehrotra's interior-point method.

Its steps do not slow down when the Hessian is close to singular, as pairwise moves do.
"""

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import Floats, Indices, Mask
from ssanova.fitting.sparse.groups import factorise

_MOST_ITERATIONS = 60


def solve_box(
    hessian: Floats,
    classes: Indices,
    k: int,
    upper: Floats,
    a: Floats,
    gradient: Floats,
    aim: float,
) -> None:
    """Move `a` and its `gradient` to where the mean complementarity is within the `aim`."""
    axes, lengths, _ = np.linalg.svd(np.eye(k)[classes] - 1 / k, full_matrices=False)
    normals = axes[:, lengths > 1e-9]  # a feasible step has no part along these
    # Row 0 is for the lower bounds, and row 1 for the upper.
    room = np.array([a, upper - a]).clip(0.1 * upper, 0.9 * upper)
    signs = np.array([[1], [-1]])
    prices = np.full(room.shape, 0.3)
    shifts = normals.T @ gradient
    for _ in range(_MOST_ITERATIONS):
        drift = normals.T @ (room[0] - a)
        slack = gradient + hessian @ (room[0] - a) - normals @ shifts
        gap = np.vdot(room, prices) / upper.sum()
        if max(gap, np.abs(slack - prices[0] + prices[1]).max() / 10) < aim:
            break
        matrix = hessian.copy()
        matrix.flat[:: len(a) + 1] += (prices / room).sum(axis=0)
        factor = factorise(matrix, 1e-15)
        pull = np.zeros(room.shape)
        along = lapack.dpotrs(factor, normals)[0]
        for corrected in (False, True):
            step = lapack.dpotrs(factor, pull[0] - pull[1] - slack)[0]
            shift = np.linalg.lstsq(normals.T @ along, -drift - normals.T @ step)[0]
            moves = signs * (step + along @ shift)
            changes = pull - prices - prices * moves / room
            length = 1 / max(1, -(moves / room).min() / 0.995, -(changes / prices).min() / 0.995)
            if not corrected:
                share = (
                    np.vdot(room + length * moves, prices + length * changes) / upper.sum() / gap
                )
                pull = (share**3 * gap * upper / 2 - moves * changes) / room
        room = room + length * moves
        prices = prices + length * changes
        shifts = shifts + length * shift
    near = (room < prices * upper) & (room < max(1e3 * aim, 1e-9) * upper)
    found = _onto_bounds(room, near, upper, a, classes, k)
    gradient += hessian @ (found - a)
    a[:] = found


def _onto_bounds(
    room: Floats, near: Mask, upper: Floats, start: Floats, classes: Indices, k: int
) -> Floats:
    """Put the variables that are `near` a bound on it, and let others keep the sums equal."""
    a = np.where(near[0], 0, np.where(near[1], upper, room[0].clip(0, upper)))
    give = np.minimum(a, upper - a)
    sums = np.bincount(classes, a - start, k)
    capacity = np.bincount(classes, give, k)
    excess = sums - sums[capacity.argmin()]
    if (np.abs(excess) > capacity + 1e-14 * upper.sum()).any():
        return room[0].clip(0, upper)
    return (a - give * (excess / np.maximum(capacity, 1e-300))[classes]).clip(0, upper)
