"""Draw a kernel's eigenvalues, and its objects in their leading coordinates."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ssanova.report.canvas import GUIDE, MARKERS, axes_for, literal
from ssanova.report.panels import show

_MOST_NAMED = 30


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
    return plane.figure


def _objects(points: pd.DataFrame, classes: pd.Series | None, ax: Axes) -> None:
    bare = points if classes is None else points[classes.isna().to_numpy()]
    ax.plot(bare.z1, bare.z2, ".", color="0.3" if classes is None else "0.7", markersize=4)
    groups = [] if classes is None else points.groupby(classes.to_numpy())
    for (label, own), marker in zip(groups, cycle(MARKERS)):
        ax.plot(own.z1, own.z2, marker, markersize=4, label=literal(f" {show(label)}"))
    if classes is not None:
        ax.legend(frameon=False, fontsize="small")
    for label, *place in points.itertuples() if len(points) <= _MOST_NAMED else ():
        side = -1 if place[0] > 0 else 1  # towards the middle, so that it stays inside
        ax.annotate(
            literal(show(label)),
            (place[0], place[1]),
            (3 * side, 2),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            fontsize="x-small",
        )
    ax.set(xlabel="z1", ylabel="z2")
    ax.set_aspect("equal", adjustable="datalim")
