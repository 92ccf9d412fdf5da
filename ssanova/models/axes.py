"""Steps along a covariate that are fine enough to show the fit, however often it repeats."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.variables import Variable
from ssanova.errors import SSANOVAWarning, warn
from ssanova.frame.coding import Labels
from ssanova.inference.components import Components
from ssanova.models.covariates import Covariates

_MOST_CURVE_POINTS = 4500
_PER_CYCLE, _FEWEST_PER_CYCLE = 24, 6
_MOST_CYCLING_POINTS = 50_000
_PROBES, _ROUNDS = 201, 8
_NARROW = 0.05  # of the range: quartiles this close leave the bulk only a few even steps

type Use = tuple[Variable | None, float | None]  # any transform of a covariate, and any period


def curve_points(components: Components) -> int:
    """Return enough points for a curve to show its finest detail."""
    reaches = [
        int(index.max())
        for block in (placed.block for placed in components.blocks)
        for part, index in zip(block.subspace.parts, block.index, strict=False)
        if part.truncated
    ]
    return min(max(101, 3 * max(reaches, default=0)), _MOST_CURVE_POINTS)


def steps_along(
    covariates: Covariates,
    components: Components,
    name: str,
    points: int | None = None,
    ends: tuple[float, float] | None = None,
) -> Floats:
    """Return encoded steps over a covariate's range, or over one period if that is all.

    A fit that cycles gets more than the usual `points`, since too few would draw a false curve.
    """
    most = 10 * points if points else _MOST_CYCLING_POINTS
    points = points or curve_points(components)
    low, high = ends or covariates.extent(name)[:2]
    if period := _sole_period(_uses(covariates, components, name)):
        return np.linspace(low, min(high, low + period), points)
    rate = cycle_rate(covariates, components, name)
    if _FEWEST_PER_CYCLE * rate * (high - low) > most:
        high = low + most / _FEWEST_PER_CYCLE / rate
        warn(
            f"The fit repeats too often along {name!r} for one grid, which shows only the start "
            "of its range. Choose values with at=.",
            SSANOVAWarning,
        )
    if (cycles := rate * (high - low)) > 3:
        return np.linspace(low, high, max(points, min(ceil(_PER_CYCLE * cycles), most)))
    return _warped(np.linspace(low, high, points), partial(_scales, covariates, components, name))


def _warped(steps: Floats, scales: Callable[[Floats], list[Floats]]) -> Floats:
    """Move even steps until they are even in the sum of the rising or falling `scales`."""
    for _ in range(_ROUNDS):
        gaps = [np.diff(each) for each in scales(steps) if each.ndim == 1]
        shares = [each / each.sum() for each in gaps if (each > 0).all() or (each < 0).all()]
        lengths = np.append(0, np.sum(shares, axis=0).cumsum()) if shares else np.zeros(1)
        if len(shares) < 2 or np.diff(lengths).max() < 2 * lengths[-1] / len(steps):
            break
        steps = np.interp(np.linspace(0, lengths[-1], len(steps)), lengths, steps)
    return steps


def _scales(covariates: Covariates, components: Components, name: str, x: Floats) -> list[Floats]:
    """Return a covariate, its transforms and, if it has a long tail, a scale that shortens it."""
    low, high, (lower, median, upper), _ = covariates.extent(name)
    skewed = 0 < upper - lower < _NARROW * (high - low)
    scales = [x, np.arcsinh((x - median) / (upper - lower))] if skewed else [x]
    for variable, _ in _uses(covariates, components, name):
        if variable and len(variable.columns) == 1 and not isinstance(variable.coding, Labels):
            columns = {name: covariates.coding(name).decode(x)}
            scales.append(variable.attempt(columns, covariates.encoder.context))
    return scales


def _uses(covariates: Covariates, components: Components, name: str) -> list[Use]:
    given = [(each, m.period) for m in components.marginals for each in m.variables]
    uses = list[Use]()
    for key, period in [*given, *((each, None) for each in components.offsets)]:
        variable = covariates.encoder.variables[key]
        if key == name or name in variable.columns:
            uses.append((None if key == name else variable, period))
    return uses


def _sole_period(uses: list[Use]) -> float | None:
    periods = {period if variable is None else None for variable, period in uses}
    return periods.pop() if len(periods) == 1 else None


def cycle_rate(covariates: Covariates, components: Components, name: str) -> float:
    """Return about how often, in a unit of a covariate, any use of it runs through its values."""
    uses = _uses(covariates, components, name)
    return max((_rate_of(covariates, name, *use) for use in uses), default=0.0)


def _rate_of(
    covariates: Covariates, name: str, variable: Variable | None, period: float | None
) -> float:
    if variable is None:
        return 1 / period if period else 0.0
    low, high, *_ = covariates.extent(name)
    if len(variable.columns) > 1 or isinstance(variable.coding, Labels) or low == high:
        return 0.0
    # Even probes could keep in step with the cycle.
    x, step = np.random.default_rng(0).uniform(low, high, _PROBES), 1e-7 * (high - low)
    here, near = (
        variable.attempt({name: covariates.coding(name).decode(at)}, covariates.encoder.context)
        for at in (x, np.minimum(x + step, high))
    )
    known = np.isfinite(near - here)
    if here.ndim > 1 or not known.any() or not (length := period or np.ptp(here[known])):
        return 0.0
    return float(np.median(np.abs(near - here)[known]) / step / length)


def spans_a_period(
    covariates: Covariates, components: Components, name: str, values: Floats
) -> bool:
    """Tell whether encoded values cover one period of many, and so stand for all the others."""
    period, (low, high, *_) = (
        _sole_period(_uses(covariates, components, name)),
        covariates.extent(name),
    )
    return bool(period and high - low > 1.01 * period and np.isclose(np.ptp(values), period))
