"""Tuning criteria that need only a penalised quadratic.

Each `score` is on the scale of -2 log likelihood, so that one tolerance serves them all.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssanova.fitting.solution import Profile, Slopes, Solution


@dataclass(frozen=True)
class Criterion(ABC):
    """A function of the smoothing parameters, to be minimised.

    Attributes
    ----------
    observations : float
    free : int
        The dimension of the unpenalised space.
    df_cost : float
        What each degree of freedom counts for.
    scale : float or None
        The dispersion, if it is known.
    log_determinant : float
        That of the errors' correlation matrix.
    """

    observations: float
    free: int
    df_cost: float
    scale: float | None
    log_determinant: float = 0.0

    @abstractmethod
    def score(self, fit: Solution | Profile) -> Any:
        """Evaluate the criterion at a solution, or all along a profile."""

    @abstractmethod
    def slopes(self, fit: Solution) -> Slopes:
        """Differentiate the score."""

    @abstractmethod
    def reported(self, fit: Solution) -> float:
        """Return the criterion in its customary form."""

    def dispersion(self, fit: Solution) -> Any:
        """Return the known dispersion, or a quick estimate."""
        return self.scale or fit.penalised_deviance / (self.observations - self.free)


class REML(Criterion):
    """Minus twice the log of the marginal likelihood, in Laplace's approximation.

    `df_cost` divides the sample size.
    """

    @classmethod
    def like(cls, other: Criterion) -> REML:
        """Return the plain marginal likelihood of the data that another criterion judges."""
        return cls(other.observations, other.free, 1.0, other.scale, other.log_determinant)

    @property
    def _dof(self) -> float:
        return max(self.observations / self.df_cost - self.free, 0.5)

    def score(self, fit: Solution | Profile) -> Any:
        if self.scale:
            return fit.penalised_deviance / (self.scale * self.df_cost) + fit.log_determinant
        return self._dof * np.log(fit.penalised_deviance) + fit.log_determinant

    def slopes(self, fit: Solution) -> Slopes:
        deviance = fit.penalised_deviance_slopes()
        if self.scale:
            first = _chain(deviance, 1 / (self.scale * self.df_cost), 0)
        else:
            first = _of_log(deviance, self._dof, fit.penalised_deviance)
        return _sum(first, fit.log_determinant_slopes())

    def reported(self, fit: Solution) -> float:
        profiled = 0 if self.scale else self._dof * (1 + np.log(2 * np.pi / self._dof))
        return float(self.score(fit) + profiled + self.log_determinant) / 2


class GCV(Criterion):
    """Generalised cross-validation, ``(D / n) / (1 - df_cost edf / n)^2``, as n times its log."""

    def score(self, fit: Solution | Profile) -> Any:
        return gcv_score(fit.deviance, fit.edf, self.observations, self.df_cost)

    def slopes(self, fit: Solution) -> Slopes:
        n, (gradient, hessian) = self.observations, fit.edf_slopes()
        spare = max(n / self.df_cost - fit.edf, 1e-9)
        of_spare = _of_log(Slopes(-gradient, -hessian), -2 * n, spare)
        return _sum(_of_log(fit.deviance_slopes(), n, fit.deviance), of_spare)

    def reported(self, fit: Solution) -> float:
        return float(np.exp(self.score(fit) / self.observations))


class UnbiasedRisk(Criterion):
    """Mallows' criterion, ``(D + 2 df_cost scale edf) / n``, as n / scale times that."""

    def score(self, fit: Solution | Profile) -> Any:
        return fit.deviance / (self.scale or 1) + 2 * self.df_cost * fit.edf

    def slopes(self, fit: Solution) -> Slopes:
        deviance = _chain(fit.deviance_slopes(), 1 / (self.scale or 1), 0)
        return _sum(deviance, _chain(fit.edf_slopes(), 2 * self.df_cost, 0))

    def reported(self, fit: Solution) -> float:
        return float(self.score(fit)) * (self.scale or 1) / self.observations


def gcv_score(deviance: Any, edf: Any, observations: float, df_cost: float) -> Any:
    """Return n log GCV; past the pole it is huge, and still falls with the edf."""
    spare = 1 - df_cost * edf / observations
    log_spare = np.log(np.maximum(spare, 1e-30)) + np.minimum(spare, 0)
    return observations * (np.log(deviance / observations) - 2 * log_spare)


def _chain(inner: Slopes, first: float, second: float) -> Slopes:
    """Apply the chain rule, given the outer function's first and second derivatives."""
    gradient, hessian = inner
    outer = gradient[..., None] * gradient[..., None, :]
    return Slopes(first * gradient, first * hessian + second * outer)


def _of_log(inner: Slopes, factor: float, value: Any) -> Slopes:
    value = np.asarray(value)[..., None]
    return _chain(Slopes(inner.gradient / value, inner.hessian / value[..., None]), factor, -factor)


def _sum(a: Slopes, b: Slopes) -> Slopes:
    return Slopes(a.gradient + b.gradient, a.hessian + b.hessian)
