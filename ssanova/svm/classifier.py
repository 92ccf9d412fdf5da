"""What the models that classify by a kernel expansion share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.terms import Term
from ssanova.design.variables import rows_of
from ssanova.errors import FormulaError, check_whole
from ssanova.families.labels import ClassLabels
from ssanova.fitting.problem import Problem
from ssanova.models.binding import Manner
from ssanova.models.folds import deal
from ssanova.models.model import Model
from ssanova.svm.costs import read_costs, read_priors
from ssanova.svm.kernel import FormulaKernel


class Classifier(Model):
    """Classes, the costs of confusing them, and terms of which only the constant is free."""

    _manner = Manner(penalised=True, check_rows=FormulaKernel.check_rows)
    _saved: ClassVar[tuple[str, ...]] = ("_cost_table",)

    family: ClassLabels

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        costs: Any = None,
        priors: Any = None,
        freq_weights: Any = None,
        sampling_weights: Any = None,
        clusters: Any = None,
        missing: str = "drop",
        context: Mapping[str, Any] | None = None,
    ) -> None:
        by_row = {"freq_weights": freq_weights, "sampling_weights": sampling_weights}
        by_row |= {"clusters": clusters}
        self._set_up(formula, data, ClassLabels(), by_row, "data", missing, context)
        own = self._problem.specifications[0]
        if own.offsets or own.terms[0].marginals:
            raise FormulaError(f"{type(self).__name__} needs its intercept, and takes no offset.")
        observed = np.bincount(self._problem.y, self._shares).astype(float)
        classes = self.family.classes.texts
        self._class_weights = read_priors(priors, classes, observed) / observed
        self._cost_table = read_costs(costs, classes) * self._class_weights[:, None]

    @cached_property
    def _problem(self) -> Problem:
        """The rows in canonical order, since a rough solution depends on the order of its moves."""
        problem = self._binding.problem
        order = problem.canonical_order
        encoded = rows_of(problem.encoded, order)
        by_row = {name: getattr(problem, name)[order] for name in ("y", "precision", "frequency")}
        return replace(problem, encoded=encoded, **by_row)

    @property
    def _terms(self) -> Sequence[Term]:
        return self._problem.specifications[0].terms[1:]

    @cached_property
    def _shares(self) -> Floats:
        return self._problem.frequency / self._problem.frequency.sum()

    def _costs(self, frequency: Floats | None = None) -> Floats:
        """Return what calling each row each class adds to the mean cost: (classes, rows)."""
        shares = self._shares if frequency is None else frequency / frequency.sum()
        return np.ascontiguousarray(self._cost_table[self._problem.y].T * shares)

    def _folds(self, count: int, seed: int) -> list[tuple[Floats, Floats]]:
        """Return the costs that each fold is fitted to, and its share of all that it holds out."""
        frequency, rng = self._problem.frequency, np.random.default_rng(check_whole("seed", seed))
        given = self._binding.problem
        dealt = deal(self._binding, given.frequency, check_whole("folds", count, 2), rng)
        held = [each[given.canonical_order] for each in dealt]
        return [
            (self._costs(np.maximum(frequency - each, 0)), self._costs() * (each / frequency))
            for each in held
        ]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.formula!r})"
