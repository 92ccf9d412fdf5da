"""Map checked values to plain numbers and back, the same way at fitting and at prediction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ssanova.archive import archived
from ssanova.arrays import Array
from ssanova.errors import DataError, listing
from ssanova.frame.columns import Values, as_numbers, is_missing, label_text, read_labels

_DAY = pd.Timedelta(days=1)


class Coding(ABC):
    """How the values of one variable become numbers."""

    @abstractmethod
    def encode(self, values: Values, name: str) -> Array:
        """Return the numbers that stand for values, none of them missing."""

    @abstractmethod
    def decode(self, numbers: Array) -> Values:
        """Return the values that numbers stand for."""


@archived
@dataclass(frozen=True)
class Numbers(Coding):
    """Numbers stand for themselves."""

    def encode(self, values: Values, name: str) -> Array:
        return as_numbers(values, name)

    def decode(self, numbers: Array) -> Values:
        return numbers


@archived
@dataclass(frozen=True)
class Durations(Coding):
    """Durations are counted in days."""

    def encode(self, values: Values, name: str) -> Array:
        _require(pd.TimedeltaIndex, "durations", values, name)
        return np.asarray(pd.TimedeltaIndex(values) / _DAY, dtype=float)

    def decode(self, numbers: Array) -> pd.TimedeltaIndex:
        return pd.to_timedelta(np.round(numbers * 864e8).astype("timedelta64[us]"))


@archived
@dataclass(frozen=True)
class Dates(Coding):
    """Dates are days since the earliest one fitted; one without a zone is in that one's zone."""

    origin: pd.Timestamp

    def encode(self, values: Values, name: str) -> Array:
        _require(pd.DatetimeIndex, "dates", values, name)
        dates = pd.DatetimeIndex(values)
        if dates.tz is not None and self.origin.tz is None:
            raise DataError(
                f"{name!r} has a time zone, but the fitted dates had none. "
                "Remove it with .dt.tz_localize(None)."
            )
        if dates.tz is None and self.origin.tz is not None:
            summer = np.ones(len(dates), dtype=bool)
            dates = dates.tz_localize(self.origin.tz, summer, nonexistent="shift_forward")
        return Durations().encode(dates - self.origin, name)

    def decode(self, numbers: Array) -> Values:
        return self.origin + Durations().decode(numbers)


@archived
@dataclass(frozen=True)
class Labels(Coding):
    """Labels are positions in the list of fitted levels, matched by their text.

    If the list is `open`, a label that is not in it is -1 and no error.
    """

    levels: tuple[Any, ...]
    ordered: bool = False
    open: bool = False

    def _state(self) -> dict[str, Any]:
        return {
            "levels": tuple(map(plain_label, self.levels)),
            "ordered": self.ordered,
            "open": self.open,
        }

    @property
    def texts(self) -> list[str]:
        """The levels, spelt out."""
        return [label_text(level) for level in self.levels]

    @property
    def alphabetical(self) -> Array:
        """Each level's place among the sorted texts, which no reordering of the levels changes."""
        return np.argsort(np.argsort(self.texts))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {text: position for position, text in enumerate(self.texts)}

    def encode(self, values: Values, name: str) -> Array:
        labels = values if isinstance(values, pd.Categorical) else read_labels(values, name)
        used = np.flatnonzero(np.bincount(labels.codes[labels.codes >= 0]))
        recode = np.full(len(labels.categories), -1, dtype=np.intp)
        recode[used] = [self._positions.get(label_text(c), -1) for c in labels.categories[used]]
        codes = recode[labels.codes]
        if not self.open and (codes < 0).any():
            raise DataError(
                f"{name!r} has the level {label_text(labels[int(codes.argmin())])!r}, which was "
                f"not in the fitted data. The known levels are {listing(self.texts)}."
            )
        return codes

    def decode(self, numbers: Array) -> Values:
        levels = pd.Index(list(self.levels), tupleize_cols=False)
        return pd.Categorical.from_codes(numbers.astype(np.intp), levels, ordered=self.ordered)


def plain_label(label: Any) -> Any:
    """Return a label as it is if JSON can hold it, and otherwise its text, which matches it."""
    return (
        label if isinstance(label, int | float | str | np.number | np.bool_) else label_text(label)
    )


def learn_coding(values: Values) -> Coding:
    """Choose the coding of values that have none missing."""
    if isinstance(values, pd.Categorical):
        return learn_labels(values)
    if isinstance(values, pd.DatetimeIndex):
        return Dates(values.min())
    return Durations() if isinstance(values, pd.TimedeltaIndex) else Numbers()


def learn_labels(labels: pd.Categorical) -> Labels:
    """Return the coding of the levels that occur."""
    used = np.bincount(labels.codes, minlength=len(labels.categories)) > 0
    return Labels(tuple(labels.categories[used]), bool(labels.ordered))


def _require(kind: type, plural: str, values: Values, name: str) -> None:
    if not isinstance(values, kind) and not is_missing(values).all():
        raise DataError(
            f"{name!r} must hold {plural}, as in the fitted data, not {label_text(values[0])!r}."
        )
