"""The coefficients of all of a family's functions, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ssanova.arrays import Floats, Mask
from ssanova.design.design import Block, Design


def qualify(function: str, label: str) -> str:
    """Prefix a label with its function's name, if that has one."""
    return f"{function}: {label}" if function else label


@dataclass(frozen=True, eq=False)
class Placed:
    """A block of one function, and its columns among all the coefficients."""

    function: int
    block: Block
    columns: slice
    label: str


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


class Layout:
    """One design for each function; functions with the same terms share theirs."""

    def __init__(
        self,
        names: Sequence[str],
        designs: Sequence[Design],
        conditioners: Mapping[Design, Conditioner] | None = None,
    ) -> None:
        self.names, self.designs = list(names), list(designs)
        self.conditioners = dict(conditioners or {})
        self.spans: list[slice] = []
        self.blocks: list[Placed] = []
        self.size = 0
        for function, design in enumerate(designs):
            for block in design.blocks:
                columns = slice(self.size + block.columns.start, self.size + block.columns.stop)
                label = qualify(names[function], block.subspace.label)
                self.blocks.append(Placed(function, block, columns, label))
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
    def transform(self) -> Floats | None:
        """The map from working coefficients to coefficients, unless it is the identity."""
        if not self.conditioners:
            return None
        given = self.conditioners
        return block_diag(
            *(given[d].transform if d in given else np.eye(d.size) for d in self.designs)
        )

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
        if self.transform is None:
            return np.zeros(self.size, dtype=bool)
        return np.abs(self.transform).max(axis=0) == 0

    @cached_property
    def free(self) -> Mask:
        """The working coefficients that are estimated without a penalty."""
        return ~self.membership.any(axis=1) & ~self.pinned

    @cached_property
    def free_count(self) -> int:
        """The dimension of the unpenalised space."""
        return int(self.free.sum())

    def restore(self, working: Floats) -> Floats:
        """Map the first axis from working coefficients to the features' own."""
        return working if self.transform is None else self.transform @ working

    def constants(self, values: Floats) -> Floats:
        """Return the working coefficients that make each function with an intercept constant."""
        working = np.zeros(self.size)
        for design, span, value in zip(self.designs, self.spans, values, strict=True):
            if not design.blocks[0].index.any():
                at = span.start
                working[at] = value if self.transform is None else value / self.transform[at, at]
        return working
