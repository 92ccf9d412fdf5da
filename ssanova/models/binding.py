"""From a formula, a table and a family to a problem that can be fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssanova.arrays import Array, Floats
from ssanova.design.batches import Batch
from ssanova.design.bundles import bundled
from ssanova.design.encoder import Encoder
from ssanova.design.regions import Nodes, Regions
from ssanova.design.sample import Sample
from ssanova.design.specification import Binder, Specification
from ssanova.design.variables import Encoded, factors_among
from ssanova.errors import DataError, SSANOVAError, listing
from ssanova.families import Response
from ssanova.fitting.problem import ByRow, Problem
from ssanova.fitting.serial import SerialProblem
from ssanova.formula.parser import Formula, survives
from ssanova.frame.table import Table
from ssanova.kernels import Contrasts, Linear
from ssanova.models.correlation import AR1
from ssanova.models.reading import Formulas, Options, Reader
from ssanova.threads import serial_blas

_FEW_ROWS = 20
_WIDEST_OFFSET = 40  # on a log scale, a ratio of 2e17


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
    def counts(self) -> ByRow:
        """The frequency weights."""
        return self.sample.counts

    @property
    def nobs(self) -> float:
        """The number of independent observations, counting frequency weights."""
        return whole(sum(self.counts[batch.members[0]].sum() for batch in self.problem.batches))

    @property
    def facts(self) -> dict[str, str]:
        """What the family says about the response."""
        return self.problem.family.describe(self.problem.y, self.problem.precision * self.counts)

    def distribution(self, name: str) -> tuple[Array, Floats | None]:
        """Return the encoded values of a column or a computed variable, and their weights."""
        return self.encoder.along(name, self.points.columns), self.points.frequency

    def by_row(self, work: Callable[[Problem, Sample], Any]) -> Any:
        """Return the column or table that `work` makes of the rows; of partitions, lazily."""
        return work(self.problem, self.sample)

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


def whole(count: float) -> float:
    """Return a count as an int if it is one."""
    return int(count) if float(count).is_integer() else float(count)


class Manner(NamedTuple):
    """How a kind of model is bound.

    A model that is `penalised` in all its terms skips constant covariates, which others refuse, and
    refuses identifiers. It may also have its bare numbers `bundled`; and refuse too many rows
    before any space is built on them.
    """

    penalised: bool = False
    bundles: bool = False
    check_rows: Callable[[int], None] | None = None


def bind(formulas: Formulas, table: Table, options: Options, manner: Manner) -> Binding:
    """Read the rows that a model uses, and learn its variables and function spaces."""
    sample, response = Reader.of(formulas, table, options).read(table)
    if manner.check_rows:
        manner.check_rows(len(sample.index))
    over = options.over.resolving(sample.columns) if options.over else None
    nodes = over.nodes(sample.columns) if over else None
    points = _at_nodes(sample, nodes) if nodes else sample
    binder = Binder(points, options.context, points.frequency, options.measure == "uniform")
    constants = dict.fromkeys(binder.constants(formulas[None]) if manner.penalised else [])
    idle = [term for term in formulas[None].terms if constants and not survives(term, constants)]
    formulas = formulas | {None: formulas[None].without(constants)}
    kept = set(formulas[None].expressions) if constants else ()
    if manner.bundles:
        formulas[None] = bundled(formulas[None], sample)
    with serial_blas():
        bound = {terms: binder.bind(each) for terms, each in formulas.items()}
    problem = pose(sample, response, nodes.fold(binder.encoded) if nodes else binder.encoded, bound)
    problem = replace(problem, factors=factors_among(binder.variables))
    _check_units(sample, problem.batches)
    _check_offsets(problem)
    if manner.penalised:
        _check_identifiers(problem)
    if options.correlation:
        problem = _with_correlation(problem, sample, options.correlation)
    return Binding(
        sample,
        points,
        over,
        problem,
        **describe(formulas[None], bound[None], binder),
        constants=[each.text for each in constants if each not in kept],
        idle=[":".join(factor.label for factor in term) for term in idle],
    )


def pose(
    sample: Sample, response: Response, encoded: Encoded, bound: Mapping[str | None, Specification]
) -> Problem:
    """Put together the problem of some rows, given the terms of each formula."""
    family, ones = response.family, np.broadcast_to(1.0, len(sample.index))
    precision = sample.weights.get("var_weights", ones)
    return Problem(
        family,
        tuple(bound[function.terms] for function in family.functions) if bound else (),
        encoded,
        response.y,
        precision if response.precision is None else precision * response.precision,
        ones if sample.frequency is None else sample.frequency,
        family.arrange(len(ones), {name: sample.columns[name] for name in family.columns}, encoded),
    )


def describe(formula: Formula, bound: Specification, binder: Binder) -> dict[str, Any]:
    """Return the fields of a `Binding` that tell what the formula turned out to mean."""
    encoder = binder.encoder()
    lines = [
        m.label for m in bound.marginals if isinstance(m, Linear) and m.label in encoder.codings
    ]
    bare = all(f.arguments[0].column and not f.keyword for f in formula.factors)
    return {
        "encoder": encoder,
        "bare_lines": lines,
        "all_bare": bare and bool(lines),
        "responses": [response.text for response in formula.responses],
        "spellings": binder.spellings,
    }


def _at_nodes(sample: Sample, nodes: Nodes) -> Sample:
    weights = nodes.shares * (1 if sample.frequency is None else sample.frequency)
    columns = nodes.beside(sample.columns)
    index = pd.RangeIndex(weights.size)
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


def _check_offsets(problem: Problem) -> None:
    """Refuse an offset that can only be an exposure whose logarithm was forgotten."""
    names = (name for each in problem.specifications for name in each.offsets)
    for name in names if problem.family.units else ():
        if np.ptp(values := problem.encoded[name]) > _WIDEST_OFFSET:
            raise DataError(
                f"offset({name}) runs from {values.min():g} to {values.max():g}, but is added to "
                f"the {problem.family.units}. For an exposure, write offset(log({name}))."
            )


def _check_identifiers(problem: Problem) -> None:
    """Refuse a factor that only names the rows, which a penalty would otherwise let in."""
    if problem.rows < _FEW_ROWS or problem.observations > problem.rows or problem.family.has_trials:
        return
    for space in (m for each in problem.specifications for m in each.marginals):
        if isinstance(space, Contrasts) and len(space.levels) == problem.rows:
            raise DataError(
                f"{space.label} has a level for each row, so it can predict no other. If it is an "
                f"identifier, subtract it, as in y ~ . - {space.variables[0]}."
            )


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
