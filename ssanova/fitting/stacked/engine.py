"""Fit a stack of responses, each on the first of a few nested designs that is large enough."""

from collections.abc import Iterator
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, Indices, Mask
from ssanova.design.design import Design
from ssanova.design.variables import SHARES
from ssanova.fitting.conditioning import fragile_designs
from ssanova.fitting.criteria import REML
from ssanova.fitting.engine import is_direct, starting_designs
from ssanova.fitting.growth import hidden_gain, omission_losses
from ssanova.fitting.layout import Layout
from ssanova.fitting.outer import knobs_of
from ssanova.fitting.passes import Passes
from ssanova.fitting.problem import Problem, Tuning
from ssanova.fitting.search import find_bounds, starting_rho
from ssanova.fitting.solution import Solution
from ssanova.fitting.stacked.newton import minimise
from ssanova.fitting.stacked.responses import Features, Responses, taken
from ssanova.fitting.stacked.search import StackSearch

_GROWTH, _RUNGS, _AMPLE = 1.6, 5, 12
_MOST_COLUMNS = 120  # beyond this, one fit at a time is as fast
_MOST_NUMBERS = 20_000_000  # in the rows' features or their products
_STACK_NUMBERS = 1_000_000  # in one array of a stack


class Stack(NamedTuple):
    """The solutions of some responses, whose numbers are `members`, and their dispersions."""

    members: Indices
    responses: Responses
    search: StackSearch
    solution: Solution
    scale: Floats


class Ladder:
    """Designs of growing rank, all with the leading features of one that is `ample`."""

    def __init__(self, problem: Problem, tuning: Tuning) -> None:
        self.problem, self.tuning, self._first = problem, tuning, starting_designs(problem)

    def _features(self, factor: float) -> Features:
        designs = [self._widened(design, factor) for design in self._first]
        return Features(self.problem, Layout(self.problem.family, designs))

    def _widened(self, design: Design, factor: float) -> Design:
        sizes = {
            term: tuple(m.size_for(4 * n) for m, n in zip(term.marginals, own, strict=True))
            for term, own in design.sizes.items()
        }
        ranks = {label: ceil(factor * rank) for label, rank in design.ranks.items()}
        return Design(list(sizes), sizes, ranks)

    @cached_property
    def ample(self) -> Features:
        """The design whose further features show whether a smaller one is enough."""
        return self._features(_AMPLE)

    @cached_property
    def rungs(self) -> list[Features]:
        """The designs that are small enough to be stacked; none if the model is not plain."""
        problem, rungs = self.problem, list[Features]()
        if not self._is_plain():
            return rungs
        for features in (self._features(_GROWTH**rung) for rung in range(_RUNGS)):
            size = features.layout.size
            held = problem.rows * size * (_AMPLE if problem.family.quadratic else size)
            if size > _MOST_COLUMNS or held > _MOST_NUMBERS:
                break
            rungs += [features] if not rungs or size > rungs[-1].layout.size else []
        return rungs

    def _is_plain(self) -> bool:
        problem, tuning = self.problem, self.tuning
        terms = [term for each in problem.specifications for term in each.terms]
        if (
            not problem.family.stacks
            or tuning.method not in ("reml", "gml")
            or tuning.basis
            or is_direct(problem, tuning)
            or problem.independent is not problem
            or SHARES in problem.encoded
            or knobs_of(problem)
            or any(term.rough for term in terms)
            or any(design.nesting for design in self._first)
        ):
            return False
        passes = Passes(problem, layout := Layout(problem.family, self._first))
        roomy = problem.observations > layout.free_count + 4
        return roomy and not fragile_designs(layout, passes.quadratic(passes.start))

    @property
    def stack_size(self) -> int:
        """How many responses to take at once."""
        return max(_STACK_NUMBERS // max(self.rungs[0].layout.size ** 2, 4 * self.problem.rows), 8)

    def fit(self, y: Floats, constants: Floats) -> Iterator[Stack]:
        """Yield the ordinary fits, design by design. The other responses must be fitted alone."""
        members, rho, centre = np.arange(len(y)), None, None
        for number, features in enumerate(self.rungs):
            responses = Responses(features, y[members], constants[members])
            if centre is not None:
                centre = _embedded(centre, self.rungs[number - 1].layout, features.layout)
            search, solution, usual = self._solve(responses, centre, rho)
            scale, short = self._inspect(responses, solution)
            if (kept := usual & ~short).any():
                own = search[kept].at(taken(solution.quadratic, kept), solution.rho[kept]).solution
                yield Stack(members[kept], responses[kept], search[kept], own, scale[kept])
            if not (again := usual & short).any():
                return
            members, rho, centre = members[again], solution.rho[again], solution.coefficients[again]

    def _solve(
        self, responses: Responses, centre: Floats | None, rho: Floats | None
    ) -> tuple[StackSearch, Solution, Mask]:
        """Return the solutions, and mark those that a single fit would reach with no remark."""
        problem, tuning, layout = self.problem, self.tuning, responses.layout
        first = responses.quadratic(responses.start if centre is None else centre)
        reml = REML(problem.observations, layout.free_count, tuning.df_cost, tuning.scale)
        search = StackSearch(layout, reml, find_bounds(layout, first, tuning.fixed))
        rho = starting_rho(layout, first) if rho is None else rho
        quadratic, rho, usual = minimise(responses, search, first, rho)
        solution = search.at(quadratic, rho).solution
        usual &= solution.edf < min(search.most_edf, problem.observations) - 1
        usual &= solution.deviance > 1e-4 * quadratic.deviance  # or its digits are lost
        usual &= (quadratic.mistakes > 0) | (not problem.family.bounded)
        floored = (rho < search.bounds.lower + 0.1) & search.bounds.movable
        return search, solution, usual & ~floored.any(axis=1)

    def _inspect(self, responses: Responses, solution: Solution) -> tuple[Floats, Mask]:
        """Return the dispersions, and mark the fits that the features left out would change."""
        found, weights = responses.derivatives(solution.coefficients), self.ample.weights
        score = found.score[0] * weights
        information = found.information[0, 0] * weights
        rows, layout = self.problem.observations, responses.layout
        pearson = (score**2 / information).sum(axis=1) / (rows - solution.edf)
        scale = np.full(len(score), self.tuning.scale) if self.tuning.scale else pearson
        short = np.zeros(len(score), dtype=bool)
        for placed, whole in zip(layout.penalised, self.ample.layout.penalised, strict=True):
            if (rank := len(placed.block.variances)) == len(whole.block.variances):
                continue
            features, term = self.ample.matrices[0][whole.columns].T, placed.block.term
            energy = (score @ features) ** 2 / (information @ features**2 * scale[:, None])
            held = solution.quadratic.totals[:, :1] * whole.block.variances
            shares = held / (held + solution.penalty[:, [placed.columns.start]])
            edf = solution.column_edf[:, layout.designs[0].term_of(term).columns].sum(axis=1)
            losses = omission_losses(term, shares, energy, edf[:, None], rows)
            short |= (losses[..., rank:].sum(axis=-1) > 1).any(axis=0)
            short |= (hidden_gain(shares, energy, rank) > 0).any(axis=-1)
        return scale, short


def _embedded(coefficients: Floats, small: Layout, large: Layout) -> Floats:
    """Pad each block's coefficients with zeros."""
    padded = np.zeros((len(coefficients), large.size))
    for old, new in zip(small.blocks, large.blocks, strict=True):
        padded[:, new.columns][:, : len(old.block.variances)] = coefficients[:, old.columns]
    return padded
