"""The smoothing spline ANOVA model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ssanova.design.encoder import Encoder
from ssanova.design.sample import draw_sample
from ssanova.design.specification import Binder, label_columns
from ssanova.design.variables import columns_read_by, evaluate
from ssanova.errors import FormulaError, SSANOVAError, check_choice, check_positive, warn
from ssanova.families.base import resolve_family
from ssanova.fitting import engine
from ssanova.fitting.layout import qualify
from ssanova.fitting.problem import Problem, Tuning, Units
from ssanova.formula.parser import Formula, parse_formula
from ssanova.frame.coding import learn_coding
from ssanova.frame.table import Table
from ssanova.kernels import Linear, keywords
from ssanova.models.convergence import warn_if_unfinished
from ssanova.models.labels import match_label
from ssanova.models.results import SSANOVAResults
from ssanova.threads import serial_blas


class SSANOVA:
    """A smoothing spline ANOVA model.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ s(dur) + lin(gly) + s(bmi) + s(dur):s(bmi)"``.
    data : table
        A pandas, polars or pyarrow table, or a dict of columns.
    family : str or Family
        "gaussian", "bernoulli", or an object from `ssanova.families`.
    var_weights : str or array, optional
        A column or an array; each row's variance is the dispersion over its weight.
    freq_weights : str or array, optional
        How many observations each row stands for.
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

    def __init__(
        self,
        formula: str,
        data: Any,
        family: Any = "gaussian",
        *,
        var_weights: Any = None,
        freq_weights: Any = None,
        measure: str = "data",
        missing: str = "drop",
        context: Mapping[str, Any] | None = None,
    ) -> None:
        check_choice("measure", measure, ("data", "uniform"))
        if not isinstance(context, Mapping | None):
            raise SSANOVAError("context must be a dict of names and their values.")
        self.formula, self.measure = formula, measure
        context, table, unbound = dict(context or {}), Table(data), resolve_family(family)
        weights = {"var_weights": var_weights, "freq_weights": freq_weights}
        main, formulas = _parse(formula, unbound.formulas, table, weights)
        expressions = [
            *main.responses,
            *(offset for each in formulas.values() for offset in each.offsets),
            *(a for each in formulas.values() for factor in each.factors for a in factor.arguments),
        ]
        names = columns_read_by(expressions, table, context)
        labelled = label_columns(formulas.values())
        sample = self._sample = draw_sample(table, names, labelled, weights, missing)
        responses = {r.text: evaluate(r, sample.columns, context, {}) for r in main.responses}
        self.family, y = unbound.bind(responses)

        binder = Binder(sample, context, sample.weights.get("freq_weights"), measure == "uniform")
        with serial_blas():
            bound = {terms: binder.bind(each) for terms, each in formulas.items()}
        ones = np.broadcast_to(1.0, len(sample.index))
        units = Units(binder.encoded, y, *(sample.weights.get(name, ones) for name in weights))
        specifications = tuple(bound[function.terms] for function in self.family.functions)
        self._problem = Problem(self.family, specifications, units)
        used = {column for variable in binder.variables.values() for column in variable.columns}
        codings = {name: learn_coding(sample.columns[name]) for name in names if name in used}
        self._encoder = Encoder(binder.variables, codings, context)
        self._bare_lines = [
            marginal.label
            for marginal in bound[None].marginals
            if isinstance(marginal, Linear) and marginal.label in codings
        ]
        if self._bare_lines and all(f.arguments[0].column and not f.keyword for f in main.factors):
            name = self._bare_lines[0]
            warn(
                f"Every term of {formula!r} is a straight line or a factor. Write s({name}) for "
                f"a spline, as a bare name is in gss, or lin({name}) to confirm the line."
            )

    def fit(
        self,
        method: str = "reml",
        *,
        df_cost: float = 1.0,
        smoothing: Mapping[str, float] | float | None = None,
        scale: float | None = None,
        cov_type: str = "unconditional",
        seed: int = 0,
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
        seed : int
            Seeds the randomized criteria.

        Returns
        -------
        SSANOVAResults
        """
        method = method.casefold() if isinstance(method, str) else method
        check_choice("method", method, engine.METHODS)
        check_choice("cov_type", cov_type, ("unconditional", "conditional"))
        if scale is not None or not self.family.has_scale:
            scale = check_positive("scale", 1.0 if scale is None else scale)
        elif method == "ubr":
            raise SSANOVAError("method='ubr' needs the error variance: pass scale=, or use 'gcv'.")
        if "gacv" in method and self.family.statistic(self._problem.units.y[..., :1]) is None:
            raise SSANOVAError(f"GACV is not defined for a {self.family.name} response. Use 'gcv'.")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise SSANOVAError(f"seed must be a whole number that is not negative, not {seed!r}.")
        fixed = self._fixed_smoothing(smoothing)
        tuning = Tuning(method, check_positive("df_cost", df_cost), fixed, scale, seed)
        with serial_blas():
            fit = engine.fit(self._problem, tuning)
        return SSANOVAResults(self, fit, tuning, cov_type, warn_if_unfinished(fit))

    def _fixed_smoothing(self, smoothing: Any) -> dict[str, float]:
        """Return the fixed smoothing parameter of each subspace that has one."""
        if smoothing is None:
            return {}
        meanings: dict[str, list[str]] = {}
        for function, bound in zip(
            self.family.functions, self._problem.specifications, strict=True
        ):
            for term in bound.terms:
                labels = [qualify(function.name, s.label) for s in term.subspaces if s.penalised]
                meanings |= {qualify(function.name, term.label): labels} if labels else {}
                meanings |= {label: [label] for label in labels}
        given = (
            smoothing.items() if hasattr(smoothing, "items") else [(k, smoothing) for k in meanings]
        )
        values = {
            match_label("smoothing parameter", key, meanings): check_positive("smoothing", value)
            for key, value in given
        }
        # A subspace's own entry comes after its term's, and so overrides it.
        return {label: values[key] for key in meanings if key in values for label in meanings[key]}

    def __repr__(self) -> str:
        return f"SSANOVA({self.formula!r}, family={self.family.name!r})"


def _parse(
    formula: str, others: tuple[str, ...], table: Table, weights: Mapping[str, Any]
) -> tuple[Formula, dict[str | None, Formula]]:
    """Parse the model's formula, whose key is None, and the family's own."""
    taken = {name for name in weights.values() if isinstance(name, str)}
    main = parse_formula(formula, keywords(), [name for name in table.names if name not in taken])
    if not main.responses:
        raise FormulaError(f"The formula {formula!r} needs a response, as in 'y ~ s(x)'.")
    measured = {name for response in main.responses for name in response.names}
    spare = [name for name in table.names if name not in taken | measured]
    formulas = {None: main} | {text: parse_formula(text, keywords(), spare) for text in others}
    for factor in (factor for each in formulas.values() for factor in each.factors):
        if set(factor.arguments) & set(main.responses):
            raise FormulaError(f"{factor.label} uses the response to predict itself.")
    return main, formulas
