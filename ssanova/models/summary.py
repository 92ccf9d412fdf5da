"""Gather what the summary of an `SSANOVA` fit says."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ssanova.errors import SSANOVAError
from ssanova.families.quantities import EXPONENTIAL
from ssanova.kernels.base import Parametric
from ssanova.report.summary import Summary
lazy from ssanova.models.results import SSANOVAResults


def summarise(fit: SSANOVAResults, alpha: float, exponentiate: bool) -> Summary:
    """Return the summary, with intervals of level 1 - `alpha`."""
    tables = [parameter_table(fit, alpha, exponentiate), fit.anova()]
    tables += [fit.variance_components(alpha)] if fit._statistics.variances else []
    return Summary(
        ["Smoothing spline ANOVA", fit.model.formula], _facts(fit), tables, list(_notes(fit))
    )


def parameter_table(fit: SSANOVAResults, alpha: float, exponentiate: bool) -> pd.DataFrame:
    """Return the parameters, their errors, their tests and their intervals."""
    family, (lower, upper), pvalues = fit.model.family, fit._limits(alpha), fit._chances
    letter = "z" if np.isinf(fit._posterior.df) else "t"
    known = {
        "coef": fit._estimates,
        "std err": fit._errors,
        letter: np.where(np.isnan(pvalues), np.nan, fit._ratios),
        f"P>|{letter}|": pvalues,
        f"[{alpha / 2:g}": lower,
        f"{1 - alpha / 2:g}]": upper,
    }
    heading = "conditional parameter" if "conditional" in family.units else "parameter"
    index = pd.Index(fit._parameters[0], name=heading)
    table = pd.DataFrame(np.transpose(list(known.values())), index, list(known))
    if not exponentiate:
        return table
    if not family.units:
        raise SSANOVAError("Only coefficients on a log or logit scale can be exponentiated.")
    table = table.drop(columns="std err")
    logs, columns = ~table.index.isin(fit._scales), table.columns[[0, -2, -1]]
    table.loc[logs, columns] = EXPONENTIAL.inverse(table.loc[logs, columns])
    table = table.rename(index=lambda name: name.replace("log_odds_ratio", "odds_ratio"))
    return table.rename(columns={"coef": "odds ratio" if "odds" in family.units else "ratio"})


def _facts(fit: SSANOVAResults) -> dict[str, Any]:
    family, known, tuning = fit.model.family, fit._statistics, fit._tuning
    cost = f", df_cost {tuning.df_cost:g}" if tuning.df_cost != 1 else ""
    tuned = known.tuned
    return {
        "Family": family.name,
        "Observations": fit.nobs,
        **known.facts,
        "Smoothing": tuning.method.upper() + cost if tuned else "fixed" if tuning.fixed else "none",
        "Intervals": fit.cov_type,
        "Converged": "yes" if fit.converged else "no",
        "Total edf": fit._total_edf,
        f"{tuning.method.upper()} score": fit.criterion,
        "Deviance": fit.deviance,
        **({"Scale": fit.scale} if family.has_scale or fit.scale != 1 else {}),
        "Log-likelihood": fit.llf,
        "AIC": fit.aic,
        "BIC": fit.bic,
    }


def _notes(fit: SSANOVAResults) -> Iterator[str]:
    model = fit.model
    yield from fit._statistics.notes
    yield from model.family.notes
    terms = [term for each in fit._posterior.specifications for term in each.terms]
    yield from dict.fromkeys(m.note for term in terms for m in term.marginals if m.note)
    averaged = dict.fromkeys(
        m.label
        for t in terms
        if not (t.parametric or t.groups)
        for m in t.marginals
        if isinstance(m, Parametric)
    )
    for label in averaged:
        yield (
            f"{label} interacts with a smooth, so its coefficients are averages over the "
            f"{'data' if model.measure == 'data' else 'domain'}; "
            "difference() gives the gap along the curve."
        )
    if any(term.groups and len(term.marginals) > 1 for term in terms):
        yield "Random intercepts, slopes and curves are independent, with their covariates centred."
    if over := model._options.over:
        yield f"Each row is an average over a region of {' and '.join(over.variables)}."
    if basis := fit._tuning.basis:
        yield basis.describe()
    if np.isnan(fit._estimates).any():
        yield "A blank coefficient depends on a combination of levels that has no data."
