"""Independent units, which may each span several rows, taken in batches of one shape."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Array, Floats, Indices
from ssanova.design.coordinates import Coordinates, Rows
from ssanova.design.design import Design
from ssanova.design.variables import Encoded


class Wiring(NamedTuple):
    """What each of a unit's linear predictors is: function `feeds[j]` at member `slots[j]`.

    `pattern` is whatever else the family needs to know about units of this shape.
    """

    feeds: tuple[int, ...]
    slots: tuple[int, ...]
    pattern: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Batch:
    """Units with the same wiring; `members[s]` lists the row of each one's member s."""

    wiring: Wiring
    members: tuple[slice | Indices, ...]
    count: int

    @classmethod
    def of_rows(cls, count: int, feeds: tuple[int, ...]) -> Batch:
        """Make each row a unit."""
        return cls(Wiring(feeds, (0,) * len(feeds)), (slice(0, count),), count)

    def blocks(self, size: int) -> list[Batch]:
        """Cut the batch into nearly equal ones of at most `size` units."""
        pieces = -(-self.count // size)
        ends = pairwise(piece * self.count // pieces for piece in range(pieces + 1))
        return [self.part(start, stop) for start, stop in ends]

    def part(self, start: int, stop: int) -> Batch:
        """Return the units from `start` up to `stop`."""
        return Batch(
            self.wiring, tuple(_cut(rows, start, stop) for rows in self.members), stop - start
        )

    def sorted_by(self, keys: Array) -> Batch:
        """Put the units in the order of their first members' keys, which are given by row."""
        return self.only(np.argsort(keys[self.members[0]], kind="stable"))

    def only(self, units: Indices) -> Batch:
        """Return these units, in this order."""
        members = (m.start + units if isinstance(m, slice) else m[units] for m in self.members)
        return Batch(self.wiring, tuple(members), len(units))

    def take(self, by_row: Array) -> Array:
        """Return the units' values; several members add a first axis."""
        values = [_rows(by_row, rows) for rows in self.members]
        return values[0] if len(values) == 1 else np.array(values)

    def put(self, by_row: Array, values: Array) -> None:
        """Store values whose second-last axis runs over the members, then over the outcomes."""
        for rows, part in zip(self.members, np.split(values, len(self.members), -2), strict=True):
            by_row[..., rows] = part

    def gather(self, functions: Floats) -> Floats:
        """Return the linear predictors, given each function's value at each row."""
        feeds, slots, _ = self.wiring
        return np.array([functions[f, self.members[s]] for f, s in zip(feeds, slots, strict=True)])

    def scatter(self, functions: Floats, eta: Floats) -> None:
        """Store linear predictors where `gather` finds them."""
        for feed, slot, values in zip(*self.wiring[:2], eta, strict=True):
            functions[feed, self.members[slot]] = values


def _rows(values: Array, rows: slice | Indices) -> Array:
    return values[..., rows] if isinstance(rows, slice) else values.take(rows, axis=-1)


def _cut(rows: slice | Indices, start: int, stop: int) -> slice | Indices:
    if isinstance(rows, slice):
        return slice(rows.start + start, rows.start + stop)
    return rows[start:stop]


class Section:
    """A batch with its design evaluated: `rows[j]` are the rows of linear predictor j."""

    def __init__(
        self,
        batch: Batch,
        encoded: Encoded,
        designs: Sequence[Design],
        coordinates: Mapping[Design, Coordinates],
    ) -> None:
        self.batch, self.feeds = batch, batch.wiring.feeds
        members = [{k: _rows(v, rows) for k, v in encoded.items()} for rows in batch.members]
        self._members = [members[slot] for slot in batch.wiring.slots]
        needed = [
            (designs[f], slot) for f, slot in zip(self.feeds, batch.wiring.slots, strict=True)
        ]
        made = {
            (d, s): coordinates[d].rows(members[s], batch.count) for d, s in dict.fromkeys(needed)
        }
        self.rows: list[Rows] = [made[key] for key in needed]

    def beside(self, other: Section) -> Section:
        """Return the section whose predictors are these and then those of other covariates."""
        both = copy(self)
        both.feeds, both.rows = self.feeds + other.feeds, self.rows + other.rows
        both._members = self._members + other._members
        return both

    def times(self, expanded: Sequence[Floats]) -> Floats:
        """Multiply each predictor's rows by its function's vector, or by each of its columns."""
        return np.array(
            [r.times(expanded[f].T) for r, f in zip(self.rows, self.feeds, strict=True)]
        )

    def predictors(self, expanded: Sequence[Floats], offsets: Sequence[Collection[str]]) -> Floats:
        """Return the linear predictors, with each function's named offsets."""
        eta = self.times(expanded)
        for values, feed, member in zip(eta, self.feeds, self._members, strict=True):
            for name in offsets[feed]:
                values += member[name]
        return eta

    def quadratic_forms(self, blocks: Mapping[tuple[int, int], Floats]) -> Floats:
        """Return each unit's X M X', of shape (k, k, units), from M's blocks by function."""
        forms = np.empty((len(self.feeds), len(self.feeds), self.batch.count))
        for j, (f, left) in enumerate(zip(self.feeds, self.rows, strict=True)):
            for k, (g, right) in enumerate(zip(self.feeds, self.rows, strict=True)):
                if (f, j) <= (g, k):
                    forms[j, k] = forms[k, j] = left.quadratic(blocks[f, g], right, j == k)
        return forms
