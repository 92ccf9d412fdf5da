"""The held-out loss along a path."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.sparse.dictionary import Dictionary
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Path, Step
from ssanova.fitting.sparse.proximal import LOOSE
from ssanova.progress import advance
from ssanova.threads import parallel_map

_PARALLEL_NUMBERS = 5e5
_MOST_NUMBERS = 1e8  # in the columns of all the folds, if they are to go on side by side
_STRETCH = 8  # steps that the folds take between comparisons
_CLOSE = 1.34  # the ratio of two penalties
_BENT = 1.25  # that of the numbers of columns in use
_FEW_COLUMNS = 3
OVERWHELMING = 1e6  # times the penalty that empties the whole fit, so that it empties any fold
_PAST = 6  # times less than the best penalty, beyond which a risk that has risen is not followed


class _Fold:
    def __init__(
        self,
        make: Callable[[Loss, float], Path],
        dictionary: Dictionary,
        loss: Loss,
        held: Floats,
        from_empty: bool,
    ) -> None:
        self._from_empty = from_empty
        self._make, self._held, self._steps = make, held, list[Step]()
        self._dictionary, self._loss, self._rows = dictionary, loss, np.flatnonzero(held)
        weights = held[self._rows] * loss.problem.precision[self._rows]
        self.share = weights.sum() / loss.total
        self._shares = weights / weights.sum()

    @cached_property
    def _path(self) -> Path:
        rest = np.maximum(self._loss.frequency - self._held, 0)
        return self._make(self._loss.counting(rest), LOOSE)

    def risks(self, penalties: Sequence[float], last: bool) -> Floats:
        """Go on through these penalties, and return the mean held-out loss at each."""
        loss, rows, steps = self._loss, self._rows, self._follow(penalties)
        if last:
            del self._path
        used = np.unique(np.concatenate([step.columns for step in steps]))
        coefficients = np.zeros((len(steps), loss.width, len(used)))
        for own, step in zip(coefficients, steps, strict=True):
            own[:, used.searchsorted(step.columns)] = step.coefficients.T
        blend = _interpolation(steps, penalties)
        tiled = np.tile(rows, len(penalties))
        functions = blend @ (coefficients.swapaxes(0, 1) @ self._dictionary.columns(used, rows))
        free = (blend @ [step.free for step in steps]).T.repeat(len(rows), axis=1)
        eta = loss.predictors(free, functions.reshape(loss.width, -1), tiled)
        deviances = loss.deviances(eta, tiled)
        return np.fmin(deviances, 1e100).reshape(len(penalties), -1) @ self._shares / 2

    def _empty(self, penalty: float) -> Step:
        """Stand for the empty model, though on these rows that penalty may let much in."""
        return self._path.at(OVERWHELMING * penalty)._replace(penalty=penalty)

    def _follow(self, penalties: Sequence[float]) -> list[Step]:
        """Return the last step and new ones, skipping a penalty between two that are close.

        A path is all but straight there, unless many columns enter, so that fit is interpolated.
        """
        steps, skipped = self._steps[-1:], list[float]()
        for penalty, following in zip(penalties, [*penalties[1:], 0.0], strict=True):
            settled = steps and len(steps[-1].columns) >= _FEW_COLUMNS
            if settled and steps[-1].penalty <= _CLOSE * following:
                skipped.append(penalty)
                continue
            step = self._path.at(penalty) if steps or not self._from_empty else self._empty(penalty)
            if skipped and len(step.columns) > _BENT * len(steps[-1].columns):
                steps += map(self._path.at, skipped)
            steps, skipped = [*steps, step], []
        self._steps = steps
        return steps


def _interpolation(steps: Sequence[Step], penalties: Sequence[float]) -> Floats:
    """Return each step's weight (a column) in the fit at each penalty (a row)."""
    numbers = np.arange(len(steps))
    places = np.interp(np.negative(penalties), [-step.penalty for step in steps], numbers)
    return np.maximum(1 - np.abs(places[:, None] - numbers), 0)


def sparing_choice(excess: Floats, errors: Floats, noise: float, slight: float = 0.0) -> int:
    """Return the first step whose excess over the least risk is `slight`, or within its error.

    The first step of all has no terms, and is allowed twice that. A strong effect of a skewed
    covariate swells the errors itself, so they are held to twice the least risk's own `noise`.
    """
    allowed = np.maximum(np.minimum(errors, 2 * noise), slight)
    return 0 if excess[0] <= 2 * allowed[0] else int((excess <= allowed).argmax())


def cross_validate(
    make: Callable[[Loss, float], Path],
    dictionary: Dictionary,
    loss: Loss,
    steps: Sequence[Step],
    held: Sequence[Floats],
    sparing: bool,
    from_empty: bool,
) -> tuple[Floats, Floats, int]:
    """Return the mean held-out loss of each step, its standard error, and the best step.

    If `sparing`, that is the `sparing_choice`. If `from_empty`, the first step keeps all out.
    Once the loss has clearly risen again the folds stop, and later steps have NaN.
    """
    pays = min(dictionary.size, 1e3) * loss.problem.rows > _PARALLEL_NUMBERS
    folds = [_Fold(make, dictionary, loss, each, from_empty) for each in held]
    roomy = min(dictionary.size, 1e3) * loss.problem.rows * len(folds) < _MOST_NUMBERS
    stretch = _STRETCH if roomy else len(steps)
    shares = np.array([fold.share for fold in folds])
    shares /= shares.sum()
    penalties = [step.penalty for step in steps]
    risks = np.full((len(folds), len(steps)), np.nan)

    def error(values: Floats) -> Floats:
        return np.sqrt(shares @ (values - shares @ values) ** 2 / (len(folds) - 1))

    for start in range(0, len(steps), stretch):
        stop = min(start + stretch, len(steps))
        further = partial(_Fold.risks, penalties=penalties[start:stop], last=stop == len(steps))
        risks[:, start:stop] = parallel_map(further, folds, pays)
        advance(count=stop - start)
        best = int(np.nanargmin(means := shares @ risks))
        excess = means - means[best]
        errors = error(risks - risks[:, [best]])
        if (
            penalties[stop - 1] < penalties[best] / _PAST
            and excess[stop - 1] > 2 * errors[stop - 1]
        ):
            break
    noise = error(risks)
    return means, noise, sparing_choice(excess, errors, noise[best]) if sparing else best
