"""Splines of order m: free polynomials, and a smooth part normed by the integral of f^(m)^2."""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.errors import DataError, FormulaError, check_positive
from ssanova.frame.coding import Dates, Durations
from ssanova.kernels.base import Covariate, Marginal, check_cap, choose_order, is_number
from ssanova.kernels.basis import Part, polynomial_parts
from ssanova.kernels.features import spline_features
from ssanova.kernels.piecewise import SplineBasis, b_splines
from ssanova.kernels.support import Support, merge_close, place_knots, starting_breadth, summarise

MARGIN = 0.05  # of the range, added at each end to make the domain
MOST_KNOTS = 1500
_WIDEST_UNIFORM_CELL = 0.1
_BACKGROUND_KNOTS = 60  # beside given ones; they follow the average in the side conditions


class Spline(Marginal):
    """``s(x)``: functions of one number, with the domain mapped to length 1.

    The smooth part holds the functions that average to zero and that have equal values at the
    two ends of the domain, as do their derivatives of order below m - 1.

    Parameters
    ----------
    m : {1, 2, 3, "auto"}
        The derivative that is penalised, which gives a linear, a cubic or a quintic spline.
    k : int, optional
        The most degrees of freedom that the curve may have, its free part included.
    period : float or "range", optional
        Makes the curve repeat with this period, in days for a date. It then has no free part.
    domain : pair, optional
        The interval on which the curve is penalised. The default is the range, a little widened.
    """

    keyword = "s"
    _saved = (*Marginal._saved, "order", "domain", "_coding", "_periodic")

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return len(covariates) == 1 and is_number(covariates[0])

    def __init__(
        self,
        label: str,
        covariates: Sequence[Covariate],
        *,
        m: int | str = 2,
        k: int | None = None,
        period: Any = None,
        domain: Any = None,
    ) -> None:
        super().__init__(label, covariates)
        (x,) = covariates
        self._cap, self._coding, self._uniform = check_cap(label, k), x.coding, x.uniform
        self._periodic = period is not None
        values = x.values
        low = float(x.values.min())
        high = float(x.values.max())
        rounding = 8 * np.finfo(float).eps * max(-low, high)
        if high - low <= rounding:
            raise DataError(f"{label} needs values that vary, but {x.name} is constant.")
        margin = MARGIN * (high - low)
        ends = None if domain is None else self._read_domain(domain, low, high)
        if period is not None:
            period = self._read_period(period, ends or (low, high), ends is None)
            values = self.fold(values, low, {"period": period})
            low = float(values.min())
            high = float(values.max())
            ends = None
            margin = (period - (high - low)) / 2
            if high - low <= rounding:
                raise DataError(f"Every {x.name} is at the same point of the period of {label}.")
        self.domain = ends or (low - margin, high + margin)
        nodes, weights = merge_close(summarise(values, x.frequency, low, high), rounding)
        weights = weights / weights.sum()
        # Measuring from the median keeps the digits of a bulk that lies far from an outlier.
        self._centre = float(nodes[weights.cumsum().searchsorted(0.5 - 1e-9)])
        self._span = self.domain[1] - self.domain[0]
        self._support = Support((nodes - self._centre) / self._span, weights)
        order, self.dial = choose_order(label, m, (2, 1, 3), len(nodes))
        self._set_order(order)

    @classmethod
    def fold(cls, values: Floats, low: float, options: Mapping[str, Any]) -> Floats:
        period = options.get("period")
        if not (isinstance(period, int | float | np.number) and 0 < period < np.inf):
            return values
        return low + np.mod(values - low + 1e-9 * period, period) - 1e-9 * period

    def _read_domain(self, domain: Any, low: float, high: float) -> tuple[float, float]:
        readers = {Dates: pd.DatetimeIndex, Durations: pd.TimedeltaIndex}
        try:
            given = readers.get(type(self._coding), np.float64)(list(domain))
            start, end = map(float, self._coding.encode(given, "domain"))
        except TypeError, ValueError:
            start = end = np.nan
        if not -np.inf < start < end < np.inf:
            raise FormulaError(f"In {self.label}: domain must be a lower and an upper end.")
        if low < start or high > end:
            raise DataError(
                f"The domain of {self.label} is {self._spell(start, end)}, but its values run from "
                f"{self._spell(low, high)}. Widen the domain, or drop the rows outside it."
            )
        return start, end

    def _read_period(self, period: Any, ends: tuple[float, float], free: bool) -> float:
        length = ends[1] - ends[0]
        period = (
            length if period == "range" else check_positive(f"The period of {self.label}", period)
        )
        if not (free or np.isclose(period, length)):
            raise FormulaError(f"In {self.label}: the domain must be one period long.")
        return period

    def _set_order(self, order: int) -> None:
        distinct = len(self._support.nodes)
        self.order = order if self._periodic else min(order, max(distinct - 1, 2))
        self.breadth = starting_breadth(*self._support) if self.order > 2 else 1
        self.parts = () if self._periodic else polynomial_parts(1, self.order)
        self._bases: dict[int, SplineBasis] = {}
        if distinct == 2 and self.parts:
            self.note = (
                f"{self.label} is a straight line, because {self.variables[0]} has only two values."
            )
            return
        free = len(self.parts)
        rank = max(min(distinct - (not self._uniform), self._cap - free), 1)
        curved = self._periodic or self.order > 1
        self.parts += (Part("smooth", 1 + free, rank, True, curved, truncated=True),)

    def turned(self, value: float) -> Spline:
        other = copy(self)
        other._set_order(int(value))
        return other

    @property
    def period(self) -> float | None:
        return self.domain[1] - self.domain[0] if self._periodic else None

    @property
    def rough(self) -> bool:
        return self.order == 1

    @property
    def smoothness(self) -> float:
        return 2 * self.order

    def size_for(self, features: int) -> int:
        return min(ceil(1.2 * features) + 3, MOST_KNOTS, len(self._support.nodes))

    def covers(self, *values: Floats) -> Mask:
        return (values[0] >= self.domain[0]) & (values[0] <= self.domain[1]) | self._periodic

    def check(self, *values: Floats) -> str:
        if self.covers(*values).all():
            return ""
        return (
            f"{self.label} is continued as a straight line beyond its domain, "
            f"{self._spell(*self.domain)}."
        )

    def _spell(self, *ends: float) -> str:
        shown = self._coding.decode(np.array(ends))
        return " to ".join(f"{end:.6g}" if isinstance(end, float) else str(end) for end in shown)

    def basis(self, size: int) -> SplineBasis:
        if size not in self._bases:
            self._bases[size] = self._build(place_knots(self._support, size, self.order))
        return self._bases[size]

    def basis_at(self, *values: Floats) -> SplineBasis:
        start = self.domain[0]
        x = start + (values[0] - start) % self._span if self._periodic else values[0]
        background = place_knots(self._support, _BACKGROUND_KNOTS, self.order)
        knots = np.union1d((x - self._centre) / self._span, background)
        return self._build(knots[np.diff(knots, prepend=-np.inf) > 1e-15])

    def _build(self, knots: Floats) -> SplineBasis:
        pieces = b_splines(self._breaks(knots), 2 * self.order - 1)
        rotation, variances = spline_features(pieces, self._support, self._periodic, self._uniform)
        return SplineBasis(self._centre, self._span, pieces, rotation, variances, self._periodic)

    def _breaks(self, knots: Floats) -> Floats:
        start, end = ((limit - self._centre) / self._span for limit in self.domain)
        inner = knots[(knots > start + 1e-12) & (knots < end - 1e-12)]
        breaks = np.concatenate([[start], inner, [end]])
        if not self._uniform:
            return breaks
        # The uniform measure's kernel has degree 2m, which one piece cannot follow far.
        widest = _WIDEST_UNIFORM_CELL / (5 if self.order == 1 else 1)
        cells = [
            np.linspace(a, b, ceil((b - a) / widest - 1e-3) or 1, endpoint=False)
            for a, b in pairwise(breaks)
        ]
        return np.append(np.concatenate(cells), end)
