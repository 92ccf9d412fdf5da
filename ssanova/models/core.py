"""The state of a fit's results, and the statistics and parameters that they report."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import ndtr, stdtr

from ssanova.arrays import Floats
from ssanova.families.quantities import EXPONENTIAL, FISHER, IDENTITY, Scale
from ssanova.fitting.criteria import REML
from ssanova.fitting.fit import Fit
from ssanova.fitting.layout import Placed
from ssanova.fitting.outer import RHO
from ssanova.fitting.passes import Passes
from ssanova.fitting.problem import Tuning
from ssanova.inference.functionals import critical_value
from ssanova.inference.parameters import parameter_map
from ssanova.inference.posterior import Posterior, band_allowance, build_posterior
from ssanova.inference.sandwich import Sandwich, estimate_sandwich
from ssanova.inference.significance import Tester, refits_nulls, tested_terms
from ssanova.models.immutable import Immutable
from ssanova.models.statistics import Statistics, compute_statistics
from ssanova.progress import advance
from ssanova.threads import working
lazy from ssanova.models.ssanova import SSANOVA


class CoreResults(Immutable):
    """What every part of the results builds on. Each piece is computed when first asked for."""

    model: SSANOVA
    cov_type: str
    _tuning: Tuning
    _warning: str

    def __init__(
        self, model: SSANOVA, fit: Fit, tuning: Tuning, cov_type: str, warning: str
    ) -> None:
        vars(self).update(
            model=model, cov_type=cov_type, _fit=fit, _tuning=tuning, _warning=warning
        )

    @cached_property
    def _fit(self) -> Fit:
        """Solve again, for results that were loaded and need more than their file holds."""
        return self.model._solve(self._tuning)

    def _read_rows(self) -> tuple[Statistics, Sandwich | None]:
        """Make the passes that a summary needs, while the cluster that holds the data is up."""
        return self._statistics, self._sandwich

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        if not self.model._is_robust:
            return None
        sample = self.model._binding.sample
        clusters = (
            None
            if sample.clusters is None
            else np.unique(sample.clusters.codes, return_inverse=True)[1]
        )
        with working("Summarising"):
            return estimate_sandwich(self._fit, clusters, self.model._binding.counts)

    @cached_property
    def _statistics(self) -> Statistics:
        given = self.model._options.by_row.get("var_weights")
        weights = given if isinstance(given, str | None) else ""
        with working("Summarising"):
            return compute_statistics(
                self.model._binding, self._fit, self._tuning, self._warning, weights
            )

    @cached_property
    def _posterior(self) -> Posterior:
        known = self._statistics
        widen = self.cov_type == "unconditional" and known.testable
        df = known.df
        if self._sandwich:
            clustered = "clusters" in self.model._options.by_row
            df = self._sandwich.clusters - (1 if clustered else self._total_edf)
        with working("Summarising"):
            return build_posterior(self._fit, known.scale, df, widen, self._sandwich)

    @cached_property
    def _allowance(self) -> Floats:
        known = self._statistics
        if self.cov_type == "conditional" or not (known.testable and known.tuned):
            return self._posterior.root[:, :0]
        with working("Summarising"):
            return band_allowance(self._fit, known.scale)

    def _band_root(self) -> Floats:
        return np.hstack([self._posterior.root, self._allowance])

    # The fit as a whole

    @property
    def method(self) -> str:
        """The name of the tuning criterion."""
        return self._tuning.method

    @property
    def criterion(self) -> float:
        """The tuning criterion at the fit."""
        return self._statistics.criterion

    @property
    def converged(self) -> bool:
        """Whether the fit reached its solution."""
        return self._statistics.converged

    @property
    def nobs(self) -> float:
        """The number of independent observations, counting frequency weights."""
        return self._statistics.nobs

    @property
    def deviance(self) -> float:
        """The deviance, unscaled: for a Gaussian response, the residual sum of squares."""
        return self._statistics.deviance

    @property
    def _total_edf(self) -> float:
        return sum(self._statistics.edf.values())

    @property
    def _counted_edf(self) -> float:
        """What AIC and BIC charge for, an estimated autocorrelation included."""
        return self._total_edf + bool(self._statistics.rho_error)

    @property
    def df_model(self) -> float:
        """The effective degrees of freedom, without intercepts and the family's own parameters."""
        return self._total_edf - self._statistics.constants

    @property
    def df_resid(self) -> float:
        """The number of observations less the effective degrees of freedom."""
        return self.nobs - self._total_edf

    @property
    def scale(self) -> float:
        """The dispersion, from the Pearson residuals: for a Gaussian response, the variance."""
        return self._statistics.scale

    @property
    def llf(self) -> float:
        """The log-likelihood."""
        return self._statistics.llf

    @property
    def aic(self) -> float:
        """Akaike's criterion, counting effective degrees of freedom."""
        return -2 * self.llf + 2 * self._counted_edf

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, counting effective degrees of freedom."""
        return -2 * self.llf + float(np.log(self.nobs)) * self._counted_edf

    # Terms

    @property
    def edf(self) -> pd.Series:
        """The effective degrees of freedom of each term."""
        return pd.Series(self._statistics.edf, name="edf")

    @property
    def smoothing(self) -> pd.Series:
        """The smoothing parameter of each penalised subspace."""
        return pd.Series(self._statistics.smoothing, name="smoothing", dtype=float)

    @property
    def kernel_parameters(self) -> pd.Series:
        """The length scales and spline orders that the criterion chose."""
        return pd.Series(self._statistics.settings, name="kernel parameter", dtype=float)

    def variance_components(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the spread of each kind of random effect, on the link scale.

        That of a slope is per unit of its covariate, and that of a curve is its root mean square
        over the rows.

        Returns
        -------
        pandas.DataFrame
            ``variance``, ``std_dev``, and the interval ``ci_lower`` to ``ci_upper`` of the latter.
            One that is fixed, or estimated at zero, has no interval.
        """
        known = self._statistics.variances
        variances, errors = np.reshape(list(known.values()), (-1, 2)).T
        spread = np.sqrt(variances)
        factor = EXPONENTIAL.inverse(critical_value(alpha, np.inf) * errors / 2)
        columns = {"variance": variances, "std_dev": spread}
        columns |= {"ci_lower": spread / factor, "ci_upper": spread * factor}
        return pd.DataFrame(columns, pd.Index(known, name="random effect"))

    def anova(self) -> pd.DataFrame:
        """Test each term, and its departure from a straight line, given the other terms.

        Returns
        -------
        pandas.DataFrame
            By term: ``edf``, ``statistic`` (on the chi-squared scale), ``pvalue`` and
            ``nonlinear_pvalue``; a test that does not apply is NaN. A term that is in several
            functions, such as those of classes, also has a row for all of them at once. Without
            a base class, only that row is tested.
        """
        columns = ["edf", "statistic", "pvalue", "nonlinear_pvalue"]
        index = pd.Index(self._tests, name="term")
        return pd.DataFrame(list(self._tests.values()), index, columns, dtype=float)

    @cached_property
    def _tester(self) -> Tester:
        problem, solution, passes = self._fit.problem, self._fit.solution, None
        if refits_nulls(problem, solution) and not self._sandwich:
            passes = Passes(problem, solution.layout)
        # Whatever tuned the fit, the null hypothesis is tuned by REML.
        search = replace(self._fit.search, criterion=REML.like(self._fit.search.criterion))
        return Tester(solution, self.scale, self._statistics.df, passes, self._sandwich, search)

    @cached_property
    def _tests(self) -> dict[str, list[float]]:
        terms = tested_terms(self._fit.solution.layout)
        with working("Testing", unit="terms", total=len(terms)):
            return {label: self._test_row(blocks) for label, blocks in terms.items()}

    def _test_row(self, blocks: list[Placed]) -> list[float]:
        advance("terms")
        known = self._statistics
        edf = sum(known.edf[label] for label in dict.fromkeys(p.term_label for p in blocks))
        # Without a base class, the other classes can make up for any one's term.
        alone = self.model.family.symmetric and len({p.function for p in blocks}) == 1
        if alone or not known.testable:
            return [edf, np.nan, np.nan, np.nan]
        return [edf, *map(float, self._tester.test_term(blocks))]

    # Parameters

    @cached_property
    def _parameters(self) -> tuple[list[str], Floats, Floats]:
        """Return the names, the estimates before any scale, and a root of their covariance."""
        posterior = self._posterior
        names, matrix = self.model.family.parameters(*parameter_map(posterior.layout))
        drift = np.abs(matrix @ posterior.layout.null).sum(axis=1)
        matrix[drift > 1e-7 * np.abs(matrix).max(axis=1)] = np.nan  # these need an empty cell
        estimates = matrix @ posterior.coefficients
        root = matrix @ posterior.root
        if not (error := self._statistics.rho_error):
            return names, estimates, root
        estimates = np.append(estimates, np.arctanh(self._statistics.rho))
        return [*names, "AR1 rho" if RHO in names else RHO], estimates, block_diag(root, error)

    @property
    def _scales(self) -> dict[str, Scale]:
        """The parameters that are reported on a scale of their own, and not tested against 0."""
        own = {self._parameters[0][-1]: FISHER} if self._statistics.rho_error else {}
        return self.model.family.scales | own

    def _through_scales(self, part: str, values: Floats) -> Floats:
        """Apply the `inverse` or `slope` of each parameter's scale."""
        scales, pairs = self._scales, zip(self._parameters[0], values, strict=True)
        return np.array([getattr(scales.get(name, IDENTITY), part)(x) for name, x in pairs], float)

    @property
    def _root(self) -> Floats:
        _, estimates, root = self._parameters
        return self._through_scales("slope", estimates)[:, None] * root

    @property
    def _estimates(self) -> Floats:
        return self._through_scales("inverse", self._parameters[1])

    @property
    def _errors(self) -> Floats:
        return np.linalg.norm(self._root, axis=1)

    @property
    def _ratios(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            return self._estimates / self._errors

    @property
    def _chances(self) -> Floats:
        below, df, own = -np.abs(self._ratios), self._posterior.df, self._scales
        tested = [self._statistics.testable and name not in own for name in self._parameters[0]]
        return np.where(tested, 2 * (ndtr(below) if np.isinf(df) else stdtr(df, below)), np.nan)

    def _limits(self, alpha: float) -> list[Floats]:
        _, estimates, root = self._parameters
        reach = critical_value(alpha, self._posterior.df) * np.linalg.norm(root, axis=1)
        return [self._through_scales("inverse", estimates + sign * reach) for sign in (-1, 1)]

    @property
    def params(self) -> pd.Series:
        """The parametric terms' coefficients in the data's units, and the family's parameters."""
        return pd.Series(self._estimates, self._parameters[0])

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return pd.Series(self._errors, self._parameters[0])

    @property
    def tvalues(self) -> pd.Series:
        """The ratios of `params` to their standard errors."""
        return pd.Series(self._ratios, self._parameters[0])

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `params`; from Student's t if the dispersion is estimated."""
        return pd.Series(self._chances, self._parameters[0])

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the lower (column 0) and upper (column 1) confidence limits of `params`."""
        return pd.DataFrame(np.transpose(self._limits(alpha)), self._parameters[0])

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance matrix of `params`."""
        names, root = self._parameters[0], self._root
        return pd.DataFrame(root @ root.T, names, names)
