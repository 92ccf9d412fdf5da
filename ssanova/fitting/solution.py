"""The minimiser of a penalised quadratic, and how it moves with the smoothing parameters.

With rho the logs of the smoothing parameters, L the diagonal penalty and G = H + L, everything
here is a block sum over M = L^(1/2) G^-1 L^(1/2) and u = L^(1/2) b. None of it reads the data.
A quadratic may have a first axis for a stack of responses, and then so does everything else.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ssanova.arrays import Floats, Mask, diagonal, plus_diagonal, times
from ssanova.fitting.elimination import factorise, information_times
from ssanova.fitting.layout import Layout
from ssanova.fitting.quadratic import Quadratic

_ROUNDING = 1e-13  # of a deviance that is found as a difference from a larger one
_LARGE, _MANY = 250, 25


class Slopes(NamedTuple):
    """A gradient and a Hessian in rho."""

    gradient: Floats
    hessian: Floats


class Solution:
    """The penalised fit of a quadratic deviance at given smoothing parameters.

    Attributes
    ----------
    decrement : float
        How far the step from the quadratic's centre lowers the penalised deviance.
    log_determinant : float
        The log of det G over the determinant of the penalty's non-zero part.
    """

    def __init__(self, layout: Layout, quadratic: Quadratic, rho: Floats) -> None:
        self.layout, self.quadratic, self.rho = layout, quadratic, rho
        self.penalty = np.exp(rho) @ layout.membership.T
        self.factorisation = factorise(layout, quadratic, self.penalty)
        pull = self.penalty * quadratic.centre
        self.step = self.factorisation.solve(slope := quadratic.score - pull)
        self.coefficients = quadratic.centre + self.step
        self.decrement = np.vecdot(self.step, slope)
        self.at_centre = quadratic.deviance + np.vecdot(pull, quadratic.centre)
        self.floor = _ROUNDING * quadratic.deviance + 1e-300
        self.penalised_deviance = np.maximum(self.at_centre - self.decrement, self.floor)
        self.log_determinant = self.factorisation.log_determinant - rho @ layout.ranks
        self.log_determinant -= layout.log_volume

    @cached_property
    def _scaled(self) -> Floats:
        return np.sqrt(self.penalty) * self.coefficients

    @cached_property
    def _by_block(self) -> Floats:
        return self.layout.membership * self._scaled[..., None]

    @cached_property
    def _squares(self) -> Floats:
        """Return tr(M_ab M_ba) for each pair of blocks."""
        return self.factorisation.block_products(self.layout.membership, 1)

    @property
    def block_df(self) -> Floats:
        """The degrees of freedom with which each block's variance is known: tr (I - M_bb)^2."""
        return 2 * self.block_edf - self.layout.ranks + diagonal(self._squares)

    @property
    def profiled(self) -> Mask:
        """The blocks whose `Profile` is worth its cost.

        An eliminated block has none. A large one with many degrees of freedom has a smoothing
        parameter that is known well.
        """
        few = np.atleast_2d(self.block_edf).max(axis=0) < _MANY
        return self.layout.dense_blocks & ((self.layout.ranks < _LARGE) | few)

    def information_times(self, matrix: Floats) -> Floats:
        """Multiply a matrix by H."""
        return information_times(self.layout, self.quadratic, matrix)

    @property
    def deviance(self) -> Any:
        """The quadratic's deviance at the solution."""
        return np.maximum(
            self.penalised_deviance - np.vecdot(self._scaled, self._scaled), self.floor
        )

    @cached_property
    def column_edf(self) -> Floats:
        """The effective degrees of freedom of each coefficient."""
        return 1 - self.penalty * self.factorisation.inverse_diagonal - self.layout.anchored

    @cached_property
    def block_edf(self) -> Floats:
        """The effective degrees of freedom of each penalised block."""
        return self.column_edf @ self.layout.membership

    @property
    def edf(self) -> Any:
        """The trace of the hat matrix."""
        return self.column_edf.sum(axis=-1)

    def penalised_deviance_slopes(self) -> Slopes:
        """Differentiate the minimum of the penalised deviance."""
        blocks = self._by_block
        gradient = self._scaled**2 @ self.layout.membership
        curvature = blocks.mT @ self.factorisation.shrink(blocks)
        return Slopes(gradient, plus_diagonal(-2 * curvature, gradient))

    def log_determinant_slopes(self) -> Slopes:
        """Differentiate `log_determinant`."""
        shrunk = self.layout.ranks - self.block_edf
        return Slopes(-self.block_edf, plus_diagonal(-self._squares, shrunk))

    def deviance_slopes(self) -> Slopes:
        """Differentiate the deviance, whose gradient is 2 u'M u_b."""
        blocks = self._by_block
        moved = self.factorisation.shrink(blocks)
        total = moved.sum(axis=-1)
        gradient = 2 * times(blocks.mT, total)
        cross = (self.layout.membership * total[..., None]).mT @ moved
        curvature = 2 * ((blocks - moved).mT @ moved - cross - cross.mT)
        return Slopes(gradient, plus_diagonal(curvature, gradient))

    def edf_slopes(self) -> Slopes:
        """Differentiate the edf, which is a constant less tr M."""
        gradient = self._squares.sum(axis=-2) - (self.layout.ranks - self.block_edf)
        cubes = self.factorisation.block_products(self.layout.membership, 2)
        return Slopes(gradient, plus_diagonal(2 * (self._squares - cubes), gradient))


class Profile:
    """A solution's totals as one block's rho moves by each of `shifts`, the others held.

    Changing one penalty updates G by a matrix of that block's rank, so after one
    eigendecomposition of M_bb each total has a closed form. The shifts are the first axis.
    """

    def __init__(self, solution: Solution, block: int, shifts: Floats) -> None:
        self._solution, self._columns = solution, solution.layout.penalised[block].columns
        shrunk, kept, self._vectors = self._decompose((solution.block_edf[..., block] < 0.5).all())
        self._ratios = np.exp(shifts)[..., None]
        self._stretch = kept + self._ratios * shrunk
        self._gain = (self._ratios - 1) / self._stretch
        self._along = times(self._vectors.mT, solution._scaled[..., self._columns])
        self._spread = shrunk * kept
        change = np.vecdot(self._gain, self._along**2)
        self.penalised_deviance = np.maximum(solution.penalised_deviance + change, solution.floor)
        growth = np.log(self._stretch).sum(axis=-1) - shrunk.shape[-1] * shifts
        self.log_determinant = solution.log_determinant + growth

    def _decompose(self, faded: Any) -> tuple[Floats, Floats, Floats]:
        """Return the eigenvalues of M_bb, 1 less them, and the eigenvectors."""
        factorisation, columns = self._solution.factorisation, self._columns
        if not faded:
            shrunk, vectors = np.linalg.eigh(factorisation.shrinkage_of(columns, columns))
            return shrunk.clip(1e-16, 1), (1 - shrunk).clip(1e-16, 1), vectors
        # M_bb is all but I, and only (G^-1 H)_bb has the digits of the difference.
        inverse = factorisation.root @ factorisation.root[..., columns, :].mT
        kept, vectors = np.linalg.eigh(
            self._solution.information_times(inverse)[..., columns, :].mT
        )
        kept = kept.clip(1e-16 * abs(kept[..., -1:]) + 1e-300, 1 - 1e-16)
        return 1 - kept, kept, vectors

    @cached_property
    def _reach(self) -> Floats:
        return self._solution.factorisation.shrinkage_of(slice(None), self._columns) @ self._vectors

    @property
    def deviance(self) -> Floats:
        """The deviance at each shift."""
        moves = np.moveaxis(self._reach @ np.moveaxis(self._gain * self._along, 0, -1), -1, 0)
        scaled = self._solution._scaled - moves
        scaled[..., self._columns] = np.sqrt(self._ratios) * self._along / self._stretch
        return np.maximum(self.penalised_deviance - np.vecdot(scaled, scaled), self._solution.floor)

    @property
    def edf(self) -> Floats:
        """The trace of the hat matrix at each shift."""
        elsewhere = (np.delete(self._reach, self._columns, axis=-2) ** 2).sum(axis=-2)
        return self._solution.edf - np.vecdot(self._gain, self._spread - elsewhere)

    def changes(self, chosen: Mask) -> Floats:
        """Return the change in one fit's coefficients (rows) at the chosen shifts (columns)."""
        solution, columns = self._solution, self._columns
        root = solution.factorisation.root
        pulls = self._vectors @ (self._gain[chosen] * self._along).T
        return -np.sqrt(solution.penalty[columns.start]) * (root @ (root[columns].T @ pulls))
