"""Tuning criteria that need each unit's leverage, and so a pass over the data.

A unit's leverage is H_i = X_i G^-1 X_i', the derivative of its predictors in its own score.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ssanova.arrays import Floats, add
from ssanova.design.batches import Wiring
from ssanova.families import Derivatives
from ssanova.fitting.criteria import gcv_score
from ssanova.fitting.direct import DirectSearch
from ssanova.fitting.leverage import ExactLeverage, Leverage, RandomLeverage
from ssanova.fitting.passes import Chunk, Passes
from ssanova.fitting.search import Point, Search
from ssanova.fitting.solution import Solution


class CrossValidation(DirectSearch, ABC):
    """A criterion that is a function of sums over the units."""

    randomized: ClassVar[bool] = False

    def __init__(self, passes: Passes, search: Search, seed: int) -> None:
        super().__init__(passes, search, seed)
        self._leverage: Leverage = (
            RandomLeverage(passes, seed) if self.randomized else ExactLeverage(passes)
        )

    @abstractmethod
    def _terms(self, chunk: Chunk, eta: Floats, found: Derivatives, leverage: Floats) -> Floats:
        """Return what to sum for one observation of each unit, with the unit last."""

    @abstractmethod
    def _total(self, sums: Floats, count: float) -> float:
        """Reduce the sums over `count` observations of one shape to their share of a total."""

    def _score(self, deviance: float, total: float) -> float:
        """Return the score, on the scale of the similar criterion's; here `total` is optimism."""
        loss = deviance + self._like.df_cost * total
        n, scale = self._like.observations, self._like.scale
        return loss / scale if scale else n * float(np.log(max(loss, 1e-300) / n))

    def reported(self, point: Point) -> float:
        """Return the criterion in its customary form, a mean loss."""
        n, scale = self._like.observations, self._like.scale
        return point.score * scale / n if scale else float(np.exp(point.score / n))

    def _evaluate(self, solution: Solution, coefficients: Floats) -> float:
        passes, expanded = self.passes, self.passes.expand(coefficients)
        leverage_of = self._leverage.given(solution)

        def work(chunks: Iterator[Chunk]) -> tuple[float, dict[Wiring, tuple[Floats, float]]]:
            deviance, sums = 0.0, dict[Wiring, tuple[Floats, float]]()
            for chunk in chunks:
                eta, units = passes.predictors(chunk, expanded), chunk.units
                found = chunk.derivatives(eta)
                terms = self._terms(chunk, eta, found, leverage_of(chunk) * units.precision)
                own = terms @ units.frequency, float(units.frequency.sum())
                deviance += float(found.deviance @ units.weights)
                sums = add(sums, {chunk.section.batch.wiring: own})
            return deviance, sums

        deviance, sums = passes.total(work)
        return self._score(deviance, sum(self._total(*each) for each in sums.values()))


def _product(left: Floats, right: Floats) -> Floats:
    return np.einsum("jki,kli->jli", left, right)


class LeaveOneOut(CrossValidation):
    """The loss of each observation under the fit without it.

    Its predictors move by ``-H (I - W H)^-1 r``: exactly so for least squares, and otherwise to
    one Newton step. Where the log-likelihood is ``t'eta - b(eta)``, only its first term is
    cross-validated (Xiang and Wahba's ACV), since one step misses the harm of a near-perfect fit.
    """

    def _terms(self, chunk: Chunk, eta: Floats, found: Derivatives, leverage: Floats) -> Floats:
        rest = np.eye(len(eta))[:, :, None] - _product(found.information, leverage)
        if len(eta) == 1:
            inflated = found.score / np.maximum(rest[0], 1e-12)
        else:
            inflated = np.linalg.solve(rest.transpose(2, 0, 1), found.score.T[:, :, None])[..., 0].T
        move, units = np.einsum("jki,ki->ji", leverage, inflated), chunk.units
        if not units.family.canonical:
            rise = chunk.derivatives(eta - move).deviance - found.deviance
            return rise * units.precision
        statistic = units.family.statistic(units.y, eta)
        return (
            np.array([statistic * move, statistic, move, np.ones_like(move)]) * 2 * units.precision
        )

    def _total(self, sums: Floats, count: float) -> float:
        if np.ndim(sums) == 0:
            return float(sums)
        # Centring t keeps the score the same however the outcomes are coded.
        products, statistics, moves, precisions = sums
        return float((products - statistics * moves / precisions).sum())


class GACV(CrossValidation):
    """Generalised approximate cross-validation, with H and W H averaged over the units."""

    def _terms(self, chunk: Chunk, eta: Floats, found: Derivatives, leverage: Floats) -> Floats:
        units = chunk.units
        statistic = units.family.statistic(units.y, eta)
        covariance = found.score[:, None] * statistic * units.precision
        return np.array([leverage, _product(found.information, leverage), covariance])

    def _total(self, sums: Floats, count: float) -> float:
        leverage, weighted, covariance = sums
        rest = count * np.eye(len(weighted)) - weighted
        return 2 * float(np.trace(leverage @ np.linalg.solve(rest, covariance)))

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

    def _total(self, sums: Floats, count: float) -> float:
        return float(sums)

    def _score(self, deviance: float, total: float) -> float:
        like = self._like
        return float(gcv_score(max(deviance, 1e-300), total, like.observations, like.df_cost))

    def reported(self, point: Point) -> float:
        return float(np.exp(point.score / self._like.observations))
