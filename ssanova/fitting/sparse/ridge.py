"""A ridge path that needs no matrix larger than the lesser of its rows and columns."""

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Mapped, Path, Step
from ssanova.fitting.sparse.proximal import EXACT, ProximalPath


def ridge_path(loss: Loss, matrix: Matrix, tolerance: float = EXACT, l2: float = 1.0) -> Path:
    """Return the path of ``loss + penalty * l2 * sum(weight * |b_g|^2) / 2``."""
    if matrix.candidates(loss.problem.rows + int(matrix.sizes[matrix.forced].sum())) is None:
        return _Rotated(loss, matrix, tolerance, l2)
    return ProximalPath(loss, matrix, tolerance, 0.0, l2)


class _Rotated(Mapped):
    """A ridge on the principal components of more columns than there are rows."""

    def __init__(self, loss: Loss, matrix: Matrix, tolerance: float, l2: float) -> None:
        weights = matrix.weights[matrix.owners]
        forced = weights == 0
        shrunk = (weights > 0) & np.isfinite(weights)
        self._forced = int(forced.sum())
        self._columns = np.append(np.flatnonzero(forced), np.flatnonzero(shrunk))
        self._roots = weights[shrunk, None] ** -0.5
        scaled = matrix.values[shrunk] * self._roots
        squares, vectors = np.linalg.eigh(scaled.T @ scaled)
        kept = squares > 1e-14 * squares.max()
        vectors, lengths = vectors[:, kept], np.sqrt(squares[kept])
        self._axes = scaled @ (vectors / lengths)
        values = np.vstack([matrix.values[forced], (vectors * lengths).T])
        own = np.repeat([0.0, 1.0], [self._forced, len(lengths)])
        self._inner = ProximalPath(loss, Matrix(values, weights=own), tolerance, 0.0, l2)
        self._first = ProximalPath(loss, matrix, tolerance, 1e-3)

    def largest(self) -> float:
        return self._first.largest()

    def at(self, penalty: float) -> Step:
        self._latest = step = self._inner.at(penalty)
        forced, rotated = self._split(step.coefficients)
        coefficients = np.vstack([forced, self._roots * (self._axes @ rotated)])
        return step._replace(columns=self._columns, coefficients=coefficients)

    def _split(self, values: Floats) -> list[Floats]:
        whole = np.zeros((self._forced + self._axes.shape[1], *values.shape[1:]))
        whole[self._latest.columns] = values
        return np.split(whole, [self._forced])

    def influence(self, step: Step) -> Floats:
        forced, rotated = self._split(self._inner.influence(self._latest))
        return np.append(forced, self._axes**2 @ rotated)
