"""Errors that follow a first-order autoregression within each series."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import Array, Floats, Indices
from ssanova.design.batches import Batch, Wiring
from ssanova.families import Derivatives
from ssanova.fitting.problem import Problem, Units


@dataclass(frozen=True)
class Timeline:
    """The rows in order of series and time.

    Attributes
    ----------
    order : ndarray
        The rows' numbers.
    gaps : ndarray
        In that order, the steps since the row before; infinite at the start of a series.
    step : float
        The time that one step takes.
    """

    order: Indices
    gaps: Floats
    step: float

    @cached_property
    def regular(self) -> bool:
        """Whether every gap is a whole number of steps."""
        return bool((np.rint(self.gaps) == self.gaps).all())

    def carries(self, rho: float) -> Floats:
        """Return, in order, each row's correlation with the one before."""
        return np.where(np.isinf(self.gaps), 0, rho ** np.minimum(self.gaps, 1e9))

    def whiten(self, errors: Floats, rho: float) -> Floats:
        """Return the independent innovations of errors that have equal variances."""
        carries = self.carries(rho)
        ordered = errors[self.order]
        result = np.empty(len(errors))
        result[self.order] = (ordered - carries * np.roll(ordered, 1)) / np.sqrt(1 - carries**2)
        return result

    def colour(self, innovations: Floats, rho: float) -> Floats:
        """Invert `whiten`."""
        carries = self.carries(rho)
        result = np.empty(len(innovations))
        bands = np.array([np.ones(len(carries)), -np.roll(carries, -1)])
        shocks = innovations[self.order] * np.sqrt(1 - carries**2)
        result[self.order] = lapack.dtbtrs(bands, shocks, "L")[0]
        return result

    def autocorrelation(self, errors: Floats, most_lags: int) -> tuple[Floats, Floats]:
        """Return the correlation at 1, 2, ... steps within series, and the number of pairs."""
        ordered = errors[self.order] - errors.mean()
        times = np.minimum(self.gaps, most_lags + 1).cumsum()
        lags = np.arange(1, most_lags + 1)
        sums = np.zeros((3, most_lags))
        for lag in lags:
            later = times.searchsorted(times + lag - 0.5, side="right").clip(max=len(times) - 1)
            paired = np.abs(times[later] - times - lag) <= 0.5
            first, second = ordered[paired], ordered[later[paired]]
            sums[:, lag - 1] = first @ second, (first @ first + second @ second) / 2, len(first)
        return sums[0] / np.where(sums[1] > 0, sums[1], np.nan), sums[2]


@dataclass(frozen=True)
class _Innovation:
    """Stands in for a family: the error of a row, less what the row before it carries over."""

    carry: Floats
    canonical = False

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        loadings = np.array([np.ones(len(self.carry)), -self.carry])
        residuals = ((y - eta) * loadings).sum(axis=0)
        return Derivatives(residuals**2, loadings * residuals, loadings[:, None] * loadings)


@dataclass(frozen=True)
class SerialProblem(Problem):
    """A Gaussian problem whose units are each row with the one before it, which may overlap.

    Attributes
    ----------
    rho : float
        The correlation at one step.
    estimated : bool
        Whether `rho` is only a value to try.
    """

    timeline: Timeline
    rho: float
    estimated: bool

    @classmethod
    def of(cls, problem: Problem, timeline: Timeline, rho: float | None) -> SerialProblem:
        """Pair the rows of a problem in which they are independent."""
        order, starts = timeline.order, np.isinf(timeline.gaps)
        pairs = order[~starts], np.roll(order, 1)[~starts]
        batches = [
            Batch(Wiring((0,), (0,)), (order[starts],), int(starts.sum())),
            Batch(Wiring((0, 0), (0, 1)), pairs, len(pairs[0])),
        ]
        given = problem.arguments(batches=[batch for batch in batches if batch.count])
        return cls(
            **given, timeline=timeline, rho=0.5 if rho is None else rho, estimated=rho is None
        )

    @cached_property
    def independent(self) -> Problem:
        return Problem(**self.arguments(batches=[Batch.of_rows(self.rows, (0,))]))

    @cached_property
    def _carries(self) -> Floats:
        return self.timeline.carries(self.rho)[np.argsort(self.timeline.order)]

    @cached_property
    def log_determinant(self) -> float:
        return float(np.log1p(-(self._carries**2)).sum())

    def units(self, batch: Batch) -> Units:
        units = super().units(batch)
        if len(batch.members) == 1:
            return units
        carry, before = self._carries[batch.members[0]], self.precision[batch.members[1]]
        family: Any = _Innovation(carry * np.sqrt(before / units.precision))
        return replace(units, family=family, precision=units.precision / (1 - carry**2))

    def with_rho(self, rho: float) -> Problem:
        return replace(self, rho=rho)

    def whiten(self, errors: Floats) -> Floats:
        return self.timeline.whiten(errors, self.rho)

    def colour(self, innovations: Floats) -> Floats:
        return self.timeline.colour(innovations, self.rho)
