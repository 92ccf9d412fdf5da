"""Draw a kernel's eigenvalues, and its objects in their leading coordinates."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.spatial.distance import cdist

from ssanova.report.canvas import GUIDE, MARKERS, axes_for, literal
from ssanova.report.panels import show

_MOST_NAMED = 30
_PLANE = np.array([210.0, 165.0])  # the printer's points that the objects may span
_DIRECTIONS = np.tile(
    [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)], (6, 1)
)
_GAPS = np.arange(3.0, 48, 8).repeat(8)


def draw_embedding(
    eigenvalues: pd.Series, coordinates: pd.DataFrame, classes: pd.Series | None, ax: Any
) -> Any:
    """Draw the two panels, and return the figure."""
    spectrum, plane = axes_for(2, ax)
    spectrum.semilogy(eigenvalues.index, eigenvalues, marker="o", markersize=3, linewidth=0.8)
    spectrum.axvline(coordinates.shape[1] + 0.5, linestyle="--", **GUIDE)
    spectrum.xaxis.set_major_locator(MaxNLocator(integer=True))
    spectrum.set(xlabel="dimension", ylabel="eigenvalue")
    _objects(coordinates.reindex(columns=["z1", "z2"], fill_value=0.0), classes, plane)
    plane.yaxis.set_visible(coordinates.shape[1] > 1)
    return plane.figure


def _objects(points: pd.DataFrame, classes: pd.Series | None, ax: Axes) -> None:
    bare = points if classes is None else points[classes.isna().to_numpy()]
    ax.plot(bare.z1, bare.z2, ".", color="0.3" if classes is None else "0.7", markersize=4)
    groups = [] if classes is None else points.groupby(classes.to_numpy())
    for (label, own), marker in zip(groups, cycle(MARKERS)):
        ax.plot(own.z1, own.z2, marker, markersize=4, label=literal(f" {show(label)}"))
    if classes is not None:
        ax.legend(frameon=False, fontsize="small")
    if len(points) <= _MOST_NAMED:
        _name(points, ax)
    ax.set(xlabel="z1", ylabel="z2")
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.1)


def _name(points: pd.DataFrame, ax: Axes) -> None:
    """Put each label at the nearest place that is clear, the most crowded objects first."""
    places = points.to_numpy() - points.min().to_numpy()
    places = places / (places.max(axis=0) / _PLANE).max()  # roughly in printer's points
    boxes = np.hstack([places - 2, places + 2])
    for k in np.argsort(-(cdist(places, places) < 25).sum(axis=1), kind="stable"):
        text = show(points.index[k])
        half = np.array([2.2 * len(text), 3.8])
        shifts = _DIRECTIONS * (half + _GAPS[:, None])
        low, high = places[k] + shifts - half, places[k] + shifts + half
        sides = np.minimum(high[:, None], boxes[:, 2:]) - np.maximum(low[:, None], boxes[:, :2])
        outside = np.maximum(-8 - low, high - _PLANE - 8).clip(0).sum(axis=1)
        best = (sides.clip(0).prod(axis=2).sum(axis=1) + 10 * outside + _GAPS).argmin()
        boxes = np.vstack([boxes, np.append(low[best], high[best])])
        leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2}
        ax.annotate(
            literal(text),
            tuple(points.iloc[k]),
            tuple(shifts[best]),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize="x-small",
            arrowprops=leader if _GAPS[best] > _GAPS[0] else None,
        )
