"""The part of the results that has a value for each row used."""

from functools import cached_property
from typing import Any

import pandas as pd

from ssanova.arrays import Floats
from ssanova.inference import rows
from ssanova.models.predictions import PredictiveResults
from ssanova.models.predictor import labelled


class RowResults(PredictiveResults):
    """Fitted values and residuals: a Series, or for a vector response a DataFrame."""

    @cached_property
    def _rows(self) -> rows.FittedRows:
        if "_fit" in vars(self):
            return rows.FittedRows(self.model._problem, self._fit.residuals.functions)
        predictor = self._for_rows(None)
        (functions,), *_ = predictor.functions(predictor.rows(None, predictor.whole))
        return rows.FittedRows(self.model._problem, functions)

    def _by_row(self, values: Floats, which: str = "mean") -> Any:
        outcomes = self.model.family.quantities()[which].outcomes
        return labelled(values, outcomes[: len(values)], self.model._binding.sample.index)

    @property
    def fittedvalues(self) -> Any:
        """The fitted mean of each row used."""
        return self._by_row(self._rows.fitted("mean"))

    @property
    def linear_predictor(self) -> Any:
        """The fit of each row used on the link scale, offsets included."""
        return self._by_row(self._rows.fitted("linear"), "linear")

    @property
    def resid_response(self) -> Any:
        """The response less its fitted mean."""
        return self._by_row(self._rows.by_row(rows.response_residuals))

    resid = resid_response

    @property
    def resid_pearson(self) -> Any:
        """The response residuals over their standard deviations, at unit dispersion."""
        return self._by_row(self._rows.by_row(rows.pearson_residuals))

    @property
    def resid_working(self) -> Any:
        """The response residuals on the link scale."""
        return self._by_row(self._rows.by_row(rows.working_residuals))

    @property
    def resid_deviance(self) -> pd.Series:
        """The square root of each row's deviance, signed like its residual if it has only one."""
        return self._by_row(self._rows.by_row(rows.deviance_residuals))
