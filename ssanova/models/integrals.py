"""Integrals and averages of a fit over intervals and polygons."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssanova.design.regions import Intervals, Nodes, Polygons, Regions
from ssanova.design.variables import Columns
from ssanova.errors import DataError, SSANOVAError
from ssanova.families.quantities import EXPONENTIAL, IDENTITY
from ssanova.frame.columns import is_missing
from ssanova.frame.table import Table
from ssanova.inference.functionals import Average, Evaluation
from ssanova.models.axes import cycle_rate
from ssanova.models.effects import check_covariates, with_factors
from ssanova.models.grids import Grid, build_grid, read_values
from ssanova.models.labels import names_in
from ssanova.models.predictor import Predictor, Target, read_bounds
from ssanova.report.estimate import Estimate

_DETAILS = {1: 500, 2: 50, 3: 12}  # along each covariate's range, by dimension
_PER_CYCLE = 12


def integral(predictor: Predictor, over: Any, at: Any, which: str, average: bool) -> Estimate:
    """Integrate a quantity over each region, at each setting of the other covariates."""
    if not (isinstance(over, Mapping | Regions) and over):
        raise SSANOVAError("Give the limits as in {'x': (0, 1)}, or as Intervals or Polygons.")
    moving = list(over if isinstance(over, Mapping) else over.variables)
    check_covariates(predictor, moving)
    covariates, target = predictor.covariates, predictor.target(which)
    factors = [name for name in with_factors(predictor, moving) if name not in moving]
    others = [name for name in predictor.columns if name not in moving]
    tabled = isinstance(over, Regions) and (
        hasattr(at, "columns") or over.columns[0] in names_in(at)
    )
    at = pd.DataFrame(at) if tabled and isinstance(at, Mapping) else at
    given = at if not tabled or any(name in Table(at) for name in others) else None
    grid = build_grid(covariates, predictor.whole, factors, others, given)
    regions, bounds = _bounds(predictor, over, at if tabled else None)
    grid = _joined(bounds, grid, paired=tabled and given is not None)
    if any(is_missing(values).any() for values in grid.columns.values()):
        raise DataError("An integral needs its limits and its covariates, and some are missing.")
    spans = np.array([np.ptp(covariates.extent(name)[:2]) for name in moving])
    resolution = spans / _DETAILS[len(moving)]
    rates = [cycle_rate(covariates, predictor.whole, name) for name in moving]
    finer = max(1, _PER_CYCLE * (resolution * rates).max())
    nodes = regions.resolving(grid.columns, resolution).nodes(grid.columns, finer)
    if not (average or nodes.sizes.all()):
        raise DataError("An integral needs a region that is more than a point.")
    held = {name: grid.columns[name] for name in others}
    everywhere = Grid(nodes.beside(held), pd.RangeIndex(nodes.shares.size))
    predictor.evaluation(predictor.whole, target, everywhere)  # warns once of any extrapolation
    quantity = target.quantity
    shown = quantity.scale if average or quantity.scale == IDENTITY else EXPONENTIAL
    functional = Average(
        partial(_in_region, predictor, target, everywhere.columns, nodes),
        quantity.scale,
        (nodes.shares * (1 if average else nodes.sizes)).T,
        len(grid.index),
        len(quantity.outcomes),
        shown,
    )
    label = f"{'average' if average else 'integral'} of {quantity.label} over {', '.join(moving)}"
    computed = predictor.compute(functional, np.ones(len(grid.index), dtype=bool))
    return Estimate(grid.frame(), replace(quantity, label=label, scale=shown), computed)


def _bounds(predictor: Predictor, over: Any, table: Any) -> tuple[Regions, Grid]:
    """Return the regions, and the columns that give each."""
    if isinstance(over, Regions):
        if table is None and not isinstance(over, Polygons):
            raise SSANOVAError(f"Pass at= a table that has the columns of {over!r}.")
        table = Table({over.columns[0]: list(over.shapes)} if table is None else table)  # type: ignore[attr-defined]
        if not len(table.index):
            raise SSANOVAError("The table of regions has no rows.")
        return over, Grid(read_bounds(over, table), table.index)
    columns: Columns = {}
    for name, ends in over.items():
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise SSANOVAError(f"Give {name!r} a lower and an upper limit, or an array of each.")
        for side, values in zip(("from", "to"), ends, strict=True):
            columns[f"{name}_{side}"] = read_values(predictor.covariates, name, values)
    count = max(map(len, columns.values()))
    if any(len(values) not in (1, count) for values in columns.values()):
        raise SSANOVAError("Arrays of limits must have one length.")
    columns = {name: values[np.arange(count) % len(values)] for name, values in columns.items()}
    regions = Intervals({name: (f"{name}_from", f"{name}_to") for name in over})
    return regions, Grid(columns, pd.RangeIndex(count))


def _joined(bounds: Grid, settings: Grid, paired: bool) -> Grid:
    """Give each region its own settings, if they are `paired`, or else all of them."""
    regions, count = len(bounds.index), len(settings.index)
    each = count // regions if paired else count
    rows = np.arange(regions * each)
    columns = {name: values[rows // each] for name, values in bounds.columns.items()}
    columns |= {name: values[rows % count] for name, values in settings.columns.items()}
    return Grid(columns, bounds.index if each == 1 else pd.RangeIndex(len(rows)))


def _in_region(
    predictor: Predictor, target: Target, points: Columns, nodes: Nodes, row: int
) -> Evaluation:
    own = {name: values[row :: len(nodes.sizes)] for name, values in points.items()}
    grid = Grid(own, pd.RangeIndex(len(nodes.shares)))
    return predictor.evaluation(predictor.whole, target, grid, check=False)[0]
