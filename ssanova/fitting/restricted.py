"""Refit with some coefficients held at zero."""

from typing import Any

import numpy as np

from ssanova.arrays import Array, Floats, Indices, times
from ssanova.fitting.passes import Passes
from ssanova.fitting.quadratic import Quadratic
from ssanova.fitting.solution import Solution
from ssanova.fitting.stacked.responses import Responses, put, taken

_MOST_PASSES = 40
_NEAR = 0.02  # the last step's squared length, in standard errors


def expand_at_null(passes: Passes | Responses, fitted: Solution, columns: Indices) -> Solution:
    """Return the whole model's solution on the quadratic at the fit without these columns."""
    # Constants satisfy the restriction, so they are the start if the full fit's guess is worse.
    centre, target = passes.start, _restricted(fitted, columns)
    centre = 0 * centre if fitted.layout.restore(centre)[..., columns].any() else centre
    solution, best = fitted, passes.quadratic(centre).deviance
    if isinstance(passes, Responses):
        return _each_at_null(passes, fitted, columns, np.array([centre, target]), best)
    for _ in range(_MOST_PASSES):
        quadratic = passes.quadratic(target)
        if not _falls(objective := _objective(quadratic, fitted.penalty), best):
            target = centre if solution is fitted else (centre + target) / 2
            continue
        try:
            solution = Solution(fitted.layout, quadratic, fitted.rho)
        except np.linalg.LinAlgError:
            break
        centre, target, best = target, _restricted(solution, columns), objective
        if _is_near(solution, target - centre):
            break
    return solution


def _each_at_null(
    responses: Responses, fitted: Solution, columns: Indices, ends: Floats, best: Floats
) -> Solution:
    """Do the same for a stack, from which each response drops out when it is near enough."""
    (centre, target), live = ends, np.arange(len(best))
    last = taken(fitted.quadratic, live)
    for count in range(_MOST_PASSES):
        quadratic = responses[live].quadratic(target[live])
        fell = _falls(objective := _objective(quadratic, fitted.penalty[live]), best[live])
        moved, held = live[fell], live[~fell]
        solution = Solution(fitted.layout, taken(quadratic, fell), fitted.rho[moved])
        put(last, moved, solution.quadratic)
        centre[moved], best[moved] = target[moved], objective[fell]
        target[moved], target[held] = (
            _restricted(solution, columns),
            (centre + (target if count else centre))[held] / 2,
        )
        live = np.append(held, moved[~_is_near(solution, (target - centre)[moved])])
        if not len(live):
            break
    return Solution(fitted.layout, last, fitted.rho)


def _objective(quadratic: Quadratic, penalty: Floats) -> Any:
    return quadratic.deviance + np.vecdot(quadratic.centre**2, penalty)


def _falls(objective: Any, best: Any) -> Any:
    return objective <= best + 1e-9 * abs(best)


def _is_near(solution: Solution, step: Floats) -> Any:
    pull = solution.information_times(step[..., None])[..., 0] + solution.penalty * step
    return np.vecdot(step, pull) < _NEAR


def _restricted(solution: Solution, columns: Indices) -> Floats:
    """Return the best coefficients on a solution's quadratic of those with these columns zero."""
    root = solution.factorisation.root
    coefficients = solution.coefficients
    restore = solution.layout.restore
    reach = restore(root)[..., columns, :]
    excess = restore(coefficients)[..., columns]
    return coefficients - times(root, _least_norm(reach, excess))


def _least_norm(matrix: Floats, right: Floats) -> Array:
    if matrix.ndim == 2:
        return np.linalg.lstsq(matrix, right)[0]
    return (matrix.mT @ np.linalg.solve(matrix @ matrix.mT, right[..., None]))[..., 0]
