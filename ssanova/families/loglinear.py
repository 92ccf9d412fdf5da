"""Several binary outcomes of one unit, in a log-linear model with pairwise associations."""

from typing import Any

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.families.base import Derivatives, Family
from ssanova.families.outcomes import Outcomes
from ssanova.families.quantities import Quantity

ASSOCIATION = "log_odds_ratio"
NEVER_DISAGREE = (
    "The members of a unit never disagree, so their log odds ratio is infinite. "
    "Fit one outcome for each unit with family='bernoulli'."
)


def all_outcomes(members: int) -> Array:
    """Return which members have the event in each outcome; the first member is the high bit."""
    return (np.arange(1 << members)[:, None] >> np.arange(members)[::-1] & 1).astype(bool)


class JointBinary(Family):
    """The likelihood of ``y``, of shape (members, units), with NaN for an unobserved member."""

    canonical = True
    bounded = True
    partial = True
    units = "conditional log odds"

    _bits: Array
    _outcomes: Outcomes

    def __init__(self, event: Any = None) -> None:
        self.event = event

    @property
    def _numbers_per_unit(self) -> int:
        return self._outcomes.table.shape[1] ** 2 + len(self._bits)

    def _codes(self, y: Array) -> Array:
        """Return the outcome in which unobserved members have no event, and which those are."""
        places = 1 << np.arange(self._bits.shape[1])[::-1]
        return np.array([places @ np.atleast_2d(each) for each in (y == 1, np.isnan(y))])

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        observed, hidden = self._codes(y)
        found = self._outcomes.derivatives(observed, eta)[0]
        for pattern in np.unique(hidden[hidden > 0]):
            units = hidden == pattern
            groups = np.arange(len(self._bits)) & ~pattern
            summed_out = self._outcomes.coarsened(groups, observed[units], eta[:, units])
            for whole, part in zip(found[:3], summed_out[:3], strict=True):
                whole[..., units] = part
        return found._replace(mistakes=np.count_nonzero(found.deviance >= 2 * np.log(2)))

    def statistic(self, y: Array, eta: Floats) -> Floats:
        """Return t or, where a member is unobserved, its expectation given the others."""
        mean = self._outcomes.table.T @ self._outcomes.restricted(eta)[1]
        return self.derivatives(y, eta).score + mean

    def divergence(self, target: Floats, eta: Floats) -> Derivatives:
        return self._outcomes.divergence(target, eta)

    def _marginal(self, label: str, names: tuple[str, ...]) -> Quantity:
        return self._outcomes.probability(label, names, self._bits.T, ratio="marginal odds ratio")

    def variance(self, eta: Floats) -> Floats:
        risks = self._bits.T @ self._outcomes.restricted(eta)[1]
        return risks * (1 - risks)

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        return self._bits[self._outcomes.draw(rng, eta)].T.astype(float)

    @property
    def notes(self) -> list[str]:
        return [
            "Coefficients and components are conditional: they are log odds for one member when "
            "no other has the event. For marginal risks use predict() or effect()."
        ]
