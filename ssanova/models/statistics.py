"""The numbers that describe a fit as a whole. They need the data once, and never again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ssanova.archive import archived
from ssanova.fitting.fit import Fit
from ssanova.fitting.newton import Status
from ssanova.fitting.omitted import is_refined, omitted_edf
from ssanova.fitting.problem import Tuning, on
from ssanova.fitting.serial import SerialProblem
from ssanova.inference.rows import FittedRows
from ssanova.inference.significance import FEWEST_CLUSTERS
from ssanova.inference.variances import variance_components
from ssanova.models.binding import Binding

_DISPERSED = 1.5


@archived
@dataclass(frozen=True)
class Statistics:
    """A fit's statistics.

    Attributes
    ----------
    testable : bool
        Whether p-values mean anything.
    df : float
        The degrees of freedom of t quantiles; infinite for normal ones.
    constants : float
        The degrees of freedom of the intercepts and of the family's own parameters.
    settings : dict
        The orders and length scales that were chosen.
    rho, step, rho_error : float
        The errors' autocorrelation, at what gap, and the error of Fisher's z if it was estimated.
    variances : dict
        Each variance component, and the standard error of its log.
    facts : dict
        What the family says about the response.
    notes : list of str
        What the summary says about the rows and the course of the fit.
    var_weights : str or None
        If there were variance weights, the name of their column; empty if they were an array.
    """

    criterion: float
    converged: bool
    testable: bool
    tuned: bool
    nobs: float
    deviance: float
    llf: float
    scale: float
    df: float
    constants: float
    edf: dict[str, float]
    smoothing: dict[str, float]
    settings: dict[str, float]
    rho: float
    step: float
    rho_error: float
    variances: dict[str, tuple[float, float]]
    facts: dict[str, Any]
    notes: list[str]
    var_weights: str | None


def compute_statistics(
    binding: Binding, fit: Fit, tuning: Tuning, warning: str, var_weights: str | None
) -> Statistics:
    """Measure a fit on its rows."""
    problem, solution = fit.problem, fit.solution
    layout = solution.layout
    edf, constants = dict[str, float](), 0.0
    for placed in layout.blocks:
        share = max(float(solution.column_edf[placed.columns].sum()), 0.0)
        if fit.refined and is_refined(layout.designs[placed.function], placed.block, problem):
            share += omitted_edf(solution, placed)
        edf[placed.term_label] = edf.get(placed.term_label, 0.0) + share
        constants += 0 if placed.block.index.any() else share
    spare = max(problem.observations - sum(edf.values()), 1e-6)
    deviance, scale, llf = _likelihood(fit, tuning.scale, spare)
    exact = fit.exact and tuning.scale is None
    labels = [placed.label for placed in layout.penalised]
    dispersed = _overdispersion(binding, fit, deviance, spare) if scale == 1 else ""
    return Statistics(
        criterion=fit.criterion,
        converged=fit.status is Status.CONVERGED,
        testable=fit.status is Status.CONVERGED and not exact,
        tuned=bool(fit.search.bounds.movable.any()),
        nobs=binding.nobs,
        deviance=deviance,
        llf=llf,
        scale=scale,
        df=np.inf if tuning.scale else spare,
        constants=constants,
        edf=edf,
        smoothing=dict(zip(labels, np.exp(solution.rho).tolist(), strict=True))
        | dict(tuning.fixed),
        settings=fit.settings,
        rho=problem.rho if isinstance(problem, SerialProblem) else 0.0,
        step=problem.timeline.step if isinstance(problem, SerialProblem) else 0.0,
        rho_error=fit.rho_error,
        variances=variance_components(fit, scale, tuning.scale is not None),
        facts=binding.facts,
        notes=[note for note in (warning, dispersed, *_notes(binding, fit, exact)) if note],
        var_weights=var_weights,
    )


def _total(fit: Fit, work: Callable[[FittedRows], Any]) -> Any:
    functions = fit.residuals.functions  # so that the rest of the fit is not sent to the workers
    return fit.problem.total(lambda part: work(FittedRows(part, on(functions, part))))


def _overdispersion(binding: Binding, fit: Fit, deviance: float, spare: float) -> str:
    """Say so if both the deviance and Pearson's statistic are far too large for the family."""
    family = fit.problem.family
    bar = max(_DISPERSED * spare, spare + 4 * (2 * spare) ** 0.5)
    if binding.sample.is_complex or not family.wider or deviance < bar:
        return ""
    if (pearson := _total(fit, FittedRows.pearson)) < bar:
        return ""
    return (
        f"The responses vary {pearson / spare:.3g} times as much as the family allows, so the "
        f"intervals are too narrow and the p-values too small. Use {family.wider}."
    )


def _likelihood(fit: Fit, known: float | None, spare: float) -> tuple[float, float, float]:
    """Return the deviance, the dispersion and the log-likelihood, in as few passes as may be."""
    problem, total = fit.problem, partial(_total, fit)
    if problem.family.quadratic:
        deviance = fit.residuals.deviance
        # As in statsmodels, a Gaussian likelihood is taken at its maximum over the variance.
        scale = known or deviance / spare
        likeliest = known or deviance / problem.observations
    elif known:
        deviance, llf = total(lambda rows: (rows.deviance(), rows.log_likelihood(known)))
        return deviance, known, llf
    else:
        deviance, pearson = total(lambda rows: (rows.deviance(), rows.pearson()))
        scale = likeliest = pearson / spare
    return deviance, scale, total(lambda rows: rows.log_likelihood(likeliest or 1e-300))


def _notes(binding: Binding, fit: Fit, exact: bool) -> list[str]:
    sample, lines, notes = binding.sample, binding.bare_lines, []
    if exact:
        notes.append("The model fits the data exactly, so no p-value is given.")
    elif fit.search.is_restrained(fit.solution):
        notes.append(
            "The data are few for this model, so it was smoothed enough to keep "
            "residual degrees of freedom for the error variance."
        )
    notes += binding.notes
    if sample.clusters is not None:
        count = len(np.unique(sample.clusters.codes))
        notes.append(f"Intervals and tests allow for dependence within each of {count:,} clusters.")
        if count < FEWEST_CLUSTERS:
            notes.append(
                "So few clusters give unreliable intervals, and no test of a smooth. "
                "Give them fixed or random effects."
            )
    if "sampling_weights" in sample.weights:
        notes.append(
            "Intervals and tests allow for the sampling weights. The deviance, likelihood, AIC and "
            f"BIC refer to an effective sample size of {binding.problem.observations:,.0f}."
        )
    if isinstance(problem := fit.problem, SerialProblem):
        count = np.isinf(problem.timeline.gaps).sum()
        notes.append(
            f"Errors follow an autoregression within {count:,} "
            f"series, with rho {'estimated' if problem.estimated else 'fixed'} at "
            f"{problem.rho:.3g} for a step of {problem.timeline.step:.4g}."
        )
    if fit.settings:
        chosen = (f"{name} = {value:.4g}" for name, value in fit.settings.items())
        notes.append(f"The criterion chose {'; '.join(chosen)}.")
    if lines:
        verb = "is" if len(lines) == 1 else "are"
        notes.append(f"{', '.join(lines)} {verb} linear; s({lines[0]}) would be a spline.")
    return notes
