"""The summary of a fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from ssanova.report import markup
from ssanova.report.markup import Page, Sheet


def significant(value: float, digits: int = 4) -> str:
    """Round to significant digits, in fixed notation unless that is unwieldy."""
    if value == 0 or not np.isfinite(value):
        return f"{value:g}"
    magnitude = int(np.floor(np.log10(abs(value))))
    if not -4 <= magnitude < 9:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - 1 - magnitude, 0)}f}"


def _pvalue(value: float) -> str:
    return "<0.0001" if value < 1e-4 else f"{value:.4f}"


def _two_places(value: float) -> str:
    return f"{value:.2f}" if abs(value) < 1e7 else significant(value)


_FORMATS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("P>|z|", "P>|t|", "pvalue", "nonlinear_pvalue"), _pvalue),
    **dict.fromkeys(("z", "t", "edf", "statistic"), _two_places),
}
_HEADINGS = {"pvalue": "p-value", "nonlinear_pvalue": "non-linear p"}


def _sheet(table: pd.DataFrame) -> Sheet:
    formats = [_FORMATS.get(name, significant) for name in table.columns]
    rows = [
        [
            str(label),
            *("" if np.isnan(v) else show(v) for show, v in zip(formats, row, strict=True)),
        ]
        for label, row in zip(table.index, table.to_numpy(), strict=True)
    ]
    header = [str(table.index.name or ""), *(_HEADINGS.get(name, name) for name in table.columns)]
    return Sheet(header, rows, "l" + "r" * len(formats))


def _fact(value: Any) -> str:
    if isinstance(value, float):
        return significant(value, 5)
    return f"{value:,}" if isinstance(value, int) else str(value)


@dataclass(frozen=True, eq=False)
class Summary:
    """Tables that print as text and display as HTML.

    Attributes
    ----------
    notes : sequence of str
        What a reader needs to know in order to interpret the tables.
    """

    _title: Sequence[str]
    _facts: Mapping[str, Any]
    _tables: Sequence[pd.DataFrame]
    notes: Sequence[str]

    @property
    def tables(self) -> list[pd.DataFrame]:
        """The unrounded tables: the fit statistics, the parameters and the terms."""
        facts = pd.DataFrame({"value": pd.Series(self._facts, dtype=object)})
        return [facts, *(table.copy() for table in self._tables)]

    def _page(self) -> Page:
        pairs = [(name, _fact(value)) for name, value in self._facts.items()]
        half = (len(pairs) + 1) // 2
        rows = [[*a, *b] for a, b in zip_longest(pairs[:half], pairs[half:], fillvalue=("", ""))]
        sheets = [_sheet(table) for table in self._tables if len(table)]
        return Page(self._title, [Sheet([], rows, "lrlr"), *sheets], self.notes)

    def as_text(self) -> str:
        """Return the summary in fixed-width columns."""
        return markup.as_text(self._page())

    def as_html(self) -> str:
        """Return the summary as an HTML fragment."""
        return markup.as_html(self._page())

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()
