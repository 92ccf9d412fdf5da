"""Decide what goes on each axis and in each panel of an estimate's figure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.errors import SSANOVAError, check_choice
from ssanova.frame.columns import Values, label_text
from ssanova.report.estimate import COLUMNS, OUTCOME, Estimate, Style
from ssanova.report.regions import subsets

MOST_SLICES = 8  # a number with no more values than this is shown as a set of curves
_MOST_PANELS = 36


@dataclass(frozen=True)
class Panel:
    """The rows of an estimate that share one pair of axes.

    Attributes
    ----------
    covariates, results : pandas.DataFrame
        The rows' grid columns and estimates.
    along : list of str
        The covariates on the axes: two for a surface, otherwise one.
    groups : list of str
        The covariates that tell one curve from another.
    reference : float or None
        The value that means no effect.
    """

    label: str
    subtitle: str
    covariates: pd.DataFrame
    results: pd.DataFrame
    supported: Any
    along: list[str]
    groups: list[str]
    rugs: dict[str, Values]
    reference: float | None


def show(value: Any) -> str:
    """Spell a covariate's value briefly."""
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return str(value.date())
    return f"{value:.6g}" if isinstance(value, float) else label_text(value)


def describe(names: list[str], values: Any) -> str:
    """Spell the values of several covariates."""
    return ", ".join(f"{name} = {show(value)}" for name, value in zip(names, values, strict=True))


def is_labels(column: pd.Series) -> bool:
    """Tell a factor from a number or a date."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def arrange(estimate: Estimate, style: Style) -> list[Panel]:
    """Split an estimate into panels."""
    frame = estimate.summary_frame(style.alpha, style.simultaneous)
    values = estimate._computed.values
    frame = frame.reset_index(drop=True)
    if len(values) > 1 and np.allclose(values, values[0], rtol=1e-9, atol=1e-12, equal_nan=True):
        frame = frame[: len(estimate.grid)].drop(columns=OUTCOME)  # one curve serves them all
    covariates = frame.drop(columns=list(COLUMNS))
    results = frame[list(COLUMNS)]
    backdrop = estimate._backdrop()
    counts = covariates.nunique()
    supported = np.resize(True if backdrop.supported is None else backdrop.supported, len(frame))
    asked = [style.facet] if isinstance(style.facet, str) else list(style.facet)
    for name in asked:
        check_choice("facet", name, list(covariates))
    held = [name for name in covariates if counts[name] == 1 and name not in asked]
    along, rest = _axes(covariates.drop(columns=held + asked))
    if style.stacked:
        _check_stackable(estimate, along)
        rest.sort(key=lambda name: name != OUTCOME)
    if style.polar and (len(along) > 1 or covariates[along[0]].dtype.kind != "f"):
        raise SSANOVAError("polar=True needs curves along one number, the angle in radians.")
    groups, facets = ([], asked + rest) if len(along) == 2 else (rest[:1], asked + rest[1:])
    if facets and len(covariates[facets].drop_duplicates()) > _MOST_PANELS:
        raise SSANOVAError(
            f"A figure of {estimate.label} would need over {_MOST_PANELS} panels. "
            f"Choose a few values of {' and '.join(facets)} with at=."
        )
    return [
        Panel(
            estimate.label,
            describe(
                facets + held, [*values, *(covariates[name].dropna().iloc[0] for name in held)]
            ),
            covariates.iloc[rows],
            results.iloc[rows],
            supported[rows],
            along,
            groups,
            backdrop.rugs,
            estimate._reference,
        )
        for values, rows in subsets(covariates, facets)
    ]


def _check_stackable(estimate: Estimate, along: list[str]) -> None:
    totals = estimate._quantity.scale.inverse(estimate._computed.values).sum(axis=0)
    if len(along) > 1 or along == [OUTCOME] or not np.allclose(totals[~np.isnan(totals)], 1):
        raise SSANOVAError("stacked=True needs the probabilities of classes over one covariate.")


def _axes(varying: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Put the numbers with many values on the axes, or failing those the first covariate."""
    if varying.columns.empty:
        raise SSANOVAError("No covariate varies, so there is nothing to plot. Use effect(name).")
    numbers = [name for name in varying if not is_labels(varying[name])]
    along = [name for name in numbers if varying[name].nunique() > MOST_SLICES][:2]
    along = along or numbers[:1] or [varying.columns[0]]
    return along, [name for name in varying if name not in along]
