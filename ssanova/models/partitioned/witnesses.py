"""Find the few rows of partitioned data from which codings and a family can be learnt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Array, Indices, add, cells_of, extreme_rows
from ssanova.design.sample import Sample, Tally
from ssanova.design.variables import evaluate
from ssanova.errors import DataError, SSANOVAError
from ssanova.families.responses import MOST_CLASSES
from ssanova.formula.expressions import Expression
from ssanova.formula.factors import Factor
from ssanova.frame.columns import Values, label_text, read_labels
from ssanova.frame.partitions import Partitions, stack
from ssanova.frame.table import Table
from ssanova.frame.text import numbers_in, parse_numbers
from ssanova.models.partitioned.parts import Source
from ssanova.models.reading import Formulas, Reader

_MOST_WITNESSES = 1_000_000
_MOST_TEXTS = 2000  # of the numbers in a partition's column of text, and of its other values


def with_text_settled(reader: Reader, table: Partitions) -> Reader:
    """Judge each column of text as a whole, since its labels may all be numbers in one part."""
    undecided = (name for name in reader.names if name not in reader.labelled)
    names = [name for name in undecided if pd.api.types.is_string_dtype(table[name].dtype)]
    if not names:
        return reader

    def census(frame: pd.DataFrame) -> dict[str, dict[str, int]]:
        return {name: _count_texts(Table(frame)[name], name) for name in names}

    labels = {
        name
        for name, counts in table.keeping(names).reduce(census, add).items()
        if numbers_in(name, list(counts), np.array(list(counts.values()))) is None
    }
    return replace(reader, labelled={*reader.labelled, *labels})


def _count_texts(column: pd.Series, name: str) -> dict[str, int]:
    if pd.api.types.infer_dtype(column) not in ("string", "mixed", "mixed-integer"):
        return {}
    counts = read_labels(column, name).value_counts().rename(label_text)
    return dict(counts.groupby(np.isnan(parse_numbers(list(counts.index)))).head(_MOST_TEXTS))


@dataclass(frozen=True)
class Witnesses:
    """The rule that picks rows. What it picks of all is among what it picks of each part."""

    formulas: Formulas
    reader: Reader

    def gather(self, table: Partitions) -> tuple[pd.DataFrame, Tally]:
        """Return the witnesses of a whole table, and the tally of its rows."""

        def of_partition(frame: pd.DataFrame) -> tuple[pd.DataFrame, Tally]:
            sample, tally = self.reader.rows(Table(frame))
            return self._picked(frame, sample), tally

        def combine(left: Any, right: Any) -> tuple[pd.DataFrame, Tally]:
            return self._merge(left[0], right[0]), add(left[1], right[1])

        return table.reduce(of_partition, combine)

    def gather_again(self, source: Source) -> pd.DataFrame:
        """Pick among the rows that the family keeps, now that it can be bound."""

        def of_partition(frame: pd.DataFrame) -> pd.DataFrame:
            return self._picked(frame, source.read(frame)[0])

        return source.table.reduce(of_partition, self._merge)

    def _merge(self, left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
        frame = stack([left, right])
        return self._picked(frame, self.reader.rows(Table(frame))[0])

    def _picked(self, frame: pd.DataFrame, sample: Sample) -> pd.DataFrame:
        rows = np.flatnonzero(sample.used)
        if len(rows):
            rows = rows[np.union1d(self.of_responses(sample), self._of_covariates(sample))]
        if len(rows) > _MOST_WITNESSES:
            raise DataError(
                f"The factors have too many levels: they take over {_MOST_WITNESSES:,} rows to "
                "list. Is a column of identifiers among the terms?"
            )
        return frame.take(rows)

    def of_responses(self, sample: Sample) -> Indices:
        """Pick the extreme responses, and each distinct one up to more than there are classes."""
        outcomes = [row for v in self.reader.outcomes(sample).values() for row in _numbers(v)]
        whole = np.zeros(count := len(sample.index), dtype=np.intp)
        ends = [extreme_rows(whole, np.nan_to_num(each)) for each in outcomes]
        for stop in (min(count, 10 * MOST_CLASSES), count):
            cells = cells_of((each[:stop] for each in outcomes), stop)
            if cells.max() > MOST_CLASSES:
                break
        firsts = np.maximum.accumulate(cells).searchsorted(
            range(min(int(cells.max()), MOST_CLASSES) + 1)
        )
        return np.union1d(firsts, ends)

    def _of_covariates(self, sample: Sample) -> Indices:
        """Pick a row of each cell of each term's factors, and those where a number is extreme."""
        columns, count = sample.columns, len(sample.index)
        expressions = dict.fromkeys(e for each in self.formulas.values() for e in each.expressions)
        values = {each: self._evaluate(each, sample) for each in expressions}
        read = dict.fromkeys(name for each in expressions for name in each.names if name in columns)
        values |= {Expression.of_column(name): columns[name] for name in read}
        numbers = [row for v in values.values() if not _is_labels(v) for row in _numbers(v)]
        picked = [np.zeros(1, dtype=np.intp)]
        for group in dict.fromkeys(self._groups(values)):
            cells = cells_of((_numbers(values[each])[0] for each in group), count)
            picked += [extreme_rows(cells, each) for each in numbers or [cells]]
        return np.concatenate(picked)

    def _evaluate(self, expression: Expression, sample: Sample) -> Values:
        learnt: dict[str, Any] = {}
        values = evaluate(expression, sample.columns, self.reader.options.context, learnt)
        if learnt:
            raise SSANOVAError(
                f"{next(iter(learnt))} learns from all the rows at once, so it cannot be computed "
                "on a Dask DataFrame. Compute it as a column first, or use s()."
            )
        return values

    def _groups(self, values: dict[Expression, Values]) -> Iterator[frozenset[Expression]]:
        """Yield no labels, each column of them, and those that share a term."""

        def labels(factor: Factor) -> list[Expression]:
            given = (each for each in (*factor.arguments, factor.by) if each)
            return [e for e in given if factor.keyword in ("C", "re") or _is_labels(values[e])]

        yield frozenset()
        yield from (frozenset([each]) for each in values if _is_labels(values[each]))
        for term in (term for each in self.formulas.values() for term in each.terms):
            yield frozenset(each for factor in term for each in labels(factor))


def _is_labels(values: Values) -> bool:
    return isinstance(values, pd.Categorical)


def _numbers(values: Values) -> Array:
    """Return values as rows of numbers that keep their order."""
    if isinstance(values, np.ndarray):
        return np.atleast_2d(values)
    return np.atleast_2d(values.codes if _is_labels(values) else values.asi8)
