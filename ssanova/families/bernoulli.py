"""Logistic regression, for single events and for counts of them."""

from copy import copy
from typing import Any

import numpy as np
from scipy.special import betainc, expit, gammaln, logit, xlogy

from ssanova.arrays import Array, Floats
from ssanova.design.variables import Columns
from ssanova.errors import DataError, FormulaError
from ssanova.families.base import Derivatives, Family, Response
from ssanova.families.quantities import LOGISTIC, Quantity, logistic_density
from ssanova.families.responses import (
    encode_events,
    numeric_response,
    require,
    require_counts,
    single_response,
)
from ssanova.frame.coding import Labels


class Bernoulli(Family):
    """A response with two values; the linear predictor is the log odds of the event.

    Parameters
    ----------
    event : label, optional
        The value whose probability is modelled. By default it is the larger number, True,
        "yes", "case" or an ordered categorical's last level; other labels need it.
    """

    name = "bernoulli"
    link = "Logit"
    canonical = True
    bounded = True
    has_cdf = True
    stacks = True
    units = "log odds"

    response: str
    labels: Labels

    def __init__(self, event: Any = None) -> None:
        self.event = event

    def bind(self, responses: Columns, columns: Columns) -> Response:
        bound = copy(self)
        bound.response, values = single_response(self.name, responses)
        y, bound.labels = encode_events(bound.response, values, self.event, "Bernoulli")
        return Response(bound, y)

    @property
    def _outcome(self) -> str:
        return f"{self.response} = {self.labels.texts[1]}"

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.array([logit(y @ weights / weights.sum())])

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        # In terms of the log odds against the observed outcome, nothing overflows or cancels.
        sign = 2 * y - 1
        against = -sign * eta[0]
        odds, wrong = np.exp(-np.abs(against)), against >= 0
        larger = 1 / (1 + odds)
        smaller = odds * larger
        deviance = 2 * (np.log1p(odds) + np.maximum(against, 0))
        score = sign * np.where(wrong, larger, smaller)
        information = larger * smaller
        return Derivatives(deviance, score[None], information[None, None], np.count_nonzero(wrong))

    def quantities(self) -> dict[str, Quantity]:
        return {
            "mean": Quantity(f"P({self._outcome})", scale=LOGISTIC, ratio="odds ratio"),
            "linear": Quantity(f"log odds of {self._outcome}", ratio="odds ratio"),
        }

    def variance(self, eta: Floats) -> Floats:
        return logistic_density(eta)

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        return (rng.random(eta.shape[1]) < expit(eta[0])).astype(float)

    def cdf(self, y: Floats, eta: Floats, precision: Floats, scale: float) -> Floats:
        step = self.step(precision)
        events, trials = np.rint(y / step), 1 / step
        between = betainc((trials - events).clip(1e-9), (events + 1).clip(1), expit(-eta[0]))
        return np.where(events < 0, 0, np.where(events >= trials - 1e-9, 1, between))

    def step(self, precision: Floats) -> Floats:
        return 1 / precision if self.has_trials else np.ones(len(precision))

    def divergence(self, target: Floats, eta: Floats) -> Derivatives:
        return Binomial().derivatives(expit(target[0]), eta)

    def decode(self, y: Array, precision: Floats) -> dict[str, Any]:
        return {self.response: np.asarray(self.labels.decode(y))}

    def describe(self, y: Array, weights: Floats) -> dict[str, str]:
        return {"Event": self._outcome, "Events": f"{y @ weights:,.10g}"}


class Binomial(Bernoulli):
    """Successes out of a number of trials.

    The response is ``cbind(successes, failures)``, or a proportion with the trials as
    `var_weights`. A response of single outcomes is handed to `Bernoulli`.
    """

    name = "binomial"
    has_trials = True
    wider = "re() of each row's label, or clusters="

    columns_given: tuple[str, ...]

    def bind(self, responses: Columns, columns: Columns) -> Response:
        if len(responses) > 2:
            raise FormulaError("The binomial family takes cbind(successes, failures).")
        bound = copy(self)
        bound.columns_given = tuple(responses)
        bound.response, values = next(iter(responses.items()))
        if len(responses) == 1:
            if not isinstance(values, np.ndarray) or (
                (values % 1 == 0).all() and len(set(values)) < 3
            ):
                return Bernoulli(self.event).bind(responses, columns)
            advice = "For counts, write cbind(successes, failures)."
            require((values >= 0) & (values <= 1), bound.response, values, "a proportion", advice)
            return Response(bound, values)
        successes, failures = (numeric_response(*item) for item in responses.items())
        for name, counts in zip(responses, (successes, failures), strict=True):
            require_counts(name, counts)
            if not counts.any():
                raise DataError(
                    f"The response {name} is 0 in every row, so there is nothing to fit."
                )
        trials = successes + failures
        return Response(bound, successes / np.maximum(trials, 1), trials)

    @property
    def _outcome(self) -> str:
        return self.response

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        p = expit(eta[0])
        q = expit(-eta[0])
        excess = np.log1p(np.exp(-np.abs(eta[0])))
        loss = excess + np.where(eta[0] > 0, 1 - y, -y) * eta[0]
        deviance = 2 * (loss + xlogy(y, y) + xlogy(1 - y, 1 - y))
        mistakes = np.count_nonzero(y != (eta[0] > 0))
        return Derivatives(deviance, (y * q - (1 - y) * p)[None], (p * q)[None, None], mistakes)

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        ways = (
            gammaln(precision + 1) - gammaln(precision * y + 1) - gammaln(precision * (1 - y) + 1)
        )
        return ways + precision * (y * eta[0] - np.logaddexp(0, eta[0]))

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        require_counts("trials", precision)
        return rng.binomial(np.rint(precision).astype(np.int64), expit(eta[0])) / precision

    def decode(self, y: Array, precision: Floats) -> dict[str, Any]:
        if len(self.columns_given) == 1:
            return {self.response: y}
        counts = np.rint([y * precision, (1 - y) * precision]).astype(np.int64)
        return dict(zip(self.columns_given, counts, strict=True))

    def describe(self, y: Array, weights: Floats) -> dict[str, str]:
        return {"Trials": f"{weights.sum():,.10g}", "Successes": f"{y @ weights:,.10g}"}
