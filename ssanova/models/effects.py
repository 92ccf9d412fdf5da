"""Components and effects: the fit itself, over a grid."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssanova.design.terms import Term
from ssanova.errors import SSANOVAError, check_choice, unknown
from ssanova.families import Quantity
from ssanova.fitting.layout import Placed
from ssanova.inference.components import Components
from ssanova.inference.functionals import Average, Evaluation
from ssanova.kernels import Marginal, RandomEffect
from ssanova.models.grids import Grid, backdrop, build_grid, typical
from ssanova.models.labels import as_list, match_label, names_in
from ssanova.models.predictor import Predictor, Target
from ssanova.report.estimate import Estimate

_AVERAGED_POINTS = 40  # each costs a pass over the data
_MOST_SHOWN = 30  # levels of a random effect or a Gram matrix, in a default figure


def check_covariates(predictor: Predictor, names: Sequence[Any]) -> None:
    """Refuse a name that is not one of the model's columns."""
    for name in names:
        if not isinstance(name, str) or name not in predictor.columns:
            raise SSANOVAError(unknown("covariate", name, predictor.columns))


def interacting(predictor: Predictor, names: Sequence[str]) -> list[str]:
    """List the other columns that share a term or an offset with any of the named ones."""
    encoder = predictor.covariates.encoder
    groups = [placed.block.term.variables for placed in predictor.whole.blocks]
    read = map(encoder.columns, [*groups, *([name] for name in predictor.whole.offsets)])
    joined = (column for columns in read if set(columns) & set(names) for column in columns)
    return [column for column in dict.fromkeys(joined) if column not in names]


def with_factors(predictor: Predictor, names: Sequence[str]) -> list[str]:
    """Add to the names the factors that interact with them, which get a curve for each level."""
    return [
        *dict.fromkeys(names),
        *filter(predictor.covariates.is_labels, interacting(predictor, names)),
    ]


def observed_cells(predictor: Predictor, grid: Grid, components: Components, at: Any) -> Grid:
    """Drop the combinations of levels that crossing made up, and ``C(a, b)`` does not have."""
    covariates = predictor.covariates
    joint = [m for m in components.marginals if len(m.variables) > 1 and hasattr(m, "levels")]
    if not joint or not isinstance(at, dict | None):
        return grid
    names = [name for marginal in joint for name in marginal.variables]
    encoded, keep = covariates.encoder.encode(grid.columns, len(grid.index), names)
    covered = [m.covers(*(encoded[name] for name in m.variables)) for m in joint]
    keep[keep] = np.logical_and.reduce([each for each in covered if each is not None])
    if not keep.any():
        return grid
    return Grid(
        {name: values[keep] for name, values in grid.columns.items()}, pd.RangeIndex(keep.sum())
    )


def component(predictor: Predictor, label: str, at: Any) -> Estimate:
    """Return one term or subspace over a grid of its own covariates."""
    label = match_label("term", label, predictor.blocks)
    estimate = _sum_over_grid(predictor, predictor.blocks[label], label, at)
    numbers = [name for name in estimate.grid if not predictor.covariates.is_labels(name)]
    return replace(estimate, _reference=0.0, _over=numbers[0] if numbers else "")


def _sum_over_grid(predictor: Predictor, blocks: list[Placed], label: str, at: Any) -> Estimate:
    covariates, functions = predictor.covariates, predictor.posterior.layout.functions
    components = Components(predictor.posterior, blocks, ())
    axes = list(dict.fromkeys(map(covariates.axis_of, components.variables)))
    columns = covariates.encoder.columns(components.variables)
    if axes != columns and all(column in names_in(at) for column in columns):
        axes = columns
    multiplier = blocks[0].block.term.multiplier
    if multiplier in axes and isinstance(at, dict | None):
        at = {multiplier: 1.0, **(at or {})}  # shows the coefficient f(x) of z f(x)
    grid = build_grid(covariates, components, axes, [], at)
    feeds = tuple(dict.fromkeys(placed.function for placed in blocks))
    units = predictor.family.units if all(functions[feed].terms is None for feed in feeds) else ""
    quantity = Quantity(
        f"{label}, {units}" if units else label, tuple(functions[f].name for f in feeds)
    )
    return predictor.estimate(
        components, Target(quantity, feeds=feeds), observed_cells(predictor, grid, components, at)
    )


def effect(
    predictor: Predictor, names: Sequence[str], at: Any, which: str, others: str
) -> Estimate:
    """Return a quantity over a grid of the named columns."""
    check_covariates(predictor, names)
    check_choice("treatment of the other covariates", others, ("typical", "average"))
    if not names and at is None:
        raise SSANOVAError(
            f"Name a covariate to vary, as in effect({[*predictor.columns, 'x'][0]!r})."
        )
    target, whole, covariates = predictor.target(which), predictor.whole, predictor.covariates
    if others == "average":
        varied = [*names, *(name for name in predictor.columns if name in names_in(at))]
        return _averaged(
            predictor, target, build_grid(covariates, whole, varied, [], at, _AVERAGED_POINTS)
        )
    grid = build_grid(covariates, whole, with_factors(predictor, names), predictor.columns, at)
    grid = observed_cells(predictor, grid, whole, at)
    estimate = predictor.estimate(whole, target, grid)
    return predictor.with_observations(estimate, grid, {}, None) if which == "mean" else estimate


def _averaged(predictor: Predictor, target: Target, grid: Grid) -> Estimate:
    binding = predictor.covariates.model._binding
    over = predictor.covariates.model._options.over
    # A row is an average over its region, unless the grid sets a coordinate within it.
    points = binding.points if over and set(over.variables) & set(grid.columns) else binding.sample
    frequency = np.ones(len(points.index)) if points.frequency is None else points.frequency
    if predictor.family.has_trials:
        frequency = frequency * np.resize(binding.problem.precision, len(frequency))
    columns, units = (
        {name: binding.points.columns[name] for name in names}
        for names in (predictor.columns, predictor.family.columns)
    )
    whole = points is binding.sample
    rows = predictor.rows(None, predictor.whole) if whole else Grid(columns, points.index, units)
    first = {name: values[:1] for name, values in columns.items() if name not in grid.columns}
    _, complete = predictor.evaluation(
        predictor.whole, target, grid.setting(first)
    )  # checks the grid
    settings = {name: values[complete] for name, values in grid.columns.items()}
    omitted = len(predictor.whole.blocks) < len(predictor.posterior.layout.blocks)
    remark = "averaged over the data" + " with random effects at zero" * omitted
    quantity = replace(target.quantity, label=f"{target.quantity.label}, {remark}")
    evaluation = partial(_with_setting, predictor, target, rows, settings)
    average = Average(
        evaluation,
        quantity.scale,
        np.broadcast_to(frequency / frequency.sum(), (int(complete.sum()), len(frequency))),
        int(complete.sum()),
        len(quantity.outcomes),
        quantity.scale,
    )
    return Estimate(
        grid.frame(),
        quantity,
        predictor.compute(average, complete),
        _backdrop=partial(backdrop, predictor.covariates, predictor.whole, grid.columns),
    )


def _with_setting(
    predictor: Predictor, target: Target, rows: Grid, settings: dict[str, Any], row: int
) -> Evaluation:
    moved = rows.setting({name: values[row : row + 1] for name, values in settings.items()})
    return predictor.evaluation(predictor.whole, target, moved, check=False)[0]


def pictures(predictor: Predictor, labels: Any) -> list[Estimate]:
    """Return what to draw for each term."""
    if labels is None:
        layout = predictor.posterior.layout
        labels = dict.fromkeys(
            placed.block.term.label
            if layout.functions[placed.function].terms is None
            else placed.term_label
            for placed in layout.blocks
            if placed.block.term.marginals
        )
    if not (labels := as_list(labels)):
        raise SSANOVAError("There is no term to plot.")
    found = (match_label("term", label, predictor.blocks) for label in labels)
    return [picture for label in found for picture in _pictures(predictor, label)]


def _pictures(predictor: Predictor, label: str) -> list[Estimate]:
    covariates, term = predictor.covariates, predictor.blocks[label][0].block.term
    axes = dict.fromkeys(map(covariates.axis_of, term.variables))
    numbers = [name for name in axes if not covariates.is_labels(name)]
    if len(numbers) > 3:
        return [_along_one(predictor, label, numbers, name) for name in numbers]
    for marginal in term.marginals:
        if marginal.random or (marginal.joint and covariates.is_labels(marginal.variables[0])):
            return [_at_some_levels(predictor, label, marginal, 6 if numbers[1:] else _MOST_SHOWN)]
    return [_picture(predictor, label)]


def _along_one(predictor: Predictor, label: str, numbers: list[str], varied: str) -> Estimate:
    """Slice a term of many numbers through their medians."""
    held = {name: typical(predictor.covariates, name) for name in numbers if name != varied}
    estimate = component(predictor, label, held)
    return _relabelled(
        replace(estimate, grid=estimate.grid.drop(columns=list(held))), "others at medians"
    )


def _at_some_levels(predictor: Predictor, label: str, marginal: Marginal, most: int) -> Estimate:
    """Show a term of many levels at evenly spaced ones."""
    covariates = predictor.covariates
    codings: list[Any] = [covariates.encoder.coding(name) for name in marginal.variables]
    codes = (
        marginal.codes()
        if isinstance(marginal, RandomEffect)
        else [np.arange(len(codings[0].levels))]
    )
    shown = np.unique(np.linspace(0, len(codes[0]) - 1, most).round().astype(int))
    columns = zip(map(covariates.axis_of, marginal.variables), codings, codes, strict=True)
    at = pd.DataFrame({name: coding.decode(each[shown]) for name, coding, each in columns})
    estimate = component(predictor, label, at)
    count = len(codes[0])
    if count <= most:
        return estimate
    # An axis has a tick for each category, drawn or not.
    factors = estimate.grid.select_dtypes("category")
    drawn = {name: factors[name].cat.remove_unused_categories() for name in factors}
    estimate = replace(estimate, grid=estimate.grid.assign(**drawn))
    return _relabelled(estimate, f"{len(shown)} of {count:,} levels")


def _relabelled(estimate: Estimate, remark: str) -> Estimate:
    quantity = replace(estimate._quantity, label=f"{estimate.label} ({remark})")
    return replace(estimate, _quantity=quantity)


def _picture(predictor: Predictor, label: str) -> Estimate:
    blocks = predictor.blocks[label]
    term = blocks[0].block.term
    factors = [name for name in term.variables if predictor.covariates.is_labels(name)]
    if (
        term.groups
        or not label.endswith(term.label)
        or len(term.variables) != len(factors) + 1
        or not factors
    ):
        return component(predictor, label, None)
    # The interaction alone would show mirror images, each with half of the gap.
    functions = {placed.function for placed in blocks}
    within = [
        placed
        for placed in predictor.posterior.layout.blocks
        if placed.function in functions and set(placed.block.term.variables) <= set(term.variables)
    ]
    return _sum_over_grid(predictor, within, label.replace(term.label, _crossed(term)), None)


def _crossed(term: Term) -> str:
    return " * ".join(marginal.label for marginal in term.marginals)
