"""Columns that are never held whole, but summed in the coordinates where a row is cheap."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ssanova.arrays import Floats, Indices
from ssanova.design.coordinates import Coordinates, Rows
from ssanova.design.design import Design, TermDesign
from ssanova.design.sparse import choose_coordinates
from ssanova.design.variables import Encoded, rows_of
from ssanova.fitting.sparse.losses import Loss
from ssanova.selection.columns import Columns, feature_counts
from ssanova.threads import parallel_map, worker_count

Blocks = Iterator[tuple[Indices, Rows]]


@dataclass(frozen=True, eq=False)
class StreamedColumns(Columns):
    """A design's features at `count` rows of `encoded` variables. Their `values` have no rows."""

    encoded: Encoded
    count: int

    @classmethod
    def of(cls, terms: Iterable[TermDesign], loss: Loss) -> StreamedColumns:
        design, encoded, shares = Design.of(terms), loss.problem.encoded, loss.shares
        coordinates = choose_coordinates([design], len(shares))[design]

        def add_up(blocks: Blocks) -> list[Floats]:
            sums = np.zeros(coordinates.size)
            for at, rows in blocks:
                rows.add_sums(sums, shares[at])
            return [sums]

        means = coordinates.contract(*_total(add_up, coordinates, encoded, shares))
        values = np.zeros((design.size, 0))
        lift = sparse.eye_array(design.size, format="csc")
        return cls(design, values, means, feature_counts(design), lift, encoded, len(shares))

    def moments(self, y: Floats, shares: Floats) -> Floats:
        coordinates = choose_coordinates([self.design], self.count)[self.design]

        def add_up(blocks: Blocks) -> list[Floats]:
            sums = np.zeros((2, coordinates.size))
            half = coordinates.empty_half()
            for at, rows in blocks:
                rows.add_sums(sums[0], shares[at])
                rows.add_sums(sums[1], shares[at] * y[at])
                rows.add_products(half, shares[at], rows)
            return [sums, half]

        sums, half = _total(add_up, coordinates, self.encoded, shares)
        moments = np.zeros((self.design.size + 2,) * 2)
        moments[1:-1, 1:-1] = coordinates.contract_half(half)
        moments[1:-1, [0, -1]] = coordinates.contract(sums.T)
        moments[0, 0] = 0.5
        moments[0, -1] = y @ shares
        moments[-1, -1] = y**2 @ shares / 2
        moments += moments.T
        for side in (moments, moments.T):
            side[1:-1] -= np.outer(self.means, side[0])
        return moments

    def combine(self, term: int, coefficients: Floats) -> Floats:
        own = self.design.terms[term]
        design = Design.of([own])
        combined = np.empty((coefficients.shape[1], self.count))
        coordinates = choose_coordinates([design], self.count)[design]
        expanded, size = coordinates.expand(coefficients).T, coordinates.block_rows
        for start in range(0, self.count, size):
            at = slice(start, min(start + size, self.count))
            rows = coordinates.rows(rows_of(self.encoded, at), at.stop - start)
            combined[:, at] = rows.times(expanded)
        combined -= (self.means[own.columns] @ coefficients)[:, None]
        return combined


def _total(
    add_up: Callable[[Blocks], list[Floats]],
    coordinates: Coordinates,
    encoded: Encoded,
    shares: Floats,
) -> list[Floats]:
    """Share the rows that have weight among the threads, and add what each makes of its own."""

    def run(own: Indices) -> list[Floats]:
        blocks = np.array_split(own, -(-len(own) // coordinates.block_rows))
        return add_up((at, coordinates.rows(rows_of(encoded, at), len(at))) for at in blocks)

    parts = np.array_split(np.flatnonzero(shares), worker_count())
    results = parallel_map(run, [part for part in parts if len(part)])
    return [np.sum(each, axis=0) for each in zip(*results, strict=True)]
