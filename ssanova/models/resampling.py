"""Refit a model: to other data, to simulated responses, or to shuffled labels."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Indices
from ssanova.design.sample import column_of
from ssanova.errors import ConvergenceWarning, DataError, SSANOVAError, check_alpha, warn
from ssanova.fitting import engine, outer
from ssanova.fitting.newton import Status
from ssanova.fitting.passes import Passes
from ssanova.fitting.refinement import refine
from ssanova.formula.update import substitute_dots
from ssanova.frame.columns import label_text, read_labels
from ssanova.inference.significance import Tester
from ssanova.models.effects import check_covariates
from ssanova.progress import advance
from ssanova.report.estimate import Estimate
from ssanova.threads import working
lazy from ssanova.models.results import SSANOVAResults

Statistic = Callable[["SSANOVAResults"], Any]

FIT_OPTIONS = ("method", "df_cost", "smoothing", "scale", "cov_type", "basis", "seed", "progress")


def update(
    fit: SSANOVAResults, formula: str | None, data: Any, options: dict[str, Any]
) -> SSANOVAResults:
    """Build and fit the model again, with some of its arguments replaced."""
    model, old, tuning = fit.model, fit.model._options, fit._tuning
    if data is None and model._resampled:
        raise SSANOVAError("A resampled fit has no table of its own, so it cannot be updated.")
    tuned = {name: options.pop(name) for name in FIT_OPTIONS if name in options}
    arrays = [k for k, v in old.by_row.items() if not isinstance(v, str) and k not in options]
    if arrays and data is not None:
        raise SSANOVAError(f"{arrays[0]} belongs to the old rows. Give it again for the new data.")
    arguments = {
        "family": old.family,
        "measure": old.measure,
        "missing": old.missing,
        "context": old.context,
        "correlation": old.correlation,
        "over": old.over,
    }
    text = model.formula if formula is None else substitute_dots(formula, model.formula)
    changed = type(model)(
        text,
        model._require_table() if data is None else data,
        **{**arguments, **old.by_row, **options},
    )
    known = tuning.scale if model.family.has_scale or tuning.scale != 1 else None
    fixed = {
        label: value for label, value in tuning.fixed.items() if label in changed._smoothing_labels
    }
    same = {
        "method": tuning.method,
        "df_cost": tuning.df_cost,
        "seed": tuning.seed,
        "cov_type": fit.cov_type,
        "basis": tuning.basis or "adaptive",
    }
    return changed.fit(**{**same, "scale": known, "smoothing": fixed, **tuned})


def _refit(fit: SSANOVAResults, passes: Passes, columns: dict[str, Any]) -> SSANOVAResults | None:
    """Fit the same function spaces to a changed problem; give None if that has no solution."""
    model, binding, problem = copy(fit.model), fit.model._binding, passes.problem
    sample = replace(binding.sample, columns=binding.sample.columns | columns)
    points = sample if binding.points is binding.sample else binding.points
    unset = replace(binding.problem, y=problem.y, encoded=problem.encoded)
    changed = replace(binding, problem=unset, sample=sample, points=points)
    vars(model).update(_binding=changed, _resampled=True)
    try:
        if outer.knobs_of(unset):  # orders, lengths and correlations are chosen afresh
            result = model._solve(fit._tuning)
        else:
            result = refine(engine.refit(passes, fit._tuning, fit._fit))
    except SSANOVAError:
        return None
    if result.status is not Status.CONVERGED:
        return None
    return type(fit)(model, result, fit._tuning, "conditional", "")


def _warn_of_failures(failed: int, draws: int, treatment: str) -> None:
    if failed:
        warn(
            f"{failed:,} of the {draws:,} refits had no finite solution, and {treatment}.",
            ConvergenceWarning,
        )


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """A statistic of a fit, and of each of its bootstrap refits.

    Attributes
    ----------
    estimate : pandas.Series
    replicates : pandas.DataFrame
        A row for each draw; NaN where the refit had no finite solution.
    """

    estimate: pd.Series
    replicates: pd.DataFrame

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the estimate, its bootstrap bias and standard error, and percentile limits."""
        check_alpha(alpha)
        values, estimate = pd.DataFrame(self.replicates.to_numpy()), self.estimate.to_numpy()
        lower, upper = values.quantile([alpha / 2, 1 - alpha / 2]).to_numpy()
        bias = values.mean().to_numpy() - estimate
        se = values.std().to_numpy()
        columns = {
            "estimate": estimate,
            "bias": bias,
            "se": se,
            "ci_lower": lower,
            "ci_upper": upper,
        }
        return pd.DataFrame(columns, self.estimate.index)

    def __repr__(self) -> str:
        return f"Parametric bootstrap of {len(self.replicates):,} draws\n{self.summary_frame()!r}"


def _parameters_and_edf(fit: SSANOVAResults) -> dict[str, float]:
    smooth = {placed.term_label for placed in fit._fit.solution.layout.penalised}
    edf = {f"edf of {term}": edf for term, edf in fit._statistics.edf.items() if term in smooth}
    return dict(zip(fit._parameters[0], fit._estimates.tolist(), strict=True)) | edf


def _as_series(value: Any) -> pd.Series:
    if isinstance(value, Estimate):
        return value.summary_frame()["mean"].reset_index(drop=True)
    return pd.Series(value if isinstance(value, pd.Series | dict) else np.ravel(value), dtype=float)


def _like(labels: pd.Index, value: Any) -> Any:
    """Return a refit's statistic in the order of the fit's own."""
    if isinstance(value, dict) and list(value) == list(labels):
        return list(value.values())  # a Series costs a tenth of a small refit
    if (values := _as_series(value)).index.equals(labels):
        return values
    if not (labels.is_unique and values.index.sort_values().equals(labels.sort_values())):
        raise SSANOVAError("The statistic must have the same labels or length for every refit.")
    return values[labels]


def bootstrap(fit: SSANOVAResults, statistic: Statistic | None, draws: int, seed: int) -> Bootstrap:
    """Refit to simulated responses."""
    if fit.model._is_robust or "freq_weights" in fit.model._options.by_row:
        raise SSANOVAError(
            "The parametric bootstrap draws one independent response for each row, which does not "
            "suit clusters, sampling weights or frequency weights. Use the fit's own intervals."
        )
    if any(placed.block.term.groups for placed in fit._posterior.layout.blocks):
        raise SSANOVAError(
            "The bootstrap would hold the random effects fixed, and understate errors."
        )
    statistic, problem = statistic or _parameters_and_edf, fit._fit.problem
    problem.family.check_drawable(problem.precision)
    estimate = _as_series(statistic(fit))
    rng = np.random.default_rng(seed)
    passes = Passes(problem, fit._fit.solution.layout)
    replicates, failed = np.full((draws, len(estimate)), np.nan), 0
    with working("Bootstrap", unit="draws", total=draws):
        for row in replicates:
            advance("draws")
            y = np.where(np.isnan(problem.y), problem.y, fit._rows.simulate(rng, fit.scale))
            refit = (
                _refit(fit, passes.with_problem(problem.with_response(y)), {})
                if np.nanmin(y) < np.nanmax(y)
                else None
            )
            failed += refit is None
            if refit is not None:
                row[:] = _like(estimate.index, statistic(refit))
    _warn_of_failures(failed, draws, "are left out")
    return Bootstrap(estimate, pd.DataFrame(replicates, columns=estimate.index))


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """The result of a permutation test.

    Attributes
    ----------
    statistic, pvalue : float
    null : ndarray
        The statistic under each permutation.
    """

    statistic: float
    pvalue: float
    null: Floats

    def __repr__(self) -> str:
        source = f"from {len(self.null):,} permutations"
        return f"Statistic {self.statistic:.4g}, p = {self.pvalue:.4g} {source}"


def _subjects(fit: SSANOVAResults, subject: Any) -> Indices:
    """Return each row's subject, numbered without regard to the order of the rows."""
    sample, units = fit.model._binding.sample, fit.model.family.columns
    if subject is not None:
        column = column_of("subject", subject, fit.model._require_table())
        labels = read_labels(column, "subject")[sample.used]
    elif sample.clusters is not None or units:
        labels = sample.columns[units[0]] if sample.clusters is None else sample.clusters
    elif fit.model._options.correlation:
        raise SSANOVAError("Rows of a series are not exchangeable. Name the series in subject=.")
    elif "freq_weights" in sample.weights:
        raise SSANOVAError("Rows with frequency weights are not exchangeable. Repeat the rows.")
    else:
        return np.argsort(fit.model._problem.canonical_order)
    codes = np.asarray(pd.Categorical(labels).codes)
    if (codes < 0).any():
        raise DataError("The subject is missing in some of the rows that were fitted.")
    return np.unique(codes, return_inverse=True)[1]


def permutation_test(
    fit: SSANOVAResults,
    column: str,
    subject: Any,
    statistic: Statistic | None,
    draws: int,
    seed: int,
) -> PermutationTest:
    """Refit with a column's values shuffled among the subjects."""
    check_covariates(fit._predictor, [column])
    if fit.model._options.over:
        raise SSANOVAError("Averages over regions cannot be permuted. Use anova().")
    binding, subjects = fit.model._binding, _subjects(fit, subject)
    values, first = binding.sample.columns[column], np.unique(subjects, return_index=True)[1]
    if (varying := np.asarray(values != values[first][subjects])).any():
        both = (label_text(each[varying][0]) for each in (values, values[first][subjects]))
        raise DataError(
            f"{column!r} must have one value for each subject, but one has {' and '.join(both)}."
        )
    encoder, problem = binding.encoder, fit._fit.problem
    moved = [name for name, variable in encoder.variables.items() if column in variable.columns]

    fixed = (p.block.term for p in fit._fit.solution.layout.blocks if not p.block.term.groups)
    if statistic is None and not any(set(term.variables) & set(moved) for term in fixed):
        raise SSANOVAError(f"{column!r} is in no fixed term to test. Give your own statistic=.")

    def likelihood_ratio(result: SSANOVAResults) -> float:
        solution = result._fit.solution
        blocks = [p for p in solution.layout.blocks if set(p.block.term.variables) & set(moved)]
        blocks = [placed for placed in blocks if not placed.block.term.groups]
        return (
            Tester(solution, result.scale, result._statistics.df)
            .test(blocks, with_pvalue=False)
            .statistic
        )

    statistic = statistic or likelihood_ratio
    rng = np.random.default_rng(seed)
    null = np.full(draws, np.inf)
    with working("Permuting", unit="draws", total=draws):
        observed = float(statistic(fit))
        for draw in range(draws):
            advance("draws")
            columns = {column: values[rng.permutation(first)[subjects]]}
            encoded = {
                name: encoder.variables[name].encode(
                    binding.sample.columns | columns, encoder.context
                )
                for name in moved
            }
            shuffled = replace(problem, encoded=problem.encoded | encoded)
            if refit := _refit(fit, Passes(shuffled, fit._fit.solution.layout), columns):
                null[draw] = statistic(refit)
    _warn_of_failures(int(np.isinf(null).sum()), draws, "count as extreme")
    # A permutation that reproduces the groups must count, whatever the search's tolerance.
    return PermutationTest(
        observed, (1 + int((null >= observed - 1e-3 * abs(observed)).sum())) / (1 + draws), null
    )
