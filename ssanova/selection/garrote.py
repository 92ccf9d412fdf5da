"""The nonnegative garrote, as a path over the pilot fit's own columns."""

import numpy as np

from ssanova.arrays import Floats, Mask
from ssanova.fitting.problem import Problem
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Mapped, Step
from ssanova.fitting.sparse.proximal import ProximalPath
from ssanova.selection.columns import Columns
from ssanova.selection.onestep import tuned_ridge

_LEAST_DEVIANCE = 3  # for each column
_REMOTE = 0.08  # of the range
_FEW_VALUES = 20


def _unpenalised(loss: Loss, matrix: Matrix) -> ProximalPath:
    return ProximalPath(loss, matrix.weighted(np.where(np.isfinite(matrix.weights), 0, np.inf)))


def nearly_separates(loss: Loss, matrix: Matrix) -> bool:
    """Tell whether an unpenalised fit is so close that its size would be a matter of chance."""
    if not loss.problem.family.bounded:
        return False
    fit = _unpenalised(loss, matrix).at(1.0)
    binary = not loss.problem.family.has_trials
    close = binary and fit.deviance * loss.total < _LEAST_DEVIANCE * matrix.size
    return bool(close or fit.separated or not fit.converged)


def remote_rows(problem: Problem) -> Mask:
    """Mark the rows beside a wide gap in some number, which no fold should hold out.

    A pilot without such a row is another fit altogether, and may miss it wildly.
    """
    remote = np.zeros(problem.rows, dtype=bool)
    for values in (each for each in problem.encoded.values() if each.ndim == 1):
        if len(distinct := np.unique(values)) > _FEW_VALUES and values.dtype.kind == "f":
            wide = np.diff(distinct) > _REMOTE * np.ptp(distinct)
            remote |= np.isin(values, [*distinct[:-1][wide], *distinct[1:][wide]])
    return remote if remote.mean() < 0.1 else np.zeros_like(remote)


class GarrotePath(Mapped):
    """A nonnegative lasso on the components of a pilot fit, which may be `ridged`.

    That ridge is tuned as if there were only some `share` of the observations.
    """

    def __init__(
        self,
        loss: Loss,
        matrix: Matrix,
        columns: Columns,
        ridged: bool,
        share: float,
        tolerance: float,
    ) -> None:
        usable = np.where(np.isfinite(matrix.weights), 1.0, np.inf)
        if not ridged:
            path = _unpenalised(loss, matrix)
            self._pilot = path.at(1.0)
            self._edf = path.influence(self._pilot)
        if ridged or self._pilot.separated:
            tuned = tuned_ridge(
                loss.counting(share * loss.frequency), matrix.weighted(usable), tolerance
            )
            self._pilot, self._edf = tuned.chosen, tuned.influence[tuned.best]
        terms, values = columns.components(self._pilot)
        self._places = terms.searchsorted(columns.owners[self._pilot.columns])
        self._sizes = np.bincount(self._places, minlength=len(terms))
        scaled = Matrix(values[:, 0], weights=matrix.weights[terms], positive=True)
        self._inner = ProximalPath(loss, scaled, tolerance)

    def at(self, penalty: float) -> Step:
        step = self._inner.at(penalty)
        scales = np.zeros(len(self._sizes))
        scales[step.columns] = step.coefficients[:, 0]
        self._scales = scales[self._places]
        kept = self._scales != 0
        coefficients = self._pilot.coefficients[kept] * self._scales[kept, None]
        return step._replace(columns=self._pilot.columns[kept], coefficients=coefficients)

    def influence(self, step: Step) -> Floats:
        # A term of p columns has 2 + c (p - 2) degrees of freedom (Yuan and Lin 2006).
        scales = self._scales.clip(0, 1)
        edf = scales * self._edf + 2 * (1 - scales) / self._sizes[self._places]
        return edf[self._scales != 0]

    def optimism(self, edf: float) -> float:
        own = len(self._pilot.free) + len(set(self._places[self._scales != 0]))
        return self._inner.optimism(edf) * edf / own
