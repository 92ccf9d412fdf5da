"""What a family can predict, and the scales on which intervals are formed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ssanova.arrays import Floats

Link = Callable[[Floats], tuple[Floats, Floats]]


class Scale(NamedTuple):
    """An increasing map, `inverse`, from where intervals are symmetric to where they are shown."""

    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    forward: Callable[[Floats], Floats]


def _unchanged(values: Floats) -> Floats:
    return values


def _exponential(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(values)


def _hyperbolic_slope(values: Floats) -> Floats:
    return 1 - np.tanh(values) ** 2


def logistic_density(eta: Floats) -> Floats:
    """Return p (1 - p) at the log odds of p."""
    return expit(eta) * expit(-eta)


IDENTITY = Scale(_unchanged, np.ones_like, _unchanged)
EXPONENTIAL = Scale(_exponential, _exponential, np.log)
FISHER = Scale(np.tanh, _hyperbolic_slope, np.arctanh)
LOGISTIC = Scale(expit, logistic_density, logit)


@dataclass(frozen=True)
class Pick:
    """The link that returns the linear predictors with these numbers, or all of them.

    With `below`, each is subtracted from the first, and the first is left as it is.
    """

    rows: Sequence[int] | None = None
    below: bool = False

    def __call__(self, eta: Floats) -> tuple[Floats, Floats]:
        """Return the values and their Jacobian."""
        jacobian = np.eye(len(eta))
        rows = slice(None) if self.rows is None else list(self.rows)
        if self.below:
            jacobian[1:] = jacobian[0] - jacobian[1:]
        return jacobian @ eta if self.below else eta[rows], jacobian[rows, :, None]


@dataclass(frozen=True)
class Quantity:
    """Something to predict, such as a risk.

    Attributes
    ----------
    label : str
        Its name on an axis.
    outcomes : tuple of str
        The name of each value that it has for a row.
    scale : Scale
    link : callable
        Maps ``eta`` to the values before `scale`, of shape (outcomes, units), and to their
        Jacobian, of shape (outcomes, k, units). A unit of several rows has each row's in turn.
    ratio : str
        The name of the exponential of a difference of those values, if it has a meaning.
    """

    label: str
    outcomes: tuple[str, ...] = ("",)
    scale: Scale = IDENTITY
    link: Link = Pick()
    ratio: str = ""

    @property
    def link_label(self) -> str:
        """The name of the values before `scale`."""
        return {LOGISTIC: "logit ", EXPONENTIAL: "log "}.get(self.scale, "") + self.label

    def at(self, eta: Floats) -> Floats:
        """Return the quantity's values."""
        return self.scale.inverse(self.link(eta)[0])
