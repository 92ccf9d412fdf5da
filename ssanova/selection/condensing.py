"""Replace the many rows of a least-squares problem by a few with the same means and products.

Every fit, deviance and held-out loss is then the same, and costs nothing for each row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import helmert, lapack

from ssanova.arrays import Floats
from ssanova.families import Gaussian
from ssanova.fitting.problem import Problem
from ssanova.fitting.sparse.losses import Loss, PiecewiseLoss
from ssanova.fitting.sparse.proximal import MOST_GRAM
from ssanova.selection.columns import Columns

_FEWEST_ROWS = 2000
_SAVING = 3  # times fewer rows, below which it does not pay
_ROUNDING = 1e-14  # of a column's mean square


@dataclass(frozen=True)
class CondensedLoss(Loss):
    """A loss whose rows were condensed fold by fold. Each of `folds` holds one's frequencies."""

    folds: Sequence[Floats]


def can_condense(loss: Loss, columns: int, folds: int = 1) -> bool:
    """Tell whether the loss is a sum of squares, on enough rows."""
    if isinstance(loss, PiecewiseLoss) or not loss.problem.family.quadratic or columns > MOST_GRAM:
        return False
    return columns > 0 and loss.problem.rows >= max(_FEWEST_ROWS, _SAVING * folds * (columns + 2))


def linearised(loss: Loss) -> Loss:
    """Return the least-squares loss that approximates a likelihood near its constant fit."""
    problem = loss.problem
    found = loss.derivatives(loss.predictors(loss.start, np.zeros((1, problem.rows))))
    information = found.information[0, 0].clip(1e-6 * found.information.mean())
    family, y, _ = Gaussian().bind({"working response": found.score[0] / information}, {})
    precision = problem.precision * information
    return Loss(_bare(problem, family=family, y=y, precision=precision), loss.frequency)


def _bare(problem: Problem, **changes: Any) -> Problem:
    """Return the problem without its offsets, and with these changes."""
    plain = tuple(replace(each, offsets=()) for each in problem.specifications)
    return replace(problem, specifications=plain, **changes)


def condense(
    loss: Loss, columns: Columns, folds: Sequence[Floats]
) -> tuple[CondensedLoss, Columns]:
    """Return the loss and the columns on a few rows for each fold, given its frequencies."""
    problem = loss.problem
    y = problem.y if loss.offsets is None else problem.y - loss.offsets[0]
    centre = y @ loss.shares
    weights = [fold * problem.precision for fold in folds]
    points = np.hstack([_points(columns.moments(y - centre, w / w.sum())) for w in weights])
    count = points.shape[1] // len(folds)
    sizes = np.array([fold.sum() for fold in folds])
    few = _bare(
        problem,
        encoded={},
        y=points[-1] + centre,
        precision=(np.sum(weights, axis=1) / sizes).repeat(count),
        frequency=(sizes / count).repeat(count),
    )
    held = list(np.diag(sizes / count).repeat(count, axis=1))
    return CondensedLoss(few, few.frequency, held), columns.holding(points[:-1])


def _points(moments: Floats) -> Floats:
    """Return the corners of a simplex with these mean products, whose first are those with 1."""
    means, sizes = moments[0, 1:], np.sqrt(moments.diagonal()[1:]).clip(1e-150)
    covariance = (moments[1:, 1:] - np.outer(means, means)) / np.outer(sizes, sizes)
    factor, order, rank, _ = lapack.dpstrf(covariance, _ROUNDING, lower=True)
    corners = np.sqrt(len(moments)) * helmert(len(moments))[:rank]
    root = np.tril(factor)[order.argsort(), :rank] * sizes[:, None]
    return means[:, None] + root @ corners
