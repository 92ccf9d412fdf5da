"""Draw responses from a fitted model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssanova.arrays import Mask
from ssanova.design.sample import column_of, read_weights
from ssanova.errors import DataError, SSANOVAError, check_whole
from ssanova.fitting.problem import Problem
from ssanova.frame.table import Table
from ssanova.inference.rows import FittedRows

if TYPE_CHECKING:
    from ssanova.models.results import SSANOVAResults


def simulate(fit: "SSANOVAResults", new: Any, var_weights: Any, seed: int) -> Any:
    """Return simulated response columns for the fitted rows or for new ones."""
    rng, family = np.random.default_rng(check_whole("seed", seed)), fit.model.family
    if new is None and var_weights is not None:
        raise SSANOVAError("var_weights describes new rows, so pass those too.")
    if new is None:
        rows, index = fit._rows, fit.model._binding.sample.index
        complete = np.ones(len(index), dtype=bool)
    else:
        (rows, complete), index = _new_rows(fit, new, var_weights), Table(new).index
    drawn = pd.DataFrame(family.decode(rows.simulate(rng, fit.scale), rows.problem.precision))
    drawn = drawn.set_axis(np.flatnonzero(complete)).reindex(range(len(index))).set_axis(index)
    return drawn.iloc[:, 0] if drawn.shape[1] == 1 else drawn


def _new_rows(fit: "SSANOVAResults", new: Any, var_weights: Any) -> tuple[FittedRows, Mask]:
    predictor, family = fit._predictor, fit.model.family
    grid = predictor.rows(new, predictor.whole)
    functions, encoded, complete = predictor.functions(grid)
    if not complete.any() or np.isnan(functions).any():
        raise DataError("Some of the new rows must be complete, and none in an empty cell.")
    if var_weights is None and family.has_trials:
        raise SSANOVAError("Give each new row's number of trials as var_weights=.")
    ones = np.ones(len(functions[0]))
    precision = ones
    if var_weights is not None:
        precision = read_weights("var_weights", column_of("var_weights", var_weights, Table(new)))[
            complete
        ]
        if not (precision > 0).all():
            raise DataError("var_weights must be positive in every complete row.")
    batches = family.arrange(len(ones), {k: v[complete] for k, v in grid.units.items()}, encoded)
    problem = Problem(family, (), encoded, ones, precision, ones, batches)
    return FittedRows(problem, functions), complete
