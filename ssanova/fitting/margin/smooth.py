"""Two-class machines with a smooth loss, by Newton's method with conjugate gradients."""

from abc import abstractmethod

import numpy as np
from scipy.special import expit
lazy from scipy.sparse.linalg import LinearOperator, cg

from ssanova.arrays import Floats
from ssanova.fitting.margin.machine import Machine, Solution

_TOLERANCES = {True: 1e-8, False: 5e-2}  # of the last change in the function


class SmoothMachine(Machine):
    """Holds the second class's function f, since the first's is -f."""

    def __init__(self, costs: Floats) -> None:
        super().__init__(costs)
        self._coefficients, self._intercept = np.zeros(costs.shape[1]), 0.0

    @staticmethod
    @abstractmethod
    def _slopes(decisions: Floats) -> tuple[Floats, Floats]:
        """Return the first two derivatives of `losses`."""

    def solve(self, gram: Floats, penalty: float, exact: bool = True) -> Solution:
        c, b, change = self._coefficients, self._intercept, np.inf
        h = gram @ c

        def objective(c: Floats, h: Floats, b: float) -> float:
            with np.errstate(over="ignore", invalid="ignore"):
                return float(np.vdot(self.costs, self.losses(_both(h + b))) + penalty * c @ h)

        if not objective(c, h, b) < objective(0 * c, 0 * h, 0.0):
            c, h, b = 0 * c, 0 * h, 0.0
        for _ in range(100):
            dc, dh, db = self._newton(gram, penalty, c, h + b, 1e-4 if exact else 3e-2)
            length, before = 1.0, objective(c, h, b) * (1 + 1e-14)
            while (
                length > 1e-9
                and not objective(c + length * dc, h + length * dh, b + length * db) <= before
            ):
                length /= 2
            c = c + length * dc
            h = h + length * dh
            b = b + length * db
            change = np.abs(dh + db).max() / (1 + np.abs(h).max())
            if change < _TOLERANCES[exact] or length <= 1e-9:
                break
        self._coefficients, self._intercept = c, b
        return Solution(penalty, np.array([-b, b]), _both(c), _both(h + b), change < 1e-5)

    def _newton(
        self, gram: Floats, penalty: float, c: Floats, f: Floats, tolerance: float
    ) -> tuple[Floats, Floats, float]:
        """Solve ``W (K dc + db) + 2 penalty dc = r`` with dc summing to zero."""
        first, second = (self.costs * each for each in self._slopes(_both(f).clip(-200, 200)))
        residuals = first[0] - first[1] - 2 * penalty * c
        weights = second.sum(axis=0)
        weights = np.maximum(weights, 1e-9 * self.costs.sum(axis=0))
        roots = np.sqrt(weights)
        normal = roots / np.linalg.norm(roots)

        def across(values: Floats) -> Floats:
            return values - normal * (normal @ values)

        def product(values: Floats) -> Floats:
            return across(roots * (gram @ (roots * values))) + 2 * penalty * values

        target = across(residuals / np.where(roots > 0, roots, 1))
        operator = LinearOperator(gram.shape, product, dtype=float)
        dc = roots * across(cg(operator, target, rtol=tolerance, maxiter=500)[0])
        dh = gram @ dc
        return dc, dh, float((residuals.sum() - weights @ dh) / weights.sum())


def _both(values: Floats) -> Floats:
    return np.array([-values, values])


class LogisticMachine(SmoothMachine):
    """The loss ``log(1 + exp(-y f))``, whose f estimates the log odds."""

    @staticmethod
    def losses(decisions: Floats) -> Floats:
        return np.logaddexp(0, decisions)

    @staticmethod
    def _slopes(decisions: Floats) -> tuple[Floats, Floats]:
        return expit(decisions), expit(decisions) * expit(-decisions)


class ExponentialMachine(SmoothMachine):
    """The loss ``exp(-y f)``, whose f estimates half the log odds."""

    @staticmethod
    def losses(decisions: Floats) -> Floats:
        return np.exp(np.minimum(decisions, 200))

    @staticmethod
    def _slopes(decisions: Floats) -> tuple[Floats, Floats]:
        return np.exp(decisions), np.exp(decisions)
