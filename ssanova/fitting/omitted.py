"""What the features that a design leaves out would add, and how that is made up for."""

from math import prod

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.design.design import Block, Design, largest_products
from ssanova.design.variables import SHARES
from ssanova.fitting.layout import Placed
from ssanova.fitting.problem import Problem
from ssanova.fitting.solution import Solution
from ssanova.kernels import SectionSpace
from ssanova.kernels.sections import SectionBasis


def omitted_variance(solution: Solution) -> Floats:
    """Return the variance to add to each coefficient, at unit dispersion, for features left out.

    A rough term has a long tail of features that barely move the fit, and yet widen its intervals.
    Those of middling detail stand in for them; the finest peak at the knots, where none is missing.
    """
    layout, added = solution.layout, np.zeros(solution.layout.size)
    for placed, rho in zip(layout.penalised, solution.rho, strict=True):
        block, design = placed.block, layout.designs[placed.function]
        kept, rank = block.variances, len(block.variances)
        if (
            block.term.rough
            and not is_whole(design, block)
            and completed_axis(design, block) is None
        ):
            missing = max(candidates(design, block)[1].sum() - kept.sum(), 0)
            middle = slice(rank // 6, rank // 2 + 1)
            added[placed.columns][middle] = missing / kept[middle].sum() * np.exp(-rho)
    return added


def completed_axis(design: Design, block: Block) -> int | None:
    """Find the kernel whose own variance tells what a block leaves out, if one does."""
    term, axes = block.term, [k for k, part in enumerate(block.subspace.parts) if part.truncated]
    if (
        term.groups
        or sum(any(p.truncated for p in m.parts) for m in term.marginals) != 1
        or not axes
    ):
        return None
    space, bases = term.marginals[axes[0]], design.term_of(term).bases
    own = len(bases) == len(term.marginals) and isinstance(bases[axes[0]], SectionBasis)
    return axes[0] if own and isinstance(space, SectionSpace) and not space.capped else None


def is_refined(design: Design, block: Block, problem: Problem) -> bool:
    """Tell whether a block is a kernel's main effect, whose faint features one step recovers."""
    alone = len(block.term.marginals) == 1 and completed_axis(design, block) is not None
    return alone and not is_whole(design, block) and SHARES not in problem.encoded


def omitted_edf(solution: Solution, placed: Placed) -> float:
    """Return the degrees of freedom that the features left out of a block would take."""
    design, block = solution.layout.designs[placed.function], placed.block
    pivot = solution.penalty[placed.columns.start] / solution.quadratic.totals[placed.function]
    left = candidates(design, block)[1][len(block.variances) :]
    return float((left / (left + pivot)).sum())


def is_whole(design: Design, block: Block) -> bool:
    """Tell whether a block has all the features that it is to have."""
    return block.term in design.given or len(block.variances) == block.subspace.dimension


def random_axes(block: Block) -> tuple[int, ...]:
    """List which of a block's marginals are random effects."""
    return tuple(axis for axis, marginal in enumerate(block.term.marginals) if marginal.random)


def level_count(block: Block) -> int:
    """Return the number of random levels, which all have the same features."""
    return prod(block.subspace.parts[axis].dimension for axis in random_axes(block))


def candidates(design: Design, block: Block) -> tuple[Indices, Floats]:
    """List one random level's features in order, well beyond those that the bases hold."""
    bases = design.term_of(block.term).bases
    reach = 16 if sum(part.truncated for part in block.subspace.parts) == 1 else 2
    spectra = [
        basis.spectrum(part, 1 if marginal.random else reach * len(basis.variances))
        for marginal, basis, part in zip(
            block.term.marginals, bases, block.subspace.parts, strict=True
        )
    ]
    return largest_products(spectra, 40 * len(block.variances))
