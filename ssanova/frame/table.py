"""One view of pandas, polars and pyarrow tables and of dicts of columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals as nw

from ssanova.arrays import Mask
from ssanova.errors import DataError, unknown
from ssanova.frame.text import tidy

_FEW = 8


class Table:
    """Named columns of equal length, each converted to pandas only when it is asked for.

    Attributes
    ----------
    names : list of str
        Column names, without surrounding spaces.
    index : pandas.Index
        The row labels, or positions if the table has none.
    """

    def __init__(self, data: Any) -> None:
        if isinstance(data, Mapping):
            data = _from_mapping(data)
        if isinstance(data, pd.DataFrame):
            self._data, self.index = data.copy(deep=False), data.index
        else:
            self._data = _from_other_library(data)
            self.index = pd.RangeIndex(len(self._data))
        keys: Any = self._data.columns
        self._keys = keys.tolist() if isinstance(keys, pd.Index) else keys
        self.names = [tidy(key) for key in self._keys]
        self._positions = {name: position for position, name in enumerate(self.names)}

    def __reduce__(self) -> tuple[Any, ...]:
        native = self._data if isinstance(self._data, pd.DataFrame) else self._data.to_native()
        return Table, (native,), {"index": self.index}

    def keeping(self, rows: Mask) -> Table:
        """Return some of the rows, under the labels that they had."""
        other, data = copy(self), self._data
        other._data = data[rows] if isinstance(data, pd.DataFrame) else data[np.flatnonzero(rows)]
        other.index = self.index[rows]
        return other

    def __contains__(self, name: str) -> bool:
        return tidy(name) in self._positions

    def __getitem__(self, name: str) -> pd.Series:
        if (name := tidy(name)) not in self._positions:
            raise DataError(self.explain_absent(name))
        if len(self._positions) < len(self.names) and self.names.count(name) > 1:
            raise DataError(f"The table has several columns named {name!r}. Rename all but one.")
        column = self._data[self._keys[self._positions[name]]]
        return column if isinstance(column, pd.Series) else _to_pandas(column)

    def columns(self, names: Iterable[str]) -> dict[str, Any]:
        """Return columns as Series or, where many hold plain numbers, as the rows of one array."""
        names, found = list(names), dict[str, Any]()
        distinct = len(self._positions) == len(self.names)
        if isinstance(self._data, pd.DataFrame) and distinct and len(names) > _FEW:
            found = self._plain([name for name in names if name in self._positions])
        return {name: found[name] if name in found else self[name] for name in names}

    def _plain(self, names: list[str]) -> dict[str, Any]:
        frame = self._data
        dtypes = list(self._data.dtypes)
        kinds = defaultdict(list)
        for name in names:
            kinds[dtypes[self._positions[name]]].append(name)
        found: dict[str, Any] = {}
        for dtype, alike in kinds.items():
            if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
                block = frame[[self._keys[self._positions[name]] for name in alike]].to_numpy()
                found |= zip(alike, np.ascontiguousarray(block.T), strict=True)
        return found

    def explain_absent(self, name: str) -> str:
        """Say why a column may be missing, as far as the other names show."""
        for separator in ";\t,|":
            for header in self.names:
                if name in (part.strip(" \"'") for part in header.split(separator)):
                    return (
                        f"There is no column {name!r}, but there is one named {header!r}. "
                        f"Read the file again with {separator!r} as the separator."
                    )
        blank = [n for n in self.names if not n or n.startswith(("Unnamed: ", "_duplicated_"))]
        lone = len(self.names) == 1 and self[self.names[0]].dtype.kind not in "fiu"
        if lone or (blank and 2 * len(blank) >= len(self.names)):
            return (
                unknown("column", name, self.names)
                + " If the file has a title above its header, skip those lines when you read it."
            )
        return unknown("column", name, self.names)


def _from_mapping(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Pair columns by position: aligning Series on their indexes would invent rows."""
    series = {name: as_series(column, str(name)) for name, column in columns.items()}
    longest = max(series.values(), key=len, default=pd.Series(dtype=float))
    first = next((c.index for c in columns.values() if isinstance(c, pd.Series)), longest.index)
    for name, column in series.items():
        if pd.api.types.is_scalar(columns[name]):
            series[name] = column.repeat(len(longest))
        elif len(column) != len(longest):
            raise DataError(
                f"Column {name!r} has {len(column):,} rows, but {longest.name!r} has "
                f"{len(longest):,}. All columns must have the same length."
            )
        elif isinstance(columns[name], pd.Series) and is_reordered(column.index, first):
            raise DataError(
                f"Column {name!r} has the other columns' row labels in another order. Join them "
                "in a DataFrame, or use .to_numpy() to pair rows by position."
            )
    index = first if len(first) == len(longest) else longest.index
    return pd.DataFrame({name: s.array for name, s in series.items()}, index=index)


def is_reordered(index: pd.Index, other: pd.Index) -> bool:
    """Tell whether two indexes have the same labels in different orders."""
    return not index.equals(other) and bool(index.isin(other).all())


def as_series(column: Any, name: str) -> pd.Series:
    """Wrap a scalar, a sequence or any library's column."""
    if isinstance(column, pd.Series):
        return column.rename(name)
    if type(column).__module__.startswith(("polars", "pyarrow")):
        return Table(_single_column_table(column, name))[tidy(name)].rename(name)
    try:
        return pd.Series(np.atleast_1d(column) if np.ndim(column) == 0 else column, name=name)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name!r} must be one column of values: {error}") from None


def _single_column_table(column: Any, name: str) -> Any:
    if hasattr(column, "to_frame"):
        return column.to_frame(name)
    return {name: column.to_pandas()}


def is_partitioned(data: Any) -> bool:
    """Tell whether data are a Dask DataFrame, without importing Dask."""
    return hasattr(type(data), "map_partitions") and data.ndim == 2


def _from_other_library(data: Any) -> Any:
    if is_partitioned(data):
        raise DataError(
            "A Dask DataFrame can be used only by SSANOVA, and by its predict and "
            "get_prediction. Bring it into memory with .compute()."
        )
    table = nw.from_native(data, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        advice = " Collect it first." if isinstance(table, nw.LazyFrame) else ""
        raise DataError(
            "The data must be a pandas, polars or pyarrow table or a dict of columns, "
            f"not {type(data).__name__}.{advice}"
        )
    return table


def _to_pandas(column: Any) -> pd.Series:
    """Convert a narwhals column by way of NumPy, so that polars users need no pyarrow."""
    dtype = column.dtype
    if dtype in (nw.Categorical, nw.Enum):
        if column.implementation.is_pyarrow():
            return column.to_native().to_pandas()  # narwhals' own gives a null a label
        levels = dtype.categories if dtype == nw.Enum else None
        labels = column.cast(nw.String).to_numpy()
        return pd.Series(pd.Categorical(labels, categories=levels, ordered=levels is not None))
    if dtype == nw.Datetime and dtype.time_zone:
        universal = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(pd.DatetimeIndex(universal, tz="UTC").tz_convert(dtype.time_zone))
    return pd.Series(column.to_numpy())
