"""Kernels as functions of two sets of points, and their algebra."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import comb
from numbers import Real
from typing import Any

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.errors import SSANOVAError, check_positive, check_whole

_STEP = 1e-3  # of the knots' spread, for differences


class Kernel(ABC):
    """A positive semidefinite function of two points.

    A subclass defines `matrix`. Kernels can be added and multiplied, with each other and with
    positive numbers. ``kernel(x, z, K)`` puts one in a formula.

    Attributes
    ----------
    smoothness : float
        Derivatives of lower order than this exist.

    Examples
    --------
    >>> from ssanova.kernels import Gaussian, Polynomial
    >>> (2 * Gaussian(1.0).on(0) + Polynomial(1).on(1))([[0, 3]], [[0, 1], [9, 1]]).round(3)
    array([[6., 4.]])
    """

    smoothness: float = np.inf

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("ssanova."):  # a user's class is code, and is never saved
            archived(cls, " kernel")

    @abstractmethod
    def matrix(self, left: Floats, right: Floats) -> Floats:
        """Return the kernel of each row of `left` with each row of `right`."""

    def __call__(self, left: Any, right: Any = None) -> Floats:
        """Return the Gram matrix of points, one in each row, with others or with themselves."""
        try:
            given = (np.asarray(p, dtype=float) for p in (left, left if right is None else right))
            return self.matrix(*(each.reshape(len(each), -1) for each in given))
        except (TypeError, ValueError) as error:
            raise SSANOVAError(f"A kernel takes numbers, a point in each row: {error}") from None

    def diagonal(self, points: Floats) -> Floats:
        """Return the kernel of each point with itself."""
        blocks = np.array_split(points, -(-len(points) // 64))
        return np.concatenate([self.matrix(block, block).diagonal() for block in blocks])

    def jet(self, knots: Floats, path: Sequence[Floats]) -> list[Floats]:
        """Return the kernel of knots with moving points, and its derivatives along the path.

        `path[k]` holds the points' k-th derivative. The default takes differences.
        """
        points, velocity, acceleration = (*path, 0 * path[0])[:3]
        pace = np.abs(velocity / (np.ptp(knots, axis=0) + 1e-300)).max(axis=1, keepdims=True)
        step = _STEP / np.where(pace > 0, pace, 1)
        far_left, left, centre, right, far_right = (
            self.matrix(knots, points + k * step * velocity + (k * step) ** 2 / 2 * acceleration)
            for k in range(-2, 3)
        )
        first = (8 * (right - left) - (far_right - far_left)) / (12 * step.T)
        second = (16 * (right + left) - 30 * centre - far_right - far_left) / (12 * step.T**2)
        return [centre, first, second][: len(path)]

    def on(self, *columns: int) -> Kernel:
        """Return the kernel that reads only the coordinates with these numbers, from 0."""
        return _Restricted(self, tuple(check_whole("A column", column) for column in columns))

    @property
    def portable(self) -> bool:
        """Whether the kernel is made of the package's own, so that it can be saved."""
        operands = (each for each in vars(self).values() if isinstance(each, Kernel))
        own = type(self).__module__.startswith("ssanova.") and not isinstance(self, Function)
        return own and all(each.portable for each in operands)

    def __add__(self, other: Any) -> Kernel:
        return self if isinstance(other, int) and other == 0 else _Sum(self, _operand(other))

    def __mul__(self, other: Any) -> Kernel:
        return _Product(self, _operand(other))

    __radd__, __rmul__ = __add__, __mul__


def as_kernel(kernel: Any) -> Kernel:
    """Accept a `Kernel`, or any function of two arrays of points, such as scikit-learn's."""
    if not callable(kernel) or isinstance(kernel, type):
        raise SSANOVAError(
            "A kernel is an object from ssanova.kernels, a function of two arrays of points, or "
            f"a labelled Gram matrix as a DataFrame, not {type(kernel).__name__}."
        )
    return kernel if isinstance(kernel, Kernel) else Function(kernel)


def _operand(other: Any) -> Kernel:
    if isinstance(other, Real):
        return _Constant(check_positive("A number that joins a kernel", other))
    return as_kernel(other)


def leibniz(f: Sequence[Floats], g: Sequence[Floats]) -> list[Floats]:
    """Return a product and its derivatives, given those of its factors."""
    return [
        np.sum([comb(n, k) * f[k] * g[n - k] for k in range(n + 1)], axis=0) for n in range(len(f))
    ]


def compose(outer: Sequence[Floats], inner: Sequence[Floats]) -> list[Floats]:
    """Return g(u) and its derivatives, given those of g at u and those of u, up to the second."""
    jet = [outer[0], *(outer[1] * each for each in inner[1:])]
    if len(inner) > 2:
        jet[2] += outer[2] * inner[1] ** 2
    return jet


@dataclass(frozen=True)
class Function(Kernel):
    """A kernel given as a function of two arrays, with a point in each row."""

    function: Callable[[Floats, Floats], Any]

    def matrix(self, left: Floats, right: Floats) -> Floats:
        try:
            return np.asarray(self.function(left, right), dtype=float)
        except (TypeError, ValueError) as error:
            raise SSANOVAError(f"A kernel must take two arrays of points: {error}") from error


class Supplied(Kernel):
    """A user's own kernel. Only its name is saved, and it is looked up again on loading."""

    _saved = ("name", "smoothness")
    kernel: Kernel | None = None

    def __init__(self, name: str, kernel: Kernel) -> None:
        self.name, self.kernel, self.smoothness = name, kernel, kernel.smoothness

    def _found(self) -> Kernel:
        if self.kernel is None:
            raise SSANOVAError(f"The kernel {self.name} is not saved. Pass it in load(context=).")
        return self.kernel

    def matrix(self, left: Floats, right: Floats) -> Floats:
        values = np.asarray(self._found().matrix(left, right))
        if values.shape != (len(left), len(right)) or not np.isfinite(values).all():
            raise SSANOVAError(
                f"The kernel {self.name} must return a finite value for each pair of a row of its "
                "first argument and a row of its second."
            )
        return values

    def jet(self, knots: Floats, path: Sequence[Floats]) -> list[Floats]:
        return self._found().jet(knots, path)


@dataclass(frozen=True)
class _Constant(Kernel):
    value: float

    def matrix(self, left: Floats, right: Floats) -> Floats:
        return np.full((len(left), len(right)), self.value)


@dataclass(frozen=True)
class _Restricted(Kernel):
    kernel: Kernel
    columns: tuple[int, ...]

    @property
    def smoothness(self) -> float:  # type: ignore[override]
        return self.kernel.smoothness

    def _of(self, points: Floats) -> Floats:
        if max(self.columns, default=np.inf) >= points.shape[1]:
            raise SSANOVAError(
                f"on{self.columns} must choose among the {points.shape[1]} coordinates, from 0."
            )
        return points[:, self.columns]

    def matrix(self, left: Floats, right: Floats) -> Floats:
        return self.kernel.matrix(self._of(left), self._of(right))

    def jet(self, knots: Floats, path: Sequence[Floats]) -> list[Floats]:
        return self.kernel.jet(self._of(knots), [self._of(each) for each in path])


@dataclass(frozen=True)
class _Pair(Kernel):
    first: Kernel
    second: Kernel

    @property
    def smoothness(self) -> float:  # type: ignore[override]
        return min(self.first.smoothness, self.second.smoothness)


class _Sum(_Pair):
    def matrix(self, left: Floats, right: Floats) -> Floats:
        return self.first.matrix(left, right) + self.second.matrix(left, right)

    def jet(self, knots: Floats, path: Sequence[Floats]) -> list[Floats]:
        return list(np.add(self.first.jet(knots, path), self.second.jet(knots, path)))


class _Product(_Pair):
    def matrix(self, left: Floats, right: Floats) -> Floats:
        return self.first.matrix(left, right) * self.second.matrix(left, right)

    def jet(self, knots: Floats, path: Sequence[Floats]) -> list[Floats]:
        return leibniz(self.first.jet(knots, path), self.second.jet(knots, path))


@dataclass(frozen=True)
class Polynomial(Kernel):
    """The kernel ``(1 + x'z) ** degree``."""

    degree: int = 2

    def __post_init__(self) -> None:
        if check_whole("degree", self.degree, 1) > 20:
            raise SSANOVAError(f"degree must be at most 20, not {self.degree}.")

    def matrix(self, left: Floats, right: Floats) -> Floats:
        return (1 + left @ right.T) ** self.degree

    def jet(self, knots: Floats, path: Sequence[Floats]) -> list[Floats]:
        inner, n = [knots @ each.T for each in path], self.degree
        factors = 1, n, n * (n - 1)
        return compose([f * (1 + inner[0]) ** max(n - k, 0) for k, f in enumerate(factors)], inner)
