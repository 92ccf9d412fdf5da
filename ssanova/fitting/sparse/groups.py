"""Minimise a quadratic with a penalty on the norms of groups; a lasso has groups of one."""

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import Floats, Indices
lazy from ssanova.fitting.sparse import descent

_PATIENCE = 25
_JITTER = 1e-11  # of the diagonal, so that collinear columns can be factorised


def factorise(matrix: Floats, jitter: float = _JITTER) -> Floats:
    """Return the Cholesky factor of a semidefinite matrix, after making it just definite."""
    diagonal = matrix.ravel()[:: len(matrix) + 1]
    sizes = np.abs(diagonal) + 1e-300
    while True:
        diagonal += jitter * sizes
        factor, failed = lapack.dpotrf(matrix.T)
        if not failed or jitter > 1:
            return factor
        jitter *= 100


def inverse_of(matrix: Floats) -> Floats:
    """Invert what `factorise` makes of a matrix."""
    upper = lapack.dpotri(factorise(matrix))[0]
    inverse = upper + upper.T
    np.fill_diagonal(inverse, upper.diagonal())
    return inverse


class Progress:
    """Watches a violation, which rounding or collinear columns may keep from vanishing."""

    def __init__(self, patience: int) -> None:
        self._patience, self._mark, self._idle = patience, np.inf, 0

    def has_stalled(self, violation: float) -> bool:
        """Tell whether the violation has failed to halve in too many rounds."""
        if violation < self._mark / 2:
            self._mark, self._idle = violation, 0
        self._idle += 1
        return self._idle > self._patience


class GroupSolver:
    """Block descent finds the groups in use, and Newton's method on those finishes.

    A method's `penalties` have a column for each group: the weight of its norm, that of half its
    squared norm, and how far its optimality condition may be from holding.

    Parameters
    ----------
    hessian : ndarray
    starts : ndarray
        The first coefficient of each group, and then the number of coefficients.
    positive : bool
        Whether to keep the coefficients, which must be alone in their groups, from going below 0.
    """

    def __init__(self, hessian: Floats, starts: Indices, positive: bool = False) -> None:
        self.hessian, self.starts, self._positive = hessian, starts, positive
        sizes = starts[1:] - starts[:-1]
        self._values = hessian.diagonal().copy()
        self._vectors = np.ones(sizes @ sizes)
        if len(sizes) < len(hessian):
            self._diagonalise(sizes)
        # A column may be constant on the rows in use.
        np.maximum(self._values, 1e-14 * self._values.max(initial=1e-250), out=self._values)

    def _diagonalise(self, sizes: Indices) -> None:
        offsets = np.cumsum(sizes**2) - sizes**2
        for size in np.unique(sizes[sizes > 1]):
            members = self.starts[:-1][sizes == size, None] + np.arange(size)
            values, vectors = np.linalg.eigh(self.hessian[members[:, :, None], members[:, None]])
            self._values[members] = values
            places = offsets[sizes == size, None] + np.arange(size * size)
            self._vectors[places] = vectors.transpose(0, 2, 1).reshape(places.shape)

    def violation(self, penalties: Floats, beta: Floats, score: Floats) -> float:
        """Return the worst violation of the optimality conditions, over its tolerance."""
        return descent.worst_violation(self.starts, penalties, self._positive, beta, score)

    def penalty_change(self, penalties: Floats, beta: Floats, other: Floats) -> float:
        """Return the penalty of `other` less that of `beta`."""
        return descent.penalty_change(self.starts, penalties, beta, other)

    def solve(self, penalties: Floats, beta: Floats, score: Floats) -> None:
        """Move `beta` to the minimum, and with it `score`, which is minus the gradient."""
        blocks = self.hessian, self._values, self._vectors, self.starts
        progress = Progress(_PATIENCE)
        while not descent.sweep(*blocks, penalties, self._positive, beta, score):
            if progress.has_stalled(self.violation(penalties, beta, score)):
                return
            while self._newton_step(penalties, beta, score):
                pass

    def _newton_step(self, penalties: Floats, beta: Floats, score: Floats) -> bool:
        state = self.hessian, self.starts, penalties, beta, score
        active, matrix, slope = descent.newton_system(*state)
        if not len(active):
            return False
        step = np.zeros(len(beta))
        step[active] = lapack.dpotrs(factorise(matrix), slope)[0]
        return descent.advance(*state, step)

    def response(self, penalties: Floats, beta: Floats) -> tuple[Indices, Floats]:
        """Return the coefficients in use, and the derivative of their solution in the score."""
        active, matrix, _ = descent.newton_system(self.hessian, self.starts, penalties, beta, beta)
        return active, inverse_of(matrix) if len(active) else matrix
