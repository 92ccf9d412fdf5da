"""The space of straight lines."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.errors import DataError
from ssanova.frame.coding import Dates, Durations
from ssanova.kernels.base import Covariate, Marginal, Parametric, is_labelled
from ssanova.kernels.basis import Basis, Local, Part
from ssanova.kernels.spline import MARGIN


@dataclass(eq=False)
class LinearBasis(Basis):
    """The features ``(x - centre) / span``. The constant is a placeholder, never evaluated."""

    centre: Floats
    span: Floats
    variances: Floats

    def __post_init__(self) -> None:
        self.width, self.cells = len(self.centre), 2

    @cached_property
    def rotation(self) -> Floats:  # type: ignore[override]
        return np.eye(self.width, self.width + 1, 1)

    def local(self, *values: Array) -> Local:
        scaled = (_stacked(values) - self.centre[:, None]) / self.span[:, None]
        return Local(np.zeros(scaled.shape[1], dtype=np.intp), scaled, scaled[0] > 1e-9)

    def features(self, local: Local, count: int) -> Floats:
        return np.concatenate([np.zeros((1, len(local.start))), local.values[: count - 1]])

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Local]:
        local = self.local(*path[0])
        slopes = (np.atleast_2d(each[0]) / self.span[:, None] for each in path[1:])
        return [local, *(local._replace(values=values) for values in slopes)]


class Linear(Parametric):
    """``lin(x)``: an unpenalised slope, normed like the slope of a spline."""

    keyword = "lin"

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return len(covariates) == 1 and not is_labelled(covariates[0])

    def __init__(self, label: str, covariates: Sequence[Covariate]) -> None:
        super().__init__(label, covariates)
        x, columns = covariates[0], _stacked([each.values for each in covariates])
        low, high = columns.min(axis=1), columns.max(axis=1)
        if not (span := (1 + 2 * MARGIN) * (high - low)).all():
            raise DataError(f"{label} needs values that vary, but {x.name} is constant.")
        centre = (low + high) / 2 if x.uniform else _mean(columns, x.frequency)
        variances = np.ones(1 + len(columns))
        variances[1:] = _mean(((columns.T - centre) / span).T ** 2, x.frequency)
        self._basis = LinearBasis(centre, span, variances)
        self.parts = (Part("linear", 1, len(columns)),)
        if isinstance(x.coding, Dates | Durations):
            since = f" since {x.coding.origin}" if isinstance(x.coding, Dates) else ""
            self.note = f"{label} is measured in days{since}."

    def basis(self, size: int) -> Basis:
        return self._basis

    def through_origin(self) -> Linear:
        """Return the uncentred line, for a term whose lower-order terms are not in the model."""
        line, basis = copy(self), self._basis
        shift = np.concatenate([[0.0], (basis.centre / basis.span) ** 2])
        line._basis = replace(basis, centre=0 * basis.centre, variances=basis.variances + shift)
        return line

    @property
    def coefficient_names(self) -> list[str]:
        count = self._basis.width
        return [self.label] if count == 1 else [f"{self.label}[{j + 1}]" for j in range(count)]

    def expansion(self) -> Floats:
        expansion = np.diag(np.concatenate([[1.0], 1 / self._basis.span]))
        expansion[0, 1:] = -self._basis.centre / self._basis.span
        return expansion


class Lines(Linear):
    """Many bare numbers side by side, which spares a wide lasso the cost of a term for each."""

    def __init__(self, covariates: Sequence[Covariate]) -> None:
        super().__init__(f"{covariates[0].name} + ... + {covariates[-1].name}", covariates)
        self._covariates = covariates

    def member(self, number: int) -> Linear:
        """Return one of the lines."""
        return Linear(self.variables[number], [self._covariates[number]])

    @property
    def coefficient_names(self) -> list[str]:
        return list(self.variables)


def _stacked(values: Sequence[Array]) -> Floats:
    return np.atleast_2d(values[0]) if len(values) == 1 else np.array(values)


def _mean(columns: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return np.add.reduce(columns, axis=1) / columns.shape[1]
    return columns @ weights / weights.sum()


class Multiplier(Marginal):
    """The z of ``s(x, by=z)``: a number that multiplies a function, and is not centred."""

    def __init__(self, line: Linear) -> None:
        self.line, self._basis = line, line.through_origin().basis(0)
        self.label, self.variables, self.parts = line.variables[0], line.variables, line.parts

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return False

    def basis(self, size: int) -> Basis:
        return self._basis
