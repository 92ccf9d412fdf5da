"""Each unit's matrix X_i G^-1 X_i', exact or estimated, of shape (k, k, units)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.design.coordinates import LARGEST_SQUARE, outer_products
from ssanova.fitting.passes import Chunk, Passes
from ssanova.fitting.solution import Solution

_PERTURBED_VALUES = 200_000  # the error of a trace falls with both rows and draws
_FEWEST_DRAWS, _MOST_DRAWS = 5, 100


class Leverage(ABC):
    """A way to find leverages in a pass over the data."""

    def __init__(self, passes: Passes) -> None:
        self._passes = passes

    @abstractmethod
    def given(self, solution: Solution) -> Callable[[Chunk], Floats]:
        """Return the function that gives a block's leverages under this solution."""


class ExactLeverage(Leverage):
    """Quadratic forms in the inverse of G."""

    def given(self, solution: Solution) -> Callable[[Chunk], Floats]:
        factorisation = solution.factorisation
        roots = self._passes.expand(np.hstack([factorisation.root, factorisation.own]))
        if not factorisation.own.size and max(map(len, roots)) <= LARGEST_SQUARE:
            inverse = outer_products(roots)
            return lambda chunk: chunk.section.quadratic_forms(inverse)

        def leverage(chunk: Chunk) -> Floats:
            loadings = chunk.section.times(roots)
            return np.einsum("jri,kri->jki", loadings, loadings)

        return leverage


class RandomLeverage(Leverage):
    """The response of the predictors to random signs added to the scores, times those signs.

    The signs are dealt in an order of the rows' own, and are the same at every solution.
    """

    def __init__(self, passes: Passes, seed: int) -> None:
        super().__init__(passes)
        problem = passes.problem
        draws = min(max(_PERTURBED_VALUES // problem.rows, _FEWEST_DRAWS), _MOST_DRAWS)
        predictors = max(len(batch.wiring.feeds) for batch in problem.batches)
        self._signs = np.empty((predictors, draws, problem.rows), dtype=np.int8)
        coins = np.random.default_rng(seed).integers(2, size=self._signs.shape, dtype=np.int8)
        self._signs[..., problem.canonical_order] = 2 * coins - 1
        self._scores = passes.total(self._perturbed_scores)

    def _signs_of(self, chunk: Chunk) -> Array:
        return self._signs[: len(chunk.section.feeds), :, chunk.section.batch.members[0]]

    def _perturbed_scores(self, chunks: Iterator[Chunk]) -> Floats:
        passes = self._passes
        sums = [np.zeros((self._signs.shape[1], each.size)) for each in passes.coordinates]
        for chunk in chunks:
            signs = np.ascontiguousarray(self._signs_of(chunk) * np.sqrt(chunk.units.weights))
            for feed, rows, draws in zip(
                chunk.section.feeds, chunk.section.rows, signs, strict=True
            ):
                for total, draw in zip(sums[feed], draws, strict=True):
                    rows.add_sums(total, draw)
        return passes.contract(total.T for total in sums)

    def given(self, solution: Solution) -> Callable[[Chunk], Floats]:
        changes = self._passes.expand(solution.factorisation.solve(self._scores))

        def leverage(chunk: Chunk) -> Floats:
            products = np.einsum(
                "jdi,kdi->jki", chunk.section.times(changes), self._signs_of(chunk)
            )
            return products / (self._signs.shape[1] * np.sqrt(chunk.units.weights))

        return leverage
