"""Least squares."""

from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.errors import DataError
from ssanova.families.base import Derivatives, Family, Quantity, constant_response, single_response
from ssanova.frame.columns import Values, as_numbers


class Gaussian(Family):
    """Normal errors of unknown variance. The deviance is the residual sum of squares."""

    name = "gaussian"
    has_scale = True
    quadratic = True

    def bind(self, responses: Mapping[str, Values]) -> tuple[Self, Array]:
        bound = copy(self)
        bound.response, values = single_response(self, responses)
        try:
            y = as_numbers(values, bound.response)
        except DataError as error:
            raise DataError(f"The response {error} Convert it, or choose another family.") from None
        if y.min() == y.max():
            raise constant_response(bound.response, f"{y[0]:g}")
        return bound, y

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
