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

    def restrict(solution: Solution) -> Floats:
        root, coefficients = solution.factorisation.root, solution.coefficients
        reach, excess = (layout.restore(each)[columns] for each in (root, coefficients))
        return coefficients - root @ np.linalg.lstsq(reach, excess)[0]

    # Constants satisfy the restriction, so each step can fall back towards a valid point.
    centre, target = layout.constants(passes.problem.start), restrict(fitted)
    centre = 0 * centre if layout.restore(centre)[columns].any() else centre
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
        if step @ (solution.information_times(step[:, None])[:, 0] + fitted.penalty * step) < _NEAR:
            break
    return solution
