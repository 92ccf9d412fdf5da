"""Draw the panels of estimates with matplotlib, in the user's own style."""

import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from ssanova.arrays import Floats
from ssanova.errors import SSANOVAError
from ssanova.report.canvas import (
    DASHES,
    GUIDE,
    MARKERS,
    axes_for,
    label_axis,
    literal,
    positions_of,
)
from ssanova.report.estimate import OUTCOME, Estimate, Style
from ssanova.report.panels import Panel, arrange, describe, is_labels, show
from ssanova.report.regions import subsets

_MOST_BANDS = 12  # more would hide each other, and their legend the curves


def draw_estimates(estimates: Sequence[Estimate], ax: Any, style: Style) -> Any:
    """Draw every panel of the estimates, on `ax` or in a new figure; return the axes."""
    panels = [panel for estimate in estimates for panel in arrange(estimate, style)]
    axes = axes_for(len(panels), ax)
    for panel, axis in zip(panels, axes, strict=True):
        _draw(panel, axis, style)
    if ax is None and len(estimates) == 1 and len(panels) > 1:  # facets are for comparing
        limits = np.array([(*axis.get_xlim(), *axis.get_ylim()) for axis in axes])
        low, high = limits.min(axis=0), limits.max(axis=0)
        for axis in axes:
            axis.set(xlim=(low[0], high[1]), ylim=(low[2], high[3]))
    return axes


def _draw(panel: Panel, ax: Axes, style: Style) -> None:
    title = textwrap.wrap(panel.subtitle, 56)
    if len(panel.along) == 2:
        _surface(panel, ax)
        title.insert(0, panel.label)
    elif style.polar:
        _series(panel, ax, style.origin)
        ax.set_aspect("equal")
    else:
        if panel.reference is not None:
            ax.axhline(panel.reference, **GUIDE)
        if panel.reference == 1:
            _ratio_axis(ax)
        if style.stacked:
            _stack(panel, ax)
        else:
            _series(panel, ax)
        _rug(panel, ax)
        label_axis(ax.xaxis, panel.covariates[panel.along[0]])
        ax.set_ylabel(literal(textwrap.fill(panel.label, 42)))
    ax.set_title("\n".join(map(literal, title)), fontsize="medium")


def _ratio_axis(ax: Axes) -> None:
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(_RatioLocator())
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(NullFormatter())


class _RatioLocator(LogLocator):
    """Ticks at 1, 2 and 5, with more on a short axis and fewer on a very long one."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        usual = (1, 2, 5) if vmax < 1e4 * vmin else (1,)
        steps = (1, 1.5, 2, 3, 5, 7) if vmax < 10 * vmin else usual
        return LogLocator(subs=steps, numticks=12).tick_values(vmin, vmax)


def _series(panel: Panel, ax: Axes, origin: tuple[float, float] | None = None) -> None:
    """Draw a curve, or a point for each level, for each group; about `origin` if it is polar."""
    column, groups = panel.covariates[panel.along[0]], list(subsets(panel.covariates, panel.groups))
    positions, handles = positions_of(column), list[Any]()
    results = np.where(panel.supported[:, None], panel.results, np.nan)
    for number, ((_, rows), dash, marker) in enumerate(zip(groups, cycle(DASHES), cycle(MARKERS))):
        rows = rows[np.argsort(positions[rows])]
        x, (mean, _, lower, upper) = positions[rows], results[rows].T
        if is_labels(column):
            x = x + 0.5 * ((number + 0.5) / len(groups) - 0.5)
            handles.append(
                ax.errorbar(x, mean, [mean - lower, upper - mean], fmt=marker, capsize=3)
            )
            continue
        handles += ax.plot(
            *((x, mean) if origin is None else _in_plane(x, mean, origin)), linestyle=dash
        )
        paint = {"color": handles[-1].get_color(), "alpha": 0.2, "linewidth": 0}
        if len(groups) <= _MOST_BANDS and origin is None:
            ax.fill_between(x, lower, upper, **paint)
        elif len(groups) <= _MOST_BANDS and origin is not None:
            outline = _in_plane(np.append(x, x[::-1]), np.append(lower, upper[::-1]), origin)
            ax.fill(*outline[:, ~np.isnan(outline[0])], **paint)
    if panel.groups and len(groups) <= _MOST_BANDS:
        labels = [_legend_entry(panel.groups, values) for values, _ in groups]
        # Without a frame, its markers would pass for points.
        ax.legend(handles, labels, frameon=is_labels(column), fontsize="small")


def _in_plane(angles: Floats, radii: Floats, origin: tuple[float, float]) -> Floats:
    return np.array([origin[0] + radii * np.cos(angles), origin[1] + radii * np.sin(angles)])


def _legend_entry(names: list[str], values: tuple[Any, ...]) -> str:
    text = show(values[0]) if names == [OUTCOME] else describe(names, values)
    return literal(f" {text}" if text.startswith("_") else text)  # a leading _ would hide it


def _stack(panel: Panel, ax: Axes) -> None:
    """Pile up the classes, from dark to light, and name each inside its band."""
    column, groups = panel.covariates[panel.along[0]], list(subsets(panel.covariates, panel.groups))
    positions = positions_of(column)
    bottom = np.zeros(len(groups[0][1]))
    for (values, rows), shade in zip(groups, np.linspace(0.3, 0.95, len(groups)), strict=True):
        rows = rows[np.argsort(positions[rows])]
        x, height = positions[rows], panel.results["mean"].to_numpy()[rows]
        color = mpl.colormaps[mpl.rcParams["image.cmap"]](shade)
        if is_labels(column):
            ax.bar(x, height, bottom=bottom, edgecolor="0.1", linewidth=0.6, color=color, alpha=0.7)
        else:
            ax.fill_between(x, bottom, bottom + height, linewidth=0, color=color, alpha=0.7)
            ax.plot(x, bottom + height, color="0.1", linewidth=0.6)
            ax.set_xlim(x[0], x[-1])
        inner = slice(len(x) // 8, len(x) - len(x) // 8)
        at = inner.start + int(np.nanargmax(height[inner]))
        ax.text(
            x[at], bottom[at] + height[at] / 2, literal(show(values[0])), ha="center", va="center"
        )
        bottom = bottom + height
    ax.set_ylim(0, 1)


def _rug(panel: Panel, ax: Axes) -> None:
    name = panel.along[0]
    if name in panel.rugs and not is_labels(panel.covariates[name]):
        rug = positions_of(panel.rugs[name])
        positions = positions_of(panel.covariates[name])
        rug = rug[(rug >= np.nanmin(positions)) & (rug <= np.nanmax(positions))]
        ink = mpl.rcParams["axes.edgecolor"]
        ax.vlines(rug, 0, 0.025, transform=ax.get_xaxis_transform(), color=ink, lw=0.5, alpha=0.5)


def _surface(panel: Panel, ax: Axes) -> None:
    """Draw labelled contours, leaving blank whatever is far from the data."""
    columns = [panel.covariates[name] for name in panel.along]
    (x, across), (y, up) = (np.unique(positions_of(c), return_inverse=True) for c in columns)
    if len(x) * len(y) > 4 * len(across):
        raise SSANOVAError(
            f"A surface needs a grid of {' and '.join(panel.along)}: pass at= a dict."
        )
    heights = np.full((len(y), len(x)), np.nan)
    heights[up, across] = np.where(panel.supported, panel.results["mean"], np.nan)
    if np.isfinite(heights).any():
        style: dict[str, Any] = {"alpha": 0.75}
        if panel.reference == 0:
            reach = np.nanmax(np.abs(heights - panel.reference))
            style = {
                "cmap": "RdBu_r",
                "norm": mpl.colors.CenteredNorm(panel.reference, 1.4 * reach),
            }
        filled = ax.contourf(x, y, heights, levels=9, **style)
        lines = ax.contour(x, y, heights, levels=filled.levels, colors="0.1", linewidths=0.6)
        ax.clabel(lines, fontsize="x-small", fmt="%g")
    if all(name in panel.rugs for name in panel.along):
        points = (positions_of(panel.rugs[name]) for name in panel.along)
        ax.plot(*points, ".", color="0.1", markersize=1.5, alpha=0.35, scalex=False, scaley=False)
    label_axis(ax.xaxis, columns[0])
    label_axis(ax.yaxis, columns[1])
