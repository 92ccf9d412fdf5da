"""What a path of solutions provides."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, Indices


class Step(NamedTuple):
    """The solution at one penalty.

    Attributes
    ----------
    free : ndarray
        The constants.
    columns : ndarray
        The numbers of the columns in use.
    coefficients : ndarray of shape (columns, functions)
    deviance : float
        Its mean over the rows.
    separated : bool
        Whether the fit classifies every row correctly.
    """

    penalty: float
    free: Floats
    columns: Indices
    coefficients: Floats
    deviance: float
    separated: bool = False
    converged: bool = True


class Path(ABC):
    """Solves at one penalty after another, each from the last solution.

    Attributes
    ----------
    promising : float
        A penalty that is known to fit well, however poor the steps before it.
    """

    promising = np.inf

    @abstractmethod
    def largest(self) -> float:
        """Return the least penalty that keeps out every penalised column. Call it first."""

    @abstractmethod
    def at(self, penalty: float) -> Step:
        """Move to the solution at this penalty."""

    def prospect(self) -> float:
        """Return roughly how far a column not yet in use could lower -2 log likelihood."""
        return 0.0

    def influence(self, step: Step) -> Floats:
        """Return the degrees of freedom of each column of the latest step."""
        return np.ones(len(step.columns))

    def optimism(self, edf: float) -> float:
        """Return what GACV adds to the latest step's mean loss, given its degrees of freedom."""
        raise NotImplementedError


class Mapped(Path):
    """A path that is solved in other coordinates. A subclass maps its steps back."""

    _inner: Path

    def largest(self) -> float:
        return self._inner.largest()

    def prospect(self) -> float:
        return self._inner.prospect()

    def influence(self, step: Step) -> Floats:
        return self._inner.influence(step)

    def optimism(self, edf: float) -> float:
        return self._inner.optimism(edf)


class Rescaled(Mapped):
    """A path on columns that were multiplied by `scales`."""

    def __init__(self, inner: Path, scales: Floats, promising: float) -> None:
        self._inner, self._scales, self.promising = inner, scales, promising

    def at(self, penalty: float) -> Step:
        step = self._inner.at(penalty)
        return step._replace(coefficients=step.coefficients * self._scales[step.columns, None])
