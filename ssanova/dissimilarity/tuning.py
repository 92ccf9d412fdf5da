"""Choose the penalty by leaving out pairs, and the dimension by the eigenvalues."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.dissimilarity.pairs import Pairs
from ssanova.dissimilarity.solver import Solver, largest_penalty
from ssanova.threads import parallel_map

_SHARES = 0.7 ** np.arange(2, 20)  # of the penalty that leaves no dimension
_FOLDS = 5
_ENOUGH = 1500  # pairs held out, after which more folds add little
_ROUGH = 5e-3


class _Fold:
    def __init__(self, pairs: Pairs, held: Mask) -> None:
        self.held = pairs.keeping(held)
        self._solver = Solver(pairs.keeping(~held))
        self._share = pairs.weights[~held].sum() / pairs.weights.sum()

    def errors(self, penalty: float) -> Floats:
        found = self._solver.solve(self._share * penalty, _ROUGH)
        return np.abs(self.held.values - self.held.squares_in(found.coordinates))


def tune(pairs: Pairs, penalties: Floats | None, seed: int) -> tuple[pd.DataFrame, float]:
    """Return the mean held-out error by penalty, and the largest penalty that is about the best.

    A tree of pairs is never held out, so that each fold stays connected.
    """
    order = np.random.default_rng(seed).permutation(len(pairs.values))
    tree = pairs.spanning(order[np.argsort(pairs.values[order] == 0, kind="stable")])
    spare, which = order[~tree[order]], np.full(len(order), -1)
    which[spare] = np.arange(len(spare)) % _FOLDS
    count = min(_FOLDS, len(spare), -(-_ENOUGH * _FOLDS // max(len(spare), 1)))
    folds = [_Fold(pairs, which == number) for number in range(count)]
    tried = largest_penalty(pairs) * _SHARES if penalties is None else penalties
    if not folds:  # a tree can be fitted exactly
        return pd.DataFrame(columns=["criterion", "std_err"]), float(tried[-1])
    weights = np.concatenate([fold.held.weights for fold in folds])
    shares = weights / weights.sum()
    errors = list[Floats]()
    negligible = 1e-3 * np.median(pairs.values)
    for penalty in tried.tolist():
        errors.append(np.concatenate(parallel_map(partial(_Fold.errors, penalty=penalty), folds)))
        excess, spread = _means(np.array(errors) - min(errors, key=shares.__matmul__), shares)
        best = int((excess <= spread + negligible).argmax())
        if penalties is None and len(errors) - best > 2:
            break
    table = pd.DataFrame(
        np.transpose(_means(errors, shares)), tried[: len(errors)], ["criterion", "std_err"]
    )
    return table, float(tried[best])


def _means(values: Iterable[Floats], shares: Floats) -> tuple[Floats, Floats]:
    """Return each row's weighted mean, and its standard error."""
    rows = np.array(list(values))
    means = rows @ shares
    return means, np.sqrt((rows - means[:, None]) ** 2 @ shares**2)


def dimension_at_gap(eigenvalues: Floats, noise: float) -> int:
    """Return how many eigenvalues precede their largest fall, as a ratio above some `noise`."""
    raised = np.append(eigenvalues, 0) + 1e-3 * eigenvalues[0] + noise
    return int((raised[:-1] / raised[1:]).argmax()) + 1
