"""Figures that check a fit: residuals, calibration and the tuning criterion."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from ssanova.arrays import Floats
from ssanova.families import Quantity
from ssanova.report.canvas import DASHES, GUIDE, MARKERS, axes_for, literal

_MOST_POINTS = 5000


def draw_residuals(
    fitted: Floats, residuals: Floats, mean: Quantity, lagged: pd.DataFrame | None, ax: Any
) -> Any:
    """Draw residuals against the fit, normal quantiles and any lags; return the figure."""
    scatter, quantiles, *others = axes_for(2 if lagged is None else 3, ax)
    if lagged is not None:
        _autocorrelation(lagged, others[0])
    known = ~np.isnan(residuals)
    fitted, residuals = fitted[known], residuals[known]
    order = np.argsort(fitted)
    ranks = _thinned(len(fitted))
    dots = {"marker": ".", "linestyle": "", "markersize": 3, "alpha": 0.5}
    scatter.plot(fitted[order[ranks]], residuals[order[ranks]], **dots)
    groups = np.array_split(order, min(20, -(-len(order) // 25)))
    scatter.plot(
        *np.transpose([[fitted[g].mean(), residuals[g].mean()] for g in groups]), linewidth=2
    )
    scatter.axhline(0, **GUIDE)
    scatter.set(xlabel=literal(f"fitted {mean.label}"), ylabel="quantile residual")
    quantiles.plot(ndtri((ranks + 0.5) / len(fitted)), np.sort(residuals)[ranks], **dots)
    quantiles.axline((0, 0), slope=1, **GUIDE)
    quantiles.set(xlabel="normal quantile", ylabel="quantile residual")
    return scatter.figure


def _autocorrelation(table: pd.DataFrame, ax: Any) -> None:
    """Draw each kind of residual's correlations, and the 95% range of independent ones."""
    lags = table.index.to_numpy()
    reach = 1.96 / np.sqrt(table.pairs.to_numpy())
    ax.fill_between(lags, -reach, reach, step="mid", color="0.5", alpha=0.2, linewidth=0)
    for name, marker, dash in zip(table.columns.drop("pairs"), MARKERS, DASHES, strict=False):
        ax.plot(lags, table[name], marker=marker, linestyle=dash, markersize=4, label=name)
    ax.axhline(0, **GUIDE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="lag", ylabel="autocorrelation")
    ax.legend(frameon=False, fontsize="small")


def _thinned(count: int) -> Any:
    """Return evenly spaced ranks, and all of those in the two tails."""
    tail = np.arange(min(count, _MOST_POINTS // 20))
    return np.unique(
        [*tail, *(count - 1 - tail), *np.linspace(0, count - 1, _MOST_POINTS).astype(int)]
    )


def draw_calibration(points: list[Floats], mean: Quantity, ax: Any) -> Any:
    """Draw each outcome's bins, given their fitted means, observed means and standard errors."""
    (ax,) = axes_for(1, ax)
    handles = [
        ax.errorbar(fitted, observed, 1.96 * errors, fmt=marker, capsize=2, markersize=4)
        for (fitted, observed, errors), marker in zip(points, cycle(MARKERS))
    ]
    ax.axline((points[0][0, 0],) * 2, slope=1, **GUIDE)
    ax.set(xlabel=literal(f"fitted {mean.label}"), ylabel="observed")
    if len(points) > 1:
        ax.legend(
            handles,
            [literal(f" {name}") for name in mean.outcomes],
            frameon=False,
            fontsize="small",
        )
    return ax


def draw_criterion(
    values: Floats, scores: Floats, chosen: float, label: str, method: str, ax: Any
) -> Any:
    """Draw a criterion against a smoothing parameter, and mark the value in use."""
    (ax,) = axes_for(1, ax)
    ax.semilogx(values, scores)
    ax.axvline(chosen, linestyle="--", **GUIDE)
    ax.set(xlabel=literal(f"smoothing parameter of {label}"), ylabel=f"{method.upper()} score")
    return ax
