"""The factorisation that the criteria and the inference share."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import Floats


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
        return lapack.dtrtri(self._lower, lower=True)[0].T

    @cached_property
    def shrinkage(self) -> Floats:
        """The matrix ``L^(1/2) G^-1 L^(1/2)``, with L the penalty; 1 - its diagonal is the edf."""
        scaled = np.sqrt(self._penalty)[:, None] * self.root
        return scaled @ scaled.T


def upper_factor(matrix: Floats) -> Floats:
    """Return R of the matrix's QR factorisation."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))
