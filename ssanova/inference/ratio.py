"""The restricted likelihood ratio of one variance component, and its null distribution.

The distribution is the finite-sample one of Crainiceanu and Ruppert (2004), by simulation.
"""

from functools import cache

import numpy as np
from scipy.special import chdtr, chdtrc, log_ndtr, ndtri

from ssanova.arrays import Floats
from ssanova.fitting.search import spare_df

DRAWS = 8000
_TAIL = 0.1  # share of the draws that a fitted tail replaces
MOST_DIRECTIONS, _GROUPS = 60, 16


class LikelihoodRatio:
    """The ratio, maximised over a grid of variances.

    Parameters
    ----------
    spectrum : ndarray
        The eigenvalues of the component's covariance against the noise, largest first.
    dof : float
        The residual degrees of freedom; infinite if the dispersion is known.
    """

    def __init__(self, spectrum: Floats, dof: float) -> None:
        self._dof, spectrum = dof, spectrum[: int(min(len(spectrum), dof - 1))]
        ends = np.log(spectrum[[0, -1]]) if len(spectrum) else (0, 0)
        signal = spectrum[:, None] * np.exp(np.arange(-ends[0] - 3, -ends[1] + 12, 0.5))
        signal = signal[:, (signal / (1 + signal)).sum(axis=0) <= spare_df(dof)]  # as in the fit
        self._shares, self._costs = signal / (1 + signal), np.log1p(signal).sum(axis=0)

    def of(
        self,
        squares: Floats,
        total: Floats,
        grid: slice = slice(None),
        shares: Floats | None = None,
    ) -> Floats:
        """Return the statistic of each row of squared scores, given its total sum of squares."""
        shares, costs = self._shares if shares is None else shares, self._costs[grid, None]
        gain = shares[:, grid].T @ squares[:, : len(shares)].T
        if np.isinf(self._dof):
            return np.maximum((gain - costs).max(axis=0), 0)
        left = ((total - gain) * np.exp(np.minimum(costs / self._dof, 300))).min(axis=0)
        return np.maximum(-self._dof * np.log(np.maximum(left / total, 1e-15)), 0)

    def simulate(self) -> Floats:
        """Draw the statistic under the null hypothesis, the leading direction stratified."""
        count, rng = len(self._shares), np.random.default_rng(1)
        shares, squares = self._shares[:MOST_DIRECTIONS], _null_squares()[:count].T
        rest = rng.chisquare(self._dof - count, DRAWS) if np.isfinite(self._dof) else 0
        if count > MOST_DIRECTIONS:
            # Further directions are so like their neighbours that they are drawn in groups.
            edges = np.unique(np.geomspace(MOST_DIRECTIONS, count, _GROUPS).round().astype(int))
            sizes, sums = np.diff(edges), np.add.reduceat(self._shares, edges[:-1])
            shares = np.vstack([shares, sums / sizes[:, None]])
            squares = np.hstack([squares, rng.chisquare(sizes, (DRAWS, len(sizes)))])
        # Noise does not pay for a rough fit, unless there are few rows to spare.
        scarce = self._dof < 3 * count or count > MOST_DIRECTIONS
        plausible = slice(None) if scarce else slice(0, 1 + self._costs.searchsorted(60))
        return np.sort(self.of(squares, squares.sum(axis=1) + rest, plausible, shares))


@cache
def _null_squares() -> Floats:
    squares = np.random.default_rng(0).standard_normal((MOST_DIRECTIONS, DRAWS)) ** 2
    squares[0] = ndtri((np.arange(DRAWS) + 0.5) / (2 * DRAWS)) ** 2
    return squares


def survival(draws: Floats, free: int, statistic: float) -> float:
    """Return P(draw + chi-squared on `free` df >= statistic).

    Beyond the bulk of the sorted draws, their tail is that of a multiple of a chi-squared on
    1 df, matched at the two points that `_TAIL` and a tenth of it cut off.
    """
    cut, far = draws[[-int(_TAIL * DRAWS), -int(_TAIL * DRAWS / 10)]]

    def log_tail(values: Floats, multiple: Floats) -> Floats:
        return log_ndtr(-np.sqrt(values / multiple)) - log_ndtr(-np.sqrt(cut / multiple))

    multiples = np.geomspace(0.3, 30, 400)
    multiple = multiples[np.abs(log_tail(far, multiples) - np.log(0.1)).argmin()]

    def above(values: Floats) -> Floats:
        tail = _TAIL * np.exp(log_tail(np.maximum(values, cut), multiple))
        return np.where(values > cut, tail, 1 - draws.searchsorted(values) / DRAWS)

    if not free:
        return float(above(np.array(statistic)))
    edges = np.linspace(0, statistic, 501)
    masses = np.where(edges[1:] < free, np.diff(chdtr(free, edges)), -np.diff(chdtrc(free, edges)))
    return float(masses @ above(statistic - (edges[1:] + edges[:-1]) / 2) + chdtrc(free, statistic))
