"""Likelihood-ratio tests that a term, or its curvature, is zero.

In the fit's quadratic approximation, with the other terms' smoothing held, the penalised part
of a term is a variance component. Its restricted likelihood ratio is maximised afresh over that
variance, and referred to its own finite-sample null distribution (Crainiceanu and Ruppert 2004),
so the test allows for the tuning. Unpenalised coefficients add an independent chi-squared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtr, chdtrc, chdtri, fdtrc, ndtri

from ssanova.arrays import Floats
from ssanova.fitting.factorisation import upper_factor
from ssanova.fitting.layout import Placed
from ssanova.fitting.solution import Solution

_DRAWS = 8000
_TAIL = 0.1  # share of the draws that a fitted tail replaces
_MOST_DIRECTIONS = 60


class Test(NamedTuple):
    """A statistic on the chi-squared scale (for a parametric term, Wald's), and its p-value."""

    statistic: float
    pvalue: float


NO_TEST = Test(np.nan, np.nan)


@dataclass(frozen=True)
class Tester:
    """Tests on one solution.

    Attributes
    ----------
    scale : float
        The dispersion.
    df : float
        Its degrees of freedom; infinite if it is known.
    """

    solution: Solution
    scale: float
    df: float

    def test(self, blocks: Sequence[Placed]) -> Test:
        """Test that all of these blocks are zero."""
        layout = self.solution.layout
        penalised = [placed for placed in blocks if placed.block.subspace.penalised]
        spans = [
            placed.columns for placed in (*penalised, *(p for p in blocks if p not in penalised))
        ]
        columns = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        columns = columns[~layout.pinned[columns]]
        if layout.symmetric and len({placed.function for placed in blocks}) == len(layout.spans):
            # The last function's free coefficients are minus the sum of the others'.
            columns = columns[~layout.free[columns] | (columns < layout.spans[-1].start)]
        if len(columns) == 0:
            return NO_TEST
        # In this factorisation the free coefficients are conditioned on the penalised ones.
        root = layout.restore(self.solution.factorisation.root)[columns]
        lower = upper_factor(root.T).T
        estimate = layout.restore(self.solution.coefficients)[columns]
        scores = solve_triangular(lower, estimate, lower=True) / np.sqrt(self.scale)
        count = sum(len(placed.block.variances) for placed in penalised)
        free, wald = len(columns) - count, float(scores[count:] @ scores[count:])
        if not penalised:
            return Test(wald, self._wald_pvalue(wald, free, self.df))
        inverse = solve_triangular(lower[:count, :count], np.eye(count), lower=True)
        information = inverse.T @ inverse - np.diag(self.solution.penalty[columns[:count]])
        spectrum, squares = _directions(information, inverse.T @ scores[:count], penalised)
        return self._combine(spectrum, squares, float(scores[:count] @ scores[:count]), wald, free)

    @staticmethod
    def _wald_pvalue(wald: float, free: int, df: float) -> float:
        return float(chdtrc(free, wald) if np.isinf(df) else fdtrc(free, df, wald / free))

    def _combine(
        self, spectrum: Floats, squares: Floats, explained: float, wald: float, free: int
    ) -> Test:
        total = dof = np.inf
        if np.isfinite(self.df):
            # Under the null hypothesis, what the penalised part explained is noise as well.
            dof = self.df + self.solution.edf - self.solution.layout.free_count
            solution = self.solution
            total = (
                self.df + (solution.penalised_deviance - solution.deviance) / self.scale + explained
            )
            if free:
                pvalue = self._wald_pvalue(wald * dof / total, free, dof)
                wald = float(chdtri(free, pvalue)) if pvalue > 1e-300 else wald * dof / total
        ratio = _LikelihoodRatio(spectrum, dof)
        statistic = wald + float(ratio.of(squares[None], np.array([total]))[0])
        return Test(statistic, _survival(ratio.simulate(), free, statistic))


def _directions(
    information: Floats, score: Floats, blocks: Sequence[Placed]
) -> tuple[Floats, Floats]:
    """Return the eigenvalues of the term's prior against the noise, and the squared scores."""
    sizes = [len(placed.block.variances) for placed in blocks]
    # The alternative gives every block the same total variance.
    totals = np.add.reduceat(information.diagonal().clip(1e-300), np.cumsum([0, *sizes[:-1]]))
    weights = np.repeat(totals**-0.5, sizes)
    spectrum, axes = np.linalg.eigh(weights[:, None] * information * weights)
    kept = spectrum > 1e-11 * spectrum[-1]
    spectrum, axes = spectrum[kept][::-1], axes[:, kept][:, ::-1]
    return spectrum, ((weights * score) @ axes) ** 2 / spectrum


class _LikelihoodRatio:
    """The restricted likelihood ratio of one variance component, maximised over a grid."""

    def __init__(self, spectrum: Floats, dof: float) -> None:
        self._spectrum = spectrum[: int(min(len(spectrum), dof - 1))]
        self._dof = dof
        ends = np.log(spectrum[[0, -1]]) if len(spectrum) else (0, 0)
        signal = self._spectrum[:, None] * np.exp(np.arange(-ends[0] - 3, -ends[1] + 12, 0.5))
        self._shares, self._costs = signal / (1 + signal), np.log1p(signal).sum(axis=0)

    def of(self, squares: Floats, total: Floats) -> Floats:
        """Return the statistic of each row of squared scores, given its total sum of squares."""
        count = min(squares.shape[1], len(self._shares))
        gain = squares[:, :count] @ self._shares[:count]
        if np.isfinite(self._dof):
            gain = -self._dof * np.log1p(-(gain / total[:, None]).clip(max=1 - 1e-15))
        return (gain - self._costs).max(axis=1).clip(0)

    def simulate(self) -> Floats:
        """Draw the statistic under the null hypothesis, the leading direction stratified."""
        rng, count = np.random.default_rng(0), min(len(self._spectrum), _MOST_DIRECTIONS)
        squares = rng.standard_normal((count, _DRAWS)).T ** 2
        squares[:, :1] = ndtri((np.arange(_DRAWS)[:, None] + 0.5) / (2 * _DRAWS)) ** 2
        rest = rng.chisquare(self._dof - count, _DRAWS) if np.isfinite(self._dof) else 0
        return np.sort(self.of(squares, squares.sum(axis=1) + rest))


def _survival(draws: Floats, free: int, statistic: float) -> float:
    """Return P(draw + chi-squared on `free` df >= statistic).

    Beyond the bulk of the sorted draws, their tail is that of a multiple of a chi-squared on
    1 df, matched at the two points that `_TAIL` and a tenth of it cut off.
    """
    cut, far = draws[[-int(_TAIL * _DRAWS), -int(_TAIL * _DRAWS / 10)]]
    multiples = np.linspace(0.5, 2, 301)
    mismatch = chdtrc(1, far / multiples) / chdtrc(1, cut / multiples) - 0.1
    multiple = multiples[np.abs(mismatch).argmin()]

    def above(values: Floats) -> Floats:
        tail = _TAIL * chdtrc(1, values / multiple) / chdtrc(1, cut / multiple)
        return np.where(values > cut, tail, 1 - draws.searchsorted(values) / _DRAWS)

    if not free:
        return float(above(np.array(statistic)))
    edges = np.linspace(0, statistic, 2001)
    masses = np.where(edges[1:] < free, np.diff(chdtr(free, edges)), -np.diff(chdtrc(free, edges)))
    return float(masses @ above(statistic - (edges[1:] + edges[:-1]) / 2) + chdtrc(free, statistic))
