"""Evaluate a formula's expressions on a table, and replay them on another."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices, Mask
from ssanova.errors import DataError, FormulaError
from ssanova.formula.expressions import Expression, is_constant
from ssanova.frame.coding import Coding, Dates, Labels
from ssanova.frame.columns import Values, is_boolean, is_missing, label_text, read, read_labels
from ssanova.frame.table import Table

Columns = dict[str, Values]
Encoded = dict[str, Array]

# Where rows are averages over regions, the encoded variables also hold the shares of each region's
# nodes, and under `node_name` the values there, with the node and the row as the last two axes.
SHARES = "\0shares"


def rows_of(encoded: Encoded, rows: slice | Indices) -> Encoded:
    """Return the variables at some rows."""
    return {name: each[..., rows] for name, each in encoded.items()}


def node_name(name: str) -> str:
    """Return the key of a variable's values at the nodes of the regions."""
    return f"{name}\0nodes"


def by_node(encoded: Encoded) -> Iterator[tuple[Array, Encoded]]:
    """Yield the share of each node of the regions, and the variables there."""
    moving = [name for name in encoded if node_name(name) in encoded]
    for node, shares in enumerate(encoded[SHARES]):
        yield shares, encoded | {name: encoded[node_name(name)][..., node, :] for name in moving}


@archived
@dataclass(frozen=True)
class Variable:
    """An expression, with all that was learnt from the fitted rows in order to encode it.

    Attributes
    ----------
    columns : tuple of str
        The table's columns that it reads.
    state : dict
        What transforms such as ``center`` remember.
    """

    expression: Expression
    columns: tuple[str, ...]
    coding: Coding
    state: dict[str, Any] = field(default_factory=dict)

    def encode(self, columns: Columns, context: Mapping[str, Any]) -> Array:
        """Compute and encode the variable on rows that have nothing missing."""
        values = evaluate(self.expression, columns, context, self.state)
        return self.coding.encode(values, self.expression.text)

    def attempt(self, columns: Columns, context: Mapping[str, Any]) -> Floats:
        """Compute and encode a numeric transform, with NaN where it is undefined."""
        inputs = {name: columns[name] for name in self.columns}
        values = _transform(self.expression, inputs, context, self.state)
        encoded = self.coding.encode(values, self.expression.text)
        return np.where(np.isfinite(encoded), encoded, np.nan)


def factors_among(variables: Mapping[str, Variable]) -> dict[str, Labels]:
    """Return the coding of each variable that holds labels."""
    return {n: each.coding for n, each in variables.items() if isinstance(each.coding, Labels)}


def _transform(
    expression: Expression, inputs: Columns, context: Mapping[str, Any], state: dict[str, Any]
) -> Values:
    plain = {k: np.asarray(v, dtype=bool) if is_boolean(v) else v for k, v in inputs.items()}
    return _as_values(expression.evaluate(plain, context, state), expression.text)


def evaluate(
    expression: Expression, columns: Columns, context: Mapping[str, Any], state: dict[str, Any]
) -> Values:
    """Compute an expression, and refuse a result that is not one finite value for each row."""
    inputs = {name: columns[name] for name in expression.names if name in columns}
    if not inputs:
        raise FormulaError(f"{expression.text} does not depend on any column of the table.")
    if expression.column:
        values = inputs[expression.column]
    else:
        values = _transform(expression, inputs, context, state)
    if values.shape[-1] != len(next(iter(inputs.values()))):
        raise FormulaError(f"{expression.text} must give one value for each row.")
    numeric = isinstance(values, np.ndarray)
    if not (np.isfinite(values).all() if numeric else not is_missing(values).any()):
        bad = ~np.isfinite(np.atleast_2d(values)).all(axis=0) if numeric else is_missing(values)
        raise DataError(_explain_not_finite(expression, inputs, np.asarray(bad)))
    return values


def evaluate_where_present(
    expression: Expression, columns: Columns, context: Mapping[str, Any]
) -> Values:
    """Compute an expression whose columns may have gaps, and leave the same gaps in it."""
    inputs = {name: columns[name] for name in expression.names if name in columns}
    gaps = [gap for values in inputs.values() if (gap := is_missing(values)).any()]
    if not gaps:
        return evaluate(expression, inputs, context, {})
    present = ~np.logical_or.reduce(gaps)
    if not present.any():
        raise DataError(f"{expression.text} is missing in every row.")
    values = evaluate(expression, {k: v[present] for k, v in inputs.items()}, context, {})
    return pd.api.extensions.take(
        values, np.where(present, present.cumsum() - 1, -1), allow_fill=True
    )


def _as_values(result: Any, name: str) -> Values:
    result = getattr(result, "__wrapped__", result)  # formulaic's transforms add a wrapper
    if isinstance(result, tuple):
        raise FormulaError(
            f"{name} is a list. Join terms with +, or name several columns in a term."
        )
    if isinstance(result, dict):
        return np.array(list(result.values()), dtype=float)
    if not isinstance(result, pd.Index | pd.Series | pd.Categorical):
        result = np.atleast_1d(result)
    if result.ndim == 2 and result.dtype.kind in "fiu":
        return np.array(result.T.squeeze(0) if result.shape[1] == 1 else result.T, dtype=float)
    if result.ndim != 1:
        raise FormulaError(f"{name} must give one value for each row.")
    return read(result, name)


def _explain_not_finite(expression: Expression, inputs: Columns, bad: Mask) -> str:
    row = int(bad.argmax())
    example = " and ".join(f"{name} is {label_text(v[row])}" for name, v in inputs.items())
    remedy = "set them to NaN" if expression.column else "change the transform"
    return (
        f"{expression.text} is infinite or undefined in {bad.sum():,} of the rows, such as where "
        f"{example}. Drop those rows, or {remedy}."
    )


def columns_read_by(
    expressions: Iterable[Expression], table: Table, context: Mapping[str, Any]
) -> list[str]:
    """List the columns that the expressions need. A column hides a context value of its name."""
    names = (name for expression in expressions for name in expression.names)
    return [
        name for name in dict.fromkeys(names) if name in table or not is_constant(name, context)
    ]


def read_like(column: Any, name: str, coding: Coding) -> Values:
    """Read a column of new data as the kind of thing that it was in the fitted data."""
    if isinstance(coding, Labels):
        labels = read_labels(column, name)
        known = dict(zip(coding.texts, coding.levels, strict=True))
        return labels.rename_categories([known.get(label_text(c), c) for c in labels.categories])
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    if isinstance(coding, Dates) and pd.api.types.infer_dtype(column) == "string":
        with suppress(ValueError):  # only year, month and day in that order is unambiguous
            column = pd.to_datetime(column, format="ISO8601")
    values = read(column, name)
    if is_boolean(values):
        return np.asarray(values, dtype=float)
    coding.encode(values[~is_missing(values)][:1], name)  # refuses values of another kind
    return values
