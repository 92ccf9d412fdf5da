"""Enlarge each subspace until the features left out would change nothing visible."""

from collections.abc import Mapping
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.design.design import Block, Design, size_excess
from ssanova.design.terms import Term
from ssanova.design.variables import SHARES
from ssanova.fitting.layout import Placed
from ssanova.fitting.omitted import candidates, is_refined, is_whole, level_count, random_axes
from ssanova.fitting.problem import Problem
from ssanova.fitting.solution import Solution
from ssanova.kernels import ThinPlate
from ssanova.kernels.sections import SectionBasis

# What the features left out may add to a term's variance and squared bias, as shares of the former.
_ALLOWED = 0.013, 0.012**2
_ALLOWED_IF_ROUGH = 0.12, 0.009**2  # `omitted_variance` makes up for the first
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
    layout, stunted = solution.layout, dict[str, None]()
    ranks = {design: dict(design.ranks) for design in layout.designs}
    sizes = {design: dict(design.sizes) for design in layout.designs}
    term_edf: dict[tuple[int, Term], float] = {}
    for placed in layout.blocks:
        key = placed.function, placed.block.term
        term_edf[key] = term_edf.get(key, 0) + float(solution.column_edf[placed.columns].sum())
    for placed in layout.penalised:
        block, design = placed.block, layout.designs[placed.function]
        if is_whole(design, block):
            continue
        key, copies = (placed.function, block.term), level_count(block)
        spectrum = spectra[key] / dispersion if key in spectra else None
        need = _need(solution, placed, term_edf[key], spectrum, problem)
        if short := need.features * copies > len(block.variances):
            label, most = block.subspace.label, min(_MOST_RANK * copies, block.subspace.dimension)
            wanted = min(ceil(_HEADROOM * need.features) * copies, most)
            ranks[design][label] = max(ranks[design][label], wanted)
        stunted |= {block.term.label: None} if short or need.lost else {}
        _reach(sizes[design], block.term, need.reach)
    grown = {design: _rebuild(design, sizes[design], ranks[design]) for design in ranks}
    designs = [grown[design] for design in layout.designs]
    dense = sum(each.kept.size for each in designs)
    total = sum(each.size for each in designs)
    if designs == layout.designs or size_excess(dense, total - dense, designs[0].nesting):
        return Growth(layout.designs, list(stunted))
    return Growth(designs, [])


class _Need(NamedTuple):
    """A block's features for each random level, and how many of each marginal's they use."""

    features: int
    reach: Indices
    lost: bool  # whether rounding has put some out of reach


def _need(
    solution: Solution, placed: Placed, edf: float, spectrum: Floats | None, problem: Problem
) -> _Need:
    block, design = placed.block, solution.layout.designs[placed.function]
    index, variances = candidates(design, block)
    copies = level_count(block)
    information = solution.quadratic.totals[placed.function] * variances
    rank = len(block.variances) // copies
    shares = information / (information + solution.penalty[placed.columns.start])
    energy = _energy(spectrum, block, index)
    losses = omission_losses(block.term, shares, energy, edf, problem.observations) * copies
    enough = _enough(losses)
    if is_refined(design, block, problem):
        visible = max(_enough(losses[:1] / 4), int(np.count_nonzero(shares > _FAINT)))
        enough = min(enough, max(visible, _CHEAP_RANK))
    # Counts can be more variable than their family allows, and that is no hidden signal.
    signal = energy / (1.0 if spectrum is None else max(1.0, spectrum.mean()))
    needed = max(min(enough, _MOST_GROWTH * rank), _hidden(shares, signal, rank))
    if any(marginal.breadth > 1 for marginal in block.term.marginals):
        needed = max(needed, _diffuse(energy if problem.family.has_scale else signal, rank))
    if SHARES in problem.encoded:  # averages say nothing of what is much finer than their regions
        needed = min(needed, max(_PER_REGION * problem.rows, rank))
    reach = index[:, :needed].max(axis=1) + 1
    if len(index) > 1 and needed <= max(rank, enough):
        # The last features along one axis of a product are too few to matter.
        along = ([np.bincount(axis, 4 * each) for each in losses] for axis in index)
        reach = np.minimum(reach, [_enough(np.array(each)) for each in along])
    return _Need(needed, reach, _lost_to_rounding(design, block, shares[rank - 1]))


def _lost_to_rounding(design: Design, block: Block, last_share: float) -> bool:
    """Tell whether rounding has taken from a thin plate features that may matter."""
    basis = design.term_of(block.term).bases[0]
    count = block.index[0].max() + 1
    if not (isinstance(block.term.marginals[0], ThinPlate) and isinstance(basis, SectionBasis)):
        return False
    spent = not basis.decay and count == len(basis.variances) < block.subspace.dimension
    return bool(spent and (last_share > 2 * _FAINT or 4 * count < len(basis.knots)))


def _energy(spectrum: Floats | None, block: Block, index: Indices) -> Floats:
    """Look up each candidate's squared score; those past the spectrum's end count as silent."""
    energy = np.zeros(index.shape[1])
    if spectrum is not None:
        if axes := random_axes(block):
            spectrum = np.broadcast_to(spectrum.mean(axis=axes, keepdims=True), spectrum.shape)
        at = index + np.array([part.first for part in block.subspace.parts])[:, None]
        inside = (at < np.array(spectrum.shape)[:, None]).all(axis=0)
        energy[inside] = spectrum[tuple(at[:, inside])]
    return energy


def omission_losses(term: Term, shares: Floats, energy: Floats, edf: Any, rows: float) -> Floats:
    """Return what leaving each candidate out would cost, as shares of the two allowances.

    It would lose its share of the posterior variance, and bias the fit by its share times its
    score. `shares` are the degrees of freedom that the candidates would take.
    """
    # With few rows to a degree of freedom, isolated ones bear far more than the average loss.
    variance = shares * (1 + _ISOLATION * edf / rows)
    bias = shares**2 * np.maximum(energy, 1)
    allowed = _ALLOWED_IF_ROUGH if term.rough else _ALLOWED
    return np.array([variance / allowed[0], bias / allowed[1]]) / np.maximum(edf, 1.0)


def _enough(losses: Floats) -> int:
    """Return how many candidates to keep, so that the rest are within both allowances."""
    return max(1, int(np.count_nonzero(losses[:, ::-1].cumsum(axis=1).max(axis=0) > 1)))


def _hidden(shares: Floats, energy: Floats, rank: int) -> int:
    """Return the rank that takes in a signal beyond the present one, or 0 if there is none."""
    gain = hidden_gain(shares, energy, rank)
    return ceil(1.5 * (rank + 1 + gain.argmax())) if gain.max(initial=0) > 0 else 0


def hidden_gain(shares: Floats, energy: Floats, rank: int) -> Floats:
    """Return what each larger rank would gain beyond chance, if a signal lies past this one.

    Such a signal can pay for all the features before it only if it gains 2 for each.
    """
    unused = rank - shares[..., :rank].sum(axis=-1, keepdims=True)
    return (energy[..., rank:] - 2).cumsum(axis=-1) - 2 * unused - 5


def _diffuse(energy: Floats, rank: int) -> int:
    """Return the rank that takes in a run of candidates whose energy is too high for noise, or 0.

    Along a curve that fills several dimensions, one wave is smeared over many cosines. So is
    a signal that a long tail of x has squeezed into a few cells.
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
