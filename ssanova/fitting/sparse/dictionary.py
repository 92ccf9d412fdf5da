"""The columns among which a path selects."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property

import numpy as np

from ssanova.arrays import Floats, Indices


class Dictionary(ABC):
    """Numbered groups of numbered columns, each group with a weight in the penalty.

    Attributes
    ----------
    size : float
        The number of columns.
    forced : ndarray
        The groups of weight 0, which are always in the model.
    positive : bool
        Whether coefficients must not be negative.
    """

    size: float
    forced: Indices
    positive: bool = False

    @abstractmethod
    def columns(self, numbers: Indices, rows: Indices | None = None) -> Floats:
        """Return these columns, one in each row of the result, at all the rows or at some."""

    @abstractmethod
    def members(self, groups: Indices) -> tuple[Indices, Indices]:
        """Return the groups' columns, and how many each has."""

    @abstractmethod
    def weights_of(self, groups: Indices) -> Floats:
        """Return the groups' weights."""

    @abstractmethod
    def screen(
        self, residuals: Floats, least: float, known: Indices, most: int
    ) -> tuple[Indices, Floats]:
        """Return the `most` groups not `known` whose scores are highest above `least`, and those.

        A score is the norm of the group's products with the rows of `residuals`, over its weight.
        """

    def steepest(self, residuals: Floats, used: Indices, shares: Floats) -> float:
        """Return the largest score of a standardised column, among the groups next to enter."""
        columns = self.columns(self.members(self.screen(residuals, 0.0, used, 5)[0])[0])
        spreads = np.sqrt(columns**2 @ shares).clip(1e-300)
        return float((np.abs(residuals @ columns.T) / spreads).max(initial=0))

    def candidates(self, most: int) -> Indices | None:
        """Return all the groups that can be used, unless there are more than `most` columns."""
        return None


class Matrix(Dictionary):
    """Columns that are held whole.

    Parameters
    ----------
    values : ndarray of shape (columns, rows)
    sizes : ndarray, optional
        The number of columns in each group, in order. The default is one.
    weights : ndarray, optional
        The default is 1. A group of infinite weight is never used.
    positive : bool
    """

    def __init__(
        self,
        values: Floats,
        sizes: Indices | None = None,
        weights: Floats | None = None,
        positive: bool = False,
    ) -> None:
        self.values, self.size, self.positive = values, len(values), positive
        self.sizes = np.ones(len(values), dtype=np.intp) if sizes is None else sizes
        self.starts = self.sizes.cumsum() - self.sizes
        self.weights = np.ones(len(self.sizes)) if weights is None else weights

    def weighted(self, weights: Floats) -> Matrix:
        """Return the same groups with other weights."""
        other = copy(self)
        other.weights = weights
        return other

    @property
    def forced(self) -> Indices:  # type: ignore[override]
        return np.flatnonzero(self.weights == 0)

    @cached_property
    def owners(self) -> Indices:
        """The group of each column."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def columns(self, numbers: Indices, rows: Indices | None = None) -> Floats:
        if rows is not None:
            return self.values[numbers[:, None], rows]
        whole = len(numbers) == self.size and (numbers[1:] > numbers[:-1]).all()
        return self.values if whole else self.values[numbers]

    def members(self, groups: Indices) -> tuple[Indices, Indices]:
        sizes = self.sizes[groups]
        if len(self.sizes) == self.size:
            return groups, sizes
        shifts = self.starts[groups] - (sizes.cumsum() - sizes)
        return np.arange(sizes.sum()) + shifts.repeat(sizes), sizes

    def weights_of(self, groups: Indices) -> Floats:
        return self.weights[groups]

    def candidates(self, most: int) -> Indices | None:
        usable = np.flatnonzero(np.isfinite(self.weights))
        return usable if self.sizes[usable].sum() <= most else None

    def norms(self, residuals: Floats) -> Floats:
        """Return the norm of each group's products with the rows of `residuals`."""
        products = residuals @ self.values.T
        squares = (products.clip(0) if self.positive else products) ** 2
        return np.sqrt(np.bincount(self.owners, squares.sum(axis=0), len(self.sizes)))

    def screen(
        self, residuals: Floats, least: float, known: Indices, most: int
    ) -> tuple[Indices, Floats]:
        scores = self.norms(residuals) / np.where(self.weights > 0, self.weights, np.inf)
        scores[known] = 0
        found = np.flatnonzero(scores > least)
        found = found[np.argsort(-scores[found], kind="stable")[:most]]
        return found, scores[found]

    def twins(self) -> dict[int, int]:
        """Map each group that has the kernel of an earlier one, of no more weight, to the first."""
        probes = np.random.default_rng(0).normal(size=(2, 1, self.values.shape[1]))
        first, second = map(self.norms, probes)
        order = np.argsort(first)
        apart = [np.abs(np.diff(each[order])) > 1e-8 * each[order[1:]] for each in (first, second)]
        distinct = np.append(True, apart[0] | apart[1])
        twins: dict[int, int] = {}
        for run in np.split(order, np.flatnonzero(distinct)[1:]) if not distinct.all() else ():
            kept, *others = sorted(run.tolist(), key=lambda group: (self.weights[group], group))
            twins |= dict.fromkeys(others, kept)
        return twins
