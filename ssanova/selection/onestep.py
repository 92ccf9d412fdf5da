"""The one-step update of Lin and Zhang (2006), as a path."""

import numpy as np

from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.groups import GroupSolver
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Mapped, Step
from ssanova.fitting.sparse.ridge import ridge_path
from ssanova.fitting.sparse.working import Curvature
from ssanova.selection.columns import Columns
from ssanova.selection.tuning import Tuned, Tuner, lenient_method


def tuned_ridge(loss: Loss, matrix: Matrix, tolerance: float) -> Tuned:
    """Return the ridge fit that is expected to predict best."""
    tuner = Tuner(lambda each, rough: ridge_path(each, matrix, rough), matrix, per_decade=6)
    return tuner.tune(loss, lenient_method(loss), tolerance=tolerance)


class OneStepPath(Mapped):
    """Fit a spline, scale its components by a nonnegative garrote, and fit again at those scales.

    The COSSO at a penalty minimises over f and theta >= 0
    ``loss + sum(ridge * weight^2 |f_v|^2 / theta_v + penalty^2 / ridge * theta_v) / 2``. At the
    spline f of theta = 1, the terms that are linear in theta cancel but for the last.
    """

    def __init__(self, loss: Loss, matrix: Matrix, columns: Columns, tolerance: float) -> None:
        self._loss, self._matrix, self._tolerance = loss, matrix, tolerance
        spline = tuned_ridge(loss, matrix.weighted(matrix.weights**2), tolerance).chosen
        self._ridge, (terms, values) = spline.penalty, columns.components(spline)
        eta = loss.predictors(spline.free, values.sum(axis=0))
        curvature = Curvature(loss.derivatives(eta).information * loss.shares, loss.feeding)
        penalised = matrix.weights[terms] > 0
        self._terms, hessian = terms[penalised], curvature.among(values[penalised])
        self._solver = GroupSolver(hessian, np.arange(len(hessian) + 1), positive=True)
        self._theta = np.zeros(len(hessian))
        self._score = hessian.sum(axis=1)

    def largest(self) -> float:
        return float(np.sqrt(2 * self._ridge * self._score.max(initial=0)))

    def at(self, penalty: float) -> Step:
        cost = np.full(len(self._theta), penalty**2 / self._ridge / 2)
        self._solver.solve(np.outer([1, 0, self._tolerance], cost), self._theta, self._score)
        weights = np.where(self._matrix.weights > 0, np.inf, 0.0)
        kept = self._theta > 0
        weights[self._terms[kept]] = (
            self._matrix.weights[self._terms[kept]] ** 2 / self._theta[kept]
        )
        self._inner = ridge_path(self._loss, self._matrix.weighted(weights), self._tolerance)
        return self._inner.at(self._ridge)._replace(penalty=penalty)

    def prospect(self) -> float:
        return 0.0 if self._theta.all() else np.inf
