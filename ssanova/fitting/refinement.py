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
from ssanova.design.design import Design, TermDesign
from ssanova.design.terms import Term
from ssanova.fitting.engine import Fit, Refined
from ssanova.fitting.growth import is_refined
from ssanova.fitting.layout import Placed, lay_out
from ssanova.fitting.newton import Status
from ssanova.fitting.passes import Chunk, Passes
from ssanova.fitting.residuals import Residuals
from ssanova.kernels import Basis, SectionSpace
from ssanova.kernels.remainder import WAVES, Remainder, find_remainder
from ssanova.kernels.sections import SectionBasis

# The share of the left-out prior variance that the posterior keeps, as dense solutions show.
_UNEXPLAINED = 0.7


def refine(fit: Fit) -> Fit:
    """Take the step for every main effect of a kernel that the design holds only in part."""
    passes, fit = fit.passes, replace(fit, passes=None)
    solution, layout = fit.solution, fit.solution.layout
    partial = [
        p for p in layout.penalised if is_refined(layout.designs[p.function], p.block, fit.problem)
    ]
    if not (partial and passes and fit.status is Status.CONVERGED) or fit.exact:
        return fit
    scores = _scores(fit)
    found = {p: rest for p in partial if (rest := _remainder(fit, p, scores[p.function]))}
    if not found:
        return fit
    norms = np.array([rest.norm for rest in found.values()])
    weights = norms / solution.penalty[[placed.columns.start for placed in found]]
    direction = np.zeros_like(scores)
    for (placed, rest), weight in zip(found.items(), weights, strict=True):
        direction[placed.function] += weight * rest.feature
    pull, curvature = _along(passes, fit.residuals.functions, direction)
    response = solution.factorisation.solve(pull)
    length = (scores * direction).sum() / (curvature + weights @ norms - pull @ response)
    working = solution.coefficients - length * response
    functions = passes.functions(working) + length * direction
    refined = _extended(fit, found, layout.restore(working), length * weights)
    return replace(
        fit, residuals=Residuals(functions, _deviance(fit, functions), {}), refined=refined
    )


def _remainder(fit: Fit, placed: Placed, scores: Floats) -> Remainder | None:
    term = fit.solution.layout.designs[placed.function].term_of(placed.block.term)
    space, basis = cast(SectionSpace, term.term.marginals[0]), cast(SectionBasis, term.bases[0])
    values = [fit.problem.encoded[name] for name in space.variables]
    return find_remainder(space, basis, len(placed.block.variances), values, scores)


def _scores(fit: Fit) -> Floats:
    """Return the weighted score of each function at each row."""
    problem, functions = fit.problem, fit.residuals.functions
    scores = np.zeros_like(functions)
    for block in problem.blocks(problem.rows):
        units, (feeds, slots, _) = problem.units(block), block.wiring
        found = units.family.derivatives(units.y, block.gather(functions)).score * units.weights
        for feed, slot, values in zip(feeds, slots, found, strict=True):
            scores[feed, block.members[slot]] += values
    return scores


def _deviance(fit: Fit, functions: Floats) -> float:
    pairs = ((fit.problem.units(block), block) for block in fit.problem.blocks(fit.problem.rows))
    return sum(
        float(units.family.derivatives(units.y, block.gather(functions)).deviance @ units.weights)
        for units, block in pairs
    )


def _along(passes: Passes, functions: Floats, direction: Floats) -> tuple[Floats, float]:
    """Return the information between a direction and each feature, and its own."""

    def work(chunks: Iterator[Chunk]) -> tuple[Floats, float]:
        sums, own = [np.zeros(each.size) for each in passes.coordinates], 0.0
        for chunk in chunks:
            section, move = chunk.section, chunk.section.batch.gather(direction)
            information = chunk.derivatives(section.batch.gather(functions)).information
            pulls = np.einsum("jki,ki->ji", information, move) * chunk.units.weights
            own += float((pulls * move).sum())
            for feed, rows, pull in zip(section.feeds, section.rows, pulls, strict=True):
                rows.add_sums(sums[feed], pull)
        return passes.contract(sums), own

    pulls, owns = zip(*passes.map(work), strict=True)
    return np.sum(pulls, axis=0), sum(owns)


def _extended(
    fit: Fit, found: Mapping[Placed, Remainder], coefficients: Floats, added: Floats
) -> Refined:
    """Lay the new features out, at the ends of their blocks."""
    layout, designs, conditioners = fit.solution.layout, [], {}
    for function, design in enumerate(layout.designs):
        own = {p.block.term: rest.basis for p, rest in found.items() if p.function == function}
        designs.append(Design.of((_completed(t, own) for t in design.terms), design.nesting))
        if conditioner := layout.conditioners.get(design):
            stops = [design.term_of(term).columns.stop for term in own]
            conditioners[designs[-1]] = conditioner.with_columns(stops * (1 + WAVES))
    ends = np.array([placed.columns.stop for placed in found])
    places, first = ends.repeat(1 + WAVES), np.eye(1, 1 + WAVES)
    variances = np.outer(_UNEXPLAINED / fit.solution.penalty[ends - 1], 1 - first)
    return Refined(
        lay_out(fit.problem.family, designs, conditioners),
        np.insert(coefficients, places, np.outer(added, first).ravel()),
        np.insert(0 * coefficients, places, variances.ravel()),
        places,
    )


def _completed(term: TermDesign, bases: Mapping[Term, Basis]) -> TermDesign:
    if term.term not in bases:
        return term
    basis, (*others, last) = bases[term.term], term.blocks
    index = np.arange(last.index[0, 0], len(basis.variances))
    columns = slice(last.columns.start, last.columns.start + len(index))
    grown = replace(last, columns=columns, index=index[None], variances=basis.variances[index])
    return TermDesign(term.term, (basis,), (*others, grown))
