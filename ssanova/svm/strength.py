"""How far a call can be trusted, judged from the calls of rows that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
lazy from scipy.optimize import minimize

from ssanova.archive import archived
from ssanova.arrays import Floats, Indices
from ssanova.fitting.margin.machine import hinges
from ssanova.svm.criteria import Folds, hard_cost

_BEYOND = 1.0 + 1e-9


def call_losses(decisions: Floats) -> Floats:
    """Return the hinge loss that each row would have if it were of each class."""
    if len(decisions) == 2:
        return -decisions  # without the flat part, which would hide the margin
    return hinges(decisions).sum(axis=0) - hinges(decisions)


@archived
@dataclass(frozen=True, eq=False)
class Validation:
    """What the held-out calls show.

    Attributes
    ----------
    cost : float
        Their mean cost.
    confusion : ndarray
        How many of each class (a row) were called each class.
    line : ndarray
        The intercept and slope of the log odds that a class is right, against its `call_losses`.
    reach : float
        The largest remoteness of a fitted row.
    """

    cost: float
    confusion: Floats
    line: Floats
    reach: float

    @classmethod
    def of(
        cls,
        decisions: Sequence[Floats],
        folds: Folds,
        y: Indices,
        counts: Floats,
        priors: Floats,
        reach: float,
    ) -> Validation:
        """Pool the folds. `counts` are the rows' observations, and `priors` weight each class."""
        k, whole = len(priors), sum(held for _, held in folds).sum(axis=0)  # type: ignore[union-attr]
        confusion, cost, pieces = np.zeros((k, k)), 0.0, []
        for values, (_, held) in zip(decisions, folds, strict=True):
            rows = np.flatnonzero(held.any(axis=0))
            own = counts[rows] * held.sum(axis=0)[rows] / whole[rows]
            np.add.at(confusion, (y[rows], values[:, rows].argmax(axis=0)), own)
            cost += hard_cost(values, held)
            right = y[rows] == np.arange(k)[:, None]
            weights = np.tile(own * priors[y[rows]], (k, 1))
            pieces.append(np.array([call_losses(values[:, rows]), right, weights]).reshape(3, -1))
        return cls(cost, confusion, _logistic_line(*np.hstack(pieces)), reach)

    def strength(self, decisions: Floats, remoteness: Floats) -> Floats:
        """Return the chance that each call is right, or 0 for a row unlike any that was fitted."""
        losses = call_losses(decisions)[decisions.argmax(axis=0), np.arange(decisions.shape[1])]
        chances = expit(self.line[0] + self.line[1] * losses)
        return np.where(remoteness > _BEYOND * self.reach, 0.0, chances)


def _logistic_line(x: Floats, right: Floats, weights: Floats) -> Floats:
    """Fit a logistic line, with the targets drawn in as Platt (1999) does, so that it is finite."""
    counts = weights @ (1 - right), weights @ right
    targets = np.where(right, (counts[1] + 1) / (counts[1] + 2), 1 / (counts[0] + 2))
    centre, spread = x.mean(), max(x.std(), 1e-6)
    design = np.array([np.ones(len(x)), (x - centre) / spread])
    shares = weights / weights.sum()

    def loss(line: Floats) -> tuple[float, Floats]:
        eta = line @ design
        gradient = design @ (shares * (expit(eta) - targets))
        return float(shares @ (np.logaddexp(0, eta) - targets * eta)), gradient

    intercept, slope = minimize(loss, np.zeros(2), jac=True, method="BFGS").x
    return np.array([intercept - slope * centre / spread, slope / spread])
