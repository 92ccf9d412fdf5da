"""scikit-learn estimators. They need scikit-learn, which the extra ``sklearn`` installs."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from ssanova.arrays import Array, Floats
from ssanova.errors import DataError, FormulaError
from ssanova.formula.tokens import spell, split, tokenise
from ssanova.formula.update import with_response
from ssanova.frame.table import Table
from ssanova.frame.text import tidy
from ssanova.models.ssanova import SSANOVA

_RESPONSE = "(response)"


class _Estimator(BaseEstimator):
    formula: str | None
    method: str
    df_cost: float
    smoothing: Any

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """Name the columns: a table keeps its names and dtypes, and an array's are x0, x1, ..."""
        tabular = hasattr(X, "columns")
        least = {"ensure_min_samples": 2} if reset else {}
        X = validate_data(
            self, X, reset=reset, skip_check_array=tabular, **({} if tabular else least)
        )
        default = [f"x{position}" for position in range(self.n_features_in_)]
        names = [tidy(name) for name in getattr(self, "feature_names_in_", default)]
        if not tabular:
            return dict(zip(names, X.T, strict=True))
        table = Table(X)
        return {
            name: table[own].reset_index(drop=True)
            for name, own in zip(names, table.names, strict=True)
        }

    def _fit(self, columns: dict[str, Any], y: Array, family: Any, sample_weight: Any) -> None:
        if np.isscalar(sample_weight):
            sample_weight = np.full(len(y), sample_weight)
        weights = None if sample_weight is None else column_or_1d(sample_weight, dtype=float)
        check_consistent_length(y, weights, next(iter(columns.values())))
        if weights is not None and not weights.any():
            raise DataError("Every sample weight is zero.")
        formula = self.formula
        if formula is None:
            formula = " + ".join(["1", *(f"s({spell(n)})" for n in _usable(columns, weights))])
        elif any(len(side) > 1 for side in split(tokenise(formula), "~", 0)[:-1]):
            raise FormulaError(
                f"The response is y as it is given, so {formula!r} cannot transform it. "
                "Give only the terms, and use TransformedTargetRegressor."
            )
        # Only whole numbers can count repeats; the scale of other weights is arbitrary.
        kind = "sampling_weights" if weights is not None and (weights % 1).any() else "freq_weights"
        by_row: dict[str, Any] = {kind: weights}
        data = columns | {_RESPONSE: y}
        model = SSANOVA(with_response(formula, _RESPONSE), data, family, **by_row)
        self.results_ = model.fit(self.method, df_cost=self.df_cost, smoothing=self.smoothing)

    def _predict(self, X: Any, which: str = "mean") -> Floats:
        check_is_fitted(self)
        return self.results_.predict(self._columns(X, reset=False), which).to_numpy()


def _usable(columns: dict[str, Any], weights: Floats | None) -> list[str]:
    """List the columns for the default formula: not the numbers that earlier ones determine."""
    frame = pd.DataFrame(columns)[slice(None) if weights is None else weights > 0]
    frame = frame.dropna().drop_duplicates()
    numbers = frame.select_dtypes("number").astype(float)
    kept, basis = [], np.full((1, len(frame)), max(len(frame), 1) ** -0.5)
    for name, column in frame.items():
        if name in numbers and np.isfinite(numbers[name]).all():
            centred = (numbers[name] - numbers[name].mean()).to_numpy()
            rest = centred - (basis @ centred) @ basis
            spanned = np.linalg.norm(rest) <= 1e-7 * np.linalg.norm(centred)
            if spanned or len(basis) + 1 >= len(frame):
                continue
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
        kept += [str(name)] if column.nunique() > 1 else []
    return kept


class SSANOVARegressor(RegressorMixin, _Estimator):
    """A smoothing spline ANOVA regressor.

    Parameters
    ----------
    formula : str, optional
        The terms, such as ``"s(age) * s(bmi) + sex"``; a name before ``~`` is ignored. The
        columns of an array are x0, x1, ... The default is a smooth of each column, leaving out
        any that is constant or a linear function of earlier ones.
    family : str or Family
        Any family of one numeric response.
    method, df_cost, smoothing
        As for `ssanova.SSANOVA.fit`.

    Attributes
    ----------
    results_ : SSANOVAResults
    """

    def __init__(
        self,
        formula: str | None = None,
        family: Any = "gaussian",
        method: str = "reml",
        df_cost: float = 1.0,
        smoothing: Any = None,
    ) -> None:
        self.formula, self.family, self.method = formula, family, method
        self.df_cost, self.smoothing = df_cost, smoothing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Whole sample weights count as repeats, and others as sampling weights."""
        y = validate_data(self, y=y, y_numeric=True)
        self._fit(self._columns(X, reset=True), y, self.family, sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        """Return the fitted mean."""
        return self._predict(X)


class SSANOVAClassifier(ClassifierMixin, _Estimator):
    """A smoothing spline ANOVA classifier: Bernoulli for two classes, multinomial for more.

    Parameters
    ----------
    formula, method, df_cost, smoothing
        As for `SSANOVARegressor`.

    Attributes
    ----------
    classes_ : ndarray
    results_ : SSANOVAResults
        Its classes are the positions in `classes_`.
    """

    def __init__(
        self,
        formula: str | None = None,
        method: str = "reml",
        df_cost: float = 1.0,
        smoothing: Any = None,
    ) -> None:
        self.formula = formula
        self.method = method
        self.df_cost = df_cost
        self.smoothing = smoothing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Whole sample weights count as repeats, and others as sampling weights."""
        y = validate_data(self, y=y)
        columns = self._columns(X, reset=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.asarray(1 if sample_weight is None else sample_weight)
        weighted = codes[weights > 0] if weights.shape == codes.shape else codes
        if len(np.unique(weighted)) == 1:
            raise DataError("The data have only one class, so there is nothing to fit.")
        self._fit(
            columns, codes, "bernoulli" if len(self.classes_) == 2 else "multinomial", sample_weight
        )
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of `classes_`."""
        fitted = self._predict(X)
        if fitted.ndim == 1:
            return np.column_stack([1 - fitted, fitted])
        probabilities = np.zeros((len(fitted), len(self.classes_)))
        fitted_classes = self.results_.model.family.quantities()["mean"].outcomes
        probabilities[:, list(map(int, fitted_classes))] = fitted
        return probabilities

    def predict(self, X: Any) -> Array:
        """Return the most probable class."""
        probabilities = self.predict_proba(X)
        if np.isnan(probabilities).any():
            raise DataError(
                "Some rows have missing values, so they have no class. Impute them first."
            )
        return self.classes_[probabilities.argmax(axis=1)]
