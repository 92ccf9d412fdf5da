"""Refuse random effects whose variance the data cannot tell from something else."""

import numpy as np

from ssanova.arrays import Indices
from ssanova.design.nesting import grouping_of, parents_of
from ssanova.design.specification import Specification
from ssanova.design.variables import Encoded
from ssanova.errors import DataError
from ssanova.fitting.engine import grouping_rows
from ssanova.fitting.fit import Fit
from ssanova.fitting.problem import Problem, Tuning
from ssanova.kernels import Contrasts


def check_random_intercepts(problem: Problem, tuning: Tuning) -> None:
    """Refuse tuned intercepts that repeat a fixed factor, each other or the residuals."""
    encoded = grouping_rows(problem)
    for function, bound in zip(problem.family.functions, problem.specifications, strict=True):
        seen: dict[str, Indices] = {}
        for term in bound.terms:
            factor, first = grouping_of(term), term.subspaces[0]
            intercept = sum(part.first > 0 for part in first.parts) == 1
            if factor and intercept and function.qualify(first.label) not in tuning.fixed:
                cells = factor.cells(encoded)
                if rival := _rival(cells, seen, bound, encoded) or _noise(cells, problem, tuning):
                    raise DataError(
                        f"The intercepts of {term.label} cannot be told from {rival}, so their "
                        "variance cannot be estimated. Remove one of the two."
                    )
                seen[term.label] = cells


def _rival(cells: Indices, seen: dict[str, Indices], bound: Specification, encoded: Encoded) -> str:
    for term in bound.terms:
        alone = term.marginals[0] if len(term.marginals) == 1 else None
        if isinstance(alone, Contrasts) and parents_of(alone.cells(encoded), cells) is not None:
            return f"the fixed effects of {term.label}"
    for label, other in seen.items():
        if other.max() == cells.max() and parents_of(other, cells) is not None:
            return f"those of {label}, which has the same groups"
    return ""


def _noise(cells: Indices, problem: Problem, tuning: Tuning) -> str:
    if cells.max() + 1 < problem.observations or not problem.family.quadratic or tuning.scale:
        return ""
    weights = problem.total(lambda part: np.unique(part.precision), np.union1d)
    return "the residuals, since each level has one row" if len(weights) == 1 else ""


def check_residual_variance(fit: Fit) -> None:
    """Refuse a fit whose random effects leave no noise, since their variance is then a bound."""
    solution, bounds = fit.solution, fit.search.bounds
    floored = solution.layout.random_blocks & bounds.movable & (solution.rho < bounds.lower + 0.1)
    if fit.problem.family.quadratic and floored.any():
        raise DataError(
            f"The response hardly varies beyond {solution.layout.penalised[floored.argmax()].label}"
            ", as when one value is repeated in each of a subject's rows. Keep one row for each "
            "level, and drop the random effect."
        )
