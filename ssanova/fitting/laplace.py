"""Laplace's approximation with the weights' own dependence on the smoothing, for random effects."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ssanova.arrays import Floats, Mask
from ssanova.fitting.direct import DirectSearch
from ssanova.fitting.leverage import ExactLeverage
from ssanova.fitting.newton import Outcome, Status, iterate
from ssanova.fitting.passes import Chunk
from ssanova.fitting.search import Point
from ssanova.fitting.solution import Slopes, Solution

_STEP, _RHO_STEP = 1e-4, 0.02
_MOST_TILTS = 20
_SETTLED = 0.05  # twice the standard errors by which the shape may still move


class Laplace(DirectSearch):
    """REML at the converged fit, whose gradient costs one pass for all the parameters."""

    def _starts(self, pilot: Point) -> list[Point]:
        return [pilot]

    def minimise(self, pilot: Point) -> Outcome:
        """Descend, and move any shape to the mode of the same marginal likelihood.

        At the joint mode the random effects absorb much of the spread that is the shape's.
        """
        outcome = super().minimise(pilot)
        for _ in range(_MOST_TILTS if self.passes.problem.family.has_shape else 0):
            solution, problem = outcome.point.solution, self.passes.problem
            tilt = self._unit * float(self._volume_slopes(solution)[-1])
            error = solution.factorisation.inverse_diagonal[-1] ** 0.5
            near = abs(tilt - problem.tilt) * error < _SETTLED
            if near or outcome.status is not Status.CONVERGED:
                break
            self.passes = self.passes.with_problem(replace(problem, tilt=tilt))
            start = self._search.at(solution.quadratic.tilted(tilt - problem.tilt), solution.rho)
            outcome = super().minimise(start or outcome.point)
        return outcome

    def settle(self, near: Solution, rho: Floats) -> Point | None:
        problem = self.passes.problem
        if problem.family.has_shape and (start := self._search.at(near.quadratic, rho)):
            # Between a shape and many random effects, Fisher's scoring takes dozens of passes.
            newton = self.passes.with_problem(
                replace(problem, family=problem.family.with_hessian())
            )
            point, status = iterate(newton, self._search.within(rho, 0), start, 0)
            if status is Status.CONVERGED:
                there = self._search.at(self.passes.quadratic(point.solution.coefficients), rho)
                near = there.solution if there else near
        return super().settle(near, rho)

    @property
    def _unit(self) -> float:
        """The deviance that counts for 1 in the score."""
        return (self._like.scale or 1) * self._like.df_cost

    def _evaluate(self, solution: Solution, coefficients: Floats) -> float:
        score = float(self._like.score(solution))
        return score - self._tilting(coefficients) - self._shape_volume(solution)

    def _tilting(self, coefficients: Floats) -> float:
        """Return what the problem's tilt adds to the score."""
        return float(self.passes.problem.tilt * coefficients[-1] / self._unit)

    def _shape_volume(self, solution: Solution) -> float:
        """Return the shape's own share of log det G."""
        shaped = self.passes.problem.family.has_shape
        return float(np.log(solution.quadratic.information[-1, -1])) if shaped else 0.0

    def reported(self, point: Point) -> float:
        return super().reported(point) - self._tilting(point.solution.coefficients) / 2

    def _slopes(self, point: Point) -> Slopes:
        solution, slopes = point.solution, self._volume_slopes(point.solution)
        slopes[-1] -= self.passes.problem.tilt / self._unit
        pull = solution.factorisation.solve(slopes)
        gradient, hessian = self._like.slopes(solution)
        moves = (pull * solution.penalty * solution.coefficients) @ solution.layout.membership
        return Slopes(gradient - moves, hessian)

    def _volume_slopes(self, solution: Solution) -> Floats:
        """Differentiate log det G in the coefficients: the sum of tr(H dW) over the units."""
        passes = self.passes
        expanded = passes.expand(solution.coefficients)
        leverage_of = ExactLeverage(passes).given(solution)

        def work(chunks: Iterator[Chunk]) -> Floats:
            sums = [np.zeros(each.size) for each in passes.coordinates]
            for chunk in chunks:
                eta, section = passes.predictors(chunk, expanded), chunk.section
                leverage = leverage_of(chunk) * chunk.units.weights / (2 * _STEP)
                if chunk.units.family.has_shape:  # which is maximised, and not integrated out
                    leverage[-1] = leverage[:, -1] = 0
                shifts = _STEP * np.eye(len(eta))[:, :, None]
                for feed, rows, shift in zip(section.feeds, section.rows, shifts, strict=True):
                    up, down = (chunk.derivatives(eta + k * shift).information for k in (1, -1))
                    rows.add_sums(sums[feed], np.einsum("jki,jki->i", leverage, up - down))
            return passes.contract(sums)

        return passes.total(work)

    def hessian(self, solution: Solution, blocks: Mask) -> Floats:
        """Return the Hessian, with the rows and columns of these blocks from differences."""
        gradient, hessian = self._slopes(Point(solution, 0.0))
        for block in np.flatnonzero(blocks):
            shift = _RHO_STEP * (np.arange(len(blocks)) == block)
            if moved := self.settle(solution, solution.rho + shift):
                change = self._slopes(moved).gradient - gradient
                hessian[block] = hessian[:, block] = change / _RHO_STEP
        return hessian
