"""Exponential families on a short list of outcomes, by enumeration."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices, Mask
from ssanova.families.base import Derivatives
from ssanova.families.quantities import LOGISTIC, Quantity


@archived
@dataclass(frozen=True, eq=False)
class Outcomes:
    """Outcome o has probability proportional to ``exp(table[o] @ eta)``."""

    table: Floats

    def restricted(self, eta: Floats, chosen: Mask | slice = slice(None)) -> tuple[Floats, Floats]:
        """Return the log of the chosen outcomes' total weight, and each one's share of it."""
        exponents = self.table[chosen] @ eta
        largest = exponents.max(axis=0)
        weights = np.exp(exponents - largest)
        total = weights.sum(axis=0)
        return largest + np.log(total), weights / total

    def derivatives(self, observed: Indices, eta: Floats) -> tuple[Derivatives, Floats]:
        """Differentiate the likelihood of each unit's outcome; return all probabilities too."""
        log_total, probabilities = self.restricted(eta)
        statistic = self.table.T.take(observed, axis=1)
        mean = self.table.T @ probabilities
        squares = (self.table[:, :, None] * self.table[:, None]).reshape(len(self.table), -1)
        information = (squares.T @ probabilities).reshape(len(eta), *eta.shape)
        information -= mean * mean[:, None]
        deviance = 2 * (log_total - np.einsum("ki,ki->i", statistic, eta))
        mistakes = np.count_nonzero(deviance >= 2 * np.log(2))
        return Derivatives(deviance, statistic - mean, information, mistakes), probabilities

    def divergence(self, target: Floats, eta: Floats) -> Derivatives:
        """Differentiate twice the Kullback-Leibler divergence of ``eta`` from the `target`."""
        log_total, probabilities = self.restricted(target)
        mean, first = self.table.T @ probabilities, self.table[0][:, None]
        found = self.derivatives(np.zeros(eta.shape[1], dtype=np.intp), eta)[0]
        deviance = (
            found.deviance + 2 * ((first - mean) * eta + mean * target).sum(axis=0) - 2 * log_total
        )
        return Derivatives(deviance, found.score - first + mean, found.information)

    def coarsened(self, groups: Indices, observed: Indices, eta: Floats) -> Derivatives:
        """Differentiate the likelihood when only an outcome's group is observed.

        The score is E[t | group] - E[t], and the information is the variance of that.
        """
        log_total, probabilities = self.restricted(eta)
        mean, units = self.table.T @ probabilities, eta.shape[1]
        deviance = np.empty(units)
        score = np.empty(eta.shape)
        information = np.zeros((len(eta), *eta.shape))
        for group in np.unique(groups):
            log_part, shares = self.restricted(eta, groups == group)
            gap = self.table[groups == group].T @ shares - mean
            here = observed == group
            information += np.exp(log_part - log_total) * gap * gap[:, None]
            deviance[here], score[:, here] = 2 * (log_total - log_part)[here], gap[:, here]
        return Derivatives(
            deviance, score, information, np.count_nonzero(deviance >= 2 * np.log(2))
        )

    def draw(self, rng: np.random.Generator, eta: Floats) -> Indices:
        """Simulate each unit's outcome."""
        return draw_categories(rng, self.restricted(eta)[1])

    def probability(
        self,
        label: str,
        names: tuple[str, ...],
        events: Array,
        given: Array | None = None,
        ratio: str = "odds ratio",
    ) -> Quantity:
        """Return the probability of each row of `events`, given the same row of `given`."""
        given = np.ones_like(events) if given is None else given
        return Quantity(
            label, names, LOGISTIC, partial(self._log_odds, events & given, ~events & given), ratio
        )

    def _log_odds(self, events: Array, others: Array, eta: Floats) -> tuple[Floats, Floats]:
        values = np.zeros((len(events), eta.shape[1]))
        jacobian = np.zeros((len(events), *eta.shape))
        for sign, sets in ((1, events), (-1, others)):
            for row, chosen in enumerate(sets):
                log_total, shares = self.restricted(eta, chosen)
                values[row] += sign * log_total
                jacobian[row] += sign * self.table[chosen].T @ shares
        return values, jacobian


def draw_categories(rng: np.random.Generator, probabilities: Floats) -> Indices:
    """Draw a row number for each column of probabilities."""
    return (probabilities.cumsum(axis=0)[:-1] < rng.random(probabilities.shape[1])).sum(axis=0)
