"""The terms ``tps``, ``sphere``, ``rbf``, ``matern`` and ``polynomial``."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from math import comb

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Array, Floats
from ssanova.errors import DataError, FormulaError, check_positive
from ssanova.frame.columns import is_uniform
from ssanova.kernels.base import Covariate, Dial, choose_order
from ssanova.kernels.functions import Kernel, Polynomial, compose, leibniz
from ssanova.kernels.radial import Gaussian, Matern, Sphere, ThinPlateKernel, squared_distances
from ssanova.kernels.sections import Embedding
from ssanova.kernels.spanned import SectionSpace

_MOST_POLYNOMIALS = 1000


def _standardising(label: str, covariates: Sequence[Covariate], scale: object) -> Embedding:
    if not isinstance(scale, bool):
        raise FormulaError(f"In {label}: scale must be True or False, not {scale!r}.")
    for each in covariates:
        if is_uniform(each.values):
            raise DataError(f"{label} needs values that vary, but {each.name} is constant.")
    return Embedding.of(covariates, scale)


class ThinPlate(SectionSpace):
    """``tps(x, z)``: functions normed by the integral of all their squared m-th derivatives.

    Parameters
    ----------
    m : int or "auto", optional
        More than half the number of covariates. The default is the least such, and at least 2.
    scale : bool
        Whether to standardise each covariate. Map coordinates should keep their distances.
    k : int, optional
        The most degrees of freedom, the free polynomials included.
    """

    keyword = "tps"
    is_definite = False

    def __init__(
        self,
        label: str,
        covariates: Sequence[Covariate],
        *,
        m: int | str | None = None,
        scale: bool = True,
        k: int | None = None,
    ) -> None:
        super().__init__(label, covariates, _standardising(label, covariates, scale), k)
        dimension = len(covariates)
        least = dimension // 2 + 1
        usual = max(least, 2)
        orders = [usual, *(each for each in range(least, least + 5) if each != usual)]
        room = min(self._distinct, _MOST_POLYNOMIALS)
        tried = [each for each in orders[:3] if 2 * self._free(each) < room]
        order, _ = choose_order(label, usual if m is None else m, orders, np.inf)
        self.dial = Dial("m", tuple(tried)) if m == "auto" and len(tried) > 1 else None
        if self._free(order) > room:
            raise DataError(
                f"{label} has {self._free(order):,} free polynomials and {self._distinct:,} "
                f"distinct points; it needs no fewer points, and the limit is "
                f"{_MOST_POLYNOMIALS:,}. Use a lower m, fewer covariates, or rbf()."
            )
        self._set_order(order)

    def _free(self, order: int) -> int:
        return comb(order + len(self.variables) - 1, order - 1)

    def _set_order(self, order: int) -> None:
        self._decay = 2 * order / len(self.variables)
        self._use(ThinPlateKernel(len(self.variables), order), order)

    def turned(self, value: float) -> ThinPlate:
        other = copy(self)
        other._set_order(int(value))
        return other


class JointSpline(ThinPlate):
    """``s(x, z)``: another spelling of ``tps(x, z)``."""

    keyword, joint = "s", False

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return len(covariates) > 1 and super().accepts(covariates)


@archived
class _Globe(Embedding):
    """Maps degrees of longitude and latitude to unit vectors."""

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Floats]:
        def waves(axis: int) -> tuple[list[Floats], list[Floats]]:
            angle = [np.deg2rad(each[axis]) for each in path]
            cosine, sine = np.cos(angle[0]), np.sin(angle[0])
            return compose([cosine, -sine, -cosine], angle), compose([sine, cosine, -sine], angle)

        (east, west), (radius, height) = waves(0), waves(1)
        axes = zip(leibniz(radius, east), leibniz(radius, west), height, strict=True)
        # Rounding makes one point of a pole, and of the two names of a meridian.
        points, *slopes = map(np.column_stack, axes)
        return [points.round(14), *slopes]


class Spherical(SectionSpace):
    """``sphere(lat, lon)``: functions on the globe, in degrees, normed by their Laplacian."""

    keyword = "sphere"
    _decay = 2.0

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return len(covariates) == 2 and super().accepts(covariates)

    def __init__(
        self, label: str, covariates: Sequence[Covariate], *, k: int | None = None
    ) -> None:
        # With longitude first, a figure is the right way round.
        super().__init__(label, covariates[::-1], _Globe(np.zeros(2), np.ones(2)), k)
        self.check(*(each.values for each in covariates[::-1]))
        self._use(Sphere())

    def check(self, *values: Array) -> str:
        for name, angles, limit in zip(self.variables, values, (360, 90), strict=True):
            if np.abs(angles).max() > limit:
                raise DataError(
                    f"{self.label} takes latitude and then longitude, in degrees, but {name} "
                    f"reaches {angles[np.abs(angles).argmax()]:g}."
                )
        return ""


class _Stationary(SectionSpace):
    """A kernel with a length scale, which is estimated unless it is given."""

    def _start(self, length: float | None) -> None:
        if length is not None:
            self._use(self._kernel(check_positive(f"The length of {self.label}", length)))
            return
        sample = self.nodes[self._spread.first(200)]
        gaps = np.sqrt(squared_distances(sample, sample))
        spacing = np.median(np.sort(gaps, axis=1)[:, 1])
        finest = spacing / 2 * (len(sample) / self._distinct) ** (1 / min(len(self.variables), 2))
        typical = float(self.shares @ (self.nodes**2).sum(axis=1)) ** 0.5
        self.dial = Dial("length", (typical,), (min(finest, typical / 2), 5 * gaps.max()))
        self._use(self._kernel(typical))

    @abstractmethod
    def _kernel(self, length: float) -> Kernel: ...

    def turned(self, value: float) -> _Stationary:
        other = copy(self)
        other._use(self._kernel(value))
        return other


class GaussianSpace(_Stationary):
    """``rbf(x, z)``: the space of the Gaussian kernel.

    Parameters
    ----------
    length : float, optional
        In standard deviations of the covariates or, without `scale`, in their own units.
    scale, k
        As for `ThinPlate`.
    """

    keyword = "rbf"

    def __init__(
        self,
        label: str,
        covariates: Sequence[Covariate],
        *,
        length: float | None = None,
        scale: bool = True,
        k: int | None = None,
    ) -> None:
        super().__init__(label, covariates, _standardising(label, covariates, scale), k)
        self._start(length)

    def _kernel(self, length: float) -> Kernel:
        return Gaussian(length)


class MaternSpace(_Stationary):
    """``matern(x, z, nu=2.5)``: the space of a Matérn kernel, with the options of ``rbf``."""

    keyword = "matern"

    def __init__(
        self,
        label: str,
        covariates: Sequence[Covariate],
        *,
        nu: float = 2.5,
        length: float | None = None,
        scale: bool = True,
        k: int | None = None,
    ) -> None:
        super().__init__(label, covariates, _standardising(label, covariates, scale), k)
        self._nu = check_positive(f"nu in {label}", nu)
        self._decay = 1 + 2 * self._nu / len(covariates)
        self._start(length)

    def _kernel(self, length: float) -> Kernel:
        return Matern(length, self._nu)


class PolynomialSpace(SectionSpace):
    """``polynomial(x, z, degree=2)``: polynomials, all of them penalised but the constant."""

    keyword = "polynomial"

    def __init__(
        self, label: str, covariates: Sequence[Covariate], *, degree: int = 2, scale: bool = True
    ) -> None:
        kernel = Polynomial(degree)
        rank = max(comb(degree + len(covariates), degree) - 1, 2)
        super().__init__(label, covariates, _standardising(label, covariates, scale), rank)
        self._use(kernel)
