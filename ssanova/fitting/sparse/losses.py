"""Mean losses over weighted rows, as functions of free constants and of penalised functions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import helmert

from ssanova.arrays import Floats, Indices
from ssanova.families import Derivatives
from ssanova.fitting.problem import Problem


class Mixing(NamedTuple):
    """Maps to a family's functions: from the free constants, and from the penalised functions.

    If only differences between functions matter, they are held in orthonormal contrasts, which
    keep their norms.
    """

    constants: Floats
    penalised: Floats


@dataclass(frozen=True)
class Loss:
    """Half the mean deviance, with each row counted `frequency` times, which may be 0."""

    problem: Problem
    frequency: Floats

    def counting(self, frequency: Floats) -> Self:
        """Return the loss with other frequencies."""
        return replace(self, frequency=frequency)

    def on_rows(self, rows: Indices) -> Self:
        """Return the loss of these rows, each counted once."""
        problem, ones = self.problem, np.ones(len(rows))
        names = {name for each in problem.specifications for name in each.offsets}
        taken = replace(
            problem,
            encoded={name: problem.encoded[name][rows] for name in names},
            y=problem.y[..., rows],
            precision=problem.precision[rows],
            frequency=ones,
        )
        return replace(self, problem=taken, frequency=ones)

    @cached_property
    def observations(self) -> float:
        """The number of observations."""
        return float(self.frequency.sum())

    @cached_property
    def total(self) -> float:
        """The sum of the weights."""
        return float(self.frequency @ self.problem.precision)

    @cached_property
    def shares(self) -> Floats:
        """The weights, scaled to sum to 1."""
        return self.frequency * self.problem.precision / self.total

    @cached_property
    def mixing(self) -> Mixing:
        """How the coefficients reach the family's functions."""
        family = self.problem.family
        if family.symmetric:
            return Mixing(*[helmert(len(family.functions)).T] * 2)
        own = np.eye(len(family.functions))
        return Mixing(own, own[:, [not function.constant for function in family.functions]])

    @cached_property
    def feeding(self) -> Mixing:
        """How the coefficients reach the linear predictors."""
        return Mixing(*(each[list(self.problem.family.feeds)] for each in self.mixing))

    @property
    def width(self) -> int:
        """The number of coefficients that a column has."""
        return self.mixing.penalised.shape[1]

    @property
    def start(self) -> Floats:
        """The free constants from which to start."""
        return self.problem.start @ self.mixing.constants

    @cached_property
    def offsets(self) -> Floats | None:
        """What is added to each linear predictor, if anything."""
        problem = self.problem
        names = [problem.specifications[feed].offsets for feed in problem.family.feeds]
        if not any(names):
            return None
        none = np.zeros(problem.rows)
        return np.array([sum((problem.encoded[name] for name in own), none) for own in names])

    def predictors(
        self, free: Floats, functions: Floats, rows: Indices | slice = slice(None)
    ) -> Floats:
        """Return the linear predictors, given the constants and the functions at these rows."""
        constants, penalised = self.feeding
        eta = functions if penalised.size == 1 == penalised[0, 0] else penalised @ functions
        eta = eta + (constants @ free).reshape(len(constants), -1)
        return eta if self.offsets is None else eta + self.offsets[:, rows]

    def derivatives(self, eta: Floats) -> Derivatives:
        """Differentiate each row's likelihood, at unit weight."""
        with np.errstate(all="ignore"):  # a wild trial step gives NaN, and is then rejected
            return self.problem.family.derivatives(self.problem.y, eta)

    def deviances(self, eta: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """Return twice the loss of these rows."""
        with np.errstate(all="ignore"):
            return self.problem.family.derivatives(self.problem.y[..., rows], eta).deviance

    def spread(self, score: Floats) -> float:
        """Return the mean of t'(t - E t) for the sufficient statistic t, which GACV needs."""
        family = self.problem.family
        statistic = family.statistic(self.problem.y, score)
        residuals = 1 - statistic + score if family.has_trials else score  # those of successes
        return float((statistic * residuals).sum(axis=0) @ self.shares)

    def misfit(self, deviance: Any) -> Any:
        """Return minus twice the log-likelihood, less a constant, given the mean deviance."""
        if self.problem.family.has_scale:
            return self.observations * np.log(np.maximum(deviance, 1e-300))
        return self.total * deviance


class PiecewiseLoss(Loss, ABC):
    """A loss of ``max(low r, high r)`` in a residual r, of which the deviance is twice."""

    @abstractmethod
    def pieces(self, rows: Indices | slice = slice(None)) -> tuple[Floats, Any, Any]:
        """Return the targets that the residuals are taken from, and the two slopes."""

    def deviances(self, eta: Floats, rows: Indices | slice = slice(None)) -> Floats:
        targets, low, high = self.pieces(rows)
        return 2 * np.maximum(low * (targets - eta[0]), high * (targets - eta[0]))

    def misfit(self, deviance: Any) -> Any:
        # That of the asymmetric Laplace distribution.
        return 2 * self.observations * np.log(np.maximum(deviance, 1e-300))


@dataclass(frozen=True)
class CheckLoss(PiecewiseLoss):
    """The loss that a `quantile` minimises."""

    quantile: float

    def pieces(self, rows: Indices | slice = slice(None)) -> tuple[Floats, float, float]:
        return self.problem.y[rows], self.quantile - 1, self.quantile
