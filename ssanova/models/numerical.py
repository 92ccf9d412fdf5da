"""Differentiate a formula's transforms numerically."""

from collections.abc import Callable

import numpy as np

from ssanova.arrays import Floats, Mask

_STEPS = np.exp(-2.1 * np.arange(2, 14))  # of the range, and in step with no round period
_AGREEMENT = 1e-3


def differentiate(function: Callable[[Floats], Floats], x: Floats, span: float) -> list[Floats]:
    """Return the first two derivatives, or NaN at a jump and at the edge of the domain.

    No one step suits both ``log(x)`` near zero and ``sin(x)`` over a long range. So each point
    takes the step at which its estimate agrees best with the next, allowing for rounding.
    """
    steps = span * _STEPS.reshape(-1, *[1] * (centre := function(x)).ndim)
    far_left, left, right, far_right = (
        np.array([function(x + k * span * step) for step in _STEPS]) for k in (-2, -1, 1, 2)
    )
    first = (8 * (right - left) - (far_right - far_left)) / (12 * steps)
    second = (16 * (right + left) - 30 * centre - far_right - far_left) / (12 * steps**2)
    slope = (
        np.fmin(np.abs(right - centre), np.abs(centre - left)) / steps
    )  # of the side with no jump
    single = np.array_equal(right, right.astype(np.float32), equal_nan=True)
    rounding = (1e-6 if single else 1e-14) * (np.abs(centre) + (np.abs(x) + steps) * slope)
    # A step that strides over a narrow bump finds no slope, but a curvature that grows without end.
    fine = np.abs(second[1:]) <= 8 * (np.abs(second[:-1]) + rounding[1:] / steps[1:] ** 2)
    return [_steadiest(first, rounding / steps, fine), _steadiest(second, rounding / steps**2)]


def _steadiest(estimates: Floats, rounding: Floats, allowed: Mask | bool = True) -> Floats:
    gaps = np.abs(np.diff(estimates, axis=0))
    steady = allowed & (gaps <= _AGREEMENT * np.abs(estimates[:-1]) + rounding[1:])
    best = np.where(steady, gaps + rounding[1:], np.inf).argmin(axis=0)
    return np.where(steady.any(axis=0), np.take_along_axis(estimates, best[None], 0)[0], np.nan)
