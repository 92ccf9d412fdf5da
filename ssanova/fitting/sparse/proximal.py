"""Penalised likelihood along a path, by proximal Newton steps on a working set."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.families import Derivatives
from ssanova.fitting.sparse.dictionary import Dictionary
from ssanova.fitting.sparse.groups import Progress
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Path, Step
from ssanova.fitting.sparse.working import Curvature, WorkingSet

# Tolerances of the optimality conditions, as shares of the penalty.
EXACT, ROUGH, LOOSE = 1e-6, 1e-3, 2e-2

_TIGHTER = np.array([[1], [1], [0.2]])  # leaves a step room for the quadratic's own error
_PATIENCE, _MOST_ENTRIES = 25, 3
_NEAR_ENOUGH = 100  # times the tolerance, for steps that have stalled
_NEAR = 0.85  # of the penalty: a group with a higher score may enter at the next one
_FEW_COLUMNS = 50  # which are not worth screening
_MANY_ROWS, _DRIFT = 2000, 0.05  # an edf moves about a quarter as much as the weights
MOST_GRAM = 1500  # columns whose cross-products replace the rows


@dataclass
class _Point:
    """Coefficients, and the loss there. `score` is that with the constants refitted."""

    free: Floats
    beta: Floats
    deviance: float
    free_score: Floats
    score: Floats
    eta: Floats
    rows: Derivatives
    residuals: Floats


class ProximalPath(Path):
    """Minimise ``loss + penalty * sum(weight * (l1 |b_g| + l2 |b_g|^2 / 2))`` over groups g.

    The Hessian is kept for as long as the steps converge quickly with it. A `start` suits only
    groups of one column.
    """

    def __init__(
        self,
        loss: Loss,
        dictionary: Dictionary,
        tolerance: float = EXACT,
        l1: float = 1.0,
        l2: float = 0.0,
        start: Step | None = None,
    ) -> None:
        self.loss, self.dictionary, self._tolerance = loss, dictionary, tolerance
        self._l1, self._l2, self._quadratic = l1, l2, loss.problem.family.quadratic
        few = min(loss.problem.rows, MOST_GRAM) if self._quadratic and not start else 0
        groups = dictionary.candidates(max(few, _FEW_COLUMNS) if l1 else 2**62)
        self._complete = groups is not None
        self._penalties = np.zeros((3, 0))
        if groups is None:
            groups = np.union1d(dictionary.forced, start.columns) if start else dictionary.forced
        numbers = dictionary.members(groups if start else groups[:0])[0]
        beta = np.zeros((len(numbers), loss.width))
        if start:
            beta[numbers.searchsorted(start.columns)] = start.coefficients
        free = start.free if start else loss.start
        self._point = self._evaluate(free, beta.ravel(), dictionary.columns(numbers))
        variance = self._point.deviance if loss.problem.family.has_scale else 1.0
        self._scale: float = max(variance, 1e-250) ** 0.5
        self._rounding = 4e-16 * float(np.abs(free).max())  # of a response with a large offset
        self._work_on(WorkingSet(dictionary, groups, self._curvature()), fresh=True)

    # The loss and its Hessian

    def _evaluate(self, free: Floats, beta: Floats, columns: Floats) -> _Point:
        loss = self.loss
        eta = loss.predictors(free, beta.reshape(-1, loss.width).T @ columns)
        rows = loss.derivatives(eta)
        weighted, (constants, penalised) = rows.score * loss.shares, loss.feeding
        residuals = weighted if len(weighted) == 1 else penalised.T @ weighted
        deviance = float(rows.deviance @ loss.shares)
        score = (columns @ residuals.T).ravel()
        free_score = weighted.sum(axis=1) @ constants
        return _Point(free, beta, deviance, free_score, score, eta, rows, residuals)

    def _visit(self, free: Floats, beta: Floats) -> _Point:
        with np.errstate(all="ignore"):  # a wild trial step gives NaN, and is then rejected
            point = self._evaluate(free, beta, self._set.columns)
            point.score -= point.free_score @ self._set.regression
        return point

    def _curvature(self) -> Curvature:
        point, loss = self._point, self.loss
        # Far from its estimate the loss may be flat or concave in a shape or a cutpoint.
        least = 0.0 if self._quadratic else np.abs(point.free_score)
        return Curvature(self._information(), loss.feeding, least)

    def _information(self) -> Floats:
        """Return the rows' own curvature. With long tails, the expected one converges slowly."""
        point, loss = self._point, self.loss
        return loss.problem.family.curvature(point.eta, point.rows) * loss.shares

    def _work_on(self, work: WorkingSet, fresh: bool) -> None:
        """Restate the point on a set that begins with its groups; `fresh` if the Hessian is new."""
        point, self._set = self._point, work
        beta = np.zeros(len(work.solver.hessian))
        beta[: len(point.beta)] = point.beta
        score = (work.columns @ point.residuals.T).ravel() - point.free_score @ work.regression
        point.beta, point.score, self._fresh = beta, score, fresh

    def _refresh(self) -> None:
        """Take the Hessian at the current point, and let go of groups that are far from use."""
        point, work = self._point, self._set
        kept = np.ones(len(work.groups), dtype=bool)
        if not self._complete and len(kept):
            sizes, scores = (
                np.add.reduceat(v**2, work.solver.starts[:-1]) for v in (point.beta, point.score)
            )
            kept = (sizes > 0) | (np.sqrt(scores) >= 0.9 * _NEAR * self._penalties[0])
            point.beta = point.beta[kept.repeat(work.sizes * self.loss.width)]
            self._penalties = np.ascontiguousarray(self._penalties[:, kept])
        renewed = WorkingSet(self.dictionary, work.groups[kept], self._curvature(), work)
        self._work_on(renewed, fresh=True)

    # One penalty

    def _set_penalty(self, penalty: float) -> None:
        # Under a slight penalty, the standard error of a score sets the scale.
        noise = min(max(abs(self._point.deviance) ** 0.5, 1e-4 * self._scale), self._scale)
        slack = self._tolerance * noise / self.loss.observations**0.5 + self._rounding
        l1, l2 = self._l1 * penalty, self._l2 * penalty
        self._penalties = np.multiply.outer((l1, l2, self._tolerance * l1), self._set.weights)
        self._penalties[2] += slack * self._set.spreads

    def _minimise(self, penalty: float) -> bool:
        """Solve on the working set, and tell whether that converged."""
        self._set_penalty(penalty)
        previous, least = np.inf, 1e-2 * self._tolerance * self._scale + self._rounding
        progress = Progress(3 if self._quadratic else _PATIENCE)
        while True:
            point, work = self._point, self._set
            shift = work.curvature.solve_free(point.free_score)
            violation = max(
                work.solver.violation(self._penalties, point.beta, point.score),
                abs(float(shift @ point.free_score)) ** 0.5 / least,
            )
            if violation <= 1 or progress.has_stalled(violation):
                return violation <= _NEAR_ENOUGH
            if violation > 0.25 * previous and not (self._fresh or self._quadratic):
                self._refresh()
                previous = np.inf
            elif self._step(shift) or self._fresh:
                previous, self._fresh = violation, False
            else:
                self._refresh()

    def _step(self, shift: Floats) -> bool:
        """Move towards the minimum of the quadratic; tell whether the objective fell."""
        point, solver = self._point, self._set.solver
        beta, score = point.beta.copy(), point.score.copy()
        solver.solve(self._penalties * _TIGHTER, beta, score)
        change = beta - point.beta
        free = point.free + shift - self._set.regression @ change
        if self._quadratic and self._complete:
            fall = float(shift @ point.free_score + change @ (point.score + score))
            deviance = point.deviance - fall
            if deviance > 1e-6 * self._scale**2:  # or else rounding would hide it
                stale = point.eta, point.rows, beta[:0]
                self._point = _Point(free, beta, deviance, 0 * shift, score, *stale)
                return True
        for _ in range(30):
            trial = self._visit(free, beta)
            rise = solver.penalty_change(self._penalties, point.beta, beta)
            rise += (trial.deviance - point.deviance) / 2
            if self._quadratic or rise <= 1e-13 * abs(point.deviance):
                self._point = trial
                return True
            free = (free + point.free) / 2
            beta = (beta + point.beta) / 2
        return False

    def _screen(self, least: float) -> tuple[Indices, Floats]:
        used = np.count_nonzero(self._point.beta[self._set.solver.starts[:-1]])
        most = 10 + int(used) // 2
        return self.dictionary.screen(self._point.residuals, least, self._set.groups, most)

    def largest(self) -> float:
        l1, l2 = self._l1, self._l2
        self._l1, self._l2 = 1.0, 0.0
        self._minimise(1e30 * self._scale)
        self._l1, self._l2 = l1, l2
        point = self._visit(self._point.free, self._point.beta)
        scores = self.dictionary.screen(point.residuals, 0.0, self.dictionary.forced, 1)[1]
        # A ridge never keeps a column out; as in glmnet, it starts where it does little.
        return float(scores.max(initial=0.0)) / max(l1, 1e-3)

    def at(self, penalty: float) -> Step:
        entries = Counter[int]()
        while (converged := self._minimise(penalty)) and not self._complete:
            groups, scores = self._screen(_NEAR * self._l1 * penalty)
            entries.update(groups.tolist())
            if max(entries.values(), default=0) > _MOST_ENTRIES:
                converged = False  # under a penalty near rounding, groups leave and return for ever
                break
            if len(groups):
                work, groups = self._set, np.append(self._set.groups, groups)
                self._work_on(WorkingSet(self.dictionary, groups, work.curvature, work), False)
                self._set_penalty(penalty)
            if not (scores > (1 + self._tolerance) * self._l1 * penalty).any():
                break
        point = self._point
        coefficients = point.beta.reshape(-1, self.loss.width)
        used = self._in_use()
        separated = not np.count_nonzero(point.rows.mistakes)
        columns = self._set.numbers[used]
        return Step(
            penalty, point.free, columns, coefficients[used], point.deviance, separated, converged
        )

    def _in_use(self) -> Indices:
        beta, work = self._point.beta, self._set
        if len(work.groups) == len(beta):
            return beta.nonzero()[0]
        used = np.logical_or.reduceat(beta != 0, work.solver.starts[:-1])
        return np.flatnonzero(used.repeat(work.sizes))

    def prospect(self) -> float:
        point, work, loss = self._visit(self._point.free, self._point.beta), self._set, self.loss
        used = np.unique(work.groups.repeat(work.sizes)[self._in_use()])
        steepest = self.dictionary.steepest(point.residuals, used, loss.shares)
        variance = (point.residuals**2).sum(axis=0) / np.where(loss.shares > 0, loss.shares, 1)
        return steepest**2 * loss.observations / max(variance.sum(), 1e-300)

    # Degrees of freedom

    def influence(self, step: Step) -> Floats:
        plain = not self._l2 and len(self._set.groups) == len(self._point.beta)
        if plain and self._l1:
            return np.ones(len(step.columns))
        active, inverse = self._response()
        hessian = self._set.solver.hessian
        own = hessian if len(active) == len(hessian) else hessian[active][:, active]
        return np.einsum("ij,ij->i", inverse, own).reshape(-1, self.loss.width).sum(axis=1)

    def _response(self) -> tuple[Indices, Floats]:
        if not (self._fresh or self._quadratic) and self._has_drifted():
            self._refresh()
        return self._set.solver.response(self._penalties, self._point.beta)

    def _has_drifted(self) -> bool:
        """Tell whether the rows' weights have moved enough to be worth another Hessian."""
        if self.loss.problem.rows < _MANY_ROWS:
            return True
        then = self._set.curvature.information
        return bool(np.abs(self._information() - then).sum() > _DRIFT * np.abs(then).sum())

    def covariance(self) -> Floats:
        """Return the inverse information of the latest step's constants and coefficients."""
        active, inverse = self._response()
        regression, free = self._set.regression[:, active], self._set.curvature.free
        cross = -regression @ inverse
        corner = np.linalg.inv(free) - cross @ regression.T
        return np.block([[corner, cross], [cross.T, inverse]]) / self.loss.total

    def optimism(self, edf: float) -> float:
        # tr(H) mean(t'r) / (n - edf), where H is the derivative of the fit in the response.
        loss, covariance, point = self.loss, self.covariance(), self._point
        (constants, penalised), columns = loss.feeding, self._set.columns[self._in_use()]
        weighted = columns * loss.shares
        cross = np.kron(weighted.sum(axis=1), constants.T @ penalised)
        inner = np.kron(weighted @ columns.T, penalised.T @ penalised)
        trace = np.vdot(covariance, np.block([[constants.T @ constants, cross], [cross.T, inner]]))
        count = len(point.free)
        spare = max(loss.total - edf / count, 1e-9)
        return float(trace / count * loss.total * loss.spread(point.rows.score) / spare)
