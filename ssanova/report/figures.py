"""Draw panels with matplotlib, in the user's own style."""

import textwrap
from collections.abc import Sequence
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from ssanova.arrays import Floats
from ssanova.errors import SSANOVAError
from ssanova.report.estimate import OUTCOME, Estimate, Style
from ssanova.report.panels import Panel, arrange, describe, is_labels, show, subsets

_PANEL_INCHES = 4.4, 3.4
_DASHES = "-", "--", "-.", ":"
_MARKERS = "os^Dv"
_MOST_BANDS = 12  # more would hide each other, and their legend the curves


def draw_estimates(estimates: Sequence[Estimate], ax: Any, style: Style) -> Any:
    """Draw every panel of the estimates, on `ax` or in a new figure; return the axes."""
    panels = [panel for estimate in estimates for panel in arrange(estimate, style)]
    axes = new_axes(len(panels)) if ax is None else np.ravel(ax)
    if len(axes) < len(panels):
        raise SSANOVAError(f"The figure has {len(panels)} panels, but ax= gives {len(axes)}.")
    for panel, axis in zip(panels, axes, strict=False):
        _draw(panel, axis, style)
    return axes[: len(panels)]


def new_axes(count: int) -> Any:
    """Make a figure with a grid of `count` axes."""
    columns = 2 if count == 4 else min(count, 3)
    rows = ceil(count / columns)
    size = None if count == 1 else (_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows)
    figure = plt.figure(figsize=size, layout="constrained")
    return np.array([figure.add_subplot(rows, columns, place + 1) for place in range(count)])


def literal(text: str) -> str:
    """Escape text, so that matplotlib shows it as it is."""
    if mpl.rcParams["text.usetex"]:
        from ssanova.report.markup import escape_latex

        return escape_latex(text)
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def _draw(panel: Panel, ax: Axes, style: Style) -> None:
    title = textwrap.wrap(panel.subtitle, 56)
    if len(panel.along) == 2:
        _surface(panel, ax)
        title.insert(0, panel.label)
    else:
        if panel.reference is not None:
            ax.axhline(panel.reference, color="0.6", linewidth=0.8, zorder=0)
        (_stack if style.stacked else _series)(panel, ax)
        ax.set_ylabel(literal(panel.label))
    ax.set_title("\n".join(map(literal, title)), fontsize="medium")


def _positions(values: Any) -> Floats:
    """Return where values lie on an axis."""
    values = pd.Series(values)
    if is_labels(values):
        return values.cat.codes.to_numpy(dtype=float)
    if values.dtype.kind == "M":
        return date2num(values.dt.tz_localize(None).to_numpy())
    return (values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values).to_numpy()


def _label_axis(axis: Any, column: pd.Series) -> None:
    axis.set_label_text(literal(f"{column.name}{' (days)' if column.dtype.kind == 'm' else ''}"))
    if column.dtype.kind == "M":
        axis.axis_date()
        axis.set_major_locator(AutoDateLocator(minticks=3, maxticks=7))
        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))
    elif is_labels(column):
        texts = [show(level) for level in column.cat.categories]
        slanted = {"rotation": 45, "ha": "right"} if sum(map(len, texts)) > 36 else {}
        axis.set_ticks(range(len(texts)), list(map(literal, texts)), **slanted)
        axis.axes.set_xlim(-0.5, len(texts) - 0.5)


def _series(panel: Panel, ax: Axes) -> None:
    """Draw a curve, or a point for each level, for each group."""
    column, groups = panel.covariates[panel.along[0]], list(subsets(panel.covariates, panel.groups))
    positions, handles = _positions(column), []
    results = panel.results.mask(pd.Series(~panel.supported, panel.results.index), axis=0)
    for number, ((_, rows), dash, marker) in enumerate(
        zip(groups, cycle(_DASHES), cycle(_MARKERS))
    ):
        rows = rows[np.argsort(positions[rows])]
        x, (mean, _, lower, upper) = positions[rows], results.to_numpy()[rows].T
        if is_labels(column):
            x = x + 0.5 * ((number + 0.5) / len(groups) - 0.5)
            handles.append(
                ax.errorbar(x, mean, [mean - lower, upper - mean], fmt=marker, capsize=3)
            )
            continue
        (line,) = ax.plot(x, mean, linestyle=dash)
        handles.append(line)  # type: ignore[arg-type]
        if len(groups) <= _MOST_BANDS:
            ax.fill_between(x, lower, upper, color=line.get_color(), alpha=0.2, linewidth=0)
    if panel.groups and len(groups) <= _MOST_BANDS:
        labels = [_legend_entry(panel.groups, values) for values, _ in groups]
        ax.legend(handles, labels, frameon=False, fontsize="small")
    _rug(panel, ax, positions)
    _label_axis(ax.xaxis, column)


def _legend_entry(names: list[str], values: tuple[Any, ...]) -> str:
    text = show(values[0]) if names == [OUTCOME] else describe(names, values)
    return literal(f" {text}" if text.startswith("_") else text)  # a leading _ would hide it


def _stack(panel: Panel, ax: Axes) -> None:
    """Pile up the classes, from dark to light, and name each inside its band."""
    column, groups = panel.covariates[panel.along[0]], list(subsets(panel.covariates, panel.groups))
    positions, bottom = _positions(column), np.zeros(len(groups[0][1]))
    for (values, rows), shade in zip(groups, np.linspace(0.3, 0.95, len(groups)), strict=True):
        rows = rows[np.argsort(positions[rows])]
        x, height = positions[rows], panel.results["mean"].to_numpy()[rows]
        paint = {"color": mpl.colormaps[mpl.rcParams["image.cmap"]](shade), "alpha": 0.7}
        if is_labels(column):
            ax.bar(x, height, bottom=bottom, edgecolor="0.1", linewidth=0.6, **paint)
        else:
            ax.fill_between(x, bottom, bottom + height, linewidth=0, **paint)
            ax.plot(x, bottom + height, color="0.1", linewidth=0.6)
            ax.set_xlim(x[0], x[-1])
        inner = slice(len(x) // 8, len(x) - len(x) // 8)
        at = inner.start + int(np.nanargmax(height[inner]))
        ax.text(
            x[at], bottom[at] + height[at] / 2, literal(show(values[0])), ha="center", va="center"
        )
        bottom = bottom + height
    ax.set_ylim(0, 1)
    _rug(panel, ax, positions)
    _label_axis(ax.xaxis, column)


def _rug(panel: Panel, ax: Axes, positions: Floats) -> None:
    name = panel.along[0]
    if name in panel.rugs and not is_labels(panel.covariates[name]):
        rug = _positions(panel.rugs[name])
        rug = rug[(rug >= np.nanmin(positions)) & (rug <= np.nanmax(positions))]
        ink = mpl.rcParams["axes.edgecolor"]
        ax.vlines(rug, 0, 0.025, transform=ax.get_xaxis_transform(), color=ink, lw=0.5, alpha=0.5)


def _surface(panel: Panel, ax: Axes) -> None:
    """Draw labelled contours, leaving blank whatever is far from the data."""
    columns = [panel.covariates[name] for name in panel.along]
    (x, across), (y, up) = (np.unique(_positions(c), return_inverse=True) for c in columns)
    if len(x) * len(y) > 4 * len(across):
        raise SSANOVAError(
            f"A surface needs a grid of {' and '.join(panel.along)}: pass at= a dict."
        )
    heights = np.full((len(y), len(x)), np.nan)
    heights[up, across] = np.where(panel.supported, panel.results["mean"], np.nan)
    if np.isfinite(heights).any():
        style: dict[str, Any] = {"alpha": 0.75}
        if panel.reference is not None:
            reach = np.nanmax(np.abs(heights - panel.reference))
            style = {
                "cmap": "RdBu_r",
                "norm": mpl.colors.CenteredNorm(panel.reference, 1.4 * reach),
            }
        filled = ax.contourf(x, y, heights, levels=9, **style)
        lines = ax.contour(x, y, heights, levels=filled.levels, colors="0.1", linewidths=0.6)
        ax.clabel(lines, fontsize="x-small", fmt="%g")
    if all(name in panel.rugs for name in panel.along):
        points = (_positions(panel.rugs[name]) for name in panel.along)
        ax.plot(*points, ".", color="0.1", markersize=1.5, alpha=0.35, scalex=False, scaley=False)
    _label_axis(ax.xaxis, columns[0])
    _label_axis(ax.yaxis, columns[1])
