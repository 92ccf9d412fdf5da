"""The Newton loop of a stack of responses."""

from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, Mask
from ssanova.fitting.newton import is_flattening
from ssanova.fitting.quadratic import Quadratic
from ssanova.fitting.search import Point
from ssanova.fitting.solution import Solution
from ssanova.fitting.stacked.responses import Responses, put, taken
from ssanova.fitting.stacked.search import StackSearch
from ssanova.fitting.stages import TOLERANCE

_MOST_PASSES, _MOST_HALVINGS, _MOST_ESCAPES = 25, 10, 3


class Ends(NamedTuple):
    """The last quadratic and rho of each response, and whether that is a solution."""

    quadratic: Quadratic
    rho: Floats
    converged: Mask


def minimise(responses: Responses, search: StackSearch, start: Quadratic, rho: Floats) -> Ends:
    """Iterate to a minimum, then on to any better one that a scan reveals."""
    ends = _iterate(responses, search, start, search.bounds.clip(rho))
    live = np.flatnonzero(ends.converged)
    for _ in range(_MOST_ESCAPES):
        if not len(live):
            break
        point = search[live].at(taken(ends.quadratic, live), ends.rho[live])
        rho, moved = search[live].beyond(point)
        if not len(live := live[moved]):
            break
        trial = _iterate(responses[live], search[live], taken(ends.quadratic, live), rho[moved])
        scores = search.at(trial.quadratic, trial.rho).score
        ends.converged[live] = trial.converged
        live = live[better := trial.converged & (scores < point.score[moved] - 1e-3)]
        put(ends.quadratic, live, taken(trial.quadratic, better))
        ends.rho[live] = trial.rho[better]
    ends.converged[live] = False
    return ends


def _iterate(responses: Responses, search: StackSearch, quadratic: Quadratic, rho: Floats) -> Ends:
    """Alternate tuning with reweighting, overwriting the quadratic."""
    if responses.problem.family.quadratic:
        point, settled = search.descend(search.at(quadratic, rho), TOLERANCE)
        return Ends(quadratic, point.solution.rho, settled)
    ends = Ends(quadratic, rho.copy(), np.zeros(len(rho), dtype=bool))
    live = np.arange(len(rho))
    flattening = ~ends.converged
    radius = np.full(rho.shape, np.inf)
    earlier = 0 * rho
    free = responses.layout.free.copy()
    free[responses.layout.extras] = False  # counts like Poisson's leave alpha flat, harmlessly
    for count in range(_MOST_PASSES):
        own, rho = search[live].within(ends.rho[live], radius[live]), ends.rho[live]
        point, settled = own.descend(own.at(taken(quadratic, live), rho), TOLERANCE, most_steps=2)
        ends.rho[live], move = point.solution.rho, point.solution.rho - rho
        # Tuning and reweighting can chase each other, so a parameter that turns back is slowed.
        turned, earlier[live] = (move * earlier[live] < 0) & (count >= 5), move
        radius[live] = np.where(turned, np.abs(move) / 2, radius[live])
        ends.converged[live] = done = settled & ~flattening[live] & _is_near(search, point)
        if done.all():
            break
        renewed, fell = _reweight(responses[live], point.solution, ~done)
        live = live[~done]
        flattening[live] = is_flattening(taken(quadratic, live), renewed, free)
        put(quadratic, live := live[fell], taken(renewed, fell))
        if not len(live):
            break
    return ends


def _is_near(search: StackSearch, point: Point) -> Mask:
    solution = point.solution
    small = TOLERANCE * (1 + 2 * solution.edf) if search.bounds.movable.any() else 1e-12
    return solution.decrement < small * search.criterion.dispersion(solution)


def _reweight(responses: Responses, solution: Solution, chosen: Mask) -> tuple[Quadratic, Mask]:
    """Expand the deviance at the chosen solutions, halving each step until the objective falls."""
    centre, step = solution.quadratic.centre[chosen], solution.step[chosen]
    responses = responses[chosen]
    penalty = solution.penalty[chosen]
    before = solution.at_centre[chosen]
    quadratic = responses.quadratic(centre + step)
    for halvings in range(1, _MOST_HALVINGS + 1):
        objective = quadratic.deviance + np.vecdot(quadratic.centre**2, penalty)
        if (fell := objective <= before + 1e-10 * abs(before)).all():
            break
        put(quadratic, ~fell, responses[~fell].quadratic((centre + step / 2**halvings)[~fell]))
    return quadratic, fell
