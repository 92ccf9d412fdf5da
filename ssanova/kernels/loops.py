"""The thin plate's inner loop. Importing this module loads numba."""

import numpy as np
from numba import njit

from ssanova.arrays import Floats
from ssanova.jit import compiler

_LOG_2 = np.log(2)
_ROOT_HALF = np.sqrt(0.5).view(np.int64)


@njit(inline="always")
def _log(x: float) -> float:
    """Return the log of a normal number, by arithmetic that the compiler can do four at a time."""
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


@compiler("contract")
def plate_sections(left: Floats, axes: Floats, factor: float, least: float) -> Floats:
    """Return ``factor s log s`` for the squared distances s of rows of `left` from columns."""
    values = np.zeros((len(left), axes.shape[1]))
    for i in range(len(left)):
        row = values[i]
        for k in range(len(axes)):
            centre, axis = left[i, k], axes[k]
            for j in range(len(row)):
                row[j] += (axis[j] - centre) ** 2
        for j in range(len(row)):
            square = max(row[j], least)
            row[j] = factor * square * _log(square)
    return values
