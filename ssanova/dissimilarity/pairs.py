"""Read dissimilarities from a square table or a list of pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
lazy from scipy.sparse import csgraph

from ssanova.archive import archived
from ssanova.arrays import Floats, Indices, Mask
from ssanova.errors import DataError, listing
from ssanova.frame.columns import as_numbers, label_text, read, read_labels
from ssanova.frame.table import Table
from ssanova.frame.text import tidy

MOST_OBJECTS = 5000


@archived
@dataclass(frozen=True, eq=False)
class Pairs:
    """Squared distances between `count` numbered objects, with their weights."""

    count: int
    first: Indices
    second: Indices
    values: Floats
    weights: Floats

    def keeping(self, kept: Mask) -> Self:
        """Return some of the pairs."""
        ends = self.first[kept], self.second[kept]
        return type(self)(self.count, *ends, self.values[kept], self.weights[kept])

    def renumbered(self, numbers: Indices) -> Self:
        """Give the objects these numbers, and sort the pairs by them."""
        first, second = np.sort([numbers[self.first], numbers[self.second]], axis=0)
        order = np.lexsort([self.weights, self.values, first * self.count + second])
        return type(self)(
            self.count, first[order], second[order], self.values[order], self.weights[order]
        )

    def graph(self, entries: Floats) -> sparse.coo_array:
        """Return the matrix with an entry for each pair, on one side of the diagonal."""
        return sparse.coo_array((entries, (self.first, self.second)), shape=(self.count,) * 2)

    def spanning(self, order: Indices) -> Mask:
        """Mark the pairs of a tree that joins the objects, preferring those early in `order`."""
        keys = self.first[order] * self.count + self.second[order]
        distinct = order[np.unique(keys, return_index=True)[1]]
        ranks = order.argsort()
        places = self.first[distinct].astype(np.int32), self.second[distinct].astype(np.int32)
        graph = sparse.csr_array((ranks[distinct] + 1.0, places), shape=(self.count,) * 2)
        tree = np.zeros(len(order), dtype=bool)
        tree[order[csgraph.minimum_spanning_tree(graph).data.astype(np.intp) - 1]] = True
        return tree

    def squares_in(self, coordinates: Floats) -> Floats:
        """Return the pairs' squared distances in some coordinates."""
        gram = coordinates @ coordinates.T
        norms = gram.diagonal()
        return norms[self.first] + norms[self.second] - 2 * gram[self.first, self.second]


def as_frame(given: Any) -> pd.DataFrame:
    """Return any table, array or list of rows as a DataFrame. A Series is one row."""
    if isinstance(given, pd.Series):
        return given.reset_index() if given.index.nlevels == 2 else given.to_frame().T
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, Mapping) and all(isinstance(key, tuple) for key in given):
        given = [(*key, value) for key, value in given.items()]
    if isinstance(given, np.ndarray | list | tuple):
        try:
            return pd.DataFrame(np.atleast_2d(given) if isinstance(given, np.ndarray) else given)
        except (TypeError, ValueError) as error:
            raise DataError(
                f"Dissimilarities must be a table or a list of pairs: {error}"
            ) from None
    table = Table(given)
    return pd.DataFrame({name: table[name] for name in table.names})


def numbers_of(frame: pd.DataFrame, squared: bool = True) -> Floats:
    """Return a table's entries, squared unless they are already. They may be missing."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in frame.dtypes):
        values = frame.to_numpy(dtype=float)
    else:
        columns = [as_numbers(read(column, str(name)), str(name)) for name, column in frame.items()]
        values = np.column_stack(columns)
    if (invalid := (values < 0) | (values > 1e100)).any():
        row, column = np.argwhere(invalid)[0]
        raise DataError(
            f"Dissimilarities and weights must be finite and not negative, but row "
            f"{frame.index[row]} of column {frame.columns[column]} is {values[row, column]:g}."
        )
    return values if squared else values**2


def texts_of(labels: Any) -> list[str]:
    """Spell labels as they are matched."""
    return [label_text(label) for label in labels]


def with_row_labels(frame: pd.DataFrame, expected: Sequence[str]) -> pd.DataFrame:
    """Make the first column the index, if only the other columns are `expected` objects."""
    columns, known = texts_of(frame.columns), set(expected)
    labelled = len(columns) > 1 and columns[0] not in known and known.issuperset(columns[1:])
    return frame.set_index(frame.columns[0]).rename_axis(index=None) if labelled else frame


def read_pairs(given: Any, squared: bool) -> tuple[pd.Index, Pairs]:
    """Return the objects' labels, and the pairs that have a value and a weight."""
    frame = as_frame(given)
    if frame.shape[1] == frame.shape[0] + 1:
        frame = with_row_labels(frame, texts_of(frame.iloc[:, 0]))
    square = _as_square(frame)
    if square is None and frame.shape[1] not in (3, 4):
        raise DataError(
            "Dissimilarities must be a square table with the same labels on its rows and columns, "
            "or a list of two labels, a value and perhaps a weight for each pair. This table has "
            f"{len(frame):,} rows and the columns {listing(frame.columns, 4)}."
        )
    labels, *arrays = (
        _from_list(frame, squared) if square is None else _from_square(square, squared)
    )
    first, second, values, weights = arrays
    if (own := (first == second) & (values > 0)).any():
        raise DataError(
            f"The dissimilarity of {label_text(labels[first[own][0]])!r} with itself must be 0, "
            f"not {values[own][0]:g}. If these are similarities, turn them into distances first."
        )
    usable = (first != second) & (weights > 0) & ~np.isnan(values)
    pairs = Pairs(len(labels), first, second, values, weights).keeping(usable)
    _check(labels, pairs)
    return labels, pairs


def _as_square(frame: pd.DataFrame) -> pd.DataFrame | None:
    """Return the table with its columns in the order of its rows, or None if it is not square."""
    rows = texts_of(frame.index[: MOST_OBJECTS + 1])
    columns = texts_of(frame.columns)
    if len(frame) != len(columns):
        return None
    _check_count(len(frame))
    if sorted(rows) == sorted(columns) and not isinstance(frame.columns, pd.RangeIndex):
        if len(set(rows)) < len(rows):
            raise DataError(f"The label {max(rows, key=rows.count)!r} names several objects.")
        return frame.set_axis(columns, axis=1)[rows].set_axis(frame.index, axis=1)
    if not any(isinstance(axis, pd.RangeIndex) for axis in frame.axes):
        return None
    # With labels on one side at most, three or four pairs differ from a square by its diagonal.
    diagonal = pd.to_numeric(pd.Series(np.diagonal(frame.to_numpy())), errors="coerce")
    numeric = frame.iloc[:, 0].dtype.kind in "fiu"
    if len(frame) in (3, 4) and not (numeric and (diagonal.fillna(0) == 0).all()):
        return None
    labels = frame.columns if isinstance(frame.index, pd.RangeIndex) else frame.index
    return frame.set_axis(labels).set_axis(labels, axis=1)


def _from_square(frame: pd.DataFrame, squared: bool) -> tuple[Any, ...]:
    values = numbers_of(frame, squared)
    if any(isinstance(label, tuple) for label in frame.index):
        raise DataError("Each object needs one label. Join the parts of each into one text.")
    labels = frame.index.map(_trimmed).rename(None)
    if (uneven := np.abs(values - values.T) > 1e-6 * np.maximum(values, values.T)).any():
        i, j = np.argwhere(uneven)[0]
        raise DataError(
            f"The table is not symmetric: {labels[i]} to {labels[j]} is {frame.iat[i, j]}, but "
            f"the other way it is {frame.iat[j, i]}. Average the two, or leave one half missing."
        )
    values = np.fmax(values, values.T)
    first, second = np.nonzero(np.triu(~np.isnan(values)))
    return labels, first, second, values[first, second], np.ones(len(first))


def _trimmed(label: Any) -> Any:
    return tidy(label) if isinstance(label, str) else label


def _from_list(frame: pd.DataFrame, squared: bool) -> tuple[Any, ...]:
    frame = frame.dropna(how="all")
    ends = read_labels(pd.concat([frame.iloc[:, 0], frame.iloc[:, 1]]).astype(object), "objects")
    if (ends.codes < 0).any():
        raise DataError("Each pair needs both of its labels, in the first two columns.")
    _check_count(len(ends.categories))
    weights = numbers_of(frame.iloc[:, 3:])[:, 0] if frame.shape[1] > 3 else np.ones(len(frame))
    values = numbers_of(frame.iloc[:, 2:3], squared)[:, 0]
    return ends.categories, *ends.codes.astype(np.intp).reshape(2, -1), values, weights


def _check_count(count: int) -> None:
    if count > MOST_OBJECTS:
        raise DataError(
            f"There are {count:,} objects; the limit is {MOST_OBJECTS:,}. "
            "Fit some, and embed the rest."
        )


def _check(labels: pd.Index, pairs: Pairs) -> None:
    if not pairs.values.any():
        raise DataError("No pair of objects has a dissimilarity above 0.")
    count, groups = csgraph.connected_components(pairs.graph(pairs.weights), directed=False)
    if count > 1:
        smallest = np.argsort(np.bincount(groups), kind="stable")[:6]
        shown = "; ".join(f"({listing(labels[groups == group].tolist(), 5)})" for group in smallest)
        raise DataError(
            f"The pairs fall into {count:,} groups with no dissimilarity between them, so they "
            f"cannot be placed together: {shown}{'; ...' * (count > 6)}. Add pairs that join them."
        )
