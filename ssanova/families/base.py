"""What a likelihood must provide.

Arrays put the unit last: linear predictors ``eta`` have shape (k, units).
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Array, Floats
from ssanova.design.batches import Batch
from ssanova.design.terms import INTERCEPT
from ssanova.design.variables import Columns, Encoded
from ssanova.errors import SSANOVAError, check_choice
from ssanova.families.quantities import Quantity, Scale

_BLOCK_NUMBERS = 1 << 19


@archived
class Function(NamedTuple):
    """An unknown function, with its own coefficients and smoothing parameters.

    `terms` is the right side of its formula, or None for the model's own. A family's extra
    parameter, such as a shape, is a function whose terms are "1".
    """

    name: str = ""
    terms: str | None = None

    @property
    def constant(self) -> bool:
        """Whether the function is a single parameter."""
        return self.terms == "1"

    def qualify(self, label: str) -> str:
        """Return the name of one of the function's terms or coefficients."""
        if self.constant and label == INTERCEPT:
            return self.name
        return f"{self.name}: {label}" if self.name else label


class Derivatives(NamedTuple):
    """A likelihood near ``eta``, for each unit.

    Attributes
    ----------
    deviance : ndarray of shape (units,)
        Minus twice the log-likelihood, less anything that does not depend on ``eta``.
    score : ndarray of shape (k, units)
        The log-likelihood's gradient.
    information : ndarray of shape (k, k, units)
        Minus its Hessian, or the expectation of that.
    mistakes : int or ndarray
        For each outcome, how many units ``eta`` classifies wrongly; 0 means separation.
    """

    deviance: Floats
    score: Floats
    information: Floats
    mistakes: Any = 1


class Response(NamedTuple):
    """A checked response: the family that knows it, and its encoding, with the row last.

    `precision` multiplies the variance weights, and a row where it is 0 is dropped.
    """

    family: Family
    y: Array
    precision: Floats | None = None


class Family(ABC):
    """A likelihood for one unit, in terms of one or more linear predictors.

    A subclass is found by its `name` as soon as it is defined. `bind` returns a copy that knows
    the response; most other methods are called on that copy.

    Attributes
    ----------
    name : str
        The name that ``family=`` takes.
    link : str
        The link, as statsmodels names it.
    has_trials : bool
        Whether the variance weights are numbers of trials, which have no default.
    bounded : bool
        Whether the mean is a probability.
    has_cdf : bool
        Whether the response is one number, with a `cdf`.
    has_scale : bool
        Whether there is a dispersion to estimate; otherwise it is 1.
    has_shape : bool
        Whether the last function is one parameter of spread, which is orthogonal to the mean.
    quadratic : bool
        Whether the deviance is quadratic in ``eta``, so that one pass over the data is enough.
    canonical : bool
        Whether the log-likelihood is ``t'eta - b(eta)``, as GACV needs, with no dispersion.
    labelled, partial : bool
        Whether responses are read as labels, and whether some of a unit's may be missing.
    stacks : bool
        Whether `derivatives` takes several responses at once, along an axis before the units'.
    needs_intercept : bool
        Whether the formula keeps its intercept whatever it says.
    symmetric : bool
        Whether adding one function to all of the functions changes nothing.
    units : str
        What the components are measured in, if not the response's own units.
    compared : str
        The quantity on whose link scale contrasts and ratios are taken by default.
    wider : str
        What to fit if the responses vary more than the family allows, as they may.
    degeneracy : str
        Why these responses can have no finite estimate, if that is known.
    """

    name: ClassVar[str]
    link: ClassVar[str] = ""
    has_trials: ClassVar[bool] = False
    bounded: ClassVar[bool] = False
    has_cdf: ClassVar[bool] = False
    has_scale: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False
    canonical: ClassVar[bool] = False
    labelled: ClassVar[bool] = False
    partial: ClassVar[bool] = False
    stacks: ClassVar[bool] = False
    needs_intercept: ClassVar[bool] = False
    _known: ClassVar[dict[str, type[Family]]] = {}

    has_shape: bool = False
    symmetric: bool = False
    units: str = ""
    compared: str = "mean"
    wider: str = ""
    degeneracy: str = ""

    def __init_subclass__(cls) -> None:
        archived(cls)
        if "name" in vars(cls):
            cls._known[cls.name] = cls
        if "derivatives" in vars(cls):
            cls.stacks = vars(cls).get("stacks", False)  # a promise about one's own code

    @classmethod
    def like(cls, other: Any) -> Self:
        """Return the counterpart of a statsmodels family."""
        return cls()

    # The structure of the model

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

    # Units of several rows

    @property
    def columns(self) -> tuple[str, ...]:
        """The label columns that group rows into units."""
        return ()

    def arrange(self, count: int, columns: Columns, encoded: Encoded) -> list[Batch]:
        """Group rows into units. Without `columns`, each row stands for a typical unit."""
        return [Batch.of_rows(count, self.feeds)]

    def within(self, pattern: tuple[int, ...]) -> Family:
        """Return the likelihood of the units in a batch with this pattern."""
        return self

    def block_size(self, most: int) -> int:
        """Return how many units to take at once."""
        return min(most, max(16, _BLOCK_NUMBERS // self._numbers_per_unit))

    @property
    def _numbers_per_unit(self) -> int:
        return len(self.feeds) ** 2

    # The likelihood

    @abstractmethod
    def bind(self, responses: Columns, columns: Columns) -> Response:
        """Check and encode the responses, given the label columns that the family asked for."""

    @abstractmethod
    def start(self, y: Array, weights: Floats) -> Floats:
        """Return a constant for each function, from which to start."""

    @abstractmethod
    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        """Differentiate each unit's log-likelihood, at unit weight and dispersion."""

    def statistic(self, y: Array, eta: Floats) -> Floats:
        """Return t, of shape (k, units), if the family is `canonical`."""
        return np.atleast_2d(y)

    def curvature(self, eta: Floats, found: Derivatives) -> Floats:
        """Return the observed information, kept positive, if `found` has only the expected."""
        return found.information

    def with_hessian(self) -> Self:
        """Return the family whose information is all observed, if it `has_shape`."""
        return self

    def deviances(self, y: Array, eta: Floats) -> Floats:
        """Return each unit's deviance as it is reported: zero for a perfect fit."""
        return self.derivatives(y, eta).deviance

    def log_likelihoods(self, y: Array, eta: Floats, precision: Floats, scale: float) -> Floats:
        """Return each unit's log-likelihood, given its variance weight and the dispersion."""
        return -0.5 * precision * self.derivatives(y, eta).deviance

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        """Simulate ``y``."""
        raise SSANOVAError(f"The {self.name} family does not define how to simulate.")

    def sorting_keys(self, y: Array) -> Array:
        """Return the responses in a form that does not depend on the order of their classes."""
        return y

    def check_drawable(self, precision: Floats) -> None:
        """Refuse variance weights that no distribution of the family has."""
        if not (self.has_scale or self.has_trials or (precision == 1).all()):
            raise SSANOVAError(
                f"A {self.name} response has the variance that its mean implies, so new ones "
                "cannot follow var_weights. Use freq_weights, or an offset for exposure."
            )

    def cdf(self, y: Floats, eta: Floats, precision: Floats, scale: float) -> Floats:
        """Return the distribution function, if the family `has_cdf`."""
        raise NotImplementedError

    def step(self, precision: Floats) -> Floats | None:
        """Return the distance between a discrete response's values."""
        return None

    def divergence(self, target: Floats, eta: Floats) -> Derivatives:
        """Differentiate twice the Kullback-Leibler divergence of ``eta`` from the `target`.

        The default serves any deviance that is linear in y, apart from terms without ``eta``.
        """
        mean = self.quantities()["mean"].at(target)[0]
        found = self.derivatives(mean, eta)
        return found._replace(deviance=found.deviance - self.derivatives(mean, target).deviance)

    # Reports

    @abstractmethod
    def quantities(self) -> dict[str, Quantity]:
        """Return what ``which=`` may ask for: at least "mean" and "linear"."""

    def observed(self, y: Array) -> Floats:
        """Return the responses in the form of the quantity "mean"."""
        return np.atleast_2d(y)

    def variance(self, eta: Floats) -> Floats:
        """Return the variance of each of the `observed` values, at unit dispersion."""
        return np.ones((1, eta.shape[1]))

    def decode(self, y: Array, precision: Floats) -> dict[str, Any]:
        """Return the response columns that ``y`` encodes."""
        raise SSANOVAError(f"The {self.name} family does not define how to simulate.")

    def parameters(self, names: list[str], matrix: Floats) -> tuple[list[str], Floats]:
        """Rename or recombine the parameters, which are rows of a map from the coefficients."""
        return names, matrix

    @property
    def scales(self) -> dict[str, Scale]:
        """The parameters that are reported on a scale of their own, and not tested against 0."""
        return {}

    def describe(self, y: Array, weights: Floats) -> dict[str, str]:
        """Return facts about the response for the top of the summary."""
        return {}

    @property
    def notes(self) -> list[str]:
        """What a reader of the summary must know in order to interpret the coefficients."""
        return []


def resolve_family(family: Any) -> Family:
    """Return the family that a name, a class, an instance or a statsmodels family means."""
    family = family() if isinstance(family, type) else family
    if isinstance(family, Family):
        return family
    if type(family).__module__.startswith("statsmodels"):
        return _from_statsmodels(family)
    name = family.casefold() if isinstance(family, str) else family
    check_choice("family", name, Family._known)
    return Family._known[name]()


def _from_statsmodels(family: Any) -> Family:
    counterparts = {kind.__name__: kind for kind in Family._known.values() if kind.link}
    name = type(family).__name__
    link = type(getattr(family, "link", None)).__name__
    check_choice("family", name, counterparts)
    if link.casefold() != counterparts[name].link.casefold():
        raise SSANOVAError(
            f"The {link} link is not supported for the {name} family. Use family="
            f"{counterparts[name].name!r}, which has the {counterparts[name].link} link."
        )
    return counterparts[name].like(family)
