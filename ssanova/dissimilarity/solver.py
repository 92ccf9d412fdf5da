"""Minimise ``sum(w |d - K_ii - K_jj + 2 K_ij|) + penalty * trace(K)`` over K = Z Z'.

The dual maximises u'd over |u| <= w, with no eigenvalue of the Laplacian of u above the penalty.
An augmented Lagrangian in Z gives both, and Z gains a column wherever the dual is infeasible.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

from ssanova.arrays import Floats
from ssanova.dissimilarity.pairs import Pairs
from ssanova.progress import advance
lazy from ssanova.dissimilarity.loops import lagrangian

_MOST_ROUNDS = 120
_STEPS = 60  # of L-BFGS in each of the first rounds; later ones get more
_JOINT_AXES = 24  # beyond which a point's Hessian is taken to be diagonal
_WIDTHS = 0.3, 0.01  # the first and the least, in typical squared distances


class Placement(NamedTuple):
    """Principal coordinates, their objective, and how far it can be above the least, as a share."""

    coordinates: Floats
    objective: float
    gap: float


def laplacian(pairs: Pairs, entries: Floats) -> Floats:
    """Return the sum over pairs of ``entry (e_i - e_j)(e_i - e_j)'``."""
    matrix = -pairs.graph(entries).toarray()
    matrix += matrix.T
    np.fill_diagonal(matrix, -matrix.sum(axis=1))
    return matrix


def largest_penalty(pairs: Pairs) -> float:
    """Return the penalty above which every object is at one point."""
    return float(np.linalg.eigvalsh(laplacian(pairs, pairs.weights))[-1])


class _Scaling:
    """An inverse root of each point's own block of the Hessian, which halves the iterations."""

    def __init__(
        self, pairs: Pairs, points: Floats, prices: Floats, width: float, penalty: float
    ) -> None:
        # Only a pair whose price is off its bounds has curvature, though the others may come to.
        links = pairs.graph(np.where(np.abs(prices) < pairs.weights, 4, 0.04) / width).tocsr()
        links, lead = links + links.T, points[:, :_JOINT_AXES]
        degrees = links.sum(axis=1)[:, None]
        near = links @ points
        spreads = links @ points**2 + (degrees * points - 2 * near) * points
        self._diagonal = (penalty + spreads.clip(0)) ** -0.5
        squares, cross = (lead[:, :, None] * each[:, None, :_JOINT_AXES] for each in (lead, near))
        blocks = (links @ squares.reshape(len(lead), -1)).reshape(squares.shape)
        blocks += degrees[:, None] * squares - cross - cross.transpose(0, 2, 1)
        ridge = penalty + 1e-12 * np.einsum("ijj->i", blocks)[:, None, None]
        self._roots = np.linalg.inv(np.linalg.cholesky(blocks + ridge * np.eye(lead.shape[1])))

    def times(self, rows: Floats) -> Floats:
        scaled = rows * self._diagonal
        scaled[:, :_JOINT_AXES] = (rows[:, None, :_JOINT_AXES] @ self._roots)[:, 0]
        return scaled

    def transposed(self, rows: Floats) -> Floats:
        scaled = rows * self._diagonal
        scaled[:, :_JOINT_AXES] = (self._roots @ rows[:, :_JOINT_AXES, None])[:, :, 0]
        return scaled


class Solver:
    """Solves at one penalty after another, each from the last solution."""

    def __init__(self, pairs: Pairs) -> None:
        self._unit = np.median(pairs.values[pairs.values > 0])
        self._weight = pairs.weights.mean()
        scaled = pairs.values / self._unit, pairs.weights / self._weight
        self._pairs = Pairs(pairs.count, pairs.first, pairs.second, *scaled)
        self._points = np.random.default_rng(0).normal(size=(pairs.count, min(pairs.count, 6))) / 4
        self._prices, self._width = np.zeros(len(pairs.values)), _WIDTHS[0]

    def solve(self, penalty: float, tolerance: float) -> Placement:
        """Go on until the duality gap is within the tolerance."""
        pairs, penalty = self._pairs, penalty / self._weight
        best, bound, gap = (np.inf, self._points), 0.0, 1.0
        self._width = min(4 * self._width, _WIDTHS[0])
        for number in range(_MOST_ROUNDS):
            advance()
            effort = 1 + number // 8
            self._descend(penalty, max(gap, tolerance) / effort**2, _STEPS * effort)
            errors = np.abs(pairs.values - pairs.squares_in(self._points))
            objective = float(pairs.weights @ errors + penalty * (self._points**2).sum())
            best = min(best, (objective, self._points), key=lambda each: each[0])
            # LAPACK's drivers for a few eigenvalues can miss the largest when it is repeated.
            values, vectors = np.linalg.eigh(laplacian(pairs, self._prices))
            scale = penalty / max(float(values[-1]), penalty)
            bound = max(bound, scale * float(self._prices @ pairs.values))
            if (gap := 1 - bound / best[0]) <= tolerance:
                break
            above = vectors[:, values > penalty * (1 + tolerance / 2)]
            self._widen(above[:, -self._points.shape[1] - 10 :])
            # If only the dual's infeasibility is left, a wider band is minimised more exactly.
            settled = effort > 2 and abs(1 - self._prices @ pairs.values / objective) < gap / 5
            self._width = min(2 * self._width, 3) if settled else max(self._width / 3, _WIDTHS[1])
        return Placement(
            best[1] * self._unit**0.5, best[0] * self._unit * self._weight, max(gap, 0)
        )

    def _descend(self, penalty: float, gap: float, steps: int) -> None:
        """Minimise the Lagrangian, the more closely the smaller the gap, and update the prices."""
        pairs, shape, updated = self._pairs, self._points.shape, np.empty(len(self._prices))
        arrays = pairs.first, pairs.second, pairs.values, pairs.weights, self._prices
        scaling = _Scaling(pairs, self._points, self._prices, self._width, penalty)

        def objective(flat: Floats) -> tuple[float, Floats]:
            points = self._points + scaling.times(flat.reshape(shape))
            gradient = 2 * penalty * points
            value = lagrangian(points, *arrays, self._width, gradient, updated)
            return value + penalty * np.vdot(points, points), scaling.transposed(gradient).ravel()

        least = gap * penalty * np.abs(scaling.transposed(self._points)).mean()
        options = {"maxiter": steps, "maxcor": 4, "ftol": 0, "gtol": least}
        start = np.zeros(self._points.size)
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        objective(found.x)
        points = self._points + scaling.times(found.x.reshape(shape))
        left, lengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        kept = lengths >= 1e-4 * lengths[0]
        self._points, self._prices = np.ascontiguousarray((left * lengths)[:, kept]), updated

    def _widen(self, vectors: Floats) -> None:
        """Add the directions along which the objective falls, and that the points lack."""
        lengths = np.linalg.norm(self._points, axis=0)
        axes = self._points / lengths.clip(1e-150)
        left, sizes, _ = np.linalg.svd(vectors - axes @ (axes.T @ vectors), full_matrices=False)
        self._points = np.hstack([self._points, left[:, sizes > 0.5] * (0.1 * self._width) ** 0.5])
