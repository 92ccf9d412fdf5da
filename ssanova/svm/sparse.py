"""The l1-norm support vector machine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Indices
from ssanova.errors import SSANOVAError, check_choice
from ssanova.families.labels import TwoClasses
from ssanova.fitting.sparse.losses import PiecewiseLoss
from ssanova.selection.linear import Lasso
from ssanova.selection.results import LinearResults
from ssanova.selection.selector import Choice, Plan
from ssanova.selection.tuning import HELD_OUT
from ssanova.svm.costs import read_costs, read_priors
from ssanova.svm.results import class_labels


@dataclass(frozen=True)
class HingeLoss(PiecewiseLoss):
    """The hinge, times the cost of mistaking a row of each class."""

    costs: Floats

    def pieces(self, rows: Indices | slice = slice(None)) -> tuple[Floats, Floats, Floats]:
        y = self.problem.y[rows]
        return 2 * y - 1, -self.costs[0] * (1 - y), self.costs[1] * y


class L1SVMResults(LinearResults):
    """The results of `L1SVM`."""

    @property
    def classes(self) -> list[Any]:
        """The two labels. The decision function is positive for the second."""
        return list(self.model.family.labels.levels)  # type: ignore[attr-defined]

    def decision_function(self, new: Any = None) -> pd.Series:
        """Return the fitted function at each row."""
        return super().predict(new, "linear")

    def predict(self, new: Any = None) -> pd.Series:  # type: ignore[override]
        """Return each row's class, which is missing if a selected covariate is."""
        values = self.decision_function(new)
        codes = np.where(values.isna(), -1, values > 0)
        return class_labels(self.model.family.labels, codes, values.index)  # type: ignore[attr-defined]


class L1SVM(Lasso):
    """A two-class machine that minimises ``mean(cost * (1 - y f)+) + penalty * sum(|b|)``.

    Parameters
    ----------
    formula, data, standardize
        As for `Lasso`, whose columns it has.
    costs, priors
        As for `SVM`.
    **options
        The weights, `clusters`, `missing` and `context` of `COSSO`.
    """

    _title = "l1-norm support vector machine"
    _saved = (*Lasso._saved, "_costs")

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        costs: Any = None,
        priors: Any = None,
        standardize: bool = True,
        **options: Any,
    ) -> None:
        if "l1_ratio" in options:
            raise SSANOVAError("L1SVM takes no l1_ratio. SVM has the squared norm.")
        super().__init__(formula, data, TwoClasses(), standardize=standardize, **options)
        problem = self._problem
        share = np.average(problem.y, weights=problem.frequency)
        classes = self.family.labels.texts  # type: ignore[attr-defined]
        observed = np.array([1 - share, share])
        weights = read_priors(priors, classes, observed) / observed
        self._costs = read_costs(costs, classes).sum(axis=1) * weights

    @cached_property
    def _loss(self) -> HingeLoss:
        return HingeLoss(self._problem, self._problem.frequency, self._costs)

    def fit(
        self,
        method: str = "cv1se",
        *,
        penalty: Any = None,
        term_weights: Mapping[str, float] | None = None,
        folds: int = 10,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> L1SVMResults:
        """Follow the path, and choose a penalty as `Lasso.fit` does, by "cv1se" or "cv"."""
        plan = self._plan(method, penalty, folds, term_weights, seed)
        check_choice("method", plan.method, HELD_OUT)
        return L1SVMResults.of(self, plan, progress)

    def _choose(self, loss: Any, columns: Any, plan: Plan) -> Choice:
        return replace(super()._choose(loss, columns, plan), facts={"Family": "two classes"})
