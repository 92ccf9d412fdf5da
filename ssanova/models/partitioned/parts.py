"""Read each partition as a problem in memory, and reduce over them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ssanova.arrays import Array, Indices, add
from ssanova.design.sample import Sample
from ssanova.design.variables import Encoded, Variable, rows_of
from ssanova.errors import DataError, holding_warnings
from ssanova.families import Response
from ssanova.fitting.problem import ByRow, Problem
from ssanova.frame.partitions import Partitions, Portable, stack
from ssanova.frame.table import Table
from ssanova.models.binding import pose
from ssanova.models.reading import Reader


@dataclass(frozen=True)
class Part(Problem):
    """The problem of one partition's rows."""

    sample: Sample


@dataclass(frozen=True)
class Source:
    """Partitions, and how to read them.

    Attributes
    ----------
    anchors : pandas.DataFrame
        Rows that show every kind of response. Read ahead of a partition's own, they make the
        family encode it as it would encode the whole.
    sampling_scale : float
        What the sampling weights are multiplied by.
    """

    table: Partitions
    reader: Reader
    anchors: pd.DataFrame
    variables: Mapping[str, Variable] = field(default_factory=dict)
    sampling_scale: float = 1.0

    def read(self, frame: pd.DataFrame) -> tuple[Sample, Response]:
        """Choose a partition's rows, and encode their responses."""
        with holding_warnings():  # the witnesses have raised them once
            sample, (family, y, precision) = self.reader.read(Table(stack([self.anchors, frame])))
        own = slice(len(self.anchors), None)
        sample = replace(
            sample,
            columns={name: values[own] for name, values in sample.columns.items()},
            weights={option: values[own] for option, values in sample.weights.items()},
            index=sample.index[own],
            used=sample.used[own],
            sampling_scale=self.sampling_scale,
        )
        return sample, Response(family, y[..., own], None if precision is None else precision[own])

    def part(self, sample: Sample, response: Response) -> Part:
        """Encode the covariates of rows that have been read."""
        columns, context = sample.columns, self.reader.options.context
        encoded = {name: each.encode(columns, context) for name, each in self.variables.items()}
        return Part(**pose(sample, response, encoded, {}).arguments(), sample=sample)

    def total[Sums](
        self, work: Callable[[Part], Sums], combine: Callable[[Sums, Sums], Sums] = add
    ) -> tuple[int, Sums]:
        """Count the rows that are used, and combine what `work` makes of each part that has any."""

        def of_partition(frame: pd.DataFrame) -> tuple[int, Any]:
            sample, response = self.read(frame)
            count = len(sample.index)
            return count, work(self.part(sample, response)) if count else None

        def of_both(left: tuple[int, Any], right: tuple[int, Any]) -> tuple[int, Any]:
            if not (left[0] and right[0]):
                return left if left[0] else right
            with np.errstate(invalid="ignore"):  # a wild trial step gives NaN, and is rejected
                return left[0] + right[0], combine(left[1], right[1])

        return self.table.reduce(of_partition, of_both)

    def lazily(self, work: Callable[[Part], Any]) -> Any:
        """Return the Dask column or table of what `work` makes of each part."""
        example = work(self.part(*self.read(self.anchors)))

        def of_partition(frame: pd.DataFrame) -> Any:
            sample, response = self.read(frame)
            return work(self.part(sample, response)) if len(sample.index) else example.iloc[:0]

        return self.table.map(of_partition, example)


@dataclass(frozen=True)
class PartitionedProblem(Problem):
    """A problem with no rows of its own: `y` and `frequency` only sketch the weighted responses."""

    in_memory: ClassVar[bool] = False

    source: Source
    few: Problem | None
    size: int
    weight: float
    averages: Mapping[str, float]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"few": None, "start": self.start}  # a pass has no use for those rows

    @property
    def rows(self) -> int:
        return self.size

    @cached_property
    def observations(self) -> float:
        return self.weight

    @property
    def pilot(self) -> Problem | None:
        return self.few if self.few and self.size > 3 * self.few.rows else None

    def _average(self, name: str) -> float:
        return self.averages[name]

    def total[Sums](
        self, work: Callable[[Problem], Sums], combine: Callable[[Sums, Sums], Sums] = add
    ) -> Sums:
        count, sums = self.source.total(work, combine)
        if count != self.size:
            raise DataError(
                f"The data had {self.size:,} usable rows and now have {count:,}. They are read in "
                "every pass, so they must not change; use .persist() if they are random."
            )
        return sums

    def by_row(self, work: Callable[[Problem], Array]) -> ByRow:
        return Portable(work)

    def witnesses(self, choose: Callable[[Encoded], Indices]) -> Encoded:
        def picked(encoded: Encoded) -> Encoded:
            return rows_of(encoded, choose(encoded))

        def of_both(left: Encoded, right: Encoded) -> Encoded:
            return picked({name: np.concatenate([v, right[name]], -1) for name, v in left.items()})

        return self.total(lambda part: picked(part.encoded), of_both)
