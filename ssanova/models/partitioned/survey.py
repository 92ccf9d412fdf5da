"""The summary passes, from a formula and partitions to a problem that can be fitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssanova.arrays import Array, Floats, add
from ssanova.design.encoder import Encoder
from ssanova.design.sample import Sample
from ssanova.design.sketch import Sketch
from ssanova.design.specification import Binder, Blueprint
from ssanova.errors import SSANOVAError, holding_warnings
from ssanova.fitting.problem import ByRow, Problem
from ssanova.frame.partitions import Partitions, stack
from ssanova.frame.table import Table
from ssanova.kernels.base import Covariate, is_labelled
from ssanova.models.binding import Binding, describe, pose, whole
from ssanova.models.partitioned.parts import Part, PartitionedProblem, Source
from ssanova.models.partitioned.witnesses import Witnesses, with_text_settled
from ssanova.models.reading import Formulas, Options, Reader

_SHOWN_ROWS = 100_000  # about so many are kept, for figures and for a first rough fit


@dataclass(frozen=True)
class PartitionedBinding(Binding):
    """A model on partitions. Its `sample` and `points` hold only the rows that figures show."""

    problem: PartitionedProblem
    totals: _Totals

    @property
    def counts(self) -> ByRow:
        return lambda part: part.sample.counts

    @property
    def nobs(self) -> float:
        return whole(self.totals.observations)

    @property
    def facts(self) -> dict[str, str]:
        sketch, problem = self.totals.counted, self.problem
        return problem.family.describe(_shaped_like(sketch.points, problem.y), sketch.weights)

    def distribution(self, name: str) -> tuple[Array, Floats | None]:
        sketch = self.totals.axes[name]
        return sketch.points[0].astype(np.intp if sketch.exact else float), sketch.weights

    def by_row(self, work: Callable[[Any, Sample], Any]) -> Any:
        return self.problem.source.lazily(lambda part: work(part, part.sample))


def survey(formulas: Formulas, table: Partitions, options: Options) -> Binding:
    """Learn a model's variables and function spaces, in two passes or, with text, in three."""
    _refuse_what_needs_memory(options)
    reader = Reader.of(formulas, table, options)
    table = table.keeping([*reader.names, *options.by_row.values()])
    witnesses = Witnesses(formulas, reader := with_text_settled(reader, table))
    rows, tally = witnesses.gather(table)
    tally.check(options.missing)
    with holding_warnings():
        sample, _ = reader.read(Table(rows))
    anchors = rows[sample.used].take(witnesses.of_responses(sample))
    source = Source(table, reader, anchors)
    if not sample.used.all():
        rows = witnesses.gather_again(source)
    sample, _ = reader.read(Table(rows))

    binder = Binder(sample, options.context, None, options.measure == "uniform")
    plans: dict[Any, Blueprint] = {}
    for plan in (plan for formula in formulas.values() for plan in binder.blueprints(formula)):
        plans.setdefault(plan.key, plan)
    source = replace(source, variables=binder.variables)
    share = min(_SHOWN_ROWS / tally.used, 1.0)
    encoder = binder.encoder()
    size, totals = source.total(
        partial(_measure, list(plans.values()), encoder, options, share), _merge
    )
    source = replace(source, sampling_scale=totals.weight / totals.weight_squared)
    scale = source.sampling_scale
    for (key, plan), sketch in zip(plans.items(), totals.spaces, strict=True):
        binder.stand_ins[key] = _stand_ins(plan.covariates, sketch, scale)
    bound = {terms: binder.bind(each) for terms, each in formulas.items()}

    with holding_warnings():
        shown, outcomes = reader.read(Table(stack([totals.shown, _as_frame(sample, options)])))
    few = pose(shown, outcomes, source.part(shown, outcomes).encoded, bound)
    problem = _problem(source, few, size, totals)
    weightless = tally.complete - tally.used
    shown = replace(shown, missing=tally.rows - size - weightless, weightless=weightless)
    fields = describe(formulas[None], bound[None], binder)
    return PartitionedBinding(
        shown, shown, None, problem, **fields, constants=[], idle=[], totals=totals
    )


def _refuse_what_needs_memory(options: Options) -> None:
    joint = {
        "correlation=": options.correlation,
        "clusters=": "clusters" in options.by_row,
        "over=": options.over,
        f"The {options.family.name} family": options.family.columns,
    }
    for name in filter(joint.__getitem__, joint):
        raise SSANOVAError(
            f"{name} is not a sum over single rows, so it cannot be fitted to a Dask DataFrame. "
            "Bring the data into memory with .compute()."
        )
    for option in (o for o, given in options.by_row.items() if not isinstance(given, str)):
        raise SSANOVAError(f"With a Dask DataFrame, {option} must be the name of a column.")


class _Totals(NamedTuple):
    """What the second pass sums. Weights are those of the rows, before any `sampling_scale`.

    Attributes
    ----------
    weight, weight_squared : float
        The sums of the sampling weights, and of their squares, over the observations.
    weighted, counted : Sketch
        The responses, by their weight in the likelihood, and by that without sampling weights.
    spaces : list of Sketch
        The covariates of each marginal space.
    axes : dict
        Each column and variable, for its quantiles.
    shown : pandas.DataFrame
        A random sample of the rows.
    """

    observations: float
    weight: float
    weight_squared: float
    weighted: Sketch
    counted: Sketch
    spaces: list[Sketch]
    axes: dict[str, Sketch]
    shown: pd.DataFrame


def _merge(left: _Totals, right: _Totals) -> _Totals:
    sums = add(left[:-1], right[:-1])
    return _Totals(*sums, stack([left.shown, right.shown]))  # type: ignore[call-arg]


def _measure(
    plans: Sequence[Blueprint], encoder: Encoder, options: Options, share: float, part: Part
) -> _Totals:
    sample, frequency, y = part.sample, part.frequency, np.atleast_2d(part.y).astype(float)
    discrete = part.y.ndim > 1 or part.y.dtype.kind != "f"
    sampling = sample.weights.get("sampling_weights")
    weighted = Sketch.of(y, part.precision * frequency, discrete)
    axes = {name: encoder.along(name, sample.columns) for name in encoder.codings}
    axes |= {name: v for name, v in part.encoded.items() if name not in axes and v.ndim == 1}
    # A seed from the data, since partitions may share a pattern as well as a size.
    rng = np.random.default_rng(
        pd.util.hash_array(np.append(y[0, :99], [v[0] for v in axes.values()]))
    )
    rows = np.flatnonzero(rng.random(part.rows) < share)
    return _Totals(
        sample.counts.sum(),
        frequency.sum(),
        frequency.sum() if sampling is None else float(frequency @ sampling),
        weighted,
        weighted if sampling is None else Sketch.of(y, part.precision * sample.counts, discrete),
        [_sketch_space(plan, part, encoder.context) for plan in plans],
        {
            name: Sketch.of(1.0 * v[None], frequency, v.dtype.kind != "f")
            for name, v in axes.items()
        },
        _as_frame(sample, options, rows),
    )


def _sketch_space(plan: Blueprint, part: Part, context: Mapping[str, Any]) -> Sketch:
    options = plan.options(context)
    values = [
        plan.space.fold(part.encoded[each.name], each.values.min(), options)
        for each in plan.covariates
    ]
    return Sketch.of(
        np.vstack(values, dtype=float), part.frequency, is_labelled(plan.covariates[0])
    )


def _stand_ins(covariates: Sequence[Covariate], sketch: Sketch, scale: float) -> list[Covariate]:
    """Give the witnesses' covariates the sketch's points and weights."""
    ends = np.cumsum([len(np.atleast_2d(each.values)) for each in covariates])
    return [
        replace(each, values=_shaped_like(points, each.values), frequency=scale * sketch.weights)
        for each, points in zip(covariates, np.split(sketch.points, ends[:-1]), strict=True)
    ]


def _shaped_like(points: Floats, model: Array) -> Array:
    return points.reshape(*model.shape[:-1], -1).astype(model.dtype)


def _problem(source: Source, few: Problem, size: int, totals: _Totals) -> PartitionedProblem:
    """Return the problem of all the rows, given that of a `few`."""
    y, scale = _shaped_like(totals.weighted.points, few.y), source.sampling_scale
    offsets = {name: totals.axes[name] for each in few.specifications for name in each.offsets}
    weights = {"precision": np.ones(y.shape[-1]), "frequency": scale * totals.weighted.weights}
    return PartitionedProblem(
        **few.arguments(encoded={}, y=y, batches=[], **weights),
        source=source,
        few=few,
        size=size,
        weight=scale * totals.weight,
        averages={name: np.average(s.points[0], weights=s.weights) for name, s in offsets.items()},
    )


def _as_frame(sample: Sample, options: Options, rows: Any = slice(None)) -> pd.DataFrame:
    """Return rows that have been read, as a table that can be read again."""
    weights = {options.by_row[option]: values for option, values in sample.weights.items()}
    return pd.DataFrame({name: values[rows] for name, values in (weights | sample.columns).items()})
