"""Rough solutions of the multicategory machine for all folds at once, by ADMM.

With more than two classes, many functions lie exactly on their targets. That makes the dual slow
to solve, but suits a method that alternates a ridge regression with the hinge's own step.
"""

from collections.abc import Sequence

import numpy as np

from ssanova.arrays import Floats
from ssanova.kernels.sections import gram_root

_RESOLUTION = 3e-5  # of the Gram matrix's diagonal
_RELAXATION = 1.7
_PULL = 0.3
_TOLERANCE = 1e-2  # of the functions' change between checks
_BETWEEN_CHECKS = 10
_MOST_CHECKS = 40


class Splitting:
    """Fits each of several arrays of costs, from the last solutions."""

    def __init__(self, costs: Sequence[Floats]) -> None:
        self._costs = np.array(costs)
        k, rows = self._costs.shape[1:]
        self._target = -1 / (k - 1)
        self._pull = _PULL * self._costs.sum(axis=(1, 2)).mean() / rows
        self._state = np.zeros(self._costs.shape, dtype=np.float32)
        self._reach = (self._costs / self._pull).astype(np.float32)
        self._gram: Floats | None = None

    def _use(self, gram: Floats) -> None:
        root = gram_root(gram, _RESOLUTION * (gram.diagonal().mean() - gram.mean()))
        root -= root.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(root @ root.T)
        kept = values > 1e-12 * values.max(initial=0)
        axes = (vectors[:, kept] / np.sqrt(values[kept])).T @ root
        self._gram, self._values, self._axes = gram, values[kept], axes.astype(np.float32)

    def decisions(self, gram: Floats, penalty: float, tolerance: float = _TOLERANCE) -> Floats:
        """Return the functions at the rows: (folds, classes, rows)."""
        if gram is not self._gram:
            self._use(gram)
        shrinkage = (self._values / (self._values + penalty / self._pull)).astype(np.float32)
        state, earlier = self._state, np.inf
        for _ in range(_MOST_CHECKS):
            for _ in range(_BETWEEN_CHECKS):
                dual = (state - self._target).clip(0, self._reach)
                wanted = state - 2 * dual
                wanted -= wanted.mean(axis=1, keepdims=True)
                flat = wanted.reshape(-1, wanted.shape[2])
                fitted = ((flat @ self._axes.T * shrinkage) @ self._axes).reshape(wanted.shape)
                fitted += wanted.mean(axis=2, keepdims=True)
                state += _RELAXATION * (fitted + dual - state)
            if np.sqrt(np.mean((fitted - earlier) ** 2)) < tolerance * np.sqrt(np.mean(fitted**2)):
                break
            earlier = fitted
        return fitted.astype(float)

    @property
    def duals(self) -> Floats:
        """The latest solutions' dual variables, which are only roughly feasible."""
        shares = (self._state - self._target).clip(0, self._reach) / self._reach.clip(1e-30)
        return shares * self._costs


def rough_dual(gram: Floats, costs: Floats, penalty: float) -> Floats:
    """Return a feasible dual that is close to the solution."""
    splitting = Splitting([costs])
    splitting.decisions(gram, penalty, 1e-4)
    dual = splitting.duals[0]
    sums = dual.sum(axis=1, keepdims=True)
    give = np.minimum(dual, costs - dual)
    # The variables off their bounds make the sums equal, if they can.
    shares = (sums - sums.min()) / give.sum(axis=1, keepdims=True).clip(1e-300)
    return dual - shares * give if shares.max() <= 1 else dual * (sums.min() / sums.clip(1e-300))
