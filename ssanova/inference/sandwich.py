"""The variance of the scores, for sampling weights and for rows that depend on each other."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from ssanova.arrays import Floats, Indices
from ssanova.design.batches import Batch, Section
from ssanova.design.levels import feature_coordinates
from ssanova.fitting.fit import Fit
from ssanova.fitting.layout import Layout
from ssanova.fitting.problem import ByRow, Problem, on

_BLOCK = 2048


class Sandwich(NamedTuple):
    """The sampling variance of the fit is ``R meat R'``, where R R' is the inverse of G.

    Attributes
    ----------
    score_variance : ndarray
        The variance of the score in the dense coefficients, from leave-one-out residuals. Tests
        of smooths need it, since their noisiest directions rest on rows of high leverage.
    clusters : float
        How many independent groups it was estimated from.
    """

    meat: Floats
    score_variance: Floats
    clusters: float


def estimate_sandwich(fit: Fit, clusters: Indices | None, counts: ByRow) -> Sandwich:
    """Sum the outer products of each cluster's score, or without `clusters` of each observation's.

    `counts` are the frequency weights. The small-sample factor is that of Stata and statsmodels.
    """
    solution, layout, functions = fit.solution, fit.solution.layout, fit.residuals.functions
    root = layout.restore(np.hstack([solution.factorisation.root, solution.factorisation.own]))
    meats, observations = fit.problem.total(
        lambda part: _meats(part, layout, root, on(functions, part), clusters, on(counts, part))
    )
    groups = observations if clusters is None else float(clusters.max() + 1)
    factor = groups / (groups - 1) * (observations - 1) / max(observations - solution.edf, 1)
    back = solve_triangular(solution.factorisation.root[layout.kept], np.eye(layout.dense.size))
    return Sandwich(factor * meats[0], groups / (groups - 1) * back.T @ meats[1] @ back, groups)


def _meats(
    problem: Problem,
    layout: Layout,
    root: Floats,
    functions: Floats,
    clusters: Indices | None,
    counts: Floats,
) -> tuple[Floats, float]:
    """Return the sums from plain and from leave-one-out residuals, and the observations."""
    roots = [root[span] for span in layout.spans]
    coordinates = {design: feature_coordinates(design) for design in layout.designs}
    meats = np.zeros((2, layout.dense.size, layout.dense.size))
    labels = np.arange(problem.rows) if clusters is None else clusters
    for low, high, blocks in _by_cluster(problem, labels):
        sums = np.zeros((2, high - low, layout.dense.size))
        for block in blocks:
            units, first = problem.units(block), block.members[0]
            found = units.family.derivatives(units.y, block.gather(functions))
            weights = units.weights / (np.sqrt(counts[first]) if clusters is None else 1)
            loadings = Section(block, problem.encoded, layout.designs, coordinates).times(roots)
            scores = (loadings[:, : layout.dense.size] * (found.score * weights)[:, None]).sum(0).T
            covariance = np.einsum("jri,kri->jki", loadings, loadings)
            leverage = (covariance * found.information).sum(axis=(0, 1))
            spare = np.maximum(1 - leverage * units.weights / counts[first], 0.05)
            places = (labels[first] - low, np.arange(block.count))
            shape = (high - low, block.count)
            for total, factors in zip(sums, (np.ones(block.count), 1 / spare), strict=True):
                total += sparse.csr_array((factors, places), shape) @ scores
        meats += sums.swapaxes(1, 2) @ sums
    return meats, float(sum(counts[batch.members[0]].sum() for batch in problem.batches))


def _by_cluster(problem: Problem, labels: Indices) -> Iterator[tuple[int, int, list[Batch]]]:
    """Yield ranges of cluster numbers, each with the blocks of its units."""
    ordered = [batch.sorted_by(labels) for batch in problem.batches]
    keys = [labels[batch.members[0]] for batch in ordered]
    for low in range(0, int(labels.max()) + 1, _BLOCK):
        ends = (key.searchsorted([low, low + _BLOCK]) for key in keys)
        parts = (batch.part(*limits) for batch, limits in zip(ordered, ends, strict=True))
        yield (
            low,
            low + _BLOCK,
            [block for part in parts if part.count for block in part.blocks(_BLOCK)],
        )


def symmetric_root(matrix: Floats) -> Floats:
    """Return a root of a matrix that is positive semidefinite up to rounding."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(values.clip(0))) @ vectors.T
