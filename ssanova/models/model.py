"""What every model of a formula and a table has."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from ssanova.design.regions import Regions
from ssanova.errors import SSANOVAError, check_choice
from ssanova.families import Family
from ssanova.families.base import resolve_family
from ssanova.fitting.problem import Problem
from ssanova.frame.table import Table
from ssanova.models.binding import Binding, Formulas, Options, bind, parse
from ssanova.models.correlation import AR1


class Model:
    """A formula on the rows that it uses. A saved model may have lost its table.

    Attributes
    ----------
    formula : str
    family : Family
    """

    _skips_constants: ClassVar[bool] = False  # or refuses a covariate that does not vary
    _saved: ClassVar[tuple[str, ...]] = ()  # attributes of its own that a file must hold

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
        return bind(self._parse(), self._require_table(), self._options, self._skips_constants)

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
