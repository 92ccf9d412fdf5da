"""B-splines as polynomials on cells, continued linearly beyond the last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices
from ssanova.kernels.basis import Basis, Local, Part
from ssanova.kernels.functions import compose


@archived
@dataclass(frozen=True)
class Pieces:
    """The polynomials of the B-splines that are not zero on each cell.

    Cell c runs from ``breaks[c - 1]`` to ``breaks[c]``; the first and last are unbounded.
    There the j-th B-spline from ``starts[c]`` is ``sum(table[d, j, c] * t**d)``, with
    ``t = (u - origins[c]) * rates[c]``.
    """

    breaks: Floats
    origins: Floats
    rates: Floats
    starts: Indices
    table: Floats

    def _state(self) -> dict[str, Any]:
        return {"breaks": self.breaks, "degree": len(self.table) - 1}

    def _restore(self) -> None:
        degree = vars(self).pop("degree")
        assert degree in (1, 3, 5)
        assert np.isfinite(self.breaks).all()
        assert (np.diff(self.breaks) > 0).all()
        vars(self).update(vars(b_splines(self.breaks, degree)))

    def derivative(self) -> Pieces:
        """Return the derivatives in u."""
        table = np.zeros_like(self.table)
        table[:-1] = self.table[1:] * np.arange(1, len(table))[:, None, None] * self.rates
        return replace(self, table=table)

    def locate(self, u: Floats) -> tuple[Indices, Floats]:
        """Return each value's cell, and its coordinate t there."""
        cells = self.breaks.searchsorted(u, side="right")
        return cells, (u - self.origins[cells]) * self.rates[cells]

    def evaluate(self, u: Floats) -> Local:
        """Evaluate the B-splines by Horner's rule."""
        cells, t = self.locate(u)
        values = self.table[-1].take(cells, axis=1)
        for coefficients in self.table[-2::-1]:
            values *= t
            values += coefficients.take(cells, axis=1)
        return Local(self.starts[cells], values, cells - 1 + t)


def clamp(breaks: Floats, degree: int) -> Floats:
    """Repeat the end breaks, which gives the knot sequence of the B-splines."""
    return breaks.take(np.arange(-degree, len(breaks) + degree), mode="clip")


def polynomials(breaks: Floats, degree: int) -> Floats:
    """Run the Cox-de Boor recurrence on the polynomial coefficients of all cells at once."""
    knots = clamp(breaks, degree)
    widths = breaks[1:] - breaks[:-1]
    table = np.zeros((degree + 1, degree + 1, len(widths)))
    table[0, 0] = 1
    for order in range(1, degree + 1):
        first = np.arange(degree - order + 1, degree + 1)[:, None] + np.arange(len(widths))
        left = knots[first]
        lower = table[:, :order] / (knots[first + order] - left)
        rising = lower * (breaks[:-1] - left)
        rising[1:] += lower[:-1] * widths
        table[:, :order] -= rising
        table[:, 1 : order + 1] += rising
    return table


def b_splines(breaks: Floats, degree: int) -> Pieces:
    """Return the B-splines on these breaks, with a straight line at each end."""
    widths = breaks[1:] - breaks[:-1]
    inner = polynomials(breaks, degree)
    count = len(widths)
    table = np.zeros((degree + 1, degree + 1, count + 2))
    table[:, :, 1:-1] = inner
    table[:2, :, 0] = inner[:2, :, 0]
    table[0, -1, -1] = 1
    table[1, -2:, -1] = -degree, degree
    starts = np.arange(-1, count + 1)
    origins = breaks.take(starts, mode="clip")
    starts[0], starts[-1] = 0, count - 1
    return Pieces(breaks, origins, 1 / widths[starts], starts, table)


@dataclass(eq=False)
class SplineBasis(Basis):
    """Features that are splines of ``u = (x - centre) / span``, and that may be `periodic`."""

    centre: float
    span: float
    pieces: Pieces
    rotation: Floats
    variances: Floats
    periodic: bool

    def __post_init__(self) -> None:
        self.width = self.pieces.table.shape[1]
        self.cells = len(self.pieces.breaks) - 1
        self.continuous = True
        assert len(self.rotation) == self.cells + self.width - 1

    def wrap(self, x: Floats) -> Floats:
        """Move values into the first period, if there is one."""
        start = self.centre + self.span * self.pieces.breaks[0]
        return start + (x - start) % self.span if self.periodic else x

    def local(self, *values: Array) -> Local:
        return self.pieces.evaluate((self.wrap(values[0]) - self.centre) / self.span)

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Local]:
        u = [(self.wrap(path[0][0]) - self.centre) / self.span]
        u += [each[0] / self.span for each in path[1:]]
        local = self.pieces.evaluate(u[0])
        first = self.pieces.derivative()
        outer = [each.evaluate(u[0]).values for each in (first, first.derivative())]
        slopes = compose([local.values, *outer], u)[1:]
        return [local, *(local._replace(values=values) for values in slopes)]

    def spectrum(self, part: Part, count: int) -> Floats:
        known = super().spectrum(part, count)
        if len(self.variances) - part.first >= part.dimension or not part.truncated:
            return known
        # The k-th variance falls as k^-(degree + 1). A basis's last ones stray from that law.
        trusted = max(1, min(len(known), (len(self.variances) - part.first) * 2 // 3))
        beyond = np.arange(trusted + 1, min(count, part.dimension) + 1)
        decay = ((trusted + 0.5) / (beyond + 0.5)) ** self.width
        return np.concatenate([known[:trusted], known[trusted - 1] * decay])
