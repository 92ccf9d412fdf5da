"""The quadratic approximation of the deviance, and its accumulation over blocks of units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ssanova.arrays import Array, Floats, add
from ssanova.design.batches import Section
from ssanova.design.coordinates import Coordinates
from ssanova.families import Derivatives
from ssanova.fitting.layout import Layout


@dataclass(frozen=True)
class Quadratic:
    """The deviance near `centre`: ``deviance - 2 score'd + d'information d`` for a step d.

    Attributes
    ----------
    mistakes : ndarray
        The family's counts of units that the centre classifies wrongly.
    totals : ndarray
        Each function's information, summed over the units.
    levels : ndarray of shape (levels, width, dense + width), or None
        If random effects are eliminated, each level's information with the dense coefficients and
        with its own. `information` is then that of the dense coefficients alone.
    """

    centre: Floats
    deviance: Any
    score: Floats
    information: Floats
    mistakes: Array
    totals: Floats
    levels: Floats | None = None

    def tilted(self, slope: float) -> Quadratic:
        """Add to the deviance a multiple of the last coefficient."""
        if not slope:
            return self
        score = np.append(self.score[:-1], self.score[-1] - slope / 2)
        return replace(self, deviance=self.deviance + slope * self.centre[-1], score=score)

    def __add__(self, other: Quadratic) -> Quadratic:
        return Quadratic(
            self.centre,
            self.deviance + other.deviance,
            self.score + other.score,
            self.information + other.information,
            self.mistakes + other.mistakes,
            self.totals + other.totals,
            None if self.levels is None or other.levels is None else self.levels + other.levels,
        )


class Accumulator:
    """One worker's share of a quadratic, in each function's own coordinates."""

    def __init__(self, layout: Layout, coordinates: Sequence[Coordinates]) -> None:
        self._sizes = sizes = [each.size for each in coordinates]
        self._halves = [each.empty_half for each in coordinates]
        self._scores = [np.zeros(size) for size in sizes]
        # By the two functions, and by whether their rows are the same and only half is held.
        self._products: dict[tuple[int, int, bool], Floats] = {}
        self._totals = np.zeros(len(sizes))
        self._deviance = 0.0
        self._mistakes = np.zeros(1)

    def add(self, section: Section, derivatives: Derivatives, weights: Floats) -> None:
        """Add a block of units."""
        self._deviance += float(derivatives.deviance @ weights)
        self._mistakes = self._mistakes + derivatives.mistakes
        predictors = list(enumerate(zip(section.feeds, section.rows, strict=True)))
        for j, (f, rows) in predictors:
            rows.add_sums(self._scores[f], derivatives.score[j] * weights)
        for (j, (f, left)), (k, (g, right)) in combinations_with_replacement(predictors, 2):
            information = derivatives.information[j, k] * (weights if j != k else weights / 2)
            key = f, g, left is right
            if key not in self._products:
                shape = self._sizes[f], self._sizes[g]
                self._products[key] = self._halves[f]() if left is right else np.zeros(shape)
            left.add_products(self._products[key], information, right)
            if f == g:
                self._totals[f] += 2 * abs(information.sum())  # as for the roughest feature

    def __iadd__(self, other: Accumulator) -> Accumulator:
        for name in ("_scores", "_products", "_totals", "_deviance", "_mistakes"):
            setattr(self, name, add(getattr(self, name), getattr(other, name)))
        return self

    def finish(
        self, centre: Floats, layout: Layout, coordinates: Sequence[Coordinates]
    ) -> Quadratic:
        """Map the sums to the working features."""
        half, spans = np.zeros((layout.dense.size,) * 2), layout.dense.spans
        for (f, g, halved), products in self._products.items():
            if halved:
                block = coordinates[f].contract_half(products)
                half[spans[f], spans[g]] += block + block.T
            else:
                half[spans[f], spans[g]] += (
                    coordinates[g].contract(coordinates[f].contract(products).T).T
                )
        score = np.concatenate(
            [c.contract(s) for c, s in zip(coordinates, self._scores, strict=True)]
        )
        return Quadratic(centre, self._deviance, score, half + half.T, self._mistakes, self._totals)


def guarded(layout: Layout, total: Quadratic) -> Quadratic:
    """Make the sums over all the units safe to solve, in place."""
    # Far from its estimate the loss may be flat or concave in a shape or a cutpoint. This keeps
    # their steps downhill and near 1 at most, and changes nothing at the solution.
    for at, own in zip(layout.dense.extras, layout.extras, strict=True):
        curvature = total.information[..., at, at]
        total.information[..., at, at] = np.maximum(abs(curvature), abs(total.score[..., own]))
    if layout.anchor is not None:
        total.information[:] += layout.anchor
    return total


def recentre(derivatives: Derivatives, step: Floats) -> Derivatives:
    """Move each unit's quadratic approximation by a step in its predictors."""
    deviance, score, information, mistakes = derivatives
    pull = np.einsum("jki,ki->ji", information, step)
    moved = deviance + ((pull - 2 * score) * step).sum(axis=0)
    return Derivatives(moved, score - pull, information, mistakes)
