"""The covariance that the coefficients gain from not knowing the smoothing parameters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from ssanova.arrays import Floats
from ssanova.fitting.criteria import REML
from ssanova.fitting.search import Search
from ssanova.fitting.solution import Profile, Solution

_SPACING = 0.25
_FEWEST_DF = 2
_DIRECTIONS = 3  # the fits along one parameter lie close to a curve in this many dimensions


def smoothing_uncertainty(solution: Solution, search: Search) -> Floats:
    """Return a root of the mean squared change in the fit, summed over the parameters.

    Each parameter in turn runs over its whole range, weighted by the marginal likelihood and a
    prior that is flat in the square root of its edf. Unlike a correction from the curvature at
    the optimum, this does not vanish when a block is estimated to be zero.
    """
    roots = [solution.factorisation.root[:, :0]]
    for _, _, profile, weights in _posteriors(solution, search):
        likely = weights > 1e-9
        changes = profile.changes(likely) * np.sqrt(weights[likely])
        axes = np.linalg.eigh(changes.T @ solution.information_times(changes))[1]
        roots.append(changes @ axes[:, -_DIRECTIONS:])
    return np.hstack(roots)


def with_wider_variances(solution: Solution, search: Search) -> Solution:
    """Raise each random effect's variance by as much as Student's t widens a 95% interval.

    What is compared between a few subjects rests on a variance with few degrees of freedom, and
    what is compared within them is left as it is.
    """
    if not (random := solution.layout.random_blocks & search.bounds.movable).any():
        return solution
    ratios = stdtrit(np.maximum(solution.block_df, _FEWEST_DF), 0.975) / ndtri(0.975)
    wider = search.at(solution.quadratic, solution.rho - 2 * np.log(ratios) * random)
    return wider.solution if wider else solution


def cautious_rho(solution: Solution, search: Search, level: float) -> Floats:
    """Lower each smoothing parameter to this quantile of its posterior, if that is lower."""
    rho = solution.rho.copy()
    for block, shifts, _, weights in _posteriors(solution, search):
        below = weights.cumsum(axis=0)
        # The share of each gap between shifts that lies below the quantile.
        passed = ((level - below[:-1]) / np.maximum(weights[1:], 1e-300)).clip(0, 1)
        quantile = shifts[0] + _SPACING * passed.sum(axis=0)
        rho[..., block] += np.minimum(quantile, 0) * weights.any(axis=0)
    return rho


def _posteriors(
    solution: Solution, search: Search
) -> Iterator[tuple[int, Floats, Profile, Floats]]:
    """Yield each tuned block, shifts of its rho, the fits there and their probabilities."""
    bounds, cost = search.bounds, search.criterion.df_cost
    reml = replace(REML.like(search.criterion), df_cost=cost)  # centred where the fit was tuned
    for block in np.flatnonzero(bounds.movable & solution.profiled).tolist():
        low, high = (
            (b - solution.rho)[..., block] // _SPACING for b in (bounds.lower, bounds.upper)
        )
        shifts = _SPACING * np.add.outer(np.arange((high - low).max() + 2), low)
        profile = Profile(solution, block, shifts)
        # A minimum that the search declined counts for no more than the one it took.
        excess, edf = np.maximum(reml.score(profile) - reml.score(solution), 0), profile.edf
        prior = np.abs(np.gradient(np.sqrt(edf - edf.min(axis=0) + 1e-4), axis=0))
        weights = np.exp(-excess / 2) * prior * (edf < search.most_edf + 1e-3)
        yield block, shifts, profile, weights / np.maximum(weights.sum(axis=0), 1e-300)
