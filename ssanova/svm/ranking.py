"""The results of the classifiers that also select."""

from typing import Any, NamedTuple, Self

import pandas as pd

from ssanova.arrays import Floats
from ssanova.fitting.margin.machine import Solution
from ssanova.svm.classifier import Classifier
from ssanova.svm.expansion import Expansion
from ssanova.svm.kernel import FormulaKernel
from ssanova.svm.results import ClassifierResults, Outcome
lazy from ssanova.report.paths import draw_path


class Ranking(NamedTuple):
    """The tables of `RankedResults`, and each fold's functions at the penalty that was chosen."""

    path: pd.DataFrame
    terms: pd.DataFrame
    tuning: pd.DataFrame
    folds: tuple[int, int]
    held_out: list[Floats]
    facts: dict[str, Any]


class RankedResults(ClassifierResults):
    """The results of a classifier that also selects: `StructuredSVM` or `GradientLearning`."""

    @classmethod
    def of_ranking(
        cls, model: Classifier, kernel: FormulaKernel, solution: Solution, ranking: Ranking
    ) -> Self:
        """Wrap a fit."""
        terms, tuning = ranking.terms, ranking.tuning
        facts = {"Candidates": len(terms), "Selected": int(terms.selected.sum()), **ranking.facts}
        facts["Tuning"] = "CV1SE" if len(tuning) > 1 else "fixed"
        tables = {"path": ranking.path, "tuning": tuning}
        tables["terms"] = model._binding.with_constants(terms)
        outcome = Outcome.of(model, solution, "cv", facts, tables, {}, ranking.folds)
        return cls.of(model, Expansion.of(kernel, solution, model), outcome, ranking.held_out)

    @property
    def _title(self) -> str:  # type: ignore[override]
        return self.model._title

    @property
    def _terms(self) -> pd.DataFrame:
        return self._outcome.tables["terms"].frame("term")

    @property
    def selected(self) -> list[str]:
        """The labels of the terms that were selected, in the formula's order."""
        return self._terms.index[self._terms.selected > 0].tolist()

    @property
    def importance(self) -> pd.Series:
        """The size of each term, from the largest down."""
        return self._terms.importance.sort_values(ascending=False, kind="stable")

    @property
    def path(self) -> pd.DataFrame:
        """By penalty: each term's theta, or the norm of each partial derivative."""
        return self._outcome.tables["path"].frame("penalty")

    def _tables(self) -> list[pd.DataFrame]:
        ranked = self._terms.loc[self.importance.index]
        return [*super()._tables(), ranked[ranked.selected > 0].drop(columns="selected")]

    def plot(self, ax: Any = None) -> Any:
        """Draw the path and the held-out criterion, on two axes if given. Returns the figure."""
        dropped, label = self.importance.index.difference(self.selected), self.model._path_label
        return draw_path(self.path, dropped, label, self.tuning, "cv", self.penalty, ax)
