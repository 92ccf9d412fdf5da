"""Predictions for a Dask DataFrame, which are computed only when they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ssanova.errors import SSANOVAError
from ssanova.frame.partitions import Partitions
from ssanova.frame.table import is_partitioned
from ssanova.models.covariates import Covariates
from ssanova.models.predictor import Predictor


def is_lazy(predictor: Predictor, new: Any) -> bool:
    """Tell whether the new rows, or without any the fitted ones, are partitioned."""
    fitted = isinstance(predictor.covariates.model._table, Partitions)
    return fitted if new is None else is_partitioned(new)


def lazily(predictor: Predictor, new: Any, work: Callable[[Predictor, pd.DataFrame], Any]) -> Any:
    """Return the Dask collection of what `work` makes of each partition of the rows."""
    model, encoder = predictor.covariates.model, predictor.covariates.encoder
    if predictor.family.columns:
        raise SSANOVAError(
            f"The {predictor.family.name} family predicts a unit's rows together, so it cannot "
            "predict for a Dask DataFrame. Bring the rows into memory with .compute()."
        )
    covariates = Covariates(encoder, model._without_data(), {})
    light = replace(predictor, covariates=covariates, band_root=_no_band)
    if new is None:
        return model._binding.by_row(
            lambda _, rows: work(light, pd.DataFrame(rows.columns, rows.index))
        )
    return Partitions(new).map(lambda frame: work(light, frame), work(light, new._meta))


def _no_band() -> Any:
    raise SSANOVAError("A simultaneous band needs all of its rows in memory. Use .compute().")


@dataclass(frozen=True)
class LazyEstimate:
    """Predictions with intervals for a Dask DataFrame."""

    _predictor: Predictor
    _new: Any
    _which: str | None
    _terms: Any
    _var_weights: Any

    def summary_frame(
        self, alpha: float = 0.05, simultaneous: bool = False, *, observation: bool = False
    ) -> Any:
        """Return `Estimate.summary_frame` of each partition, as a Dask DataFrame."""
        which, terms, weights = self._which, self._terms, self._var_weights
        if simultaneous:
            _no_band()
        if not isinstance(weights, str | int | float | None):
            raise SSANOVAError("With a Dask DataFrame, var_weights must be the name of a column.")
        if self._new is None and observation:
            raise SSANOVAError("For intervals of observations, pass the Dask DataFrame itself.")

        def work(predictor: Predictor, rows: pd.DataFrame) -> pd.DataFrame:
            estimate = predictor.prediction(rows, which, terms, weights)
            return estimate.summary_frame(alpha, observation=observation)

        return lazily(self._predictor, self._new, work)
