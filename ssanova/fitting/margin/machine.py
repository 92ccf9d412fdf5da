"""What a large-margin solver provides.

Each of k classes has a function, and the functions sum to zero. ``costs[j, i]`` is what calling
row i class j adds to the mean cost: 0 for its own class, and for a row that is held out.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats


class Solution(NamedTuple):
    """The functions ``intercepts + coefficients @ gram``, which at the rows are `decisions`."""

    penalty: float
    intercepts: Floats
    coefficients: Floats
    decisions: Floats
    converged: bool

    @property
    def squared_norm(self) -> float:
        """The sum of the functions' squared norms."""
        return float(np.vdot(self.coefficients, self.decisions - self.intercepts[:, None]))


def hinges(decisions: Floats) -> Floats:
    """Return how far each function is above -1 / (k - 1), its target outside its own class."""
    return np.maximum(decisions + 1 / (len(decisions) - 1), 0)


class Machine(ABC):
    """Minimises ``sum(costs * losses(f)) + penalty * sum(|h_j|^2) / 2``, from its last solution."""

    def __init__(self, costs: Floats) -> None:
        self.costs = costs

    @abstractmethod
    def solve(self, gram: Floats, penalty: float, exact: bool = True) -> Solution:
        """Return the solution, to full precision or to what tuning needs."""

    @staticmethod
    @abstractmethod
    def losses(decisions: Floats) -> Floats:
        """Return the loss of each function's value, for a row that is not of its class."""

    def objective(self, solution: Solution) -> float:
        """Return what the machine minimises."""
        loss = float(np.vdot(self.costs, self.losses(solution.decisions)))
        return loss + solution.penalty * solution.squared_norm / 2
