"""A function g and its gradient F, fitted through first-order expansions between neighbours.

It minimises the weighted mean over pairs of the logistic loss of row i at
``g(x_j) + F(x_j)'(x_i - x_j)``, plus the penalty times the squared norms of g and F.
"""

import numpy as np
from scipy.linalg import helmert
from scipy.special import log_softmax
lazy from scipy.optimize import minimize

from ssanova.arrays import Floats, Indices
from ssanova.fitting.margin.machine import Solution
from ssanova.kernels import Kernel

_NEIGHBOURS = 60
_RESOLUTION = 1e-5  # of the Gram matrix's largest eigenvalue


class Neighbourhoods:
    """Points in the span of their differences, their neighbours, and the kernel's features.

    Attributes
    ----------
    neighbours, closeness : ndarray of shape (rows, neighbours)
    features : ndarray of shape (rows, rank)
    """

    def __init__(self, points: Floats, kernel: Kernel, order: Indices) -> None:
        left, lengths, right = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        spanning = lengths > 1e-9 * lengths[0]
        self.points, self.axes = (left * lengths)[:, spanning], right[spanning]
        gram = kernel.matrix(points, points)
        ranks = np.argsort(-gram[:, order].round(10), kind="stable")
        self.neighbours = order[ranks[:, :_NEIGHBOURS]]
        self.closeness = np.take_along_axis(gram, self.neighbours, axis=1)
        values, vectors = np.linalg.eigh(gram)
        kept = values > _RESOLUTION * values[-1]
        self.values, self.features = values[kept], vectors[:, kept] * np.sqrt(values[kept])
        self.steps = self.points[self.neighbours] - self.points[:, None]
        self.steps = np.concatenate([np.ones((*self.neighbours.shape, 1)), self.steps], axis=2)


class TaylorFit:
    """Solves by L-BFGS, from its last solution. More than two classes have a multinomial loss."""

    def __init__(self, space: Neighbourhoods, y: Indices, costs: Floats) -> None:
        self._space = space
        k = len(costs)
        shares = costs.sum(axis=0)
        self._contrasts = helmert(k).T / np.sqrt(2)  # for two classes, g is the log odds
        weights = space.closeness * shares[:, None] * shares[space.neighbours]
        self._weights = weights / weights.sum()
        self._observed = y[space.neighbours][:, None] == np.arange(k)[:, None]
        self._shape = len(space.values), k - 1, space.steps.shape[2]
        self._beta = np.zeros(self._shape)
        self._intercepts = np.zeros(k - 1)

    def _objective(
        self, beta: Floats, intercepts: Floats, penalty: float
    ) -> tuple[float, Floats, Floats]:
        local = np.tensordot(self._space.features, beta, 1)
        local[:, :, 0] += intercepts
        logs = log_softmax(self._contrasts @ (local @ self._space.steps.transpose(0, 2, 1)), axis=1)
        residuals = (np.exp(logs) - self._observed) * self._weights[:, None]
        pulls = self._contrasts.T @ residuals @ self._space.steps
        gradient = np.tensordot(self._space.features.T, pulls, 1) + 2 * penalty * beta
        loss = -np.vdot((logs * self._observed).sum(axis=1), self._weights)
        value = float(loss + penalty * np.vdot(beta, beta))
        return value, gradient, pulls[:, :, 0].sum(axis=0)

    def solve(self, penalty: float, exact: bool = True) -> Solution:
        """Return g as the classes' functions."""
        space, count = self._space, len(self._intercepts)
        # Scaling by the Hessian's rough diagonal saves most of the iterations.
        spreads = np.einsum("ij,ijk->k", self._weights, space.steps**2)
        curvature = np.outer(space.values / len(space.features), spreads / 8) + 2 * penalty
        scales = np.broadcast_to(curvature[:, None] ** -0.5, self._shape).ravel()
        scales = np.append(scales, np.full(count, 3.0))

        def objective(scaled: Floats) -> tuple[float, Floats]:
            flat = scaled * scales
            value, slopes, shifts = self._objective(
                flat[:-count].reshape(self._shape), flat[-count:], penalty
            )
            return value, np.append(slopes, shifts) * scales

        options = {"ftol": 1e-12 if exact else 1e-5, "gtol": 1e-9, "maxiter": 2000}
        start = np.append(self._beta, self._intercepts) / scales
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        flat = found.x * scales
        self._beta, self._intercepts = flat[:-count].reshape(self._shape), flat[-count:]
        g = self._contrasts @ self._beta[:, :, 0].T
        intercepts = self._contrasts @ self._intercepts
        decisions = g @ space.features.T + intercepts[:, None]
        coefficients = g / space.values @ space.features.T
        return Solution(penalty, intercepts, coefficients, decisions, found.status != 1)

    def squared_norms(self) -> Floats:
        """Return the squared norm of the derivative along each of the points' own axes."""
        return ((self._beta[:, :, 1:] @ self._space.axes) ** 2).sum(axis=(0, 1))
