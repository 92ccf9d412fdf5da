"""Families for measurements."""

from abc import abstractmethod
from copy import copy
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammainc, gammaln, log_ndtr, ndtr

from ssanova.arrays import Array, Floats
from ssanova.design.variables import Columns
from ssanova.errors import DataError
from ssanova.families.base import Derivatives, Family, Response
from ssanova.families.quantities import EXPONENTIAL, Pick, Quantity
from ssanova.families.responses import constant_response, numeric_response, require, single_response


class Numeric(Family):
    """One column of numbers."""

    has_cdf = True

    response: str

    def bind(self, responses: Columns, columns: Columns) -> Response:
        bound = copy(self)
        bound.response, values = single_response(self.name, responses)
        y = numeric_response(bound.response, values)
        bound._check(y)
        if y.min() == y.max():
            raise constant_response(bound.response, f"{y[0]:g}")
        if not 1e-100 < (size := max(y.max(), -y.min())) < 1e100:
            raise DataError(
                f"The response {bound.response} reaches {size:g}; its size must lie between "
                "1e-100 and 1e100. Change its units."
            )
        return Response(bound, y)

    def _check(self, y: Floats) -> None:
        """Refuse values outside the family's range."""

    def decode(self, y: Array, precision: Floats) -> dict[str, Any]:
        return {self.response: y}


class Gaussian(Numeric):
    """Normal errors of unknown variance. The deviance is the residual sum of squares."""

    name = "gaussian"
    link = "Identity"
    has_scale = True
    quadratic = True
    stacks = True

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.array([y @ weights / weights.sum()])

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        residuals = y - eta
        return Derivatives(residuals[0] ** 2, residuals, np.ones((1, *eta.shape)))

    def quantities(self) -> dict[str, Quantity]:
        return {"mean": Quantity(self.response), "linear": Quantity(self.response)}

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        variance = scale / precision
        return -0.5 * ((y - eta[0]) ** 2 / variance + np.log(2 * np.pi * variance))

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        return rng.normal(eta[0], np.sqrt(scale / precision))

    def cdf(self, y: Floats, eta: Floats, precision: Floats, scale: float) -> Floats:
        return ndtr((y - eta[0]) * np.sqrt(precision / scale))


class LogLinear(Numeric):
    """A mean of ``exp(eta)``, and a variance that is the dispersion times its `power`."""

    link = "Log"
    units = "log mean"
    stacks = True
    power: ClassVar[int]

    def _check(self, y: Floats) -> None:
        require(y > 0, self.response, y, f"positive for the {self.name} family")

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.log([y @ weights / weights.sum()])

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        mean = np.exp(eta[0])
        information = mean ** (2 - self.power)
        score = (y / mean - 1) * information if self.power > 1 else y - mean
        return Derivatives(self._deviances(y, eta[0], mean), score[None], information[None, None])

    def curvature(self, eta: Floats, found: Derivatives) -> Floats:
        expected = found.information
        return np.maximum(expected + (self.power - 1) * found.score, 1e-2 * expected)

    @abstractmethod
    def _deviances(self, y: Floats, log_mean: Floats, mean: Floats) -> Floats: ...

    def quantities(self) -> dict[str, Quantity]:
        return {
            "mean": Quantity(
                f"mean of {self.response}",
                scale=EXPONENTIAL,
                link=Pick([0]),
                ratio="ratio of means",
            ),
            "linear": Quantity(
                f"log mean of {self.response}", link=Pick([0]), ratio="ratio of means"
            ),
        }

    def variance(self, eta: Floats) -> Floats:
        return np.exp(self.power * eta[:1])


class Gamma(LogLinear):
    """Positive measurements with a constant coefficient of variation, and a log link."""

    name = "gamma"
    has_scale = True
    power = 2

    def _deviances(self, y: Floats, log_mean: Floats, mean: Floats) -> Floats:
        excess = np.log(y) - log_mean
        return 2 * (np.expm1(excess) - excess)

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        shape = precision / scale
        scaled = shape * y * np.exp(-eta[0])
        return shape * np.log(scaled) - scaled - np.log(y) - gammaln(shape)

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        return rng.gamma(precision / scale, np.exp(eta[0]) * scale / precision).clip(1e-300)

    def cdf(self, y: Floats, eta: Floats, precision: Floats, scale: float) -> Floats:
        return gammainc(precision / scale, precision / scale * y * np.exp(-eta[0]))


class InverseGaussian(LogLinear):
    """Positive measurements whose variance grows as the cube of the mean, and a log link."""

    name = "inverse_gaussian"
    has_scale = True
    power = 3

    def _deviances(self, y: Floats, log_mean: Floats, mean: Floats) -> Floats:
        # This is bounded as the mean grows, so a wall keeps a fit from running off to infinity.
        return np.where(mean < 1e30 * y, (y / mean - 1) ** 2 / y, np.inf)

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        dispersion = scale / precision
        return -0.5 * (self.deviances(y, eta) / dispersion + np.log(2 * np.pi * dispersion * y**3))

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        shape = precision / scale  # a far larger mean would change nothing but the rounding
        return rng.wald(np.exp(np.minimum(eta[0], np.log(1e6 * shape))), shape)

    def cdf(self, y: Floats, eta: Floats, precision: Floats, scale: float) -> Floats:
        shape, mean = precision / scale, np.exp(eta[0])
        root = np.sqrt(shape / y)
        mirrored = np.minimum(2 * shape / mean + log_ndtr(-root * (y / mean + 1)), 0)
        return ndtr(root * (y / mean - 1)) + np.exp(mirrored)
