"""Points that average a smooth function over a polygon."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ssanova.arrays import Floats
from ssanova.errors import DataError

_LINES = 200
_SAMPLES = 100  # along the lines, for each node
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


def read_rings(shape: Any, label: str) -> list[Floats]:
    """Return each ring of a shape as an array of vertices."""
    shape = getattr(shape, "__geo_interface__", shape)
    if isinstance(shape, Mapping):
        shape = (shape.get("geometry") or shape).get("coordinates")
    try:
        rings = _rings(np.asarray(shape) if hasattr(shape, "columns") else shape)
    except TypeError, ValueError, LookupError, RecursionError:
        rings = []
    if not rings or not all(len(ring) > 2 and np.isfinite(ring).all() for ring in rings):
        raise DataError(
            f"The polygon {label!r} must have three or more vertices, each an x and a y."
        )
    return rings


def _rings(nested: Any) -> list[Floats]:
    if np.isscalar(nested[0][0]):
        return [np.array(nested, dtype=float)[:, [0, 1]]]
    return [ring for each in nested for ring in _rings(each)]


def polygon_nodes(rings: list[Floats], side: int, label: str) -> tuple[Floats, float]:
    """Return the centres of `side` squared cells of equal area, and the polygon's area.

    They are stretched to the polygon's own covariance, so that a quadratic is averaged exactly.
    """
    origin = rings[0][0]
    left, right, heights, thickness = _chords([ring - origin for ring in rings])
    areas = (right - left) * thickness
    if not areas.sum() > 1e-9 * np.ptp(np.concatenate(rings), axis=0).prod():
        raise DataError(f"The polygon {label!r} has no area.")
    shares = areas / areas.sum()
    middles = np.column_stack([(left + right) / 2, heights])
    mean = shares @ middles
    covariance = (middles - mean).T @ ((middles - mean) * shares[:, None])
    covariance[0, 0] += shares @ (right - left) ** 2 / 12
    ends, count = shares.cumsum(), _SAMPLES * side**2
    steps = (np.arange(count) + 0.5) / count
    chord = ends.searchsorted(steps)
    x = right[chord] - (ends[chord] - steps) / shares[chord] * (right - left)[chord]
    bands = np.column_stack([x, heights[chord]]).reshape(side, -1, 2)
    bands = np.take_along_axis(bands, bands[..., :1].argsort(axis=1), axis=1)
    nodes = bands.reshape(side**2, -1, 2).mean(axis=1)
    nodes -= nodes.mean(axis=0)
    own, wanted = (np.linalg.cholesky(each) for each in (nodes.T @ nodes / len(nodes), covariance))
    return origin + mean + np.linalg.solve(own, nodes.T).T @ wanted.T, float(areas.sum())


def _chords(rings: list[Floats]) -> tuple[Floats, Floats, Floats, Floats]:
    """Cut the shape by level lines, from the bottom up; return the ends, heights and weights."""
    starts = np.concatenate(rings)
    stops = np.concatenate([np.roll(r, -1, axis=0) for r in rings])
    corners = np.unique(starts[:, 1])
    # Between corners the width is linear in the height, and two lines integrate it exactly.
    even = np.linspace(corners[0], corners[-1], _LINES)
    edges = np.union1d(even, corners[:: -(-len(corners) // _LINES)])
    lines = (edges[:-1, None] + np.diff(edges)[:, None] * _GAUSS).ravel()
    first, last = np.sort(
        [lines.searchsorted(starts[:, 1]), lines.searchsorted(stops[:, 1])], axis=0
    )
    edge = np.arange(len(starts)).repeat(last - first)
    line = np.arange(len(edge)) - edge.searchsorted(edge) + first[edge]
    start, run = starts[edge], (stops - starts)[edge]
    x = start[:, 0] + (lines[line] - start[:, 1]) / run[:, 1] * run[:, 0]
    order = np.lexsort([x, line])
    x, line = x[order], line[order][::2]
    return x[::2], x[1::2], lines[line], np.diff(edges)[line // 2] / 2
