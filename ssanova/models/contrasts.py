"""Contrasts, differences between groups, ratios and derivatives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.design.slopes import slope_name
from ssanova.design.variables import Columns
from ssanova.errors import FormulaError, SSANOVAError, check_choice, listing
from ssanova.families import Quantity
from ssanova.families.quantities import EXPONENTIAL, IDENTITY
from ssanova.frame.columns import is_missing
from ssanova.frame.table import Table
from ssanova.inference.functionals import Difference
from ssanova.models.axes import spans_a_period, steps_along
from ssanova.models.effects import (
    check_covariates,
    interacting,
    observed_cells,
    with_factors,
)
from ssanova.models.grids import Grid, backdrop, build_grid, check_spelling, read_values, typical
from ssanova.models.numerical import differentiate
from ssanova.models.predictor import Predictor, Target
from ssanova.report.estimate import Estimate
from ssanova.report.panels import show


def _compared(predictor: Predictor, which: str | None, scale: str) -> Target:
    check_choice("scale", scale, ("link", "response"))
    default = predictor.family.compared if scale == "link" else "mean"
    return predictor.target(which or default)


def _relevant(predictor: Predictor, target: Target, scale: str, names: Sequence[str]) -> list[str]:
    """List the other columns on which a comparison along the named ones depends."""
    quantity = target.quantity
    if target.is_linear and (scale == "link" or quantity.scale == IDENTITY):
        return interacting(predictor, names)
    return [column for column in predictor.columns if column not in names]


def _subtract(
    predictor: Predictor, target: Target, scale: str, sides: Sequence[Grid], shown: Grid, what: str
) -> Estimate:
    """Return the first side less the second, laid out on the grid `shown`."""
    complete = ~np.logical_or.reduce(
        [is_missing(v) for side in sides for v in side.columns.values()]
    )
    index, quantity = pd.RangeIndex(complete.sum()), target.quantity
    grids = [Grid({k: v[complete] for k, v in side.columns.items()}, index) for side in sides]
    first, second = (predictor.evaluation(predictor.whole, target, grid)[0] for grid in grids)
    functional = Difference(first, second, quantity.scale if scale == "response" else IDENTITY)
    measure = quantity.label if scale == "response" else quantity.link_label
    quantity = Quantity(f"{what}: {measure}", quantity.outcomes)
    return Estimate(shown.frame(), quantity, predictor.compute(functional, complete), 0.0)


def contrast(predictor: Predictor, a: Any, b: Any, which: str | None, scale: str) -> Estimate:
    """Compare two tables of covariates, row by row."""
    covariates, target = predictor.covariates, _compared(predictor, which, scale)
    tables = [Table(side.to_dict() if isinstance(side, pd.Series) else side) for side in (a, b)]
    longest = max(tables, key=lambda table: len(table.index))
    if any(len(table.index) not in (1, len(longest.index)) for table in tables):
        raise SSANOVAError("The two tables must have as many rows, or one of them a single row.")
    sides = []
    for table in tables:
        check_spelling(covariates, table, predictor.columns)
        read = covariates.encoder.read(table, [name for name in predictor.columns if name in table])
        sides.append(
            Grid(read, table.index)
            if len(table.index) > 1
            else Grid({}, longest.index).setting(read)
        )
    if lopsided := set(sides[0].columns) ^ set(sides[1].columns):
        raise SSANOVAError(f"Only one of the two tables has {listing(sorted(lopsided))}.")
    held = {n: typical(covariates, n) for n in predictor.columns if n not in sides[0].columns}
    shown, moved = dict[str, Any](), []
    for name, values in sides[0].columns.items():
        other = sides[1].columns[name]
        same = np.array_equal(np.asarray(values), np.asarray(other))
        shown |= {name: values} if same else {f"{name}_a": values, f"{name}_b": other}
        moved += [] if same else [name]
    matter = {n: held[n] for n in _relevant(predictor, target, scale, moved) if n in held}
    grid = Grid(shown, longest.index).setting(matter)
    return _subtract(
        predictor, target, scale, [side.setting(held) for side in sides], grid, "a - b"
    )


def _cell(predictor: Predictor, factor: str | None, level: Any) -> Columns:
    values: Mapping[Any, Any] = level if isinstance(level, Mapping) else {factor: level}
    check_covariates(predictor, list(values))
    cell = {name: read_values(predictor.covariates, name, value) for name, value in values.items()}
    if any(len(one) > 1 or is_missing(one).any() for one in cell.values()):
        raise SSANOVAError(f"Each side of a comparison is one value, not {level!r}.")
    return cell


def _cells(predictor: Predictor, factor: Any, levels: Any) -> list[Columns]:
    if levels is None and isinstance(factor, str):
        check_covariates(predictor, [factor])
        known = getattr(predictor.covariates.coding(factor), "levels", ())
        levels = known[::-1] if len(known) == 2 else None
    if isinstance(levels, str | Mapping | None) or len(levels) != 2:
        raise SSANOVAError(
            "Name the two levels to compare, as in difference('g', levels=('a', 'b'))."
        )
    cells = [_cell(predictor, factor, level) for level in levels]
    if set(cells[0]) != set(cells[1]):
        raise SSANOVAError("The two cells must give levels of the same factors.")
    return cells


def difference(
    predictor: Predictor,
    factor: Any,
    levels: Any,
    over: str | None,
    at: Any,
    which: str | None,
    scale: str,
) -> Estimate:
    """Compare two groups along a covariate."""
    covariates, cells = predictor.covariates, _cells(predictor, factor, levels)
    target = _compared(predictor, which, scale)
    names = list(cells[0])
    partners = interacting(predictor, names)
    over = over or next((name for name in partners if not covariates.is_labels(name)), None)
    check_covariates(predictor, [over] if over else [])
    if over in names:
        raise SSANOVAError(f"{over!r} cannot both tell the groups apart and be the axis.")
    along = over if over and not covariates.is_labels(over) else ""
    if along and isinstance(at, Mapping | None) and along not in (at or {}):
        at = {along: _common_range(predictor, cells, along), **(at or {})}
    varied = [*([over] if over else []), *filter(covariates.is_labels, partners)]
    held = [name for name in predictor.columns if name not in names]
    grid = build_grid(covariates, predictor.whole, varied, held, at)
    matter = {*varied, *_relevant(predictor, target, scale, names)}
    shown = Grid({k: v for k, v in grid.columns.items() if k in matter}, grid.index)
    what = " - ".join(", ".join(show(cell[name][0]) for name in names) for cell in cells)
    estimate = _subtract(
        predictor, target, scale, [grid.setting(cell) for cell in cells], shown, what
    )
    return replace(
        estimate,
        _over=along,
        _backdrop=partial(backdrop, covariates, predictor.whole, shown.columns),
    )


def _common_range(predictor: Predictor, cells: list[Columns], over: str) -> Any:
    covariates = predictor.covariates
    factors = sorted(filter(covariates.is_labels, cells[0]))
    low, high, *_ = covariates.extent(over)
    ranges = covariates.ranges(factors, over) if factors else None
    for cell in cells if ranges is not None else ():
        codes = (covariates.coding(name).encode(cell[name], name)[0] for name in factors)
        ends = np.asarray(ranges)[:, *codes]
        low, high = max(low, ends[0]), min(high, ends[1])
    if low > high:
        raise SSANOVAError(
            f"The two groups cover no common range of {over!r}. Choose values with at=."
        )
    steps = steps_along(covariates, predictor.whole, over, ends=(low, high))
    return covariates.coding(over).decode(np.union1d(steps, (steps[1:] + steps[:-1]) / 2))


def ratio(
    predictor: Predictor, variable: str, reference: Any, at: Any, which: str | None
) -> Estimate:
    """Return the ratio of odds, rates or means against a reference value of one covariate."""
    check_covariates(predictor, [variable])
    covariates, target = predictor.covariates, _compared(predictor, which, "link")
    if not target.quantity.ratio:
        raise SSANOVAError("A ratio needs a log or logit link. Use contrast() or difference().")
    base = (
        {variable: typical(covariates, variable)}
        if reference is None
        else _cell(predictor, variable, reference)
    )
    labelled = covariates.is_labels(variable)
    if not labelled and isinstance(at, Mapping | None) and variable not in (at or {}):
        coding = covariates.coding(variable)
        steps = steps_along(covariates, predictor.whole, variable)
        if not spans_a_period(covariates, predictor.whole, variable, steps):
            steps = np.union1d(steps, coding.encode(base[variable], variable))
        at = {variable: coding.decode(steps), **(at or {})}
    varied = with_factors(predictor, [variable])
    grid = observed_cells(
        predictor,
        build_grid(covariates, predictor.whole, varied, predictor.columns, at),
        predictor.whole,
        at,
    )
    matter = {*varied, *_relevant(predictor, target, "link", [variable])}
    shown = Grid({k: v for k, v in grid.columns.items() if k in matter}, grid.index)
    estimate = _subtract(predictor, target, "link", [grid, grid.setting(base)], shown, "")
    label = f"{target.quantity.ratio} against {variable} = {show(base[variable][0])}"
    return replace(
        estimate,
        _quantity=Quantity(label, target.quantity.outcomes, EXPONENTIAL),
        _reference=1.0,
        _over="" if labelled else variable,
        _backdrop=partial(backdrop, covariates, predictor.whole, shown.columns),
    )


def derivative(predictor: Predictor, variable: str, order: int, at: Any) -> Estimate:
    """Return a derivative of the linear predictors in one column."""
    check_covariates(predictor, [variable])
    covariates, target, whole = predictor.covariates, predictor.target("linear"), predictor.whole
    if covariates.is_labels(variable) or order not in (1, 2):
        raise SSANOVAError("A derivative is of order 1 or 2, in a number or a date.")
    for marginal in whole.marginals:
        moves = variable in covariates.encoder.columns(marginal.variables)
        if moves and order >= marginal.smoothness:
            raise SSANOVAError(
                f"{marginal.label} is too rough to have a derivative of order {order}. "
                "Raise its m or its nu."
            )
    varied = with_factors(predictor, [variable])
    grid = build_grid(covariates, whole, varied, predictor.columns, at)
    grid = observed_cells(predictor, grid, whole, at)
    evaluation, complete = predictor.evaluation(whole, target, grid)
    columns = {name: values[complete] for name, values in grid.columns.items()}
    for name in whole.variables if complete.any() else ():
        for k, slopes in enumerate(_slopes(predictor, name, variable, columns), start=1):
            evaluation.encoded[slope_name(name, k)] = slopes
    matter = {*varied, *interacting(predictor, [variable])}
    shown = {name: values for name, values in grid.columns.items() if name in matter}
    label = f"{'slope' if order == 1 else 'second derivative'} of {target.quantity.label}"
    return Estimate(
        grid.frame(list(shown)),
        Quantity(label, target.quantity.outcomes),
        predictor.compute(replace(evaluation, order=order), complete),
        0.0,
        partial(backdrop, covariates, whole, shown),
        _over=variable,
    )


def _slopes(predictor: Predictor, name: str, column: str, columns: Columns) -> list[Floats]:
    """Return a variable's first two derivatives in a column; a transform is differenced."""
    encoder, coding = predictor.covariates.encoder, predictor.covariates.coding(column)
    variable, x = encoder.variables[name], coding.encode(columns[column], column)
    if (
        column not in variable.columns
        or variable.expression.column
        or predictor.covariates.is_labels(name)
    ):
        still = np.zeros(variable.encode(columns, encoder.context).shape)
        return [still + (variable.expression.column == column), still]
    low, high, *_ = predictor.covariates.extent(column)

    def transform(at: Floats) -> Floats:
        try:
            return variable.attempt(columns | {column: coding.decode(at)}, encoder.context)
        except FormulaError:  # as from bs(), beyond the fitted range
            if (inside := at.clip(low, high) == at).all():
                raise
            return np.where(inside, transform(at.clip(low, high)), np.nan)

    return differentiate(transform, x, high - low or 1.0)
