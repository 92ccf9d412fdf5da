"""Enlarge each subspace until the features left out would change nothing visible."""

import sys
from collections.abc import Mapping
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.design.design import Block, Design, largest_products, size_excess
from ssanova.design.terms import Term
from ssanova.design.variables import SHARES
from ssanova.fitting.layout import Placed
from ssanova.fitting.problem import Problem
from ssanova.fitting.solution import Solution
from ssanova.kernels import SectionSpace
from ssanova.kernels.sections import SectionBasis

# What the features left out may add to a term's variance and squared bias, as shares of the former.
_ALLOWED = np.array([[0.013], [0.012**2]])
_ALLOWED_IF_ROUGH = np.array([[0.12], [0.014**2]])  # `omitted_variance` makes up for the first
_ISOLATION = 20
_HEADROOM = 1.15
_MOST_GROWTH = 4
_MOST_RANK = 2000
_PER_REGION = 5
_FAINT, _CHEAP_RANK = 0.05, 130  # a feature's edf, and a rank, past which `refine` can take over


class Growth(NamedTuple):
    """The next design of each function, and the terms that wanted more than they may have."""

    designs: list[Design]
    stunted: list[str]


def grow(
    solution: Solution,
    spectra: Mapping[tuple[int, Term], Floats],
    dispersion: float,
    problem: Problem,
) -> Growth:
    """Return designs that are large enough; one that already is comes back unchanged."""
    layout, rows = solution.layout, problem.observations
    # Averages say nothing of what is much finer than their regions, however precise they are.
    resolved = _PER_REGION * problem.rows if SHARES in problem.encoded else sys.maxsize
    ranks = {design: dict(design.ranks) for design in layout.designs}
    sizes = {design: dict(design.sizes) for design in layout.designs}
    term_edf: dict[tuple[int, Term], float] = {}
    for placed in layout.blocks:
        key = placed.function, placed.block.term
        term_edf[key] = term_edf.get(key, 0) + float(solution.column_edf[placed.columns].sum())
    wanting: dict[str, bool] = {}
    for placed, rho in zip(layout.penalised, solution.rho, strict=True):
        block, design = placed.block, layout.designs[placed.function]
        key, copies = (placed.function, block.term), _copies(block)
        if _is_whole(design, block):
            continue
        (index, variances), rank = _candidates(design, block), len(block.variances) // copies
        information = solution.quadratic.totals[placed.function] * variances
        energy = _energy(spectra.get(key), block, index) / dispersion
        # Counts can be more variable than their family allows, and that is no hidden signal.
        noise = max(1.0, spectra[key].mean() / dispersion) if key in spectra else 1.0
        shares = information / (information + np.exp(rho))
        losses = _losses(shares, energy, term_edf[key], rows) * copies
        losses /= _ALLOWED_IF_ROUGH if block.term.rough else _ALLOWED
        hidden = _hidden(shares, energy / noise, rank)
        if any(marginal.breadth > 1 for marginal in block.term.marginals):
            hidden = max(hidden, _diffuse(energy / noise, rank))
        enough = _enough(losses)
        if is_refined(design, block, problem):
            visible = max(_enough(losses[:1] / 4), int(np.count_nonzero(shares > _FAINT)))
            enough = min(enough, max(visible, _CHEAP_RANK))
        needed = max(min(enough, _MOST_GROWTH * rank), hidden)
        needed = needed if needed < resolved else max(resolved, rank)
        if needed > rank:
            wanting[block.term.label] = True
            label, most = block.subspace.label, min(_MOST_RANK * copies, block.subspace.dimension)
            wanted = min(ceil(_HEADROOM * needed) * copies, most)
            ranks[design][label] = max(ranks[design][label], wanted)
        reach = index[:, :needed].max(axis=1) + 1
        if len(index) > 1 and needed <= max(rank, _enough(losses)):
            # The last features along one axis of a product are too few to matter.
            along = ([np.bincount(axis, 4 * each) for each in losses] for axis in index)
            reach = np.minimum(reach, [_enough(np.array(each)) for each in along])
        _reach(sizes[design], block.term, reach)
    grown = {design: _rebuild(design, sizes[design], ranks[design]) for design in ranks}
    designs = [grown[design] for design in layout.designs]
    dense, total = (
        sum(each) for each in zip(*((d.kept.size, d.size) for d in designs), strict=True)
    )
    if designs == layout.designs or size_excess(dense, total - dense, designs[0].nesting):
        return Growth(layout.designs, list(wanting))
    return Growth(designs, [])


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
            and not _is_whole(design, block)
            and completed_axis(design, block) is None
        ):
            missing = max(_candidates(design, block)[1].sum() - kept.sum(), 0)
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
    return alone and not _is_whole(design, block) and SHARES not in problem.encoded


def omitted_edf(solution: Solution, placed: Placed) -> float:
    """Return the degrees of freedom that the features left out of a block would take."""
    design, block = solution.layout.designs[placed.function], placed.block
    pivot = solution.penalty[placed.columns.start] / solution.quadratic.totals[placed.function]
    left = _candidates(design, block)[1][len(block.variances) :]
    return float((left / (left + pivot)).sum())


def _is_whole(design: Design, block: Block) -> bool:
    return block.term in design.given or len(block.variances) == block.subspace.dimension


def _random_axes(block: Block) -> tuple[int, ...]:
    return tuple(axis for axis, marginal in enumerate(block.term.marginals) if marginal.random)


def _copies(block: Block) -> int:
    """Return the number of random levels, which all have the same features."""
    return prod(block.subspace.parts[axis].dimension for axis in _random_axes(block))


def _candidates(design: Design, block: Block) -> tuple[Indices, Floats]:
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


def _energy(spectrum: Floats | None, block: Block, index: Indices) -> Floats:
    """Look up each candidate's squared score; those past the spectrum's end count as silent."""
    energy = np.zeros(index.shape[1])
    if spectrum is not None:
        if axes := _random_axes(block):
            spectrum = np.broadcast_to(spectrum.mean(axis=axes, keepdims=True), spectrum.shape)
        at = index + np.array([part.first for part in block.subspace.parts])[:, None]
        inside = (at < np.array(spectrum.shape)[:, None]).all(axis=0)
        energy[inside] = spectrum[tuple(at[:, inside])]
    return energy


def _losses(shares: Floats, energy: Floats, edf: float, rows: float) -> Floats:
    """Return what leaving each candidate out would cost, as shares of the term's variance.

    It would lose its share of the posterior variance, and bias the fit by its share times its
    score. `shares` are the degrees of freedom that the candidates would take.
    """
    bias = shares**2 * np.maximum(energy, 1)
    # With few rows to a degree of freedom, isolated ones bear far more than the average loss.
    variance = shares * (1 + _ISOLATION * edf / rows)
    return np.array([variance, bias]) / max(edf, 1.0)


def _enough(losses: Floats) -> int:
    """Return how many candidates to keep, so that the rest are within both allowances."""
    return max(1, int(np.count_nonzero(losses[:, ::-1].cumsum(axis=1).max(axis=0) > 1)))


def _hidden(shares: Floats, energy: Floats, rank: int) -> int:
    """Return the rank that takes in a signal beyond the present one, or 0 if there is none.

    Such a signal can pay for all the features before it only if it gains 2 for each.
    """
    gain = (energy[rank:] - 2).cumsum() - 2 * (rank - shares[:rank].sum())
    return ceil(1.5 * (rank + 1 + gain.argmax())) if gain.max(initial=0) > 5 else 0


def _diffuse(energy: Floats, rank: int) -> int:
    """Return the rank that takes in a run of candidates whose energy is too high for noise, or 0.

    Along a curve that fills several dimensions, one wave is smeared over many cosines.
    """
    counts = np.arange(1, len(energy[rank:]) + 1)
    means = np.maximum(energy[rank:].cumsum() / counts, 1)
    gain = counts * (means - 1 - np.log(means))
    return rank + 1 + int(gain.argmax()) if gain.max(initial=0) > 20 else 0


def _reach(sizes: dict[Term, tuple[int, ...]], term: Term, features: Indices) -> None:
    """Enlarge each of a term's bases that is too small for this many features."""
    sizes[term] = tuple(
        size if marginal.size_for(count) <= size else marginal.size_for(ceil(_HEADROOM * count))
        for marginal, size, count in zip(
            term.marginals, sizes[term], features.tolist(), strict=True
        )
    )


def _rebuild(design: Design, sizes: dict[Term, tuple[int, ...]], ranks: dict[str, int]) -> Design:
    if sizes == design.sizes and ranks == design.ranks:
        return design
    return Design([term.term for term in design.terms], sizes, ranks, design.nesting, design.given)
