"""Tune a stack of quadratics, each response taking the steps that it would take alone."""

from dataclasses import replace
from typing import Self

import numpy as np

from ssanova.arrays import Array, Floats, Mask
from ssanova.fitting.quadratic import Quadratic
from ssanova.fitting.search import HALVINGS, WORTHWHILE, Bounds, Point, Search, propose
from ssanova.fitting.solution import Solution
from ssanova.fitting.stacked.responses import taken


class StackSearch(Search):
    """A search whose bounds and points are stacks. If one cannot be solved, it raises."""

    def __getitem__(self, chosen: Array) -> Self:
        return replace(self, bounds=Bounds(self.bounds.lower[chosen], self.bounds.upper[chosen]))

    def at(self, quadratic: Quadratic, rho: Floats) -> Point:
        solution = Solution(self.layout, quadratic, rho)
        return Point(solution, self.criterion.score(solution))

    def descend(self, point: Point, tolerance: float, most_steps: int = 100) -> tuple[Point, Mask]:
        quadratic = point.solution.quadratic
        rho = point.solution.rho.copy()
        best = point.score.copy()
        if not self.bounds.movable.any():
            return point, np.ones(len(rho), dtype=bool)
        bold, newton, promise = self._propose(point)
        settled = promise < tolerance
        steps, halvings = np.zeros((2, len(rho)), dtype=int)
        while len(live := np.flatnonzero(~settled & (steps < most_steps))):
            search, failures = self[live], halvings[live, None]
            step = np.where(failures == 0, bold[live], newton[live] / 2**failures)
            trial = search.at(taken(quadratic, live), search.bounds.clip(rho[live] + step))
            gain = best[live] - trial.score
            moved, stuck = live[better := gain > 0], live[~better]
            rho[moved], best[moved] = trial.solution.rho[better], trial.score[better]
            steps[moved] += 1
            halvings[moved], halvings[stuck] = 0, halvings[stuck] + 1
            settled[moved] = gain[better] < 10 * tolerance
            settled[stuck] = halvings[stuck] > HALVINGS
            if (going := ~settled[moved] & (steps[moved] < most_steps)).any():
                bold[moved], newton[moved], promise = (
                    each[better] for each in search._propose(trial)
                )
                settled[moved] |= going & (promise < tolerance)
        return self.at(quadratic, rho) if steps.any() else point, settled

    def _propose(self, point: Point) -> tuple[Floats, Floats, Floats]:
        return propose(point.solution, self.criterion.slopes(point.solution), self.bounds)

    def beyond(self, point: Point) -> tuple[Floats, Mask]:
        """Return the best rho that a scan of each parameter finds, and whether it has moved."""
        start, goal = point.solution.rho, point.score - WORTHWHILE
        rho = start.copy()
        for block in np.flatnonzero(self.bounds.movable).tolist():
            values, scores = self.scan(point.solution, block)
            better, goal = scores < goal, np.minimum(scores, goal)
            rho[better] = start[better]
            rho[better, block] = values[better]
        return rho, (rho != start).any(axis=1)

    def escape(self, point: Point) -> Point | None:
        rho, moved = self.beyond(point)
        return self.at(point.solution.quadratic, rho) if moved.any() else None

    def keep_residual_df(self, point: Point) -> Point:
        return point  # a response that comes near the limit is fitted alone
