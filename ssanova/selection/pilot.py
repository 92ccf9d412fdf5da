"""The pilot fit that gives an adaptive COSSO its weights."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Path, Step
from ssanova.fitting.sparse.proximal import ROUGH, ProximalPath
from ssanova.fitting.sparse.working import Curvature, WorkingSet
from ssanova.selection.backfitting import Smooth, backfit, least_evidence, score_variance
from ssanova.selection.columns import Columns
from ssanova.selection.tuning import Tuner

_UNFITTED = 0.3  # what a subspace's share of the residuals counts for, beside its fitted norm
_CLEAR = 1.7  # times its norm, so that a clear subspace is fitted before a doubtful one enters
_PLAIN_EDF = 4.0


class Weighting(NamedTuple):
    """What to multiply each column by, and the penalty at which every clear curve is fitted."""

    scales: Floats
    promising: float


class Pilot:
    """A group lasso on standardised subspaces, in which a bend is as easily found as a slope.

    The subspaces that stand clear of the noise are then smoothed each by itself.
    """

    def __init__(
        self, columns: Columns, terms: Matrix, shares: Floats, stretch: Mapping[str, int]
    ) -> None:
        self._blocks, self._spreads = columns.design.blocks, columns.subspace_totals(shares)
        self._variances = (columns.spreads(shares) / self._spreads.clip(max=1e300)) ** 2
        sizes = np.array([len(block.variances) for block in columns.design.blocks], dtype=np.intp)
        weights = terms.weights[columns.owners[sizes.cumsum() - sizes]]
        for number, block in enumerate(columns.design.blocks):
            # A curve that needs k times the features bends k^2 times as sharply for its size.
            weights[number] /= stretch.get(block.term.label, 1) ** (2 * block.subspace.curved)
        self._matrix = Matrix(columns.values / self._spreads[:, None], sizes, weights)

    def _path(self, loss: Loss, tolerance: float) -> Path:
        return ProximalPath(loss, self._matrix, tolerance)

    def weighting(self, loss: Loss, power: float) -> Weighting:
        """Scale each subspace by a power of its norm in the fit.

        A curve's best penalty is then in proportion to its edf, and would keep slight terms out.
        So a curve of more than `_PLAIN_EDF` is scaled down, to have its best at the same penalty.
        """
        matrix = self._matrix
        step = Tuner(self._path, matrix, per_decade=8).tune(loss, "bic", tolerance=ROUGH).chosen
        norms, smooths = self._norms(loss, step)
        promising = np.inf
        for group, smooth in smooths.items():
            norm = np.linalg.norm(smooth.coefficients)
            excess = smooth.edf / loss.width / _PLAIN_EDF
            norms[group] = _CLEAR * norm / max(excess, 1)
            if excess > 1:
                promising = min(promising, smooth.ridge * norm * norms[group] ** power)
        scales = norms[matrix.owners] ** power / self._spreads
        for group in smooths:
            self._free_slope(group, scales)
        return Weighting(scales, float(promising))

    def _free_slope(self, group: int, scales: Floats) -> None:
        """Penalise a clear curve's slope no more than its bends.

        The bends end where they start, so to do the slope's work they would swing across any gap.
        """
        curve, slope = self._blocks[group], self._blocks[max(group - 1, 0)]
        if slope.term is curve.term and len(curve.term.marginals) == 1:
            scales[slope.columns] = scales[slope.columns].clip(scales[curve.columns].max())

    def _norms(self, loss: Loss, step: Step) -> tuple[Floats, dict[int, Smooth]]:
        """Return each subspace's norm in the group lasso, and the fits of the clear ones."""
        matrix, beta = self._matrix, np.zeros((len(self._spreads), loss.width))
        beta[step.columns] = step.coefficients
        rows = loss.derivatives(loss.predictors(step.free, beta.T @ matrix.values))
        curvature = Curvature(rows.information * loss.shares, loss.feeding)
        information = np.trace(curvature.weights).sum() / loss.width
        scores = matrix.values @ (loss.feeding.penalised.T @ (rows.score * loss.shares)).T
        fitted, unfitted = (
            np.sqrt(np.bincount(matrix.owners, (each**2).sum(axis=1), len(matrix.sizes)))
            for each in (beta, scores)
        )
        bar = least_evidence(loss, len(matrix.sizes))
        noise = information * score_variance(loss, step.deviance, 0) * self._variances
        striking = matrix.owners[(scores**2).sum(axis=1) > bar * noise]
        groups = np.union1d(np.flatnonzero(fitted), striking)
        work = WorkingSet(matrix, groups[np.isfinite(matrix.weights[groups])], curvature)
        start = beta[work.numbers].ravel(), scores[work.numbers].ravel()
        # The residuals count too, so that the pilot rules nothing out.
        norms = fitted + _UNFITTED * unfitted / information
        return norms, backfit(work, *start, loss, step.deviance, bar)
