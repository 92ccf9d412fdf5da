"""Draw a classifier's decisions, and how it was tuned."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from ssanova.arrays import Floats, Indices
from ssanova.report.canvas import (
    DASHES,
    GUIDE,
    MARKERS,
    axes_for,
    label_axis,
    literal,
    positions_of,
)
from ssanova.report.panels import describe, is_labels
from ssanova.report.paths import draw_risk, mark_penalty

_MOST_NAMED = 3  # of the covariates that are held
_LEGEND: dict[str, Any] = {"fontsize": "small", "framealpha": 0.8, "edgecolor": "none"}


@dataclass(frozen=True)
class DecisionPicture:
    """Each class's function over a grid, and some of the fitted `rows` with their `classes`."""

    grid: pd.DataFrame
    values: Floats
    labels: list[str]
    held: dict[str, Any]
    rows: pd.DataFrame | None
    classes: Indices | None


def draw_decisions(picture: DecisionPicture, ax: Any) -> Axes:
    """Draw curves over one covariate, or regions over two."""
    (ax,), held = axes_for(1, ax), picture.held
    (_curves if picture.grid.shape[1] == 1 else _regions)(picture, ax)
    for axis, (_, column) in zip((ax.xaxis, ax.yaxis), picture.grid.items(), strict=False):
        label_axis(axis, column)
    title = describe(
        list(held), (float(f"{v:.4g}") if isinstance(v, float) else v for v in held.values())
    )
    title = title if len(held) <= _MOST_NAMED else f"{len(held):,} other covariates held"
    ax.set_title(literal(textwrap.fill(title, 56)), fontsize="medium")
    return ax


def _curves(picture: DecisionPicture, ax: Axes) -> None:
    column = picture.grid.iloc[:, 0]
    shown = range(1, 2) if len(picture.labels) == 2 else range(len(picture.labels))
    for j, dash, marker in zip(shown, cycle(DASHES), cycle(MARKERS)):
        style = {"marker": marker, "linestyle": ""} if is_labels(column) else {"linestyle": dash}
        label = literal(f" {picture.labels[j]}")
        ax.plot(positions_of(column), picture.values[j], color=f"C{j}", label=label, **style)
    ax.axhline(0, **GUIDE)
    if len(shown) == 1:
        ax.set_ylabel(literal(f"decision function, positive for {picture.labels[1]}"))
    else:
        ax.set_ylabel("decision function")
        ax.legend(**_LEGEND)


def _regions(picture: DecisionPicture, ax: Axes) -> None:
    x, y = (np.unique(positions_of(column)) for _, column in picture.grid.items())
    values = picture.values.reshape(-1, len(y), len(x))
    for j, marker in zip(range(len(values)), cycle(MARKERS)):
        lead = values[j] - np.delete(values, j, axis=0).max(axis=0)
        if lead.max() > 0:
            ax.contourf(x, y, lead, [0, lead.max()], cmap=ListedColormap([f"C{j}"]), alpha=0.15)
        if lead.max() > 0 > lead.min():
            ax.contour(x, y, lead, [0], colors="0.1", linewidths=0.9)
        own = picture.grid[:0] if picture.rows is None else picture.rows[picture.classes == j]
        points = (positions_of(c) for _, c in own.items())
        label = literal(f" {picture.labels[j]}")
        ax.plot(*points, marker, markersize=2.5, color=f"C{j}", label=label)
    ax.legend(markerscale=2, **_LEGEND)


def draw_trials(
    trials: pd.DataFrame, settings: Mapping[str, float], method: str, chosen: float, ax: Axes
) -> None:
    """Draw the criterion against the penalty: at the chosen `settings`, and in grey at others."""
    for values, own in trials.groupby(list(settings)) if settings else [((), trials)]:
        if tuple(values) == tuple(settings.values()):
            draw_risk(own, method, ax)
        else:
            ax.plot(own.index, own.criterion, color="0.7", linewidth=0.8, zorder=0)
    if settings:
        ax.set_title("grey: other kernel parameters", fontsize="medium")
    mark_penalty(chosen, ax)


def draw_breakpoints(table: pd.DataFrame, chosen: float, ax: Any) -> Any:
    """Draw the counts of rows, and the losses, along a path. Return the figure."""
    panels = {"rows": ["support_vectors", "elbow"], "mean over the fitted rows": ["loss", "cost"]}
    for each, (label, names) in zip(axes_for(2, ax), panels.items(), strict=True):
        for name, dash in zip(names, DASHES, strict=False):
            each.plot(table.index, table[name], linestyle=dash, label=name.replace("_", " "))
        each.set_ylabel(label)
        each.legend(**_LEGEND)
        mark_penalty(chosen, each)
    return each.figure


def draw_leads(leads: Floats, classes: Indices, labels: Sequence[str], ax: Axes) -> None:
    """Draw by how much each row's own class leads the others; below 0 it is misclassified."""
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(leads))
    for j, marker in zip(range(len(labels)), cycle(MARKERS)):
        own = classes == j
        ax.plot(leads[own], j + jitter[own], marker, markersize=2.5, color=f"C{j}", alpha=0.7)
    ax.axvline(0, **GUIDE)
    ax.set_yticks(range(len(labels)), [literal(label) for label in labels])
    ax.set(xlabel="lead of the true class, in the fitted rows", ylabel="true class")
