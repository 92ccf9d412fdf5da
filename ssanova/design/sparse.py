"""Sums over rows in the bases' local coordinates, where a row has few entries that are not zero.

A row is held as runs of four neighbouring coordinates. The work for each row then depends on
the formula alone and not on the number of knots, and no covariate is rounded.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations_with_replacement, pairwise
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.design.coordinates import (
    LARGEST_SQUARE,
    Coordinates,
    DenseCoordinates,
    Rows,
    dense_row_cost,
)
from ssanova.design.design import Design, TermDesign
from ssanova.design.levels import feature_coordinates
from ssanova.design.rotations import by_width, coordinate_count, own_stride, rotation_of
from ssanova.design.unrotated import UnrotatedCoordinates, is_wide
from ssanova.design.variables import Encoded
from ssanova.kernels import Basis
from ssanova.kernels.piecewise import SplineBasis
lazy from ssanova.design import compiled

RUN = 4
_FEWEST_OPERATIONS = 3e6  # nanoseconds of dense work, below which numba is not worth loading
_FEWEST_ROWS = 8000
_MOST_PRODUCTS = 30_000_000  # that one thread holds
_CACHED_COORDINATES = 1000  # of an interaction, beyond which the rows are taken in its order
_BLOCK_ROWS = 1 << 14
_GUIDE = 2048


def choose_coordinates(designs: Sequence[Design], rows: int) -> dict[Design, Coordinates]:
    """Return each design's coordinates, all of the kind in which a pass is faster."""
    distinct = dict.fromkeys(designs)
    if any(design.nesting for design in designs):
        return {design: feature_coordinates(design) for design in distinct}
    if any(is_wide(term, rows) for design in distinct for term in design.terms):
        return {design: UnrotatedCoordinates(design, rows) for design in distinct}
    kind = SparseCoordinates if _pays(designs, rows) else DenseCoordinates
    return {design: kind(design) for design in distinct}


def _pays(designs: Sequence[Design], rows: int) -> bool:
    pairs = (len(designs) + 1) / 2  # of functions, for each function
    dense = rows * pairs * sum(map(dense_row_cost, designs))
    if rows < _FEWEST_ROWS or dense < _FEWEST_OPERATIONS:
        return False
    if not all(basis.linear for design in designs for term in design.terms for basis in term.bases):
        return False
    held = sum(_place_products(design.terms)[2] for design in designs) * pairs
    rotating = held * (6 + max(design.size for design in designs) / 50)
    return held <= _MOST_PRODUCTS and rows * pairs * sum(map(_row_cost, designs)) + rotating < dense


def _place_products(terms: Sequence[TermDesign]) -> tuple[Array, Array, int]:
    """Give each pair of terms, the earlier first, a start and a stride in one flat array."""
    counts = np.array([coordinate_count(term) for term in terms])
    strides = np.triu(np.tile(counts, (len(terms), 1)))
    np.fill_diagonal(strides, [own_stride(term) for term in terms])
    sizes = counts[:, None] * strides + np.diag(counts)
    return sizes.cumsum().reshape(sizes.shape) - sizes, strides, int(sizes.sum()) + RUN


def _run_lengths(widths: Sequence[int]) -> list[int]:
    """List the runs along the last basis, which each entry of the other bases repeats."""
    *others, last = widths or [1]
    return prod(others) * [min(RUN, last - RUN * run) for run in range(ceil(last / RUN))]


def _term_lengths(term: TermDesign) -> list[int]:
    return _run_lengths(sorted(basis.width for basis in term.bases))


def _row_cost(design: Design) -> float:
    lengths = [length for term in design.terms for length in _term_lengths(term)]
    return 10 * len(lengths) + sum(lengths) * len(lengths) / 2


class Runs(NamedTuple):
    """In run r, row i has ``values[r, i]`` at the four coordinates from ``starts[r, i]``."""

    starts: Array
    values: Floats

    @classmethod
    def empty(cls, runs: int, rows: int) -> Runs:
        """Allocate."""
        return cls(np.empty((runs, rows), dtype=np.int32), np.empty((runs, rows, RUN)))


@dataclass
class SparseRows(Rows):
    """Runs, each with the offset of its term and the number of its entries that are in use."""

    runs: tuple[Array, Floats, Array, Array]
    positions: dict[Basis, Array]
    places: tuple[Array, Array]  # of each pair of runs among their own products

    def times(self, coefficients: Floats) -> Floats:
        if coefficients.ndim > 1:
            return np.array([self.times(each) for each in coefficients])
        return compiled.times(*self.runs[:3], np.ascontiguousarray(coefficients))

    def add_sums(self, total: Floats, weights: Floats) -> None:
        compiled.add_sums(total, *self.runs[:3], weights)

    def add_products(self, total: Floats, weights: Floats, other: SparseRows) -> None:
        corners, strides = self.places
        if other is not self:
            corners = self.runs[2][:, None] * total.shape[1] + other.runs[2]
            strides = np.full_like(corners, total.shape[1])
        flat, same = total.reshape(-1), other is self
        compiled.add_products(flat, corners, strides, self.runs, other.runs, weights, same)

    def quadratic(self, matrix: Floats, other: SparseRows, symmetric: bool) -> Floats:
        return compiled.quadratic(np.ascontiguousarray(matrix), self.runs, other.runs, symmetric)


class SparseCoordinates(Coordinates):
    """The tensor products of the bases' local coordinates, term after term."""

    def __init__(self, design: Design) -> None:
        self._design, self._terms = design, design.terms
        self.key = tuple(term.bases for term in design.terms)
        lengths = [_term_lengths(term) for term in design.terms]
        self._spans = _consecutive(map(coordinate_count, design.terms))
        self._runs = _consecutive(map(len, lengths))
        self._lengths = np.concatenate(lengths)
        self._offsets = np.repeat([span.start for span in self._spans], list(map(len, lengths)))
        self._rotations = [rotation_of(term) for term in design.terms]
        self._corners, strides, self._held = _place_products(design.terms)
        owners = np.ix_(*[np.arange(len(lengths)).repeat(list(map(len, lengths)))] * 2)
        self._places = self._corners[owners], strides[owners]
        self._guides: dict[Basis, tuple[Any, ...]] = {}
        self.size = self._spans[-1].stop + RUN - 1  # the last run may overhang
        self.row_bytes = 44 * len(self._lengths)
        self.block_rows, self.row_cost = _BLOCK_ROWS, _row_cost(design)
        self.square = self.size <= LARGEST_SQUARE

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseCoordinates, (self._design,)  # the rest is large, and quick to remake

    def expand(self, coefficients: Floats) -> Floats:
        expanded = np.zeros((self.size, *coefficients.shape[1:]))
        for term, span, rotation in zip(self._terms, self._spans, self._rotations, strict=True):
            expanded[span] = rotation.expand(coefficients[term.columns])
        return expanded

    def contract(self, sums: Floats) -> Floats:
        pairs = zip(self._rotations, self._spans, strict=True)
        return np.concatenate([rotation.contract(sums[span]) for rotation, span in pairs])

    def empty_half(self) -> Floats:
        return np.zeros(self._held)

    def contract_half(self, products: Floats) -> Floats:
        result = np.zeros((self._design.size,) * 2)
        counts = [span.stop - span.start for span in self._spans]
        for j, k in combinations_with_replacement(range(len(counts)), 2):
            stored, left, right = (
                products[self._corners[j, k] :],
                *(self._rotations[i] for i in (j, k)),
            )
            if j == k:
                block = left.contract_own(stored)
            else:
                block = stored[: counts[j] * counts[k]].reshape(counts[j], -1)
                block = right.contract(left.contract(block).T).T
            result[self._terms[j].columns, self._terms[k].columns] = block
        return result

    def locality(self, encoded: Encoded) -> Array | None:
        # A row then touches only a few rows of the largest interaction's products.
        term = max(self._terms, key=coordinate_count)
        if len(term.bases) < 2 or coordinate_count(term) < _CACHED_COORDINATES:
            return None
        values = np.atleast_2d(encoded[term.inputs[by_width(term)[0]][0]])[0]
        low, high = np.quantile(values[:: len(values) // 1000 + 1], [0.01, 0.99])
        return ((values.clip(low, high) - low) * (255 / ((high - low) or 1))).astype(np.uint8)

    def rows(self, encoded: Encoded, count: int) -> SparseRows:
        starts, values = Runs.empty(len(self._lengths), count)
        positions: dict[Basis, Array] = {}
        for term, runs in zip(self._terms, self._runs, strict=True):
            self._fill(Runs(starts[runs], values[runs]), term, encoded, positions)
        return SparseRows((starts, values, self._offsets, self._lengths), positions, self._places)

    def _fill(
        self, target: Runs, term: TermDesign, encoded: Encoded, positions: dict[Basis, Array]
    ) -> None:
        """Multiply a term's bases together, writing the last product straight to the target."""
        count, widths, product = target.starts.shape[1], list[int](), None
        if not term.bases:
            target.starts[:], target.values[:], target.values[..., 0] = 0, 0, 1
        for k in by_width(term):
            basis, names = term.bases[k], term.inputs[k]
            factor = target if len(term.bases) == 1 else Runs.empty(ceil(basis.width / RUN), count)
            positions[basis] = self._locate(factor, basis, [encoded[name] for name in names])
            lengths = np.array(_run_lengths(widths))
            widths.append(basis.width)
            if product is not None:
                last = len(widths) == len(term.bases)
                grown = target if last else Runs.empty(len(_run_lengths(widths)), count)
                compiled.multiply(*grown, *product, lengths, len(basis.rotation), *factor)
                factor = grown
            product = factor

    def _locate(self, target: Runs, basis: Basis, values: list[Array]) -> Array:
        """Fill in one basis's runs, and return the rows' positions."""
        if isinstance(basis, SplineBasis) and basis.width <= RUN:
            if basis not in self._guides:
                self._guides[basis] = _guide(basis)
            x = np.require(basis.wrap(values[0]), float, ("C", "W"))
            return compiled.locate(target.starts[0], target.values[0], x, *self._guides[basis])
        start, entries, position = basis.local(*values)
        # The compiled loops check no index, and a saved model may have been edited.
        assert start.min() >= 0 and start.max() + basis.width <= len(basis.rotation)
        target.values[-1] = 0
        for run, first in enumerate(range(0, basis.width, RUN)):
            target.starts[run] = start + first
            target.values[run, :, : basis.width - first] = entries[first : first + RUN].T
        return position


def _consecutive(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _guide(basis: SplineBasis) -> tuple[Any, ...]:
    """Pack a spline for the compiled search, with the cell at each of many evenly spaced points."""
    pieces = basis.pieces
    steps = (pieces.breaks - pieces.breaks[0]) * (_GUIDE / (pieces.breaks[-1] - pieces.breaks[0]))
    # A step's entry counts the breaks in earlier steps.
    counts = np.bincount(np.minimum(steps.astype(np.intp) + 1, _GUIDE), minlength=_GUIDE + 1)
    powers, width, count = pieces.table.shape
    table = np.zeros((count, 5, RUN))
    table[:, :powers, :width] = pieces.table.transpose(2, 0, 1)
    table[:, 4, :3] = np.array([pieces.origins, pieces.rates, pieces.starts]).T
    return basis.centre, basis.span, counts.cumsum().view(np.uint64), pieces.breaks, table.ravel()
