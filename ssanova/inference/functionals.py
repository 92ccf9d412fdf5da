"""Smooth functions of the coefficients, with standard errors by the delta method.

To first order a functional is ``values + loadings' z``, for the posterior's standard normals z.
Intervals, simultaneous bands and draws all follow from that one form.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from ssanova.arrays import Floats, Indices
from ssanova.design.batches import Batch
from ssanova.design.variables import Encoded
from ssanova.errors import SSANOVAError
from ssanova.families.quantities import Link, Scale
from ssanova.inference.components import Components, Evaluator
from ssanova.threads import parallel_map, serial_blas

_BAND_DRAWS = 10_000
_BAND_POINTS = 400  # are multiplied by all the draws at once


class Piece(NamedTuple):
    """Some rows' values, of shape (outcomes, rows), and loadings, (outcomes, normals, rows)."""

    rows: slice | Indices
    values: Floats
    loadings: Floats


class Functional(ABC):
    """A quantity with `outcomes` values at each of `count` rows, before its scale is applied."""

    count: int
    outcomes: int

    @abstractmethod
    def pieces(self, root: Floats | None = None) -> Iterator[Piece]:
        """Linearise the rows, a block at a time, under the posterior's root or another."""

    def compute(self, errors: bool = True) -> Floats:
        """Return the values and their standard errors, of shape (2, outcomes, rows)."""
        result = np.empty((2, self.outcomes, self.count))
        with serial_blas():
            for rows, values, loadings in self.pieces():
                result[..., rows] = values, np.linalg.norm(loadings, axis=1)
        return result

    def _noise(self, draws: int, normals: int, df: float, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        noise = rng.standard_normal((draws, normals))
        return noise if np.isinf(df) else noise / np.sqrt(rng.chisquare(df, (draws, 1)) / df)

    def draw(self, draws: int, df: float, seed: int) -> Floats:
        """Draw from the posterior, with shape (draws, outcomes, rows)."""
        result, noise = np.empty((draws, self.outcomes, self.count)), np.empty(0)
        for rows, values, loadings in self.pieces():
            noise = noise if noise.size else self._noise(draws, loadings.shape[1], df, seed)
            result[..., rows] = values + (noise @ loadings).swapaxes(0, 1)
        return result

    def simultaneous_reach(self, root: Floats, alpha: float, df: float, seed: int) -> Floats:
        """Return half-widths, in proportion to the errors, that hold every value at once."""
        noise = self._noise(_BAND_DRAWS, root.shape[1], df, seed).astype(np.float32)
        largest, all_errors = np.zeros(_BAND_DRAWS), np.empty((self.outcomes, self.count))
        for rows, _, loadings in self.pieces(root):
            errors = all_errors[:, rows] = np.linalg.norm(loadings, axis=1)
            columns = (loadings.swapaxes(0, 1)[:, errors > 0] / errors[errors > 0]).astype(
                np.float32
            )
            for start in range(0, columns.shape[1], _BAND_POINTS):
                deviations = np.abs(noise @ columns[:, start : start + _BAND_POINTS])
                largest = np.maximum(largest, deviations.max(axis=1))
        return all_errors * max(critical_value(alpha, df), float(np.quantile(largest, 1 - alpha)))


@dataclass
class Evaluation(Functional):
    """A quantity at rows of covariates, or its derivative of some `order`.

    Attributes
    ----------
    batches : list
        The rows as units, each batch with the link that gives the quantity for its shape.
    """

    components: Components
    batches: list[tuple[Batch, Link]]
    encoded: Encoded
    count: int
    outcomes: int
    order: int = 0

    def _tasks(self, evaluator: Evaluator) -> list[tuple[Batch, Link]]:
        return [
            (block, link)
            for batch, link in self.batches
            for block in batch.blocks(max(64, evaluator.block_rows // len(batch.wiring.feeds)))
        ]

    def pieces(self, root: Floats | None = None) -> Iterator[Piece]:
        evaluator = Evaluator(self.components.under(root), 0, self.order)
        for block, link in self._tasks(evaluator):
            section = evaluator.section(block, self.encoded)
            values, jacobian = evaluator.linked(section, link)
            parts = (
                np.split(each, len(block.members))
                for each in (values, evaluator.loadings(section, jacobian))
            )
            yield from map(Piece, block.members, *parts)

    def compute(self, errors: bool = True) -> Floats:
        """Return the values and, if asked, their errors, without the cost of loadings."""
        result = np.empty((1 + errors, self.outcomes, self.count))

        def work(task: tuple[Batch, Link]) -> None:
            section = evaluator.section(task[0], self.encoded)
            values, jacobian = evaluator.linked(section, task[1])
            found = (
                [values, np.sqrt(evaluator.variances(section, jacobian))] if errors else [values]
            )
            section.batch.put(result, np.array(found))

        with serial_blas():
            evaluator = Evaluator(self.components, self.count, self.order)
            parallel_map(work, self._tasks(evaluator), pays=self.count > 20_000)
        return result

    def average(self, evaluator: Evaluator, scale: Scale, shares: Floats) -> tuple[Floats, Floats]:
        """Return the weighted mean of the scaled values, and its loadings (outcomes, normals)."""
        means, loadings = [], []
        for block, link in self._tasks(evaluator):
            section, members = evaluator.section(block, self.encoded), len(block.members)
            values, jacobian = evaluator.linked(section, link)
            weights = shares[block.members[0]]
            summed = evaluator.summed_loadings(
                section, jacobian * (scale.slope(values) * weights)[:, None]
            )
            means += np.split(scale.inverse(values) @ weights, members)
            loadings += np.split(summed, members)
        return np.sum(means, axis=0), np.sum(loadings, axis=0)


class Difference(Functional):
    """One functional less another on as many rows, each first mapped by `scale`."""

    def __init__(self, first: Functional, second: Functional, scale: Scale) -> None:
        self._sides, self._scale = (first, second), scale
        self.count, self.outcomes = first.count, first.outcomes

    def pieces(self, root: Floats | None = None) -> Iterator[Piece]:
        inverse, slope, _ = self._scale
        for a, b in zip(*(side.pieces(root) for side in self._sides), strict=True):
            loadings = slope(a.values)[:, None] * a.loadings - slope(b.values)[:, None] * b.loadings
            yield Piece(a.rows, inverse(a.values) - inverse(b.values), loadings)


@dataclass
class Average(Functional):
    """At each of `count` settings, the mean over the fitted rows, mapped back through `scale`.

    Attributes
    ----------
    evaluation : callable
        Gives the evaluation of the fitted rows under each setting.
    shares : ndarray
        The rows' weights, which sum to 1.
    """

    evaluation: Callable[[int], Evaluation]
    scale: Scale
    shares: Floats
    count: int
    outcomes: int

    def pieces(self, root: Floats | None = None) -> Iterator[Piece]:
        evaluator = Evaluator(self.evaluation(0).components.under(root), len(self.shares))
        found = [
            self.evaluation(i).average(evaluator, self.scale, self.shares)
            for i in range(self.count)
        ]
        means, loadings = (np.stack(each, axis=-1) for each in zip(*found, strict=True))
        values = self.scale.forward(means)
        yield Piece(slice(None), values, loadings / self.scale.slope(values)[:, None])


def critical_value(alpha: float, df: float) -> float:
    """Return the multiple of a standard error that gives a two-sided interval."""
    if not (isinstance(alpha, float | np.floating) and 0 < alpha < 1):
        raise SSANOVAError(f"alpha must lie between 0 and 1, as 0.05 does for 95%, not {alpha!r}.")
    return -float(ndtri(alpha / 2) if np.isinf(df) else stdtrit(df, alpha / 2))
