"""Compare fits, and set tables for papers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ssanova.errors import SSANOVAError
from ssanova.families.quantities import EXPONENTIAL, IDENTITY
from ssanova.frame.columns import Values
from ssanova.models.nested import in_memory, nested_test
from ssanova.models.results import SSANOVAResults
from ssanova.models.summary import parameter_table
from ssanova.report.estimate import Estimate
from ssanova.report.summary import Summary
from ssanova.report.tables import estimate_table, side_by_side


def compare(*fits: SSANOVAResults, **named: SSANOVAResults) -> pd.DataFrame:
    """Compare fits to the same rows and response.

    Parameters
    ----------
    *fits, **named : SSANOVAResults
        The rows of the table, labelled by their formulas or by these names.

    Returns
    -------
    pandas.DataFrame
        ``edf``, ``deviance``, ``llf``, ``aic``, ``delta_aic`` and ``bic``. Where a fit and the one
        before it are nested, ``statistic`` and ``pvalue`` test the terms that the larger adds.
    """
    results = [_checked(fit) for fit in (*fits, *named.values())]
    if len(results) < 2:
        raise SSANOVAError("Give two or more fits to compare.")
    for fit in results[1:]:
        _check_comparable(results[0], fit)
    labels = [*_labels(fits), *named]
    tests = [(np.nan, np.nan), *(nested_test(*pair) for pair in pairwise(results))]
    rows = [
        (f._counted_edf, f.deviance, f.llf, f.aic, 0.0, f.bic, *t)
        for f, t in zip(results, tests, strict=True)
    ]
    columns = ["edf", "deviance", "llf", "aic", "delta_aic", "bic", "statistic", "pvalue"]
    table = pd.DataFrame(rows, pd.Index(labels, name="model"), columns)
    return table.assign(delta_aic=table.aic - table.aic.min())


def _checked(fit: Any) -> SSANOVAResults:
    if not isinstance(fit, SSANOVAResults):
        raise SSANOVAError(f"Expected the results of SSANOVA(...).fit(), not {type(fit).__name__}.")
    return fit


def _labels(fits: Sequence[SSANOVAResults]) -> list[str]:
    """Name fits by their formulas, and by their errors too if that is all that differs."""
    formulas = [fit.model.formula for fit in fits]
    if len(set(formulas)) == len(formulas):
        return formulas
    models = (fit.model for fit in fits)
    return [f"{m.formula}, {m.family.name}{', AR1' * bool(m._options.correlation)}" for m in models]


def _check_comparable(one: SSANOVAResults, other: SSANOVAResults) -> None:
    if one.model.endog_names != other.model.endog_names:
        raise SSANOVAError(
            f"The fits must have the same response, not {one.model.endog_names} and "
            f"{other.model.endog_names}, or their likelihoods are on different scales."
        )
    if one.nobs != other.nobs or not _same_rows(one, other):
        raise SSANOVAError(
            f"The fits must have the same rows, but {one.model.formula!r} uses {one.nobs:,} and "
            f"{other.model.formula!r} uses {other.nobs:,}{' others' * (one.nobs == other.nobs)}. "
            "Drop incomplete rows before you fit either."
        )
    if not _same_responses(one, other):
        raise SSANOVAError(
            f"The fits must have the same response, but {one.model.endog_names} has other values "
            "in one table than in the other."
        )


def _same_rows(one: SSANOVAResults, other: SSANOVAResults) -> bool:
    if not in_memory(one, other):
        return True
    first, second = (fit.model._binding.sample.index for fit in (one, other))
    return bool(first.isin(second).all() and second.isin(first).all())


def _same_responses(one: SSANOVAResults, other: SSANOVAResults) -> bool:
    if not in_memory(one, other):
        return True
    first, second = (fit.model._binding.sample.columns for fit in (one, other))
    names = [name for each in one.model._parse()[None].responses for name in each.names]
    return all(_same_values(first[n], second[n]) for n in names if n in first and n in second)


def _same_values(one: Values, other: Values) -> bool:
    """Tell whether two columns hold the same values in some order, or are coded differently."""
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        return True
    return np.array_equal(np.sort(one), np.sort(other), equal_nan=True)


def table(
    source: Any,
    *,
    alpha: float = 0.05,
    simultaneous: bool = False,
    exponentiate: bool = False,
    caption: str = "",
) -> Summary:
    """Set a table that prints as text and has ``as_latex``, ``as_html`` and ``as_markdown``.

    Parameters
    ----------
    source : Estimate, DataFrame, results, or a list or dict of results
        Several results are set side by side, under their keys if they have any.
    alpha : float
        One minus the level of the intervals.
    simultaneous : bool
        As for `Estimate.summary_frame`.
    exponentiate : bool
        Show odds ratios or rate ratios in place of coefficients, or of a contrast.
    caption : str
    """
    if isinstance(source, pd.DataFrame | pd.Series):
        return Summary([caption] if caption else [], {}, [pd.DataFrame(source)], [])
    if isinstance(source, Estimate):
        shown = _exponentiated(source) if exponentiate else source
        return estimate_table(shown, alpha, simultaneous, caption)
    if not isinstance(source, Mapping):
        source = {
            f"({n})": fit
            for n, fit in enumerate(source if isinstance(source, Sequence) else [source], 1)
        }
    models = {
        str(name): (parameter_table(_checked(fit), alpha, exponentiate), fit.anova(), _totals(fit))
        for name, fit in source.items()
    }
    notes = dict.fromkeys(note for fit in source.values() for note in fit.model.family.notes)
    return side_by_side(models, alpha, caption, list(notes))


def _exponentiated(estimate: Estimate) -> Estimate:
    quantity = estimate._quantity
    if quantity.scale != IDENTITY:
        raise SSANOVAError(f"The {estimate.label} is not a logarithm, so do not exponentiate it.")
    shown = replace(quantity, label=f"exp({quantity.label})", scale=EXPONENTIAL)
    return replace(estimate, _quantity=shown)


def _totals(fit: SSANOVAResults) -> dict[str, float]:
    return {
        "Observations": fit.nobs,
        "Total edf": fit._total_edf,
        "Log-likelihood": fit.llf,
        "AIC": fit.aic,
    }
