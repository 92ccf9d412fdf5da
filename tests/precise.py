"""The natural cubic smoothing spline in 90-digit arithmetic, by Reinsch's algorithm."""

from itertools import pairwise

import mpmath
import numpy as np


def _solve_banded(matrix, right):
    """Gaussian elimination on a pentadiagonal matrix held as a dict of rows."""
    size = len(right)
    for i in range(size):
        for j in range(i + 1, min(i + 3, size)):
            factor = matrix[j][i] / matrix[i][i]
            for k in range(i, min(i + 3, size)):
                matrix[j][k] -= factor * matrix[i][k]
            right[j] -= factor * right[i]
    for i in reversed(range(size)):
        known = sum(matrix[i][k] * right[k] for k in range(i + 1, min(i + 3, size)))
        right[i] = (right[i] - known) / matrix[i][i]
    return right


def precise_spline(x, y, smoothing):
    """Minimise RSS + smoothing * integral of f''^2, on the package's unit domain."""
    order = np.argsort(x)
    with mpmath.workdps(90):
        x, y = ([mpmath.mpf(float(v)) for v in np.asarray(each)[order]] for each in (x, y))
        h = [(b - a) / (x[-1] - x[0]) / mpmath.mpf("1.1") for a, b in pairwise(x)]
        inner = range(len(x) - 2)
        q = [{j: 1 / h[j], j + 1: -1 / h[j] - 1 / h[j + 1], j + 2: 1 / h[j + 1]} for j in inner]
        matrix = [{} for _ in inner]
        for j in inner:
            for k in range(max(j - 2, 0), min(j + 3, len(q))):
                hats = {0: (h[j] + h[j + 1]) / 3, 1: h[max(j, k)] / 6, 2: 0}[abs(j - k)]
                matrix[j][k] = hats + smoothing * sum(v * q[k].get(i, 0) for i, v in q[j].items())
        curvature = _solve_banded(matrix, [sum(v * y[i] for i, v in row.items()) for row in q])
        for row, value in zip(q, curvature, strict=True):
            for i, v in row.items():
                y[i] -= smoothing * v * value
    fitted = np.empty(len(y))
    fitted[order] = [float(value) for value in y]
    return fitted
