"""The results of a fit."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from ssanova.arrays import Floats
from ssanova.fitting.engine import Fit
from ssanova.fitting.layout import Placed, qualify
from ssanova.fitting.newton import Status
from ssanova.fitting.problem import Tuning
from ssanova.inference.functionals import critical_value
from ssanova.inference.parameters import parameter_map
from ssanova.inference.posterior import Posterior, build_posterior
from ssanova.inference.significance import NO_TEST, Tester
from ssanova.models.grids import Covariates
from ssanova.models.predictor import Predictor, labelled
from ssanova.models.summary import summarise
from ssanova.report.estimate import Estimate
from ssanova.report.summary import Summary
from ssanova.threads import serial_blas

if TYPE_CHECKING:
    from ssanova.models.ssanova import SSANOVA


class SSANOVAResults:
    """A fitted `SSANOVA` model. It is immutable, and its names are those of statsmodels.

    Attributes
    ----------
    model : SSANOVA
    cov_type : str
    """

    model: "SSANOVA"
    cov_type: str
    _fit: Fit
    _tuning: Tuning
    _warning: str

    def __init__(
        self, model: "SSANOVA", fit: Fit, tuning: Tuning, cov_type: str, warning: str
    ) -> None:
        vars(self).update(
            model=model, cov_type=cov_type, _fit=fit, _tuning=tuning, _warning=warning
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Results are immutable, so {name!r} cannot be set. Fit again.")

    def __repr__(self) -> str:
        return f"<SSANOVAResults of {self.model.formula!r}, {self.edf.sum():.1f} edf>"

    # The fit as a whole

    @property
    def method(self) -> str:
        """The name of the tuning criterion."""
        return self._tuning.method

    @property
    def criterion(self) -> float:
        """The tuning criterion at the fit."""
        return self._fit.criterion

    @property
    def converged(self) -> bool:
        """Whether the fit reached its solution."""
        return self._fit.status is Status.CONVERGED

    @property
    def nobs(self) -> float:
        """The number of observations: the rows used, or the sum of their frequency weights."""
        count = self.model._problem.units.observations
        return int(count) if count.is_integer() else count

    @property
    def deviance(self) -> float:
        """The deviance, unscaled: for a Gaussian response, the residual sum of squares."""
        return self._fit.residuals.deviance

    @property
    def df_model(self) -> float:
        """The effective degrees of freedom, without the intercept."""
        terms = [term for each in self.model._problem.specifications for term in each.terms]
        constants = sum(not any(part.first for part in t.subspaces[0].parts) for t in terms)
        return self._fit.solution.edf - constants

    @property
    def df_resid(self) -> float:
        """The number of observations less the effective degrees of freedom."""
        return self.nobs - self._fit.solution.edf

    @property
    def scale(self) -> float:
        """The dispersion: for a Gaussian response, the error variance."""
        return self._tuning.scale or self.deviance / max(self.df_resid, 1e-6)

    @cached_property
    def llf(self) -> float:
        """The log-likelihood, at the maximum-likelihood dispersion if that is estimated."""
        units, scale = self.model._problem.units, self._tuning.scale or self.deviance / self.nobs
        eta = self._fit.residuals.eta
        each = self.model.family.log_likelihoods(units.y, eta, units.precision, scale or 1e-300)
        return float(each @ units.frequency)

    @property
    def aic(self) -> float:
        """Akaike's criterion, counting effective degrees of freedom."""
        return -2 * self.llf + 2 * self._fit.solution.edf

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, counting effective degrees of freedom."""
        return -2 * self.llf + float(np.log(self.nobs)) * self._fit.solution.edf

    # Terms

    @cached_property
    def _terms(self) -> dict[str, list[Placed]]:
        layout, terms = self._fit.solution.layout, dict[str, list[Placed]]()
        for placed in layout.blocks:
            label = qualify(layout.names[placed.function], placed.block.term.label)
            terms.setdefault(label, []).append(placed)
        return terms

    @property
    def edf(self) -> pd.Series:
        """The effective degrees of freedom of each term."""
        columns = self._fit.solution.column_edf
        totals = {k: sum(columns[p.columns].sum() for p in v) for k, v in self._terms.items()}
        return pd.Series(totals, name="edf").clip(lower=0)

    @property
    def smoothing(self) -> pd.Series:
        """The smoothing parameter of each penalised subspace."""
        solution = self._fit.solution
        labels = [placed.label for placed in solution.layout.penalised]
        tuned = dict(zip(labels, np.exp(solution.rho), strict=True))
        return pd.Series(tuned | dict(self._tuning.fixed), name="smoothing", dtype=float)

    def anova(self) -> pd.DataFrame:
        """Test each term, and its departure from a straight line, given the other terms.

        Returns
        -------
        pandas.DataFrame
            By term: ``edf``, ``statistic`` (on the chi-squared scale), ``pvalue`` and
            ``nonlinear_pvalue``. A test that does not apply is NaN.
        """
        return self._anova.copy()

    @cached_property
    def _anova(self) -> pd.DataFrame:
        tester, edf = Tester(self._fit.solution, self.scale, self._df), self.edf
        rows = {}
        with serial_blas():
            for label, blocks in self._terms.items():
                if blocks[0].block.term.marginals:
                    curved = [placed for placed in blocks if placed.block.subspace.curved]
                    whole, bend = (
                        tester.test(each) if each and self._testable else NO_TEST
                        for each in (blocks, curved)
                    )
                    rows[label] = edf[label], *whole, bend.pvalue
        columns = ["edf", "statistic", "pvalue", "nonlinear_pvalue"]
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="term"), columns, dtype=float)

    @property
    def _testable(self) -> bool:
        return self.converged and not (self._fit.exact and self._tuning.scale is None)

    # Parameters

    @property
    def _df(self) -> float:
        return np.inf if self._tuning.scale else self.df_resid

    @cached_property
    def _posterior(self) -> Posterior:
        widen = self.cov_type == "unconditional" and self._testable
        with serial_blas():
            return build_posterior(self.model._problem, self._fit, self.scale, self._df, widen)

    @cached_property
    def _parameters(self) -> tuple[list[str], Floats, Floats]:
        """Return the names, the estimates and a root of their covariance."""
        posterior = self._posterior
        names, matrix = parameter_map(posterior.layout)
        drift = np.abs(matrix @ posterior.layout.null).sum(axis=1)
        matrix[drift > 1e-7 * np.abs(matrix).max(axis=1)] = np.nan  # these need an empty cell
        return names, matrix @ posterior.coefficients, matrix @ posterior.root

    @property
    def params(self) -> pd.Series:
        """The coefficients of the parametric terms, in the units of the data."""
        return pd.Series(self._parameters[1], self._parameters[0], copy=True)

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return pd.Series(np.linalg.norm(self._parameters[2], axis=1), self._parameters[0])

    @property
    def tvalues(self) -> pd.Series:
        """The ratios of `params` to their standard errors."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `params`; from Student's t if the dispersion is estimated."""
        below = -self.tvalues.abs() if self._testable else self.params * np.nan
        return 2 * (ndtr(below) if np.isinf(self._df) else stdtr(self._df, below))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the lower (column 0) and upper (column 1) confidence limits of `params`."""
        reach = critical_value(alpha, self._df) * self.bse
        return pd.DataFrame({0: self.params - reach, 1: self.params + reach})

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance matrix of `params`."""
        names, _, root = self._parameters
        return pd.DataFrame(root @ root.T, names, names)

    # The rows that were used

    def _by_row(self, values: Floats, which: str = "mean") -> Any:
        outcomes = self.model.family.quantities()[which].outcomes
        return labelled(values, outcomes, self.model._sample.index)

    def _fitted(self, which: str = "mean") -> Floats:
        return self.model.family.quantities()[which].at(self._fit.residuals.eta)

    @property
    def fittedvalues(self) -> Any:
        """The fitted mean of each row used."""
        return self._by_row(self._fitted())

    @property
    def linear_predictor(self) -> Any:
        """The fit of each row used on the link scale, offsets included."""
        return self._by_row(self._fitted("linear"), "linear")

    @property
    def resid_response(self) -> Any:
        """The response less its fitted mean."""
        return self._by_row(
            self.model.family.observed(self.model._problem.units.y) - self._fitted()
        )

    resid = resid_response

    @property
    def resid_pearson(self) -> Any:
        """The response residuals over their standard deviations, at unit dispersion."""
        variance = self.model.family.variance(self._fit.residuals.eta).clip(1e-300)
        return self.resid_response * self._by_row(
            np.sqrt(self.model._problem.units.precision / variance)
        )

    @property
    def resid_deviance(self) -> pd.Series:
        """The square root of each row's deviance, signed like its residual if it has only one."""
        units = self.model._problem.units
        found = self.model.family.derivatives(units.y, self._fit.residuals.eta)
        size = np.sqrt(found.deviance.clip(0) * units.precision)
        residuals = self.resid_response
        sign = np.sign(residuals.to_numpy()) if residuals.ndim == 1 else 1
        return pd.Series(sign * size, self.model._sample.index)

    @property
    def resid_working(self) -> Any:
        """The residuals on the link scale."""
        found = self.model.family.derivatives(self.model._problem.units.y, self._fit.residuals.eta)
        information = np.einsum("jji->ji", found.information).clip(1e-300)
        return self._by_row(found.score / information, "linear")

    # New rows

    @cached_property
    def _predictor(self) -> Predictor:
        model = self.model
        covariates = Covariates(model._encoder, model._sample, model._problem.units.encoded)
        return Predictor(self._posterior, model.family, covariates)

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

        return draw_estimates(self._predictor.pictures(terms), ax, alpha)[0].figure
