"""LASSO-Patternsearch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ssanova.arrays import Indices, Mask
from ssanova.design.design import TermDesign
from ssanova.design.terms import Subspace, Term
from ssanova.errors import DataError, FormulaError, SSANOVAError, check_choice, check_whole, listing
from ssanova.families import Bernoulli
from ssanova.families.responses import usual_event
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Step
from ssanova.fitting.sparse.patterns import Patterns, pattern_count
from ssanova.fitting.sparse.proximal import EXACT, ProximalPath
from ssanova.frame.coding import Labels
from ssanova.kernels import Contrasts
from ssanova.models.reading import Formulas
from ssanova.selection.coefficients import Naming
from ssanova.selection.columns import Columns, term_design
from ssanova.selection.pruning import Pruner, Refit
from ssanova.selection.results import PatternResults
from ssanova.selection.selector import Choice, Plan, Selector
from ssanova.selection.tuning import APPROXIMATE, Tuned, Tuner, cost_of

MOST_WORK = 2e12  # patterns times rows


class PatternSearch(Selector):
    """Find the combinations of risk factors that predict an event (Shi et al. 2008).

    A pattern is 1 where all of its inputs are at their risky levels. A lasso over every pattern
    leaves a few, and unpenalised logistic fits then prune those.

    Parameters
    ----------
    formula : str
        A sum of inputs with two values each, such as ``"y ~ ."`` or ``"y ~ smoker + I(age > 50)"``.
        The risky level is the larger number, True, yes, case or an ordered categorical's last; of
        other labels, the one with more events. ``C(x, ref=)`` names the level that is not risky.
    data : table
    family : "bernoulli", "binomial" or Bernoulli
    order : int
        The most inputs in a pattern.
    freq_weights, missing, context
        As for `SSANOVA`.
    """

    _title = "LASSO-Patternsearch"
    _saved = ("order",)

    def __init__(
        self,
        formula: str,
        data: Any,
        family: Any = "bernoulli",
        *,
        order: int = 2,
        freq_weights: Any = None,
        missing: str = "drop",
        context: Any = None,
    ) -> None:
        self.order = check_whole("order", order, 1)
        options = {"freq_weights": freq_weights, "missing": missing, "context": context}
        super().__init__(formula, data, family, **options)
        if not isinstance(self.family, Bernoulli):
            raise SSANOVAError("PatternSearch needs a Bernoulli or a binomial response.")
        for factor in self._inputs:
            if len(factor.levels) > 2:
                raise DataError(
                    f"{_name(factor)} must have two values, but has {len(factor.levels):,}: "
                    f"{listing(factor.levels, 4)}. Split it, as in I(x > 50) or I(g == 'a')."
                )
        count, rows = pattern_count(len(self._inputs), self.order), self._problem.rows
        if count > MOST_WORK / max(rows, 512):
            raise SSANOVAError(
                f"There are about 1e{len(str(count)) - 1} patterns; the limit for {rows:,} rows is "
                f"{MOST_WORK / max(rows, 512):.2g}. Use a lower order, or fewer inputs."
            )

    def _parse(self) -> Formulas:
        formulas = super()._parse()
        for term in formulas[None].terms:
            if len(term) > 1 or any(f.keyword not in ("", "C") or f.arguments[1:] for f in term):
                raise FormulaError(
                    f"PatternSearch takes a sum of plain inputs, not "
                    f"{':'.join(f.label for f in term)}. It forms their products itself."
                )
        labelled = (tuple(replace(f, keyword="C") for f in term) for term in formulas[None].terms)
        return formulas | {None: replace(formulas[None], terms=tuple(labelled))}

    def fit(
        self,
        method: str = "ebgacv",
        *,
        prune: str | None = "stepwise",
        penalty: Any = None,
        folds: int = 10,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> PatternResults:
        """Take both steps of the search.

        Parameters
        ----------
        method : {"ebgacv", "bgacv", "gacv"}
            The criterion. A pattern costs 2 in deviance under "gacv" and log(n) under "bgacv".
            "ebgacv" takes the first step as "bgacv" does, and in the second charges twice the log
            of the number of candidates, if that is more. Any method of `COSSO.fit` can tune the
            first step; the second then uses "ebgacv".
        prune : {"stepwise", "backward", "significance", None}
            "backward" deletes patterns one at a time, and "stepwise" then tries to exchange some.
            "significance" deletes those that fail a test, whose level is tuned. None keeps the
            lasso's own fit.
        penalty, folds, seed, progress
            As for `COSSO.fit`.
        """
        if prune is not None:
            check_choice("way to prune", prune, ("stepwise", "backward", "significance"))
        return PatternResults.of(
            self, self._plan(method, penalty, folds, None, seed, prune=prune), progress
        )

    @property
    def _inputs(self) -> list[Contrasts]:
        return [cast(Contrasts, term.marginals[0]) for term in self._terms]

    @cached_property
    def _risky(self) -> Indices:
        """The number of each input's risky level."""
        return np.array([self._risky_level(factor) for factor in self._inputs], dtype=np.intp)

    def _risky_level(self, factor: Contrasts) -> int:
        if factor.has_given_reference:
            return 1 - factor.levels.index(factor.reference)
        coding = cast(Labels, self._binding.encoder.variables[factor.variables[0]].coding)
        if word := usual_event(coding):
            return [level.casefold() for level in factor.levels].index(word)
        codes, shares = factor.cells(self._problem.encoded), self._loss.shares
        return int(
            (np.bincount(codes, shares * self._problem.y) / np.bincount(codes, shares)).argmax()
        )

    @cached_property
    def _flags(self) -> Mask:
        pairs = zip(self._inputs, self._risky, strict=True)
        flags = [factor.cells(self._problem.encoded) == risky for factor, risky in pairs]
        return np.array(flags, dtype=bool).reshape(-1, self._problem.rows)

    def _columns(self, plan: Plan) -> Columns:
        return Columns.of([], self._loss)  # only the patterns that enter are ever formed

    def _naming(self) -> Naming:
        return lambda pattern: [pattern.term.label]

    def _stretch(self, choice: Choice, plan: Plan) -> Any:
        return plan.stretch

    def _choose(self, loss: Loss, columns: Columns, plan: Plan) -> Choice:
        patterns, prune = Patterns(self._flags, self.order), plan.own["prune"]
        tuner = Tuner(lambda each, rough: ProximalPath(each, patterns, rough), patterns, None, 25)
        first = replace(plan, method="bgacv") if prune and plan.method == "ebgacv" else plan
        columns, tuned = self._formed(patterns, self._tune(tuner, loss, first))
        facts = {"Candidates": patterns.size, "After the lasso": len(tuned.chosen.columns)}
        choice = replace(Choice.of(columns, tuned, {}), facts=facts)
        if prune:
            method = plan.method if plan.method in APPROXIMATE else "ebgacv"
            pruner = Pruner(loss, columns.values, cost_of(method, loss, patterns.size))
            choice = self._pruned(choice, pruner, prune)
        return replace(choice, notes=[*self._coding_notes(choice), *choice.notes])

    def _formed(self, patterns: Patterns, tuned: Tuned) -> tuple[Columns, Tuned]:
        """Make terms of the patterns that ever enter, and restate the path on their columns."""
        numbers = {number for step in tuned.steps for number in step.columns.tolist()}
        inputs = {number: patterns.shortest(number) for number in numbers}
        ordered = sorted(numbers, key=lambda number: (len(inputs[number]), inputs[number]))
        columns = Columns.of((self._design(inputs[number]) for number in ordered), self._loss)
        places = np.zeros(len(patterns.found), dtype=np.intp)
        places[ordered] = np.arange(len(ordered))

        def restated(step: Step) -> Step:
            order = np.argsort(own := places[step.columns])
            free = step.free + columns.means[own] @ step.coefficients
            return step._replace(
                free=free, columns=own[order], coefficients=step.coefficients[order]
            )

        return columns, tuned._replace(steps=[restated(step) for step in tuned.steps])

    def _design(self, pattern: Sequence[int]) -> TermDesign:
        safe = {self._terms[j].marginals[0]: 1 - self._risky[j] for j in pattern}
        label = ":".join(map(_name, safe))
        subspace = Subspace(label, tuple(factor.parts[0] for factor in safe))
        return term_design(Term(label, tuple(safe), (subspace,)), 1, lambda f: f.levels[safe[f]])

    def _pruned(self, choice: Choice, pruner: Pruner, prune: str) -> Choice:
        full = pruner.refit(choice.tuned.chosen, slice(None))
        facts = dict(choice.facts)
        if prune != "significance":
            best = pruner.backward(full) if prune == "backward" else pruner.stepwise(full)
        else:
            best, weakest = pruner.by_significance(full)
            facts["Level of the test"] = float(np.nan_to_num(chdtrc(1, weakest)))
        best = pruner.refit(best.step, slice(None), EXACT)
        table = self._logistic_table(choice.columns, best)
        return replace(
            choice, final=best.step, ranked=best.step, facts=facts, tables={"fit": table}
        )

    def _logistic_table(self, columns: Columns, fit: Refit) -> pd.DataFrame:
        used, weights = fit.step.columns, self._loss.shares * self._loss.total
        members = (columns.values[used] > 0) * weights
        table = {
            "rows": members.sum(axis=1),
            "events": members @ self._problem.y,
            "coef": fit.step.coefficients[:, 0],
            "std err": np.where(fit.unbounded, np.nan, fit.errors)[1:],
        }
        return pd.DataFrame(table, [columns.labels[number] for number in used])

    def _coding_notes(self, choice: Choice) -> list[str]:
        terms = choice.columns.design.terms
        used = {m for number in choice.final.columns for m in terms[number].term.marginals}
        risky = [
            f"{_name(factor)} = {factor.levels[level]}"
            for factor, level in zip(self._inputs, self._risky, strict=True)
            if factor in used
        ]
        obvious = all(each.endswith((" = 1", " = True")) for each in risky)
        return [] if obvious else [f"The risky levels are {', '.join(risky)}."]


def _name(factor: Any) -> str:
    return factor.label.removeprefix("C(").removesuffix(")")
