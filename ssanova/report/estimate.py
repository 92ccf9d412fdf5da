"""Values with their intervals, as a table or a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.errors import SSANOVAError, check_whole
from ssanova.families import Quantity
from ssanova.frame.columns import Values
from ssanova.inference.functionals import Functional, critical_value
from ssanova.keywords import CheckedKeywords
from ssanova.report.regions import find_regions
from ssanova.threads import serial_blas
lazy from ssanova.report.figures import draw_estimates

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
    simultaneous: bool = False
    facet: str | Sequence[str] = ()
    stacked: bool = False
    polar: bool = False
    origin: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Computed:
    """A functional at the `complete` rows of a grid, and its values and errors at all of them."""

    functional: Functional
    complete: Mask
    values: Floats
    errors: Floats
    df: float
    band_root: Callable[[], Floats]


@dataclass(frozen=True, eq=False)
class Estimate(CheckedKeywords):
    """A fitted quantity at each row of a grid, with Bayesian confidence intervals.

    Attributes
    ----------
    grid : pandas.DataFrame
        Where it is estimated. A covariate that is held fixed has a constant column.
    """

    grid: pd.DataFrame
    _quantity: Quantity
    _computed: Computed
    _reference: float | None = None  # the value that means no effect
    _backdrop: Callable[[], Backdrop] = Backdrop
    _predictive: Callable[[float], Floats] | None = None
    _over: str = ""

    @property
    def label(self) -> str:
        """What is estimated."""
        return self._quantity.label

    def _long_grid(self) -> pd.DataFrame:
        outcomes = self._quantity.outcomes
        reserved = (*COLUMNS, OUTCOME) if len(outcomes) > 1 else COLUMNS
        frame = self.grid.rename(columns={name: f"{name}_" for name in reserved})
        if len(outcomes) > 1:
            codes = np.arange(len(outcomes)).repeat(len(frame))
            frame = pd.concat([frame] * len(outcomes))
            frame[OUTCOME] = pd.Categorical.from_codes(codes, outcomes)
        return frame

    def _reach(self, alpha: float, simultaneous: bool, seed: int) -> Floats:
        computed = self._computed
        reach = critical_value(alpha, computed.df) * computed.errors
        if simultaneous:
            options = computed.band_root(), alpha, computed.df, check_whole("seed", seed)
            with serial_blas():
                reach[:, computed.complete] = computed.functional.simultaneous_reach(*options)
        return reach.ravel()

    def summary_frame(
        self,
        alpha: float = 0.05,
        simultaneous: bool = False,
        *,
        observation: bool = False,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Tabulate the estimates.

        Intervals are symmetric on the link scale and then transformed, so that those of a
        probability stay between 0 and 1.

        Parameters
        ----------
        alpha : float
            One minus the level of the intervals.
        simultaneous : bool
            Widen the intervals until they hold every row and outcome at once, even if the fit
            is somewhat too smooth.
        observation : bool
            Add ``obs_ci_lower`` and ``obs_ci_upper``, the interval of a new observation.
        seed : int
            Seeds the simulation that a simultaneous band needs.

        Returns
        -------
        pandas.DataFrame
            The grid, then ``mean``, ``mean_se``, ``mean_ci_lower`` and ``mean_ci_upper``. A vector
            response has a block of rows for each ``outcome``. A covariate with one of these names
            gains a trailing underscore.
        """
        values = self._computed.values.ravel()
        reach = self._reach(alpha, simultaneous, seed)
        inverse, slope, _ = self._quantity.scale
        se = slope(values) * self._computed.errors.ravel()
        results = inverse(values), se, inverse(values - reach), inverse(values + reach)
        columns = dict(zip(COLUMNS, results, strict=True))
        if observation:
            if self._predictive is None:
                raise SSANOVAError(
                    "Only the mean of a numeric response, from get_prediction() or effect(), has "
                    "an interval for a new observation."
                )
            columns["obs_ci_lower"], columns["obs_ci_upper"] = self._predictive(alpha)
        return self._long_grid().assign(**columns)

    def draws(self, count: int = 1000, seed: int = 0) -> pd.DataFrame:
        """Draw from the posterior: a column for each draw, with the rows of `summary_frame`."""
        computed, count = self._computed, check_whole("count", count, 1)
        drawn = np.full((count, *computed.values.shape), np.nan)
        with serial_blas():
            drawn[..., computed.complete] = computed.functional.draw(
                count, computed.df, check_whole("seed", seed)
            )
        return pd.DataFrame(
            self._quantity.scale.inverse(drawn.reshape(count, -1).T), self._long_grid().index
        )

    @property
    def regions(self) -> pd.DataFrame:
        """Where the pointwise 95% interval excludes no effect; see `find_regions`."""
        return self.find_regions()

    def find_regions(
        self, alpha: float = 0.05, simultaneous: bool = False, *, seed: int = 0
    ) -> pd.DataFrame:
        """List the stretches of a curve whose interval excludes no effect.

        Returns
        -------
        pandas.DataFrame
            A row for each stretch, perhaps none: the covariates that tell the curves apart, then
            ``start``, ``end``, ``sign``, and the signed ``area`` under the curve on the link scale.
        """
        if self._reference is None or not self._over:
            raise SSANOVAError("Regions need a difference, ratio or derivative along one number.")
        grid = self._long_grid()
        reach = self._reach(alpha, simultaneous, seed)
        over = self._over if self._over in grid else f"{self._over}_"
        return find_regions(grid, over, self._computed.values.ravel(), reach)

    def plot(
        self,
        ax: Any = None,
        *,
        alpha: float = 0.05,
        simultaneous: bool = False,
        facet: str | Sequence[str] = (),
        stacked: bool = False,
        polar: bool = False,
        origin: tuple[float, float] = (0.0, 0.0),
    ) -> Any:
        """Draw the estimates: as points, as curves with bands, or as contours.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; a sequence of them if the figure has several panels.
        alpha, simultaneous
            As for `summary_frame`.
        facet : str or sequence of str
            Covariates, or "outcome", whose values each get a panel.
        stacked : bool
            Pile up the probabilities of the classes, so that each is the height of a band.
        polar : bool
            Take the covariate as an angle in radians and the estimate as a radius about `origin`,
            and draw the curves and their bands in the plane.
        origin : pair of floats

        Returns
        -------
        matplotlib Axes, or an array of them for several panels.
        """
        axes = draw_estimates([self], ax, Style(alpha, simultaneous, facet, stacked, polar, origin))
        return axes[0] if len(axes) == 1 else axes

    def __repr__(self) -> str:
        return f"{self.label}\n{self.summary_frame()!r}"
