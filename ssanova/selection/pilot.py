"""The pilot fit that gives an adaptive COSSO its weights."""

from collections.abc import Mapping

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Path
from ssanova.fitting.sparse.proximal import ROUGH, ProximalPath
from ssanova.fitting.sparse.working import Curvature
from ssanova.selection.columns import Columns
from ssanova.selection.tuning import Tuner

_UNFITTED = 0.3  # what a subspace's share of the residuals counts for, beside its fitted norm


class Pilot:
    """A group lasso on standardised subspaces, in which a bend is as easily found as a slope."""

    def __init__(
        self, columns: Columns, terms: Matrix, shares: Floats, stretch: Mapping[str, int]
    ) -> None:
        self._spreads = columns.subspace_totals(shares)
        sizes = np.array([len(block.variances) for block in columns.design.blocks], dtype=np.intp)
        weights = terms.weights[columns.owners[sizes.cumsum() - sizes]]
        for number, block in enumerate(columns.design.blocks):
            # A curve that needs k times the features bends k^2 times as sharply for its size.
            weights[number] /= stretch.get(block.term.label, 1) ** (2 * block.subspace.curved)
        self._matrix = Matrix(columns.values / self._spreads[:, None], sizes, weights)

    def _path(self, loss: Loss, tolerance: float) -> Path:
        return ProximalPath(loss, self._matrix, tolerance)

    def scales(self, loss: Loss, power: float) -> Floats:
        """Return what to multiply each column by: a power of its subspace's norm in the fit."""
        matrix = self._matrix
        step = Tuner(self._path, matrix, per_decade=8).tune(loss, "bic", tolerance=ROUGH).chosen
        squares = (step.coefficients**2).sum(axis=1)
        norms = np.sqrt(np.bincount(matrix.owners[step.columns], squares, len(matrix.sizes)))
        # The residuals count too, so that the pilot rules nothing out.
        functions = step.coefficients.T @ matrix.values[step.columns]
        rows = loss.derivatives(loss.predictors(step.free, functions))
        information = np.trace(Curvature(rows.information * loss.shares, loss.feeding).weights)
        scores = matrix.norms(loss.feeding.penalised.T @ (rows.score * loss.shares))
        norms = norms + _UNFITTED * scores * loss.width / information.sum()
        return norms[matrix.owners] ** power / self._spreads
