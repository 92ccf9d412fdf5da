"""Draw a path of solutions beside the criterion that chose one of them."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ssanova.report.canvas import DASHES, GUIDE, axes_for, literal

_MOST_NAMED = 10
_MOST_REACH = 4  # times the largest size at the chosen penalty
_HELD_OUT = {"cv": "held-out loss", "cv1se": "held-out loss"}


def draw_path(
    sizes: pd.DataFrame,
    dropped: pd.Index,
    label: str,
    tuning: pd.DataFrame,
    method: str,
    chosen: float,
    ax: Any,
) -> Any:
    """Draw each column of `sizes` against the penalty, and the criterion; return the figure.

    Those `dropped` by a later step are grey, like those that are zero at the chosen penalty.
    """
    scored = bool(np.isfinite(tuning.criterion).any())
    axes = axes_for(1 + scored, ax)
    if ax is None:
        axes[0].figure.set_size_inches(5.8 + 4.4 * scored, 3.9)
    _draw_sizes(sizes, dropped, chosen, axes[0])
    axes[0].set_ylabel(label)
    if scored:
        draw_risk(tuning, method, axes[1])
    for each in axes:
        mark_penalty(chosen, each)
        each.set_xlim(axes[0].get_xlim())
    return axes[0].figure


def _draw_sizes(sizes: pd.DataFrame, dropped: pd.Index, chosen: float, ax: Axes) -> None:
    """Name the columns that are largest at the chosen penalty, and leave the rest grey."""
    sizes = sizes.loc[:, sizes.any()]
    at_choice = sizes.iloc[np.abs(sizes.index - chosen).argmin()].abs()
    kept = (at_choice > 0) & ~at_choice.index.isin(dropped)
    named = at_choice[kept].sort_values(ascending=False).index[:_MOST_NAMED]
    penalties = sizes.index.to_numpy()
    rest = sizes.drop(columns=named).to_numpy().T
    lines = [np.column_stack([penalties, each]) for each in rest]
    ax.add_collection(LineCollection(lines, colors="0.75", linewidths=0.7))
    ax.plot(penalties, 0 * penalties, **GUIDE)
    handles = [
        ax.plot(penalties, sizes[name], linestyle=dash)[0]
        for name, dash in zip(named, cycle(DASHES[:4]))
    ]
    if reach := _MOST_REACH * at_choice.to_numpy().max(initial=0):  # a tail may run away
        ax.set_ylim(*np.clip(ax.get_ylim(), -reach, reach))
    if handles:
        names = [literal(f" {name}".replace("`", "")) for name in named]
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        ax.legend(handles, names, frameon=False, fontsize="small", **place)


def draw_risk(tuning: pd.DataFrame, method: str, ax: Axes) -> None:
    """Draw a criterion against the table's index, with a band of one standard error if any."""
    tuning = tuning[np.isfinite(tuning.criterion)]
    (line,) = ax.plot(tuning.index, tuning.criterion)
    if "std_err" in tuning:
        lower = tuning.criterion - tuning.std_err
        upper = tuning.criterion + tuning.std_err
        ax.fill_between(tuning.index, lower, upper, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set_ylabel(_HELD_OUT.get(method, method.upper()))


def mark_penalty(chosen: float, ax: Axes) -> None:
    """Make the horizontal axis one of falling penalties, and mark one."""
    ax.axvline(chosen, linestyle="--", **GUIDE)
    low = np.fmin(ax.dataLim.x0, chosen)
    high = np.fmax(ax.dataLim.x1, chosen)
    ax.set_xlim(low / 1.3, high * 1.3)
    ax.set(xscale="log", xlabel="penalty")
    ax.xaxis.set_inverted(True)
