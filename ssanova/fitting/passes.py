"""Passes over the data. Each reduces blocks of whole units to sums."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement
from typing import NamedTuple, TypeVar

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.coordinates import Coordinates, DenseCoordinates, Rows
from ssanova.design.design import Design
from ssanova.design.sparse import choose_coordinates
from ssanova.families import Derivatives
from ssanova.fitting.layout import Layout
from ssanova.fitting.problem import Problem, Units
from ssanova.threads import parallel_map, worker_count

Sums = TypeVar("Sums")

_CACHE_BYTES = 100e6  # evaluated rows beyond this are computed again in each pass
_PARALLEL_NANOSECONDS = 2e6


@dataclass(frozen=True)
class Quadratic:
    """The deviance near `centre`: ``deviance - 2 score'd + d'information d`` for a step d.

    Attributes
    ----------
    worst : float
        The largest deviance of one observation.
    totals : ndarray
        Each function's information, summed over the units.
    """

    centre: Floats
    deviance: float
    score: Floats
    information: Floats
    worst: float
    totals: Floats

    def __add__(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(
            self.centre,
            self.deviance + other.deviance,
            self.score + other.score,
            self.information + other.information,
            max(self.worst, other.worst),
            self.totals + other.totals,
        )


class Chunk(NamedTuple):
    """A block of units, with the rows of each function's design."""

    span: slice
    units: Units
    rows: list[Rows]


@dataclass
class _Totals:
    """One worker's share of a quadratic, in each function's own coordinates."""

    scores: list[Floats]
    products: dict[tuple[int, int], Floats]
    information: Floats
    deviance: float = 0.0
    worst: float = 0.0


class Passes:
    """The fitter's only view of the data.

    Parameters
    ----------
    problem : Problem
    layout : Layout
    earlier : Passes, optional
        Passes over a smaller design. If the coordinates are the same, their work is kept.
    """

    def __init__(self, problem: Problem, layout: Layout, earlier: "Passes | None" = None) -> None:
        self.problem, self.layout = problem, layout
        self.feeds = problem.family.feeds
        self._distinct = _choose(layout, len(problem.units))
        self.coordinates = [self._distinct[design] for design in layout.designs]
        self._keys = [each.key for each in self.coordinates]
        self._cache: dict[int, Chunk] = {}
        self._latest: tuple[Floats, list[_Totals]] | None = None
        if earlier:
            if earlier._keys == self._keys:
                self._cache, self._latest = earlier._cache, earlier._latest
            earlier._cache, earlier._latest = {}, None
        units, distinct = problem.units, self._distinct.values()
        work = len(units) * sum(each.row_cost for each in self.coordinates)
        workers = worker_count() if work > _PARALLEL_NANOSECONDS else 1
        size = min(-(-len(units) // workers), *(each.block_rows for each in distinct))
        spans = list(units.spans(size))
        self._shares = [spans[first::workers] for first in range(min(workers, len(spans)))]
        self._cached_rows = _CACHE_BYTES / sum(each.row_bytes for each in distinct)

    def map(self, work: Callable[[Iterator[Chunk]], Sums]) -> list[Sums]:
        """Give each worker its share of the blocks, and return what each makes of them."""
        return parallel_map(lambda share: work(map(self._chunk, share)), self._shares)

    def _chunk(self, span: slice) -> Chunk:
        chunk = self._cache.get(span.start)
        if chunk is None or chunk.span != span:
            units = self.problem.units[span]
            rows = {d: c.rows(units.encoded, len(units)) for d, c in self._distinct.items()}
            chunk = Chunk(span, units, [rows[design] for design in self.layout.designs])
            if span.stop <= self._cached_rows:
                self._cache[span.start] = chunk
        return chunk

    def expand(self, working: Floats) -> list[Floats]:
        """Return each function's share of the first axis, in its own coordinates."""
        return [
            c.expand(working[s]) for c, s in zip(self.coordinates, self.layout.spans, strict=True)
        ]

    def contract(self, sums: Iterable[Floats]) -> Floats:
        """Join sums over each function's coordinates into sums over the working features."""
        return np.concatenate([c.contract(s) for c, s in zip(self.coordinates, sums, strict=True)])

    def predictors(self, chunk: Chunk, expanded: list[Floats]) -> Floats:
        """Return a block's linear predictors, offsets included."""
        specifications, encoded = self.problem.specifications, chunk.units.encoded
        return np.array(
            [
                chunk.rows[f].times(expanded[f]) + specifications[f].offset(encoded)
                for f in self.feeds
            ]
        )

    def all_predictors(self, working: Floats) -> Floats:
        """Return the linear predictors of every unit."""
        expanded, eta = self.expand(working), np.empty((len(self.feeds), len(self.problem.units)))

        def work(chunks: Iterator[Chunk]) -> None:
            for chunk in chunks:
                eta[:, chunk.span] = self.predictors(chunk, expanded)

        self.map(work)
        return eta

    def derivatives(self, chunk: Chunk, eta: Floats) -> Derivatives:
        """Differentiate one observation of each of a block's units, at unit weight."""
        with np.errstate(over="ignore", invalid="ignore"):  # a wild trial step is rejected later
            return self.problem.family.derivatives(chunk.units.y, eta)

    def quadratic(self, centre: Floats, around: Floats | None = None) -> Quadratic:
        """Expand the deviance at `centre`, or at the predictors `around` of another design."""
        expanded = self.expand(centre)
        point = np.concatenate(expanded)
        if around is None and self._latest and np.array_equal(self._latest[0], point):
            return _combine(
                [self._assemble(centre, totals) for totals in self._latest[1]], self.layout
            )

        def work(chunks: Iterator[Chunk]) -> tuple[_Totals, Quadratic]:
            totals = self._sum(chunks, expanded, around)
            return totals, self._assemble(centre, totals)

        totals, shares = zip(*self.map(work), strict=True)
        self._latest = (point, list(totals)) if self.problem.family.quadratic else None
        return _combine(shares, self.layout)

    def _sum(
        self, chunks: Iterator[Chunk], expanded: list[Floats], around: Floats | None
    ) -> _Totals:
        sizes = [each.size for each in self.coordinates]
        pairs = combinations_with_replacement(range(len(sizes)), 2)
        totals = _Totals(
            [np.zeros(size) for size in sizes],
            {(f, g): np.zeros((sizes[f], sizes[g])) for f, g in pairs},
            np.zeros(len(sizes)),
        )
        for chunk in chunks:
            eta = self.predictors(chunk, expanded)
            anchor = eta if around is None else around[:, chunk.span]
            derivatives = self.derivatives(chunk, anchor)
            totals.worst = max(totals.worst, derivatives.deviance.max())
            self._add(
                totals, chunk, derivatives if around is None else _move(derivatives, eta - anchor)
            )
        return totals

    def _add(self, totals: _Totals, chunk: Chunk, derivatives: Derivatives) -> None:
        weights, rows = chunk.units.weights, chunk.rows
        totals.deviance += float(derivatives.deviance @ weights)
        for j, f in enumerate(self.feeds):
            rows[f].add_sums(totals.scores[f], derivatives.score[j] * weights)
            for k, g in enumerate(self.feeds):
                if f <= g:
                    information = derivatives.information[j, k] * weights
                    rows[f].add_products(totals.products[f, g], information, rows[g])
                if f == g:
                    totals.information[f] += information.sum()

    def _assemble(self, centre: Floats, totals: _Totals) -> Quadratic:
        spans, coordinates = self.layout.spans, self.coordinates
        upper = np.zeros((self.layout.size,) * 2)
        for (f, g), products in totals.products.items():
            if coordinates[f] is coordinates[g]:
                half = coordinates[f].contract_half(products)
                upper[spans[f], spans[g]] = half if f == g else half + half.T
            else:
                upper[spans[f], spans[g]] = (
                    coordinates[g].contract(coordinates[f].contract(products).T).T
                )
        score = self.contract(totals.scores)
        return Quadratic(
            centre, totals.deviance, score, upper + upper.T, totals.worst, totals.information
        )


def _choose(layout: Layout, rows: int) -> Mapping[Design, Coordinates]:
    if not layout.conditioners:
        return choose_coordinates(layout.designs, rows)
    transforms = {design: each.transform for design, each in layout.conditioners.items()}
    return {d: DenseCoordinates(d, transforms.get(d)) for d in dict.fromkeys(layout.designs)}


def _combine(shares: Sequence[Quadratic], layout: Layout) -> Quadratic:
    total = reduce(Quadratic.__add__, shares)
    if layout.conditioners:
        total.information.flat[:: layout.size + 1] += layout.pinned
    return total


def _move(derivatives: Derivatives, step: Floats) -> Derivatives:
    """Re-centre each unit's quadratic approximation by a step in its predictors."""
    deviance, score, information = derivatives
    pull = np.einsum("jki,ki->ji", information, step)
    return Derivatives(
        deviance + ((pull - 2 * score) * step).sum(axis=0), score - pull, information
    )
