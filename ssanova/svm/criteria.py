"""Estimates of how well a machine will classify new rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.fitting.margin.machine import Machine, Solution, hinges
from ssanova.fitting.margin.splitting import Splitting
from ssanova.selection.validation import sparing_choice
from ssanova.threads import parallel_map

Folds = Sequence[tuple[Floats, Floats]]  # the costs that are fitted, and those held out

_SLIGHT = 0.04  # of all that a path lowers the held-out loss
_PARALLEL_ROWS = 600


class Verdict(NamedTuple):
    """A criterion, its standard error if it is held out, and the mean loss on the rows fitted."""

    score: float
    error: float
    loss: float


def sparing_table(scores: Floats, folds: Folds) -> tuple[pd.DataFrame, int]:
    """Tabulate the folds' scores, a row for each penalty, and make the `sparing_choice`."""
    totals = scores.sum(axis=1)
    verdicts = [fold_verdict(each, folds)[:2] for each in scores]
    excess, errors = np.transpose(
        [fold_verdict(e, folds)[:2] for e in scores - scores[totals.argmin()]]
    )
    # Once the classes are apart, the loss creeps down with every term that enters.
    best = sparing_choice(excess, errors, verdicts[totals.argmin()][1], _SLIGHT * excess[0])
    return pd.DataFrame(verdicts, columns=["criterion", "std_err"]), best


def hard_cost(decisions: Floats, costs: Floats) -> float:
    """Return the cost of calling each row the class of its largest function."""
    return float(costs[decisions.argmax(axis=0), np.arange(costs.shape[1])].sum())


def fold_verdict(scores: Any, folds: Folds, loss: float = 0.0) -> Verdict:
    """Add up the folds' shares of a score."""
    shares = np.array([held.sum() for _, held in folds])
    shares = shares / shares.sum()
    total = float(np.sum(scores))
    variance = shares @ (np.array(scores) / shares - total) ** 2 / (len(folds) - 1)
    return Verdict(total, float(np.sqrt(variance)), loss)


class Criterion(ABC):
    """Judges one kernel and penalty after another, each from the last solutions."""

    @abstractmethod
    def judge(self, gram: Floats, penalty: float) -> Verdict:
        """Fit, and return the verdict."""


class CrossValidation(Criterion):
    """The loss of the rows that are held out, which varies less than their mistakes do."""

    def __init__(self, kind: type[Machine], folds: Folds) -> None:
        self._machines, self._folds = [kind(fitted) for fitted, _ in folds], folds
        several = len(folds[0][0]) > 2
        self._splitting = Splitting([fitted for fitted, _ in folds]) if several else None

    def decisions(self, gram: Floats, penalty: float) -> list[Floats]:
        """Return each fold's functions at all the rows."""
        if self._splitting:
            return list(self._splitting.decisions(gram, penalty))

        def fit(machine: Machine) -> Floats:
            return machine.solve(gram, penalty, exact=False).decisions

        return parallel_map(fit, self._machines, len(gram) > _PARALLEL_ROWS)

    def judge(self, gram: Floats, penalty: float) -> Verdict:
        losses = map(self._machines[0].losses, self.decisions(gram, penalty))
        sums = [
            [np.vdot(costs, own) for costs in fold]
            for own, fold in zip(losses, self._folds, strict=True)
        ]
        fitted, held = np.transpose(sums)
        return fold_verdict(held, self._folds, fitted.mean())


class _OnOneFit(Criterion):
    """A criterion of the hinge machine's own solution; `frequency` is that of each row."""

    def __init__(self, machine: Machine, frequency: Floats) -> None:
        self._machine, self._frequency = machine, frequency

    def judge(self, gram: Floats, penalty: float) -> Verdict:
        solution = self._machine.solve(gram, penalty, False)
        loss = float(np.vdot(self._machine.costs, hinges(solution.decisions)))
        return Verdict(self.score(solution, gram), np.nan, loss)

    @abstractmethod
    def score(self, solution: Solution, gram: Floats) -> float:
        """Return the criterion."""


class GACV(_OnOneFit):
    """An approximation to the leave-one-out hinge loss (Lee, Lin and Wahba 2004)."""

    def score(self, solution: Solution, gram: Floats) -> float:
        decisions, k = solution.decisions, len(solution.decisions)
        target = -1 / (k - 1)
        # Only a function at or above its target can have a coefficient from its own bound.
        pulling = solution.coefficients < solution.coefficients.max(axis=0)
        below = (decisions < target) & ~pulling & (self._machine.costs > 0)
        below |= (decisions < target) & (self._machine.costs == 0)
        count = below.sum(axis=0)
        nearest = np.where(below, target, count / ((k - count) * (k - 1)))
        moves = (k - 1) * gram.diagonal() * solution.coefficients / self._frequency
        change = np.where(pulling, moves * (target - nearest), 0)
        return float(np.vdot(self._machine.costs, hinges(decisions) + change))


class XiAlpha(_OnOneFit):
    """The cost of the rows that leaving out could turn into mistakes (Joachims 2000)."""

    def score(self, solution: Solution, gram: Floats) -> float:
        moves = np.abs(solution.coefficients) / self._frequency * gram.diagonal().max()
        return float(np.vdot(self._machine.costs, hinges(solution.decisions) + moves >= 1))
