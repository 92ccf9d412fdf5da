"""The sequential bootstrap that decides how many terms of a basis pursuit to keep."""

from dataclasses import replace

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Step
from ssanova.fitting.sparse.proximal import EXACT, ROUGH, ProximalPath
from ssanova.models.binding import Binding
from ssanova.models.folds import observation_rows
from ssanova.progress import advance
from ssanova.selection.columns import Columns, check_size
from ssanova.selection.tuning import Tuned


class Threshold:
    """Refits at the tuned penalty, to responses that are drawn from the leading terms."""

    def __init__(
        self, binding: Binding, loss: Loss, matrix: Matrix, columns: Columns, tuned: Tuned
    ) -> None:
        self._full, self._order = tuned.chosen, binding.problem.canonical_order
        rows = observation_rows(binding, loss.frequency)
        if rows is not None and (loss.frequency != 1).any():  # each observation needs its own draw
            check_size(matrix.size, len(rows))
            loss = loss.on_rows(rows)
            self._order = np.arange(len(rows))
            columns = replace(columns, values=columns.values[:, rows])
        self._loss, self._columns = loss, columns
        self._matrix = Matrix(columns.values, weights=matrix.weights)
        spare = max(loss.observations - tuned.edf[tuned.best], 1)
        estimated = loss.problem.family.has_scale
        self._scale = self._full.deviance * loss.total / spare if estimated else 1.0

    def find(
        self, rng: np.random.Generator, draws: int, alpha: float
    ) -> tuple[Step, dict[int, float]]:
        """Return the fit of the terms that pass, and the p-value of each term that was tested."""
        sizes = self._columns.importance([self._full], self._loss.shares)[0]
        owners = self._columns.owners
        kept, pvalues = np.unique(owners[self._matrix.forced]), {}
        for term in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
            if term in kept:
                continue
            null = self._fit_of(kept)
            # The term was picked as the largest of those left, so the largest is its match.
            count = sum(self._largest_other(null, kept, rng) >= sizes[term] for _ in range(draws))
            pvalues[term] = (1 + count) / (1 + draws)
            if pvalues[term] > alpha:
                break
            kept = np.append(kept, term)
        return self._fit_of(kept), pvalues

    def _fit_of(self, terms: Indices) -> Step:
        full, within = self._full, np.isin(self._columns.owners, terms)
        weights, used = np.where(within, self._matrix.weights, np.inf), within[full.columns]
        start = full._replace(columns=full.columns[used], coefficients=full.coefficients[used])
        return self._refit(self._loss, self._matrix.weighted(weights), start, EXACT)

    def _refit(self, loss: Loss, matrix: Matrix, start: Step, tolerance: float) -> Step:
        return ProximalPath(loss, matrix, tolerance, start=start).at(start.penalty)

    def _largest_other(self, null: Step, kept: Indices, rng: np.random.Generator) -> float:
        advance()
        loss, order, problem = self._loss, self._order, self._loss.problem
        eta = loss.predictors(null.free, null.coefficients.T @ self._matrix.columns(null.columns))
        y: Floats = np.empty_like(problem.y)
        y[..., order] = problem.family.draw(
            rng, eta[:, order], problem.precision[order], self._scale
        )
        drawn = replace(loss, problem=problem.with_response(y))
        step = self._refit(drawn, self._matrix, null, ROUGH)
        return np.delete(self._columns.importance([step], loss.shares)[0], kept).max()
