"""Sums over rows in the bases' local coordinates, where a row has few entries that are not zero.

A row is held as runs of four neighbouring coordinates. The work for each row then depends on
the formula alone and not on the number of knots, and no covariate is rounded.
"""

from dataclasses import dataclass
from functools import reduce
from math import ceil, prod
from typing import Any

import numpy as np
from scipy.linalg import khatri_rao

from ssanova.arrays import Array, Floats
from ssanova.design.coordinates import Coordinates, DenseCoordinates, Rows, dense_row_cost
from ssanova.design.design import Design, TermDesign
from ssanova.design.variables import Encoded
from ssanova.kernels import Basis
from ssanova.kernels.piecewise import SplineBasis

RUN = 4
_FEWEST_OPERATIONS = 3e6  # nanoseconds of dense work, below which numba is not worth loading
_FEWEST_ROWS = 8000
_MOST_COORDINATES = 5000
_GUIDE = 4096


def choose_coordinates(design: Design, rows: int) -> Coordinates:
    """Return the coordinates in which a pass over this many rows is faster."""
    dense = rows * dense_row_cost(design)
    if rows >= _FEWEST_ROWS and dense >= _FEWEST_OPERATIONS:
        size = sum(map(_coordinate_count, design.terms))
        sparse = rows * _row_cost(design) + size**2 * (3 + design.size / 50)
        if size <= _MOST_COORDINATES and sparse < dense:
            return SparseCoordinates(design)
    return DenseCoordinates(design)


def _compiled() -> Any:
    from ssanova.design import compiled

    return compiled


def _coordinate_count(term: TermDesign) -> int:
    return prod(len(basis.rotation) for basis in term.bases)


def _run_lengths(term: TermDesign) -> list[int]:
    """Runs lie along the widest basis; each entry of the other bases starts its own."""
    *others, widest = sorted(basis.width for basis in term.bases) or [1]
    return prod(others) * [min(RUN, widest - RUN * run) for run in range(ceil(widest / RUN))]


def _row_cost(design: Design) -> float:
    lengths = [length for term in design.terms for length in _run_lengths(term)]
    return 6 * len(lengths) + sum(lengths) * len(lengths) / 3


@dataclass
class SparseRows(Rows):
    """Row i has ``values[i, r, :lengths[r]]`` at the coordinates from ``starts[i, r]``."""

    starts: Array
    values: Floats
    lengths: Array
    positions: dict[Basis, Array]

    def times(self, coefficients: Floats) -> Floats:
        if coefficients.ndim > 1:
            return np.array([self.times(each) for each in coefficients])
        return _compiled().times(self.starts, self.values, np.ascontiguousarray(coefficients))

    def add_sums(self, total: Floats, weights: Floats) -> None:
        _compiled().add_sums(total, self.starts, self.values, np.array(weights))

    def add_products(self, total: Floats, weights: Floats, other: "SparseRows") -> None:
        left, right = (self.starts, self.values, self.lengths), (other.starts, other.values)
        _compiled().add_products(total, *left, *right, np.array(weights), other is self)

    def quadratic(self, matrix: Floats, other: "SparseRows") -> Floats:
        left, right = (self.starts, self.values, self.lengths), (other.starts, other.values)
        return _compiled().quadratic(np.ascontiguousarray(matrix), *left, *right)


class SparseCoordinates(Coordinates):
    """The tensor products of the bases' local coordinates, term after term."""

    def __init__(self, design: Design) -> None:
        self._terms = design.terms
        self.key = tuple(term.bases for term in design.terms)
        ends = np.cumsum([0, *map(_coordinate_count, design.terms)]).tolist()
        self._spans = [slice(start, stop) for start, stop in zip(ends, ends[1:], strict=False)]
        self._rotations = [_rotation(term) for term in design.terms]
        self._lengths = np.array([n for term in design.terms for n in _run_lengths(term)])
        self._guides: dict[Basis, tuple[Any, ...]] = {}
        self.size, self.features = ends[-1] + RUN - 1, design.size  # a last run may overhang
        self.row_bytes = 44 * len(self._lengths)
        self.block_rows, self.row_cost = 1 << 14, _row_cost(design)

    def expand(self, coefficients: Floats) -> Floats:
        expanded = np.zeros((self.size, *coefficients.shape[1:]))
        for term, span, rotation in zip(self._terms, self._spans, self._rotations, strict=True):
            expanded[span] = rotation @ coefficients[term.columns]
        return expanded

    def contract(self, sums: Floats) -> Floats:
        return np.concatenate(
            [r.T @ sums[s] for r, s in zip(self._rotations, self._spans, strict=True)]
        )

    def rows(self, encoded: Encoded, count: int) -> SparseRows:
        starts = np.empty((count, len(self._lengths)), dtype=np.uint32)
        values = np.empty((count, len(self._lengths), RUN))
        located: dict[Basis, tuple[Array, Floats, Array]] = {}
        run = 0
        for term, span in zip(self._terms, self._spans, strict=True):
            for marginal, basis in zip(term.term.marginals, term.bases, strict=True):
                if basis not in located:
                    located[basis] = self._locate(basis, [encoded[v] for v in marginal.variables])
            bases = [term.bases[k] for k in _by_width(term)]
            # All but the widest basis multiply into the entries that start the runs.
            places, entries = np.zeros((count, 1), dtype=np.intp), np.ones((count, 1))
            for basis in bases[:-1]:
                grown = len(basis.rotation), *located[basis][:2]
                places, entries = _compiled().multiply(places, entries, *grown)
            last = (
                (len(bases[-1].rotation), *located[bases[-1]][:2])
                if bases
                else (1, places[:, 0], entries)
            )
            run = _compiled().write_runs(starts, values, run, span.start, places, entries, *last)
        return SparseRows(starts, values, self._lengths, {b: at[2] for b, at in located.items()})

    def _locate(self, basis: Basis, values: list[Array]) -> tuple[Array, Floats, Array]:
        """Evaluate a basis, with one row of the table in each row of the values."""
        if not isinstance(basis, SplineBasis):
            start, entries, position = basis.local(*values)
            return np.array(start, dtype=np.intp), np.ascontiguousarray(entries.T), position
        if basis not in self._guides:
            self._guides[basis] = _guide(basis)
        return _compiled().locate(np.array(values[0]), *self._guides[basis])


def _by_width(term: TermDesign) -> list[int]:
    return sorted(range(len(term.bases)), key=lambda k: term.bases[k].width)


def _rotation(term: TermDesign) -> Floats:
    factors = [term.bases[k].rotation[:, term.index[k]] for k in _by_width(term)]
    return reduce(khatri_rao, factors) if factors else np.ones((1, 1))


def _guide(basis: SplineBasis) -> tuple[Any, ...]:
    """Pack a spline for the compiled search, with the cell at each of many evenly spaced points."""
    pieces = basis.pieces
    guide = pieces.locate(np.linspace(pieces.breaks[0], pieces.breaks[-1], _GUIDE + 1))[0]
    table = np.ascontiguousarray(pieces.table.transpose(2, 0, 1))
    cells = (pieces.breaks, pieces.origins, pieces.rates, pieces.starts)
    return (basis.centre, basis.span, guide, *cells, table)
