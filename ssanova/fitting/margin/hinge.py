"""The support vector machine of Lee, Lin and Wahba (2004), for two or more classes.

Its dual minimises ``sum((a_j - mean a)' K (a_j - mean a)) / (2 penalty) - sum(a) / (k - 1)`` over
0 <= a <= costs, with every class's a_j summing to the same. libsvm has no such machine, and cannot
start from an earlier solution, which is what makes tuning fast.
"""

import numpy as np

from ssanova.arrays import Floats, Indices, Mask
from ssanova.fitting.margin.interior import solve_box
from ssanova.fitting.margin.machine import Machine, Solution, hinges
from ssanova.fitting.margin.splitting import rough_dual
lazy from ssanova.fitting.margin import smo

_TOLERANCES = {True: 1e-8, False: 2e-2}  # of the margins
_GAPS = {True: 1e-8, False: 1e-2}
_MOST_ROUNDS = 5000
_MOVES = 3  # for each variable of a subproblem
_FEW_ROWS = 150
_MOST_VARIABLES = 2000  # in one subproblem
_MOST_NEW = 128


class HingeMachine(Machine):
    """Solves a small subproblem at a time: the variables off their bounds, and the worst on them.

    Attributes
    ----------
    dual : ndarray of shape (classes, rows)
    """

    losses = staticmethod(hinges)

    def __init__(self, costs: Floats) -> None:
        super().__init__(costs)
        self.dual = np.zeros(costs.shape)
        self._sums = np.zeros(costs.shape)
        self._gram: Floats | None = None

    def solve(self, gram: Floats, penalty: float, exact: bool = True) -> Solution:
        if len(self.costs) > 2 and len(gram) > _FEW_ROWS and not self.dual.any():
            self.dual = rough_dual(gram, self.costs, penalty)
        if gram is not self._gram or exact:
            self._gram, self._sums = gram, self.dual @ gram
        self._rescale(penalty)
        rounding = 1e-14 * self.costs.sum() * gram.diagonal().max() / penalty
        tolerance = max(_TOLERANCES[exact], rounding)
        pace = _Pace()
        for _ in range(_MOST_ROUNDS):
            found, ups, downs = self._examine(penalty)
            low = downs.max(axis=1)
            high = ups.min(axis=1)
            gap = self.gap(found)
            worst = max((low - high).max(), low.sum(), -high.sum())
            if worst <= tolerance or gap < _GAPS[exact] or pace.is_stalled(gap):
                return found
            free = (self.dual > 0) & (self.dual < self.costs)
            count = int(free.sum())
            usable = int(np.count_nonzero(self.costs))
            size = min((2 * count + _MOST_NEW) * pace.breadth, _MOST_VARIABLES, usable)
            if direct := pace.is_slow(size):
                aim = 1e-4 * tolerance
            else:
                wrong = int(np.count_nonzero(((ups < 0) | (downs > 0)) & ~free))
                size = min(count + min(2 * wrong + 20, _MOST_NEW), size)
                aim = max(tolerance / 2, worst / 30)
            self._improve(found, *_choose(ups, downs, free, size), aim, direct)
            pace.spend(size, len(gram))
        return found._replace(converged=gap < 1e-4)

    def _examine(self, penalty: float) -> tuple[Solution, Floats, Floats]:
        """Return the solution, and the slopes of the variables that can rise and that can fall."""
        k = len(self.costs)
        functions = (self._sums.mean(axis=0) - self._sums) / penalty
        gradient = -functions - 1 / (k - 1)
        ups = np.where(self.dual < self.costs, gradient, np.inf)
        downs = np.where(self.dual > 0, gradient, -np.inf)
        reach = k * np.abs(gradient).max() + 1
        intercepts = _intercepts(downs.max(axis=1), ups.min(axis=1), reach)[:, None]
        coefficients = (self.dual.mean(axis=0) - self.dual) / penalty
        found = Solution(penalty, intercepts[:, 0], coefficients, functions + intercepts, True)
        return found, ups - intercepts, downs - intercepts

    def _rescale(self, penalty: float) -> None:
        """If the classes are all but separated, keep the functions and not the dual."""
        bounded = np.count_nonzero((self.dual == self.costs) & (self.costs > 0))
        if 10 * bounded < np.count_nonzero(self.dual):
            square = np.vdot(self.dual - self.dual.mean(axis=0), self._sums)
            linear = penalty * self.dual.sum() / (len(self.dual) - 1)
            if linear < 0.99 * square:
                self.dual, self._sums = linear / square * self.dual, linear / square * self._sums

    def _improve(
        self, found: Solution, classes: Indices, rows: Indices, aim: float, direct: bool
    ) -> None:
        """Solve a subproblem `direct`ly, or take some moves on it."""
        k = len(self.costs)
        hessian = smo.gather(self._gram, rows, classes, k, found.penalty)
        starts, upper = classes.searchsorted(np.arange(k + 1)), self.costs[classes, rows]
        a, gradient = self.dual[classes, rows], -found.decisions[classes, rows] - 1 / (k - 1)
        if direct:
            solve_box(hessian, classes, k, upper, a, gradient, aim)
        else:
            smo.descend(hessian, starts, upper, a, gradient, aim, _MOVES * len(a))
        smo.add_rows(self._sums, self._gram, rows, classes, a - self.dual[classes, rows])
        self.dual[classes, rows] = a

    def gap(self, solution: Solution) -> float:
        """Return the latest solution's objective less the dual's, as a share of the former."""
        dual = self.dual.sum() / (len(self.dual) - 1) - solution.penalty * solution.squared_norm / 2
        objective = self.objective(solution)
        return float(objective - dual) / max(objective, 1e-12 * self.costs.sum(), 1e-300)


class _Pace:
    """Calls for a direct solution once pairwise moves have spent its cost to little effect.

    Attributes
    ----------
    breadth : int
        Multiplies the size of a direct subproblem, and doubles while those help little.
    """

    def __init__(self) -> None:
        self._mark, self._nanoseconds, self._attempts, self.breadth = np.inf, 0.0, 0, 1

    def is_stalled(self, gap: float) -> bool:
        """Note the duality gap, and tell whether only rounding is left of it."""
        if gap < self._mark / 4:
            self._mark, self._nanoseconds, self._attempts = gap, 0.0, 0
        return self._attempts > 1 and gap < 1e-6

    def spend(self, size: int, rows: int) -> None:
        self._nanoseconds += 3e5 + size * (4 * _MOVES * size + rows / 4)

    def is_slow(self, size: int) -> bool:
        if slow := self._nanoseconds > 1e6 + 100 * size**2 + size**3 / 8:
            self._nanoseconds, self._attempts = 0.0, self._attempts + 1
            self.breadth *= 2 if self._attempts > 1 and size < _MOST_VARIABLES else 1
        return slow


def _choose(ups: Floats, downs: Floats, free: Mask, size: int) -> tuple[Indices, Indices]:
    """Return the classes and rows of a subproblem, given the slopes net of the intercepts."""
    urgency = np.maximum(-ups, downs)
    usable = urgency > -np.inf
    chosen = np.zeros(urgency.shape, dtype=bool)
    if np.count_nonzero(free) < _MOST_VARIABLES - _MOST_NEW:
        urgency[free] = np.inf
    chosen.flat[np.argpartition(-urgency.ravel(), size - 1)[:size]] = True
    # Each class needs ways both up and down, however slight their slopes.
    ways = min(_MOST_NEW // (4 * len(ups)), size // (4 * len(ups)), ups.shape[1] - 1)
    for slopes in (ups, -downs):
        np.put_along_axis(chosen, np.argpartition(slopes, ways)[:, : ways + 1], True, axis=1)
    classes, rows = np.nonzero(chosen & usable)
    return np.ascontiguousarray(classes), np.ascontiguousarray(rows)


def _intercepts(low: Floats, high: Floats, reach: float) -> Floats:
    """Return values between `low` and `high` that sum to zero, or come as near as they can."""
    low = np.maximum(low, -reach)
    high = np.minimum(high, reach)
    low, high = np.minimum(low, (low + high) / 2), np.maximum(high, (low + high) / 2)
    if low.sum() < 0 < high.sum():
        low, high = np.maximum(low, high - high.sum()), np.minimum(high, low - low.sum())
    share = -low.sum() / max((high - low).sum(), 1e-300)
    intercepts = low + min(max(share, 0), 1) * (high - low)
    return intercepts - intercepts.mean()
