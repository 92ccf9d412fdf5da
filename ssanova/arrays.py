"""Array aliases for annotations, and a few operations that NumPy lacks."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def add(left: Any, right: Any) -> Any:
    """Add numbers, arrays, or matching tuples, lists and dicts of them."""
    if isinstance(left, tuple | list):
        return getattr(left, "_make", type(left))(map(add, left, right, strict=True))
    if isinstance(left, dict):
        return left | {key: add(left[key], v) if key in left else v for key, v in right.items()}
    return left + right


def cells_of(codes: Iterable[Array], count: int) -> Indices:
    """Return each row's combination of values, numbered in order of appearance."""
    cells = np.zeros(count, dtype=np.intp)
    for values in codes:
        own, distinct = pd.factorize(values, use_na_sentinel=False)
        cells = pd.factorize(cells * len(distinct) + own)[0] if cells.any() else own
    return cells


def ranks_of(keys: Iterable[Array], count: int) -> Indices:
    """Return each row's combination of values, numbered in sorted order, the first key slowest."""
    ranks = np.zeros(count, dtype=np.intp)
    for values in keys:
        distinct, own = np.unique(values, return_inverse=True)
        if ranks.any():
            distinct, own = np.unique(ranks * len(distinct) + own, return_inverse=True)
        ranks = own
        if len(distinct) == count:  # no tie is left to break
            break
    return ranks


def extreme_rows(cells: Indices, values: Array) -> Indices:
    """Return a row with the least value in each cell, then one with the greatest."""
    if not cells.any():
        return np.array([values.argmin(), values.argmax()])
    rows = np.empty((2, cells.max() + 1), dtype=np.intp)
    for found, keep, start in zip(rows, (np.minimum, np.maximum), (np.inf, -np.inf), strict=True):
        ends = np.full(len(found), start)
        keep.at(ends, cells, values := np.asarray(values, dtype=float))
        attained = np.flatnonzero(values == ends[cells])
        found[cells[attained]] = attained
    return rows.ravel()


# These take any leading axes as a stack of separate cases.


def times(matrix: Floats, vector: Floats) -> Floats:
    """Multiply a vector by a matrix."""
    return matrix @ vector if vector.ndim == 1 else (matrix @ vector[..., None])[..., 0]


def diagonal(matrix: Floats) -> Floats:
    """Return a matrix's diagonal."""
    return matrix.diagonal(0, -2, -1)


def plus_diagonal(matrix: Floats, vector: Floats) -> Floats:
    """Add a vector to the diagonal of a matrix that the caller has just made, in place."""
    np.einsum("...ii->...i", matrix)[...] += vector
    return matrix
