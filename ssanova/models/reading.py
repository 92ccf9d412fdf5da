"""Parse a model's formulas, and read the rows and responses that they use."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ssanova.design.regions import Regions
from ssanova.design.sample import Sample, Tally, read_sample
from ssanova.design.specification import label_columns
from ssanova.design.variables import Columns, columns_read_by, evaluate_where_present
from ssanova.errors import DataError, FormulaError, SSANOVAError, unknown
from ssanova.families import Family, Response
from ssanova.formula.expressions import Expression
from ssanova.formula.parser import Formula, parse_formula
from ssanova.frame.table import Table
from ssanova.kernels import keywords
from ssanova.models.correlation import AR1

Formulas = dict[str | None, Formula]  # the model's own has the key None


@dataclass(frozen=True)
class Options:
    """What a model is told besides its formula and data.

    Attributes
    ----------
    by_row : mapping
        The weights and clusters that were given, each a column's name or an array.
    """

    family: Family
    by_row: Mapping[str, Any]
    measure: str
    missing: str
    context: Mapping[str, Any]
    correlation: AR1 | None
    over: Regions | None


def parse(formula: str, table: Table, options: Options) -> Formulas:
    """Parse the model's formula and its family's own."""
    family = options.family
    taken = {*family.columns, *(name for name in options.by_row.values() if isinstance(name, str))}
    taken |= {*(options.correlation.groups if options.correlation else ())}
    taken |= {*(options.over.columns if options.over else ())}
    main = parse_formula(formula, keywords(), [name for name in table.names if name not in taken])
    if not main.responses:
        raise FormulaError(f"The formula {formula!r} needs a response, as in 'y ~ s(x)'.")
    if len(set(main.responses)) < len(main.responses):
        raise FormulaError(f"The formula {formula!r} names a response twice.")
    for name in (each for each in main.excluded if each not in table):
        raise DataError(table.explain_absent(name))
    if family.needs_intercept and () not in main.terms:
        main = replace(main, terms=((), *main.terms))
    if family.symmetric and main.offsets:
        raise FormulaError(
            "An offset that is added to every class cancels out. Choose a base class, as in "
            "Multinomial(base=...), and it is added to the log odds of the others."
        )
    taken |= {name for response in main.responses for name in response.names}
    spare = [name for name in table.names if name not in taken]
    formulas: Formulas = {None: main}
    formulas |= {text: parse_formula(text, keywords(), spare) for text in family.formulas}
    for factor in (factor for each in formulas.values() for factor in each.factors):
        if any(argument in main.responses for argument in factor.arguments):
            raise FormulaError(f"{factor.label} uses the response to predict itself.")
    return formulas


@dataclass(frozen=True)
class Reader:
    """The columns that a model reads, those read as labels, and those that may have gaps."""

    names: list[str]
    labelled: Collection[str]
    optional: list[str]
    responses: Sequence[Expression]
    options: Options

    @classmethod
    def of(cls, formulas: Formulas, table: Table, options: Options) -> Reader:
        """Work out what the formulas and options need of a table."""
        responses, context, family = formulas[None].responses, options.context, options.family
        inputs = [expression for each in formulas.values() for expression in each.expressions]
        covariates, labels = columns_read_by(inputs, table, context), [*family.columns]
        required = [*covariates, *labels]
        if serial := options.correlation:
            required += [serial.time, *serial.groups]
            labels += [name for name in serial.groups if name not in covariates]
        if over := options.over:
            unused = [name for name in over.variables if name not in covariates]
            absent = [name for name in covariates if name not in (*table.names, *over.variables)]
            if unused and absent:
                raise FormulaError("In over=: " + unknown("covariate", unused[0], absent))
            if serial and serial.time in over.variables:
                raise SSANOVAError(f"{serial.time!r} varies within a row. Use one end as the time.")
            required = [*(name for name in required if name not in over.variables), *over.columns]
            labels += over.labelled
        measured = [
            name for name in columns_read_by(responses, table, context) if name not in required
        ]
        labelled = {*label_columns(formulas.values(), context), *labels}
        if family.labelled:
            labelled |= {response.column for response in responses if response.column in measured}
        optional = measured if family.partial else []
        return cls([*measured, *required], labelled, optional, responses, options)

    def rows(self, table: Table) -> tuple[Sample, Tally]:
        """Read the complete rows that have weight, of which there may be none."""
        return read_sample(table, self.names, self.labelled, self.optional, self.options.by_row)

    def read(self, table: Table) -> tuple[Sample, Response]:
        """Choose the rows, and bind the family to their responses."""
        sample, tally = self.rows(table)
        tally.check(self.options.missing)
        while True:
            units = {name: sample.columns[name] for name in self.options.family.columns}
            response = self.options.family.bind(self.outcomes(sample), units)
            if response.precision is None or response.precision.all():
                return sample, response
            sample = sample.keeping(response.precision > 0)

    def outcomes(self, sample: Sample) -> Columns:
        """Evaluate the responses."""
        columns, context = sample.columns, self.options.context
        return {r.text: evaluate_where_present(r, columns, context) for r in self.responses}
