"""Encode new rows as the fitted rows were encoded."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssanova.arrays import Array, Mask
from ssanova.design.variables import Columns, Encoded, Variable, read_like
from ssanova.errors import ExtrapolationWarning, warn
from ssanova.frame.coding import Coding, Labels
from ssanova.frame.columns import is_missing
from ssanova.frame.table import Table
from ssanova.kernels import Marginal


@dataclass(frozen=True)
class Encoder:
    """The variables of a model, and what kind of values each of their columns held."""

    variables: Mapping[str, Variable]
    codings: Mapping[str, Coding]
    context: Mapping[str, Any]

    def columns(self, names: Iterable[str]) -> list[str]:
        """List the columns that these variables read."""
        return list(dict.fromkeys(c for name in names for c in self.variables[name].columns))

    def keeping(self, names: Collection[str]) -> Encoder:
        """Return the encoder of only these variables."""
        codings = {name: self.codings[name] for name in self.columns(names)}
        return Encoder({name: self.variables[name] for name in names}, codings, self.context)

    def coding(self, name: str) -> Coding:
        """Return the coding of a column, or of a variable that is computed from columns."""
        return self.codings[name] if name in self.codings else self.variables[name].coding

    def axis_coding(self, name: str) -> Coding:
        """Return how to treat a column; one that is ever used as a factor has its levels."""
        for variable in self.variables.values():
            if variable.expression.column == name and isinstance(variable.coding, Labels):
                return variable.coding
        return self.coding(name)

    def along(self, name: str, columns: Columns) -> Array:
        """Encode a column as an axis, or a computed variable, on rows with nothing missing."""
        if name in self.codings:
            return self.axis_coding(name).encode(columns[name], name)
        return self.variables[name].encode(columns, self.context)

    def read(self, table: Table, names: Collection[str]) -> Columns:
        """Read the named columns or computed variables."""
        return {name: read_like(table[name], name, self.coding(name)) for name in names}

    def encode(self, columns: Columns, count: int, names: Collection[str]) -> tuple[Encoded, Mask]:
        """Encode the named variables on the complete rows, and mark those rows.

        A computed variable that is itself among the columns is taken as it is.
        """
        complete = np.ones(count, dtype=bool)
        for values in columns.values():
            complete &= ~is_missing(values)
        if not complete.any():
            return {}, complete
        if not complete.all():
            columns = {name: values[complete] for name, values in columns.items()}
        encoded = {
            name: self.variables[name].coding.encode(columns[name], name)
            if name in columns and name not in self.codings
            else self.variables[name].encode(columns, self.context)
            for name in names
        }
        return encoded, complete


def check_domains(marginals: Iterable[Marginal], encoded: Encoded) -> None:
    """Refuse values that cannot be predicted, and warn once of all that are extrapolated."""
    checked = (m.check(*(encoded[name] for name in m.variables)) for m in marginals)
    if remarks := list(filter(None, checked)):
        more = [f"So are {len(remarks) - 3:,} more terms."] * (len(remarks) > 4)
        warn(" ".join([*remarks[: 3 if more else 4], *more]), ExtrapolationWarning)
