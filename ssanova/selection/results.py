"""The results of the models that select their terms."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ssanova import archive
from ssanova.errors import SSANOVAError, check_whole
from ssanova.inference.functionals import critical_value
from ssanova.inference.posterior import Posterior
from ssanova.models import effects
from ssanova.models.covariates import Covariates
from ssanova.models.folds import deal
from ssanova.models.immutable import Immutable
from ssanova.models.predictor import Predictor
from ssanova.models.results import SSANOVAResults
from ssanova.models.storage import predictor_state, revive_model
from ssanova.progress import advance
from ssanova.report.estimate import COLUMNS, Style
from ssanova.report.summary import Summary
from ssanova.selection.record import Selection, fitted_functions, record
from ssanova.selection.refitting import refit
from ssanova.selection.selector import Plan, Selector
from ssanova.threads import working
lazy from ssanova.report.figures import draw_estimates
lazy from ssanova.report.paths import draw_path

_MOST_ROWS = 40  # of a summary's table, besides the selected terms


class SelectionResults(Immutable):
    """A tuned path, and the fit that was chosen from it. It is immutable.

    Attributes
    ----------
    model : COSSO, BasisPursuit, Lasso, Garrote or PatternSearch
    """

    model: Selector
    _found: Selection
    _predictor: Predictor

    def __init__(self, found: Selection, posterior: Posterior, covariates: Covariates) -> None:
        model, root = covariates.model, partial(getattr, posterior, "root")
        predictor = Predictor(posterior, model.family, covariates, 1.0, root)
        vars(self).update(model=model, _found=found, _predictor=predictor)

    @classmethod
    def of(cls, model: Selector, plan: Plan, progress: bool | str) -> Self:
        """Fit a model."""
        with working("Fitting", progress):
            choice, plan = model._select(plan)
            return cls(
                record(model, choice, plan, model._naming()), *fitted_functions(model, choice)
            )

    @classmethod
    def revive(cls, kind: type[Selector], state: dict[str, Any], context: dict[str, Any]) -> Self:
        """Invert `save`."""
        covariates = revive_model(kind, state, context, state["posterior"].marginals)
        return cls(state["selection"], state["posterior"], covariates)

    def __repr__(self) -> str:
        kind = type(self.model).__name__
        count = len(self.selected)
        return f"<{kind} results of {self.model.formula!r}, {count} selected>"

    @property
    def selected(self) -> list[str]:
        """The labels of the terms in the fit, in the formula's order."""
        return list(self._found.selected)

    @property
    def importance(self) -> pd.Series:
        """The mean absolute value of each term's centred component, from the largest down."""
        return self._terms["importance"]

    @property
    def _terms(self) -> pd.DataFrame:
        terms = self._found.tables["terms"].frame("term")
        return terms.sort_values("importance", ascending=False, kind="stable")

    @property
    def penalty(self) -> float:
        """The penalty that was chosen."""
        return self._found.penalty

    @property
    def converged(self) -> bool:
        """Whether the fit reached its solution."""
        return self._found.converged

    @property
    def nobs(self) -> float:
        """The number of observations, counting frequency weights."""
        return self._found.facts["Observations"]

    @property
    def path(self) -> pd.DataFrame:
        """By penalty: each coefficient, or the importance of each term that has none."""
        return self._found.tables["path"].frame("penalty")

    @property
    def tuning(self) -> pd.DataFrame:
        """By penalty: the ``criterion``, its ``std_err`` if held out, ``edf`` and ``terms``."""
        return self._found.tables["tuning"].frame("penalty").astype({"terms": int})

    def predict(self, new: Any = None, which: str = "mean") -> Any:
        """Predict as `SSANOVAResults.predict` does. Only the selected terms' columns are needed."""
        return self._predictor.for_rows(new).predict(new, which)

    @property
    def fittedvalues(self) -> Any:
        """The prediction at each row that was used."""
        return self.predict()

    def summary(self) -> Summary:
        """Return how the model was tuned, and its selected terms."""
        return self._summary([self._term_table()], [])

    def _summary(self, tables: list[pd.DataFrame], notes: Sequence[str]) -> Summary:
        empty = ["No term was selected."] * (not self.selected)
        title = [self.model._title, self.model.formula]
        return Summary(title, self._found.facts, tables, [*empty, *self._found.notes, *notes])

    def _term_table(self) -> pd.DataFrame:
        terms = self._terms
        chosen = terms.index.isin(self.selected)
        others = (terms.importance > 0) & ~chosen
        if not others.any():
            return terms[chosen]
        shown = chosen | (others & (others.cumsum() <= _MOST_ROWS))
        return terms.assign(selected=np.where(chosen, "yes", "no"))[shown]

    def plot(self, ax: Any = None) -> Any:
        """Draw the path and the tuning criterion, on two axes if given. Returns the figure."""
        found = self._found
        sizes = self.path[list(found.scales)] * list(found.scales.values())
        label = "standardised coefficient" if found.params else "importance"
        dropped = self.importance.index.difference(self.selected)
        return draw_path(sizes, dropped, label, self.tuning, found.criterion, found.penalty, ax)

    def frequencies(self, draws: int = 100, seed: int = 0) -> pd.Series:
        """Return how often each term is selected from a random half of the data.

        Each half is tuned afresh. The halves come in complementary pairs, and keep clusters whole.
        """
        model, plan, counts = self.model, self._found.plan, Counter[str]()
        pairs = -(-check_whole("draws", draws, 1) // 2)
        rng, loss = np.random.default_rng(check_whole("seed", seed)), model._loss
        with working("Selecting", unit="halves", total=2 * pairs):
            columns = model._columns(plan)
            for _ in range(pairs):
                for half in deal(model._binding, loss.frequency, 2, rng):
                    counts.update(model._decide(loss.counting(half), columns, plan).selected)
                    advance("halves")
        labels = dict.fromkeys([*self.importance.index, *counts])
        shares = pd.Series({label: counts[label] / pairs / 2 for label in labels}, dtype=float)
        return (
            shares.sort_values(ascending=False, kind="stable")
            .rename_axis("term")
            .rename("frequency")
        )

    def save(self, path: str | os.PathLike[str], include_data: bool = False) -> None:
        """Write the results to a file, for `ssanova.load`.

        `include_data` also stores the rows, which `fittedvalues`, `frequencies` and ``refit`` need.
        """
        state = predictor_state(self._predictor, include_data)
        archive.write(path, state | {"selection": self._found})


class TermResults(SelectionResults):
    """The results of `COSSO` and `BasisPursuit`."""

    def refit(self, **options: Any) -> SSANOVAResults:
        """Fit the selected terms, and the lower orders that they need, by `SSANOVA`.

        Its p-values and intervals ignore the selection, as its summary says. `options` go to
        `SSANOVA.fit`.
        """
        return refit(self.model, self.selected).fit(**options)

    def component(self, term: str, at: Any = None) -> pd.DataFrame:
        """Return a selected term over a grid, on the link scale. For intervals, `refit` first."""
        if term in self.importance.index and term not in self.selected:
            raise SSANOVAError(f"{term} was not selected, so its component is zero.")
        estimate = effects.component(self._predictor, term, at)
        return estimate.summary_frame().drop(columns=list(COLUMNS[1:]))

    def plot_terms(self, terms: str | Sequence[str] | None = None, *, ax: Any = None) -> Any:
        """Draw the selected terms, or some of them, on the link scale. Returns the figure."""
        return draw_estimates(effects.pictures(self._predictor, terms), ax, Style())[0].figure


class LinearResults(TermResults):
    """The results of `Lasso` and `Garrote`."""

    @property
    def params(self) -> pd.Series:
        """The coefficients in the data's units, with products multiplied out."""
        return pd.Series(self._found.params, dtype=float)

    def summary(self) -> Summary:
        """Return how the model was tuned, its coefficients other than 0, and its terms."""
        used = self.params[self.params != 0].rename_axis("parameter").to_frame("coef")
        products = any(":" in label for label in self.selected)
        notes = [
            "Products are selected with their numbers centred, which adds to the lower orders."
        ] * products
        return self._summary([used, self._term_table()], notes)

    def refit(self, **options: Any) -> SSANOVAResults:
        if self.model._has_data and self.model._is_piecewise:
            raise SSANOVAError("SSANOVA fits likelihoods, so a model of this loss has no refit.")
        return super().refit(**options)


class PatternResults(SelectionResults):
    """The results of `PatternSearch`. Its `path` is that of the first step."""

    @property
    def params(self) -> pd.Series:
        """The intercept, and the log odds ratio of each selected pattern."""
        return pd.Series(self._found.params, dtype=float)[["Intercept", *self.selected]]

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each pattern's odds ratio, given the others. The intervals ignore the search.

        Returns
        -------
        pandas.DataFrame
            The ``rows`` that have the pattern and their ``events``; ``odds_ratio``, ``ci_lower``,
            ``ci_upper`` and ``pvalue``. Without the second step, only the shrunken odds ratio.
        """
        reach = critical_value(alpha, np.inf)
        logs = self.params[1:].rename_axis("pattern")
        if "fit" not in self._found.tables:
            return np.exp(logs).to_frame("odds_ratio")
        table = self._found.tables["fit"].frame("pattern")
        errors = table["std err"]
        return (
            table[["rows", "events"]]
            .round()
            .astype(int)
            .assign(
                odds_ratio=np.exp(logs).where(errors.notna(), np.where(logs > 0, np.inf, 0)),
                ci_lower=np.exp(logs - reach * errors),
                ci_upper=np.exp(logs + reach * errors),
                pvalue=chdtrc(1, (logs / errors) ** 2),
            )
        )

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return how the search was tuned, and the table of `odds_ratios`."""
        table = self.odds_ratios(alpha)
        note = f"The {100 * (1 - alpha):g}% intervals and the p-values ignore the search."
        return self._summary([table], [note] * ("pvalue" in table and len(table) > 0))
