"""Each unit's matrix X_i G^-1 X_i', exact or estimated, of shape (k, k, units)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.coordinates import outer_products, quadratic_forms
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
        feeds, roots = self._passes.feeds, self._passes.expand(solution.factorisation.root)
        inverses = outer_products([roots[feed] for feed in feeds])
        return lambda chunk: quadratic_forms([chunk.rows[feed] for feed in feeds], inverses)


class RandomLeverage(Leverage):
    """The response of the predictors to random signs added to the scores, times those signs.

    The signs are dealt in an order of the rows' own, and are the same at every solution.
    """

    def __init__(self, passes: Passes, seed: int) -> None:
        super().__init__(passes)
        units = passes.problem.units
        draws = min(max(_PERTURBED_VALUES // len(units), _FEWEST_DRAWS), _MOST_DRAWS)
        self._signs = np.empty((draws, len(passes.feeds), len(units)), dtype=np.int8)
        coins = np.random.default_rng(seed).integers(2, size=self._signs.shape, dtype=np.int8)
        self._signs[..., units.canonical_order()] = 2 * coins - 1
        self._scores = np.sum(passes.map(self._perturbed_scores), axis=0)

    def _perturbed_scores(self, chunks: Iterator[Chunk]) -> Floats:
        passes = self._passes
        sums = [np.zeros((len(self._signs), each.size)) for each in passes.coordinates]
        for chunk in chunks:
            signs = self._signs[..., chunk.span] * np.sqrt(chunk.units.weights)
            for j, feed in enumerate(passes.feeds):
                for total, draw in zip(sums[feed], signs[:, j], strict=True):
                    chunk.rows[feed].add_sums(total, draw)
        return passes.contract(total.T for total in sums)

    def given(self, solution: Solution) -> Callable[[Chunk], Floats]:
        feeds = self._passes.feeds
        changes = self._passes.expand(solution.factorisation.solve(self._scores))

        def leverage(chunk: Chunk) -> Floats:
            moved = np.array([chunk.rows[feed].times(changes[feed].T) for feed in feeds])
            products = np.einsum("jdi,dki->jki", moved, self._signs[..., chunk.span])
            return products / (len(self._signs) * np.sqrt(chunk.units.weights))

        return leverage
