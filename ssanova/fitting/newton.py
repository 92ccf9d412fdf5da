"""The one Newton loop: reweighting, interleaved with steps in the smoothing parameters."""

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from ssanova.arrays import Mask
from ssanova.fitting.conditioning import loses_rank
from ssanova.fitting.passes import Passes
from ssanova.fitting.problem import Problem, on
from ssanova.fitting.quadratic import Quadratic
from ssanova.fitting.search import Point, Search
from ssanova.fitting.solution import Solution

_MOST_PASSES = 100
_MOST_ESCAPES = 20
_EXACT = 1e-12  # decrement at which a fit with fixed smoothing has converged
_VANISHED = 1e-9  # decrement at which a likelihood that still flattens has no maximum
_NEAR = 0.05  # mean squared step in the predictors at which the weights are roughly right
_CANCELLED = 1e-5  # share of a deviance below which a difference has lost too many digits


class Status(Enum):
    """How an iteration ended."""

    CONVERGED = auto()
    EXHAUSTED = auto()
    SEPARATED = auto()  # an outcome is predicted in every row
    DIVERGED = auto()  # one is predicted in some rows, and the coefficients run away


class Outcome(NamedTuple):
    """The last point of an iteration."""

    point: Point
    status: Status


def sketch(passes: Passes, search: Search, point: Point) -> Solution:
    """Get near enough to the solution to judge what size of design it needs."""
    for _ in range(10):
        point, _ = search.descend(point, tolerance=0.5, most_steps=4)
        solution = point.solution
        near = solution.decrement < _NEAR * solution.quadratic.totals.sum()
        renewed = (
            None if near or passes.problem.family.quadratic else _reweight(passes, search, point)
        )
        if renewed is None:
            break
        point = renewed
    return solution


def minimise(passes: Passes, search: Search, point: Point, tolerance: float) -> Outcome:
    """Iterate to a minimum, then on to any better one that a scan reveals."""
    outcome = iterate(passes, search, point, tolerance)
    if outcome.status is Status.SEPARATED and search.bounds.movable.any():
        # The descent towards a perfect fit is no solution; one may lie on the smooth side.
        flat = search.at(point.solution.quadratic, search.bounds.upper)
        retried = iterate(passes, search, flat, tolerance) if flat else outcome
        return retried if retried.status is Status.CONVERGED else outcome
    for _ in range(_MOST_ESCAPES):
        beyond = search.escape(outcome.point) if outcome.status is Status.CONVERGED else None
        if beyond is None:
            break
        trial = iterate(passes, search, beyond, tolerance)
        if trial.status is not Status.CONVERGED or trial.point.score > outcome.point.score - 1e-3:
            break
        outcome = trial
    return outcome


def iterate(passes: Passes, search: Search, point: Point, tolerance: float) -> Outcome:
    """Alternate tuning on the current quadratic with a pass that renews it.

    `tolerance` bounds the last step: its squared length in standard errors, for each edf.
    """
    family, tuned = passes.problem.family, search.bounds.movable.any()
    if family.quadratic:
        return _solve_quadratic(passes, search, point, tolerance)
    radius = np.full(len(point.solution.rho), np.inf)
    earlier = 0 * point.solution.rho
    flattening = True
    for count in range(_MOST_PASSES):
        rho = point.solution.rho
        point, settled = search.within(rho, radius).descend(point, tolerance, most_steps=2)
        point = search.keep_residual_df(point)
        # Tuning and reweighting can chase each other, so a parameter that turns back is slowed.
        move = point.solution.rho - rho
        if count >= 5:
            radius = np.where(move * earlier < 0, np.abs(move) / 2, radius)
        earlier = move
        decrement = point.solution.decrement / search.criterion.dispersion(point.solution)
        if flattening and count and decrement < _VANISHED:
            return Outcome(
                point, Status.DIVERGED if _runs_away(passes, point) else Status.CONVERGED
            )
        small = tolerance * (1 + 2 * point.solution.edf) if tuned else _EXACT
        if not flattening and settled and decrement < small:
            return Outcome(point, Status.CONVERGED)
        renewed = _reweight(passes, search, point)
        if renewed is None:
            return Outcome(point, Status.DIVERGED if flattening else Status.EXHAUSTED)
        free = passes.layout.dense.free
        flattening = is_flattening(point.solution.quadratic, renewed.solution.quadratic, free)
        point = renewed
        mistakes = point.solution.quadratic.mistakes
        if not mistakes.all() if tuned else not (len(rho) or mistakes.any()):
            return Outcome(point, Status.SEPARATED)
    return Outcome(point, Status.EXHAUSTED)


def _reweight(passes: Passes, search: Search, point: Point) -> Point | None:
    """Expand the deviance at the solution, halving the step until the objective falls."""
    solution = point.solution
    allowed = solution.at_centre + 1e-10 * abs(solution.at_centre)
    for halvings in range(25):
        centre = solution.quadratic.centre + solution.step / 2**halvings
        quadratic = passes.quadratic(centre)
        if quadratic.deviance + centre @ (solution.penalty * centre) <= allowed:
            return search.at(quadratic, solution.rho)
    return None


def is_flattening(before: Quadratic, after: Quadratic, free: Mask) -> Any:
    """Tell whether a pass has cut the free information, as each does by e towards separation."""
    old, new = (
        np.linalg.slogdet(q.information[..., free, :][..., free])[1] for q in (before, after)
    )
    return new < old - 0.5


def _runs_away(passes: Passes, point: Point) -> bool:
    """Tell separation from a far outlier, whose predictor also creeps outward for a long time.

    No finite solution exists only if the rows that have come to rest leave a direction free.
    """
    solution = point.solution
    before, after = (
        passes.functions(b) for b in (solution.quadratic.centre, solution.coefficients)
    )

    def resting_units(part: Problem) -> Mask:
        still = np.abs(on(after, part) - on(before, part)).max(axis=0) < 0.01
        for batch in part.batches:  # a unit's own function is kept at only one of its rows
            whole = np.atleast_2d(batch.take(still)).all(axis=0)
            for rows in batch.members:
                still[rows] = whole
        return still

    resting = passes.problem.by_row(resting_units)
    return any(
        loses_rank(design, passes.problem, resting) for design in set(passes.layout.dense.designs)
    )


def _solve_quadratic(passes: Passes, search: Search, point: Point, tolerance: float) -> Outcome:
    """Tune on one quadratic, renewing it only if cancellation has eaten the deviance."""
    for _ in range(3):
        point, settled = search.descend(point, tolerance)
        solution = point.solution
        if solution.deviance > _CANCELLED * solution.quadratic.deviance:
            break
        point = search.at(passes.quadratic(solution.coefficients), solution.rho) or point
    return Outcome(
        search.keep_residual_df(point), Status.CONVERGED if settled else Status.EXHAUSTED
    )
