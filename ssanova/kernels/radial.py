"""Kernels that depend on the distance between two points."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import factorial, gamma, log, pi

import numpy as np
from scipy.special import bernoulli, kve
lazy from scipy.interpolate import CubicSpline
lazy from scipy.spatial.distance import cdist

from ssanova.arrays import Floats
from ssanova.errors import SSANOVAError, check_positive
from ssanova.kernels.functions import Kernel, compose, leibniz
lazy from ssanova.kernels import loops

_TINY = 1e-100  # stands for a squared distance of zero, where logs and powers have limits
_CACHED = 1 << 15  # numbers, whose temporaries stay in the cache
_LEAST_EXPONENT = -200.0  # keeps out subnormal numbers, which slow every later product
_SPAN = 1e-20, 200  # of a Bessel function's argument
_STEP = 1 / 512  # between the logs of the arguments at which it is tabulated


def squared_distances(left: Floats, right: Floats) -> Floats:
    """Return the squared distance of each row of `left` from each row of `right`."""
    return cdist(left, right, "sqeuclidean")


def _is_large(left: Floats, right: Floats, points: int) -> bool:
    """Tell whether a matrix, or the job that it is a block of, is worth loading numba for."""
    return len(right) > points or len(left) * len(right) > 1e6


def _packed(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    if np.shape(left)[1:] != np.shape(right)[1:]:  # the compiled loops check no index
        raise SSANOVAError("The two sets of points must have the same number of coordinates.")
    return np.array(left, float, order="C"), np.array(np.transpose(right), float, order="C")


def _check_length(length: float) -> None:
    if not 1e-50 < check_positive("length", length) < 1e50:
        raise SSANOVAError(f"length must lie between 1e-50 and 1e50, not {length}.")


@lru_cache(maxsize=16)
def _bessel_pieces(nu: float) -> Floats:
    """Return the cubic pieces of ``log(u^nu K_nu(u)) + u``, which is very smooth in log u."""
    steps = np.arange(log(_SPAN[1] / _SPAN[0]) / _STEP + 2)
    u = _SPAN[0] * np.exp(_STEP * steps)
    return CubicSpline(steps, np.log(u**nu * kve(nu, u))).c


def _scaled_bessel(nu: float, u: Floats) -> Floats:
    """Return ``u^nu K_nu(u)`` to 13 digits, from a table, since SciPy's function is slow."""
    within, piece = np.modf(np.log(u / _SPAN[0]) / _STEP)
    places, logs = piece.astype(np.intp), np.zeros(u.shape)
    for coefficients in _bessel_pieces(nu):
        logs *= within
        logs += coefficients.take(places, mode="clip")
    return np.exp(logs - u)


_DILOGARITHM = tuple(float(bernoulli(16)[n]) / factorial(n + 1) for n in range(16, -1, -2))


def _spence(z: Floats) -> Floats:
    """Return Li2(1 - z) on [0, 1], by its series in -log z, since SciPy's function is slow."""
    z = z.clip(_TINY, 1 - 1e-16)
    a, b = -np.log(z), -np.log1p(-z)
    u = np.minimum(a, b)
    square, series = u * u, np.zeros(u.shape)
    for coefficient in _DILOGARITHM:
        series *= square
        series += coefficient
    series = u * series - square / 4
    return np.where(a < b, series, pi**2 / 6 - a * b - series)  # Euler's reflection


class Radial(Kernel):
    """A function g of the squared distance s."""

    @abstractmethod
    def profile(self, squares: Floats, order: int) -> Floats:
        """Return the derivative of g of this order, at positive s."""

    def matrix(self, left: Floats, right: Floats) -> Floats:
        squares = squared_distances(left, right)
        flat = squares.reshape(-1)
        for start in range(0, len(flat), _CACHED):
            piece = flat[start : start + _CACHED]
            piece[:] = self.profile(np.maximum(piece, _TINY, out=piece), 0)
        return squares

    def jet(self, knots: Floats, path: Sequence[Floats]) -> list[Floats]:
        squares = np.zeros((len(path), len(knots), len(path[0])))
        for axis, centres in enumerate(knots.T):
            gap = [each[:, axis] - (k == 0) * centres[:, None] for k, each in enumerate(path)]
            squares += leibniz(gap, gap)
        at = np.maximum(squares[0], 1e-24)
        return compose([self.profile(at, order) for order in range(len(path))], list(squares))


@dataclass(frozen=True)
class Gaussian(Radial):
    """The kernel ``exp(-r^2 / (2 length^2))``, at distance r."""

    length: float = 1.0

    def __post_init__(self) -> None:
        _check_length(self.length)

    def matrix(self, left: Floats, right: Floats) -> Floats:
        if not _is_large(left, right, 1000):  # fewer than for a plate, as many lengths are tried
            return super().matrix(left, right)
        return loops.gaussian_sections(
            *_packed(left, right), -0.5 / self.length**2, _LEAST_EXPONENT
        )

    def profile(self, squares: Floats, order: int) -> Floats:
        rate = -0.5 / self.length**2
        values = np.maximum(rate * squares, _LEAST_EXPONENT)
        np.exp(values, out=values)
        return values * rate**order if order else values


@dataclass(frozen=True)
class Matern(Radial):
    """The Matérn kernel ``u^nu K_nu(u)``, scaled to 1 at 0, with ``u = sqrt(2 nu) r / length``."""

    length: float = 1.0
    nu: float = 2.5

    def __post_init__(self) -> None:
        _check_length(self.length)
        if check_positive("nu", self.nu) > 10:
            raise SSANOVAError(f"nu must be at most 10, not {self.nu}. The limit is rbf().")

    @property
    def smoothness(self) -> float:  # type: ignore[override]
        return 2 * self.nu

    def profile(self, squares: Floats, order: int) -> Floats:
        rate = 2 * self.nu / self.length**2
        nu = self.nu - order
        u = np.sqrt(rate * squares).clip(*_SPAN)
        factor = 2 ** (1 - self.nu) / gamma(self.nu) * (-rate / 2) ** order
        if nu < 0 or nu % 1 != 0.5:
            return factor * _scaled_bessel(nu, u)
        n = int(nu)
        terms = [factorial(n + k) / factorial(k) / factorial(n - k) / 2**k for k in range(n + 1)]
        return np.polyval(factor * np.sqrt(pi / 2) * np.array(terms), u) * np.exp(-u)


@dataclass(frozen=True)
class Sphere(Radial):
    """The kernel of the squared Laplacian on the sphere, for points given as unit vectors."""

    smoothness = 2.0

    def matrix(self, left: Floats, right: Floats) -> Floats:
        if not _is_large(left, right, 1000):
            return super().matrix(left, right)
        values = loops.sphere_sections(*_packed(left, right), _DILOGARITHM, _TINY)
        values += 1 - pi**2 / 6
        return np.divide(values, 4 * pi, out=values)

    def profile(self, squares: Floats, order: int) -> Floats:
        if order == 0:
            return (1 - pi**2 / 6 + _spence(squares / 4)) / (4 * pi)
        w = np.minimum(squares / 4, 1 - 1e-5)
        slope = np.log(w) / (1 - w)
        return slope / (16 * pi) if order == 1 else (1 / w + slope) / (1 - w) / (64 * pi)


@dataclass(frozen=True)
class ThinPlateKernel(Radial):
    """The Green's function of the thin-plate penalty: definite only against polynomials."""

    dimension: int
    order: int

    @property
    def smoothness(self) -> float:  # type: ignore[override]
        return 2 * self.order - self.dimension + (self.dimension == 1)

    def matrix(self, left: Floats, right: Floats) -> Floats:
        if not (_is_large(left, right, 3000) and self.dimension == 2 * self.order - 2):
            return super().matrix(left, right)
        factor = self.profile(np.array([np.e]), 0)[0] / np.e
        return loops.plate_sections(*_packed(left, right), factor, _TINY)

    def profile(self, squares: Floats, order: int) -> Floats:
        m, half = self.order, self.dimension / 2
        power = m - half
        common = 4**m * pi**half * factorial(m - 1)
        # The profile is s^power (a log s + b), and so is each of its derivatives.
        if self.dimension % 2:
            a, b = 0.0, gamma(-power) / common
        else:
            a, b = (-1) ** int(half + m + 1) / common / factorial(int(power)), 0.0
        for _ in range(order):
            a, b, power = a * power, a + b * power, power - 1
        values = np.log(squares) if a else np.zeros(squares.shape)
        values *= a
        if b:
            values += b
        values *= squares if power == 1 else squares**power
        return values
