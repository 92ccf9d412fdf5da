"""The cubic-spline space: a free slope, and a smooth part normed by the integral of f''^2."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np
from scipy.linalg import lapack, null_space

from ssanova.arrays import Array, Floats, Mask
from ssanova.errors import DataError, FormulaError, check_positive
from ssanova.kernels.base import Covariate, Marginal, Part, is_labelled
from ssanova.kernels.piecewise import Pieces, SplineBasis, b_splines, clamp
from ssanova.kernels.support import Support, merge_close, place_knots, summarise

MARGIN = 0.05  # of the range, added at each end to make the domain
MOST_KNOTS = 1500
_WIDEST_UNIFORM_CELL = 0.1


class CubicSpline(Marginal):
    """``s(x)``: functions of one number, with the domain mapped to length 1.

    The smooth part holds the functions that average to zero and have equal values at the two
    ends of the domain.

    Parameters
    ----------
    k : int, optional
        The most degrees of freedom that the curve may have, its slope included.
    period : float or "range", optional
        Makes the curve repeat with this period, in days for a date. It then has no slope.
    """

    keyword = "s"
    _saved = (*Marginal._saved, "domain", "_coding", "_periodic")

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        only = covariates[0]
        return len(covariates) == 1 and not is_labelled(only) and only.values.ndim == 1

    def __init__(
        self,
        label: str,
        covariates: Sequence[Covariate],
        *,
        k: int | None = None,
        period: Any = None,
    ) -> None:
        super().__init__(label, covariates)
        if k is not None and not (
            isinstance(k, int | float | np.integer) and k >= 2 and k % 1 == 0
        ):
            raise FormulaError(f"In {label}: k must be a whole number of at least 2, not {k!r}.")
        (x,) = covariates
        low, high = float(x.values.min()), float(x.values.max())
        rounding = 8 * np.finfo(float).eps * max(-low, high)
        if high - low <= rounding:
            raise DataError(f"{label} needs values that vary, but {x.name} is constant.")
        values, margin = x.values, MARGIN * (high - low)
        if period is not None:
            period = (
                high - low
                if period == "range"
                else check_positive(f"The period of {label}", period)
            )
            values = low + (values - low + 1e-9 * period) % period - 1e-9 * period
            low, high = float(values.min()), float(values.max())
            margin = (period - (high - low)) / 2
            if high - low <= rounding:
                raise DataError(f"Every {x.name} is at the same point of the period of {label}.")
        nodes, weights = merge_close(summarise(values, x.frequency, low, high), rounding)
        weights = weights / weights.sum()
        self._coding, self._uniform, self._periodic = x.coding, x.uniform, period is not None
        self.domain = (low - margin, high + margin)
        # Measuring from the median keeps the digits of a bulk that lies far from an outlier.
        self._centre = float(nodes[weights.cumsum().searchsorted(0.5 - 1e-9)])
        self._span = self.domain[1] - self.domain[0]
        self._support = Support((nodes - self._centre) / self._span, weights)
        self._bases: dict[int, SplineBasis] = {}
        self.parts = () if self._periodic else (Part("linear", 1, 1),)
        if len(nodes) == 2 and not self._periodic:
            self.note = f"{label} is a straight line, because {x.name} has only two values."
        else:
            rank = min(len(nodes) - (not x.uniform), int(k or len(nodes) + 1) - len(self.parts))
            self.parts += (Part("smooth", 1 + len(self.parts), rank, penalised=True, curved=True),)

    def size_for(self, features: int) -> int:
        return min(ceil(1.2 * features) + 3, MOST_KNOTS, len(self._support.nodes))

    def covers(self, *values: Array) -> Mask:
        return (values[0] >= self.domain[0]) & (values[0] <= self.domain[1]) | self._periodic

    def check(self, *values: Array) -> str:
        if self.covers(*values).all():
            return ""
        low, high = (
            f"{end:.6g}" if isinstance(end, float) else str(end)
            for end in self._coding.decode(np.array(self.domain))
        )
        return f"{self.label} is continued as a straight line beyond its domain, {low} to {high}."

    def basis(self, size: int) -> SplineBasis:
        if size not in self._bases:
            self._bases[size] = self._build(size)
        return self._bases[size]

    def _build(self, size: int) -> SplineBasis:
        pieces = b_splines(self._breaks(size), degree=3)
        knots = clamp(pieces.breaks, 3)
        slope = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
        smooth = _unit_curvatures(pieces.breaks, knots)
        if self._periodic:  # the slopes at the two ends must agree too
            turn = (smooth[-1] - smooth[-2]) / (slope[-1] - slope[-2]) - (smooth[1] - smooth[0]) / (
                slope[1] - slope[0]
            )
            smooth = smooth @ null_space(turn[None])
        smooth -= slope[:, None] * (smooth[-1] - smooth[0])
        average, masses = _integrate(pieces, self._support)
        if self._uniform:
            average = (knots[4:] - knots[:-4]) / 4
        centred = np.column_stack([slope, smooth])
        centred -= average @ centred
        # The data, lumped onto the breaks, order the features by variance.
        held = np.flatnonzero(masses)
        weights = pieces.table[0][:, held + 1] * np.sqrt(masses[held])
        coordinates = pieces.starts[held + 1] + np.arange(4)[:, None]
        at_breaks = np.einsum("jk,jkf->kf", weights, centred[coordinates])
        variances, directions = _principal_axes(at_breaks[:, 1:], len(held) - (not self._uniform))
        rotation = np.column_stack(
            [np.ones(len(slope)), centred[:, 0], centred[:, 1:] @ directions]
        )
        variances = np.concatenate([[1, at_breaks[:, 0] @ at_breaks[:, 0]], variances])
        if self._periodic:
            rotation, variances = np.delete(rotation, 1, axis=1), np.delete(variances, 1)
        return SplineBasis(
            self._centre, self._span, pieces, rotation, np.maximum(variances, 1e-40), self._periodic
        )

    def _breaks(self, size: int) -> Floats:
        start, end = ((limit - self._centre) / self._span for limit in self.domain)
        breaks = np.concatenate([[start], place_knots(self._support, size), [end]])
        if not self._uniform:
            return breaks
        # The uniform measure's kernel is quartic, which one cubic cannot follow over a wide cell.
        cells = [
            np.linspace(a, b, ceil((b - a) / _WIDEST_UNIFORM_CELL - 1e-3) or 1, endpoint=False)
            for a, b in pairwise(breaks)
        ]
        return np.append(np.concatenate(cells), end)


def _unit_curvatures(breaks: Floats, knots: Floats) -> Floats:
    """Return the B-spline coefficients of functions whose second derivatives are orthonormal.

    The penalty matrix is never formed: with uneven knots its entries span too many orders of
    magnitude. Instead f'' is written in hat functions, whitened, and integrated twice.
    """
    spans = knots[4:-2] - knots[2:-4]
    hats = np.array([spans / 3, (knots[4:-2] - knots[3:-3]) / 6])  # their Gram matrix's two bands
    curvatures = lapack.dtbtrs(lapack.dpbtrf(hats, lower=True)[0], np.eye(len(spans)), "L", "T")[0]
    median = int(breaks.searchsorted(0.0))
    slopes = _sum_outward(curvatures.T * (spans / 2), median)
    return _sum_outward(slopes * ((knots[4:-1] - knots[1:-4]) / 3), median + 1).T


def _principal_axes(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the largest squared singular values, and their right vectors as columns."""
    values, vectors, _ = lapack.dsyevd(matrix.T @ matrix)
    if values[-count] > 1e-14 * values[-1]:
        return values[: -count - 1 : -1], vectors[:, ::-1][:, :count].copy()
    # With an outlier or a long tail, squaring has lost the small values.
    _, values, vectors = np.linalg.svd(matrix, full_matrices=False)
    return values[:count] ** 2, vectors[:count].T


def _sum_outward(increments: Floats, anchor: int) -> Floats:
    """Return, for each row of increments, the sequence that is zero at the anchor."""
    sums = np.zeros((len(increments), increments.shape[1] + 1))
    increments[:, anchor:].cumsum(axis=1, out=sums[:, anchor + 1 :])
    (-increments[:, :anchor])[:, ::-1].cumsum(axis=1, out=sums[:, :anchor][:, ::-1])
    return sums


def _integrate(pieces: Pieces, support: Support) -> tuple[Array, Floats]:
    """Return the data's average of each B-spline, and of each break's hat function."""
    nodes, weights = support
    first = nodes.searchsorted(pieces.breaks)
    counts = first[1:] - first[:-1]
    t = (nodes - pieces.origins[1:-1].repeat(counts)) * pieces.rates[1:-1].repeat(counts)
    powers = np.empty((4, len(nodes)))
    powers[0] = weights
    for degree in range(1, 4):
        np.multiply(powers[degree - 1], t, out=powers[degree])
    moments = np.zeros((4, len(counts)))
    moments[:, counts > 0] = np.add.reduceat(powers, first[:-1][counts > 0], axis=1)
    by_cell = np.einsum("djc,dc->jc", pieces.table[:, :, 1:-1], moments)
    coordinates = np.arange(4)[:, None] + np.arange(len(counts))
    masses = np.append(moments[0] - moments[1], 0)
    masses[1:] += moments[1]
    return np.bincount(coordinates.ravel(), by_cell.ravel()), masses
