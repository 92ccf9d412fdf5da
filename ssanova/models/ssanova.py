"""The smoothing spline ANOVA model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ssanova.design.regions import Regions
from ssanova.design.subsets import EXACT, Representers
from ssanova.errors import SSANOVAError, check_choice, check_positive, check_whole, warn
from ssanova.fitting import engine, outer
from ssanova.fitting.fit import Fit
from ssanova.fitting.layout import lay_out
from ssanova.fitting.problem import Tuning
from ssanova.fitting.refinement import refine
from ssanova.fitting.stages import METHODS
from ssanova.inference.parameters import parameter_map
from ssanova.models.convergence import warn_if_unfinished
from ssanova.models.correlation import AR1
from ssanova.models.identification import check_random_intercepts, check_residual_variance
from ssanova.models.labels import match_label
from ssanova.models.model import Model
from ssanova.models.results import SSANOVAResults
from ssanova.threads import working


class SSANOVA(Model):
    """A smoothing spline ANOVA model.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ s(dur) + lin(gly) + s(bmi) + s(dur):s(bmi)"``.
    data : table
        A pandas, polars or pyarrow table, a dict of columns, or a Dask DataFrame.
    family : str or Family
        "gaussian", "bernoulli", "binomial", "poisson", "negative_binomial", "gamma",
        "inverse_gaussian", "ordinal", "multinomial" or "bivariate_bernoulli"; an object from
        `ssanova.families`; or the matching statsmodels family.
    var_weights : str or array, optional
        A column or an array; each row's variance is the dispersion over its weight.
    freq_weights : str or array, optional
        How many observations each row stands for.
    sampling_weights : str or array, optional
        Inverse probabilities of selection. Their scale does not matter, and intervals and tests
        come from the sandwich estimate of variance.
    clusters : str or array, optional
        Labels of groups of rows that may depend on each other, for cluster-robust inference.
    correlation : AR1, optional
        Autocorrelation of Gaussian errors within series.
    over : Intervals or Polygons, optional
        Makes each row an average of the function over a region of some covariates.
    measure : {"data", "uniform"}
        Whether components average to zero over the observed values of each covariate, or over
        its whole domain, as in gss.
    missing : {"drop", "raise"}
        What to do about a row with a missing value in a column that the model uses.
    context : mapping, optional
        Your own functions and constants, for use in the formula.

    Examples
    --------
    >>> import ssanova as ss
    >>> wesdr = ss.datasets.load("wesdr")
    >>> fit = ss.SSANOVA("ret ~ s(dur) + lin(gly)", wesdr, family="bernoulli").fit()
    >>> print(f"{fit.params['lin(gly)']:.2f}")
    0.37
    """

    _reduces_over_rows = True
    _remark = ""  # for the summary, about where the formula came from

    def __init__(
        self,
        formula: str,
        data: Any,
        family: Any = "gaussian",
        *,
        var_weights: Any = None,
        freq_weights: Any = None,
        sampling_weights: Any = None,
        clusters: Any = None,
        correlation: AR1 | None = None,
        over: Regions | None = None,
        measure: str = "data",
        missing: str = "drop",
        context: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(correlation, AR1 | None):
            raise SSANOVAError("correlation must be as in ss.AR1(time='t', series='subject').")
        if not isinstance(over, Regions | None):
            raise SSANOVAError("over must be ss.Intervals(...) or ss.Polygons(...).")
        by_row = {
            "var_weights": var_weights,
            "freq_weights": freq_weights,
            "sampling_weights": sampling_weights,
            "clusters": clusters,
        }
        self._set_up(formula, data, family, by_row, measure, missing, context, correlation, over)
        if self._binding.all_bare:
            line = self._binding.bare_lines[0]
            warn(
                f"Every term of {formula!r} is a straight line or a factor. Write s({line}) for "
                f"a spline, as a bare name is in gss, or lin({line}) to confirm the line."
            )

    @property
    def _is_robust(self) -> bool:
        return self._binding.sample.is_complex

    @cached_property
    def exog_names(self) -> list[str]:
        """The names of the parameters."""
        layout = lay_out(self.family, engine.starting_designs(self._problem))
        return self.family.parameters(*parameter_map(layout))[0]

    def fit(
        self,
        method: str = "reml",
        *,
        df_cost: float = 1.0,
        smoothing: Mapping[str, float] | float | None = None,
        scale: float | None = None,
        cov_type: str = "unconditional",
        basis: str | Representers = "adaptive",
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> SSANOVAResults:
        """Fit the model, choosing its smoothing parameters.

        Parameters
        ----------
        method : {"reml", "gml", "gcv", "rangcv", "gacv", "rangacv", "ubr", "loo"}
            The tuning criterion. "gml" is another name for "reml".
        df_cost : float
            What each degree of freedom counts for in the criterion; more than 1 gives smoother
            fits. This is ``alpha`` in gss and ``gamma`` in mgcv.
        smoothing : mapping or float, optional
            Fixes the lambdas of ``deviance + sum(lambda * J(f))``: some, by the labels of
            terms or of `SSANOVAResults.smoothing`, or all of them with one number.
        scale : float, optional
            The dispersion, if it is known. "ubr" needs it for a Gaussian response.
        cov_type : {"unconditional", "conditional"}
            Whether intervals allow for the uncertainty of the smoothing parameters.
        basis : {"adaptive", "exact"} or Representers
            Grow each term until the fit is as good as exact; use the representer of every row,
            which costs the cube of their number; or use those of some rows.
        seed : int
            Seeds the randomized criteria.
        progress : "auto" or bool
            Whether to show a progress bar; by default after two seconds, if anyone is watching.

        Returns
        -------
        SSANOVAResults
        """
        tuning = self._tuning(method, df_cost, smoothing, scale, cov_type, basis, seed)
        with working("Fitting", progress):
            check_random_intercepts(self._problem, tuning)
            check_residual_variance(fit := self._solve(tuning))
            remarks = " ".join(filter(None, [warn_if_unfinished(fit, self.family), self._remark]))
            results = SSANOVAResults(self, fit, tuning, cov_type, remarks)
            if not self._problem.in_memory:
                results._read_rows()
        return results

    def _tuning(
        self,
        method: str = "reml",
        df_cost: float = 1.0,
        smoothing: Any = None,
        scale: float | None = None,
        cov_type: str = "unconditional",
        basis: str | Representers = "adaptive",
        seed: int = 0,
    ) -> Tuning:
        """Check the options of `fit`."""
        method = method.casefold() if isinstance(method, str) else method
        check_choice("method", method, METHODS)
        check_choice("cov_type", cov_type, ("unconditional", "conditional"))
        if scale is not None or not self.family.has_scale:
            scale = check_positive("scale", 1.0 if scale is None else scale)
        elif method == "ubr":
            raise SSANOVAError("method='ubr' needs the error variance: pass scale=, or use 'gcv'.")
        if "gacv" in method and not self.family.canonical:
            raise SSANOVAError(f"GACV is not defined for a {self.family.name} response. Use 'gcv'.")
        fixed = self._fixed_smoothing(smoothing)
        cost = check_positive("df_cost", df_cost)
        if not isinstance(basis, Representers):
            check_choice("basis", basis, ("adaptive", "exact"))
        subset = basis if isinstance(basis, Representers) else {"exact": EXACT}.get(basis)
        if subset or method.startswith("ran"):
            self._require_memory("A basis of representers" if subset else f"method={method!r}")
        return Tuning(method, cost, fixed, scale, check_whole("seed", seed), subset)

    def _solve(self, tuning: Tuning) -> Fit:
        if tuning.basis:
            tuning = replace(tuning, basis=tuning.basis.among(self._binding.sample.used))
        with working("Fitting"):
            return refine(outer.fit(self._problem, tuning))

    @cached_property
    def _smoothing_labels(self) -> dict[str, list[str]]:
        """The penalised subspaces that each label of a term or a subspace means."""
        meanings: dict[str, list[str]] = {}
        for function, bound in zip(
            self.family.functions, self._problem.specifications, strict=True
        ):
            for term in bound.terms:
                labels = [function.qualify(s.label) for s in term.subspaces if s.penalised]
                meanings |= {function.qualify(term.label): labels} if labels else {}
                meanings |= {label: [label] for label in labels}
        return meanings

    def _fixed_smoothing(self, smoothing: Any) -> dict[str, float]:
        """Return the fixed smoothing parameter of each subspace that has one."""
        if smoothing is None:
            return {}
        meanings = self._smoothing_labels
        given = (
            smoothing.items() if hasattr(smoothing, "items") else [(k, smoothing) for k in meanings]
        )
        values = {
            match_label("smoothing parameter", key, meanings): check_positive("smoothing", value)
            for key, value in given
        }
        # A subspace's own entry comes after its term's, and so overrides it.
        fixed = {label: values[key] for key in meanings if key in values for label in meanings[key]}
        for marginal in (m for each in self._problem.specifications for m in each.marginals):
            if (
                marginal.dial
                and not marginal.dial.limits
                and any(marginal.label in k for k in fixed)
            ):
                raise SSANOVAError(
                    f"Each m has its own scale of smoothing parameter. Fix m in {marginal.label}."
                )
        return fixed
