"""The inner loop of `StackedFactorisation`. Importing this module loads numba.

On matrices this small, LAPACK spends most of its time in being called.
"""

import numpy as np

from ssanova.arrays import Floats
from ssanova.jit import compiler

_kernel = compiler("contract", "reassoc")


@_kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@_kernel
def inverse_roots(information: Floats, penalty: Floats) -> Floats:
    """Return for each ``information + diag(penalty) = L L'`` the transposed inverse of L.

    Where it is not positive definite, the diagonal has a NaN or an infinity.
    """
    count, size = penalty.shape
    roots = np.zeros((count, size, size))
    lower = np.empty((size, size))
    for s in range(count):
        root = roots[s]
        for j in range(size):
            own = lower[j, :j]
            root[j, j] = 1 / np.sqrt(information[s, j, j] + penalty[s, j] - _dot(own, own))
            for i in range(j + 1, size):
                lower[i, j] = (information[s, j, i] - _dot(lower[i, :j], own)) * root[j, j]
            for i in range(j):
                root[i, j] = -_dot(root[i, i:j], own[i:]) * root[j, j]
    return roots
