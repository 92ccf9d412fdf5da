"""What the models that select their terms share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.design.design import TermDesign
from ssanova.design.terms import Term
from ssanova.errors import (
    FormulaError,
    SSANOVAError,
    check_choice,
    check_whole,
)
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import Loss, PiecewiseLoss
from ssanova.fitting.sparse.path import Step
from ssanova.models.binding import Manner
from ssanova.models.folds import deal
from ssanova.models.model import Model
from ssanova.models.options import read_penalty, read_term_weights
from ssanova.selection.coefficients import Naming
from ssanova.selection.columns import Columns, Omission, term_design
from ssanova.selection.condensing import CondensedLoss, can_condense, condense
from ssanova.selection.ripples import with_ripples
from ssanova.selection.tuning import APPROXIMATE, HELD_OUT, METHODS, Tuned, Tuner, lenient_method


@archived
@dataclass(frozen=True)
class Plan:
    """The options of a fit.

    Attributes
    ----------
    penalty : float, ndarray or None
        The one to use, or those to choose from in decreasing order.
    weights, stretch : mapping
        By term: its weight in the penalty, and how many times the usual features it has.
    own : mapping
        The options of one kind of model.
    """

    method: str
    penalty: float | Floats | None
    folds: int
    seed: int
    weights: Mapping[str, float]
    own: Mapping[str, Any]
    stretch: Mapping[str, int] = field(default_factory=dict)

    def is_free(self, label: str) -> bool:
        """Tell whether a term has no penalty."""
        return self.weights.get(label) == 0

    def allowed(self, stretch: Mapping[str, int]) -> dict[str, int]:
        """Keep the free terms from growing, since nothing else would keep them smooth."""
        return {label: times for label, times in stretch.items() if not self.is_free(label)}

    def design(self, term: Term, omitted: Omission | None = None) -> TermDesign:
        """Return a term's features."""
        return term_design(term, self.stretch.get(term.label, 1), omitted, self.is_free(term.label))

    @property
    def holds_out(self) -> bool:
        """Whether the fit needs folds."""
        return self.method in HELD_OUT and not isinstance(self.penalty, float)


@dataclass(frozen=True)
class Choice:
    """A tuned path over some columns, the fit that is kept, and what the summary says of them.

    `ranked` is the fit whose components give the importances, and `twins` maps each term that was
    left out to the one that it repeats.
    """

    columns: Columns
    tuned: Tuned
    final: Step
    ranked: Step
    twins: Mapping[str, str]
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Columns, tuned: Tuned, twins: Mapping[str, str]) -> Choice:
        """Keep the step that the criterion chose."""
        return cls(columns, tuned, tuned.chosen, tuned.chosen, twins)

    @property
    def selected(self) -> list[str]:
        """The labels of the terms in the final fit."""
        return [self.columns.labels[number] for number in self.columns.terms_in(self.final)]


class Selector(Model, ABC):
    """A model in which only the constant is free."""

    _title: str
    _manner = Manner(penalised=True)
    _condenses = False  # whether `_choose` needs only the means and products of a Gaussian's rows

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
        measure: str = "data",
        missing: str = "drop",
        context: Mapping[str, Any] | None = None,
    ) -> None:
        by_row = {"var_weights": var_weights, "freq_weights": freq_weights}
        by_row |= {"sampling_weights": sampling_weights, "clusters": clusters}
        self._set_up(formula, data, family, by_row, measure, missing, context)
        name, terms = type(self).__name__, self._problem.specifications[0].terms
        if self.family.columns or set(self.family.formulas) - {"1"}:
            raise SSANOVAError(f"{name} needs a family with one row to a unit, and one formula.")
        if terms[0].marginals:
            raise FormulaError(f"{name} needs its intercept, which it does not penalise.")

    @property
    def _terms(self) -> Sequence[Term]:
        return self._problem.specifications[0].terms[1:]

    @property
    def _labels(self) -> list[str]:
        return [label for term in self._terms for label in term.members]

    @cached_property
    def _loss(self) -> Loss:
        return Loss(self._problem, self._problem.frequency)

    def _plan(
        self, method: Any, penalty: Any, folds: int, weights: Any, seed: int, **own: Any
    ) -> Plan:
        method = method.casefold() if isinstance(method, str) else method
        check_choice("method", method, METHODS)
        if method in APPROXIMATE and lenient_method(self._loss) != "gacv":
            raise SSANOVAError(f"GACV is not defined for a {self.family.name} response. Use 'gcv'.")
        folds = check_whole("folds", folds, 2)
        seed = check_whole("seed", seed)
        weights = read_term_weights(weights, self._labels)
        return Plan(method, read_penalty(penalty), folds, seed, weights, own)

    @abstractmethod
    def _columns(self, plan: Plan) -> Columns:
        """Evaluate the columns among which to select."""

    @abstractmethod
    def _choose(self, loss: Loss, columns: Columns, plan: Plan) -> Choice:
        """Tune and select, on the rows that `loss` counts."""

    @property
    def _is_piecewise(self) -> bool:
        return isinstance(self._loss, PiecewiseLoss)

    def _naming(self) -> Naming | None:
        """Return what names the columns of a parametric term, if they have coefficients."""
        return None

    def _select(self, plan: Plan) -> tuple[Choice, Plan]:
        """Choose, giving more features to the terms that need them."""
        while True:
            choice = self._decide(self._loss, self._columns(plan), plan)
            stretch = self._stretch(choice, plan)
            if stretch == plan.stretch:
                return choice, plan
            del choice
            plan = replace(plan, stretch=stretch)

    def _decide(self, loss: Loss, columns: Columns, plan: Plan) -> Choice:
        """Choose, on condensed rows if that is faster."""
        if not self._can_condense(len(columns.values), plan):
            return self._choose(loss, columns, plan)
        folds = list(self._folds(loss, plan)) if plan.holds_out else [loss.frequency]
        return replace(self._choose(*condense(loss, columns, folds), plan), columns=columns)

    def _can_condense(self, columns: int, plan: Plan) -> bool:
        folds = plan.folds if plan.holds_out else 1
        return self._condenses and can_condense(self._loss, columns, folds)

    def _stretch(self, choice: Choice, plan: Plan) -> Mapping[str, int]:
        tuned = choice.tuned
        stretch = choice.columns.stretched(plan.stretch, tuned.chosen, tuned.influence[tuned.best])
        stretch = plan.allowed(stretch)
        if stretch == plan.stretch and not self._is_piecewise:
            stretch = plan.allowed(with_ripples(stretch, choice.columns, tuned.chosen, self._loss))
        # With other features than its original, a twin would pass for a different term.
        return stretch | {a: stretch[b] for a, b in choice.twins.items() if b in stretch}

    def _tune(self, tuner: Tuner, loss: Loss, plan: Plan) -> Tuned:
        return tuner.tune(loss, plan.method, plan.penalty, self._folds(loss, plan))

    def _folds(self, loss: Loss, plan: Plan) -> Iterator[Floats]:
        if isinstance(loss, CondensedLoss):
            yield from loss.folds
        else:
            rng = np.random.default_rng(plan.seed)
            yield from deal(self._binding, loss.frequency, plan.folds, rng)


def weighted_matrix(columns: Columns, plan: Plan, grouped: bool) -> Matrix:
    """Return the columns under their terms' weights: `grouped` by term, or each by itself."""
    weights = np.array([plan.weights.get(label, 1.0) for label in columns.labels])
    if grouped:
        return Matrix(columns.values, columns.sizes, weights)
    return Matrix(columns.values, weights=weights[columns.owners])


def without_twins(matrix: Matrix, columns: Columns) -> tuple[Matrix, dict[str, str]]:
    """Leave out the groups that repeat others, since an l1 penalty cannot tell them apart."""
    twins, weights = matrix.twins(), matrix.weights.copy()
    weights[list(twins)] = np.inf
    labels, terms = columns.labels, columns.owners[matrix.starts]
    usable = set(terms[np.isfinite(weights)].tolist())
    pairs = {labels[terms[a]]: labels[terms[b]] for a, b in twins.items() if terms[a] not in usable}
    return matrix.weighted(weights), pairs
