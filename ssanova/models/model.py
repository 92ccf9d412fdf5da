"""What every model of a formula and a table has."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ssanova.design.regions import Regions
from ssanova.errors import SSANOVAError, check_choice
from ssanova.families import Family
from ssanova.families.base import resolve_family
from ssanova.fitting.problem import Problem
from ssanova.frame.partitions import Partitions
from ssanova.frame.table import Table, is_partitioned
from ssanova.keywords import CheckedKeywords
from ssanova.models.binding import Binding, Manner, bind
from ssanova.models.correlation import AR1
from ssanova.models.partitioned import survey
from ssanova.models.reading import Formulas, Options, parse
from ssanova.threads import working


class Model(CheckedKeywords):
    """A formula on the rows that it uses. A saved model may have lost its table.

    Attributes
    ----------
    formula : str
    family : Family
    """

    _manner: ClassVar[Manner] = Manner()
    _reduces_over_rows: ClassVar[bool] = False
    _saved: ClassVar[tuple[str, ...]] = ()  # attributes of its own that a file must hold
    _resampled = False  # whether its binding has other values than its table

    def _set_up(
        self,
        formula: str,
        data: Any,
        family: Any,
        by_row: Mapping[str, Any],
        measure: str,
        missing: str,
        context: Mapping[str, Any] | None,
        correlation: AR1 | None = None,
        over: Regions | None = None,
    ) -> None:
        check_choice("measure", measure, ("data", "uniform"))
        if not isinstance(context, Mapping | None):
            raise SSANOVAError("context must be a dict of names and their values.")
        by_row = {option: value for option, value in by_row.items() if value is not None}
        self.formula = formula
        self._options = Options(
            resolve_family(family), by_row, measure, missing, dict(context or {}), correlation, over
        )
        if is_partitioned(data):
            if not self._reduces_over_rows:
                raise SSANOVAError(
                    f"{type(self).__name__} cannot be fitted to a Dask DataFrame; only SSANOVA "
                    "can. Bring the data, or a sample of them, into memory with .compute()."
                )
            data = Partitions(data)
        self._table: Table | None = data if isinstance(data, Table) else Table(data)
        self.family: Family = self._problem.family
        self._options = replace(self._options, over=self._binding.over)

    @property
    def _has_data(self) -> bool:
        return self._table is not None

    def _require_table(self) -> Table:
        if self._table is None:
            raise SSANOVAError(
                "This needs the data, and the model was saved without them. "
                "Save it with save(path, include_data=True)."
            )
        return self._table

    @cached_property
    def _binding(self) -> Binding:
        if isinstance(table := self._require_table(), Partitions):
            with working("Reading"):
                return survey(self._parse(), table, self._options)
        return bind(self._parse(), table, self._options, self._manner)

    def _require_memory(self, what: str) -> None:
        if isinstance(self._table, Partitions):
            raise SSANOVAError(
                f"{what} needs all the rows in memory, and the data are a Dask DataFrame. Fit a "
                "sample of them, as in update(data=data.sample(frac=0.01).compute())."
            )

    def _share_spaces(self, other: Self) -> None:
        """Take the spaces of the same terms for another response, and so the bases built."""
        own, theirs = self._binding, other._binding
        if np.array_equal(own.sample.used, theirs.sample.used) and (
            [f.terms for f in self.family.functions] == [f.terms for f in other.family.functions]
        ):
            problem = replace(own.problem, specifications=theirs.problem.specifications)
            self._binding = replace(own, problem=problem)

    def _without_data(self) -> Self:
        """Return a copy that is light enough to send to other processes."""
        model = copy(self)
        vars(model).pop("_binding", None)
        model._table, model._options = None, replace(self._options, by_row={})
        return model

    def _parse(self) -> Formulas:
        return parse(self.formula, self._require_table(), self._options)

    @property
    def _problem(self) -> Problem:
        return self._binding.problem

    @cached_property
    def endog_names(self) -> str:
        """The response, as the formula spells it."""
        return " + ".join(self._binding.responses)

    @property
    def measure(self) -> str:
        """What components average to zero over: "data" or "uniform"."""
        return self._options.measure

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.formula!r}, family={self.family.name!r})"
