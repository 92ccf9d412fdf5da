"""Summarise where points in several dimensions lie, and choose knots among them."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
lazy from scipy.spatial import cKDTree

from ssanova.arrays import Floats, Indices

_MOST_NODES = 5000
_CURVE_BITS = 24
_CURVE_AXES = 4
_RANKS = np.linspace(0, 1, 65)


def distinct_rows(points: Floats, frequency: Floats | None) -> tuple[Floats, Floats]:
    """Return the distinct rows in order, and the share of the weight at each."""
    order = np.lexsort(points.T[::-1])
    points, weights = points[order], np.ones(len(order)) if frequency is None else frequency[order]
    first = np.flatnonzero(np.concatenate([[True], (points[1:] != points[:-1]).any(axis=1)]))
    return points[first], np.add.reduceat(weights, first) / weights.sum()


def thin(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Pool close points at their means until few are left. An isolated one stays as it is."""
    if len(points) <= _MOST_NODES:
        return points, weights
    order, first = neighbourhoods(points, _MOST_NODES)
    masses = np.add.reduceat(weights[order], first)
    return np.add.reduceat((points * weights[:, None])[order], first) / masses[:, None], masses


def neighbourhoods(points: Floats, count: int) -> tuple[Indices, Indices]:
    """Order points in about `count` runs of close ones; return the order and where each starts."""
    tree = cKDTree(points, leafsize=-(-3 * len(points) // (2 * count)), balanced_tree=False)
    nodes, starts = [tree.tree], []
    for node in nodes:
        if node.split_dim < 0:
            starts.append(node.start_idx)
        else:
            nodes += [node.lesser, node.greater]
    return tree.indices, np.sort(starts)


class Spread:
    """Points in the order in which they are worth making knots.

    The next is the one furthest from all so far, with distances weighted by the mass around the
    nearest knot, since a fit has more detail where there are more data.

    Parameters
    ----------
    weights : ndarray
    gaps : callable
        Gives the squared distance of every point from the one with some number.
    """

    def __init__(self, weights: Floats, gaps: Callable[[int], Floats]) -> None:
        # The tilt breaks the ties of a regular grid, whatever rounding does to them.
        self._weights, self._gaps, self._tilt = weights, gaps, np.linspace(1, 1.001, len(weights))
        self._state = [0], gaps(0), np.zeros(len(weights), dtype=np.intp)

    def first(self, count: int) -> Indices:
        """Return the numbers of the first `count` points, or of all that are apart."""
        if count >= len(self._weights):
            return np.arange(len(self._weights))
        chosen, nearest, owners = deepcopy(self._state)
        while len(chosen) < count:
            pull = np.bincount(owners, self._weights) ** (2 / 3)
            best = int((nearest * self._tilt * pull.take(owners)).argmax())
            if nearest[best] <= 0:
                break
            gaps = self._gaps(best)
            owners[gaps < nearest * (1 - 1e-9)] = len(chosen)
            np.minimum(nearest, gaps, out=nearest)
            chosen.append(best)
        self._state = chosen, nearest, owners  # one assignment, so that threads may share it
        return np.array(chosen[:count])


def quantile_grid(points: Floats) -> Floats:
    """Return the quantiles of the first coordinates, for `along_curve`."""
    return np.quantile(points[:, :_CURVE_AXES], _RANKS, axis=0).T


def along_curve(points: Floats, quantiles: Floats) -> Floats:
    """Place points in [0, 1) along a curve that fills their space, by interleaving their bits.

    A function that varies faster in space then varies faster along the curve.
    """
    bits = _CURVE_BITS // len(quantiles)
    axes = len(quantiles)
    ranks = [np.interp(x, grid, _RANKS) for x, grid in zip(points.T, quantiles, strict=False)]
    if axes == 1:
        return ranks[0] * (1 - 1e-9)
    cells, powers = np.arange(1 << bits), np.arange(bits)
    spaced = ((cells[:, None] >> powers) & 1) @ (1 << (powers * axes))
    code = sum(spaced[(r * (len(cells) - 0.5)).astype(np.intp)] << k for k, r in enumerate(ranks))
    return np.asarray(code / (1 << (bits * axes)))
