"""Piecewise linear losses under an l1 penalty, by the dual simplex method of HiGHS."""

import numpy as np
lazy from highspy import Highs

from ssanova.arrays import Floats, Indices
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import PiecewiseLoss
from ssanova.fitting.sparse.path import Path, Step

_ABOVE = 1.00002  # keeps a penalty clear of a breakpoint, where the solution is not unique


class Programme:
    """Minimise ``sum(max(low r, high r)) + penalty * sum(weight |b|)``, with r = y - b0 - X b.

    The dual maximises y'u over low <= u <= high, with 1'u = 0 and |X'u| <= penalty weight. A new
    penalty moves only those bounds, so the last basis stays dual feasible. A column's constraint
    is added when it is violated.

    Parameters
    ----------
    matrix : Matrix
        The columns X and their weights, and whether b must not be negative.
    y, low, high : ndarray
    intercept : bool
        Whether there is a b0.
    charges : ndarray, optional
        What each unit of a coefficient costs, besides the penalty.
    """

    dual: Floats

    def __init__(
        self,
        matrix: Matrix,
        y: Floats,
        low: Floats,
        high: Floats,
        intercept: bool = True,
        charges: Floats | None = None,
    ) -> None:
        self._matrix, self._rows, self._intercept = matrix, np.flatnonzero(high > low), intercept
        self._charges = np.zeros(len(matrix.values)) if charges is None else charges
        self._centre = float(np.median(y[self._rows])) * intercept
        self._y = y - self._centre
        self._spread = float(np.abs(self._y[self._rows]).mean()) or 1.0
        self._unit = float((high - low)[self._rows].mean())  # the solver's tolerances are absolute
        self._highs, count = Highs(), len(self._rows)
        for option, value in {"output_flag": False, "presolve": "off", "solver": "simplex"}.items():
            self._highs.setOptionValue(option, value)
        self._highs.addVars(count, low[self._rows] / self._unit, high[self._rows] / self._unit)
        costs = -self._y[self._rows] / self._spread
        self._highs.changeColsCost(count, np.arange(count, dtype=np.int32), costs)
        self._columns = np.zeros(0, dtype=np.intp)
        self._shifts = np.zeros(0)
        self._scales = np.zeros(0)
        self._constrain(np.full((1, count), float(intercept)))
        self._add(matrix.forced)

    def _constrain(self, values: Floats) -> None:
        which, where = np.nonzero(values)
        starts = which.searchsorted(np.arange(len(values)))
        none = np.zeros(len(values))
        self._highs.addRows(
            len(values), none, none, len(which), starts, where, values[which, where]
        )

    def _add(self, columns: Indices) -> None:
        # Less its median an indicator is mostly zero, and since 1'u = 0 the constraint is the same.
        values = self._matrix.values[columns][:, self._rows]
        shifts = np.quantile(values, 0.5, axis=1, method="lower") * self._intercept
        values = values - shifts[:, None]
        # HiGHS ignores entries below 1e-9 and refuses those above 1e15.
        scales = np.abs(values).max(axis=1).clip(1e-150)
        self._constrain(values / scales[:, None])
        self._scales = np.append(self._scales, scales)
        self._columns = np.append(self._columns, columns)
        self._shifts = np.append(self._shifts, shifts)

    def _run(self, penalty: float) -> tuple[Floats, Floats]:
        """Return u at every row, and the multipliers of the constraints."""
        own = self._columns
        bounds = (penalty * self._matrix.weights[own] + self._charges[own]) / self._unit
        for row, bound in enumerate((bounds / self._scales).tolist(), 1):
            self._highs.changeRowBounds(row, -np.inf if self._matrix.positive else -bound, bound)
        self._highs.run()
        solution = self._highs.getSolution()
        dual = np.zeros(self._matrix.values.shape[1])
        dual[self._rows] = solution.col_value
        return self._unit * dual, -self._spread * np.array(solution.row_dual)

    def _scores(self, dual: Floats) -> Floats:
        """Return the penalty below which each column that has no constraint would need one."""
        weights = np.where(self._matrix.weights > 0, self._matrix.weights, np.inf)
        scores = (self._matrix.norms(dual[None]) - self._charges) / weights
        scores[self._columns] = 0
        return scores

    @property
    def converged(self) -> bool:
        """Whether the latest solution is optimal."""
        return self._highs.getModelStatus().name == "kOptimal"

    def solve(self, penalty: float) -> tuple[float, Indices, Floats]:
        """Return the intercept, the columns in use and their coefficients."""
        while True:
            self.dual, multipliers = self._run(penalty)
            scores = self._scores(self.dual)
            if not scores.max(initial=0) > penalty * (1 + 1e-7):
                break
            found = np.argsort(-scores, kind="stable")[: 10 + len(self._columns)]
            self._add(found[scores[found] > 0.8 * penalty])
        beta = multipliers[1:] / self._scales
        used = np.flatnonzero(np.abs(multipliers[1:]) > 1e-9 * self._spread)
        return self._centre + multipliers[0] - beta @ self._shifts, self._columns[used], beta[used]

    def largest(self) -> float:
        """Return a penalty just above the least at which no penalised column is used."""
        null = self._run(0.0)[0]
        # With ties this dual is one of many, so it gives only an upper bound.
        penalty = bound = float(self._scores(null).max(initial=0))
        while not (size := self._size(penalty := 0.8 * penalty)):
            if penalty <= 1e-6 * bound:
                return 0.0
        # The optimum is concave and piecewise linear in the penalty, with that size as its slope.
        while size and (step := float(self._y @ (null - self.dual)) / size) > 0:
            size = self._size(penalty := _ABOVE * (penalty + step))
        return penalty

    def _size(self, penalty: float) -> float:
        """Solve, and return the weighted l1 norm of the coefficients."""
        _, columns, beta = self.solve(penalty)
        return float(self._matrix.weights[columns] @ np.abs(beta))


class ProgrammePath(Path):
    """Minimise a piecewise linear loss plus ``penalty * sum(weight |b|)``."""

    def __init__(self, loss: PiecewiseLoss, matrix: Matrix) -> None:
        self._loss, self._matrix, (y, low, high) = loss, matrix, loss.pieces()
        y = y - (0 if loss.offsets is None else loss.offsets[0])
        self._programme = Programme(matrix, y, low * loss.shares, high * loss.shares)

    def largest(self) -> float:
        return self._programme.largest()

    def at(self, penalty: float) -> Step:
        intercept, columns, beta = self._programme.solve(penalty)
        self._used = columns
        free, loss = np.array([intercept]), self._loss
        eta = loss.predictors(free, beta[None] @ self._matrix.values[columns])
        deviance = float(loss.deviances(eta) @ loss.shares)
        converged = self._programme.converged
        return Step(penalty, free, columns, beta[:, None], deviance, converged=converged)

    def prospect(self) -> float:
        loss, dual = self._loss, self._programme.dual
        steepest = self._matrix.steepest(dual[None], self._used, loss.shares)
        variance = dual**2 @ np.where(loss.shares > 0, 1 / loss.shares.clip(1e-300), 0)
        return float(steepest**2 * loss.observations / max(float(variance), 1e-300))
