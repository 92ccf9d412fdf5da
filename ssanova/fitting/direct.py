"""Minimise a criterion of the converged fit, and not of one quadratic at a time."""

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.newton import Outcome, Status, iterate, minimise
from ssanova.fitting.passes import Passes
from ssanova.fitting.search import Point, Search, descend
from ssanova.fitting.solution import Slopes, Solution

_DIFFERENCE = 0.02
_HOPELESS = 20  # a start that scores this much worse than the pilot is not followed


class DirectSearch:
    """A descent that refits at every trial value, so that the true score falls at each step.

    Parameters
    ----------
    passes : Passes
    search : Search
        A search on this criterion or, for a subclass, on one that resembles it. It proposes
        starting points and the cross terms of the Hessian.
    seed : int
    """

    def __init__(self, passes: Passes, search: Search, seed: int) -> None:
        self.passes, self._search, self._like = passes, search, search.criterion

    def _evaluate(self, solution: Solution, coefficients: Floats) -> float:
        """Return the score of a solution whose quadratic is centred near these coefficients."""
        return float(self._like.score(solution))

    def reported(self, point: Point) -> float:
        """Return the criterion in its customary form."""
        return self._like.reported(point.solution)

    def minimise(self, pilot: Point) -> Outcome:
        """Descend from each start, and keep the best end."""
        starts = self._starts(pilot)
        points = [p for start in starts if (p := self.settle(start.solution, start.solution.rho))]
        if not points:
            return Outcome(pilot, Status.EXHAUSTED)
        ends = [
            self._descend(point) for point in points if point.score < points[0].score + _HOPELESS
        ]
        point, settled = min(ends, key=lambda end: end[0].score)
        solution = self._search.keep_residual_df(point).solution
        point = self.settle(solution, solution.rho) or point
        return Outcome(point, Status.CONVERGED if settled else Status.EXHAUSTED)

    def _starts(self, pilot: Point) -> list[Point]:
        """Return the pilot fit, and the similar criterion's minimum."""
        similar = self._search.at(pilot.solution.quadratic, pilot.solution.rho) or pilot
        other = minimise(self.passes, self._search, similar, 1e-3)
        return [pilot, other.point] if other.status is Status.CONVERGED else [pilot]

    def _descend(self, point: Point) -> tuple[Point, bool]:
        """Take Newton steps, learning the error of the Hessian's cross terms from the gradients."""
        correction, earlier = np.zeros((len(point.solution.rho),) * 2), None

        def slopes(at: Point) -> Slopes:
            nonlocal earlier
            gradient, hessian = self._slopes(at)
            if earlier:
                step = (at.solution.rho - earlier[0]) * (at.solution.block_edf > 0.05)
                miss = gradient - earlier[1] - (hessian + correction) @ step
                if 0 < np.abs(step).max() < 1:
                    correction[:] += _cross_terms(step, miss * (step != 0))
            earlier = at.solution.rho, gradient
            return Slopes(
                gradient, hessian + correction * np.outer(*[at.solution.block_edf > 0.05] * 2)
            )

        def settle(near: Point, rho: Floats) -> Point | None:
            return self.settle(near.solution, rho)

        return descend(point, settle, slopes, self._search.bounds, 1e-5, 200)

    def settle(self, near: Solution, rho: Floats) -> Point | None:
        """Converge at fixed smoothing parameters, and score the result."""
        start = self._search.at(near.quadratic, rho)
        if start is None:
            return None
        point, status = iterate(self.passes, self._search.within(rho, 0), start, 0)
        perfect = not point.solution.quadratic.mistakes.all()
        if status is not Status.CONVERGED or perfect:
            return None
        return Point(point.solution, self._evaluate(point.solution, point.solution.coefficients))

    def _slopes(self, point: Point) -> Slopes:
        """Difference each parameter; one Newton step gives the coefficients to first order."""
        solution, count = point.solution, len(point.solution.rho)
        gradient = np.zeros(count)
        hessian = self._like.slopes(solution).hessian
        for block in np.flatnonzero(self._search.bounds.movable):
            shift = _DIFFERENCE * (np.arange(count) == block)
            up, down = (self._nearby(point, solution.rho + sign * shift) for sign in (1, -1))
            gradient[block] = (up - down) / (2 * _DIFFERENCE)
            hessian[block, block] = (up - 2 * point.score + down) / _DIFFERENCE**2
        return Slopes(gradient, hessian)

    def _nearby(self, point: Point, rho: Floats) -> float:
        moved = self._search.at(point.solution.quadratic, rho)
        if moved is None:
            return point.score
        coefficients = moved.solution.coefficients
        if not self.passes.problem.family.quadratic:
            moved = self._search.at(self.passes.quadratic(coefficients), rho) or moved
        return self._evaluate(moved.solution, coefficients)


def _cross_terms(step: Floats, miss: Floats) -> Floats:
    """Return Powell's symmetric secant update: the least matrix that maps `step` to `miss`."""
    length = step @ step
    half = np.outer(miss - (miss @ step) / (2 * length) * step, step) / length
    return half + half.T
