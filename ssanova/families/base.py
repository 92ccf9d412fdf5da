"""What a likelihood must provide.

Arrays put the unit last: linear predictors ``eta`` have shape (k, units).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.errors import DataError, FormulaError, check_choice
from ssanova.frame.columns import Values


class Function(NamedTuple):
    """An unknown function, with its own coefficients and smoothing parameters.

    `terms` is the right side of its formula, or None for the model's own.
    """

    name: str = ""
    terms: str | None = None


class Derivatives(NamedTuple):
    """Each unit's deviance, and the log-likelihood's gradient and negative Hessian in ``eta``.

    The shapes are (units,), (k, units) and (k, k, units).
    """

    deviance: Floats
    score: Floats
    information: Floats


class Scale(NamedTuple):
    """An increasing map from where intervals are symmetric to where they are reported."""

    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


def _unchanged(values: Floats) -> Floats:
    return values


IDENTITY = Scale(_unchanged, np.ones_like)


def predictors(eta: Floats) -> tuple[Floats, Floats]:
    """Return the linear predictors themselves, with their Jacobian."""
    return eta, np.eye(len(eta))[:, :, None]


@dataclass(frozen=True)
class Quantity:
    """Something to predict, such as a risk.

    Attributes
    ----------
    label : str
        Its name on an axis.
    outcomes : tuple of str
        The name of each value that it has for a unit.
    scale : Scale
    link : callable
        Maps ``eta`` to the values before `scale`, of shape (outcomes, units), and to their
        Jacobian, of shape (outcomes, k, units).
    """

    label: str
    outcomes: tuple[str, ...] = ("",)
    scale: Scale = IDENTITY
    link: Callable[[Floats], tuple[Floats, Floats]] = predictors

    def at(self, eta: Floats) -> Floats:
        """Return the quantity's values."""
        return self.scale.inverse(self.link(eta)[0])


class Family(ABC):
    """A likelihood for one unit, in terms of one or more linear predictors.

    A subclass is found by its `name` as soon as it is defined. `bind` returns a copy that knows
    the response; the other methods are called on that copy.

    Attributes
    ----------
    name : str
        The name that ``family=`` takes.
    has_scale : bool
        Whether there is a dispersion to estimate; otherwise it is 1.
    quadratic : bool
        Whether the deviance is quadratic in ``eta``, so that one pass over the data is enough.
    perfect_deviance : float
        When every unit's deviance is below this, the fit separates the outcomes.
    response : str
        The response as the formula spells it.
    """

    name: ClassVar[str]
    has_scale: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False
    perfect_deviance: ClassVar[float] = 0.0
    _known: ClassVar[dict[str, type["Family"]]] = {}

    response: str = ""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            cls._known[cls.name] = cls

    @property
    def functions(self) -> tuple[Function, ...]:
        """The unknown functions."""
        return (Function(),)

    @property
    def feeds(self) -> tuple[int, ...]:
        """For each linear predictor, the number of the function that it is; they may repeat."""
        return tuple(range(len(self.functions)))

    @property
    def formulas(self) -> tuple[str, ...]:
        """The functions' own terms. They are needed before `bind`, to choose the rows."""
        return tuple(function.terms for function in self.functions if function.terms)

    @abstractmethod
    def bind(self, responses: Mapping[str, Values]) -> tuple[Self, Array]:
        """Check the responses; return a copy that knows them, and their encoding ``y``."""

    @abstractmethod
    def start(self, y: Array, weights: Floats) -> Floats:
        """Return a constant for each function, from which to start."""

    @abstractmethod
    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        """Differentiate each unit's log-likelihood, at unit weight and dispersion."""

    @abstractmethod
    def quantities(self) -> dict[str, Quantity]:
        """Return what ``which=`` may ask for: at least "mean" and "linear"."""

    def statistic(self, y: Array) -> Floats | None:
        """Return t, of shape (k, units), if the log-likelihood is ``t'eta - b(eta)``."""
        return None

    def observed(self, y: Array) -> Floats:
        """Return the responses in the form of the quantity "mean"."""
        return np.atleast_2d(y)

    def variance(self, eta: Floats) -> Floats:
        """Return the variance of each of the `observed` values, at unit dispersion."""
        return np.ones((1, eta.shape[1]))

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        """Return each unit's log-likelihood, given its variance weight and the dispersion."""
        return -0.5 * precision * self.derivatives(y, eta).deviance

    def describe(self, y: Array, frequency: Floats) -> dict[str, str]:
        """Return facts about the response for the top of the summary."""
        return {}


def resolve_family(family: Any) -> Family:
    """Return the family that a name, a class or an instance means."""
    if isinstance(family, type) and issubclass(family, Family):
        return family()
    if isinstance(family, Family):
        return family
    name = family.casefold() if isinstance(family, str) else family
    check_choice("family", name, Family._known)
    return Family._known[name]()


def single_response(family: Family, responses: Mapping[str, Values]) -> tuple[str, Values]:
    """Return the only response, or refuse several."""
    name, values = next(iter(responses.items()))
    if len(responses) > 1 or values.ndim > 1:
        raise FormulaError(
            f"The {family.name} family takes one response column, not {' and '.join(responses)}. "
            "Put arithmetic inside I()."
        )
    return name, values


def constant_response(name: str, value: str) -> DataError:
    """Return the error for a response that has one value."""
    return DataError(f"The response {name} is {value} in every row, so there is nothing to fit.")
