"""Turn B-splines into features of unit norm, in decreasing order of variance over the data."""

from functools import cache

import numpy as np
from scipy.linalg import eigh_tridiagonal, hilbert, lapack, null_space

from ssanova.arrays import Array, Floats
from ssanova.kernels.piecewise import Pieces, clamp, polynomials
from ssanova.kernels.support import Support


def spline_features(
    pieces: Pieces, support: Support, periodic: bool, uniform: bool
) -> tuple[Floats, Floats]:
    """Return the B-spline coefficients of the constant and the features, and their variances."""
    width = pieces.table.shape[1]
    free = 0 if periodic else width // 2 - 1
    average, masses = _integrate(pieces, support)
    if width == 2 and not (periodic or uniform) and (modes := _string_modes(pieces.breaks, masses)):
        return modes
    centred = _orthonormal_functions(pieces.breaks, width // 2, periodic)
    centred -= (_integrals(pieces.breaks, width) if uniform else average) @ centred
    # The data, lumped onto the breaks, order the features by variance.
    held = np.flatnonzero(masses)
    weights = pieces.table[0][:, held + 1] * np.sqrt(masses[held])
    coordinates = pieces.starts[held + 1] + np.arange(width)[:, None]
    at_breaks = np.einsum("jk,jkf->kf", weights, centred[coordinates])
    variances, directions = principal_axes(at_breaks[:, free:], len(held) - (not uniform))
    rotation = [np.ones(len(centred)), centred[:, :free], centred[:, free:] @ directions]
    variances = np.concatenate([[1], (at_breaks[:, :free] ** 2).sum(axis=0), variances])
    return np.column_stack(rotation), np.maximum(variances, 1e-40)


def _string_modes(breaks: Floats, masses: Floats) -> tuple[Floats, Floats] | None:
    """Return a linear spline's features, unless its cells are too uneven for this shortcut.

    They are the modes of a string with these masses. The inverse of the covariance of its scaled
    slopes is tridiagonal, and so costs the square of its size to decompose, not the cube.
    """
    held = np.flatnonzero(masses)
    if len(held) < 3 or held[-1] - held[0] >= len(held):
        return None
    roots, lightness = np.sqrt(np.diff(breaks[held])), 1 / masses[held]
    stiffness, slopes = eigh_tridiagonal(
        (lightness[:-1] + lightness[1:]) / roots**2,
        -lightness[1:-1] / (roots[:-1] * roots[1:]),
        lapack_driver="stevd",
    )
    if stiffness[0] < 1e-11 * stiffness[-1]:
        return None
    modes = np.zeros((len(held), len(breaks)))
    modes[1:, held[0] + 1 : held[-1] + 1] = slopes.T * roots
    modes.cumsum(axis=1, out=modes)
    modes -= (modes @ masses)[:, None]
    modes[0] = 1
    return modes.T, np.append(1, 1 / stiffness)


def principal_axes(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return up to `count` largest squared singular values, and their right vectors as columns."""
    count = min(count, matrix.shape[1])
    values, vectors, _ = lapack.dsyevd(matrix.T @ matrix)
    if values[-count] > 1e-14 * values[-1]:
        return values[: -count - 1 : -1], vectors[:, ::-1][:, :count].copy()
    # With an outlier or a long tail, squaring has lost the small values.
    _, lengths, axes = np.linalg.svd(matrix, full_matrices=False)
    return lengths[:count] ** 2, axes[:count].T


def _orthonormal_functions(breaks: Floats, order: int, periodic: bool) -> Floats:
    """Return, as columns, the free polynomials and functions with orthonormal m-th derivatives.

    The penalty matrix is never formed: with uneven knots its entries span too many orders of
    magnitude. Instead the derivative is written in B-splines, whitened, and integrated m times.
    """
    factor = lapack.dpbtrf(_gram_bands(breaks, order - 1), lower=True)[0]
    functions = lapack.dtbtrs(factor, np.eye(factor.shape[1]), "L", "T")[0].T
    median = int(breaks.searchsorted(0.0))
    integrals = _integrals(breaks, order)
    if periodic:
        functions = null_space((functions @ integrals)[None]).T @ functions
    for width in range(order + 1, 2 * order):
        functions = _sum_outward(functions * integrals, median + (width - 2) // 2)
        integrals = _integrals(breaks, width)
        functions -= (functions @ integrals)[:, None]  # the next integral then has equal ends
        if not periodic:
            functions = np.concatenate([np.ones((1, len(integrals))), functions])
    return _sum_outward(functions * integrals, median + order - 1).T


def _integrals(breaks: Floats, width: int) -> Floats:
    """Return the integral of each B-spline that covers `width` cells."""
    knots = clamp(breaks, width - 1)
    return (knots[width:] - knots[:-width]) / width


@cache
def _power_products(size: int) -> Floats:
    return hilbert(size)


def _gram_bands(breaks: Floats, degree: int) -> Floats:
    """Return the lower bands of the B-splines' matrix of inner products."""
    table = polynomials(breaks, degree)
    count = len(breaks) - 1
    by_cell = np.einsum("djc,de,ekc->jkc", table, _power_products(degree + 1), table)
    by_cell *= breaks[1:] - breaks[:-1]
    bands = np.zeros((degree + 1, count + degree))
    for j in range(degree + 1):
        bands[: degree + 1 - j, j : j + count] += by_cell[j, j:]
    return bands


def _sum_outward(increments: Floats, anchor: int) -> Floats:
    """Return, for each row of increments, the sequence that is zero at the anchor."""
    sums = np.zeros((len(increments), increments.shape[1] + 1))
    increments[:, anchor:].cumsum(axis=1, out=sums[:, anchor + 1 :])
    (-increments[:, :anchor])[:, ::-1].cumsum(axis=1, out=sums[:, :anchor][:, ::-1])
    return sums


def _integrate(pieces: Pieces, support: Support) -> tuple[Array, Floats]:
    """Return the data's average of each B-spline, and of each break's hat function."""
    (nodes, weights), width = support, len(pieces.table)
    first = nodes.searchsorted(pieces.breaks)
    first[0], first[-1] = 0, len(nodes)
    counts = first[1:] - first[:-1]
    t = (nodes - pieces.origins[1:-1].repeat(counts)) * pieces.rates[1:-1].repeat(counts)
    powers = np.empty((width, len(nodes)))
    powers[0] = weights
    for degree in range(1, width):
        np.multiply(powers[degree - 1], t, out=powers[degree])
    moments = np.zeros((width, len(counts)))
    moments[:, counts > 0] = np.add.reduceat(powers, first[:-1][counts > 0], axis=1)
    by_cell = np.einsum("djc,dc->jc", pieces.table[:, :, 1:-1], moments)
    coordinates = np.arange(width)[:, None] + np.arange(len(counts))
    masses = np.append(moments[0] - moments[1], 0)
    masses[1:] += moments[1]
    return np.bincount(coordinates.ravel(), by_cell.ravel()), masses * (masses > 1e-15)
