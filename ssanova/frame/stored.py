"""A table in the form that a saved model can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.frame.coding import plain_label


@archived
@dataclass(frozen=True)
class StoredTable:
    """Columns and row labels, as arrays and lists."""

    columns: dict[str, dict[str, Any]]
    index: list[dict[str, Any]]
    index_names: list[Any]

    @classmethod
    def of(cls, columns: dict[str, Any], index: pd.Index) -> StoredTable:
        """Store columns of equal length."""
        levels = [_store(index.get_level_values(level)) for level in range(index.nlevels)]
        names = [None if name is None else plain_label(name) for name in index.names]
        return cls({name: _store(values) for name, values in columns.items()}, levels, names)

    def frame(self) -> pd.DataFrame:
        """Return the table."""
        levels = [_recall(level) for level in self.index]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
        columns = {name: _recall(stored) for name, stored in self.columns.items()}
        return pd.DataFrame(columns, index=index.set_names(self.index_names))


@archived
@dataclass(frozen=True, eq=False)
class NumberTable:
    """A table of numbers."""

    index: list[Any]
    columns: list[str]
    values: Floats

    @classmethod
    def of(cls, frame: pd.DataFrame) -> NumberTable:
        """Store a table."""
        return cls(
            [plain_label(label) for label in frame.index.tolist()],
            frame.columns.tolist(),
            frame.to_numpy(dtype=float),
        )

    def frame(self, name: str) -> pd.DataFrame:
        """Return the table, with this name on its index."""
        return pd.DataFrame(self.values, pd.Index(self.index, name=name), self.columns, copy=True)


def _store(values: Any) -> dict[str, Any]:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return {"array": values.tz_convert(None).to_numpy(), "zone_of": values.min()}
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufMm":
        return {"array": np.asarray(values)}
    labels = pd.Categorical(values)
    levels = [plain_label(level) for level in labels.categories]
    ordered = bool(labels.ordered) if isinstance(values.dtype, pd.CategoricalDtype) else None
    return {"array": np.asarray(labels.codes), "levels": levels, "ordered": ordered}


def _recall(stored: dict[str, Any]) -> Any:
    if "zone_of" in stored:
        return pd.DatetimeIndex(stored["array"], tz="UTC").tz_convert(stored["zone_of"].tz)
    if "levels" not in stored:
        return stored["array"]
    labels = pd.Categorical.from_codes(stored["array"], stored["levels"], bool(stored["ordered"]))
    return np.asarray(labels) if stored["ordered"] is None else labels
