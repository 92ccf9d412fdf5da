"""Families for counts."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy.special import betainc, gammaincc, gammaln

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
    wider = "family='negative_binomial'"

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
    wider = ""
    stacks = True
    _observed = False

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = None if alpha is None else check_positive("alpha", alpha)

    @classmethod
    def like(cls, other: Any) -> Self:
        return cls(other.alpha)

    @property
    def functions(self) -> tuple[Function, ...]:
        return (Function(),) if self.alpha else (Function(), Function("alpha", "1"))

    @property
    def has_shape(self) -> bool:  # type: ignore[override]
        return not self.alpha

    @property
    def scales(self) -> dict[str, Scale]:
        return {"alpha": EXPONENTIAL}

    def _shape(self, eta: Floats) -> Any:
        return 1 / self.alpha if self.alpha else np.exp(-eta[1, ..., :1])

    def start(self, y: Array, weights: Floats) -> Floats:
        mean, square = np.array([y, y * y]) @ weights / weights.sum()
        alpha = np.clip((square - mean**2 - mean) / mean**2 / 2, 0.01, 5)
        return np.log([mean, alpha][: len(self.functions)])

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        shape, mean = self._shape(eta), np.exp(eta[0])
        share = shape / (shape + mean)
        growth = np.log1p(mean / shape)
        score = np.empty(eta.shape)
        information = np.zeros((len(eta), *eta.shape))
        score[0] = (y - mean) * share
        information[0, 0] = mean * share
        if self.alpha:
            return Derivatives(self.deviances(y, eta), score, information)
        # The mean and the shape are orthogonal, so their expected cross term is zero.
        constant, first, second = _shape_terms(y, shape)
        saturated = y * (np.log(np.maximum(y, 1)) - 1 - eta[0])
        deviance = 2 * ((y + shape) * growth + saturated + constant + _BARRIER * shape)
        score[1] = shape * growth + score[0] - first + _BARRIER * shape
        information[1, 1] = score[1] - second - mean * share - score[0] * share
        if self._observed:
            information[0, 1] = information[1, 0] = score[0] * (1 - share)
            information[0, 0] += information[0, 1]
        return Derivatives(deviance, score, information)

    def with_hessian(self) -> Self:
        other = copy(self)
        other._observed = True
        return other

    def curvature(self, eta: Floats, found: Derivatives) -> Floats:
        information = found.information.copy()
        information[0, 0] += found.score[0] / (1 + self._shape(eta) * np.exp(-eta[0]))
        return information

    def deviances(self, y: Array, eta: Floats) -> Floats:
        shape, mean = self._shape(eta), np.exp(eta[0])
        saturated = y * (np.log(np.maximum(y, 1)) - eta[0])
        return 2 * (saturated - (y + shape) * np.log1p((y - mean) / (mean + shape)))

    def variance(self, eta: Floats) -> Floats:
        return np.exp(eta[:1]) * (1 + np.exp(eta[:1]) / self._shape(eta))

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        shape = self._shape(eta)
        kernel = y * eta[0] - (y + shape) * np.log1p(np.exp(eta[0]) / shape)
        return precision * (kernel - _shape_terms(y, shape)[0] - gammaln(y + 1))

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
        known = NegativeBinomial(np.exp(target[1, 0]))
        known.response, gap = self.response, target[1] - eta[1]
        found = known.divergence(target[:1], eta[:1])
        information = np.array([[found.information[0, 0], 0 * gap], [0 * gap, 1 + 0 * gap]])
        return Derivatives(found.deviance + gap**2, np.array([found.score[0], gap]), information)


def _shape_terms(y: Floats, shape: Any) -> Floats:
    """Return the sums over j < y of log u, u and -u^2, where u = shape / (shape + j).

    They are the parts of the loss and of its derivatives in log alpha that need no mean. Small
    counts share running sums, and larger ones go on by Stirling's series. Unlike differences of
    gamma functions, both keep their digits as the shape grows.
    """
    largest = round(y.max())
    shape = np.broadcast_to(shape, (*y.shape[:-1], 1))
    top = min(largest, max(y.shape[-1] // 4, 16))
    ratios = np.arange(top) / shape
    sums = np.zeros((3, *y.shape[:-1], top + 1))
    np.cumsum([-np.log1p(ratios), 1 / (1 + ratios), -((1 + ratios) ** -2)], -1, out=sums[..., 1:])
    starts = (top + 1) * np.arange(shape.size).reshape(shape.shape)
    found = sums.reshape(3, -1).take(np.rint(np.minimum(y, top)).astype(np.intp) + starts, axis=1)
    if largest > top:
        found += _stirling(np.maximum(y, top), shape) - _stirling(top, shape)
    return found


def _stirling(count: Any, shape: Floats) -> Floats:
    """Return those three sums up to a count of 16 or more, each but for a constant."""
    growth = np.log1p(count / shape)
    r = 1 / (shape + count)
    s = r * r
    log_gamma = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s / 1680)))
    digamma = r / 2 + s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240)))
    trigamma = s * (0.5 + r * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30))))
    return np.array(
        [
            count - (shape + count - 0.5) * growth - log_gamma,
            shape * (growth - digamma),
            shape * (shape * trigamma - count * r),
        ]
    )
