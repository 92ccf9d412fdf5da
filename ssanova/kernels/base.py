"""What a marginal space must provide."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Mask
from ssanova.errors import FormulaError, listing, unknown
from ssanova.frame.coding import Coding, Labels
from ssanova.kernels.basis import Basis, Part


@dataclass(frozen=True)
class Covariate:
    """One argument of a term, on the rows that are fitted.

    Attributes
    ----------
    values : ndarray
        Encoded values; a matrix such as ``poly(x, 2)`` has one row of the table per column.
    frequency : ndarray or None
        How many observations each row stands for.
    uniform : bool
        Whether side conditions average over the domain, and not over the data.
    """

    name: str
    coding: Coding
    values: Array
    frequency: Floats | None
    uniform: bool


class Dial(NamedTuple):
    """An option that the criterion sets: to one of `choices` or, if given, within `limits`.

    The first choice is where the search starts.
    """

    name: str
    choices: tuple[float, ...]
    limits: tuple[float, float] | None = None


class Marginal(ABC):
    """A reproducing-kernel space on the arguments of one factor, less the constants.

    A subclass is found by its `keyword` as soon as it is defined. Its constructor takes the
    label and the covariates; its keyword-only parameters are the options of the formula.
    A saved model keeps only the attributes in `_saved`, which `covers` and `check` must manage on.

    Attributes
    ----------
    random : bool
        Whether it is a random effect, which the population curve leaves out.
    variables : tuple of str
        The names of the covariates.
    parts : tuple of Part
        The pieces of the space.
    note : str
        Anything that the summary should say about the space.
    joint : bool
        Whether a dot as its argument stands for all the remaining columns at once.
    dial : Dial or None
        The option that is to be estimated. Then `turned` must be defined.
    breadth : int
        How many times the features of a curve a first fit should have.
    """

    keyword: ClassVar[str]
    random: ClassVar[bool] = False
    joint: ClassVar[bool] = False
    _saved: ClassVar[tuple[str, ...]] = ("label", "variables", "parts", "note")
    _known: ClassVar[list[type[Marginal]]] = []

    parts: tuple[Part, ...]
    note: str = ""
    dial: Dial | None = None
    breadth: int = 1

    def __init_subclass__(cls) -> None:
        archived(cls)
        if "keyword" in vars(cls):
            cls._known.append(cls)

    def __init__(self, label: str, covariates: Sequence[Covariate]) -> None:
        self.label = label
        self.variables = tuple(covariate.name for covariate in covariates)

    @classmethod
    @abstractmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        """Tell whether the space is defined on this number and kind of covariates."""

    @classmethod
    def fold(cls, values: Array, low: float, options: Mapping[str, Any]) -> Array:
        """Move values, of which none is below `low`, onto the least that mean the same."""
        return values

    @abstractmethod
    def basis(self, size: int) -> Basis:
        """Return a basis of about `size` features, or all of them if the space is finite."""

    def basis_alone(self, size: int) -> Basis:
        """Return a basis for a main effect, which need not suit products with other features."""
        return self.basis(size)

    def basis_at(self, *values: Array) -> Basis:
        """Return a basis that holds the representers of these values."""
        return self.basis(self.size_for(len(values[0])))

    def turned(self, value: float) -> Marginal:
        """Return the same space with its `dial` at this value."""
        raise NotImplementedError

    @property
    def period(self) -> float | None:
        """The distance after which the functions of one number repeat, if they do."""
        return None

    @property
    def rough(self) -> bool:
        """Whether the variances may fall so slowly that no basis of modest size holds them all."""
        return False

    @property
    def smoothness(self) -> float:
        """Derivatives of lower order than this exist, except perhaps at the knots."""
        return np.inf

    def size_for(self, features: int) -> int:
        """Return the size of a basis whose first `features` are accurate; 0 if any will do."""
        return 0

    def covers(self, *values: Array) -> Mask | None:
        """Mark the values within the domain, or return None if all values always are."""
        return None

    def check(self, *values: Array) -> str:
        """Refuse values at which nothing can be predicted, or describe any extrapolation."""
        return ""


class Parametric(Marginal):
    """A small unpenalised space, whose coefficients are reported in the user's terms."""

    @property
    @abstractmethod
    def coefficient_names(self) -> list[str]:
        """The names of the user's columns."""

    @abstractmethod
    def expansion(self) -> Floats:
        """Express each feature (a column) by the constant and the user's columns (the rows)."""


def is_labelled(covariate: Covariate) -> bool:
    """Tell whether a covariate holds labels."""
    return isinstance(covariate.coding, Labels)


def is_number(covariate: Covariate) -> bool:
    """Tell whether a covariate is one column of numbers, dates or durations."""
    return not is_labelled(covariate) and covariate.values.ndim == 1


def check_cap(label: str, k: Any) -> int:
    """Return the option ``k``, the most degrees of freedom that a term may have."""
    if k is not None and not (isinstance(k, int | float | np.integer) and k >= 2 and k % 1 == 0):
        raise FormulaError(f"In {label}: k must be a whole number of at least 2, not {k!r}.")
    return sys.maxsize if k is None else int(k)


def choose_order(
    label: str, m: Any, orders: Sequence[int], distinct: float
) -> tuple[int, Dial | None]:
    """Read the option ``m``. If it is "auto", start from the first of the orders."""
    if isinstance(m, str) and m == "auto":
        return orders[0], Dial("m", tuple(orders)) if distinct > max(orders) else None
    if not isinstance(m, int | float | np.integer) or m not in orders:
        raise FormulaError(f"In {label}: m must be {listing(sorted(orders))} or 'auto', not {m!r}.")
    return int(m), None


def keywords() -> dict[str, bool]:
    """Return the calls that make a term in a formula, and whether each is `joint`."""
    return {space.keyword: space.joint for space in Marginal._known}


def find_marginal(
    keyword: str, label: str, covariates: Sequence[Covariate], options: Sequence[str]
) -> Any:
    """Return the class that a call such as ``s(x, k=5)`` means, after checking its options."""
    for space in Marginal._known:
        if space.keyword == keyword and space.accepts(covariates):
            for option in options:
                if option not in _options(space):
                    raise FormulaError(f"In {label}: " + unknown("option", option, _options(space)))
            return space
    shown = covariates if len(covariates) < 5 else [c for c in covariates if not is_number(c)][:5]
    kinds = " and ".join(f"{each.name} ({_kind(each)})" for each in shown or covariates[:5])
    raise FormulaError(
        f"{keyword}() is not defined on {kinds}. Use lin(x) or s(x) for one column of numbers, "
        "s(x, z) for several, C(g) or s(g) for one of labels, and * to join terms. A dot leaves "
        "out the columns that have terms of their own, as in rbf(.) + g."
    )


def _kind(covariate: Covariate) -> str:
    if is_labelled(covariate):
        return "labels"
    return "a matrix" if covariate.values.ndim > 1 else "numbers"


@cache
def _options(space: type) -> list[str]:
    parameters = inspect.signature(space).parameters.values()
    return [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
