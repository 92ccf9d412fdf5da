"""Designs that are spanned by the representers of all the rows, or of some of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

import numpy as np
from scipy.linalg import block_diag

from ssanova.arrays import Array, Floats, Indices
from ssanova.design.design import MOST_COLUMNS, Block, TermDesign, lay_out_term
from ssanova.design.terms import Term
from ssanova.design.variables import Encoded
from ssanova.errors import SSANOVAError
from ssanova.kernels import Basis, Local, Part
from ssanova.kernels.features import principal_axes
from ssanova.kernels.functions import leibniz
from ssanova.kernels.sections import whitener

MOST_REPRESENTERS = 3000
_SAMPLE = 4000  # rows over which the features' variances are measured


@dataclass(eq=False)
class ProductBasis(Basis):
    """One basis for a whole term. A penalised subspace's coordinates are its kernel's sections.

    Attributes
    ----------
    counts : tuple of int
        How many of the term's variables each of the `bases` takes.
    subspaces : tuple
        The parts of each subspace.
    anchors : tuple of ndarray
        Each basis's features at the representers.
    """

    bases: tuple[Basis, ...]
    counts: tuple[int, ...]
    subspaces: tuple[tuple[Part, ...], ...]
    anchors: tuple[Floats, ...]
    rotation: Floats
    variances: Floats

    def __post_init__(self) -> None:
        self.width, self.cells = len(self.rotation), 1

    def local(self, *values: Array) -> Local:
        return self.jet([values])[0]

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Local]:
        start = np.zeros(path[0][0].shape[-1], dtype=np.intp)
        pieces = zip(*self.coordinates(path), strict=True)
        return [Local(start, np.concatenate(each), start) for each in pieces]

    def coordinates(self, path: Sequence[Sequence[Array]]) -> list[list[Floats]]:
        """Return each subspace's coordinates, and their derivatives along the path."""
        features = []
        for basis, stop, count in zip(
            self.bases, accumulate(self.counts), self.counts, strict=True
        ):
            own = [each[stop - count : stop] for each in path]
            jet = basis.jet(own) if len(own) > 1 else [basis.local(*own[0])]
            features.append([basis.features(local, len(basis.variances)) for local in jet])
        return [self._of_subspace(parts, features) for parts in self.subspaces]

    def _of_subspace(self, parts: tuple[Part, ...], features: list[list[Floats]]) -> list[Floats]:
        spans = [slice(part.first, part.first + part.dimension) for part in parts]
        if any(part.penalised for part in parts):
            maps = [anchor[span].T for anchor, span in zip(self.anchors, spans, strict=True)]
        else:  # each row of a map picks one factor of a product of features
            maps = [
                np.eye(p.dimension)[i] for p, i in zip(parts, _all_products(parts), strict=True)
            ]
        factors = zip(maps, spans, features, strict=True)
        return reduce(leibniz, ([m @ each[span] for each in jet] for m, span, jet in factors))


def _all_products(parts: tuple[Part, ...]) -> Indices:
    return np.indices([part.dimension for part in parts]).reshape(len(parts), -1)


def represent(term: Term, encoded: Encoded, rows: Indices, order: Indices) -> TermDesign:
    """Return the design of a term on the representers of these rows, of all those in `order`."""
    exact = len(rows) == len(order)
    values = [np.atleast_2d(encoded[name])[:, rows] for name in term.variables]
    rows = rows[np.unique(np.vstack(values), axis=1, return_index=True)[1]]
    penalised = [subspace for subspace in term.subspaces if subspace.penalised]
    whole = exact and all(subspace.dimension <= len(rows) for subspace in penalised)
    if len(rows) > MOST_REPRESENTERS or (not whole and len(rows) * len(penalised) > MOST_COLUMNS):
        raise SSANOVAError(
            f"{term.label} would have {len(rows):,} representers in each of {len(penalised)} "
            f"subspaces; the limits are {MOST_REPRESENTERS:,} and {MOST_COLUMNS:,} in all. "
            "Use the default basis, or fewer representers."
        )
    chosen = [[encoded[name][..., rows] for name in m.variables] for m in term.marginals]
    bases = tuple(m.basis_at(*each) for m, each in zip(term.marginals, chosen, strict=True))
    if whole:
        return lay_out_term(term, bases, {})
    anchors = tuple(
        basis.features(basis.local(*each), len(basis.variances))
        for basis, each in zip(bases, chosen, strict=True)
    )
    counts = tuple(map(len, chosen))
    parts = tuple(each.parts for each in term.subspaces)
    raw = ProductBasis(bases, counts, parts, anchors, np.empty((0, 0)), np.empty(0))
    return _whitened(term, raw, encoded, rows, order[:: -(-len(order) // _SAMPLE)])


def _whitened(
    term: Term, raw: ProductBasis, encoded: Encoded, rows: Indices, sample: Indices
) -> TermDesign:
    """Give each subspace's sections unit norms, and order them by variance."""
    at_rows, at_sample = (
        raw.coordinates([[encoded[name][..., each] for name in term.variables]])
        for each in (rows, np.union1d(rows, sample))
    )
    rotations, blocks, first = [], [], 1
    for subspace, (gram,), (values,) in zip(term.subspaces, at_rows, at_sample, strict=True):
        rotation = np.eye(len(values))
        variances = np.mean(values**2, axis=1)
        if subspace.penalised:
            whitening = whitener(gram)
            if not whitening.size:
                raise SSANOVAError(f"The representers are too few to span any of {subspace.label}.")
            variances, axes = principal_axes(values.T @ whitening, len(rows))
            rotation = whitening @ axes
            variances = np.maximum(variances / values.shape[1], 1e-40)
        index = first + np.arange(len(variances))
        blocks.append(Block(term, subspace, slice(first - 1, index[-1]), index[None], variances))
        rotations.append(rotation)
        first += len(variances)
    # As in every basis, the first feature is the constant's place.
    rotation = np.pad(block_diag(*rotations), ((0, 0), (1, 0)))
    variances = np.concatenate([[1.0], *(block.variances for block in blocks)])
    basis = ProductBasis(raw.bases, raw.counts, raw.subspaces, raw.anchors, rotation, variances)
    return TermDesign(term, (basis,), tuple(blocks))
