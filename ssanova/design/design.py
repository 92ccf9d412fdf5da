"""Choose finitely many features from each subspace."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, prod

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Floats, Indices, Mask
from ssanova.design.terms import Subspace, Term
from ssanova.errors import SSANOVAError
from ssanova.kernels import Basis

MOST_COLUMNS = 6000
_MATRICES = 8  # of columns by columns, alive at once during a fit


@archived
@dataclass(frozen=True, eq=False)
class Block:
    """The features kept from one subspace.

    Attributes
    ----------
    columns : slice
        Their place in the design.
    index : ndarray of shape (marginals, features)
        Which feature of each marginal's basis they are products of.
    variances : ndarray
        The products of those features' variances.
    """

    term: Term
    subspace: Subspace
    columns: slice
    index: Indices
    variances: Floats


@archived
@dataclass(frozen=True, eq=False)
class TermDesign:
    """One term's blocks side by side, and the basis of each of its marginals."""

    term: Term
    bases: tuple[Basis, ...]
    blocks: tuple[Block, ...]

    @property
    def columns(self) -> slice:
        """The term's place in the design."""
        return slice(self.blocks[0].columns.start, self.blocks[-1].columns.stop)

    @cached_property
    def index(self) -> Indices:
        """The blocks' indices, joined."""
        return np.concatenate([block.index for block in self.blocks], axis=1)


@archived
class Design:
    """Features with unit norms, so that each subspace's penalty is a multiple of the identity.

    Parameters
    ----------
    terms : sequence of Term
    sizes : mapping
        For each term, the size of each marginal's basis.
    ranks : mapping
        For each penalised subspace's label, how many features to keep. A free one keeps all.
    """

    _saved = ("size", "terms", "blocks")

    def __init__(
        self,
        terms: Sequence[Term],
        sizes: Mapping[Term, tuple[int, ...]],
        ranks: Mapping[str, int],
    ) -> None:
        self.sizes, self.ranks = sizes, ranks
        self.size = 0
        self.terms = [self._add_term(term) for term in terms]
        self.blocks = [block for term in self.terms for block in term.blocks]

    @property
    def penalised(self) -> Mask:
        """Which columns are penalised."""
        flags = [block.subspace.penalised for block in self.blocks]
        return np.repeat(flags, [len(block.variances) for block in self.blocks])

    def keeping(self, terms: Collection[Term]) -> "Design":
        """Return the design of only these terms, each with the features that it has here."""
        if all(each.term in terms for each in self.terms):
            return self
        cut = copy(self)
        cut.size, cut.terms = 0, []
        for each in (each for each in self.terms if each.term in terms):
            shift = cut.size - each.columns.start
            moved = (
                replace(b, columns=slice(b.columns.start + shift, b.columns.stop + shift))
                for b in each.blocks
            )
            cut.terms.append(TermDesign(each.term, each.bases, tuple(moved)))
            cut.size = each.columns.stop + shift
        cut.blocks = [block for term in cut.terms for block in term.blocks]
        return cut

    def _add_term(self, term: Term) -> TermDesign:
        bases = tuple(m.basis(n) for m, n in zip(term.marginals, self.sizes[term], strict=True))
        blocks = []
        for subspace in term.subspaces:
            spectra = [
                basis.variances[part.first : part.first + part.dimension]
                for basis, part in zip(bases, subspace.parts, strict=True)
            ]
            rank = self.ranks.get(subspace.label, subspace.dimension)
            index, variances = largest_products(spectra, rank)
            index += np.array([part.first for part in subspace.parts], dtype=np.intp)[:, None]
            columns = slice(self.size, self.size + len(variances))
            blocks.append(Block(term, subspace, columns, index, variances))
            self.size = columns.stop
        return TermDesign(term, bases, tuple(blocks))


def largest_products(spectra: Sequence[Floats], count: int) -> tuple[Indices, Floats]:
    """Return the `count` largest products of one entry of each spectrum, and any that tie.

    The first array has the entries' positions, one row for each spectrum.
    """
    if len(spectra) == 1 and (
        count >= len(spectra[0]) or spectra[0][count] < 0.9999 * spectra[0][count - 1]
    ):
        return np.arange(len(spectra[0][:count]))[None], spectra[0][:count]  # already in order
    index, products = np.zeros((0, 1), dtype=np.intp), np.ones(1)
    for spectrum in spectra:
        crossed = (products[:, None] * spectrum).ravel()
        order = np.argsort(-crossed, kind="stable")
        if count < len(order):
            order = order[: np.count_nonzero(crossed >= crossed[order[count - 1]] * (1 - 1e-5))]
        earlier, latest = np.divmod(order, len(spectrum))
        index, products = np.concatenate([index[:, earlier], latest[None]]), crossed[order]
    return index, products


def initial_design(
    terms: Sequence[Term], observations: float, copies: int, one_pass: bool
) -> Design:
    """Start small, at a size that grows like the optimal bandwidth's inverse, n^(1/5).

    `copies` is the number of functions that will share the design. A family that needs only
    `one_pass` over large data gets spare knots, since features on them need no further pass.
    """
    pace = observations**0.2
    spare = min(11.5 * pace, observations / 1000) if one_pass else 0
    sizes, ranks = {}, {}
    for term in terms:
        curves = sum(any(part.curved for part in m.parts) for m in term.marginals)
        features = ceil(max(13, 3 * pace, spare) if curves == 1 else max(13, 1.5 * pace))
        sizes[term] = tuple(marginal.size_for(features) for marginal in term.marginals)
        for subspace in term.subspaces:
            if subspace.penalised:
                levels = prod(part.dimension for part in subspace.parts if not part.curved)
                bends = sum(part.curved for part in subspace.parts)
                rank = ceil(max(13, 3 * pace) if curves == 1 else (2.2 if bends < 2 else 8) * pace)
                ranks[subspace.label] = min(levels * rank, subspace.dimension)
    _check_size(
        {s.label: copies * ranks.get(s.label, s.dimension) for t in terms for s in t.subspaces}
    )
    return Design(terms, sizes, ranks)


def _check_size(columns: Mapping[str, int]) -> None:
    total, largest = sum(columns.values()), max(columns, key=columns.__getitem__)
    if total > MOST_COLUMNS:
        raise SSANOVAError(
            f"The model needs {total:,} coefficients and about {_MATRICES * 8e-9 * total**2:,.1f} "
            f"GB; the limit is {MOST_COLUMNS:,} coefficients. The largest part is {largest}, with "
            f"{columns[largest]:,}. Use fewer terms, interactions or levels."
        )
