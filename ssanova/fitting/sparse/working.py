"""The groups that a path is working on, and the Hessian of its loss over them."""

from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import Floats, Indices
from ssanova.fitting.sparse.dictionary import Dictionary
from ssanova.fitting.sparse.groups import GroupSolver, factorise
from ssanova.fitting.sparse.losses import Mixing

_BLOCK_ROWS = 4096


def cross_products(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Return the sum over rows of ``left[a] weights[j, k] right[b]``, at ((a, j), (b, k))."""
    width = len(weights)
    total = np.zeros((len(left), width, len(right), width))
    for start in range(0, left.shape[1], _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        for j, k in combinations_with_replacement(range(width), 2):
            if left is right and j == k:
                scaled = left[:, rows] * np.sqrt(np.abs(weights[j, j, rows]))
                total[:, j, :, j] += scaled @ scaled.T  # NumPy sees the symmetry and calls syrk
            else:
                total[:, j, :, k] += (left[:, rows] * weights[j, k, rows]) @ right[:, rows].T
                total[:, k, :, j] = total[:, j, :, k]
    return total.reshape(len(left) * width, len(right) * width)


class Curvature:
    """The information of the rows, with the free constants eliminated.

    Parameters
    ----------
    information : ndarray of shape (predictors, predictors, rows)
        Weighted.
    feeding : Mixing
    least : ndarray
        A floor on the information of each constant.
    """

    def __init__(self, information: Floats, feeding: Mixing, least: Floats | float = 0.0) -> None:
        constants, penalised = feeding
        self.free = constants.T @ information.sum(axis=2) @ constants
        np.fill_diagonal(self.free, np.maximum(np.abs(self.free.diagonal()), least))
        self._factor = factorise(self.free.copy())
        self.information = self._mixed = self.weights = information
        if len(information) > 1:
            half = np.tensordot(penalised.T, information, 1).transpose(1, 0, 2)
            self._mixed, self.weights = (np.tensordot(m.T, half, 1) for m in feeding)

    def solve_free(self, score: Floats) -> Floats:
        """Return the Newton step of the constants alone."""
        return lapack.dpotrs(self._factor, score)[0]

    def coupling(self, columns: Floats) -> Floats:
        """Return the information between the constants and the columns' coefficients."""
        count, width, rows = self._mixed.shape
        products = self._mixed.reshape(-1, rows) @ columns.T
        return products.reshape(count, width, -1).transpose(0, 2, 1).reshape(count, -1)

    def among(self, functions: Floats) -> Floats:
        """Return the same between the scales of vector functions: (count, width, rows)."""
        flat = functions.reshape(len(functions), self.weights[0].size)
        weighted = np.einsum("jki,vki->vji", self.weights, functions).reshape(flat.shape)
        coupling = self._mixed.reshape(len(self._mixed), -1) @ flat.T
        return flat @ weighted.T - (coupling.T @ self.solve_free(coupling) if len(flat) else 0)

    def between(self, left: Floats, right: Floats) -> Floats:
        """Return the information between two sets of columns, with the constants refitted."""
        own = self.coupling(left)
        other = own if left is right else self.coupling(right)
        total = cross_products(left, right, self.weights)
        return total - own.T @ self.solve_free(other) if total.size else total


class WorkingSet:
    """Some groups of a dictionary, and their columns.

    Attributes
    ----------
    regression : ndarray of shape (constants, coefficients)
        How far the constants fall for each unit that a coefficient rises.
    """

    solver: GroupSolver

    def __init__(
        self,
        dictionary: Dictionary,
        groups: Indices,
        curvature: Curvature,
        earlier: "WorkingSet | None" = None,
    ) -> None:
        """Reuse the Hessian of `earlier`, whose groups must be the first of these."""
        self.groups, self.curvature = groups, curvature
        self.numbers, self.sizes = dictionary.members(groups)
        self.weights, self.columns = dictionary.weights_of(groups), dictionary.columns(self.numbers)
        if earlier is None:
            hessian = curvature.between(self.columns, self.columns)
        else:
            old = len(earlier.solver.hessian)
            added = curvature.between(self.columns[len(earlier.numbers) :], self.columns)
            hessian = np.empty((added.shape[1], added.shape[1]))
            hessian[:old, :old], hessian[old:], hessian[:, old:] = (
                earlier.solver.hessian,
                added,
                added.T,
            )
        coupling = curvature.coupling(self.columns)
        self.regression = curvature.solve_free(coupling) if len(hessian) else coupling
        starts = np.append(0, self.sizes.cumsum() * len(curvature.weights))
        self.solver = GroupSolver(hessian, starts, dictionary.positive)

    @cached_property
    def spreads(self) -> Floats:
        """How far a unit of each group's least variable column moves the fit."""
        diagonal, starts = self.solver.hessian.diagonal(), self.solver.starts
        squares = np.minimum.reduceat(diagonal, starts[:-1]) if len(diagonal) else diagonal
        return np.sqrt(np.maximum(squares, 1e-8 * diagonal.max(initial=1e-250)))
