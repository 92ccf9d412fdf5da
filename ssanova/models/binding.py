"""From a formula, a table and a family to a problem that can be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.design.batches import Batch
from ssanova.design.encoder import Encoder
from ssanova.design.regions import Nodes, Regions
from ssanova.design.sample import Sample, draw_sample
from ssanova.design.specification import Binder, label_columns
from ssanova.design.variables import columns_read_by, evaluate_where_present
from ssanova.errors import DataError, FormulaError, SSANOVAError, listing, unknown
from ssanova.families import Family, Response
from ssanova.fitting.problem import Problem
from ssanova.fitting.serial import SerialProblem
from ssanova.formula.parser import Formula, parse_formula, survives
from ssanova.frame.coding import learn_coding
from ssanova.frame.table import Table
from ssanova.kernels import Linear, keywords
from ssanova.models.correlation import AR1
from ssanova.threads import serial_blas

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


@dataclass(frozen=True)
class Binding:
    """A model on its rows.

    Attributes
    ----------
    points : Sample
        Where the covariates were observed: the rows, or the nodes of their regions.
    over : Regions or None
        The rows' regions, which know how much detail the data can show.
    bare_lines : list of str
        The numeric columns that were written bare, and so are straight lines.
    all_bare : bool
        Whether there are such lines, and nothing but bare names.
    spellings : dict
        How to write each marginal space in a formula, with its options.
    constants : list of str
        The covariates that were left out because they do not vary.
    idle : list of str
        The terms that went with them.
    """

    sample: Sample
    points: Sample
    over: Regions | None
    problem: Problem
    encoder: Encoder
    bare_lines: list[str]
    all_bare: bool
    responses: list[str]
    spellings: dict[str, str]
    constants: list[str]
    idle: list[str]

    @property
    def nobs(self) -> float:
        """The number of independent observations, counting frequency weights."""
        counts = self.sample.weights.get("freq_weights", np.broadcast_to(1.0, self.problem.rows))
        total = float(sum(counts[batch.members[0]].sum() for batch in self.problem.batches))
        return int(total) if total.is_integer() else total

    def with_constants(self, terms: pd.DataFrame) -> pd.DataFrame:
        """Add to a table by term a row of zeros for each term that was left out."""
        return terms.astype(float).reindex([*terms.index, *self.idle], fill_value=0.0)

    @property
    def notes(self) -> list[str]:
        """Say which rows and covariates were left out."""
        dropped = {"missing values": self.sample.missing, "zero weight": self.sample.weightless}
        notes = [
            f"{count:,} {'row was' if count == 1 else 'rows were'} dropped for {reason}."
            for reason, count in dropped.items()
            if count
        ]
        return notes + [f"Left out as constant: {listing(self.constants)}."] * bool(self.constants)


def bind(formulas: Formulas, table: Table, options: Options, skips_constants: bool) -> Binding:
    """Read the rows that a model uses, and learn its variables and function spaces."""
    sample, response = _read(formulas, options.family, table, options)
    family, frequency = response.family, sample.frequency
    over = options.over.resolving(sample.columns) if options.over else None
    nodes = over.nodes(sample.columns) if over else None
    points = _at_nodes(sample, nodes) if nodes else sample
    binder = Binder(points, options.context, points.frequency, options.measure == "uniform")
    constants = dict.fromkeys(binder.constants(formulas[None]) if skips_constants else [])
    idle = [term for term in formulas[None].terms if constants and not survives(term, constants)]
    formulas = formulas | {None: formulas[None].without(constants)}
    kept = set(formulas[None].expressions) if constants else ()
    with serial_blas():
        bound = {terms: binder.bind(each) for terms, each in formulas.items()}
    encoded = nodes.fold(binder.encoded) if nodes else binder.encoded
    ones = np.broadcast_to(1.0, len(sample.index))
    precision = sample.weights.get("var_weights", ones)
    if response.precision is not None:
        precision = precision * response.precision
    problem = Problem(
        family,
        tuple(bound[function.terms] for function in family.functions),
        encoded,
        response.y,
        precision,
        ones if frequency is None else frequency,
        family.arrange(len(ones), {name: sample.columns[name] for name in family.columns}, encoded),
    )
    _check_units(sample, problem.batches)
    if options.correlation:
        problem = _with_correlation(problem, sample, options.correlation)
    used = dict.fromkeys(column for each in binder.variables.values() for column in each.columns)
    codings = {name: learn_coding(points.columns[name]) for name in used}
    lines = [m.label for m in bound[None].marginals if isinstance(m, Linear) and m.label in codings]
    bare = all(f.arguments[0].column and not f.keyword for f in formulas[None].factors)
    return Binding(
        sample,
        points,
        over,
        problem,
        Encoder(binder.variables, codings, options.context),
        lines,
        bare and bool(lines),
        [r.text for r in formulas[None].responses],
        binder.spellings,
        [each.text for each in constants if each not in kept],
        [":".join(factor.label for factor in term) for term in idle],
    )


def _at_nodes(sample: Sample, nodes: Nodes) -> Sample:
    weights = nodes.shares * (1 if sample.frequency is None else sample.frequency)
    columns, index = nodes.beside(sample.columns), pd.RangeIndex(weights.size)
    return Sample(columns, {"freq_weights": weights.ravel()}, None, index, sample.used)


def _with_correlation(problem: Problem, sample: Sample, correlation: AR1) -> Problem:
    if not (problem.family.quadratic and len(problem.family.feeds) == 1):
        raise SSANOVAError(
            f"AR1 errors need a Gaussian response, not a {problem.family.name} one. "
            "Use re(g):s(time) or clusters= for dependence within series."
        )
    if sample.frequency is not None:
        raise SSANOVAError("Each row of a series is one observation, so it takes only var_weights.")
    timeline = correlation.timeline(sample.columns)
    pairs = timeline.order[1:], timeline.order[:-1]
    if sample.clusters is not None:
        apart = sample.clusters.codes[pairs[0]] != sample.clusters.codes[pairs[1]]
        if (apart & np.isfinite(timeline.gaps[1:])).any():
            raise DataError("Each series must lie within one cluster.")
    return SerialProblem.of(problem, timeline, correlation.rho)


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
        if set(factor.arguments) & set(main.responses):
            raise FormulaError(f"{factor.label} uses the response to predict itself.")
    return formulas


def _read(
    formulas: Formulas, family: Family, table: Table, options: Options
) -> tuple[Sample, Response]:
    """Choose the rows, and bind the family to their responses."""
    responses, context = formulas[None].responses, options.context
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
    measured = [name for name in columns_read_by(responses, table, context) if name not in required]
    labelled = {*label_columns(formulas.values(), context), *labels}
    if family.labelled:
        labelled |= {response.column for response in responses if response.column in measured}
    optional = measured if family.partial else []
    sample = draw_sample(
        table, [*measured, *required], labelled, optional, options.by_row, options.missing
    )
    while True:
        values = {r.text: evaluate_where_present(r, sample.columns, context) for r in responses}
        response = family.bind(values, {name: sample.columns[name] for name in family.columns})
        if response.precision is None or response.precision.all():
            return sample, response
        sample = sample.keeping(response.precision > 0)


def _check_units(sample: Sample, batches: list[Batch]) -> None:
    """Refuse weights or clusters that differ between the rows of one unit."""
    given: dict[str, Floats] = dict(sample.weights)
    if sample.clusters is not None:
        given["clusters"] = sample.clusters.codes
        if not np.ptp(given["clusters"]):
            raise DataError("All the rows are in one cluster; robust intervals need several.")
    for batch in (each for each in batches if len(each.members) > 1):
        for option, values in given.items():
            if np.ptp(batch.take(values), axis=0).any():
                raise DataError(f"{option} must be the same for all the members of a unit.")
