"""The inner loops of `ssanova.kernels.radial`. Importing this module loads numba.

Without AVX-512, NumPy takes logs and exponentials one at a time, and so does numba. Written as
plain arithmetic they are compiled to take four or more at once.
"""

from math import factorial

import numpy as np
from numba import njit

from ssanova.arrays import Floats
from ssanova.jit import compiler

_LOG_2 = np.log(2)
_ROOT_HALF = np.sqrt(0.5).view(np.int64)
_ROUNDER = 1.5 * 2.0**52
_TAYLOR = tuple((1 / factorial(n), 1 / factorial(n + 1)) for n in range(12, -1, -2))
_kernel = compiler("contract")


@njit(inline="always")
def _log(x: float) -> float:
    """Return ``k log 2 + log m`` for a normal number ``x = 2^k m``."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    # log m = 2 atanh z, whose series is summed in pieces that need not wait for each other.
    z = (mantissa - 1) / (mantissa + 1)
    z2 = z * z
    z4 = z2 * z2
    z8 = z4 * z4
    early = (2 + z2 * (2 / 3)) + z4 * (2 / 5 + z2 * (2 / 7))
    late = (2 / 9 + z2 * (2 / 11)) + z4 * (2 / 13 + z2 * (2 / 15))
    series = early + z8 * late + z8 * z8 * (2 / 17 + z2 * (2 / 19))
    return np.float64(np.int32(exponent)) * _LOG_2 + z * series


@njit(inline="always")
def _exp(x: float) -> float:
    """Return ``2^k exp(r)`` for ``x = k log 2 + r``, which must be within 700 of zero."""
    shifted = x * (1 / _LOG_2) + _ROUNDER  # k is now in the last bits
    k = shifted - _ROUNDER
    r = x - k * _LOG_2
    r2 = r * r
    even = odd = 0.0
    for of_even, of_odd in _TAYLOR:
        even, odd = even * r2 + of_even, odd * r2 + of_odd
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return (even + r * odd) * power


@_kernel
def _add_squares(row: Floats, point: Floats, axes: Floats) -> None:
    for k in range(len(axes)):
        centre, axis = point[k], axes[k]
        for j in range(len(row)):
            row[j] += (axis[j] - centre) ** 2


# Each of these is a function of the squared distances s of the rows of `left` from the columns of
# `axes`.


@_kernel
def plate_sections(left: Floats, axes: Floats, factor: float, least: float) -> Floats:
    """Return ``factor s log s``, with s at `least`."""
    values = np.zeros((len(left), axes.shape[1]))
    for i in range(len(left)):
        row = values[i]
        _add_squares(row, left[i], axes)
        for j in range(len(row)):
            square = least if row[j] < least else row[j]
            row[j] = factor * square * _log(square)
    return values


@_kernel
def gaussian_sections(left: Floats, axes: Floats, rate: float, least: float) -> Floats:
    """Return ``exp(rate s)``, with the exponent at `least`."""
    values = np.zeros((len(left), axes.shape[1]))
    for i in range(len(left)):
        row = values[i]
        _add_squares(row, left[i], axes)
        for j in range(len(row)):
            exponent = rate * row[j]
            row[j] = _exp(least if exponent < least else exponent)
    return values


@_kernel
def sphere_sections(left: Floats, axes: Floats, series: tuple[float, ...], least: float) -> Floats:
    """Return ``Li2(1 - s / 4)``, given the even terms of its series in ``-log(s / 4)``."""
    values = np.zeros((len(left), axes.shape[1]))
    for i in range(len(left)):
        row = values[i]
        _add_squares(row, left[i], axes)
        for j in range(len(row)):
            z = row[j] / 4
            z = least if z < least else 1 - 1e-16 if z > 1 - 1e-16 else z
            a, b = -_log(z), -_log(1 - z)
            u = a if a < b else b
            total = 0.0
            for coefficient in series:
                total = total * (u * u) + coefficient
            total = u * total - u * u / 4
            row[j] = (total if a < b else np.pi**2 / 6 - a * b - total) + 0 * z  # keeps a NaN
    return values
