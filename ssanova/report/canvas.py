"""What all figures share: their axes, and text that stays text."""

from math import ceil
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from ssanova.arrays import Floats
from ssanova.errors import SSANOVAError
from ssanova.report.markup import escape_latex
from ssanova.report.panels import is_labels, show

DASHES = "-", "--", "-.", ":", (0, (3, 1, 1, 1, 1, 1)), (0, (8, 2))
MARKERS = "os^Dv"
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 0}
_PANEL_INCHES = 4.4, 3.4


class _Figure(Figure):
    def _repr_mimebundle_(self, **_: Any) -> None:
        """As the value of a notebook's cell it is shown now, so it must not be shown again."""
        if "inline" in mpl.get_backend():
            plt.close(self)


def axes_for(count: int, ax: Any) -> Any:
    """Return `count` axes: those that were given, or a grid of them in a new figure."""
    if ax is not None:
        if np.size(ax) < count:
            raise SSANOVAError(f"The figure has {count} panels, but ax= gives {np.size(ax)}.")
        return np.ravel(ax)[:count]
    columns = 2 if count == 4 else min(count, 3)
    rows = ceil(count / columns)
    size = None if count == 1 else (_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows)
    figure = plt.figure(figsize=size, layout="constrained", FigureClass=_Figure)
    return np.array([figure.add_subplot(rows, columns, place + 1) for place in range(count)])


def literal(text: str) -> str:
    """Escape text, so that matplotlib shows it as it is."""
    if mpl.rcParams["text.usetex"]:
        return "\n".join(map(escape_latex, text.split("\n")))
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def positions_of(values: Any) -> Floats:
    """Return where values lie on an axis."""
    values = pd.Series(values)
    if is_labels(values):
        return values.cat.codes.to_numpy(dtype=float)
    if values.dtype.kind == "M":
        return date2num(values.dt.tz_localize(None).to_numpy())
    return (values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values).to_numpy()


def label_axis(axis: Any, column: pd.Series) -> None:
    """Name an axis after a column, and give it that column's dates or levels."""
    axis.set_label_text(literal(f"{column.name}{' (days)' if column.dtype.kind == 'm' else ''}"))
    if column.dtype.kind == "M":
        axis.axis_date()
        axis.set_major_locator(AutoDateLocator(minticks=3, maxticks=7))
        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))
    elif is_labels(column):
        texts = [show(level) for level in column.cat.categories]
        slanted = {"rotation": 45, "ha": "right"} if sum(map(len, texts)) > 36 else {}
        # Slanted labels run into each other when there are many.
        style = {"rotation": 90, "fontsize": "x-small"} if len(texts) > 15 else slanted
        axis.set_ticks(range(len(texts)), list(map(literal, texts)), **style)
        axis.axes.set_xlim(-0.5, len(texts) - 0.5)
