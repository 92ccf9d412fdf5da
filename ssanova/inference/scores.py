"""The coefficients of a hypothesis as independent normals, with the other terms retuned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, Indices, Mask, diagonal, plus_diagonal, times
from ssanova.fitting.elimination import LevelFactorisation
from ssanova.fitting.factorisation import invert_triangles, upper_factor
from ssanova.fitting.layout import Placed
from ssanova.fitting.search import Bounds, Point, Search
from ssanova.fitting.solution import Solution
from ssanova.inference.uncertainty import cautious_rho

_MOST_ABSORBED = 0.12
_MANY = 100


class Standardised(NamedTuple):
    """The tested coefficients as independent standard normals, the free ones last.

    Attributes
    ----------
    normals, reach : ndarray
        Those normals at unit dispersion, and their loadings on the factorisation's root.
    spectrum, axes : ndarray
        The eigenvalues of the alternative's prior against the noise, and the map from the
        penalised normals to the score along each eigenvector.
    """

    normals: Floats
    reach: Floats
    spectrum: Floats
    axes: Floats
    penalised: int


def absorbed(solution: Solution, form: Standardised, columns: Indices) -> Floats:
    """Return what each squared score lacks, as a share, because other smooths took its noise.

    Tuned without the tested term, they take about as much as their priors add to its variance.
    A larger share is real confounding, and the variance of a random effect always is.
    """
    layout, others = solution.layout, solution.layout.membership.sum(axis=1) > 0
    others[columns] = False
    for placed in layout.penalised:
        others[placed.columns] &= not placed.block.term.groups
    root, reach = solution.factorisation.root[..., others, :], form.reach[..., : form.penalised, :]
    shares = times((form.axes.mT @ reach @ root.mT) ** 2, solution.penalty[..., others])
    return np.minimum(shares, _MOST_ABSORBED)


def among(solution: Solution, blocks: Sequence[Placed]) -> Mask:
    """Mark these among the penalised blocks."""
    return np.array([placed in blocks for placed in solution.layout.penalised], dtype=bool)


def without_levels(
    search: Search, solution: Solution, blocks: Sequence[Placed]
) -> tuple[Search, Solution, list[Placed]]:
    """Restate a test on the dense coefficients, if the eliminated variances can be held.

    With many levels they are known well, and each step of retuning then costs nothing for a level.
    """
    layout, factorisation = solution.layout, solution.factorisation
    nesting = layout.designs[0].nesting
    if not (isinstance(factorisation, LevelFactorisation) and nesting and nesting.count >= _MANY):
        return search, solution, list(blocks)
    kept, labelled = layout.dense_blocks, {(p.function, p.label): p for p in layout.dense.blocks}
    bounds = Bounds(search.bounds.lower[kept], search.bounds.upper[kept])
    return (
        replace(search, layout=layout.dense, bounds=bounds),
        Solution(layout.dense, factorisation.marginal(solution.quadratic), solution.rho[kept]),
        [labelled[placed.function, placed.label] for placed in blocks],
    )


def tuned_without(
    search: Search, solution: Solution, tested: Sequence[Placed]
) -> tuple[Search, Point | None]:
    """Return the search in which the tested blocks are zero, and its minimum."""
    held = among(solution, tested)
    top = np.where(held, solution.rho + 30, search.bounds.upper)
    null = replace(search, bounds=Bounds(np.where(held, top, search.bounds.lower), top))
    if point := null.at(solution.quadratic, null.bounds.clip(solution.rho)):
        point = null.descend(point, 0.01, 10)[0]
        point = null.keep_residual_df(null.descend(null.escape(point) or point, 0.01, 10)[0])
    return null, point


Nulls = dict[tuple[Solution, tuple[Placed, ...]], tuple[Search, Point | None]]


def retune(
    search: Search, solution: Solution, tested: Sequence[Placed], cautious: bool, known: Nulls
) -> Solution:
    """Smooth the other terms as they would be smoothed without the tested one.

    Otherwise it takes credit for what they have smoothed away. An unpenalised coefficient does so
    most readily, and to be `cautious` they are smoothed no more than their posterior medians.
    `known` remembers the null fits, since a term's two tests may have the same one.
    """
    held = among(solution, tested)
    if not search.bounds.movable[~held].any():
        return solution
    if (key := (solution, tuple(tested))) not in known:
        known[key] = tuned_without(search, solution, tested)
    null, point = known[key]
    if point is None:
        return solution
    rho = cautious_rho(point.solution, null, 0.5) if cautious else point.solution.rho
    found = search.at(solution.quadratic, np.where(held, solution.rho, rho))
    return found.solution if found else solution


def standardise(solution: Solution, columns: Indices, penalised: Sequence[Placed]) -> Standardised:
    """Whiten the coefficients in `columns`, of which those of the penalised blocks come first."""
    layout, count = solution.layout, sum(len(placed.block.variances) for placed in penalised)
    root = layout.restore(solution.factorisation.root)[..., columns, :]
    # In this factorisation the free coefficients are conditioned on the penalised ones.
    inverse = invert_triangles(upper_factor(root.mT).mT)
    whitened = times(inverse, layout.restore(solution.coefficients)[..., columns]), inverse @ root
    if not penalised:
        return Standardised(*whitened, np.empty(0), np.empty(0), 0)
    head = inverse[..., :count, :count]
    information = plus_diagonal(head.mT @ head, -solution.penalty[..., columns[:count]])
    # The alternative gives every block the same total variance.
    sizes = [len(placed.block.variances) for placed in penalised]
    totals = np.add.reduceat(diagonal(information).clip(1e-300), np.cumsum([0, *sizes[:-1]]), -1)
    weights = np.repeat(totals**-0.5, sizes, axis=-1)[..., None, :]
    spectrum, axes = np.linalg.eigh(weights.mT * information * weights)
    floor = 1e-11 * abs(spectrum[..., -1:])
    kept = np.flatnonzero(np.atleast_2d(spectrum > floor).any(axis=0))[::-1]
    spectrum = np.maximum(spectrum[..., kept], floor)
    scores = (head * weights) @ axes[..., kept] / np.sqrt(spectrum)[..., None, :]
    return Standardised(*whitened, spectrum, scores, count)
