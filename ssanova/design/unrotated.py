"""Sums over rows in a kernel's own sections, which spares each row the rotation to features."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from ssanova.arrays import Array, Floats
from ssanova.design.coordinates import DenseCoordinates, DenseRows
from ssanova.design.design import Design, TermDesign
from ssanova.design.variables import Encoded
from ssanova.kernels import Basis, Local
from ssanova.kernels.sections import SectionBasis

_FEWEST_KNOTS = 200
_ROWS_FOR_EACH_KNOT = 10
_WIDEST_SPECTRUM = 2e6  # cross-products of sections lose the square of this ratio of variances


def is_wide(term: TermDesign, rows: int) -> bool:
    """Tell whether a term's sums are much cheaper in sections, and still accurate."""
    if len(term.bases) != 1 or not isinstance(basis := term.bases[0], SectionBasis):
        return False
    variances = term.blocks[-1].variances
    tame = variances[0] < _WIDEST_SPECTRUM * variances[-1]
    return tame and _FEWEST_KNOTS < basis.width < rows / _ROWS_FOR_EACH_KNOT


class _Sections(Basis):
    """Presents a basis's local coordinates as its features."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis

    def local(self, *values: Array) -> Local:
        return self.basis.local(*values)

    def features(self, local: Local, count: int) -> Floats:
        return local.values


class UnrotatedCoordinates(DenseCoordinates):
    """The sections of each wide term, and the features of the others."""

    def __init__(self, design: Design, rows: int) -> None:
        terms, rotations = [], []
        for term in design.terms:
            rotation = np.eye(term.index.shape[1])
            if is_wide(term, rows):
                rotation = term.bases[0].rotation[:, term.index[0]]
                index = np.arange(len(rotation))
                block = replace(term.blocks[-1], columns=slice(0, len(index)), index=index[None])
                term = TermDesign(term.term, (_Sections(term.bases[0]),), (block,))
            terms.append(term)
            rotations.append(rotation)
        super().__init__(Design.of(terms))
        self._rotation = block_diag(*rotations)

    def rows(self, encoded: Encoded, count: int) -> DenseRows:
        rows = super().rows(encoded, count)
        positions = {getattr(basis, "basis", basis): at for basis, at in rows.positions.items()}
        return DenseRows(rows.matrix, positions)

    def expand(self, coefficients: Floats) -> Floats:
        return self._rotation @ coefficients

    def contract(self, sums: Floats) -> Floats:
        return self._rotation.T @ sums

    def contract_half(self, products: Floats) -> Floats:
        return self._rotation.T @ products @ self._rotation
