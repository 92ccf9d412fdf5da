"""The part of the results that has a value for each row used."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import pandas as pd

from ssanova.arrays import Floats
from ssanova.design.sample import Sample
from ssanova.errors import SSANOVAError, check_whole
from ssanova.fitting.problem import Problem, Units, on
from ssanova.inference import rows
from ssanova.models.correlation import AR1
from ssanova.models.predictions import PredictiveResults
from ssanova.models.predictor import labelled


class RowResults(PredictiveResults):
    """Fitted values and residuals: a Series, or for a vector response a DataFrame."""

    @cached_property
    def _rows(self) -> rows.FittedRows:
        if "_fit" in vars(self):
            return rows.FittedRows(self._fit.problem, self._fit.residuals.functions)
        predictor = self._predictor.for_rows(None)
        (functions,), *_ = predictor.functions(predictor.rows(None, predictor.whole))
        return rows.FittedRows(self.model._problem.with_rho(self._statistics.rho), functions)

    def _by_row(self, compute: Callable[[rows.FittedRows], Floats], which: str = "mean") -> Any:
        outcomes = self.model.family.quantities()[which].outcomes
        source, functions = self._rows.source, self._rows.functions

        def work(part: Problem, sample: Sample) -> Any:
            values = compute(
                rows.FittedRows(source if source.in_memory else part, on(functions, part))
            )
            return labelled(values, outcomes[: len(values)], sample.index)

        return self.model._binding.by_row(work)

    def _residuals(self, kind: Callable[[Units, Floats], Floats]) -> Any:
        return self._by_row(lambda fitted: fitted.by_row(kind))

    @property
    def fittedvalues(self) -> Any:
        """The fitted mean of each row used."""
        return self._by_row(lambda fitted: fitted.fitted("mean"))

    @property
    def linear_predictor(self) -> Any:
        """The fit of each row used on the link scale, offsets included."""
        return self._by_row(lambda fitted: fitted.fitted("linear"), "linear")

    @property
    def resid_response(self) -> Any:
        """The response less its fitted mean."""
        return self._residuals(rows.response_residuals)

    resid = resid_response

    @property
    def resid_pearson(self) -> Any:
        """The response residuals over their standard deviations, at unit dispersion."""
        return self._residuals(rows.pearson_residuals)

    @property
    def resid_whitened(self) -> Any:
        """The Pearson residuals less their fitted autocorrelation, which should leave none."""
        return self._by_row(rows.FittedRows.whitened)

    def autocorrelation(
        self, time: str | None = None, series: Any = None, *, lags: int = 20
    ) -> pd.DataFrame:
        """Return the residuals' correlation at each number of steps within a series.

        Parameters
        ----------
        time, series
            As for `AR1`. The default is the model's own.
        lags : int

        Returns
        -------
        pandas.DataFrame
            By lag: the correlation of the Pearson ``residuals``; that of the ``whitened`` ones, if
            the model has autocorrelation; and the number of ``pairs``.
        """
        model, lags = self.model, check_whole("lags", lags, 1)
        model._require_memory("autocorrelation()")
        order = model._options.correlation if time is None else AR1(time, series)
        if order is None:
            raise SSANOVAError("Name the columns that order the rows, in time= and series=.")
        timeline, found = order.timeline_of(model._require_table(), model._binding.sample.used), {}
        kinds = {"residuals": self._rows.by_row(rows.pearson_residuals)}
        kinds |= {"whitened": self._rows.whitened()} if model._options.correlation else {}
        if len(kinds["residuals"]) > 1:
            raise SSANOVAError("Autocorrelation needs a response with one residual for each row.")
        for name, (values,) in kinds.items():
            found[name], pairs = timeline.autocorrelation(values, min(lags, len(values)))
        frame = pd.DataFrame(found, pd.RangeIndex(1, len(pairs) + 1, name="lag"))
        return frame.assign(pairs=pairs.astype(int))[pairs > 0]

    @property
    def resid_working(self) -> Any:
        """The response residuals on the link scale."""
        return self._residuals(rows.working_residuals)

    @property
    def resid_deviance(self) -> pd.Series:
        """The square root of each row's deviance, signed like its residual if it has only one."""
        return self._residuals(rows.deviance_residuals)
