"""Follow a path of penalties, and choose one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from math import log
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.design.design import MOST_COLUMNS
from ssanova.fitting.sparse.dictionary import Dictionary
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Path, Step
from ssanova.fitting.sparse.proximal import EXACT
from ssanova.progress import advance
from ssanova.selection.validation import cross_validate

HELD_OUT = ("cv", "cv1se")
APPROXIMATE = ("gacv", "bgacv", "ebgacv")
METHODS = ("bic", "ebic", "gcv", *APPROXIMATE, *HELD_OUT)

_SMOOTHING_COST = 2.8  # GCV's cost of 2, times the 1.4 that guards it against undersmoothing
_DECADES = 16


class Tuned(NamedTuple):
    """A path's steps, the degrees of freedom and the criterion of each, and which was chosen.

    Attributes
    ----------
    errors : ndarray or None
        The standard errors of a held-out criterion.
    influence : list of ndarray
        The degrees of freedom of each step's columns.
    """

    method: str
    steps: list[Step]
    edf: Floats
    scores: Floats
    errors: Floats | None
    influence: list[Floats]
    best: int

    @property
    def chosen(self) -> Step:
        """The step that was chosen."""
        return self.steps[self.best]


def cost_of(method: str, loss: Loss, candidates: float) -> float:
    """Return what a degree of freedom costs, on the scale of the deviance."""
    if method == "ebgacv":  # the largest of many null chi-squared values is about 2 log(count)
        return max(log(loss.observations), 2 * log(max(candidates, 1)))
    return log(loss.observations) if method in ("bic", "ebic", "bgacv") else 2.0


def lenient_method(loss: Loss) -> str:
    """Return the criterion that estimates a family's error of prediction."""
    family = loss.problem.family
    return "gacv" if family.canonical and len(loss.start) == loss.width else "gcv"


@dataclass(frozen=True)
class Tuner:
    """How to follow a kind of path.

    Attributes
    ----------
    make : callable
        Takes a loss and a tolerance, and returns a path over the dictionary's columns.
    owners : ndarray or None
        The term of each column, unless each is its own.
    per_decade : int
        The number of steps in which the penalty falls tenfold.
    whole : bool
        Whether to go on until the fit stops changing, when the best step is long past.
    """

    make: Callable[[Loss, float], Path]
    dictionary: Dictionary
    owners: Indices | None = None
    per_decade: int = 10
    whole: bool = False

    def tune(
        self,
        loss: Loss,
        method: str,
        penalty: float | Floats | None = None,
        folds: Iterable[Floats] = (),
        tolerance: float = EXACT,
    ) -> Tuned:
        """Choose among the given penalties or the usual ones; or go down to one and stop there.

        `folds` gives the frequencies that each fold holds out.
        """
        path = self.make(loss, tolerance)
        fixed = isinstance(penalty, float)
        steps = list[Step]()
        edf = list[float]()
        scores = list[float]()
        influence = list[Floats]()
        for value in self._grid(path.largest(), penalty):
            steps.append(step := path.at(value))
            advance()
            influence.append(path.influence(step))
            edf.append(len(step.free) + influence[-1].sum())
            scores.append(self._score(method, loss, path, step, edf[-1]))
            if penalty is None and self._is_over(method, loss, path, steps, edf):
                break
        errors, criteria = None, np.array(scores)
        if method in HELD_OUT and not fixed:
            criteria, errors, best = cross_validate(
                self.make,
                self.dictionary,
                loss,
                steps,
                list(folds),
                method == "cv1se",
                penalty is None,
            )
        else:
            best = len(steps) - 1 if fixed else int(criteria.argmin())
        return Tuned(method, steps, np.array(edf), criteria, errors, influence, best)

    def _grid(self, largest: float, penalty: float | Floats | None) -> Iterator[float]:
        if isinstance(penalty, np.ndarray):
            yield from penalty.tolist()
            return
        for number in count():
            value = largest * (1 + 1e-5) * 10 ** (-number / self.per_decade)
            if value <= (penalty or 0) or number > _DECADES * self.per_decade:
                break
            yield value
        if penalty is not None or not largest:
            yield 1.0 if penalty is None else penalty

    def _most_edf(self, method: str, loss: Loss) -> float:
        """Return where a path ends. A criterion cannot judge a fit that is close to exact."""
        rows = min(loss.observations, int(np.count_nonzero(loss.frequency)))
        if self.dictionary.size < 0.8 * loss.observations:
            return MOST_COLUMNS
        share = 0.9 if method in HELD_OUT else 0.5
        return min(loss.width * min(share * loss.observations + 1, rows + 1), MOST_COLUMNS)

    def _score(self, method: str, loss: Loss, path: Path, step: Step, edf: float) -> float:
        if method in HELD_OUT:
            return np.nan
        if edf > self._most_edf(method, loss):
            return np.inf
        cost = cost_of(method, loss, self.dictionary.size)
        if method in APPROXIMATE:
            return step.deviance / 2 + cost / 2 * path.optimism(edf)
        if method == "gcv":
            return step.deviance / max(1 - edf / loss.width / loss.observations, 1e-9) ** 2
        total = loss.misfit(step.deviance) + cost * edf
        return total + self._extension(loss, step, edf) if method == "ebic" else total

    def _extension(self, loss: Loss, step: Step, edf: float) -> float:
        """Return what EBIC adds to BIC: the cost of the choice, less a rebate on smoothing.

        At log n for each of a curve's degrees of freedom, the curves would be too smooth, and the
        penalty too large to let a weaker term in.
        """
        terms = int(self.dictionary.size)
        used = len(step.columns)
        rebate = 0.0
        fewest = 1
        if self.owners is not None and used:
            terms = self.owners[-1] + 1
            used = len(np.unique(self.owners[step.columns]))
            fewest = 2  # even the last term could have entered by its slope or by its bend
            further = max(edf - len(step.free) - used * loss.width, 0)
            rebate = max(log(loss.observations) - _SMOOTHING_COST, 0) * further
        # These multiply to the number of models. Beyond half, more terms would cost less.
        choices = [max((terms - k) / (k + 1), fewest) for k in range(used)]
        return 2 * sum(map(log, choices)) - rebate

    def _is_over(
        self, method: str, loss: Loss, path: Path, steps: list[Step], edf: list[float]
    ) -> bool:
        latest, first = steps[-1], steps[0]
        exact = 0 <= latest.deviance < 1e-12 * first.deviance
        apart = latest.separated and latest.deviance < 1e-2 * first.deviance
        stuck = len(steps) > 2 and not any(step.converged for step in steps[-3:])
        if exact or apart or stuck or edf[-1] > self._most_edf(method, loss):
            return True
        if len(steps) % max(self.per_decade // 8, 1) or len(steps) < 6:
            return False
        if latest.penalty > path.promising:
            return False
        misfits = loss.misfit(np.array([step.deviance for step in steps]))
        gains = (misfits[:-4] - misfits[4:]) * self.per_decade / 4  # in a decade
        if gains[-1] < min(0.02, 0.01 * gains.max()) and path.prospect() < 1:
            return True
        if self.whole:
            return False
        totals = misfits + cost_of(method, loss, self.dictionary.size) * np.array(edf)
        best = totals.argmin()
        return bool(edf[-1] > 1.5 * edf[best] + 20 * loss.width and totals[-1] > totals[best] + 10)
