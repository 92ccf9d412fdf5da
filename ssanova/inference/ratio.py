"""The restricted likelihood ratio of one variance component, and its null distribution.

The distribution is the finite-sample one of Crainiceanu and Ruppert (2004), by simulation.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import chdtr, chdtrc, log_ndtr, ndtri

from ssanova.arrays import Floats, times
from ssanova.fitting.search import spare_df

DRAWS = 8000
_TAIL = 0.1  # share of the draws that a fitted tail replaces
MOST_DIRECTIONS, _GROUPS = 60, 16
_LIKENESS = 0.25  # of the mean log ratio of the leading eigenvalues
_TABULATED = np.append(np.arange(0, 4, 0.2), np.geomspace(4, 38, 12))  # roots of the statistic


class LikelihoodRatio:
    """The ratio, maximised over a grid of variances.

    Parameters
    ----------
    spectrum : ndarray
        The eigenvalues of the component's covariance against the noise, largest first. Only
        `observed` takes a stack of them.
    dof : float
        The residual degrees of freedom; infinite if the dispersion is known.
    """

    def __init__(self, spectrum: Floats, dof: float) -> None:
        self._dof, spectrum = dof, spectrum[..., : int(min(spectrum.shape[-1], dof - 1))]
        first, last = (
            (spectrum[..., [0]], spectrum[..., [-1]]) if spectrum.size else np.ones((2, 1))
        )
        grid = np.exp(np.arange(-3, np.log(first / last).max() + 12, 0.5))
        signal = (spectrum / first)[..., None] * grid
        shares = signal / (1 + signal)
        allowed = shares.sum(axis=-2) <= spare_df(dof)  # as in the fit
        count = np.count_nonzero(np.atleast_2d(allowed).any(axis=0))
        self._shares = shares[..., :count]
        self._costs = np.where(allowed, np.log1p(signal).sum(axis=-2), np.inf)[..., :count]

    def observed(self, squares: Floats, total: Any) -> Any:
        """Return the statistic of each spectrum's own squared scores and total sum of squares."""
        gain = times(self._shares.mT, squares[..., : self._shares.shape[-2]])
        return self._greatest(gain.T, self._costs.T, total)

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
        return self._greatest(gain, costs, total)

    def _greatest(self, gain: Floats, costs: Floats, total: Any) -> Any:
        """Maximise over the grid, using up the gains."""
        if np.isinf(self._dof):
            return np.maximum(np.subtract(gain, costs, out=gain).max(axis=0), 0)
        left = np.subtract(total, gain, out=gain)
        left *= np.exp(np.minimum(costs / self._dof, 300))
        left = left.min(axis=0)
        return np.maximum(-self._dof * np.log(np.maximum(left / total, 1e-15)), 0)

    def simulate(self) -> Floats:
        """Draw the statistic under the null hypothesis, the leading direction stratified."""
        count = len(self._shares)
        rng = np.random.default_rng(1)
        shares, squares = self._shares[:MOST_DIRECTIONS], _null_squares()[:count].T
        rest = rng.chisquare(self._dof - count, DRAWS) if np.isfinite(self._dof) else 0
        if count > MOST_DIRECTIONS:
            # Further directions are so like their neighbours that they are drawn in groups.
            edges = np.unique(np.geomspace(MOST_DIRECTIONS, count, _GROUPS).round().astype(int))
            sizes = np.diff(edges)
            sums = np.add.reduceat(self._shares, edges[:-1])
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


def pvalue(spectrum: Floats, dof: float, free: int, statistic: Any) -> Any:
    """Refer a statistic to its null distribution, or each of a stack to that of a like spectrum."""
    if spectrum.ndim == 1:
        return survival(LikelihoodRatio(spectrum, dof).simulate(), free, statistic)
    # The distribution moves slowly with the spectrum, and mostly with how steeply that falls.
    kinds = np.rint(np.log(spectrum[:, :4] / spectrum[:, :1]).mean(axis=1) / _LIKENESS)
    found = np.empty(len(statistic))
    roots = np.sqrt(statistic)
    for members in (kinds == kind for kind in np.unique(kinds)):
        typical, own = np.exp(np.log(spectrum[members]).mean(axis=0)), roots[members]
        # With a chi-squared added, the tail is smooth and costly, so it is interpolated.
        at = own if not free or len(own) < len(_TABULATED) else _TABULATED
        tails = survival(LikelihoodRatio(typical, dof).simulate(), free, at**2)
        if at is not own:
            tails = np.exp(np.interp(own, at, np.log(tails + 1e-320) + at**2 / 2) - own**2 / 2)
        found[members] = np.minimum(tails, 1)
    return found


def survival(draws: Floats, free: int, statistic: Any) -> Any:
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
        return above(np.array(statistic))[()]
    edges = np.linspace(0, statistic, 501)
    lower, upper = chdtr(free, edges), chdtrc(free, edges)
    masses = np.where(edges[1:] < free, np.diff(lower, axis=0), -np.diff(upper, axis=0))
    return (masses * above(statistic - (edges[1:] + edges[:-1]) / 2)).sum(axis=0) + upper[-1]
