"""Decide which rows a model uses, and read their columns and weights."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.design.variables import Columns
from ssanova.errors import DataError, check_choice
from ssanova.frame.columns import Values, as_numbers, is_missing, read, read_labels
from ssanova.frame.table import Table, as_series, is_reordered


@dataclass(frozen=True)
class Sample:
    """The complete rows that have weight.

    Attributes
    ----------
    columns : dict
        The columns that the formula reads, before any transform.
    weights : dict
        The weights that were given, by the name of their option.
    clusters : pandas.Categorical or None
        The groups of rows that may depend on each other.
    used : ndarray
        Which of the table's rows these are.
    missing, weightless : int
        How many rows were dropped for a missing value, and for a weight of zero.
    sampling_scale : float or None
        If these rows are a part of the data, what scales the sampling weights of the whole.
    """

    columns: Columns
    weights: dict[str, Floats]
    clusters: pd.Categorical | None
    index: pd.Index
    used: Mask
    missing: int = 0
    weightless: int = 0
    sampling_scale: float | None = None

    @cached_property
    def frequency(self) -> Floats | None:
        """How many observations each row counts for, or None if each counts for one.

        Sampling weights are scaled to sum to Kish's effective sample size.
        """
        counts = self.weights.get("freq_weights")
        sampling = self.weights.get("sampling_weights")
        if sampling is None:
            return counts
        if self.sampling_scale:
            return self.sampling_scale * sampling * self.counts
        weighted = sampling / sampling.max() * self.counts
        return weighted * (weighted.sum() / (weighted @ sampling / sampling.max()))

    @property
    def counts(self) -> Floats:
        """The frequency weights."""
        return self.weights.get("freq_weights", np.broadcast_to(1.0, len(self.index)))

    @property
    def is_complex(self) -> bool:
        """Whether the rows are clustered or unequally sampled, which calls for robust variances."""
        return self.clusters is not None or "sampling_weights" in self.weights

    def keeping(self, rows: Mask, weightless: int = 0) -> Sample:
        """Drop the other rows: `weightless` of them for their weight, the rest as missing."""
        used = self.used.copy()
        used[used] = rows
        return Sample(
            {name: values[rows] for name, values in self.columns.items()},
            {option: values[rows] for option, values in self.weights.items()},
            None if self.clusters is None else self.clusters[rows],
            self.index[rows],
            used,
            self.missing + int((~rows).sum()) - weightless,
            self.weightless + weightless,
        )


class Tally(NamedTuple):
    """How many rows there are, are complete and are used, and how many each column lacks."""

    rows: int
    complete: int
    used: int
    absent: dict[str, int]

    def check(self, missing: str) -> None:
        """Refuse data with no row to use, or with gaps that the `missing` policy forbids."""
        check_choice("missing-value policy", missing, ("drop", "raise"))
        if self.rows == 0:
            raise DataError("The table has no rows.")
        if self.complete == 0 or (self.complete < self.rows and missing == "raise"):
            worst = max(self.absent, key=self.absent.__getitem__)
            count = f"{worst!r} is missing in {self.absent[worst]:,} of {self.rows:,} rows"
            raise DataError(
                f"{count}. Use missing='drop' to omit them."
                if self.complete
                else f"No row is complete: {count}."
            )
        if self.used == 0:
            raise DataError("Every complete row has a weight of zero.")


def draw_sample(
    table: Table,
    names: Collection[str],
    labelled: Collection[str],
    optional: Collection[str],
    by_row: Mapping[str, Any],
    missing: str,
) -> Sample:
    """Return what `read_sample` reads, unless its tally is not acceptable."""
    sample, tally = read_sample(table, names, labelled, optional, by_row)
    tally.check(missing)
    return sample


def read_sample(
    table: Table,
    names: Collection[str],
    labelled: Collection[str],
    optional: Collection[str],
    by_row: Mapping[str, Any],
) -> tuple[Sample, Tally]:
    """Read the named columns and the options that are given `by_row`, and mask them all at once.

    Columns in `labelled` are read as labels. Those in `optional` may be missing, though not all
    of several at once.
    """
    columns = {
        n: (read_labels if n in labelled else read)(c, n) for n, c in table.columns(names).items()
    }
    given = {option: _read_option(option, value, table) for option, value in by_row.items()}
    absent = {name: is_missing(values) for name, values in (columns | given).items()}
    gaps = [absent.pop(name) for name in optional]
    if len(gaps) > 1:
        absent[" and ".join(optional)] = np.logical_and.reduce(gaps)
    counts = {name: int(np.count_nonzero(gap)) for name, gap in absent.items()}
    keep = np.ones(len(table.index), dtype=bool)
    for name in filter(counts.__getitem__, counts):
        keep &= ~absent[name]
    complete = int(np.count_nonzero(keep))
    clusters = given.pop("clusters", None)
    sample = Sample(columns, given, clusters, table.index, np.ones(len(keep), dtype=bool))
    for values in given.values():
        keep &= values > 0
    tally = Tally(len(keep), complete, int(np.count_nonzero(keep)), counts)
    return sample if keep.all() else sample.keeping(keep, complete - tally.used), tally


def _read_option(option: str, given: Any, table: Table) -> Values:
    column = column_of(option, given, table)
    return read_labels(column, option) if option == "clusters" else read_weights(option, column)


def column_of(option: str, given: Any, table: Table) -> pd.Series:
    """Return the column that an option names, or the array that it is."""
    column = table[given] if isinstance(given, str) else as_series(given, option)
    if len(column) != len(table.index):
        raise DataError(f"{option} has {len(column):,} values for {len(table.index):,} rows.")
    if isinstance(given, pd.Series) and is_reordered(given.index, table.index):
        raise DataError(
            f"{option} has the table's row labels in another order. Pass a column name, "
            "reindex it like the table, or use .to_numpy() to pair rows by position."
        )
    return column


def read_weights(option: str, column: pd.Series) -> Floats:
    """Read weights, which may be missing but not negative or infinite."""
    name = str(column.name or option)
    values = as_numbers(read(column, name), name)
    invalid = (values < 0) | np.isinf(values)
    if invalid.any():
        raise DataError(
            f"{option} must be finite and not negative, but has {values[invalid][0]:g}."
        )
    return values
