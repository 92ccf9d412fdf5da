"""Draw responses from a fitted model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.design.variables import factors_among
from ssanova.errors import DataError, check_whole
from ssanova.fitting.problem import Problem
from ssanova.fitting.serial import SerialProblem
from ssanova.frame.table import Table
from ssanova.inference.rows import FittedRows
from ssanova.models.grids import Grid
from ssanova.models.newcomers import draw_newcomers
from ssanova.models.predictor import Predictor
lazy from ssanova.models.results import SSANOVAResults


def simulate(fit: SSANOVAResults, new: Any, var_weights: Any, seed: int) -> Any:
    """Return simulated response columns for the fitted rows or for new ones."""
    rng, family = np.random.default_rng(check_whole("seed", seed)), fit.model.family
    if new is None and var_weights is None:
        rows, index = fit._rows, fit.model._binding.sample.index
        complete = np.ones(len(index), dtype=bool)
    else:
        predictor = fit._predictor.for_rows(new)
        grid = predictor.rows(new, predictor.whole)
        precision, index = predictor.precision(new, var_weights, len(grid.index)), grid.index
        effects = draw_newcomers(predictor, grid, new, rng)
        rows, complete = _new_rows(predictor, grid, precision, effects)
        if correlation := fit.model._options.correlation:
            table = Table(fit.model._binding.sample.columns if new is None else new)
            timeline = correlation.timeline_of(table, complete, fit._statistics.step)
            rows = replace(
                rows, source=SerialProblem.of(rows.source, timeline, fit._statistics.rho)
            )
    family.check_drawable(rows.problem.precision)
    drawn = pd.DataFrame(family.decode(rows.simulate(rng, fit.scale), rows.problem.precision))
    drawn = drawn.set_axis(np.flatnonzero(complete)).reindex(range(len(index))).set_axis(index)
    return drawn.iloc[:, 0] if drawn.shape[1] == 1 else drawn


def _new_rows(
    predictor: Predictor, grid: Grid, precision: Floats, effects: Floats
) -> tuple[FittedRows, Mask]:
    (functions,), encoded, complete = predictor.functions(grid)
    if not complete.any() or np.isnan(functions).any():
        raise DataError("Some of the new rows must be complete, and none in an empty cell.")
    family, ones = predictor.family, np.ones(functions.shape[1])
    batches = family.arrange(len(ones), {k: v[complete] for k, v in grid.units.items()}, encoded)
    effects = effects[:, complete]
    # All new levels are encoded alike, so their effects must help to order the rows.
    keys, factors = (
        encoded | {"~effects": effects},
        factors_among(predictor.covariates.encoder.variables),
    )
    y = np.zeros(len(ones), dtype=np.intp)
    problem = Problem(family, (), keys, y, precision[complete], ones, batches, factors=factors)
    return FittedRows(problem, functions + effects), complete
