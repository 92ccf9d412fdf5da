"""Quantiles of a new observation, with the posterior of its linear predictor averaged out."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from ssanova.arrays import Floats, Mask
from ssanova.families import Family

_GRID = np.linspace(-4.5, 4.5, 91)
_RULES = {False: hermegauss(11), True: (_GRID, np.exp(-(_GRID**2) / 2))}


def predictive_quantile(
    family: Family,
    eta: Floats,
    errors: Floats,
    precision: Floats,
    scale: float,
    level: float,
    wide: bool,
) -> Floats:
    """Return the least y whose predictive distribution function reaches `level`, by bisection.

    `errors` are the standard errors of the first predictor; the others are taken as known. If they
    are `wide`, as for a new subject, they may dwarf the response's own spread and need more nodes.
    """
    nodes, weights = _RULES[wide]
    shifts = [eta + np.eye(len(eta), 1) * node * errors for node in nodes]

    def reached(y: Floats) -> Mask:
        levels = [family.cdf(y, shifted, precision, scale) for shifted in shifts]
        return weights @ levels >= level * weights.sum()

    centre = family.quantities()["mean"].at(eta)[0]
    step = family.step(precision)
    return (
        _bisect_positive(reached, centre)
        if step is None
        else step * _bisect_count(lambda k: reached(k * step), centre / step)
    )


def _bisect_positive(reached: Callable[[Floats], Mask], centre: Floats) -> Floats:
    low, high = np.log(centre) - 40, np.log(centre) + 40
    for _ in range(30):
        middle = (low + high) / 2
        above = reached(np.exp(middle))
        low = np.where(above, low, middle)
        high = np.where(above, middle, high)
    return np.exp(high)


def _bisect_count(reached: Callable[[Floats], Mask], centre: Floats) -> Floats:
    low = np.full(len(centre), -1.0)
    high = np.ceil(centre) + 1
    for _ in range(60):
        if (above := reached(high)).all():
            break
        low = np.where(above, low, high)
        high = np.where(above, high, 2 * high)
    while (high - low > np.maximum(1, 1e-9 * high)).any():
        middle = np.ceil((low + high) / 2)
        above = reached(middle)
        low = np.where(above, low, middle)
        high = np.where(above, middle, high)
    return high
