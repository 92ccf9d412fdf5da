"""What the fitter needs from a block of rows, and the dense way to provide it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.design.design import Design
from ssanova.design.variables import SHARES, Encoded, by_node, node_name
from ssanova.kernels import Basis, Local

LARGEST_SQUARE = 6000  # coordinates, over which a dense matrix may be formed
_BLOCK_BYTES = 1 << 21


class Rows(ABC):
    """A block of rows of a design matrix X, in some coordinates.

    Attributes
    ----------
    positions : dict
        For each basis, where the rows lie along it.
    """

    positions: dict[Basis, Array]

    @abstractmethod
    def times(self, coefficients: Floats) -> Floats:
        """Return X b, for one vector b or for each row of a matrix."""

    @abstractmethod
    def add_sums(self, total: Floats, weights: Floats) -> None:
        """Add X'w to `total`."""

    @abstractmethod
    def add_products(self, total: Floats, weights: Floats, other: Any) -> None:
        """Add X' diag(w) Z to `total`, Z being the other rows; if Z is X, one half M of M + M'."""

    @abstractmethod
    def quadratic(self, matrix: Floats, other: Any, symmetric: bool) -> Floats:
        """Return the diagonal of X M Z'; `symmetric` promises that Z is X and M is M'."""


def outer_products(roots: Sequence[Floats]) -> dict[tuple[int, int], Floats]:
    """Return the upper blocks of the matrix whose root has these blocks of rows."""
    pairs = combinations_with_replacement(range(len(roots)), 2)
    return {(j, k): roots[j] @ roots[k].T for j, k in pairs}


class Coordinates(ABC):
    """Coordinates in which a design's sums are cheap, and the map from features to them.

    Attributes
    ----------
    size : int
        The number of coordinates.
    block_rows, row_bytes : int
        How many rows to take at once, and the memory that each takes.
    row_cost : float
        The nanoseconds that a row's cross-products take, roughly.
    key : object
        Equal for two designs whose rows have the same coordinates.
    square : bool
        Whether variances are best found from a square matrix over the coordinates.
    """

    size: int
    block_rows: int
    row_bytes: int
    row_cost: float
    key: object
    square = False

    @abstractmethod
    def rows(self, encoded: Encoded, count: int) -> Rows:
        """Evaluate `count` rows."""

    def expand(self, coefficients: Floats) -> Floats:
        """Map the first axis from coefficients of features to those of coordinates."""
        return coefficients

    def contract(self, sums: Floats) -> Floats:
        """Map the first axis from sums over coordinates to sums over features."""
        return sums

    def locality(self, encoded: Encoded) -> Array | None:
        """Return small whole numbers, if sums are faster over rows in their order."""
        return None

    def empty_half(self) -> Floats:
        """Return zeros for `Rows.add_products` to add to, when the two sets of rows are one."""
        return np.zeros((self.size, self.size))

    def contract_half(self, products: Floats) -> Floats:
        """Map both axes of what `Rows.add_products` sums when the two sets of rows are one."""
        return products


@dataclass
class DenseRows(Rows):
    """The features themselves, one in each row of `matrix`."""

    matrix: Floats
    positions: dict[Basis, Array]

    def times(self, coefficients: Floats) -> Floats:
        return coefficients @ self.matrix

    def add_sums(self, total: Floats, weights: Floats) -> None:
        total += self.matrix @ weights

    def add_products(self, total: Floats, weights: Floats, other: DenseRows) -> None:
        low = weights.min()
        if other is not self or low < 0:
            total += (self.matrix * (weights / 2 if other is self else weights)) @ other.matrix.T
        elif low == weights.max():
            total += low / 2 * (self.matrix @ self.matrix.T)
        else:
            scaled = self.matrix * np.sqrt(weights / 2)
            total += scaled @ scaled.T  # NumPy sees the symmetry and calls syrk

    def quadratic(self, matrix: Floats, other: DenseRows, symmetric: bool) -> Floats:
        return np.einsum("ij,ij->j", self.matrix, matrix @ other.matrix)


class DenseCoordinates(Coordinates):
    """The features, or the combinations of them that the columns of `transform` give."""

    def __init__(self, design: Design, transform: Floats | None = None) -> None:
        self._design, self._transform, self.key = design, transform, self
        self.size = design.size
        self.row_bytes = 8 * max(design.size, 1)
        self.block_rows = max(1024, _BLOCK_BYTES // self.row_bytes)
        self.row_cost = dense_row_cost(design)
        self._counts: dict[Basis, int] = {}
        for term in design.terms:
            for basis, index in zip(term.bases, term.index, strict=True):
                self._counts[basis] = max(self._counts.get(basis, 0), int(index.max()) + 1)

    def rows(self, encoded: Encoded, count: int) -> DenseRows:
        rows = self._at_nodes(encoded, count) if SHARES in encoded else self._at(encoded, count)
        if self._transform is not None:
            rows.matrix = self._transform.T @ rows.matrix
        return rows

    def _at_nodes(self, encoded: Encoded, count: int) -> DenseRows:
        """Average the features over the nodes of each row's region, once for each region."""
        rows = self._at(next(by_node(encoded))[1], count)
        moving = [
            term
            for term in self._design.terms
            if any(node_name(name) in encoded for name in term.term.variables)
        ]
        if not moving:
            return rows
        names = {SHARES, *(name for term in moving for name in term.term.variables)}
        used = {key: encoded[key] for n in names for key in (n, node_name(n)) if key in encoded}
        keys = np.vstack([each.reshape(-1, count) for each in used.values()]).T.copy()
        texts = keys.view(f"V{keys[0].nbytes}").ravel()
        _, firsts, places = np.unique(texts, return_index=True, return_inverse=True)
        own = DenseCoordinates(Design.of(moving))
        nodes = by_node({key: values[..., firsts] for key, values in used.items()})
        total = sum(shares * own._at(at_node, len(firsts)).matrix for shares, at_node in nodes)
        rows.matrix[np.r_[tuple(term.columns for term in moving)]] = np.take(total, places, axis=1)
        return rows

    def _at(self, encoded: Encoded, count: int) -> DenseRows:
        located: dict[Basis, Local] = {}
        features: dict[Basis, Floats] = {}
        matrix = np.empty((self._design.size, count))
        for term in self._design.terms:
            factors = []
            for names, basis in zip(term.inputs, term.bases, strict=True):
                if basis not in located:
                    located[basis] = basis.local(*(encoded[name] for name in names))
                    features[basis] = basis.features(located[basis], self._counts[basis])
                factors.append(features[basis])
            product = matrix[term.columns]
            if not factors:
                product[:] = 1
                continue
            factors[0].take(term.index[0], axis=0, out=product, mode="clip")
            for factor, index in zip(factors[1:], term.index[1:], strict=True):
                product *= factor[index]
        return DenseRows(matrix, {basis: local.position for basis, local in located.items()})


def dense_row_cost(design: Design) -> float:
    """Estimate the nanoseconds that dense cross-products take for each row."""
    return 3 * design.size + design.size**2 / 35
