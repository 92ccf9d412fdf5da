"""The coefficients of all of a family's functions, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices, Mask
from ssanova.design.design import Block, Design
from ssanova.design.levels import level_slots
from ssanova.families import Family, Function


@dataclass(frozen=True, eq=False)
class Placed:
    """A block of one function, and its columns among all the coefficients."""

    function: int
    block: Block
    columns: slice
    label: str
    term_label: str


@archived
@dataclass(frozen=True)
class Conditioner:
    """A change of one design's coefficients that leaves each block's penalty as it is.

    Attributes
    ----------
    transform : ndarray
        The coefficients are ``transform @ working``. A column of zeros pins one that the data
        do not identify.
    null : ndarray
        A column for each direction that the data do not identify.
    """

    transform: Floats
    null: Floats

    def with_columns(self, places: Sequence[int]) -> Conditioner:
        """Return the same change of a design that has new, unchanged columns at these places."""
        at = np.sort(np.array(places, dtype=np.intp))
        transform = np.insert(np.insert(self.transform, at, 0, axis=0), at, 0, axis=1)
        transform[at + np.arange(len(at)), at + np.arange(len(at))] = 1
        return Conditioner(transform, np.insert(self.null, at, 0, axis=0))


@archived
class Layout:
    """One design for each function; functions with the same terms share theirs.

    Attributes
    ----------
    kept : slice or ndarray
        The coefficients whose information is one dense matrix: here, all.
    """

    functions: tuple[Function, ...]
    symmetric: bool
    kept: slice | Indices = slice(None)

    def __init__(
        self,
        family: Family | Layout,
        designs: Sequence[Design],
        conditioners: Mapping[Design, Conditioner] | None = None,
    ) -> None:
        self.functions, self.symmetric = family.functions, family.symmetric
        self.designs = list(designs)
        self.conditioners = dict(conditioners or {})
        self._restore()

    _saved = ("functions", "symmetric", "designs", "conditioners")

    def _restore(self) -> None:
        self.spans: list[slice] = []
        self.blocks: list[Placed] = []
        self.size = 0
        for function, design in enumerate(self.designs):
            for block in design.blocks:
                columns = slice(self.size + block.columns.start, self.size + block.columns.stop)
                labels = map(
                    self.functions[function].qualify, (block.subspace.label, block.term.label)
                )
                self.blocks.append(Placed(function, block, columns, *labels))
            self.spans.append(slice(self.size, self.size + design.size))
            self.size += design.size
        self.penalised = [placed for placed in self.blocks if placed.block.subspace.penalised]

    @property
    def dense(self) -> Layout:
        """The layout of the coefficients that are `kept`."""
        return self

    @cached_property
    def dense_blocks(self) -> Mask:
        """Which penalised blocks are `kept`."""
        nestings = [self.designs[placed.function].nesting for placed in self.penalised]
        pairs = zip(nestings, self.penalised, strict=True)
        return np.array([not (n and n.holds(placed.block.term)) for n, placed in pairs], dtype=bool)

    @cached_property
    def random_blocks(self) -> Mask:
        """Which penalised blocks are random effects."""
        return np.array([bool(placed.block.term.groups) for placed in self.penalised], dtype=bool)

    @cached_property
    def membership(self) -> Floats:
        """Which penalised block (a column) each coefficient (a row) is in."""
        membership = np.zeros((self.size, len(self.penalised)))
        for number, placed in enumerate(self.penalised):
            membership[placed.columns, number] = 1
        return membership

    @cached_property
    def ranks(self) -> Floats:
        """The number of coefficients in each penalised block."""
        return self.membership.sum(axis=0)

    @cached_property
    def extras(self) -> list[int]:
        """The coefficients that are a family's own parameters."""
        return [s.start for s, f in zip(self.spans, self.functions, strict=True) if f.constant]

    @cached_property
    def _conditioning(self) -> Floats:
        given = self.conditioners
        return block_diag(
            *(given[d].transform if d in given else np.eye(d.size) for d in self.designs)
        )

    @cached_property
    def _common(self) -> Floats:
        """The projection onto what adds the same free function to all, if that changes nothing."""
        count = len(self.spans)
        return np.kron(np.full((count, count), 1 / count), np.diag(self.free[self.spans[0]]))

    @cached_property
    def anchor(self) -> Array | None:
        """Information that holds at zero the directions in which the likelihood is flat."""
        if not (self.conditioners or self.symmetric):
            return None
        return np.diag(self.pinned) + (self._common if self.symmetric else 0.0)

    @cached_property
    def transform(self) -> Floats | None:
        """The map from working coefficients to coefficients, unless it is the identity."""
        if self.symmetric:
            return self._conditioning - self._conditioning @ self._common
        return self._conditioning if self.conditioners else None

    @cached_property
    def anchored(self) -> Floats:
        """The share of a degree of freedom that the anchor takes from each coefficient."""
        return np.zeros(self.size) if self.anchor is None else self.anchor.diagonal()

    @cached_property
    def null(self) -> Floats:
        """The directions that the data do not identify, as columns."""
        given = self.conditioners
        return block_diag(
            *(given[d].null if d in given else np.zeros((d.size, 0)) for d in self.designs)
        )

    @cached_property
    def pinned(self) -> Mask:
        """The working coefficients that are held at zero."""
        if not self.conditioners:
            return np.zeros(self.size, dtype=bool)
        return np.abs(self._conditioning).max(axis=0) == 0

    @cached_property
    def free(self) -> Mask:
        """The working coefficients that are estimated without a penalty."""
        return ~self.membership.any(axis=1) & ~self.pinned

    @cached_property
    def free_count(self) -> int:
        """The dimension of the unpenalised space."""
        return round(float(self.free @ (1 - self.anchored)))

    @cached_property
    def log_volume(self) -> float:
        """What the conditioning adds to the log determinant of the information."""
        if not self.conditioners:
            return 0.0
        scales = np.abs(self.dense._conditioning.diagonal()[self.dense.free])
        return 2 * float(np.log(scales).sum()) * (1 - self.symmetric / len(self.spans))

    def restore(self, working: Floats) -> Floats:
        """Map the first axis from working coefficients to the features' own."""
        return working if self.transform is None else self.transform @ working

    def constants(self, values: Floats) -> Floats:
        """Return the working coefficients that make each function with an intercept constant."""
        working = np.zeros(self.size)
        for design, span, value in zip(self.designs, self.spans, values, strict=True):
            if design.blocks and not design.blocks[0].index.any():
                at = span.start
                working[at] = value / self._conditioning[at, at] if self.conditioners else value
        return working


@archived
class LevelLayout(Layout):
    """A layout with random effects that are eliminated level by level.

    Attributes
    ----------
    slots : ndarray of shape (levels, width)
        The coefficients of each outer level, of all the functions; -1 where a level has fewer.
    slot_of : ndarray
        The place of each such coefficient in the flattened `slots`.
    widths : list of int
        Each function's share of the width.
    """

    def _restore(self) -> None:
        super()._restore()
        conditioners = {design.kept: each for design, each in self.conditioners.items()}
        self._dense = Layout(self, [design.kept for design in self.designs], conditioners)
        placed = list(zip(self.designs, self.spans, strict=True))
        self.kept = np.concatenate([span.start + np.arange(d.kept.size) for d, span in placed])
        (self.nesting,) = {design.nesting for design in self.designs if design.nesting}
        own = {design: level_slots(design, self.nesting.count) for design in set(self.designs)}
        self.slots = np.hstack([np.where(own[d] < 0, -1, own[d] + s.start) for d, s in placed])
        self.widths = [own[design].shape[1] for design in self.designs]
        places = np.zeros(self.size + 1, dtype=np.intp)
        places[self.slots.ravel()] = np.arange(self.slots.size)
        self.slot_of, self._padding = places[:-1], np.nonzero(self.slots < 0)

    @property
    def dense(self) -> Layout:
        return self._dense

    def by_level(self, array: Floats) -> Floats:
        """Replace the first axis by the two of `slots`."""
        gathered = array.take(self.slots, axis=0)
        gathered[self._padding] = 0
        return gathered

    def join(self, dense: Floats, levels: Floats) -> Floats:
        """Put the rows of the `kept` coefficients together with those that are `by_level`."""
        joined = levels.reshape(self.slots.size, *dense.shape[1:]).take(self.slot_of, axis=0)
        joined[self.kept] = dense
        return joined

    def _padded(self, dense: Array) -> Array:
        padded = np.zeros((self.size, *dense.shape[1:]), dtype=dense.dtype)
        padded[self.kept] = dense
        return padded

    @cached_property
    def anchor(self) -> Array | None:
        return self.dense.anchor

    @cached_property
    def anchored(self) -> Floats:
        return self._padded(self.dense.anchored)

    @cached_property
    def null(self) -> Floats:
        return self._padded(self.dense.null)

    @cached_property
    def pinned(self) -> Mask:
        return self._padded(self.dense.pinned)

    def restore(self, working: Floats) -> Floats:
        if self.dense.transform is None:
            return working
        restored = working.copy()
        restored[self.kept] = self.dense.restore(working[self.kept])
        return restored

    def constants(self, values: Floats) -> Floats:
        return self._padded(self.dense.constants(values))


def lay_out(
    family: Family,
    designs: Sequence[Design],
    conditioners: Mapping[Design, Conditioner] | None = None,
) -> Layout:
    """Return the layout of the kind that the designs need."""
    kind = LevelLayout if any(design.nesting for design in designs) else Layout
    return kind(family, designs, conditioners)
