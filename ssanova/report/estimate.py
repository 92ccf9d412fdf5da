"""Values with their intervals, as a table or a figure."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.families import Scale
from ssanova.frame.columns import Values
from ssanova.inference.functionals import critical_value

COLUMNS = ("mean", "mean_se", "mean_ci_lower", "mean_ci_upper")
OUTCOME = "outcome"


@dataclass(frozen=True)
class Backdrop:
    """What a figure shows of the data.

    Attributes
    ----------
    rugs : dict
        Observed values, by column.
    supported : ndarray or None
        Which rows of the grid are near enough to the data to be drawn.
    """

    rugs: dict[str, Values] = field(default_factory=dict)
    supported: Mask | None = None


@dataclass(frozen=True)
class Style:
    """The options of a figure; see `Estimate.plot`."""

    alpha: float = 0.05
    stacked: bool = False


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted quantity at each row of a grid, with Bayesian confidence intervals.

    Attributes
    ----------
    label : str
        What is estimated.
    grid : pandas.DataFrame
        Where it is estimated. A covariate that is held fixed has a constant column.
    """

    label: str
    grid: pd.DataFrame
    _outcomes: tuple[str, ...]
    _values: Floats
    _errors: Floats
    _scale: Scale
    _df: float
    _reference: float | None = None
    _backdrop: Callable[[], Backdrop] = Backdrop

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tabulate the estimates.

        Intervals are symmetric on the link scale and then transformed, so that those of a
        probability stay between 0 and 1.

        Parameters
        ----------
        alpha : float
            One minus the level of the intervals.

        Returns
        -------
        pandas.DataFrame
            The grid, then ``mean``, ``mean_se``, ``mean_ci_lower`` and ``mean_ci_upper``. A vector
            response has a block of rows for each ``outcome``. A covariate with one of these names
            gains a trailing underscore.
        """
        values, errors, inverse = self._values.ravel(), self._errors.ravel(), self._scale.inverse
        reach = critical_value(alpha, self._df) * errors
        with np.errstate(over="ignore"):
            se = self._scale.slope(values) * errors
            results = inverse(values), se, inverse(values - reach), inverse(values + reach)
        reserved = (*COLUMNS, OUTCOME) if len(self._outcomes) > 1 else COLUMNS
        frame = self.grid.rename(columns={name: f"{name}_" for name in reserved})
        if len(self._outcomes) > 1:
            codes = np.arange(len(self._outcomes)).repeat(len(frame))
            frame = pd.concat([frame] * len(self._outcomes))
            frame[OUTCOME] = pd.Categorical.from_codes(codes, self._outcomes)
        return frame.assign(**dict(zip(COLUMNS, results, strict=True)))

    def plot(self, ax: Any = None, *, alpha: float = 0.05, stacked: bool = False) -> Any:
        """Draw the estimates: as points, as curves with bands, or as contours.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; a sequence of them if the figure has several panels.
        alpha : float
            One minus the level of the intervals.

        stacked : bool
            Pile up the probabilities of the classes, so that each is the height of a band.

        Returns
        -------
        matplotlib Axes, or an array of them for several panels.
        """
        from ssanova.report.figures import draw_estimates

        axes = draw_estimates([self], ax, Style(alpha, stacked))
        return axes[0] if len(axes) == 1 else axes

    def __repr__(self) -> str:
        return f"{self.label}\n{self.summary_frame()!r}"
