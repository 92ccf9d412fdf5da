"""The factorisation that the criteria and the inference share."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import Floats, diagonal, times
lazy from ssanova.fitting.triangles import inverse_roots

_LARGE = 300


class Factorisation:
    """The Cholesky factorisation of ``G = information + diag(penalty)``.

    Raises
    ------
    numpy.linalg.LinAlgError
        If G is not positive definite.
    """

    def __init__(self, information: Floats, penalty: Floats) -> None:
        matrix = information.copy()
        matrix.flat[:: len(matrix) + 1] += penalty
        self._lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the penalised information is not positive definite")
        self.log_determinant = 2 * float(np.log(self._lower.diagonal()).sum())
        self._penalty = penalty

    def solve(self, right: Floats) -> Floats:
        """Return the solution x of G x = right."""
        return lapack.dpotrs(self._lower, right, lower=True)[0]

    @property
    def pivots(self) -> Floats:
        """What remains of each diagonal entry after the earlier columns are projected out."""
        return self._lower.diagonal() ** 2

    @cached_property
    def root(self) -> Floats:
        """A matrix R with R R' equal to the inverse of G."""
        return invert_triangles(self._lower).T

    @cached_property
    def own(self) -> Floats:
        """Further columns of the `root`, valid within one level, if levels are eliminated."""
        return self.root[:, :0]

    @property
    def inverse_diagonal(self) -> Floats:
        """The diagonal of the inverse of G."""
        return np.einsum("...ij,...ij->...i", self.root, self.root)

    # The shrinkage is M = L^(1/2) G^-1 L^(1/2), with L the penalty; 1 - its diagonal is the edf.

    @cached_property
    def _scaled(self) -> Floats:
        return np.sqrt(self._penalty)[..., None] * self.root

    @cached_property
    def _shrinkage(self) -> Floats:
        if self._penalty.shape[-1] < _LARGE:
            return self._scaled @ self._scaled.mT
        half = lapack.dlauum(self._scaled.T, lower=True)[0]  # a third of the work, on a triangle
        half.flat[:: len(half) + 1] /= 2
        return half + half.T

    def shrink(self, matrix: Floats) -> Floats:
        """Multiply a matrix by M."""
        return self._shrinkage @ matrix

    def shrinkage_of(self, rows: slice, columns: slice) -> Floats:
        """Return a block of M whose columns are not eliminated."""
        return self._shrinkage[..., rows, columns]

    def block_products(self, membership: Floats, power: int) -> Floats:
        """Sum the entries of M times those of its first or second power, by pairs of blocks."""
        other = self._shrinkage if power == 1 else self._shrinkage @ self._shrinkage.mT
        return membership.T @ ((self._shrinkage * other) @ membership)


class StackedFactorisation(Factorisation):
    """The same for a stack of small matrices, each with a vector to solve for."""

    def __init__(self, information: Floats, penalty: Floats) -> None:
        self.root = inverse_roots(np.ascontiguousarray(information), penalty)
        if not np.isfinite(diagonal(self.root)).all():
            raise np.linalg.LinAlgError("the penalised information is not positive definite")
        self.log_determinant = -2 * np.log(diagonal(self.root)).sum(axis=-1)
        self._penalty = penalty

    def solve(self, right: Floats) -> Floats:
        return times(self.root, times(self.root.mT, right))


def invert_triangles(lower: Floats) -> Floats:
    """Invert a lower triangle, or a stack of them."""
    return (
        lapack.dtrtri(lower, lower=True)[0]
        if lower.ndim == 2
        else np.asarray(np.linalg.inv(lower), float)
    )


def upper_factor(matrix: Floats) -> Floats:
    """Return R of the matrix's QR factorisation."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))
