"""Recover, in one more feature, what a kernel's many faint features would add to the fit.

By the representer theorem the exact fit is the kernel times the residuals, over lambda. Features
that each take a small share of a degree of freedom barely change those residuals, so the part of
that product outside the design is nearly their whole effect. One Newton step along it, with the
other coefficients free to move, leaves a few per cent. Tuning and tests do not see the step.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.design import Block, Design, TermDesign
from ssanova.fitting.fit import Fit, Refined
from ssanova.fitting.layout import Placed, lay_out
from ssanova.fitting.newton import Status
from ssanova.fitting.omitted import completed_axis, is_refined
from ssanova.fitting.passes import Chunk, Passes
from ssanova.fitting.problem import ByRow, Problem, on
from ssanova.fitting.residuals import Residuals
from ssanova.kernels import Basis, SectionSpace
from ssanova.kernels.remainder import STAND_INS, Remainder, at_nodes, find_remainder
from ssanova.kernels.sections import SectionBasis


def refine(fit: Fit) -> Fit:
    """Complete each kernel's basis, and take the step for those of main effects."""
    passes, fit = fit.passes, replace(fit, passes=None)
    solution, layout = fit.solution, fit.solution.layout
    axes = {p: completed_axis(layout.designs[p.function], p.block) for p in layout.penalised}
    partial = {placed: axis for placed, axis in axes.items() if axis is not None}
    if not (partial and passes and fit.status is Status.CONVERGED) or fit.exact:
        return fit
    problem, functions, working = fit.problem, fit.residuals.functions, solution.coefficients
    found = _remainders(fit, partial)
    norms = np.array([rest.norm for rest in found.values()])
    weights = steps = norms / solution.penalty[[placed.columns.start for placed in found]]
    if norms.any():
        direction = problem.by_row(lambda part: _direction(part, found, steps))
        pull, slope, curvature = _along(passes, functions, direction)
        response = solution.factorisation.solve(pull)
        length = slope / (curvature + weights @ norms - pull @ response)
        working = working - length * response
        weights = length * weights
        within = passes.functions(working)
        moved = problem.by_row(lambda part: on(within, part) + length * on(direction, part))
        deviance = problem.total(lambda part: _deviance(part, on(moved, part)))
        fit = replace(fit, residuals=Residuals(moved, deviance, {}))
    bases = {placed: (partial[placed], rest.basis) for placed, rest in found.items()}
    return replace(fit, refined=_extended(fit, bases, layout.restore(working), weights))


def _remainders(fit: Fit, axes: Mapping[Placed, int]) -> dict[Placed, Remainder]:
    problem, designs, functions = fit.problem, fit.solution.layout.designs, fit.residuals.functions
    spaces = {p: cast(SectionSpace, p.block.term.marginals[axis]) for p, axis in axes.items()}
    refined = [p for p in axes if is_refined(designs[p.function], p.block, problem)]

    def pooled_scores(part: Problem) -> list[Floats]:
        scores = _scores(part, on(functions, part))
        return [at_nodes(spaces[p], part.encoded, scores[p.function]) for p in refined]

    pooled = dict(zip(refined, problem.total(pooled_scores) if refined else [], strict=True))
    return {
        placed: find_remainder(
            spaces[placed],
            cast(SectionBasis, designs[placed.function].term_of(placed.block.term).bases[axis]),
            int(np.ptp(placed.block.index[axis])) + 1,
            pooled.get(placed, 0 * spaces[placed].shares),
        )
        for placed, axis in axes.items()
    }


def _direction(part: Problem, found: Mapping[Placed, Remainder], weights: Floats) -> Floats:
    """Return each function's weighted sum of the new features, at each row."""
    direction = np.zeros((len(part.family.functions), part.rows))
    for (placed, rest), weight in zip(found.items(), weights, strict=True):
        if weight:
            values = [part.encoded[name] for name in placed.block.term.variables]
            direction[placed.function] += weight * rest.feature(values)
    return direction


def _scores(part: Problem, functions: Floats) -> Floats:
    """Return the weighted score of each function at each row."""
    scores = np.zeros_like(functions)
    for block in part.blocks(part.rows):
        units, (feeds, slots, _) = part.units(block), block.wiring
        found = units.family.derivatives(units.y, block.gather(functions)).score * units.weights
        for feed, slot, values in zip(feeds, slots, found, strict=True):
            scores[feed, block.members[slot]] += values
    return scores


def _deviance(part: Problem, functions: Floats) -> float:
    pairs = ((part.units(block), block) for block in part.blocks(part.rows))
    return sum(
        float(units.family.derivatives(units.y, block.gather(functions)).deviance @ units.weights)
        for units, block in pairs
    )


def _along(passes: Passes, functions: ByRow, direction: ByRow) -> tuple[Floats, float, float]:
    """Return the information between a direction and each feature, its score, and its own."""

    def work(chunks: Iterator[Chunk], at: Floats, along: Floats) -> tuple[Floats, float, float]:
        sums, slope, own = [np.zeros(each.size) for each in passes.coordinates], 0.0, 0.0
        for chunk in chunks:
            section, move = chunk.section, chunk.section.batch.gather(along)
            found = chunk.derivatives(section.batch.gather(at))
            pulls = np.einsum("jki,ki->ji", found.information, move) * chunk.units.weights
            slope += float((found.score * move).sum(axis=0) @ chunk.units.weights)
            own += float((pulls * move).sum())
            for feed, rows, pull in zip(section.feeds, section.rows, pulls, strict=True):
                rows.add_sums(sums[feed], pull)
        return passes.contract(sums), slope, own

    return passes.total(work, functions, direction)


def _extended(
    fit: Fit, bases: Mapping[Placed, tuple[int, Basis]], coefficients: Floats, steps: Floats
) -> Refined:
    """Lay the new features out, at the ends of their blocks."""
    layout, designs, conditioners = fit.solution.layout, [], {}
    grown = {placed: _completed(placed.block, *pair) for placed, pair in bases.items()}
    counts = {
        placed: len(grown[placed].variances) - len(placed.block.variances) for placed in grown
    }
    for function, design in enumerate(layout.designs):
        own = {placed.block.term: placed for placed in bases if placed.function == function}
        terms = []
        for term in design.terms:
            if placed := own.get(term.term):
                axis, basis = bases[placed]
                replaced = (*term.bases[:axis], basis, *term.bases[axis + 1 :])
                term = TermDesign(term.term, replaced, (*term.blocks[:-1], grown[placed]))
            terms.append(term)
        designs.append(Design.of(terms, design.nesting))
        if conditioner := layout.conditioners.get(design):
            stops = [p.block.columns.stop for p in own.values() for _ in range(counts[p])]
            conditioners[designs[-1]] = conditioner.with_columns(stops)
    sizes = np.array(list(counts.values()))
    places = np.repeat([placed.columns.stop for placed in bases], sizes)
    added = np.zeros(len(places))
    added[sizes.cumsum() - sizes] = steps
    return Refined(
        lay_out(fit.problem.family, designs, conditioners),
        np.insert(coefficients, places, added),
        np.insert(0 * coefficients, places, 1 / fit.solution.penalty[places - 1]),
        places,
    )


def _completed(block: Block, axis: int, basis: Basis) -> Block:
    """Add to a block the products of each new feature with those of the other marginals."""
    others = block.index[:, block.index[axis] == block.index[axis, 0]]
    index = np.tile(others, 1 + STAND_INS)
    index[axis] = np.arange(len(basis.variances))[-1 - STAND_INS :].repeat(others.shape[1])
    return replace(
        block,
        columns=slice(block.columns.start, block.columns.stop + index.shape[1]),
        index=np.hstack([block.index, index]),
        variances=np.append(block.variances, basis.variances[index[axis]]),
    )
