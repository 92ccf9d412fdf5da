"""Tuning criteria that need each unit's leverage, and so a pass over the data.

A unit's leverage is H_i = X_i G^-1 X_i', the derivative of its predictors in its own score.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from ssanova.arrays import Floats
from ssanova.families import Derivatives
from ssanova.fitting.criteria import gcv_score
from ssanova.fitting.leverage import ExactLeverage, Leverage, RandomLeverage
from ssanova.fitting.newton import Outcome, Status, iterate, minimise
from ssanova.fitting.passes import Chunk, Passes
from ssanova.fitting.problem import Units
from ssanova.fitting.search import Point, Search, descend
from ssanova.fitting.solution import Slopes, Solution

_DIFFERENCE = 0.02
_HOPELESS = 20  # a start that scores this much worse than the pilot is not followed


class CrossValidation(ABC):
    """A criterion that is a function of sums over the units.

    Parameters
    ----------
    passes : Passes
    search : Search
        A search on a criterion that resembles this one. It proposes starting points and the
        cross terms of the Hessian.
    seed : int
    """

    randomized: ClassVar[bool] = False

    def __init__(self, passes: Passes, search: Search, seed: int) -> None:
        self._passes, self._search = passes, search
        self._family, self._like = passes.problem.family, search.criterion
        self._leverage: Leverage = (
            RandomLeverage(passes, seed) if self.randomized else ExactLeverage(passes)
        )

    @abstractmethod
    def _terms(self, chunk: Chunk, eta: Floats, found: Derivatives, leverage: Floats) -> Floats:
        """Return what to sum for one observation of each unit, with the unit last."""

    @abstractmethod
    def _score(self, deviance: float, sums: Floats) -> float:
        """Turn the sums into a score on the scale of the similar criterion's."""

    def reported(self, point: Point) -> float:
        """Return the criterion in its customary form, a mean loss."""
        n, scale = self._like.observations, self._like.scale
        return point.score * scale / n if scale else float(np.exp(point.score / n))

    def _statistic(self, units: Units) -> Floats:
        statistic = self._family.statistic(units.y)
        assert statistic is not None
        return statistic

    def _of_loss(self, loss: float) -> float:
        n, scale = self._like.observations, self._like.scale
        return loss / scale if scale else n * float(np.log(max(loss, 1e-300) / n))

    def minimise(self, pilot: Point) -> Outcome:
        """Descend from the pilot fit and from the similar criterion's minimum; keep the better."""
        similar = self._search.at(pilot.solution.quadratic, pilot.solution.rho) or pilot
        starts = pilot, minimise(self._passes, self._search, similar, 1e-3).point
        points = [p for start in starts if (p := self._settle(start.solution, start.solution.rho))]
        if not points:
            return Outcome(pilot, Status.EXHAUSTED)
        ends = [
            self._descend(point) for point in points if point.score < points[0].score + _HOPELESS
        ]
        point, settled = min(ends, key=lambda end: end[0].score)
        solution = self._search.keep_residual_df(point).solution
        point = self._settle(solution, solution.rho) or point
        return Outcome(point, Status.CONVERGED if settled else Status.EXHAUSTED)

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
            return self._settle(near.solution, rho)

        return descend(point, settle, slopes, self._search.bounds, 1e-5, 200)

    def _settle(self, near: Solution, rho: Floats) -> Point | None:
        """Converge at fixed smoothing parameters, and score the result."""
        start = self._search.at(near.quadratic, rho)
        if start is None:
            return None
        point, status = iterate(self._passes, self._search.within(rho, 0), start, 0)
        perfect = point.solution.quadratic.worst < self._family.perfect_deviance
        if status is not Status.CONVERGED or perfect:
            return None
        return Point(point.solution, self._evaluate(point.solution, point.solution.coefficients))

    def _slopes(self, point: Point) -> Slopes:
        """Difference each parameter; one Newton step gives the coefficients to first order."""
        solution, count = point.solution, len(point.solution.rho)
        gradient, hessian = np.zeros(count), self._like.slopes(solution).hessian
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
        if not self._family.quadratic:
            moved = self._search.at(self._passes.quadratic(coefficients), rho) or moved
        return self._evaluate(moved.solution, coefficients)

    def _evaluate(self, solution: Solution, coefficients: Floats) -> float:
        passes, expanded = self._passes, self._passes.expand(coefficients)
        leverage_of = self._leverage.given(solution)

        def work(chunks: Iterator[Chunk]) -> tuple[float, Floats]:
            deviance, sums = 0.0, []
            for chunk in chunks:
                eta = passes.predictors(chunk, expanded)
                found = passes.derivatives(chunk, eta)
                deviance += float(found.deviance @ chunk.units.weights)
                terms = self._terms(chunk, eta, found, leverage_of(chunk) * chunk.units.precision)
                sums.append(terms @ chunk.units.frequency)
            return deviance, np.sum(sums, axis=0)

        deviances, sums = zip(*passes.map(work), strict=True)
        return self._score(sum(deviances), np.sum(sums, axis=0))


def _cross_terms(step: Floats, miss: Floats) -> Floats:
    """Return Powell's symmetric secant update: the least matrix that maps `step` to `miss`."""
    length = step @ step
    half = np.outer(miss - (miss @ step) / (2 * length) * step, step) / length
    return half + half.T


def _product(left: Floats, right: Floats) -> Floats:
    return np.einsum("jki,kli->jli", left, right)


class LeaveOneOut(CrossValidation):
    """The loss of each observation under the fit without it.

    Its predictors move by ``-H (I - W H)^-1 r``: exactly so for least squares, and otherwise to
    one Newton step. Where the log-likelihood is ``t'eta - b(eta)``, only its first term is
    cross-validated (Xiang and Wahba's ACV), since one step misses the harm of a near-perfect fit.
    """

    @cached_property
    def _mean_statistic(self) -> Floats:
        units = self._passes.problem.units
        return np.average(self._statistic(units), axis=1, weights=units.weights, keepdims=True)

    def _terms(self, chunk: Chunk, eta: Floats, found: Derivatives, leverage: Floats) -> Floats:
        rest = np.eye(len(eta))[:, :, None] - _product(found.information, leverage)
        if len(eta) == 1:
            inflated = found.score / np.maximum(rest[0], 1e-12)
        else:
            inflated = np.linalg.solve(rest.transpose(2, 0, 1), found.score.T[:, :, None])[..., 0].T
        move, units = np.einsum("jki,ki->ji", leverage, inflated), chunk.units
        if (statistic := self._family.statistic(units.y)) is None:
            return self._passes.derivatives(chunk, eta - move).deviance * units.precision
        # Centring t keeps the score the same however the outcomes are coded.
        optimism = ((statistic - self._mean_statistic) * move).sum(axis=0)
        return (found.deviance + 2 * optimism) * units.precision

    def _score(self, deviance: float, sums: Floats) -> float:
        return self._of_loss(deviance + self._like.df_cost * (float(sums) - deviance))


class GACV(CrossValidation):
    """Generalised approximate cross-validation, with H and W H averaged over the units."""

    def _terms(self, chunk: Chunk, eta: Floats, found: Derivatives, leverage: Floats) -> Floats:
        units = chunk.units
        covariance = found.score[:, None] * self._statistic(units) * units.precision
        return np.array([leverage, _product(found.information, leverage), covariance])

    def _score(self, deviance: float, sums: Floats) -> float:
        leverage, weighted, covariance = sums
        rest = self._like.observations * np.eye(len(weighted)) - weighted
        optimism = float(np.trace(leverage @ np.linalg.solve(rest, covariance)))
        return self._of_loss(deviance + 2 * self._like.df_cost * optimism)

    def reported(self, point: Point) -> float:
        return super().reported(point) / 2  # a log-likelihood, not a deviance


class RandomizedGACV(GACV):
    """GACV with the leverages estimated from random perturbations of the data."""

    randomized = True


class RandomizedGCV(CrossValidation):
    """GCV with the trace of the hat matrix estimated from random perturbations of the data."""

    randomized = True

    def _terms(self, chunk: Chunk, eta: Floats, found: Derivatives, leverage: Floats) -> Floats:
        return np.einsum("jki,kji->i", found.information, leverage)

    def _score(self, deviance: float, sums: Floats) -> float:
        like = self._like
        return float(gcv_score(max(deviance, 1e-300), float(sums), like.observations, like.df_cost))

    def reported(self, point: Point) -> float:
        return float(np.exp(point.score / self._like.observations))
