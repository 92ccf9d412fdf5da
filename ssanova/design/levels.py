"""Rows of a design with many random levels, of which each row touches only its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array

from ssanova.arrays import Array, Floats, Indices
from ssanova.design.coordinates import Coordinates, DenseCoordinates, DenseRows, Rows
from ssanova.design.design import Design, TermDesign
from ssanova.design.nesting import Nesting, grouping_of
from ssanova.design.variables import Encoded
from ssanova.kernels import Basis


class LevelTerm:
    """A random term, as the same few features repeated for each level of its `factor`.

    Attributes
    ----------
    features : TermDesign
        Those features.
    columns, places : ndarray of shape (levels, features)
        Where each coefficient is in the design, and among the term's own in its outer level.
    width : int
        The most coefficients that the term has in one outer level.
    """

    def __init__(self, term: TermDesign, nesting: Nesting) -> None:
        factor = grouping_of(term.term)
        assert factor
        self.factor, axis = factor, term.term.marginals.index(factor)
        self.basis, cells = term.bases[axis], term.index[axis] - 1
        # Within a subspace every level has the same features, in the same order.
        order = np.argsort(cells, kind="stable")
        self.columns = term.columns.start + order.reshape(len(factor.levels), -1)
        index = np.delete(term.index[:, cells == 0], axis, axis=0)
        others = [k for k in range(len(term.bases)) if k != axis]
        count = index.shape[1]
        self.features = TermDesign(
            replace(term.term, marginals=tuple(term.term.marginals[k] for k in others)),
            tuple(term.bases[k] for k in others),
            (replace(term.blocks[0], columns=slice(0, count), index=index),),
        )
        self.parents = nesting.parents[factor]
        order = np.argsort(self.parents, kind="stable")
        siblings = np.empty_like(order)
        parents = self.parents[order]
        siblings[order] = np.arange(len(order)) - parents.searchsorted(parents)
        self.places = siblings[:, None] * count + np.arange(count)
        self.width = int(self.places.max()) + 1


def level_terms(design: Design) -> list[LevelTerm]:
    """Return the terms of a design that are held level by level."""
    nesting = design.nesting
    return (
        [LevelTerm(each, nesting) for each in design.terms[len(design.kept.terms) :]]
        if nesting
        else []
    )


def level_slots(design: Design, count: int) -> Indices:
    """Return the design's columns in each of `count` outer levels, with -1 where one has fewer."""
    pieces = [np.empty((count, 0), dtype=np.intp)]
    for term in level_terms(design):
        pieces.append(np.full((count, term.width), -1))
        pieces[-1][term.parents[:, None], term.places] = term.columns
    return np.hstack(pieces)


@dataclass
class LevelRows(Rows):
    """Dense rows, and then for each row a few `values` in some `columns`.

    Attributes
    ----------
    places : ndarray
        Where those columns are among the `width` of the row's outer level.
    """

    dense: DenseRows
    values: Floats
    columns: Indices
    places: Indices
    width: int
    positions: dict[Basis, Array]

    @cached_property
    def _pattern(self) -> tuple[Indices, Indices]:
        used, inverse = np.unique(self.columns.T, return_inverse=True)
        return used, inverse.ravel().astype(np.int32)

    @property
    def used(self) -> Indices:
        """The columns that these rows touch."""
        return self._pattern[0]

    def weighted(self, weights: Floats | float) -> Any:
        """Return the sparse matrix Z' diag(w), with a row for each column that is `used`."""
        entries, count = self.values.shape
        starts = np.arange(count + 1, dtype=np.int32) * entries
        data = (self.values * weights).T.ravel()
        return csc_array((data, self._pattern[1], starts), (len(self.used), count))

    def compressed(self) -> Floats:
        """Return a row for each row: the dense features, then those of its own outer level."""
        size, count = self.dense.matrix.shape
        matrix = np.zeros((count, size + self.width))
        matrix[:, :size] = self.dense.matrix.T
        matrix[np.arange(count), size + self.places] = self.values
        return matrix

    def times(self, coefficients: Floats) -> Floats:
        result = self.dense.times(coefficients[..., : len(self.dense.matrix)])
        if coefficients.ndim == 1:
            return result + np.einsum("ji,ji->i", self.values, coefficients[self.columns])
        return result + (self.weighted(1.0).T @ coefficients.T[self.used]).T

    def add_sums(self, total: Floats, weights: Floats) -> None:
        self.dense.add_sums(total[: len(self.dense.matrix)], weights)
        sums = np.bincount(self._pattern[1], (self.values * weights).T.ravel(), len(self.used))
        total[self.used] += sums

    def add_products(self, total: Floats, weights: Floats, other: LevelRows) -> None:
        """Add the products of the dense parts; `LevelAccumulator` sums the rest."""
        self.dense.add_products(total, weights, other.dense)

    def quadratic(self, matrix: Floats, other: Any, symmetric: bool) -> Floats:
        raise NotImplementedError("no square matrix over all the levels is ever formed")


class LevelCoordinates(Coordinates):
    """The features themselves, with those of the `dense` terms and of one level made by `make`."""

    def __init__(
        self, design: Design, dense: DenseCoordinates, make: Callable[[Design], DenseCoordinates]
    ) -> None:
        self._dense, self._terms, self.key = dense, level_terms(design), self
        self._features = make(within := Design.of([term.features for term in self._terms]))
        self._spans = [term.columns for term in within.terms]
        self.size, self._width = design.size, sum(term.width for term in self._terms)
        self.row_bytes = dense.row_bytes + 28 * within.size
        self.row_cost = dense.row_cost + within.size * (20 + dense.size + self._width) / 2
        self.block_rows = max(256, (1 << 19) // (dense.size + self._width + 1))

    def empty_half(self) -> Floats:
        return self._dense.empty_half()

    def rows(self, encoded: Encoded, count: int) -> LevelRows:
        dense = self._dense.rows(encoded, count)
        own = self._features.rows(encoded, count)
        columns, places = np.empty((2, *own.matrix.shape), dtype=np.intp)
        positions, offset = dense.positions | own.positions, 0
        for term, span in zip(self._terms, self._spans, strict=True):
            positions[term.basis] = cells = term.factor.cells(encoded)
            own.matrix[span] *= cells >= 0  # a level that was not fitted has no effect
            columns[span], places[span] = term.columns[cells].T, offset + term.places[cells].T
            offset += term.width
        return LevelRows(dense, own.matrix, columns, places, self._width, positions)


def feature_coordinates(
    design: Design,
    make: Callable[[Design], DenseCoordinates] = DenseCoordinates,
    transform: Floats | None = None,
) -> Coordinates:
    """Return coordinates that are the features, or a `transform` of those that are dense."""
    dense = make(design.kept) if transform is None else DenseCoordinates(design.kept, transform)
    return LevelCoordinates(design, dense, make) if design.nesting else dense
