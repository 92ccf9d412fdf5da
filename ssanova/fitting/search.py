"""Minimise a criterion over rho, the logs of the smoothing parameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ssanova.arrays import Floats, Mask, diagonal, plus_diagonal, times
from ssanova.fitting.criteria import Criterion
from ssanova.fitting.layout import Layout
from ssanova.fitting.quadratic import Quadratic
from ssanova.fitting.solution import Profile, Slopes, Solution

_ABOVE, _BELOW, _DEPTH = 9.0, 7.0, 23.0
_LONGEST_STEP, HALVINGS = 4.0, 5
_FADING_EDF = 0.6
_ENOUGH_DF = 50  # these fix a standard deviation to within a tenth
WORTHWHILE = 0.02  # the least gain in the score for which to leave a minimum


@dataclass(frozen=True)
class Bounds:
    """The range of each rho; a fixed one's two ends are equal."""

    lower: Floats
    upper: Floats

    @cached_property
    def movable(self) -> Mask:
        """Which parameters are tuned."""
        return np.logical_or.reduce(np.atleast_2d(self.lower < self.upper))

    def clip(self, rho: Floats) -> Floats:
        """Move rho into range."""
        return np.minimum(np.maximum(rho, self.lower), self.upper)


def find_bounds(layout: Layout, quadratic: Quadratic, fixed: Mapping[str, float]) -> Bounds:
    """Reach from where a block is as good as unpenalised to where it is as good as absent.

    The range follows the block's own eigenvalues: one outlier can move them by 20 powers of ten.
    """
    lower, upper = np.empty((2, *quadratic.totals.shape[:-1], len(layout.penalised)))
    own = np.zeros(quadratic.centre.shape)
    own[..., layout.kept] = diagonal(quadratic.information)
    for number, placed in enumerate(layout.penalised):
        total = np.log(quadratic.totals[..., placed.function])
        largest, smallest = (total + end for end in np.log(placed.block.variances[[0, -1]]))
        top = np.maximum(largest, np.log(own[..., placed.columns].max(axis=-1) + 1e-300))
        lower[..., number] = np.minimum(smallest - _BELOW, largest - _DEPTH)
        upper[..., number] = top + _ABOVE
        if placed.label in fixed:
            lower[..., number] = upper[..., number] = np.log(fixed[placed.label])
    return Bounds(lower, upper)


def starting_rho(layout: Layout, quadratic: Quadratic) -> Floats:
    """Start each block with about a quarter of its features in use."""
    variances = [p.block.variances[len(p.block.variances) // 4] for p in layout.penalised]
    return np.log(quadratic.totals[..., [p.function for p in layout.penalised]] * variances)


def spare_df(df: float) -> float:
    """Return what smooths may take of df: an estimated dispersion needs half, or enough."""
    return max(df / 2, df - _ENOUGH_DF)


class Point(NamedTuple):
    """A solution and its score."""

    solution: Solution
    score: Any


Evaluate = Callable[[Point, Floats], Point | None]


def descend(
    point: Point,
    evaluate: Evaluate,
    slopes: Callable[[Point], Slopes],
    bounds: Bounds,
    tolerance: float,
    most_steps: int,
) -> tuple[Point, bool]:
    """Take Newton steps; return the best point, and whether further steps would gain nothing."""
    if not bounds.movable.any():
        return point, True
    for _ in range(most_steps):
        for step in _steps(point.solution, slopes(point), bounds, tolerance):
            trial = evaluate(point, bounds.clip(point.solution.rho + step))
            if trial and trial.score < point.score:
                break
        else:
            return point, True
        gain, point = point.score - trial.score, trial
        if gain < 10 * tolerance:
            return point, True
    return point, False


def _steps(
    solution: Solution, slopes: Slopes, bounds: Bounds, tolerance: float
) -> Iterator[Floats]:
    """Yield steps to try, the boldest first; none if the point is a minimum."""
    bold, newton, promise = propose(solution, slopes, bounds)
    if promise >= tolerance:
        yield bold
        yield from (newton / 2**halvings for halvings in range(1, HALVINGS + 1))


def propose(solution: Solution, slopes: Slopes, bounds: Bounds) -> tuple[Floats, Floats, Any]:
    """Return a bold step, Newton's own to fall back along, and the gain that the first promises."""
    rho, gradient = solution.rho, slopes.gradient
    active = np.where(gradient < 0, rho < bounds.upper, rho > bounds.lower)
    hessian = plus_diagonal(slopes.hessian * active[..., None] * active[..., None, :], ~active)
    curvatures, axes = np.linalg.eigh(hessian)
    along = times(axes.mT, gradient * active) / np.maximum(np.abs(curvatures), 1e-9)
    newton = -times(axes, along) * active
    bold = _across_plateau(newton.clip(-_LONGEST_STEP, _LONGEST_STEP), solution.block_edf, slopes)
    newton /= np.abs(newton).max(axis=-1, keepdims=True, initial=_LONGEST_STEP) / _LONGEST_STEP
    return bold, newton, np.abs(gradient * bold).sum(axis=-1)


def _across_plateau(step: Floats, edf: Floats, slopes: Slopes) -> Floats:
    """Lengthen the steps of blocks that have nearly vanished.

    There the score is linear in 1 / lambda, and Newton's steps in rho creep along by about 1.
    A step d in rho is therefore taken as one in 1 / lambda, which multiplies that by 1 - d.
    """
    fading = (edf < _FADING_EDF) & (step > 0) & (slopes.gradient < 0)
    step[fading] = -np.log(np.where(step[fading] < 0.97, 1 - step[fading], 1e-30))
    returning = (edf < 0.05) & (step < 0) & (diagonal(slopes.hessian) < 0)
    step[returning] = np.log(np.maximum(edf[returning], 1e-9) / 0.15)
    return step


@dataclass(frozen=True)
class Search:
    """Tunes the smoothing parameters of one quadratic at a time, with no pass over the data."""

    layout: Layout
    criterion: Criterion
    bounds: Bounds

    def within(self, rho: Floats, radius: Floats | float) -> Self:
        """Return the search that is confined to a box around rho."""
        box = Bounds(self.bounds.clip(rho - radius), self.bounds.clip(rho + radius))
        return replace(self, bounds=box)

    def at(self, quadratic: Quadratic, rho: Floats) -> Point | None:
        """Solve and score, unless rounding makes that impossible."""
        try:
            solution = Solution(self.layout, quadratic, rho)
        except np.linalg.LinAlgError:
            return None
        return Point(solution, self.criterion.score(solution))

    def descend(self, point: Point, tolerance: float, most_steps: int = 100) -> tuple[Point, Any]:
        """Move towards the nearest minimum."""
        return descend(
            point,
            self._step,
            lambda at: self.criterion.slopes(at.solution),
            self.bounds,
            tolerance,
            most_steps,
        )

    def _step(self, near: Point, rho: Floats) -> Point | None:
        """Refuse to go further into interpolation, where rounding would decide the end point."""
        trial = self.at(near.solution.quadratic, rho)
        if trial and self.is_restrained(near.solution) and trial.solution.edf > near.solution.edf:
            return None
        return trial

    def escape(self, point: Point) -> Point | None:
        """Scan each parameter's whole range, and return the best point beyond this minimum.

        A fast oscillation leaves one minimum at "flat" and a far deeper one beyond a ridge.
        """
        solution, best, goal = point.solution, None, point.score - WORTHWHILE
        profiled = solution.profiled
        for block in np.flatnonzero(self.bounds.movable).tolist():
            scan = self._scan if profiled[block] else self._probe
            for value in scan(solution, block, goal):
                moved = solution.rho.copy()
                moved[block] = value
                trial = self.at(solution.quadratic, self.bounds.clip(moved))
                if trial and trial.score < goal and not self._interpolates(trial.solution):
                    best, goal = trial, trial.score
        return best

    def _scan(self, solution: Solution, block: int, goal: float) -> list[float]:
        """Return the best value of one parameter, if its score is below the goal."""
        value, score = self.scan(solution, block)
        return [value] if score < goal else []

    def scan(self, solution: Solution, block: int) -> tuple[Any, Any]:
        """Return the best value of one parameter over its whole range, and the score there."""
        lower, upper = self.bounds.lower[..., block], self.bounds.upper[..., block]
        values = np.add.outer(-np.arange((upper - lower).max()), upper)
        profile = Profile(solution, block, values - solution.rho[..., block])
        scores = np.where(values > lower, self.criterion.score(profile), np.inf)
        if self.layout.size > self.most_edf:  # interpolation is no place to escape to
            scores = np.where(profile.edf > self.most_edf, np.inf, scores)
        return upper - scores.argmin(axis=0), scores.min(axis=0)

    def _probe(self, solution: Solution, block: int, goal: float) -> list[float]:
        """Return the value that brings a third of a block's features into use, if it is far."""
        placed = self.layout.penalised[block]
        variances = placed.block.variances
        value = np.log(solution.quadratic.totals[placed.function] * variances[len(variances) // 3])
        return [value] if value < solution.rho[block] - 1 else []

    def _interpolates(self, solution: Solution) -> bool:
        return self.layout.size > self.most_edf and solution.edf > self.most_edf + 1e-3

    @property
    def most_edf(self) -> float:
        """The most degrees of freedom that a tuned fit may take."""
        if self.criterion.scale or not self.bounds.movable.any():
            return np.inf
        free = self.criterion.free
        return free + spare_df(self.criterion.observations - free)

    def is_restrained(self, solution: Solution) -> bool:
        """Tell whether a solution has as many degrees of freedom as it may."""
        return self.layout.size > self.most_edf and solution.edf > self.most_edf - 1e-4

    def keep_residual_df(self, point: Point) -> Point:
        """Raise all the smoothing parameters by one factor, if the edf are too many."""
        solution, allowed = point.solution, self.most_edf
        if not self.is_restrained(solution):
            return point
        low, high = 0.0, float((self.bounds.upper - solution.rho).max())
        while high - low > 1e-7:
            middle = (low + high) / 2
            trial = self.at(solution.quadratic, self.bounds.clip(solution.rho + middle))
            low, high = (low, middle) if trial and trial.solution.edf <= allowed else (middle, high)
        return self.at(solution.quadratic, self.bounds.clip(solution.rho + high)) or point
