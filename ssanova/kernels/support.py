"""Summarise where a covariate's values lie, and place knots among them."""

from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats

_SORTED_ROWS = 5000  # beyond this, binning is much faster than sorting
_FEW_BINS, _MANY_BINS = 1021, 4093  # primes, so that a round grid of values misses the edges
_CROWDED = 8  # times the average weight of a bin
_BLOCK = 1 << 15
_NUDGE = 1e-5 * np.pi  # breaks the exact ties of evenly spaced values, whatever their units


class Support(NamedTuple):
    """Increasing values, and the weight at each."""

    nodes: Floats
    weights: Floats


def summarise(values: Floats, frequency: Floats | None, low: float, high: float) -> Support:
    """Return the distinct values or, if rows are many, nodes with the same local moments."""
    total = len(values) if frequency is None else frequency.sum()
    if total > _SORTED_ROWS:
        return _compress(values, frequency, low, high, total)
    return _distinct(values, frequency)


def merge_close(support: Support, tolerance: float) -> Support:
    """Pool the nodes that are within `tolerance` of their neighbour."""
    nodes, weights = support
    apart = nodes[1:] - nodes[:-1] > tolerance
    if apart.all():
        return support
    first = np.flatnonzero(np.concatenate(([True], apart)))
    return Support(nodes[first], np.add.reduceat(weights, first))


def _distinct(values: Floats, frequency: Floats | None) -> Support:
    if frequency is None:
        return merge_close(Support(np.sort(values), np.ones(len(values))), 0.0)
    order = np.argsort(values)
    return merge_close(Support(values[order], frequency[order]), 0.0)


def _compress(
    values: Floats, frequency: Floats | None, low: float, high: float, total: float
) -> Support:
    """Replace each bin by its mean plus and minus its standard deviation.

    A smooth function then keeps its average up to the cube of a bin's width. Crowded bins are
    summarised again on their own range.
    """
    count = _FEW_BINS if total < 50_000 else _MANY_BINS
    scale = (count - 1e-3) / (high - low)
    moments = np.zeros((3, count))
    for start in range(0, len(values), _BLOCK):
        within = (values[start : start + _BLOCK] - low) * scale
        bins = within.astype(np.intp)
        within -= bins
        weights = None if frequency is None else frequency[start : start + _BLOCK]
        weighted = within if weights is None else within * weights
        for moment, terms in zip(moments, (weights, weighted, weighted * within), strict=True):
            moment += np.bincount(bins, terms, count)
    mass = moments[0]
    mean, square = moments[1:] / np.where(mass > 0, mass, 1)
    spread = np.sqrt(np.where(square - mean**2 > 1e-10, square - mean**2, 0))
    crowded = mass > _CROWDED * total / count
    kept = np.flatnonzero((mass > 0) & ~crowded)
    centres = kept + mean[kept]
    nodes = np.column_stack([centres - spread[kept], centres + spread[kept]]).ravel() / scale + low
    pieces = [Support(nodes.clip(low, high), mass[kept].repeat(2) / 2)]
    if crowded.any():
        rows = crowded[((values - low) * scale).astype(np.intp)]
        pieces.append(
            _refine(values[rows], None if frequency is None else frequency[rows], high - low)
        )
    return _distinct(*(np.concatenate(column) for column in zip(*pieces, strict=True)))


def _refine(values: Floats, frequency: Floats | None, outer_range: float) -> Support:
    low, high = values.min(), values.max()
    if 0 < high - low < outer_range / 2:
        return summarise(values, frequency, low, high)
    return _distinct(values, frequency)


def place_knots(support: Support, count: int, order: int) -> Floats:
    """Choose about `count` nodes, evenly spaced in the natural scale of a spline of this order.

    Its bandwidth varies as density^(-p), with p = 1 / 2m, so a gap counts as gap^(1 - p) weight^p,
    and never for more than one knot.
    """
    nodes, weights = support
    if len(nodes) <= 1.25 * count:
        return nodes
    gaps = nodes[1:] - nodes[:-1]
    lengths = gaps * ((weights[1:] + weights[:-1]) / gaps) ** (0.5 / order)
    steps = lengths * ((count - 1) / lengths.sum())
    wide = steps >= 1
    while steps.max() > 1 and wide.sum() < count - 1:
        steps = np.where(wide, 1, lengths * ((count - 1 - wide.sum()) / lengths[~wide].sum()))
        wide = steps >= 1
    chosen = np.zeros(len(nodes), dtype=bool)
    chosen[1:][np.searchsorted(steps.cumsum(), np.arange(1, count - 1) - _NUDGE)] = True
    chosen[0] = chosen[-1] = True
    # The curve straightens across a wide gap, so it needs a knot at both ends of one.
    wide = steps > 1 - _NUDGE
    chosen[1:] |= wide
    chosen[:-1] |= wide
    return nodes[chosen]


def starting_breadth(nodes: Floats, weights: Floats) -> int:
    """Return how many times the usual features a very smooth curve should start with.

    Under a long tail its first features all serve the tail, and hide a better fit of the bulk.
    """
    lower, upper = nodes[weights.cumsum().searchsorted([0.25, 0.75])]
    return 8 if upper - lower < 0.05 * (nodes[-1] - nodes[0]) else 1
