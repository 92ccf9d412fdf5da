"""Logistic regression."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from ssanova.arrays import Array, Floats
from ssanova.families.base import Derivatives, Family, Quantity, Scale, single_response
from ssanova.families.binary import encode_events
from ssanova.frame.columns import Values


def _logistic_density(eta: Floats) -> Floats:
    return expit(eta) * expit(-eta)


LOGISTIC = Scale(expit, _logistic_density)


class Bernoulli(Family):
    """A response with two values; the linear predictor is the log odds of the event.

    Parameters
    ----------
    event : label, optional
        The value whose probability is modelled. By default it is the larger number, True,
        "yes", "case" or an ordered categorical's last level; other labels need it.
    """

    name = "bernoulli"
    perfect_deviance = 2 * np.log(2)

    def __init__(self, event: Any = None) -> None:
        self.event = event

    def bind(self, responses: Mapping[str, Values]) -> tuple[Self, Array]:
        bound = copy(self)
        bound.response, values = single_response(self, responses)
        y, bound.event = encode_events(bound.response, values, self.event, "Bernoulli")
        return bound, y

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.array([logit(y @ weights / weights.sum())])

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        # In terms of the log odds against the observed outcome, nothing overflows or cancels.
        sign = 2 * y - 1
        against = -sign * eta[0]
        odds = np.exp(-np.abs(against))
        larger = 1 / (1 + odds)
        smaller = odds * larger
        deviance = 2 * (np.log1p(odds) + np.maximum(against, 0))
        score = sign * np.where(against > 0, larger, smaller)
        return Derivatives(deviance, score[None], (larger * smaller)[None, None])

    def quantities(self) -> dict[str, Quantity]:
        outcome = f"{self.response} = {self.event}"
        return {
            "mean": Quantity(f"P({outcome})", scale=LOGISTIC),
            "linear": Quantity(f"log odds of {outcome}"),
        }

    def statistic(self, y: Array) -> Floats:
        return y[None]

    def variance(self, eta: Floats) -> Floats:
        return _logistic_density(eta)

    def describe(self, y: Array, frequency: Floats) -> dict[str, str]:
        return {"Event": f"{self.response} = {self.event}", "Events": f"{y @ frequency:,.10g}"}
