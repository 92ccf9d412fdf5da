"""The results of a fit."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ssanova.models.grids import Covariates
from ssanova.models.predictor import Predictor
from ssanova.models.residuals import RowResults
from ssanova.models.simulation import simulate
from ssanova.models.summary import summarise
from ssanova.report.estimate import Estimate, Style
from ssanova.report.summary import Summary


class SSANOVAResults(RowResults):
    """A fitted `SSANOVA` model. It is immutable, and its names are those of statsmodels.

    Attributes
    ----------
    model : SSANOVA
    cov_type : str
    """

    def __repr__(self) -> str:
        return f"<SSANOVAResults of {self.model.formula!r}, {self._total_edf:.1f} edf>"

    @cached_property
    def _predictor(self) -> Predictor:
        binding = self.model._binding
        covariates = Covariates(binding.encoder, binding.sample, binding.problem.encoded)
        return Predictor(self._posterior, self.model.family, covariates)

    def predict(self, new: Any = None, which: str = "mean") -> Any:
        """Predict the response.

        Parameters
        ----------
        new : table, optional
            The covariates. The default is the rows that were used.
        which : {"mean", "linear"}
            The scale of the response, or that of the link.

        Returns
        -------
        pandas.Series
            One value for each row, with the table's index; NaN where a covariate is missing.
        """
        return self._predictor.predict(new, which)

    def get_prediction(
        self, new: Any = None, which: str | None = None, terms: str | Sequence[str] | None = None
    ) -> Estimate:
        """Predict with standard errors and intervals.

        Parameters
        ----------
        new : table, optional
            The covariates. The default is the rows that were used.
        which : {"mean", "linear"}, optional
            The scale. The default is "mean", or "linear" for a sum of `terms`.
        terms : str or sequence of str, optional
            Sum only these: labels of terms or subspaces, "Intercept" and ``offset(...)``.

        Returns
        -------
        Estimate
            Its ``summary_frame()`` has one row for each row of `new`.
        """
        return self._predictor.estimate(new, which, terms)

    def component(self, term: str, at: Any = None) -> Estimate:
        """Return one component of the decomposition, on the link scale.

        Parameters
        ----------
        term : str
            A label from `edf` or from `smoothing`.
        at : table or dict, optional
            Where to evaluate it: a table row by row, or a dict of values crossed. Covariates
            that it does not give run over their ranges.
        """
        return self._predictor.component(term, at)

    def effect(self, *variables: str, at: Any = None, which: str = "mean") -> Estimate:
        """Return the fitted response as some covariates vary.

        The others are held at their median or most frequent level, except that a factor which
        interacts with a varying covariate gets a curve for each level.

        Parameters
        ----------
        *variables : str
            Names of columns.
        at : table or dict, optional
            Values to use instead, for any covariate: a table row by row, or a dict crossed.
        which : {"mean", "linear"}
            The scale of the response, or that of the link.
        """
        return self._predictor.effect(variables, at, which)

    def simulate(self, new: Any = None, *, var_weights: Any = None, seed: int = 0) -> Any:
        """Draw a new response for each row from the fitted model.

        Parameters
        ----------
        new : table, optional
            The covariates. The default is the rows that were used.
        var_weights : str or array, optional
            The variance weights of new rows; for a binomial response, their trials.
        seed : int

        Returns
        -------
        pandas.Series or pandas.DataFrame
            The response columns, in their own labels. The draws do not depend on row order.
        """
        return simulate(self, new, var_weights, seed)

    # Reports

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the fit statistics, the parametric table and the term table."""
        return summarise(self, alpha)

    def plot(
        self, terms: str | Sequence[str] | None = None, *, ax: Any = None, alpha: float = 0.05
    ) -> Any:
        """Draw each term on the link scale, with its interval.

        The panel of a smooth's interaction with factors shows each group's whole curve.

        Parameters
        ----------
        terms : str or sequence of str, optional
            The terms to draw. The default is all.
        ax : matplotlib Axes or a sequence of them, optional
            Where to draw.
        alpha : float
            One minus the level of the intervals.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from ssanova.report.figures import draw_estimates

        return draw_estimates(self._predictor.pictures(terms), ax, Style(alpha))[0].figure
