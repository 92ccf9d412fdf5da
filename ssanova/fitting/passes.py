"""Passes over the data. Each reduces blocks of whole units to sums."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from functools import reduce
from itertools import takewhile
from operator import iadd
from threading import Event
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, add
from ssanova.design.batches import Batch, Section
from ssanova.design.coordinates import Coordinates
from ssanova.design.design import Design
from ssanova.design.levels import feature_coordinates
from ssanova.design.sparse import choose_coordinates
from ssanova.design.variables import SHARES
from ssanova.families import Derivatives
from ssanova.fitting.elimination import accumulator
from ssanova.fitting.layout import Layout
from ssanova.fitting.problem import ByRow, Problem, Units, on
from ssanova.fitting.quadratic import Accumulator, Quadratic, guarded, recentre
from ssanova.progress import advance
from ssanova.threads import parallel_map, worker_count

_CACHE_BYTES = 100e6  # evaluated rows beyond this are computed again in each pass
_PARALLEL_NANOSECONDS = 2e6


class Chunk(NamedTuple):
    """A block of units, and their rows of the design."""

    section: Section
    units: Units

    def derivatives(self, eta: Floats) -> Derivatives:
        """Differentiate one observation of each unit, at unit weight."""
        return self.units.family.derivatives(self.units.y, eta)


class Passes:
    """The fitter's only view of the data.

    Parameters
    ----------
    problem : Problem
    layout : Layout
    earlier : Passes, optional
        Passes over a smaller design. If the coordinates are the same, their work is kept.
    """

    def __init__(self, problem: Problem, layout: Layout, earlier: Passes | None = None) -> None:
        self.problem, self.layout = problem, layout
        self._offsets = [each.offsets for each in problem.specifications]
        self._distinct = _choose(layout, 0 if SHARES in problem.encoded else problem.rows)
        self.coordinates = [self._distinct[design] for design in layout.designs]
        self._keys = [each.key for each in self.coordinates]
        self._cache: dict[Batch, Chunk | None] = {}
        self._latest: tuple[Floats, Accumulator] | None = None
        self._shares: list[list[Batch]] = []
        if earlier:
            if earlier._keys == self._keys:
                self._shares = earlier._shares
                self._cache = earlier._cache
                self._latest = earlier._latest
            earlier._cache, earlier._latest = {}, None
        if problem.in_memory and not self._shares:
            self._share_out()

    def with_problem(self, problem: Problem) -> Passes:
        """Return passes over another problem on the same covariates, which reuse their rows."""
        other = copy(self)
        other.problem, other._latest = problem, None
        other._cache = {
            block: Chunk(self._chunk(block).section, problem.units(block)) for block in self._cache
        }
        return other

    def _share_out(self) -> None:
        """Deal the blocks to the workers, and reserve the cache for the first ones."""
        rows, distinct = self.problem.rows, self._distinct.values()
        work = (
            rows * sum(each.row_cost for each in self.coordinates) * (len(self.coordinates) + 1) / 2
        )
        workers = worker_count() if work > _PARALLEL_NANOSECONDS else 1
        blocks = self._blocks(-(-rows // workers))
        self._shares = [blocks[first::workers] for first in range(min(workers, len(blocks)))]
        room = _CACHE_BYTES / sum(each.row_bytes for each in distinct)
        for block in blocks:
            room -= block.count * len(block.members)
            if room >= 0:
                self._cache[block] = None

    def _blocks(self, most: int) -> list[Batch]:
        size = min(most, *(each.block_rows for each in self.coordinates))
        return list(self.problem.blocks(size, self.coordinates[0].locality(self.problem.encoded)))

    def on(self, part: Problem) -> Passes:
        """Return the passes over one part. Parts already run side by side, and are read anew."""
        if part is self.problem:
            return self
        other = copy(self)
        other.problem = part
        other._shares = [other._blocks(part.rows)]
        return other

    def total[Sums](self, work: Callable[..., Sums], *by_row: ByRow) -> Sums:
        """Sum what `work` makes of each share of the blocks, and of any values by row."""

        def of_part(part: Problem) -> Sums:
            with np.errstate(invalid="ignore"):
                return reduce(add, self.on(part).map(work, *(on(each, part) for each in by_row)))

        advance()
        return self.problem.total(of_part)

    def map[Sums](self, work: Callable[..., Sums], *arguments: object) -> list[Sums]:
        """Give each thread its share of the blocks in memory, and list what each makes of them."""

        def run(share: list[Batch]) -> Sums:
            blocks = takewhile(lambda _: not abandoned.is_set(), share)
            with np.errstate(all="ignore"):  # a wild trial step gives NaN, and is then rejected
                return work(map(self._chunk, blocks), *arguments)

        abandoned = Event()
        try:
            return parallel_map(run, self._shares)
        finally:
            abandoned.set()  # after Ctrl-C, the threads stop at their next block

    def _chunk(self, block: Batch) -> Chunk:
        chunk = self._cache.get(block)
        if chunk is None:
            section = Section(block, self.problem.encoded, self.layout.designs, self._distinct)
            chunk = Chunk(section, self.problem.units(block))
            if block in self._cache:
                self._cache[block] = chunk
        return chunk

    @property
    def start(self) -> Floats:
        """The working coefficients at which each function is its starting constant."""
        return self.layout.constants(self.problem.start)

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
        return chunk.section.predictors(expanded, self._offsets)

    def functions(self, working: Floats) -> ByRow:
        """Return each function's value at each row where a unit uses it."""
        expanded = self.expand(working)

        def fill(chunks: Iterator[Chunk], values: Floats) -> None:
            for chunk in chunks:
                chunk.section.batch.scatter(values, self.predictors(chunk, expanded))

        def of_part(part: Problem) -> Floats:
            self.on(part).map(fill, values := np.zeros((len(expanded), part.rows)))
            return values

        return self.problem.by_row(of_part)

    def quadratic(self, centre: Floats, around: ByRow = None) -> Quadratic:
        """Expand the deviance at `centre`, or `around` the functions of another design."""
        expanded, frame = self.expand(centre), (centre, self.layout, self.coordinates)

        def accumulate(chunks: Iterator[Chunk], around: Floats | None) -> Accumulator:
            sums = accumulator(self.layout, self.coordinates)
            for chunk in chunks:
                eta = self.predictors(chunk, expanded)
                anchor = eta if around is None else chunk.section.batch.gather(around)
                found = chunk.derivatives(anchor)
                found = found if around is None else recentre(found, eta - anchor)
                sums.add(chunk.section, found, chunk.units.weights)
            return sums

        problem = self.problem
        if not (problem.in_memory and problem.family.quadratic and self.coordinates[0].square):
            total = self.total(lambda *share: accumulate(*share).finish(*frame), around)
            return guarded(self.layout, total.tilted(problem.tilt))
        # Sums in the bases' coordinates also serve any larger design on the same knots.
        point = np.concatenate(expanded)
        if not (around is None and self._latest and np.array_equal(self._latest[0], point)):
            self._latest = point, reduce(iadd, self.map(accumulate, around))
        return guarded(self.layout, self._latest[1].finish(*frame))


def _choose(layout: Layout, rows: int) -> Mapping[Design, Coordinates]:
    if not layout.conditioners:
        return choose_coordinates(layout.designs, rows)
    transforms = {design: each.transform for design, each in layout.conditioners.items()}
    return {
        d: feature_coordinates(d, transform=transforms.get(d))
        for d in dict.fromkeys(layout.designs)
    }
