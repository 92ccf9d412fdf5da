"""Decide which rows a model uses, and read their columns and weights."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.design.variables import Columns
from ssanova.errors import DataError, check_choice
from ssanova.frame.columns import as_numbers, is_missing, read, read_labels
from ssanova.frame.table import Table, as_series


@dataclass(frozen=True)
class Sample:
    """The complete rows that have weight.

    Attributes
    ----------
    columns : dict
        The columns that the formula reads, before any transform.
    weights : dict
        The weights that were given, by the name of their option.
    missing, weightless : int
        How many rows were dropped for a missing value, and for a weight of zero.
    """

    columns: Columns
    weights: dict[str, Floats]
    index: pd.Index
    missing: int
    weightless: int


def draw_sample(
    table: Table,
    names: Collection[str],
    labelled: Collection[str],
    weights: Mapping[str, Any],
    missing: str,
) -> Sample:
    """Read the named columns, those in `labelled` as labels, and apply one mask to them all."""
    check_choice("missing-value policy", missing, ("drop", "raise"))
    columns = {n: (read_labels if n in labelled else read)(table[n], n) for n in names}
    given = {k: _read_weights(k, w, table) for k, w in weights.items() if w is not None}
    absent = {name: is_missing(values) for name, values in (columns | given).items()}
    keep = ~np.logical_or.reduce(list(absent.values()))
    complete = int(np.count_nonzero(keep))
    if complete == 0 or (complete < len(keep) and missing == "raise"):
        raise DataError(_explain_missing(absent, complete))
    for values in given.values():
        keep &= values > 0
    used = int(np.count_nonzero(keep))
    if used == 0:
        raise DataError("Every complete row has a weight of zero.")
    if used == len(keep):
        return Sample(columns, given, table.index, 0, 0)
    return Sample(
        {name: values[keep] for name, values in columns.items()},
        {option: values[keep] for option, values in given.items()},
        table.index[keep],
        len(keep) - complete,
        complete - used,
    )


def _read_weights(option: str, weights: Any, table: Table) -> Floats:
    name = weights if isinstance(weights, str) else option
    column = table[name] if isinstance(weights, str) else as_series(weights, option)
    if len(column) != len(table.index):
        raise DataError(f"{option} has {len(column):,} values for {len(table.index):,} rows.")
    if isinstance(weights, pd.Series) and _is_reordered(weights.index, table.index):
        raise DataError(
            f"{option} has the table's row labels in another order. Pass a column name, "
            "reindex it like the table, or use .to_numpy() to pair rows by position."
        )
    values = as_numbers(read(column, name), name)
    invalid = (values < 0) | np.isinf(values)
    if invalid.any():
        raise DataError(
            f"{option} must be finite and not negative, but has {values[invalid][0]:g}."
        )
    return values


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    return not index.equals(other) and bool(index.isin(other).all())


def _explain_missing(absent: dict[str, Mask], complete: int) -> str:
    worst = max(absent, key=lambda name: np.count_nonzero(absent[name]))
    if len(absent[worst]) == 0:
        return "The table has no rows."
    count = f"{worst!r} is missing in {absent[worst].sum():,} of {len(absent[worst]):,} rows"
    return (
        f"{count}. Use missing='drop' to omit them."
        if complete
        else f"No row is complete: {count}."
    )
