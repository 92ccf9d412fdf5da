"""Laplace's approximation with the weights' own dependence on the smoothing, for random effects."""

from collections.abc import Iterator

import numpy as np

from ssanova.arrays import Floats, Mask
from ssanova.fitting.direct import DirectSearch
from ssanova.fitting.leverage import ExactLeverage
from ssanova.fitting.passes import Chunk
from ssanova.fitting.search import Point
from ssanova.fitting.solution import Slopes, Solution

_STEP, _RHO_STEP = 1e-4, 0.02


class Laplace(DirectSearch):
    """REML at the converged fit, whose gradient costs one pass for all the parameters."""

    def _starts(self, pilot: Point) -> list[Point]:
        return [pilot]

    def _slopes(self, point: Point) -> Slopes:
        """Add the change in log det G through the weights: the sum of tr(H dW) over the units."""
        passes, solution = self._passes, point.solution
        expanded = passes.expand(solution.coefficients)
        leverage_of = ExactLeverage(passes).given(solution)

        def work(chunks: Iterator[Chunk]) -> Floats:
            sums = [np.zeros(each.size) for each in passes.coordinates]
            for chunk in chunks:
                eta, section = passes.predictors(chunk, expanded), chunk.section
                leverage = leverage_of(chunk) * chunk.units.weights / (2 * _STEP)
                shifts = _STEP * np.eye(len(eta))[:, :, None]
                for feed, rows, shift in zip(section.feeds, section.rows, shifts, strict=True):
                    up, down = (chunk.derivatives(eta + k * shift).information for k in (1, -1))
                    rows.add_sums(sums[feed], np.einsum("jki,jki->i", leverage, up - down))
            return passes.contract(sums)

        pull = solution.factorisation.solve(passes.total(work))
        gradient, hessian = self._like.slopes(solution)
        moves = (pull * solution.penalty * solution.coefficients) @ solution.layout.membership
        return Slopes(gradient - moves, hessian)

    def hessian(self, solution: Solution, blocks: Mask) -> Floats:
        """Return the Hessian, with the rows and columns of these blocks from differences."""
        gradient, hessian = self._slopes(Point(solution, 0.0))
        for block in np.flatnonzero(blocks):
            shift = _RHO_STEP * (np.arange(len(blocks)) == block)
            if moved := self.settle(solution, solution.rho + shift):
                change = self._slopes(moved).gradient - gradient
                hessian[block] = hessian[:, block] = change / _RHO_STEP
        return hessian
