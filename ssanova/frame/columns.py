"""Read a column of any dtype as numbers, labels, dates or durations."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Array, Floats, Mask
from ssanova.errors import DataError
from ssanova.frame.text import numbers_in, parse_numbers, tidy

type Values = Floats | pd.Categorical | pd.DatetimeIndex | pd.TimedeltaIndex

_ROUNDING = 8 * np.finfo(float).eps
_LEADING_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime", "datetime64", "date"}


def read(column: Any, name: str) -> Values:
    """Return a private copy of a Series or an array, in the form that its contents call for."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind == "b":
        return read_labels(column, name)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        return np.array(column.to_numpy() if isinstance(column, pd.Series) else column, dtype=float)
    series = pd.Series(column)
    contents = pd.api.types.infer_dtype(series, skipna=True)
    if dtype.kind in "fiu" or contents in _NUMERIC:
        return series.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex(series).to_timestamp()
    if dtype.kind == "M" or contents in _DATES:
        return _read_dates(series, name)
    if dtype.kind == "m" or contents in ("timedelta", "timedelta64"):
        return pd.TimedeltaIndex(series, copy=True)
    if contents in ("complex", "time"):
        raise DataError(f"Column {name!r} holds {contents} values. Convert it to real numbers.")
    return _read_text(series, name)


def _read_dates(series: pd.Series, name: str) -> pd.DatetimeIndex:
    try:
        return pd.DatetimeIndex(series, copy=True)
    except TypeError, ValueError:
        raise DataError(
            f"Column {name!r} mixes time zones or holds dates out of range. "
            "Convert it with pandas.to_datetime(..., utc=True)."
        ) from None


def _read_text(series: pd.Series, name: str) -> Values:
    labels = read_labels(series, name)
    if is_boolean(labels):
        return labels
    texts = [label_text(label) for label in labels.categories]
    numbers = numbers_in(name, texts, np.bincount(labels.codes + 1, minlength=len(texts) + 1)[1:])
    return labels if numbers is None else np.append(numbers, np.nan)[labels.codes]


def read_labels(column: Any, name: str) -> pd.Categorical:
    """Read any column as labels, trimmed, in a categorical's own order or else sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        given = pd.Categorical(column)
        return _merge_labels(given.codes, list(given.categories), given.ordered, sort=False)
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, NotImplementedError:
        raise DataError(f"Column {name!r} must hold single values, not collections.") from None
    if distinct.dtype.kind == "f":  # the shortest decimal, so that a float32 0.1 is the label 0.1
        distinct = np.array([float(str(value)) for value in np.asarray(distinct)])
    return _merge_labels(codes, distinct.tolist(), ordered=False, sort=True)


def _merge_labels(codes: Array, distinct: list[Any], ordered: Any, sort: bool) -> pd.Categorical:
    """Give one level to values with the same text; a blank is missing."""
    texts = [label_text(value) for value in distinct]
    native = len({type(value) for value in distinct}) == 1 and not isinstance(distinct[0], str)
    levels = dict(zip(texts, distinct if native else texts, strict=True))
    levels.pop("", None)
    order = list(levels)
    if sort:
        order.sort(key=(levels if native else _sort_keys(order)).__getitem__)
    position = {text: i for i, text in enumerate(order)}
    recode = np.array([position.get(text, -1) for text in texts] + [-1])
    categories = pd.Index([levels[text] for text in order], tupleize_cols=False)
    return pd.Categorical.from_codes(recode[codes], categories, ordered=bool(ordered))


def _sort_keys(texts: list[str]) -> dict[str, Any]:
    """Order labels as numbers if they are, or all begin with one, as "5 mg" and "40-79" do."""
    numbers = parse_numbers(texts)
    if np.isnan(numbers).any() and all(heads := [_LEADING_NUMBER.match(text) for text in texts]):
        numbers = parse_numbers([head[0] for head in heads if head])
    numbers = np.zeros(len(texts)) if np.isnan(numbers).any() else numbers
    return dict(zip(texts, zip(numbers.tolist(), texts, strict=True), strict=True))


def label_text(value: Any) -> str:
    """Spell a label so that 2, 2.0 and " 2" are the same one."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return tidy(value)


def is_boolean(values: Values) -> bool:
    """Tell whether the values are True and False."""
    return isinstance(values, pd.Categorical) and values.categories.inferred_type == "boolean"


def is_missing(values: Values) -> Mask:
    """Mark the rows that hold no value."""
    if isinstance(values, np.ndarray):
        return np.isnan(values)
    return np.asarray(values.isna())


def is_uniform(values: Values) -> bool:
    """Tell whether values that have none missing are all the same, up to rounding."""
    if isinstance(values, np.ndarray):
        first, last = values.item(0), values.item(-1)
        if abs(first - last) > 1e-14 * abs(first):  # which settles most columns at once
            return False
        low, high = values.min(), values.max()
        return bool(np.isfinite([low, high]).all() and high - low <= _ROUNDING * max(-low, high))
    return bool((values == values[0]).all())


def as_numbers(values: Values, name: str) -> Floats:
    """Return numbers, counting True as 1, or refuse labels and dates."""
    if isinstance(values, np.ndarray):
        return values
    if is_boolean(values):
        return np.asarray(values, dtype=float)
    present = values[~is_missing(values)]
    if len(present) == 0:
        return np.full(len(values), np.nan)
    raise DataError(f"{name!r} must be numeric, but holds {label_text(present[0])!r}.")
