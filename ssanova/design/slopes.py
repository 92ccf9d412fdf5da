"""Derivatives of the design along a path through the covariates."""

from functools import reduce
from math import comb

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.coordinates import DenseCoordinates, DenseRows
from ssanova.design.design import Design
from ssanova.design.variables import Encoded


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
            for marginal, basis, index in zip(
                term.term.marginals, term.bases, term.index, strict=True
            ):
                path = [
                    [encoded[slope_name(v, k)] for v in marginal.variables]
                    for k in range(self._order + 1)
                ]
                jets.append(
                    [basis.features(local, index.max() + 1)[index] for local in basis.jet(path)]
                )
            matrix[term.columns] = reduce(_leibniz, jets)[-1]
        return DenseRows(matrix, {})


def _leibniz(f: list[Floats], g: list[Floats]) -> list[Floats]:
    """Return a product and its derivatives, given those of its factors."""
    return [
        np.sum([comb(n, k) * f[k] * g[n - k] for k in range(n + 1)], axis=0) for n in range(len(f))
    ]
