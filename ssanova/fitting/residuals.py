"""The pass that gives a fit's predictors, and looks in its residuals for what it has missed."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.fft import dctn

from ssanova.arrays import Floats, Indices
from ssanova.design.coordinates import Rows
from ssanova.design.design import TermDesign
from ssanova.design.terms import Term
from ssanova.fitting.passes import Chunk, Passes
from ssanova.fitting.problem import ByRow

_MOST_BINS = 1 << 17


@dataclass(frozen=True)
class Residuals:
    """What a pass at the fitted coefficients finds.

    Attributes
    ----------
    functions : by row, of shape (functions, rows)
        The fitted functions, offsets included.
    spectra : dict
        For each function and term, the residuals' squared cosine transform, with an axis for
        each marginal. A marginal's j-th feature resembles its j-th cosine, so an entry is about
        the squared score of that product of features; noise gives the dispersion on average.
    """

    functions: ByRow
    deviance: float
    spectra: dict[tuple[int, Term], Floats]


class _Histogram:
    """Scores and information, summed in bins that are finer than a term's knots."""

    def __init__(self, term: TermDesign) -> None:
        curves = sum(basis.continuous for basis in term.bases)
        refinement = {1: 16, 2: 2}.get(curves, 1)
        self._bases = term.bases
        self._refinements = [refinement if basis.continuous else 1 for basis in term.bases]
        self.shape = [b.cells * r for b, r in zip(term.bases, self._refinements, strict=True)]

    def bins(self, rows: Rows) -> Indices:
        flat = None
        for basis, refinement, size in zip(self._bases, self._refinements, self.shape, strict=True):
            place = (rows.positions[basis] * refinement).astype(np.intp)
            flat = place if flat is None else flat * size + place
        assert flat is not None
        return flat

    def spectrum(self, sums: Floats) -> Floats:
        scores, information = sums
        filled = information > 0
        standardised = scores / np.sqrt(np.where(filled, information, 1))
        cosines = dctn(standardised.reshape(self.shape), norm="ortho")
        return cosines**2 * (len(filled) / max(int(filled.sum()), 1))


def examine(passes: Passes, working: Floats, with_spectra: bool = True) -> Residuals:
    """Make one pass at the given working coefficients."""
    layout, expanded = passes.layout, passes.expand(working)
    histograms = {
        (function, term.term): histogram
        for function, design in enumerate(layout.designs if with_spectra else ())
        for term in design.terms
        if term.term not in design.given
        and any(len(block.variances) < block.subspace.dimension for block in term.blocks)
        and prod((histogram := _Histogram(term)).shape) <= _MOST_BINS
    }
    kept = passes.problem.in_memory
    functions = (
        np.zeros((len(expanded), passes.problem.rows)) if kept else passes.functions(working)
    )

    def work(chunks: Iterator[Chunk]) -> tuple[float, list[Floats]]:
        deviance, sums = 0.0, [np.zeros((2, prod(h.shape))) for h in histograms.values()]
        for chunk in chunks:
            section, eta = chunk.section, passes.predictors(chunk, expanded)
            if kept:
                section.batch.scatter(functions, eta)
            found, weights = chunk.derivatives(eta), chunk.units.weights
            deviance += float(found.deviance @ weights)
            for j, (feed, rows) in enumerate(zip(section.feeds, section.rows, strict=True)):
                terms = found.score[j] * weights, found.information[j, j] * weights
                for total, ((function, _), histogram) in zip(sums, histograms.items(), strict=True):
                    if function == feed:
                        bins = histogram.bins(rows)
                        total += [np.bincount(bins, each, total.shape[1]) for each in terms]
        return deviance, sums

    deviance, sums = passes.total(work)
    spectra = {
        key: h.spectrum(each) for (key, h), each in zip(histograms.items(), sums, strict=True)
    }
    return Residuals(functions, deviance, spectra)
