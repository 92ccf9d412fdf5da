"""Derivatives of the design along a path through the covariates."""

from functools import reduce

import numpy as np

from ssanova.design.coordinates import DenseCoordinates, DenseRows
from ssanova.design.design import Design
from ssanova.design.variables import Encoded
from ssanova.kernels.functions import leibniz


def slope_name(name: str, order: int) -> str:
    """Return the key of a variable's derivative along the path, among the encoded variables."""
    return f"{name}\0{order}" if order else name


class SlopeCoordinates(DenseCoordinates):
    """The features' derivatives of some order."""

    def __init__(self, design: Design, order: int) -> None:
        super().__init__(design)
        self._order = order

    def rows(self, encoded: Encoded, count: int) -> DenseRows:
        matrix = np.zeros((self._design.size, count))
        for term in (each for each in self._design.terms if each.bases):
            jets = []
            for names, basis, index in zip(term.inputs, term.bases, term.index, strict=True):
                path = [[encoded[slope_name(v, k)] for v in names] for k in range(self._order + 1)]
                jets.append(
                    [basis.features(local, index.max() + 1)[index] for local in basis.jet(path)]
                )
            matrix[term.columns] = reduce(leibniz, jets)[-1]
        return DenseRows(matrix, {})
