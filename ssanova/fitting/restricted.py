"""Refit with some coefficients held at zero."""

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.fitting.passes import Passes
from ssanova.fitting.solution import Solution

_MOST_PASSES = 40
_NEAR = 0.02  # the last step's squared length, in standard errors


def expand_at_null(passes: Passes, fitted: Solution, columns: Indices) -> Solution:
    """Return the whole model's solution on the quadratic at the fit without these columns."""
    layout = fitted.layout
    chosen = layout.rows_of_transform(columns)

    def restrict(solution: Solution) -> Floats:
        root = solution.factorisation.root
        return (
            solution.coefficients
            - root @ np.linalg.lstsq(chosen @ root, chosen @ solution.coefficients)[0]
        )

    # Constants satisfy the restriction, so each step can fall back towards a valid point.
    centre, target = layout.constants(passes.problem.start), restrict(fitted)
    centre = centre if not np.abs(chosen @ centre).max() else 0 * centre
    solution, best = fitted, passes.quadratic(centre).deviance
    for _ in range(_MOST_PASSES):
        quadratic = passes.quadratic(target)
        objective = quadratic.deviance + float(target @ (fitted.penalty * target))
        if not objective <= best + 1e-9 * abs(best):
            target = (centre + target) / 2
            continue
        try:
            solution = Solution(layout, quadratic, fitted.rho)
        except np.linalg.LinAlgError:
            break
        centre, target, best = target, restrict(solution), objective
        step = target - centre
        if step @ (quadratic.information @ step + fitted.penalty * step) < _NEAR:
            break
    return solution
