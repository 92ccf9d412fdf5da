"""Smooth functions of the coefficients, with standard errors by the delta method.

To first order a functional is ``values + loadings' z``, for the posterior's standard normals z.
Intervals, simultaneous bands and draws all follow from that one form.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from ssanova.arrays import Floats, Indices
from ssanova.design.batches import Batch
from ssanova.design.variables import SHARES, Encoded
from ssanova.errors import SSANOVAError, check_alpha
from ssanova.families.quantities import Link, Scale
from ssanova.inference.components import Components, Evaluator
from ssanova.threads import parallel_map, serial_blas

_BAND_DRAWS = 10_000
_MOST_OWN_NORMALS = 10_000
_CANCELLED = 1e-8  # share of a variance, below which a difference has lost too many digits
_BAND_POINTS = 400  # are multiplied by all the draws at once


class Piece(NamedTuple):
    """Some rows' values, of shape (outcomes, rows), and loadings, (outcomes, normals, rows)."""

    rows: slice | Indices
    values: Floats
    loadings: Floats


def _separated(loadings: Floats, own: slice, rows: Indices, levels: Indices) -> Floats:
    """Give each of the `levels` normals of its own, in place of the root's shared ones."""
    if len(levels) < 2:
        return loadings
    if len(levels) * own.stop > _MOST_OWN_NORMALS:
        raise SSANOVAError(
            f"This needs the joint posterior of {len(levels) * own.stop:,} random coefficients; "
            f"the limit is {_MOST_OWN_NORMALS:,}. Ask for fewer levels at once."
        )
    apart = loadings[:, None, own] * (levels[:, None] == rows)[:, None]
    return np.concatenate(
        [apart.reshape(len(apart), -1, len(rows)), loadings[:, own.stop :]], axis=1
    )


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
        result = np.empty((draws, self.outcomes, self.count))
        noise = np.empty(0)
        for rows, values, loadings in self.pieces():
            noise = noise if noise.size else self._noise(draws, loadings.shape[1], df, seed)
            result[..., rows] = values + (noise @ loadings).swapaxes(0, 1)
        return result

    def simultaneous_reach(self, root: Floats, alpha: float, df: float, seed: int) -> Floats:
        """Return half-widths, in proportion to the errors, that hold every value at once."""
        noise = np.empty(0, dtype=np.float32)
        largest = np.zeros(_BAND_DRAWS)
        all_errors = np.empty((self.outcomes, self.count))
        for rows, _, loadings in self.pieces(root):
            if not noise.size:
                noise = self._noise(_BAND_DRAWS, loadings.shape[1], df, seed).astype(np.float32)
            errors = all_errors[:, rows] = np.linalg.norm(loadings, axis=1)
            columns = loadings.swapaxes(0, 1)[:, errors > 0] / errors[errors > 0]
            columns = columns.astype(np.float32)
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
    beside : Evaluation or None
        Another evaluation, whose loadings must be on the same normals.
    """

    components: Components
    batches: list[tuple[Batch, Link]]
    encoded: Encoded
    count: int
    outcomes: int
    order: int = 0
    beside: Evaluation | None = None

    @property
    def levels(self) -> Indices:
        """Each row's level of the eliminated random effects, or -1."""
        return self.components.levels(self.encoded, self.count) if self.count else np.empty(0, int)

    def evaluator(self) -> Evaluator:
        """Prepare the components in whichever coordinates suit this many rows."""
        return Evaluator(self.components, self.count * (SHARES not in self.encoded), self.order)

    def _tasks(self, evaluator: Evaluator) -> list[tuple[Batch, Link]]:
        return [
            (block, link)
            for batch, link in self.batches
            for block in batch.blocks(max(64, evaluator.block_rows // len(batch.wiring.feeds)))
        ]

    def pieces(self, root: Floats | None = None) -> Iterator[Piece]:
        evaluator, rows = Evaluator(self.components.under(root), 0, self.order), self.levels
        levels = np.setdiff1d(np.append(rows, (self.beside or self).levels), -1)
        for block, link in self._tasks(evaluator):
            section, own = evaluator.section(block, self.encoded), self.components.posterior.own
            values, jacobian = evaluator.linked(section, link)
            loadings = evaluator.loadings(section, jacobian)
            loadings = _separated(loadings, own, rows[block.members[0]], levels)
            parts = (np.split(each, len(block.members)) for each in (values, loadings))
            yield from map(Piece, block.members, *parts, strict=True)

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
            evaluator = self.evaluator()
            parallel_map(work, self._tasks(evaluator), pays=self.count > 20_000)
        return result

    def average(self, evaluator: Evaluator, scale: Scale, shares: Floats) -> tuple[Floats, Floats]:
        """Return the weighted mean of the scaled values, and its loadings (outcomes, normals)."""
        means, loadings = [], []
        for block, link in self._tasks(evaluator):
            section = evaluator.section(block, self.encoded)
            members = len(block.members)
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

    def __init__(self, first: Evaluation, second: Evaluation, scale: Scale) -> None:
        self._sides = (replace(first, beside=second), replace(second, beside=first))
        self._scale = scale
        self.count, self.outcomes = first.count, first.outcomes

    def pieces(self, root: Floats | None = None) -> Iterator[Piece]:
        inverse, slope, _ = self._scale
        for a, b in zip(*(side.pieces(root) for side in self._sides), strict=True):
            loadings = slope(a.values)[:, None] * a.loadings - slope(b.values)[:, None] * b.loadings
            yield Piece(a.rows, inverse(a.values) - inverse(b.values), loadings)

    def compute(self, errors: bool = True) -> Floats:
        """Return the values and their errors; for many rows, without the cost of loadings."""
        first, result = self._sides[0], np.empty((2, self.outcomes, self.count))
        with serial_blas():
            if (evaluator := first.evaluator()).dense:
                return super().compute(errors)
            parallel_map(partial(self._fill, result, evaluator), first._tasks(evaluator))
        return result

    def _fill(self, result: Floats, evaluator: Evaluator, task: tuple[Batch, Link]) -> None:
        (block, link), (inverse, slope, _) = task, self._scale
        left, right = (evaluator.section(block, side.encoded) for side in self._sides)
        (a, of_a), (b, of_b) = (evaluator.linked(each, link) for each in (left, right))
        of_a, of_b = slope(a)[:, None] * of_a, slope(b)[:, None] * of_b
        jacobian = np.concatenate([of_a, -of_b], axis=1)
        variances = evaluator.variances(left.beside(right), jacobian)
        cancelled = variances < _CANCELLED * evaluator.variances(left, of_a)
        if len(lost := np.flatnonzero(cancelled.any(axis=0))):
            left, right = (evaluator.section(block.only(lost), s.encoded) for s in self._sides)
            loadings = evaluator.loadings(left.beside(right), jacobian[..., lost])
            variances[:, lost] = (loadings**2).sum(axis=1)
        block.put(result, np.array([inverse(a) - inverse(b), np.sqrt(variances)]))


@dataclass
class Average(Functional):
    """At each of `count` settings, a weighted sum over rows of values that are mapped by `scale`.

    Attributes
    ----------
    evaluation : callable
        Gives the evaluation of the rows under each setting, at one level of any random effect.
    shares : ndarray of shape (count, rows)
        The rows' weights.
    shown : Scale
        The scale of the sum's own intervals.
    """

    evaluation: Callable[[int], Evaluation]
    scale: Scale
    shares: Floats
    count: int
    outcomes: int
    shown: Scale

    def pieces(self, root: Floats | None = None) -> Iterator[Piece]:
        values, loadings, rows = self._linearise(root)
        own = self.evaluation(0).components.posterior.own
        yield Piece(slice(None), values, _separated(loadings, own, rows, np.setdiff1d(rows, -1)))

    def compute(self, errors: bool = True) -> Floats:
        """Return the values and their errors, for which the levels need not be separated."""
        with serial_blas():
            values, loadings, _ = self._linearise(None)
        return np.array([values, np.linalg.norm(loadings, axis=1)])

    def _linearise(self, root: Floats | None) -> tuple[Floats, Floats, Indices]:
        first, found = self.evaluation(0), []
        evaluator = replace(first, components=first.components.under(root)).evaluator()
        for setting, shares in enumerate(self.shares):
            evaluation = self.evaluation(setting)
            found.append((*evaluation.average(evaluator, self.scale, shares), evaluation.levels[0]))
        means, loadings, rows = (np.stack(each, axis=-1) for each in zip(*found, strict=True))
        values = self.shown.forward(means)
        return values, loadings / self.shown.slope(values)[:, None], rows


def critical_value(alpha: float, df: float) -> float:
    """Return the multiple of a standard error that gives a two-sided interval."""
    check_alpha(alpha)
    return -float(ndtri(alpha / 2) if np.isinf(df) else stdtrit(df, alpha / 2))
