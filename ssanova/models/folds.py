"""Deal a model's observations into folds, whatever the order of its rows."""

import numpy as np

from ssanova.arrays import Floats, Indices, ranks_of
from ssanova.errors import SSANOVAError
from ssanova.fitting.problem import Problem
from ssanova.models.binding import Binding

_MOST_REPEATS = 20_000_000
_FEWEST_VALUES = 30
_TELLING = 5  # patterns, and four times as many more for each with several responses


def observation_rows(binding: Binding, frequency: Floats) -> Indices | None:
    """List each row as often as it counts, in canonical order, unless weights are not counts."""
    if (frequency % 1).any() or "sampling_weights" in binding.sample.weights:
        return None
    order = binding.problem.canonical_order
    few = frequency.sum() <= max(_MOST_REPEATS, len(order))
    return order.repeat(frequency[order].astype(np.intp)) if few else None


def copied_patterns(problem: Problem) -> int:
    """Count the distinct covariates if rows that repeat them repeat the response too, or give 0.

    Those are copies, as in a bootstrap sample, and not replicates. One would foretell the other.
    """
    patterns = problem.patterns
    repeated = np.bincount(patterns, problem.frequency) >= 2
    if not (repeated.any() and _can_spare_patterns(problem, len(repeated))):
        return 0
    responses = ranks_of(np.atleast_2d(problem.y), problem.rows)
    witness = np.empty(len(repeated), dtype=np.intp)
    witness[patterns] = responses
    mixed = np.bincount(patterns, responses != witness[patterns]) > 0
    # Where events are rare, replicates agree on the commonest response by chance.
    by_response = np.bincount(witness[repeated & ~mixed], minlength=1)
    telling = by_response.sum() - by_response.max()
    return len(repeated) if telling >= _TELLING * (1 + 4 * mixed.sum()) else 0


def _can_spare_patterns(problem: Problem, count: int) -> bool:
    """Tell whether covariates that are held out whole could be predicted from the others."""
    if any(3 * len(each.levels) > count for each in problem.factors.values()):
        return False
    numbers = (values for name, values in problem.encoded.items() if name not in problem.factors)
    return any(len(np.unique(values)) >= _FEWEST_VALUES for values in numbers)


def deal(binding: Binding, frequency: Floats, folds: int, rng: np.random.Generator) -> list[Floats]:
    """Split each row's `frequency` among the folds, which each get a like share of the responses.

    A cluster stays together, and so do copies. There are fewer folds if there are too few
    observations to fill them.
    """
    problem, clusters = binding.problem, binding.sample.clusters
    copied = clusters is None and copied_patterns(problem)
    rows = None if clusters is not None or copied else observation_rows(binding, frequency)
    shares = None
    if rows is None:
        rows = problem.canonical_order[frequency[problem.canonical_order] > 0]
        shares = frequency[rows]
    if clusters is not None:
        _, first, codes = np.unique(clusters.codes[rows], return_index=True, return_inverse=True)
        which = rng.permutation(len(first))[first.argsort().argsort()][codes] % folds
    elif copied:
        _, first, codes = np.unique(problem.patterns[rows], return_index=True, return_inverse=True)
        which = _balanced(problem, rows[first], folds, rng)[codes]
    else:
        which = _balanced(problem, rows, folds, rng)
    if (folds := int(which.max(initial=0)) + 1) < 2:
        raise SSANOVAError("There are too few observations or clusters to hold any out.")
    places = which * problem.rows + rows
    counts = np.bincount(places, shares, folds * problem.rows).astype(float, copy=False)
    return list(counts.reshape(folds, -1))


def _balanced(problem: Problem, rows: Indices, folds: int, rng: np.random.Generator) -> Indices:
    """Give each run of neighbouring responses to the folds, in an order of its own."""
    shuffled, folds = rng.permutation(len(rows)), min(folds, len(rows))
    responses = np.atleast_2d(problem.family.sorting_keys(problem.y))
    order = shuffled[np.lexsort(responses[:, rows[shuffled]])]
    runs = np.tile(np.arange(folds), (-(-len(rows) // folds), 1))
    which = np.empty(len(rows), dtype=np.intp)
    which[order] = rng.permuted(runs, axis=1).ravel()[: len(rows)]
    return which
