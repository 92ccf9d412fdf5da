"""Gather what a figure of a classifier's decisions shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Indices
from ssanova.design.variables import rows_of
from ssanova.errors import SSANOVAError, check_choice
from ssanova.frame.table import Table
from ssanova.models.covariates import Covariates
from ssanova.report.classes import DecisionPicture
from ssanova.svm.expansion import Expansion

_POINTS = {1: 301, 2: 101}
_MOST_LEVELS = 30


def decision_picture(
    covariates: Covariates, expansion: Expansion, names: Sequence[str], at: Any
) -> DecisionPicture:
    """Evaluate the functions over one or two covariates, with the others held."""
    encoder, model = covariates.encoder, covariates.model
    if not isinstance(at, Mapping | None) or len(names) > 2:
        raise SSANOVAError("Name at most two covariates, and give at= a dict of single values.")
    at = dict(at or {})
    for name in (*names, *at):
        check_choice("covariate", name, encoder.codings)
    spare = [name for name in encoder.codings if name not in at]
    numbers = [name for name in spare if not covariates.is_labels(name)]
    if not (names := list(names) or numbers[:2] or spare[:1]):
        raise SSANOVAError("No covariate varies, so there is nothing to plot.")
    if len(names) == 2 and any(map(covariates.is_labels, names)):
        raise SSANOVAError("Regions need two numbers. Hold a factor at one level with at=.")
    axes = np.meshgrid(*(_axis(covariates, name, _POINTS[len(names)]) for name in names))
    grid = {n: covariates.coding(n).decode(a.ravel()) for n, a in zip(names, axes, strict=True)}
    held = {name: covariates.typical(name) for name in spare if name not in names}
    held |= encoder.read(Table({name: [value] for name, value in at.items()}), at)
    count = axes[0].size
    columns = grid | {name: values.repeat(count) for name, values in held.items()}
    encoded, complete = encoder.encode(columns, count, expansion.kernel.variables)
    if not complete.all():
        raise SSANOVAError("The values in at= must not be missing.")
    rows = pd.DataFrame({name: covariates.rug(name) for name in names}) if model._has_data else None
    classes = model._binding.problem.y[covariates.rug_rows] if model._has_data else None
    return DecisionPicture(
        pd.DataFrame(grid),
        expansion.decisions(encoded, count),
        model.family.classes.texts,  # type: ignore[attr-defined]
        {name: values[0] for name, values in held.items()},
        rows,
        classes,
    )


def class_leads(covariates: Covariates, expansion: Expansion) -> tuple[Floats, Indices]:
    """Return some fitted rows' own function less the largest other, and their classes."""
    problem, rows = covariates.model._binding.problem, covariates.rug_rows
    encoded = rows_of(problem.encoded, rows)
    decisions, classes = expansion.decisions(encoded, len(rows)), problem.y[rows]
    own = np.arange(len(decisions))[:, None] == classes
    return (decisions * own).sum(axis=0) - np.where(own, -np.inf, decisions).max(axis=0), classes


def _axis(covariates: Covariates, name: str, points: int) -> Any:
    low, high, *_ = covariates.extent(name)
    if covariates.is_labels(name):
        return np.unique(np.linspace(low, high, _MOST_LEVELS).round())
    return np.linspace(low, high, points)
