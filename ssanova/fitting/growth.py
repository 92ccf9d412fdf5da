"""Enlarge each subspace until the features left out would change nothing visible."""

from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.design.design import MOST_COLUMNS, Design, largest_products
from ssanova.design.terms import Term
from ssanova.fitting.layout import Placed
from ssanova.fitting.solution import Solution

# What the features left out may add, as a share of the term's posterior variance.
_VARIANCE_LEFT = 0.013
_SQUARED_BIAS_LEFT = 0.012**2
_ISOLATION = 20
_HEADROOM = 1.15
_MOST_GROWTH = 4
_MOST_RANK = 2000


class Growth(NamedTuple):
    """The next design of each function, and the terms that wanted more than they may have."""

    designs: list[Design]
    stunted: list[str]


def grow(
    solution: Solution, spectra: Mapping[tuple[int, Term], Floats], dispersion: float, rows: float
) -> Growth:
    """Return designs that are large enough; one that already is comes back unchanged."""
    layout = solution.layout
    ranks = {design: dict(design.ranks) for design in layout.designs}
    sizes = {design: dict(design.sizes) for design in layout.designs}
    term_edf: dict[tuple[int, Term], float] = {}
    for placed in layout.blocks:
        key = placed.function, placed.block.term
        term_edf[key] = term_edf.get(key, 0) + float(solution.column_edf[placed.columns].sum())
    wanting: dict[str, bool] = {}
    for placed, rho in zip(layout.penalised, solution.rho, strict=True):
        block, design = placed.block, layout.designs[placed.function]
        key, rank = (placed.function, block.term), len(block.variances)
        if rank == block.subspace.dimension:
            continue
        index, variances = _candidates(design, placed)
        information = solution.quadratic.totals[placed.function] * variances
        energy = _energy(spectra.get(key), placed, index) / dispersion
        # Counts can be more variable than their family allows, and that is no hidden signal.
        noise = max(1.0, spectra[key].mean() / dispersion) if key in spectra else 1.0
        shares = information / (information + np.exp(rho))
        losses = _losses(shares, energy, term_edf[key], rows)
        needed = max(
            min(_enough(losses), _MOST_GROWTH * rank), _hidden(shares, energy / noise, rank)
        )
        if needed > rank:
            wanting[block.term.label] = True
            label, most = block.subspace.label, min(_MOST_RANK, block.subspace.dimension)
            ranks[design][label] = max(ranks[design][label], min(ceil(_HEADROOM * needed), most))
        reach = index[:, :needed].max(axis=1) + 1
        if len(index) > 1 and needed <= max(rank, _enough(losses)):
            # The last features along one axis of a product are too few to matter.
            along = ([np.bincount(axis, 4 * each) for each in losses] for axis in index)
            reach = np.minimum(reach, [_enough(np.array(each)) for each in along])
        _reach(sizes[design], block.term, reach)
    grown = {design: _rebuild(design, sizes[design], ranks[design]) for design in ranks}
    designs = [grown[design] for design in layout.designs]
    if sum(design.size for design in designs) > MOST_COLUMNS or designs == layout.designs:
        return Growth(layout.designs, list(wanting))
    return Growth(designs, [])


def _candidates(design: Design, placed: Placed) -> tuple[Indices, Floats]:
    """List the subspace's features in order, well beyond those that the bases hold."""
    block = placed.block
    bases = next(term.bases for term in design.terms if term.term is block.term)
    curves = sum(part.curved for part in block.subspace.parts)
    reach = 16 if curves == 1 else 2
    spectra = [
        basis.spectrum(part, reach * len(basis.variances))
        for basis, part in zip(bases, block.subspace.parts, strict=True)
    ]
    return largest_products(spectra, 40 * len(block.variances))


def _energy(spectrum: Floats | None, placed: Placed, index: Indices) -> Floats:
    """Look up each candidate's squared score; those past the spectrum's end count as silent."""
    energy = np.zeros(index.shape[1])
    if spectrum is not None:
        at = index + np.array([part.first for part in placed.block.subspace.parts])[:, None]
        inside = (at < np.array(spectrum.shape)[:, None]).all(axis=0)
        energy[inside] = spectrum[tuple(at[:, inside])]
    return energy


def _losses(shares: Floats, energy: Floats, edf: float, rows: float) -> Floats:
    """Return what leaving each candidate out would cost, as parts of two allowances.

    It would lose its share of the posterior variance, and bias the fit by its share times its
    score. `shares` are the degrees of freedom that the candidates would take.
    """
    bias = shares**2 * np.maximum(energy, 1)
    # With few rows to a degree of freedom, isolated ones bear far more than the average loss.
    variance = shares * (1 + _ISOLATION * edf / rows)
    return np.array([variance / _VARIANCE_LEFT, bias / _SQUARED_BIAS_LEFT]) / max(edf, 1.0)


def _enough(losses: Floats) -> int:
    """Return how many candidates to keep, so that the rest are within both allowances."""
    return max(1, int(np.count_nonzero(losses[:, ::-1].cumsum(axis=1).max(axis=0) > 1)))


def _hidden(shares: Floats, energy: Floats, rank: int) -> int:
    """Return the rank that takes in a signal beyond the present one, or 0 if there is none.

    Such a signal can pay for all the features before it only if it gains 2 for each.
    """
    gain = (energy[rank:] - 2).cumsum() - 2 * (rank - shares[:rank].sum())
    return ceil(1.5 * (rank + 1 + gain.argmax())) if gain.max(initial=0) > 5 else 0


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
    return Design([term.term for term in design.terms], sizes, ranks)
