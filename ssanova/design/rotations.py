"""The map between a term's features and the products of its bases' local coordinates."""

from functools import reduce
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import khatri_rao
from scipy.sparse import diags_array

from ssanova.arrays import Floats
from ssanova.design.design import TermDesign

_BANDED = 60  # times a row's width: the coordinates beyond which only the band is multiplied


def by_width(term: TermDesign) -> list[int]:
    """Order a term's bases as their coordinates are multiplied: the widest varies fastest."""
    return sorted(range(len(term.bases)), key=lambda k: term.bases[k].width)


def coordinate_count(term: TermDesign) -> int:
    """Return the number of a term's coordinates."""
    return prod(len(basis.rotation) for basis in term.bases)


def own_stride(term: TermDesign) -> int:
    """Return how far apart to store the rows of a term's products with itself.

    Those of an interaction are a band, so its rows may overlap where they hold only zeros.
    """
    if len(term.bases) < 2:
        return coordinate_count(term)
    last = len(term.bases[by_width(term)[-1]].rotation)
    return min(coordinate_count(term), (_leading_reach(term) + 2) * last + 4)


def _leading_reach(term: TermDesign) -> int:
    """Return the furthest that a row's coordinates lie apart, in all the bases but the last."""
    reach = 0
    for k in by_width(term)[:-1]:
        reach = reach * len(term.bases[k].rotation) + term.bases[k].width - 1
    return reach


class Rotation:
    """A matrix R, with a row for each coordinate and a column for each feature."""

    def __init__(self, term: TermDesign) -> None:
        self._matrix = term.bases[0].rotation[:, term.index[0]] if term.bases else np.ones((1, 1))
        self._width = term.bases[0].width if term.bases else 1

    def expand(self, coefficients: Floats) -> Floats:
        """Return R times a vector or a matrix."""
        return self._matrix @ coefficients

    def contract(self, sums: Floats) -> Floats:
        """Return R' times a vector or a matrix."""
        return self._matrix.T @ sums

    def contract_own(self, stored: Floats) -> Floats:
        """Return R'MR, for M that is stored flat with its rows `own_stride` apart."""
        size = len(self._matrix)
        square = stored[: size**2].reshape(size, size)
        if size > _BANDED * self._width:
            offsets = range(1 - self._width, self._width)
            square = diags_array([square.diagonal(k) for k in offsets], offsets=offsets).tocsr()
        return self.contract(square @ self._matrix)


class ProductRotation(Rotation):
    """Each column is the Kronecker product of one of `_leading` and one of `_last`.

    Many features share a column of the last basis, so applying that first saves most of the work,
    and R is never formed.
    """

    def __init__(self, term: TermDesign) -> None:
        *others, last = by_width(term)
        self._stride = own_stride(term)
        self._reach = _leading_reach(term)
        self._leading = reduce(
            khatri_rao, (term.bases[k].rotation[:, term.index[k]] for k in others)
        )
        used, self._which = np.unique(term.index[last], return_inverse=True)
        self._last = term.bases[last].rotation[:, used]
        self._groups = [np.flatnonzero(self._which == j) for j in range(len(used))]

    def expand(self, coefficients: Floats) -> Floats:
        if coefficients.ndim == 1:
            return ((self._leading * coefficients) @ self._last[:, self._which].T).ravel()
        partial = np.stack([self._leading[:, own] @ coefficients[own] for own in self._groups], 1)
        return (self._last @ partial).reshape(len(self._leading) * len(self._last), -1)

    def contract(self, sums: Floats) -> Floats:
        if sums.ndim == 1:
            partial = sums.reshape(len(self._leading), -1) @ self._last
            return np.einsum("ik,ik->k", self._leading, partial[:, self._which])
        partial = self._last.T @ sums.reshape(len(self._leading), len(self._last), -1)
        result = np.empty((len(self._which), sums.shape[1]))
        for j, own in enumerate(self._groups):
            result[own] = self._leading[:, own].T @ partial[:, j]
        return result

    def contract_own(self, stored: Floats) -> Floats:
        count = len(self._leading)
        size = len(self._last)
        stride = self._stride
        strides = stored.itemsize * np.array([size * stride, size, stride, 1])
        blocks = as_strided(stored, (count, count, size, size), strides)
        apart = np.arange(count) - np.arange(count)[:, None]
        rows, columns = np.nonzero((apart >= 0) & (apart <= self._reach))
        inner = self._last.T @ blocks[rows, columns] @ self._last
        left, right = self._leading[rows], self._leading[columns]
        result = np.empty((len(self._which),) * 2)
        for j, own in enumerate(self._groups):
            result[own] = left[:, own].T @ (inner[:, j].take(self._which, axis=1) * right)
        return result


def rotation_of(term: TermDesign) -> Rotation:
    """Return the rotation of the kind that suits a term."""
    return ProductRotation(term) if len(term.bases) > 1 else Rotation(term)
