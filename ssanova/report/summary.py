"""Tables that print as text, and convert to HTML, LaTeX and Markdown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import floor, isfinite, log10
from typing import Any

import pandas as pd

from ssanova.report import markup
from ssanova.report.markup import Page, Sheet
from ssanova.report.panels import show


def significant(value: float, digits: int = 4) -> str:
    """Round to significant digits, in fixed notation unless that is unwieldy."""
    if value == 0 or not isfinite(value):
        return f"{value:g}"
    magnitude = floor(log10(abs(value)))
    if not -4 <= magnitude < 9:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - 1 - magnitude, 0)}f}"


def pvalue_text(value: float) -> str:
    """Round a p-value to four places."""
    return "<0.0001" if value < 1e-4 else f"{value:.4f}"


def _two_places(value: float) -> str:
    return f"{value:.2f}" if abs(value) < 1e7 else significant(value)


_FORMATS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("P>|z|", "P>|t|", "pvalue", "nonlinear_pvalue"), pvalue_text),
    **dict.fromkeys(("qvalue", "nonlinear_qvalue"), pvalue_text),
    "nobs": "{:,.10g}".format,
    **dict.fromkeys(("z", "t", "edf", "statistic", "llf", "aic", "delta_aic", "bic"), _two_places),
}
_HEADINGS = {
    "odds_ratio": "odds ratio",
    "std_dev": "std dev",
    "ci_lower": "lower",
    "ci_upper": "upper",
    "pvalue": "p-value",
    "nonlinear_pvalue": "non-linear p",
    "qvalue": "q-value",
    "nonlinear_qvalue": "non-linear q",
}


def _cells(name: str, values: Any) -> list[str]:
    spell: Any = _FORMATS.get(name, significant) if values.dtype.kind == "f" else show
    return ["" if pd.isna(value) else spell(value) for value in values.tolist()]


def sheet_of(table: pd.DataFrame) -> Sheet:
    """Round a table. Its index is shown, unless it only counts the rows."""
    index, columns = table.index, list[tuple[str, Any]]()
    if index.name or not isinstance(index, pd.RangeIndex):
        levels = map(index.get_level_values, range(index.nlevels))
        columns += [(str(level.name or ""), level.to_numpy(object)) for level in levels]
    columns += [(str(name), column) for name, column in table.items()]
    header = [_HEADINGS.get(name, name) for name, _ in columns]
    alignment = "".join("r" if values.dtype.kind in "fiu" else "l" for _, values in columns)
    return Sheet(header, list(zip(*(_cells(*each) for each in columns), strict=True)), alignment)


def fact_text(value: Any) -> str:
    """Spell one of the statistics of a fit."""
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
    _sheets: Sequence[Sheet] = ()  # the tables as text, if they are not simply rounded

    @property
    def tables(self) -> list[pd.DataFrame]:
        """The unrounded tables: for a fit, its statistics, parameters, terms and any variances."""
        facts = (
            [pd.DataFrame({"value": pd.Series(self._facts, dtype=object)})] if self._facts else []
        )
        return [*facts, *(table.copy() for table in self._tables)]

    def _page(self) -> Page:
        pairs = [(name, fact_text(value)) for name, value in self._facts.items()]
        half = (len(pairs) + 1) // 2
        rows = [[*a, *b] for a, b in zip_longest(pairs[:half], pairs[half:], fillvalue=("", ""))]
        sheets = self._sheets or [
            sheet_of(table) for table in self._tables if len(table) or not rows
        ]
        return Page(self._title, [Sheet([], rows, "lrlr"), *sheets] if rows else sheets, self.notes)

    def as_text(self) -> str:
        """Return the tables in fixed-width columns."""
        return markup.as_text(self._page())

    def as_html(self) -> str:
        """Return the tables as an HTML fragment."""
        return markup.as_html(self._page())

    def as_latex(self) -> str:
        """Return a LaTeX table, which needs the booktabs package."""
        return markup.as_latex(self._page())

    def as_markdown(self) -> str:
        """Return the tables as GitHub-flavoured Markdown."""
        return markup.as_markdown(self._page())

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()
