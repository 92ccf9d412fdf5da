"""A few weighted points that stand for many, and that merge by being summarised again."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import Floats, cells_of
from ssanova.kernels.cloud import distinct_rows, neighbourhoods
from ssanova.kernels.support import summarise

_MOST_VALUES = 5000
_NEIGHBOURHOODS = 10_000


@dataclass(frozen=True)
class Sketch:
    """Points, one in each column, with the weight, the range and the two moments of the data.

    Labels, and numbers with few distinct values, are kept exactly.
    """

    points: Floats
    weights: Floats
    exact: bool

    @classmethod
    def of(cls, points: Floats, weights: Floats, exact: bool) -> Sketch:
        """Summarise points; if it must be `exact`, only by counting those that are equal."""
        if exact:
            cells = cells_of(points, len(weights))
            rows = np.empty(cells.max() + 1, dtype=np.intp)
            rows[cells] = np.arange(len(cells))
            return cls(points[:, rows], np.bincount(cells, weights).astype(float), True)
        if len(weights) <= _MOST_VALUES:
            return cls(points, np.array(weights), False)
        ends = np.unique([points.argmin(axis=1), points.argmax(axis=1)])
        inner = np.array(weights)
        inner[ends] = 0
        nodes, masses = (_along_a_line if len(points) == 1 else _in_space)(points, inner)
        nodes = np.hstack([points[:, ends], nodes])
        masses = np.append(weights[ends], masses)
        return cls(nodes[:, masses > 0], masses[masses > 0], False)

    def __add__(self, other: Sketch) -> Sketch:
        points = np.hstack([self.points, other.points])
        return self.of(points, np.append(self.weights, other.weights), self.exact)


def _along_a_line(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    (values,), unit = points, weights.sum() / 1e6  # so many rows that the finest bins are used
    low, high = values.min(), values.max()
    if low == high:
        return points[:, :1], weights.sum(keepdims=True)
    nodes, masses = summarise(values, weights / unit, low, high)
    return nodes[None], masses * unit


def _in_space(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Replace each neighbourhood by its mean, plus and minus its standard deviations."""
    rows, masses = distinct_rows(points.T[weights > 0], weights[weights > 0])
    if len(rows) <= 2 * _NEIGHBOURHOODS:
        return rows.T, masses * weights.sum()
    order, first = neighbourhoods(rows, _NEIGHBOURHOODS)
    rows, masses = rows[order].T, masses[order]
    totals = np.add.reduceat(masses, first)
    means = np.add.reduceat(rows * masses, first, axis=1) / totals
    squares = (rows - means.repeat(np.diff(first, append=len(masses)), axis=1)) ** 2
    spreads = np.sqrt(np.add.reduceat(squares * masses, first, axis=1) / totals)
    room = np.minimum(means - points.min(axis=1)[:, None], points.max(axis=1)[:, None] - means)
    spreads = np.minimum(spreads, room)
    spreads *= np.random.default_rng(0).choice([-1, 1], spreads.shape)  # adds no correlation
    return np.hstack([means - spreads, means + spreads]), np.tile(totals * weights.sum() / 2, 2)
