"""The results of a fit."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssanova.errors import SSANOVAError, check_whole
from ssanova.fitting.engine import trace_criterion
from ssanova.inference import geometry, projection
from ssanova.inference.significance import tested_terms
from ssanova.models import resampling
from ssanova.models.effects import pictures
from ssanova.models.labels import match_label
from ssanova.models.residuals import RowResults
from ssanova.models.simulation import simulate
from ssanova.models.summary import summarise
from ssanova.report.estimate import Style
from ssanova.report.summary import Summary
from ssanova.threads import serial_blas
lazy from ssanova.models.storage import save
lazy from ssanova.report.checks import draw_calibration, draw_criterion, draw_residuals
lazy from ssanova.report.figures import draw_estimates


class SSANOVAResults(RowResults):
    """A fitted `SSANOVA` model. It is immutable, and its names are those of statsmodels.

    Attributes
    ----------
    model : SSANOVA
    cov_type : str
    """

    def __repr__(self) -> str:
        return f"<SSANOVAResults of {self.model.formula!r}, {self._total_edf:.1f} edf>"

    def summary(self, alpha: float = 0.05, *, exponentiate: bool = False) -> Summary:
        """Return the fit statistics, the parametric table and the term table.

        Parameters
        ----------
        alpha : float
            One minus the level of the intervals.
        exponentiate : bool
            Show odds ratios or rate ratios in place of coefficients.
        """
        return summarise(self, alpha, exponentiate)

    # The structure of the fit

    def project(self, terms: str | Sequence[str]) -> pd.Series:
        """Measure what the fit would lose if it had only these terms or subspaces (Gu 2004).

        Returns
        -------
        pandas.Series
            ``kl``, the mean Kullback-Leibler divergence of the nearest function with these
            terms; ``ratio``, that as a share of the divergence of a constant, where a few per cent
            suggests that the other terms can go; and ``check``, which should be near 1.
        """
        self.model._require_memory("project()")
        kept = {(p.function, p.label) for p in self._predictor.select(terms).blocks}
        chosen = [p for p in self._fit.solution.layout.blocks if (p.function, p.label) in kept]
        self._require_terms()
        with serial_blas():
            return pd.Series(projection.project(self._fit, chosen))

    def diagnostics(self) -> pd.DataFrame:
        """Return the geometry of the components (Gu 1992), weighted as in the fit.

        Returns
        -------
        pandas.DataFrame
            By term: ``concurvity``, the factor by which the other terms inflate its error;
            ``share`` of the fit's variation; its cosines with the response and the residuals;
            and its ``norm``. A term with a small share that leans on the residuals is noise.
        """
        self.model._require_memory("diagnostics()")
        self._require_terms()
        with serial_blas():
            rows = geometry.diagnose(self._fit, self._rows.score_statistic())
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="term"), geometry.COLUMNS)

    def _require_terms(self) -> None:
        if not tested_terms(self._fit.solution.layout):
            raise SSANOVAError("The model has no terms but its intercept.")

    # Other data

    def update(
        self, formula: str | None = None, data: Any = None, **options: Any
    ) -> SSANOVAResults:
        """Fit again with a changed formula, data or options.

        Parameters
        ----------
        formula : str, optional
            A dot stands for the same side of the old formula, as in ``". ~ . + s(z)"``.
        data : table, optional
        **options
            Any option of `SSANOVA` or of its ``fit``. The others stay as they were.
        """
        return resampling.update(self, formula, data, options)

    def simulate(self, new: Any = None, *, var_weights: Any = None, seed: int = 0) -> Any:
        """Draw a new response for each row from the fitted model.

        Parameters
        ----------
        new : table, optional
            The covariates. The default is the rows that were used.
        var_weights : str, array or float, optional
            The variance weights of new rows; for a binomial response, their trials.
        seed : int

        Returns
        -------
        pandas.Series or pandas.DataFrame
            The response columns, in their own labels. The draws do not depend on row order.
        """
        if new is None:
            self.model._require_memory("simulate() at the fitted rows")
        return simulate(self, new, var_weights, seed)

    def bootstrap(
        self,
        statistic: Callable[[SSANOVAResults], Any] | None = None,
        *,
        draws: int = 1000,
        seed: int = 0,
    ) -> resampling.Bootstrap:
        """Refit, tuning included, to responses that are drawn from the fitted model.

        Parameters
        ----------
        statistic : callable, optional
            Takes results, and returns a number, an array, a Series or an `Estimate`. The default
            gives the parameters and each term's edf.
        draws : int
        seed : int
        """
        self.model._require_memory("bootstrap()")
        return resampling.bootstrap(
            self, statistic, check_whole("draws", draws, 2), check_whole("seed", seed)
        )

    def permutation_test(
        self,
        column: str,
        subject: Any = None,
        *,
        statistic: Callable[[SSANOVAResults], float] | None = None,
        draws: int = 999,
        seed: int = 0,
    ) -> resampling.PermutationTest:
        """Test that a column has no effect, by refitting with its values shuffled among subjects.

        The test assumes that the subjects are exchangeable, as when the column was randomised.

        Parameters
        ----------
        column : str
            A covariate that has one value for each subject, such as a treatment.
        subject : str or array, optional
            Whose row each is. The default is the model's clusters or units, or else each row.
        statistic : callable, optional
            Takes results, and is large when there is an effect. The default is the joint
            likelihood ratio of all the terms that involve the column.
        draws : int
        seed : int
        """
        self.model._require_memory("permutation_test()")
        draws = check_whole("draws", draws, 1)
        seed = check_whole("seed", seed)
        return resampling.permutation_test(self, column, subject, statistic, draws, seed)

    def save(self, path: str | os.PathLike[str], include_data: bool = False) -> None:
        """Write the results to a file, for `ssanova.load`.

        Parameters
        ----------
        path : str or PathLike
        include_data : bool
            Also store the rows and columns that were used. Without them, a loaded model has no
            residuals, rugs, averaged effects, projections, resampling or `update`.
        """
        save(self, path, include_data)

    # Figures

    def plot(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        ax: Any = None,
        alpha: float = 0.05,
        simultaneous: bool = False,
    ) -> Any:
        """Draw each term on the link scale, with its interval.

        The panel of a smooth's interaction with factors shows each group's whole curve.

        Parameters
        ----------
        terms : str or sequence of str, optional
            The terms to draw. The default is all.
        ax : matplotlib Axes or a sequence of them, optional
            Where to draw.
        alpha, simultaneous
            As for `Estimate.summary_frame`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        axes = draw_estimates(pictures(self._predictor, terms), ax, Style(alpha, simultaneous))
        return axes[0].figure

    def plot_residuals(
        self, ax: Any = None, *, time: str | None = None, series: Any = None, seed: int = 0
    ) -> Any:
        """Draw quantile residuals against the fitted values, and against normal quantiles.

        They are standard normal under the model, whatever the family; those of a discrete
        response are randomised with `seed`. A third panel shows their `autocorrelation`, if the
        model has any or `time` is given. `ax` takes an axes for each panel. Returns the figure.
        """
        self.model._require_memory("plot_residuals()")
        residuals = self._rows.quantile_residuals(
            np.random.default_rng(check_whole("seed", seed)), self.scale
        )
        # Fitted effects take up some of the noise: with many levels, much of it.
        residuals /= np.sqrt(max(1 - self.df_model / self.nobs / len(residuals), 0.05))
        lagged = (
            self.autocorrelation(time, series) if time or self.model._options.correlation else None
        )
        mean = self.model.family.quantities()["mean"]
        return draw_residuals(self._rows.fitted("mean"), residuals, mean, lagged, ax)

    def plot_calibration(self, ax: Any = None, *, bins: int = 10) -> Any:
        """Draw the mean response against the mean fit, in `bins` of the fit. Returns the axes.

        Bars span the 95% range that the model expects of each mean.
        """
        self.model._require_memory("plot_calibration()")
        points = self._rows.calibration(check_whole("bins", bins, 1), self.scale)
        return draw_calibration(points, self.model.family.quantities()["mean"], ax)

    def plot_criterion(self, subspace: str | None = None, ax: Any = None) -> Any:
        """Draw the tuning criterion against one smoothing parameter, the others held.

        `subspace` is a label from `smoothing`, or a term that has only one; the default is the
        first. Returns the axes.
        """
        penalised = self._fit.solution.layout.penalised
        if not penalised:
            raise SSANOVAError("The model has no smoothing parameter.")
        terms = [placed.term_label for placed in penalised]
        numbers = {term: terms.index(term) for term in terms if terms.count(term) == 1}
        numbers |= {placed.label: number for number, placed in enumerate(penalised)}
        block = (
            0
            if subspace is None
            else numbers[match_label("smoothing parameter", subspace, numbers)]
        )
        with serial_blas():
            values, scores = trace_criterion(self._fit, self._tuning, block)
        label = penalised[block].label
        return draw_criterion(values, scores, self.smoothing[label], label, self.method, ax)
