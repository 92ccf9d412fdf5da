"""Gather what the summary of an `SSANOVA` fit says."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssanova.kernels.base import Parametric
from ssanova.report.summary import Summary

if TYPE_CHECKING:
    from ssanova.models.results import SSANOVAResults


def summarise(fit: "SSANOVAResults", alpha: float) -> Summary:
    """Return the summary, with intervals of level 1 - `alpha`."""
    limits, letter = fit.conf_int(alpha), "z" if np.isinf(fit._df) else "t"
    parameters = pd.DataFrame(
        {
            "coef": fit.params,
            "std err": fit.bse,
            letter: fit.tvalues.where(fit.pvalues.notna()),
            f"P>|{letter}|": fit.pvalues,
            f"[{alpha / 2:g}": limits[0],
            f"{1 - alpha / 2:g}]": limits[1],
        }
    ).rename_axis("parameter")
    title = ["Smoothing spline ANOVA", fit.model.formula]
    return Summary(title, _facts(fit), [parameters, fit.anova()], list(_notes(fit)))


def _facts(fit: "SSANOVAResults") -> dict[str, Any]:
    family, units, tuning = fit.model.family, fit.model._problem.units, fit._tuning
    cost = f", df_cost {tuning.df_cost:g}" if tuning.df_cost != 1 else ""
    tuned = fit._fit.search.bounds.movable.any()
    return {
        "Family": family.name,
        "Observations": fit.nobs,
        **family.describe(units.y, units.frequency),
        "Smoothing": tuning.method.upper() + cost if tuned else "fixed" if tuning.fixed else "none",
        "Intervals": fit.cov_type,
        "Converged": "yes" if fit.converged else "no",
        "Total edf": fit._fit.solution.edf,
        f"{tuning.method.upper()} score": fit.criterion,
        "Deviance": fit.deviance,
        **({"Scale": fit.scale} if family.has_scale or fit.scale != 1 else {}),
        "Log-likelihood": fit.llf,
        "AIC": fit.aic,
        "BIC": fit.bic,
    }


def _notes(fit: "SSANOVAResults") -> Iterator[str]:
    model, sample = fit.model, fit.model._sample
    if fit._warning:
        yield fit._warning
    if fit._fit.exact and fit._tuning.scale is None:
        yield "The model fits the data exactly, so no p-value is given."
    elif fit._fit.search.is_restrained(fit._fit.solution):
        yield (
            "The data are few for this model, so it was smoothed enough to keep half of the "
            "residual degrees of freedom for the error variance."
        )
    for count, reason in ((sample.missing, "missing values"), (sample.weightless, "zero weight")):
        if count:
            yield f"{count:,} {'row was' if count == 1 else 'rows were'} dropped for {reason}."
    if model._bare_lines:
        names, verb = model._bare_lines, "is" if len(model._bare_lines) == 1 else "are"
        yield f"{', '.join(names)} {verb} linear; s({names[0]}) would be a spline."
    terms = [term for each in model._problem.specifications for term in each.terms]
    yield from dict.fromkeys(m.note for term in terms for m in term.marginals if m.note)
    averaged = dict.fromkeys(
        m.label for t in terms if not t.parametric for m in t.marginals if isinstance(m, Parametric)
    )
    for label in averaged:
        yield (
            f"{label} interacts with a smooth, so its coefficients are averages over the "
            f"{'data' if model.measure == 'data' else 'domain'}; effect() gives the curves."
        )
    if fit.params.isna().any():
        yield "A blank coefficient depends on a combination of levels that has no data."
