"""Passes over the data. Each reduces blocks of whole units to sums."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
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

_CACHE_BYTES = 200e6  # evaluated rows beyond this are computed again in each pass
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


class Chunk(NamedTuple):
    """A block of units, with the rows of each function's design."""

    span: slice
    units: Units
    rows: list[Rows]


@dataclass
class _Totals:
    """A quadratic's sums in each function's own coordinates."""

    scores: list[Floats]
    products: dict[tuple[int, int], Floats]
    information: Floats
    deviance: float = 0.0
    worst: float = 0.0

    def absorb(self, other: "_Totals") -> None:
        mine = [*self.scores, *self.products.values(), self.information]
        theirs = [*other.scores, *other.products.values(), other.information]
        for total, more in zip(mine, theirs, strict=True):
            total += more
        self.deviance += other.deviance
        self.worst = max(self.worst, other.worst)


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
        self._distinct = {d: self._choose(d) for d in dict.fromkeys(layout.designs)}
        self.coordinates = [self._distinct[design] for design in layout.designs]
        self._keys = [each.key for each in self.coordinates]
        self._cache: dict[int, Chunk] = {}
        self._latest: tuple[Floats, _Totals] | None = None
        if earlier:
            if earlier._keys == self._keys:
                self._cache, self._latest = earlier._cache, earlier._latest
            earlier._cache, earlier._latest = {}, None
        units, distinct = problem.units, self._distinct.values()
        work = len(units) * sum(each.row_cost for each in self.coordinates)
        workers = worker_count() if work > _PARALLEL_NANOSECONDS else 1
        self._block_rows = min(-(-len(units) // workers), *(each.block_rows for each in distinct))
        spans = list(units.spans(self._block_rows))
        self._shares = [spans[first::workers] for first in range(min(workers, len(spans)))]
        self._cached_rows = _CACHE_BYTES / sum(each.row_bytes for each in distinct)

    def _choose(self, design: Design) -> Coordinates:
        if design in self.layout.conditioners:
            return DenseCoordinates(design, self.layout.conditioners[design].transform)
        return choose_coordinates(design, len(self.problem.units))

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
        expanded, spans = self.expand(working), self.problem.units.spans(self._block_rows)
        return np.hstack([self.predictors(self._chunk(span), expanded) for span in spans])

    def derivatives(self, chunk: Chunk, eta: Floats) -> Derivatives:
        """Differentiate one observation of each of a block's units, at unit weight."""
        with np.errstate(over="ignore", invalid="ignore"):  # a wild trial step is rejected later
            return self.problem.family.derivatives(chunk.units.y, eta)

    def quadratic(self, centre: Floats, around: Floats | None = None) -> Quadratic:
        """Expand the deviance at `centre`, or at the predictors `around` of another design."""
        expanded = self.expand(centre)
        point = np.concatenate(expanded)
        if around is None and self._latest and np.array_equal(self._latest[0], point):
            return self._assemble(centre, self._latest[1])
        totals, *others = self.map(lambda chunks: self._sum(chunks, expanded, around))
        for other in others:
            totals.absorb(other)
        self._latest = (point, totals) if self.problem.family.quadratic else None
        return self._assemble(centre, totals)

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
        layout, coordinates = self.layout, self.coordinates
        upper = np.zeros((layout.size, layout.size))
        for (f, g), products in totals.products.items():
            block = coordinates[g].contract(coordinates[f].contract(products).T).T
            halved = f == g or coordinates[f] is not coordinates[g]
            upper[layout.spans[f], layout.spans[g]] = block if halved else block + block.T
        information = upper + upper.T
        information.flat[:: layout.size + 1] += layout.pinned
        score = self.contract(totals.scores)
        return Quadratic(
            centre, totals.deviance, score, information, totals.worst, totals.information
        )


def _move(derivatives: Derivatives, step: Floats) -> Derivatives:
    """Re-centre each unit's quadratic approximation by a step in its predictors."""
    deviance, score, information = derivatives
    pull = np.einsum("jki,ki->ji", information, step)
    return Derivatives(
        deviance + ((pull - 2 * score) * step).sum(axis=0), score - pull, information
    )
