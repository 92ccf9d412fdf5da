"""Search for a machine's penalty, length scales and weights."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats
from ssanova.progress import advance
from ssanova.svm.criteria import Criterion, Verdict

_STEP = 10**0.5  # between penalties
_MOST_C = 3e3  # about libsvm's, for a kernel of unit variance
_LATEST_START = 7  # steps down; the penalties beyond are slow, and a new length may not need them
_MOST_SWEEPS = 3
_FEW_ROWS = 500  # on which even the least penalties are quick
_BLIND = 0.85  # of a constant rule's score


class Knob(NamedTuple):
    """Something other than the penalty that is tuned: `start` times a power of `step`.

    It `sharpens` the kernel as it falls if it is a length scale.
    """

    label: str
    start: float
    step: float
    limits: tuple[float, float]
    sharpens: bool = False


class Trial(NamedTuple):
    """The knobs' values, a penalty, and their verdict."""

    values: tuple[float, ...]
    penalty: float
    verdict: Verdict


def best_of(trials: Sequence[Trial]) -> Trial:
    """Return the first trial that no later one is clearly better than."""
    best, *others = trials
    for trial in others:
        score, error, _ = best.verdict
        # A lesser gain is chance, and would lead on to penalties that are slow to solve.
        if trial.verdict.score < score - np.fmax(0.004 * score, 0.2 * error):
            best = trial
    return best


def largest_penalty(gram: Floats, costs: Floats) -> float:
    """Return a penalty at which a machine is close to constant."""
    shares = costs.sum(axis=0) / costs.sum()
    variance = gram.diagonal() @ shares - shares @ gram @ shares
    return float(0.3 * costs.sum() / (len(costs) - 1) * variance) if variance > 1e-100 else 1.0


class Search:
    """Moves each knob in turn for as long as that helps, with the best penalty at each value.

    Attributes
    ----------
    trials : list of Trial
    """

    def __init__(
        self,
        gram_of: Callable[[tuple[float, ...]], Floats],
        criterion: Criterion,
        costs: Floats,
        penalties: Floats | None,
    ) -> None:
        self._gram_of, self._criterion = gram_of, criterion
        self._costs, self._penalties = costs, penalties
        self.trials = list[Trial]()
        self._scanned = dict[tuple[float, ...], Trial]()
        self._start, self._constant = 2, Verdict(np.inf, np.nan, np.inf)

    def run(self, knobs: Sequence[Knob]) -> Trial:
        """Return the best trial."""
        best = self._scan(tuple(knob.start for knob in knobs))
        for _ in range(_MOST_SWEEPS if len(knobs) > 1 else 1):
            before = best
            for place, knob in enumerate(knobs):
                best = self._turn(best, place, knob)
            if best is before:
                break
        return best

    def _turn(self, best: Trial, place: int, knob: Knob) -> Trial:
        origin = best
        for step in (1 / knob.step, knob.step):
            values = list(origin.values)
            while knob.limits[0] <= values[place] * step <= knob.limits[1]:
                values[place] = float(f"{values[place] * step:.12g}")
                earlier, best = best, best_of([best, self._scan(tuple(values))])
                # A kernel that is much too wide learns nothing, and nor does the next.
                blind = knob.sharpens and step < 1 and self._is_blind(best)
                if best is earlier and not blind:
                    break
            if best is not origin:
                break
        return best

    def _is_blind(self, trial: Trial) -> bool:
        return trial.verdict.score > _BLIND * self._constant.score

    def _scan(self, values: tuple[float, ...]) -> Trial:
        if values not in self._scanned:
            gram = self._gram_of(values)
            if not self.trials:
                self._constant = self._criterion.judge(
                    gram, 100 * largest_penalty(gram, self._costs)
                )
            if self._penalties is None:
                trials = self._descend(values, gram)
            else:
                trials = [self._try(values, gram, each) for each in self._penalties.tolist()]
            self.trials += trials
            self._scanned[values] = best_of(trials)
        return self._scanned[values]

    def _try(self, values: tuple[float, ...], gram: Floats, penalty: float) -> Trial:
        advance()
        return Trial(values, penalty, self._criterion.judge(gram, penalty))

    def _descend(self, values: tuple[float, ...], gram: Floats) -> list[Trial]:
        """Lower the penalty until the best is behind, starting a little above the last best."""
        largest = largest_penalty(gram, self._costs)
        trials = list[Trial]()
        least = largest / _MOST_C / len(gram)
        # A far outlier shrinks the rest of its covariate, which then needs a far smaller penalty.
        patient = not self.trials and len(gram) <= _FEW_ROWS
        for number in count(self._start):
            trials.append(self._try(values, gram, largest / _STEP**number))
            waiting = patient and self._is_blind(best_of(trials))
            if trials[-1].penalty < least or (
                _is_past(trials, self._constant.loss) and not waiting
            ):
                break
        first = self._start
        while first and best_of(trials) is trials[0]:
            first -= 1
            trials.insert(0, self._try(values, gram, largest / _STEP**first))
        if best_of([*self._scanned.values(), best_of(trials)]).values == values:
            self._start = min(max(first + trials.index(best_of(trials)) - 1, 0), _LATEST_START)
        return trials


def _is_past(trials: Sequence[Trial], constant: float) -> bool:
    """Tell whether the best penalty is behind; `constant` is the loss of a constant rule."""
    best, latest = best_of(trials), trials[-1].verdict
    since = len(trials) - 1 - trials.index(best)
    if since and latest.score > best.verdict.score + latest.error / 2:
        return True
    # A machine may stay constant over many penalties before it starts to move.
    moving = latest.loss < 0.95 * constant
    return since >= 2 and (moving or latest.score > 1.02 * best.verdict.score)
