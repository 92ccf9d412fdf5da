"""The groups that a path is working on, and the Hessian of its loss over them."""

from functools import cached_property, reduce
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from ssanova.arrays import Floats, Indices, add
from ssanova.fitting.sparse.dictionary import Dictionary
from ssanova.fitting.sparse.groups import GroupSolver, factorise
from ssanova.fitting.sparse.losses import Mixing
from ssanova.threads import parallel_map, worker_count

_BLOCK_ROWS = 2048
_PARALLEL_PRODUCTS = 2e7


def cross_products(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Return the sum over rows of ``left[a] weights[j, k] right[b]``, at ((a, j), (b, k))."""
    width = len(weights)

    def add_up(starts: range) -> Floats:
        total = np.zeros((len(left), width, len(right), width))
        for rows in (slice(start, start + _BLOCK_ROWS) for start in starts):
            for j, k in combinations_with_replacement(range(width), 2):
                if left is right and j == k:
                    scaled = left[:, rows] * np.sqrt(np.abs(weights[j, j, rows]))
                    total[:, j, :, j] += scaled @ scaled.T  # NumPy sees the symmetry: syrk
                else:
                    total[:, j, :, k] += (left[:, rows] * weights[j, k, rows]) @ right[:, rows].T
                    total[:, k, :, j] = total[:, j, :, k]
        return total.reshape(len(left) * width, len(right) * width)

    starts = range(0, left.shape[1], _BLOCK_ROWS)
    if len(starts) < 2 or left.size * len(right) < _PARALLEL_PRODUCTS:
        return add_up(starts)
    workers = min(worker_count(), len(starts))
    return reduce(add, parallel_map(add_up, [starts[k::workers] for k in range(workers)]))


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
        earlier: WorkingSet | None = None,
    ) -> None:
        """Reuse the columns of `earlier` or, under its curvature, its Hessian.

        For the latter, its groups must be the first of these.
        """
        self.groups, self.curvature = groups, curvature
        self.numbers, self.sizes = dictionary.members(groups)
        self.weights = dictionary.weights_of(groups)
        same = earlier and np.array_equal(earlier.groups, groups)
        self.columns: Floats = (
            earlier.columns if earlier and same else dictionary.columns(self.numbers)
        )
        coupling = curvature.coupling(self.columns)
        self.regression = curvature.solve_free(coupling) if coupling.size else coupling

        known = earlier if earlier and earlier.curvature is curvature else None
        old = len(known.solver.hessian) if known else 0
        new = self.columns[len(known.numbers) :] if known else self.columns
        hessian = added = cross_products(new, self.columns, curvature.weights)
        added -= coupling[:, old:].T @ self.regression  # the constants are refitted
        if known:
            hessian = np.empty((added.shape[1],) * 2)
            hessian[:old, :old] = known.solver.hessian
            hessian[old:], hessian[:, old:] = added, added.T
        starts = np.append(0, self.sizes.cumsum() * len(curvature.weights))
        self.solver = GroupSolver(hessian, starts, dictionary.positive)

    @cached_property
    def spreads(self) -> Floats:
        """How far a unit of each group's least variable column moves the fit."""
        diagonal, starts = self.solver.hessian.diagonal(), self.solver.starts
        squares = np.minimum.reduceat(diagonal, starts[:-1]) if len(diagonal) else diagonal
        return np.sqrt(np.maximum(squares, 1e-8 * diagonal.max(initial=1e-250)))
