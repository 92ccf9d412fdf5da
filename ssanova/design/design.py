"""Choose finitely many features from each subspace."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, prod

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Floats, Indices, Mask
from ssanova.design.nesting import Nesting
from ssanova.design.terms import Subspace, Term
from ssanova.errors import SSANOVAError
from ssanova.kernels import Basis

MOST_COLUMNS = 6000
_MOST_PRODUCTS = 100_000_000
_LARGE = 400  # columns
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

    @property
    def inputs(self) -> list[Sequence[str]]:
        """The variables that each basis takes; one basis may serve the whole term."""
        if len(self.bases) == 1:
            return [self.term.variables]
        return [marginal.variables for marginal in self.term.marginals]

    def starting_at(self, column: int) -> TermDesign:
        """Return the same features at another place in a design."""
        shift = column - self.columns.start
        moved = (
            replace(b, columns=slice(b.columns.start + shift, b.columns.stop + shift))
            for b in self.blocks
        )
        return TermDesign(self.term, self.bases, tuple(moved)) if shift else self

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
    nesting : Nesting, optional
        The random effects that are held level by level. Their terms come last.
    given : mapping, optional
        Terms whose features are chosen already, and never grow.
    """

    _saved = ("size", "terms", "blocks", "nesting")

    def __init__(
        self,
        terms: Sequence[Term],
        sizes: Mapping[Term, tuple[int, ...]],
        ranks: Mapping[str, int],
        nesting: Nesting | None = None,
        given: Mapping[Term, TermDesign] | None = None,
    ) -> None:
        self.sizes, self.ranks, self.nesting, self.given = sizes, ranks, nesting, given or {}
        self.size = 0
        self.terms = list[TermDesign]()
        self.blocks = list[Block]()
        for term in sorted(terms, key=nesting.holds) if nesting else terms:
            self._add(
                self.given.get(term) or lay_out_term(term, self._bases(term), ranks, self.size)
            )

    def _bases(self, term: Term) -> tuple[Basis, ...]:
        pairs = zip(term.marginals, self.sizes[term], strict=True)
        return tuple(m.basis(n) if len(term.marginals) > 1 else m.basis_alone(n) for m, n in pairs)

    @classmethod
    def of(cls, terms: Iterable[TermDesign], nesting: Nesting | None = None) -> Design:
        """Lay terms side by side, each with the features that it has."""
        design = cls([], {}, {}, nesting)
        for term in terms:
            design._add(term)
        return design

    def _add(self, term: TermDesign) -> None:
        self.terms.append(term := term.starting_at(self.size))
        self.blocks += term.blocks
        self.size = term.columns.stop

    @property
    def penalised(self) -> Mask:
        """Which columns are penalised."""
        flags = [block.subspace.penalised for block in self.blocks]
        return np.repeat(flags, [len(block.variances) for block in self.blocks])

    def term_of(self, term: Term) -> TermDesign:
        """Return the features of one term."""
        return next(each for each in self.terms if each.term is term)

    def keeping(self, terms: Collection[Term]) -> Design:
        """Return the design of only these terms, each with the features that it has here."""
        if all(each.term in terms for each in self.terms):
            return self
        return Design.of((each for each in self.terms if each.term in terms), self.nesting)

    @property
    def kept(self) -> Design:
        """The design without the terms that are held level by level."""
        return self._kept if self.nesting else self

    @cached_property
    def _kept(self) -> Design:
        assert self.nesting
        return Design.of(each for each in self.terms if not self.nesting.holds(each.term))


def cut_down(designs: Sequence[Design], terms: Collection[Term]) -> list[Design]:
    """Keep only these terms in each design, and the nesting only if one of them still uses it."""
    cut = {design: design.keeping(terms) for design in designs}
    nested = any(each.size > each.kept.size for each in cut.values())
    return [cut[design] if nested else cut[design].kept for design in designs]


def lay_out_term(
    term: Term, bases: tuple[Basis, ...], ranks: Mapping[str, int], column: int = 0
) -> TermDesign:
    """Keep each subspace's products of features with the most variance; without a rank, all."""
    blocks = []
    for subspace in term.subspaces:
        spectra = [
            basis.variances[part.first : part.first + part.dimension]
            for basis, part in zip(bases, subspace.parts, strict=True)
        ]
        index, variances = largest_products(spectra, ranks.get(subspace.label, subspace.dimension))
        index += np.array([part.first for part in subspace.parts], dtype=np.intp)[:, None]
        blocks.append(
            Block(term, subspace, slice(column, column + len(variances)), index, variances)
        )
        column += len(variances)
    return TermDesign(term, bases, tuple(blocks))


def largest_products(spectra: Sequence[Floats], count: int) -> tuple[Indices, Floats]:
    """Return the `count` largest products of one entry of each spectrum, and any that tie.

    The first array has the entries' positions, one row for each spectrum.
    """
    if len(spectra) == 1 and (
        count >= len(spectra[0]) or spectra[0][count] < 0.9999 * spectra[0][count - 1]
    ):
        return np.arange(len(spectra[0][:count]))[None], spectra[0][:count]  # already in order
    index = np.zeros((0, 1), dtype=np.intp)
    products = np.ones(1)
    for spectrum in spectra:
        crossed = (products[:, None] * spectrum).ravel()
        order = np.argsort(-crossed, kind="stable")
        if count < len(order):
            order = order[: np.count_nonzero(crossed >= crossed[order[count - 1]] * (1 - 1e-5))]
        earlier, latest = np.divmod(order, len(spectrum))
        index, products = np.concatenate([index[:, earlier], latest[None]]), crossed[order]
    return index, products


def starting_size(
    term: Term, pace: float, spare: float = 0
) -> tuple[tuple[int, ...], dict[str, int]]:
    """Return the size of each marginal's basis, and the rank of each penalised subspace.

    They grow with `pace`, and a curve has at least `spare` features to draw on.
    """
    curves = sum(any(part.truncated for part in m.parts) for m in term.marginals)
    features = ceil(max(13, (3 if curves == 1 else 1.5) * pace))
    sizes = tuple(
        m.size_for(max(features * m.breadth, ceil(spare) if curves == 1 else 0))
        for m in term.marginals
    )
    ranks = {}
    for subspace in (each for each in term.subspaces if each.penalised):
        pairs = list(zip(term.marginals, subspace.parts, strict=True))
        width = prod(m.breadth if part.truncated else part.dimension for m, part in pairs)
        bends = sum(part.truncated for part in subspace.parts)
        crossed = (2.2 if bends < 2 else 8) * pace / max(curves - 1, 1)
        rank = ceil(max(13, 3 * pace) if curves == 1 else crossed)
        ranks[subspace.label] = min(width * rank, subspace.dimension)
    return sizes, ranks


def _starting_sizes(
    terms: Sequence[Term], observations: float, one_pass: bool
) -> tuple[dict[Term, tuple[int, ...]], dict[str, int]]:
    """Return the `starting_size` of all the terms.

    A family that needs only `one_pass` over large data gets spare knots, since features on them
    need no further pass.
    """
    pace = observations**0.2
    spare = min(11.5 * pace, observations / 1000) if one_pass else 0
    starts = {term: starting_size(term, pace, spare) for term in terms}
    counts = {
        term: sum(ranks.get(each.label, each.dimension) for each in term.subspaces)
        for term, (_, ranks) in starts.items()
        if not term.groups
    }
    curves = [t for t in counts if not t.parametric and [m.breadth for m in t.marginals] == [1]]
    if sum(counts.values()) > max(_LARGE, 5 * sum(counts[term] for term in curves)):
        # Beside so much else their features cost little, and growing would repeat the whole pass.
        starts |= {term: starting_size(term, 2.2 * pace, spare) for term in curves}
    sizes = {term: own for term, (own, _) in starts.items()}
    return sizes, {label: rank for _, own in starts.values() for label, rank in own.items()}


def initial_design(
    terms: Sequence[Term],
    observations: float,
    copies: int,
    one_pass: bool,
    nesting: Nesting | None,
    given: Mapping[Term, TermDesign],
) -> Design:
    """Start small, at a size that grows like the optimal bandwidth's inverse, n^(1/5).

    `copies` is the number of functions that will share the design.
    """
    sizes, ranks = _starting_sizes(terms, observations, one_pass)
    columns = {s: copies * ranks.get(s.label, s.dimension) for t in terms for s in t.subspaces}
    columns |= {b.subspace: copies * len(b.variances) for t in given.values() for b in t.blocks}
    local = {s for term in terms if nesting and nesting.holds(term) for s in term.subspaces}
    dense = {subspace.label: count for subspace, count in columns.items() if subspace not in local}
    if excess := size_excess(sum(dense.values()), sum(columns[s] for s in local), nesting):
        largest = max(dense, key=dense.__getitem__, default="")
        raise SSANOVAError(
            f"{excess} The largest part is {largest}, with {dense.get(largest, 0):,}. "
            "Use fewer terms, interactions or levels."
        )
    return Design(terms, sizes, ranks, nesting, given)


def size_excess(dense: int, local: int, nesting: Nesting | None) -> str:
    """Say how a design is too large, given its dense coefficients and those held by level."""
    if dense > MOST_COLUMNS:
        return (
            f"The model needs {dense:,} coefficients and about {_MATRICES * 8e-9 * dense**2:,.1f} "
            f"GB; the limit is {MOST_COLUMNS:,} coefficients."
        )
    products = local * (dense + local / nesting.count) if nesting else 0
    if products > _MOST_PRODUCTS:
        return (
            f"The model's {local:,} random coefficients and {dense:,} others need {products:,.0f} "
            f"cross-products and about {_MATRICES * 8e-9 * products:,.1f} GB; the limit is "
            f"{_MOST_PRODUCTS:,} cross-products."
        )
    return ""
