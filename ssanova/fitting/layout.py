"""The coefficients of all of a family's functions, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices, Mask
from ssanova.design.design import Block, Design
from ssanova.families import Family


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
    """A change of one design's coefficients that leaves the penalised ones as they are.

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


@archived
class Layout:
    """One design for each function; functions with the same terms share theirs."""

    def __init__(
        self,
        family: Family,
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

    def rows_of_transform(self, columns: Indices) -> Floats:
        """Return the map from the working coefficients to these of the features' own."""
        return (np.eye(self.size) if self.transform is None else self.transform)[columns]

    def restore(self, working: Floats) -> Floats:
        """Map the first axis from working coefficients to the features' own."""
        return working if self.transform is None else self.transform @ working

    def constants(self, values: Floats) -> Floats:
        """Return the working coefficients that make each function with an intercept constant."""
        working = np.zeros(self.size)
        for design, span, value in zip(self.designs, self.spans, values, strict=True):
            if not design.blocks[0].index.any():
                at = span.start
                working[at] = value / self._conditioning[at, at] if self.conditioners else value
        return working
