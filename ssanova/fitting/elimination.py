"""Sum and factorise a block-arrow matrix: dense coefficients, and a small block for each level.

Time and memory are then linear in the number of levels.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import cast

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.batches import Section
from ssanova.design.coordinates import Coordinates
from ssanova.design.levels import LevelRows
from ssanova.families import Derivatives
from ssanova.fitting.factorisation import Factorisation, StackedFactorisation, invert_triangles
from ssanova.fitting.layout import Layout, LevelLayout
from ssanova.fitting.quadratic import Accumulator, Quadratic


class LevelAccumulator(Accumulator):
    """Also sums each level's products with the dense features and with its own."""

    def __init__(self, layout: LevelLayout, coordinates: Sequence[Coordinates]) -> None:
        super().__init__(layout, coordinates)
        self._layout, self._sizes = layout, [design.kept.size for design in layout.designs]
        ends = list(accumulate(layout.widths, initial=layout.dense.size))
        self._targets = [
            np.r_[span, start:stop]
            for span, start, stop in zip(layout.dense.spans, ends, ends[1:], strict=False)
        ]
        self._levels = np.zeros((layout.slots.size, ends[-1]))

    def add(self, section: Section, derivatives: Derivatives, weights: Floats) -> None:
        super().add(section, derivatives, weights)
        predictors = list(zip(section.feeds, cast(list[LevelRows], section.rows), strict=True))
        for k, (g, right) in enumerate(predictors):
            matrix = right.compressed()
            for j, (f, left) in enumerate(predictors):
                slots = self._layout.slot_of[self._layout.spans[f].start + left.used]
                where = slots if len(self._targets) == 1 else np.ix_(slots, self._targets[g])
                self._levels[where] += (
                    left.weighted(derivatives.information[j, k] * weights) @ matrix
                )

    def finish(
        self, centre: Floats, layout: Layout, coordinates: Sequence[Coordinates]
    ) -> Quadratic:
        levels = self._levels.reshape(*self._layout.slots.shape, -1)
        return replace(super().finish(centre, layout, coordinates), levels=levels)


class LevelFactorisation(Factorisation):
    """The factorisation of G that eliminates each level's block D, leaving a dense complement.

    The inverse of G is ``root @ root.T``, plus the inverse of D within each level. So `root` alone
    serves wherever a dense coefficient is on one side.
    """

    def __init__(self, layout: LevelLayout, quadratic: Quadratic, penalty: Floats) -> None:
        assert quadratic.levels is not None
        self._layout, self._penalty, dense = layout, penalty, layout.dense.size
        blocks = quadratic.levels[..., dense:].copy()
        diagonal = np.arange(layout.slots.shape[1])
        blocks[:, diagonal, diagonal] += np.append(penalty, 1.0)[layout.slots]
        lower: Floats = np.linalg.cholesky(blocks).astype(float, copy=False)
        self._whiten = invert_triangles(lower)
        self._cross = (self._whiten @ quadratic.levels[..., :dense]).reshape(-1, dense)
        self._complement = quadratic.information - self._cross.T @ self._cross
        self._dense = Factorisation(self._complement, penalty[layout.kept])
        pivots = np.log(lower[:, diagonal, diagonal]).sum()
        self.log_determinant = self._dense.log_determinant + 2 * float(pivots)

    def _join(self, dense: Floats, whitened: Floats) -> Floats:
        """Back-substitute, given the dense rows and the levels' whitened right sides."""
        rest = (whitened - self._cross @ dense).reshape(*self._layout.slots.shape, -1)
        return self._layout.join(dense, self._whiten.swapaxes(1, 2) @ rest)

    def solve(self, right: Floats) -> Floats:
        columns = right.reshape(len(right), -1)
        whitened = (self._whiten @ self._layout.by_level(columns)).reshape(-1, columns.shape[1])
        dense = self._dense.solve(columns[self._layout.kept] - self._cross.T @ whitened)
        return self._join(dense, whitened).reshape(right.shape)

    def marginal(self, quadratic: Quadratic) -> Quadratic:
        """Return the quadratic in the dense coefficients, with the levels at their best."""
        layout, pull = self._layout, self._penalty * quadratic.centre
        whitened = (self._whiten @ layout.by_level(quadratic.score - pull)[..., None]).ravel()
        own = float(layout.by_level(pull * quadratic.centre).sum() - whitened @ whitened)
        return replace(
            quadratic,
            centre=quadratic.centre[layout.kept],
            deviance=quadratic.deviance + own,
            score=quadratic.score[layout.kept] - whitened @ self._cross,
            information=self._complement,
            levels=None,
        )

    @cached_property
    def root(self) -> Floats:
        return self._join(self._dense.root, np.zeros(1))

    @cached_property
    def own(self) -> Floats:
        layout = self._layout
        dense = np.zeros((layout.dense.size, layout.slots.shape[1]))
        return layout.join(dense, self._whiten.swapaxes(1, 2))

    @property
    def inverse_diagonal(self) -> Floats:
        return super().inverse_diagonal + np.einsum("ij,ij->i", self.own, self.own)

    # With V the scaled root, M is V V' plus a block for each level.

    @cached_property
    def _blocks(self) -> Floats:
        scaled = self._whiten * self._layout.by_level(np.sqrt(self._penalty))[:, None]
        return scaled.swapaxes(1, 2) @ scaled

    def _within(self, matrix: Floats) -> Floats:
        dense = np.zeros((self._layout.dense.size, matrix.shape[1]))
        return self._layout.join(dense, self._blocks @ self._layout.by_level(matrix))

    def shrink(self, matrix: Floats) -> Floats:
        return self._scaled @ (self._scaled.T @ matrix) + self._within(matrix)

    def shrinkage_of(self, rows: slice, columns: slice) -> Floats:
        return self._scaled[rows] @ self._scaled[columns].T

    def block_products(self, membership: Floats, power: int) -> Floats:
        root, blocks, layout = self._scaled, self._blocks, self._layout
        left, right, others = root, root, blocks
        if power == 2:
            moved = self._within(root)
            left = np.hstack([moved + root @ (root.T @ root), root])
            right = np.hstack([root, moved])
            others = blocks @ blocks
        spans = [placed.columns for placed in layout.penalised]
        with_left = np.array([(root[span].T @ left[span]).ravel() for span in spans])
        with_right = (
            with_left if power == 1 else np.array([(root[s].T @ right[s]).ravel() for s in spans])
        )
        own = self._level_products(root, root)
        theirs = own if power == 1 else self._level_products(left, right)
        local = np.einsum("lij,lij->ij", blocks, others + theirs)
        local += np.einsum("lij,lij->ij", own, others)
        members = membership[layout.slots.max(axis=0)]
        return with_left @ with_right.T + members.T @ local @ members

    def _level_products(self, left: Floats, right: Floats) -> Floats:
        first = self._layout.by_level(left)
        return first @ (first if right is left else self._layout.by_level(right)).swapaxes(1, 2)


def accumulator(layout: Layout, coordinates: Sequence[Coordinates]) -> Accumulator:
    """Return empty sums of the kind that the layout needs."""
    if isinstance(layout, LevelLayout):
        return LevelAccumulator(layout, coordinates)
    return Accumulator(layout, coordinates)


def factorise(layout: Layout, quadratic: Quadratic, penalty: Floats) -> Factorisation:
    """Factorise the penalised information."""
    if isinstance(layout, LevelLayout):
        return LevelFactorisation(layout, quadratic, penalty)
    kind = Factorisation if penalty.ndim == 1 else StackedFactorisation
    return kind(quadratic.information, penalty)


def information_times(layout: Layout, quadratic: Quadratic, matrix: Floats) -> Floats:
    """Multiply a matrix by the information."""
    product = quadratic.information @ matrix[..., layout.kept, :]
    if not isinstance(layout, LevelLayout) or quadratic.levels is None:
        return product
    cross, blocks = np.split(quadratic.levels, [layout.dense.size], axis=2)
    own = layout.by_level(matrix)
    product += np.tensordot(cross, own, ([0, 1], [0, 1]))
    return layout.join(product, cross @ matrix[layout.kept] + blocks @ own)
