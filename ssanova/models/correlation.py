"""The option that makes errors autocorrelated."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from ssanova.archive import archived
from ssanova.arrays import Floats, Mask
from ssanova.design.variables import Columns
from ssanova.errors import DataError, SSANOVAError
from ssanova.fitting.serial import Timeline
from ssanova.frame.coding import Dates, Labels, learn_coding
from ssanova.frame.columns import is_missing, label_text, read, read_labels
from ssanova.frame.table import Table
from ssanova.models.labels import as_list

# The share of a step by which rounded times, and months or days in a zone, may miss a regular grid.
_SLACK, _CALENDAR_SLACK = 0.02, 0.1


@archived
@dataclass(frozen=True)
class AR1:
    """Gaussian errors whose correlation is ``rho ** steps`` within a series, and 0 between two.

    A step is the median time from one row of a series to the next. Gaps may be of any length, but
    `rho` can be negative only if each is a whole number of steps.

    Parameters
    ----------
    time : str
        The column of numbers or dates that orders the rows.
    series : str or sequence of str, optional
        The columns whose labels tell the series apart. The default is one series.
    rho : float, optional
        Fixes the coefficient, which is otherwise estimated by REML.
    """

    time: str
    series: str | Sequence[str] | None = None
    rho: float | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in (self.time, *self.groups)):
            raise SSANOVAError("time and series must be names of columns.")
        if self.rho is not None and not (isinstance(self.rho, Real) and abs(self.rho) < 1):
            raise SSANOVAError(f"rho must lie between -1 and 1, not {self.rho!r}.")

    @property
    def groups(self) -> tuple[str, ...]:
        """The columns of `series`."""
        return () if self.series is None else tuple(as_list(self.series))

    def timeline_of(self, table: Table, rows: Mask, step: float | None = None) -> Timeline:
        """Read some rows of a table, and put them in order."""
        columns = {name: read_labels(table[name], name)[rows] for name in self.groups}
        columns[self.time] = read(table[self.time], self.time)[rows]
        for name in (name for name, values in columns.items() if is_missing(values).any()):
            raise DataError(f"{name!r} is missing in some of the rows, so they cannot be ordered.")
        return self.timeline(columns, step)

    def timeline(self, columns: Columns, step: float | None = None) -> Timeline:
        """Put complete rows in order, and count their gaps in a given `step` or in their own."""
        coding = learn_coding(columns[self.time])
        if isinstance(coding, Labels) and not coding.ordered:
            raise DataError(
                f"The time {self.time!r} must hold numbers, dates or an ordered categorical, not "
                f"labels such as {coding.texts[0]!r}."
            )
        times = coding.encode(columns[self.time], self.time).astype(float)
        if np.isinf(times).any():
            raise DataError(f"The time {self.time!r} has an infinite value.")
        keys = [pd.factorize(columns[name], sort=True)[0] for name in self.groups]
        order = np.lexsort([times, *keys])
        gaps = np.diff(times[order], prepend=-np.inf)
        for key in keys:
            gaps[np.diff(key[order], prepend=-1) != 0] = np.inf
        if not gaps.all():
            row = order[gaps.argmin()]
            cell = " and ".join(
                f"{n} = {label_text(columns[n][row])}" for n in (*self.groups, self.time)
            )
            raise DataError(
                f"Two rows have {cell}, so their order is not defined. In series=, name every "
                "column that tells one series from another."
            )
        within = np.isfinite(gaps)
        step = _typical(gaps[within]) if step is None else step
        steps = gaps / step
        slack = _CALENDAR_SLACK if isinstance(coding, Dates) else _SLACK
        whole = np.maximum(np.rint(steps), 1)
        regular = (np.abs(steps[within] - whole[within]) < slack).all()
        if not regular and (self.rho or 0) < 0:
            raise DataError(f"A negative rho needs evenly spaced values of {self.time!r}.")
        return Timeline(order, whole if regular else steps, step)


def _typical(gaps: Floats) -> float:
    """Return the median gap, evened out over those that a calendar makes a little different."""
    if not len(gaps):
        raise DataError("Each series has only one row, so there is no autocorrelation.")
    median = np.quantile(gaps, 0.5, method="lower")
    return float(gaps[np.abs(gaps / median - 1) < 1.2 * _CALENDAR_SLACK].mean())
