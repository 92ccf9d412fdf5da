"""Fitted values, residuals and simulated responses, one for each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ssanova.arrays import Array, Floats
from ssanova.design.batches import Batch
from ssanova.fitting.problem import Problem, Units

_BLOCK = 1 << 15


@dataclass(frozen=True)
class FittedRows:
    """A problem, and the value of each of its functions at each row."""

    source: Problem
    functions: Floats

    @property
    def problem(self) -> Problem:
        """The problem in units that do not overlap."""
        return self.source.independent

    def whitened(self) -> Floats:
        """Return the Pearson residuals, less any correlation that the model gives them."""
        return np.array([self.source.whiten(each) for each in self.by_row(pearson_residuals)])

    def _blocks(self) -> Iterator[tuple[Batch, Units, Floats]]:
        for block in self.problem.blocks(_BLOCK):
            yield block, self.problem.units(block), block.gather(self.functions)

    def by_row(self, compute: Callable[[Units, Floats], Floats]) -> Floats:
        """Join a function of units and their predictors into an array (outcomes, rows)."""
        result = np.empty(0)
        for block, units, eta in self._blocks():
            values = compute(units, eta)
            if not result.size:
                result = np.empty((len(values) // len(block.members), self.problem.rows))
            block.put(result, values)
        return result

    def _total(self, compute: Callable[[Units, Floats], Floats]) -> float:
        return float(sum(compute(units, eta) @ units.frequency for _, units, eta in self._blocks()))

    def deviance(self) -> float:
        """Return the unscaled deviance."""
        return self._total(
            lambda units, eta: units.family.deviances(units.y, eta) * units.precision
        )

    def log_likelihood(self, scale: float) -> float:
        """Return the log-likelihood at this dispersion."""
        if self.source is not self.problem:
            spread = np.log(2 * np.pi * scale / self.problem.precision).sum()
            squares = (self.whitened() ** 2).sum() / scale
            return -0.5 * float(squares + spread + self.source.log_determinant)
        return self._total(lambda u, eta: u.family.log_likelihoods(u.y, eta, u.precision, scale))

    def pearson(self) -> float:
        """Return the sum of the squared Pearson residuals."""
        return self._total(lambda units, eta: np.nansum(pearson_residuals(units, eta) ** 2, axis=0))

    def score_statistic(self) -> float:
        """Return the sum of ``score' information^-1 score``: Pearson's, for any shape of unit."""

        def of(units: Units, eta: Floats) -> Floats:
            _, score, information, _ = units.family.derivatives(units.y, eta)
            used = [j for j in range(len(eta)) if (information[j, j] >= 0).all()]
            inverse = np.linalg.pinv(
                information[used][:, used].transpose(2, 0, 1), 1e-12, hermitian=True
            )
            return np.einsum("ji,ijk,ki->i", score[used], inverse, score[used]) * units.precision

        return self._total(of) if len(self.functions) > 1 else self.pearson()

    def calibration(self, bins: int, scale: float) -> list[Floats]:
        """Return each outcome's mean fit, mean response and its standard error, in bins of fit."""
        observed = self.by_row(lambda units, eta: units.family.observed(units.y))
        variances = self.by_row(lambda units, eta: scale * units.family.variance(eta))
        weights, points = self.problem.precision * self.problem.frequency, []
        for fitted, seen, variance in zip(self.fitted("mean"), observed, variances, strict=True):
            known = ~np.isnan(seen)
            edges = np.quantile(
                fitted[known],
                np.arange(1, bins) / bins,
                weights=weights[known],
                method="inverted_cdf",
            )
            which = np.unique(np.searchsorted(edges, fitted[known]), return_inverse=True)[1]
            total, *sums = (
                np.bincount(which, (weights * each)[known]) for each in (1, fitted, seen, variance)
            )
            points.append(np.array([sums[0], sums[1], np.sqrt(sums[2])]) / total)
        return points

    def fitted(self, which: str) -> Floats:
        """Return one of the family's quantities."""
        return self.by_row(lambda units, eta: units.family.quantities()[which].at(eta))

    def quantile_residuals(self, rng: np.random.Generator, scale: float) -> Floats:
        """Return residuals that are standard normal under the model (Dunn and Smyth 1996)."""
        if self.source is not self.problem:
            return self.whitened() / np.sqrt(scale)
        ends = self.by_row(lambda units, eta: probability_intervals(units, eta, scale))
        low, high = ends[::2], ends[1::2]
        shares = np.empty(low.shape)
        shares[:, self.problem.canonical_order] = rng.random(low.shape)
        return ndtri((low + shares * (high - low)).clip(1e-15, 1 - 1e-15))

    def simulate(self, rng: np.random.Generator, scale: float) -> Array:
        """Draw ``y`` for every row, in an order that does not depend on the rows' own."""
        problem = self.problem
        y = np.empty(0)
        rank = np.argsort(problem.canonical_order)
        for batch in problem.batches:
            family = problem.family.within(batch.wiring.pattern)
            for block in batch.sorted_by(rank).blocks(family.block_size(_BLOCK)):
                precision = problem.precision[block.members[0]]
                drawn = np.atleast_2d(
                    family.draw(rng, block.gather(self.functions), precision, scale)
                )
                if not y.size:
                    y = np.empty((len(drawn) // len(block.members), problem.rows), drawn.dtype)
                block.put(y, drawn)
        if self.source is not problem:
            roots = np.sqrt(problem.precision)
            return self.functions[0] + self.source.colour((y - self.functions)[0] * roots) / roots
        return y[0] if len(y) == 1 else y


def response_residuals(units: Units, eta: Floats) -> Floats:
    """Return the responses less their means."""
    return units.family.observed(units.y) - units.family.quantities()["mean"].at(eta)


def pearson_residuals(units: Units, eta: Floats) -> Floats:
    """Return the response residuals over their standard deviations at unit dispersion."""
    variance = np.maximum(units.family.variance(eta), 1e-300)
    return response_residuals(units, eta) * np.sqrt(units.precision / variance)


def working_residuals(units: Units, eta: Floats) -> Floats:
    """Return the response residuals on the link scale of the mean."""
    mean = units.family.quantities()["mean"]
    return response_residuals(units, eta) / np.maximum(mean.scale.slope(mean.link(eta)[0]), 1e-300)


def probability_intervals(units: Units, eta: Floats, scale: float) -> Floats:
    """Return the distribution function just below and at the response, for each outcome in turn.

    The outcomes of a vector response are taken one at a time, as events.
    """
    family = units.family
    if family.has_cdf:
        step = family.step(units.precision)
        below = units.y if step is None else units.y - step
        return np.array([family.cdf(y, eta, units.precision, scale) for y in (below, units.y)])
    observed = family.observed(units.y)
    rest = 1 - family.quantities()["mean"].at(eta)
    ends = observed * rest, rest + observed * (1 - rest)
    return np.stack(ends, axis=1).reshape(-1, eta.shape[1])


def deviance_residuals(units: Units, eta: Floats) -> Floats:
    """Return the root of each row's share of its unit's deviance, signed if it has one outcome."""
    residuals = response_residuals(units, eta)
    deviance = np.maximum(units.family.deviances(units.y, eta), 0) * units.precision
    if len(units.family.quantities()["mean"].outcomes) > 1:
        return np.sqrt(deviance)[None]
    return np.sign(residuals) * np.sqrt(deviance / (~np.isnan(residuals)).sum(axis=0))
