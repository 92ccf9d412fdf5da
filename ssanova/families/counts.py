"""Families for counts."""

from typing import Any, Self

import numpy as np
from scipy.special import betainc, digamma, gammaincc, gammaln, xlogy, zeta

from ssanova.arrays import Array, Floats
from ssanova.errors import check_positive
from ssanova.families.base import Derivatives, Function
from ssanova.families.continuous import LogLinear
from ssanova.families.quantities import EXPONENTIAL, Scale
from ssanova.families.responses import require_counts

# A cost for each unit of 1 / alpha, which keeps alpha finite and near 1e-6 when the counts are
# no more variable than Poisson ones.
_BARRIER = 1e-13


class Poisson(LogLinear):
    """Counts whose variance equals their mean, and a log link. Exposures go in ``offset()``."""

    name = "poisson"
    canonical = True
    power = 1

    def _check(self, y: Floats) -> None:
        advice = "For a rate, model the count and add offset(log(exposure))."
        require_counts(self.response, y, advice)

    def _deviances(self, y: Floats, log_mean: Floats, mean: Floats) -> Floats:
        return 2 * (y * (np.log(np.maximum(y, 1)) - log_mean) - y + mean)

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        return precision * (y * eta[0] - np.exp(eta[0]) - gammaln(y + 1))

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        return rng.poisson(np.exp(eta[0])).astype(float)

    def cdf(self, y: Floats, eta: Floats, precision: Floats, scale: float) -> Floats:
        return gammaincc(np.rint(y) + 1, np.exp(eta[0]))

    def step(self, precision: Floats) -> Floats:
        return np.ones(len(precision))

    def decode(self, y: Array, precision: Floats) -> dict[str, Any]:
        return {self.response: y.astype(np.int64)}


class NegativeBinomial(Poisson):
    """Counts with variance ``mean + alpha * mean**2``, and a log link.

    Parameters
    ----------
    alpha : float, optional
        The overdispersion, if it is known; it is 1 / theta of R. By default it is estimated
        with the coefficients and reported as ``params["alpha"]``.
    """

    name = "negative_binomial"
    canonical = False

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = None if alpha is None else check_positive("alpha", alpha)

    @classmethod
    def like(cls, other: Any) -> Self:
        return cls(other.alpha)

    @property
    def functions(self) -> tuple[Function, ...]:
        return (Function(),) if self.alpha else (Function(), Function("alpha", "1"))

    @property
    def scales(self) -> dict[str, Scale]:
        return {"alpha": EXPONENTIAL}

    def _shape(self, eta: Floats) -> float:
        return 1 / self.alpha if self.alpha else np.exp(-eta[1, 0])

    def start(self, y: Array, weights: Floats) -> Floats:
        mean, square = np.array([y, y * y]) @ weights / weights.sum()
        alpha = np.clip((square - mean**2 - mean) / mean**2 / 2, 0.01, 5)
        return np.log([mean, alpha][: len(self.functions)])

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        shape, mean = self._shape(eta), np.exp(eta[0])
        share, growth = shape / (shape + mean), np.log1p(mean / shape)
        score, information = np.empty(eta.shape), np.zeros((len(eta), *eta.shape))
        score[0], information[0, 0] = (y - mean) * share, mean * share
        if self.alpha:
            return Derivatives(self.deviances(y, eta), score, information)
        # The mean and the shape are orthogonal, so their expected cross term is zero.
        constant, first, second = _shape_terms(y, shape)
        deviance = 2 * ((y + shape) * growth - y * eta[0] + constant + _BARRIER * shape)
        score[1] = shape * growth + score[0] - first + _BARRIER * shape
        information[1, 1] = score[1] - second - mean * share - score[0] * share
        return Derivatives(deviance, score, information)

    def deviances(self, y: Array, eta: Floats) -> Floats:
        shape, mean = self._shape(eta), np.exp(eta[0])
        saturated = y * (np.log(np.maximum(y, 1)) - eta[0])
        return 2 * (saturated - (y + shape) * np.log1p((y - mean) / (mean + shape)))

    def variance(self, eta: Floats) -> Floats:
        return np.exp(eta[:1]) * (1 + np.exp(eta[:1]) / self._shape(eta))

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        shape = self._shape(eta)
        kernel = y * eta[0] - (y + shape) * np.log1p(np.exp(eta[0]) / shape)
        return precision * (kernel + _log_rising(y, shape) - gammaln(y + 1))

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        shape = self._shape(eta)
        return rng.poisson(rng.gamma(shape, np.exp(eta[0]) / shape)).astype(float)

    def cdf(self, y: Floats, eta: Floats, precision: Floats, scale: float) -> Floats:
        shape = self._shape(eta)
        return np.where(
            y < 0, 0, betainc(shape, np.rint(y).clip(0) + 1, shape / (shape + np.exp(eta[0])))
        )

    def divergence(self, target: Floats, eta: Floats) -> Derivatives:
        """Take the divergence at the target's shape, and draw the other shape to it."""
        if self.alpha:
            return super().divergence(target, eta)
        known = NegativeBinomial(1 / self._shape(target))
        known.response, gap = self.response, target[1] - eta[1]
        found = known.divergence(target[:1], eta[:1])
        information = np.array([[found.information[0, 0], 0 * gap], [0 * gap, 1 + 0 * gap]])
        return Derivatives(found.deviance + gap**2, np.array([found.score[0], gap]), information)


def _log_rising(y: Floats, shape: float) -> Floats:
    return gammaln(y + shape) - gammaln(shape) - y * np.log(shape)


def _shape_terms(y: Floats, shape: float) -> Floats:
    """Return the parts of the loss and of its derivatives in log alpha that need no mean.

    With u = shape / (shape + j), they are sums over j < y of log u, u and -u^2. Small counts
    share running sums, which are fast and keep their digits as the shape grows.
    """
    top = round(y.max())
    if top > 4 * len(y) + 1000:
        first = shape * (digamma(y + shape) - digamma(shape))
        second = shape**2 * (zeta(2, y + shape) - zeta(2, shape))
        return np.array([xlogy(y, y) - y - _log_rising(y, shape), first, second])
    counts = np.arange(top + 1.0)
    shares = shape / (shape + counts[:-1])
    sums = np.zeros((3, top + 1))
    np.cumsum([-np.log1p(counts[:-1] / shape), shares, -(shares**2)], axis=1, out=sums[:, 1:])
    sums[0] += xlogy(counts, counts) - counts
    return sums.take(np.rint(y).astype(np.intp), axis=1)
