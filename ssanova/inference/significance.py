"""Likelihood-ratio tests that a term, or its curvature, is zero.

In a quadratic approximation, with the other terms' smoothing fixed, the penalised part of a term
is a variance component. Its restricted likelihood ratio is maximised afresh over that variance,
so that the test allows for the tuning, and unpenalised coefficients add their chi-squared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import expm1, log1p, prod
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc, chdtri, comb, fdtrc

from ssanova.arrays import Floats, Indices, times
from ssanova.fitting.layout import Layout, Placed
from ssanova.fitting.passes import Passes
from ssanova.fitting.problem import Problem
from ssanova.fitting.restricted import expand_at_null
from ssanova.fitting.search import Search
from ssanova.fitting.solution import Solution
from ssanova.fitting.stacked.responses import Responses
from ssanova.inference.ratio import DRAWS, MOST_DIRECTIONS, LikelihoodRatio, pvalue, survival
from ssanova.inference.sandwich import Sandwich, symmetric_root
from ssanova.inference.scores import (
    Nulls,
    Standardised,
    absorbed,
    among,
    retune,
    standardise,
    tuned_without,
    without_levels,
)
from ssanova.inference.uncertainty import with_wider_variances


class Test(NamedTuple):
    """A statistic on the chi-squared scale (for a parametric term, Wald's), and its p-value."""

    statistic: Any
    pvalue: Any


NO_TEST = Test(np.nan, np.nan)
FEWEST_CLUSTERS = 10  # for the test of a smooth
_LOOKS = 1.5, 3.3  # what an order and a length count for, as simulation shows


@dataclass(frozen=True)
class Tester:
    """Tests on one solution, or on a stack of them.

    Attributes
    ----------
    scale : float
        The dispersion.
    df : float
        Its degrees of freedom; infinite if it is known.
    passes : Passes or None
        If given, smooths are tested on the quadratic at their null fit. That of the full fit
        understates an effect so strong that it takes the information away.
    sandwich : Sandwich or None
        If given, the variance of the scores.
    search : Search or None
        If given, the other terms are tuned again for each test of a smooth.
    """

    solution: Solution
    scale: Any
    df: Any
    passes: Passes | Responses | None = None
    sandwich: Sandwich | None = None
    search: Search | None = None

    def test(
        self, blocks: Sequence[Placed], with_pvalue: bool = True, nulls: Nulls | None = None
    ) -> Test:
        """Test that all of these blocks are zero."""
        nulls = {} if nulls is None else nulls
        statistic, chance = self._at_chosen_settings(blocks, with_pvalue, nulls)
        # Choosing an order or a length is like taking the best of several tests (Šidák's rule).
        dials = {m: m.dial for placed in blocks for m in placed.block.term.marginals if m.dial}
        looks = prod(_LOOKS[dial.limits is not None] for dial in dials.values())
        adjustable = dials and 0 < chance < 1
        return Test(statistic, -expm1(looks * log1p(-chance)) if adjustable else chance)

    def test_term(self, blocks: Sequence[Placed]) -> tuple[Any, Any, Any]:
        """Return a term's statistic and p-value, and the p-value of its curvature."""
        curved = [placed for placed in blocks if placed.block.subspace.curved]
        if any(p.truncated and not p.curved for b in blocks for p in b.block.subspace.parts):
            curved = []  # the straight lines are not a subspace of their own
        nulls: Nulls = {}
        whole = self.test(blocks, nulls=nulls)
        if not curved:
            return *whole, np.nan
        same = len(curved) == len(blocks) or whole is NO_TEST
        return *whole, (whole if same else self.test(curved, nulls=nulls)).pvalue

    def _at_chosen_settings(
        self, blocks: Sequence[Placed], with_pvalue: bool, nulls: Nulls
    ) -> Test:
        penalised = [placed for placed in blocks if placed.block.subspace.penalised]
        columns = _columns(self.solution.layout, blocks)
        if len(columns) == 0:
            return NO_TEST
        solution = self.solution
        if not solution.layout.dense_blocks[among(solution, penalised)].all():
            return self._variances(penalised) if len(penalised) == len(blocks) else NO_TEST
        if penalised and self.passes:
            solution = expand_at_null(self.passes, solution, columns)
        has_free = len(penalised) < len(blocks)
        if search := self.search:
            if penalised and not self.sandwich:
                search, solution, blocks = without_levels(search, solution, blocks)
                penalised = [placed for placed in blocks if placed.block.subspace.penalised]
                columns = _columns(solution.layout, blocks)
            if penalised:
                solution = retune(search, solution, penalised, has_free, nulls)
        # Wider variances must not pass for less noise, so the dispersion is judged before them.
        penalty = (solution.penalised_deviance - self.solution.deviance) / self.scale
        if search and not (self.sandwich or any(placed.block.term.groups for placed in blocks)):
            solution = with_wider_variances(solution, search)
        form = standardise(solution, columns, penalised)
        normals = (form.normals.T / np.sqrt(self.scale)).T
        if penalised and self.passes:
            shortfall = _overconfidence(self.passes.problem, self.solution)
            normals.T[form.penalised :] *= np.sqrt(1 - shortfall)
        if self.sandwich:
            return self._robust(solution, form, normals, columns, self.sandwich)
        head, tail = np.split(normals, [form.penalised], axis=-1)
        wald, free = np.vecdot(tail, tail), tail.shape[-1]
        if not penalised:
            return Test(wald, _wald_pvalue(wald, free, self.df))
        squares = times(form.axes.mT, head) ** 2
        regained = 0 * squares if has_free else squares * absorbed(solution, form, columns)
        total = dof = np.inf
        if np.isfinite(self.df).all():
            # Under the null hypothesis, what the penalised part explained is noise as well.
            dof = float(np.max(self.df + self.solution.edf)) - solution.layout.free_count
            total = self.df + penalty + np.vecdot(head, head) + regained.sum(axis=-1)
            wald = _on_chi_squared_scale(wald * dof / total, free, dof)
        statistic = wald + LikelihoodRatio(form.spectrum, dof).observed(squares + regained, total)
        return Test(
            statistic, pvalue(form.spectrum, dof, free, statistic) if with_pvalue else np.nan
        )

    def _variances(self, blocks: Sequence[Placed]) -> Test:
        """Test variance components that have many levels, by the large-sample likelihood ratio.

        Each is estimated at zero half of the time, which gives a mixture of chi-squareds.
        """
        if self.search is None:
            return NO_TEST
        solution, tuned = self.solution, self.search.bounds.movable[among(self.solution, blocks)]
        start = self.search.at(solution.quadratic, solution.rho)
        null = tuned_without(self.search, solution, blocks)[1]
        if not (start and null and tuned.all()):
            return NO_TEST
        statistic = max(null.score - self.search.descend(start, 0.01, 10)[0].score, 0.0)
        counts = np.arange(1, len(blocks) + 1)
        tail = comb(len(blocks), counts) @ chdtrc(counts, statistic) / 2 ** len(blocks)
        return Test(statistic, float(tail) if statistic > 0.01 else 1.0)

    def _robust(
        self,
        solution: Solution,
        form: Standardised,
        normals: Floats,
        columns: Indices,
        sandwich: Sandwich,
    ) -> Test:
        """Refer the statistic to its distribution under the estimated variance of the scores."""
        root, prior = solution.factorisation.root, solution.penalty * self.scale
        prior[columns] = 0
        dense, reach = root[solution.layout.kept], form.reach
        meat = dense.T @ sandwich.score_variance @ dense if form.penalised else sandwich.meat
        variance = reach @ (meat + root.T @ (prior[:, None] * root)) @ reach.T / self.scale
        groups, free = sandwich.clusters, len(normals) - form.penalised
        if not form.penalised:
            if free >= groups - 1:
                return NO_TEST
            wald = float(normals @ np.linalg.lstsq(variance, normals)[0])
            # Hotelling's distribution allows for the variance having been estimated.
            return Test(
                wald, _wald_pvalue(wald * (groups - free) / (groups - 1), free, groups - free)
            )
        if groups < FEWEST_CLUSTERS:
            return NO_TEST
        rng = np.random.default_rng(0)
        count = min(len(form.spectrum), MOST_DIRECTIONS)
        scores = block_diag(form.axes[:, :count], np.eye(free))
        scores *= np.copysign(1, normals @ scores)  # or arbitrary signs would change the draws
        spread = symmetric_root(scores.T @ variance @ scores)
        draws = rng.standard_normal((DRAWS, count + free)) @ spread
        draws /= np.sqrt(rng.chisquare(groups - 1, (DRAWS, 1)) / (groups - 1))
        draws = np.vstack([normals @ scores, draws])
        # Dividing by each direction's own design effect keeps noisy ones from drowning the rest.
        head, tail = draws[:, :count], draws[:, count:]
        head, tail = (
            part**2 / np.maximum(np.mean(part[1:] ** 2, axis=0), 1e-12) for part in (head, tail)
        )
        ratio = LikelihoodRatio(form.spectrum[:count], np.inf)
        statistics = ratio.of(head, np.ones(1)) + tail.sum(axis=1)
        return Test(float(statistics[0]), survival(np.sort(statistics[1:]), 0, statistics[0]))


def refits_nulls(problem: Problem, solution: Solution) -> bool:
    """Tell whether tests need passes. With much information the fit's quadratic is as good."""
    scant = problem.observations <= 20_000 or solution.quadratic.totals.max() < 500
    return bool(scant and not problem.family.has_scale)


def tested_terms(layout: Layout) -> dict[str, list[Placed]]:
    """Return the blocks of each term that several functions share, then those of each one's own."""
    blocks = [p for p in layout.blocks if p.block.term.marginals]
    groups = dict[str, list[Placed]]()
    for placed in blocks:
        if sum(p.block is placed.block for p in blocks) > 1:
            groups.setdefault(placed.block.term.label, []).append(placed)
    for placed in blocks:
        groups.setdefault(placed.term_label, []).append(placed)
    return groups


def _columns(layout: Layout, blocks: Sequence[Placed]) -> Indices:
    """List the coefficients that the hypothesis sets to zero, the penalised ones first."""
    ordered = sorted(blocks, key=lambda placed: not placed.block.subspace.penalised)
    columns = np.concatenate([np.arange(p.columns.start, p.columns.stop) for p in ordered])
    columns = columns[~layout.pinned[columns]]
    if layout.symmetric and len({placed.function for placed in blocks}) == len(layout.spans):
        # The last function's free coefficients are minus the sum of the others'.
        columns = columns[~layout.free[columns] | (columns < layout.spans[-1].start)]
    return columns


def _overconfidence(problem: Problem, solution: Solution) -> Any:
    """Return the share by which fitted probabilities understate the variance: the mean leverage.

    It matters for the free coefficients only. A penalised direction rests on few rows, and the
    light tails of their bounded scores make up for it.
    """
    if not problem.family.bounded:
        return 0.0
    functions = (
        sum(not each.constant for each in problem.family.functions) - problem.family.symmetric
    )
    return np.minimum(
        solution.edf / (functions * float(problem.precision @ problem.frequency)), 0.5
    )


def _wald_pvalue(wald: Any, free: int, df: Any) -> Any:
    return chdtrc(free, wald) if np.isinf(df).all() else fdtrc(free, df, wald / free)


def _on_chi_squared_scale(wald: Any, free: int, df: float) -> Any:
    if not free:
        return wald
    chance = _wald_pvalue(wald, free, df)
    return np.where(chance > 1e-300, chdtri(free, chance), wald)[()]
