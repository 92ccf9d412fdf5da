"""The part of the results that is evaluated at covariate values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ssanova.inference.posterior import Posterior, build_prior
from ssanova.keywords import CheckedKeywords
from ssanova.models import contrasts, effects, integrals
from ssanova.models.core import CoreResults
from ssanova.models.covariates import Covariates
from ssanova.models.partitioned.lazy import LazyEstimate, is_lazy, lazily
from ssanova.models.predictor import Predictor
from ssanova.report.estimate import Estimate


class Functionals(CheckedKeywords, ABC):
    """Predictions, and the functionals of a fit.

    Wherever there is an `at`, a table is used row by row and a dict of values is crossed; a
    covariate that is needed and not given is held at its median or most frequent level, and
    appears in the table if the answer depends on it. Random effects are zero unless their
    column is named.
    """

    @property
    @abstractmethod
    def _predictor(self) -> Predictor: ...

    def predict(self, new: Any = None, which: str = "mean", *, random: bool = True) -> Any:
        """Predict the response.

        Parameters
        ----------
        new : table, optional
            The covariates. The default is the rows that were used.
        which : str
            "mean", "linear" for the link scale, or another of the family's quantities.
        random : bool
            Include the random effects of fitted levels, where the table has their column.

        Returns
        -------
        pandas.Series, or pandas.DataFrame for a vector response
            One value for each row, with the table's index; NaN where a covariate is missing.
            For a Dask DataFrame, the same as a lazy Dask collection.
        """
        predictor = self._predictor.for_rows(new, random)
        if is_lazy(predictor, new):
            return lazily(predictor, new, lambda light, rows: light.predict(rows, which))
        return predictor.predict(new, which)

    def get_prediction(
        self,
        new: Any = None,
        which: str | None = None,
        terms: str | Sequence[str] | None = None,
        *,
        var_weights: Any = None,
        random: bool = True,
    ) -> Any:
        """Predict with standard errors and intervals.

        Parameters
        ----------
        new : table, optional
            The covariates. The default is the rows that were used.
        which : str, optional
            As for `predict`. The default is "mean", or "linear" for a sum of `terms`.
        terms : str or sequence of str, optional
            Sum only these: labels of terms or subspaces, "Intercept" and ``offset(...)``.
        var_weights : str, array or float, optional
            The new rows' variance weights or trials, for intervals of new observations. The
            default is the column that the model named.
        random : bool
            Include the random effects of fitted levels, where the table has their column.

        Returns
        -------
        Estimate
            Its ``summary_frame()`` has one row for each row of `new`. For a Dask DataFrame that is
            lazy, and is all that the estimate offers.
        """
        predictor = self._predictor.for_rows(new, random)
        if is_lazy(predictor, new):
            return LazyEstimate(predictor, new, which, terms, var_weights)
        return predictor.prediction(new, which, terms, var_weights)

    def component(self, term: str, at: Any = None) -> Estimate:
        """Return one component of the decomposition, on the link scale.

        Parameters
        ----------
        term : str
            A label from `edf` or from `smoothing`.
        at : table or dict, optional
            Where to evaluate it. Covariates that it does not give run over their ranges.
        """
        return effects.component(self._predictor, term, at)

    def effect(
        self, *variables: str, at: Any = None, which: str = "mean", others: str = "typical"
    ) -> Estimate:
        """Return the fitted response as some covariates vary.

        Parameters
        ----------
        *variables : str
            Names of columns.
        at : table or dict, optional
            Values to use, for any covariate.
        which : str
            As for `predict`.
        others : {"typical", "average"}
            Hold the other covariates, with a curve for each level of an interacting factor; or
            leave them as they are in each row of the data, and average over the rows. Either way,
            random effects are zero unless their column is named.
        """
        if others == "average":
            self._predictor.covariates.model._require_memory("others='average'")
        return effects.effect(self._predictor.naming(variables, at), variables, at, which, others)

    def contrast(
        self, a: Any, b: Any, *, which: str | None = None, scale: str = "link"
    ) -> Estimate:
        """Return the fit at covariates `a` less that at `b`, from their joint covariance.

        Parameters
        ----------
        a, b : table
            Compared row by row; either may have a single row.
        which : str, optional
            The quantity to compare. The default is the mean, which for a pair is marginal.
        scale : {"link", "response"}
            Subtract log odds and log means, or the probabilities and means themselves.
        """
        return contrasts.contrast(self._predictor.naming(a, b), a, b, which, scale)

    def difference(
        self,
        factor: str | None = None,
        levels: Sequence[Any] | None = None,
        over: str | None = None,
        *,
        at: Any = None,
        which: str | None = None,
        scale: str = "link",
    ) -> Estimate:
        """Return the whole gap between two groups' curves; its ``regions`` say where they differ.

        Parameters
        ----------
        factor : str
            The column of groups. Omit it if `levels` are dicts.
        levels : pair, optional
            The result is the first less the second. Each is a level, or a dict of levels of
            several factors. A factor with two levels defaults to its second less its first.
        over : str, optional
            The covariate along which to compare, over the range that both groups cover. The
            default is the first number that interacts with the factor.
        at, which, scale
            As for `effect` and `contrast`.
        """
        return contrasts.difference(
            self._predictor.naming(factor, levels, at), factor, levels, over, at, which, scale
        )

    def ratio(
        self, variable: str, reference: Any = None, at: Any = None, *, which: str | None = None
    ) -> Estimate:
        """Return the odds ratio or rate ratio of each value of a covariate against one of them.

        Parameters
        ----------
        variable : str
        reference : value, optional
            Where the ratio is exactly 1. The default is the median or the most frequent level.
        at, which
            As for `effect` and `contrast`. `at` may also be a list of values of the variable.
        """
        return contrasts.ratio(self._predictor.naming(variable, at), variable, reference, at, which)

    def derivative(self, variable: str, order: int = 1, at: Any = None) -> Estimate:
        """Return the first or second derivative of the linear predictor, in a column's own units.

        Splines are differentiated analytically. For a date, the unit is a day.
        """
        return contrasts.derivative(self._predictor.naming(at), variable, order, at)

    def integral(
        self, over: Any, at: Any = None, *, which: str = "mean", average: bool = False
    ) -> Estimate:
        """Return the integral of the fitted response over intervals, boxes or polygons.

        Parameters
        ----------
        over : dict, Intervals or Polygons
            A dict gives each covariate's limits, as in ``{"age": (20, 30)}``; they may be arrays.
            The others take their columns from `at`, and polygons default to all of them.
        at : table or dict, optional
            Values of the other covariates.
        which : str
            As for `predict`.
        average : bool
            Divide by the region's length or area.
        """
        return integrals.integral(self._predictor.naming(at), over, at, which, average)


class Prior(Functionals):
    """A model's prior, with the predictions and functionals of its fit."""

    def __init__(self, fitted: Predictor, prior: Posterior) -> None:
        self._own = replace(fitted, posterior=prior, band_root=partial(getattr, prior, "root"))

    @property
    def _predictor(self) -> Predictor:
        return self._own


class PredictiveResults(CoreResults, Functionals):
    """A fit's predictions and functionals, and those of its prior."""

    @cached_property
    def _covariates(self) -> Covariates:
        return Covariates(self.model._binding.encoder, self.model, {})

    @cached_property
    def _predictor(self) -> Predictor:
        known = self._statistics
        variances = {label: known.scale / value for label, value in known.smoothing.items()}
        parts = self._posterior, self.model.family, self._covariates
        return Predictor(*parts, known.scale, self._band_root, variances, known.var_weights)

    @cached_property
    def prior(self) -> Prior:
        """The Gaussian process that the fitted smoothing parameters imply, before the data.

        It has `component`, `effect` and the other estimates, whose ``draws`` are sample paths. The
        unpenalised part has a flat prior, and stays at its estimate.
        """
        return Prior(self._predictor, build_prior(self._posterior, self._predictor.variances))
