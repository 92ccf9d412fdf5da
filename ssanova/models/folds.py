"""Deal a model's observations into folds, whatever the order of its rows."""

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.errors import SSANOVAError
from ssanova.models.binding import Binding

_MOST_REPEATS = 20_000_000


def observation_rows(binding: Binding, frequency: Floats) -> Indices | None:
    """List each row as often as it counts, in canonical order, unless weights are not counts."""
    if (frequency % 1).any() or "sampling_weights" in binding.sample.weights:
        return None
    order = binding.problem.canonical_order
    few = frequency.sum() <= max(_MOST_REPEATS, len(order))
    return order.repeat(frequency[order].astype(np.intp)) if few else None


def deal(binding: Binding, frequency: Floats, folds: int, rng: np.random.Generator) -> list[Floats]:
    """Split each row's `frequency` among the folds, which each get a like share of the responses.

    A cluster stays together. There are fewer folds if there are too few observations to fill them.
    """
    problem, clusters = binding.problem, binding.sample.clusters
    rows = None if clusters is not None else observation_rows(binding, frequency)
    shares = None
    if rows is None:
        rows = problem.canonical_order[frequency[problem.canonical_order] > 0]
        shares = frequency[rows]
    if clusters is None:
        shuffled = rng.permutation(len(rows))
        order = shuffled[np.lexsort(np.atleast_2d(problem.y)[:, rows[shuffled]])]
        # Each run of neighbouring responses goes to the folds in an order of its own.
        folds = min(folds, len(rows))
        runs = np.tile(np.arange(folds), (-(-len(rows) // folds), 1))
        which = np.empty(len(rows), dtype=np.intp)
        which[order] = rng.permuted(runs, axis=1).ravel()[: len(rows)]
    else:
        _, first, codes = np.unique(clusters.codes[rows], return_index=True, return_inverse=True)
        folds = min(folds, len(first))
        which = rng.permutation(len(first))[first.argsort().argsort()][codes] % folds
    if folds < 2:
        raise SSANOVAError("There are too few observations or clusters to hold any out.")
    places = which * problem.rows + rows
    counts = np.bincount(places, shares, folds * problem.rows).astype(float, copy=False)
    return list(counts.reshape(folds, -1))
