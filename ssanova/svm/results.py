"""The results of the models that classify by a kernel expansion."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from ssanova import archive
from ssanova.arrays import Floats, Mask
from ssanova.design.encoder import check_domains
from ssanova.design.variables import Encoded
from ssanova.errors import ConvergenceWarning, SSANOVAError, warn
from ssanova.fitting.margin.machine import Solution
from ssanova.frame.coding import Labels
from ssanova.frame.stored import NumberTable
from ssanova.frame.table import Table
from ssanova.models.covariates import Covariates
from ssanova.models.immutable import Immutable
from ssanova.models.storage import model_state, revive_model
from ssanova.report.summary import Summary
from ssanova.svm.classifier import Classifier
from ssanova.svm.criteria import hard_cost
from ssanova.svm.expansion import Expansion
from ssanova.svm.path import RegularisationPath
from ssanova.svm.strength import Validation
from ssanova.threads import working
lazy from ssanova.report.canvas import axes_for
lazy from ssanova.report.classes import draw_decisions, draw_leads, draw_trials
lazy from ssanova.svm.pictures import class_leads, decision_picture


@archive.archived
@dataclass(frozen=True, eq=False)
class Outcome:
    """What a fit found, besides its functions. `folds` has their number and their seed."""

    penalty: float
    converged: bool
    method: str
    facts: dict[str, Any]
    tables: dict[str, NumberTable]
    settings: dict[str, float]
    folds: tuple[int, int]
    notes: list[str]

    @classmethod
    def of(
        cls,
        model: Classifier,
        solution: Solution,
        method: str,
        facts: dict[str, Any],
        tables: Mapping[str, pd.DataFrame],
        settings: dict[str, float],
        folds: tuple[int, int],
    ) -> Outcome:
        """Record a fit, and warn if it is unfinished."""
        notes = model._binding.notes
        if not solution.converged:
            notes.insert(0, "The fit did not converge. Use a larger penalty.")
            warn(notes[0], ConvergenceWarning)
        if 2 < len(solution.decisions) > len(np.unique(solution.decisions.argmax(axis=0))):
            notes.append("Some class is never called. It may be rare, or the kernel too stiff.")
        facts = {
            "Observations": model._binding.nobs,
            "Classes": len(solution.intercepts),
            **facts,
            "Penalty": solution.penalty,
            "Support vectors": int(solution.coefficients.any(axis=0).sum()),
            "Training cost": hard_cost(solution.decisions, model._costs()),
        }
        stored = {name: NumberTable.of(table) for name, table in tables.items()}
        return cls(
            solution.penalty, solution.converged, method, facts, stored, settings, folds, notes
        )


def class_labels(classes: Labels, codes: Any, index: pd.Index) -> pd.Series:
    """Return the labels with these numbers, as they were given; -1 is missing."""
    labels = pd.Series(np.asarray(classes.decode(np.maximum(codes, 0))), index)
    if (missing := np.asarray(codes) < 0).any() and labels.dtype.kind in "iub":
        labels = labels.convert_dtypes()  # or the gaps would make floats of them
    return labels.mask(missing)


class ClassifierResults(Immutable):
    """A fitted classifier. It is immutable.

    Attributes
    ----------
    model : SVM, StructuredSVM or GradientLearning
    """

    _title = "Support vector machine"

    model: Any
    _expansion: Expansion
    _outcome: Outcome
    _covariates: Covariates
    _held_out: list[Floats] | None

    def __init__(self, covariates: Covariates, expansion: Expansion, outcome: Outcome) -> None:
        state = {"_covariates": covariates, "_expansion": expansion, "_outcome": outcome}
        vars(self).update(state, model=covariates.model)

    @classmethod
    def of(
        cls,
        model: Classifier,
        expansion: Expansion,
        outcome: Outcome,
        held_out: list[Floats] | None = None,
    ) -> Self:
        """Wrap a fit, with each fold's functions if they are known."""
        encoder = model._binding.encoder.keeping(expansion.kernel.variables)
        results = cls(Covariates(encoder, model, {}), expansion, outcome)
        vars(results)["_held_out"] = held_out
        return results

    @classmethod
    def revive(cls, kind: type[Classifier], state: dict[str, Any], context: dict[str, Any]) -> Self:
        """Invert `save`."""
        covariates = revive_model(kind, state, context, state["expansion"].marginals)
        results = cls(covariates, state["expansion"], state["outcome"])
        vars(results)["_validation"] = state["validation"]
        return results

    def __repr__(self) -> str:
        return f"<{type(self.model).__name__} results of {self.model.formula!r}>"

    @property
    def classes(self) -> list[Any]:
        """The labels. Of two, the decision function is positive for the second."""
        return list(self.model.family.classes.levels)

    @property
    def penalty(self) -> float:
        """The penalty that was chosen."""
        return self._outcome.penalty

    @property
    def converged(self) -> bool:
        """Whether the fit reached its solution."""
        return self._outcome.converged

    @property
    def nobs(self) -> float:
        """The number of observations, counting frequency weights."""
        return self._outcome.facts["Observations"]

    @property
    def kernel_parameters(self) -> pd.Series:
        """The length scales and weights that were chosen."""
        return pd.Series(self._outcome.settings, name="kernel parameter", dtype=float)

    @property
    def tuning(self) -> pd.DataFrame:
        """Each trial, by penalty: any kernel parameters, the ``criterion`` and its ``std_err``."""
        return self._outcome.tables["tuning"].frame("penalty")

    # Predictions

    def _rows(self, new: Any) -> tuple[Encoded, Mask, pd.Index]:
        """Encode the complete rows of a table, or the fitted rows."""
        encoder, names = self._covariates.encoder, self._expansion.kernel.variables
        if new is None:
            index = self.model._binding.sample.index
            return self.model._binding.problem.encoded, np.ones(len(index), dtype=bool), index
        table = Table(new)
        columns = encoder.read(table, encoder.columns(names))
        encoded, complete = encoder.encode(columns, len(table.index), names)
        check_domains(self._expansion.marginals if complete.any() else (), encoded)
        return encoded, complete, table.index

    def _decisions(self, expansion: Expansion, encoded: Encoded, complete: Mask) -> Floats:
        values = np.full((len(self.classes), len(complete)), np.nan)
        with working("Predicting"):
            values[:, complete] = expansion.decisions(encoded, int(complete.sum()))
        return values

    def _labelled(self, values: Floats, index: pd.Index) -> Any:
        if len(values) == 2:
            return pd.Series(values[1], index)
        return pd.DataFrame(values.T, index, self.classes)

    def decision_function(self, new: Any = None) -> Any:
        """Return each class's function at each row; for two classes, only the second's."""
        encoded, complete, index = self._rows(new)
        return self._labelled(self._decisions(self._expansion, encoded, complete), index)

    def predict(self, new: Any = None, *, min_strength: float | None = None) -> pd.Series:
        """Return each row's class: that of its largest function.

        Parameters
        ----------
        new : table, optional
            The covariates. The default is the rows that were used.
        min_strength : float, optional
            A call whose `strength` is less than this is missing, for "none of the above". So is
            that of a row with a missing covariate.
        """
        encoded, called, index = self._rows(new)
        values = self._decisions(self._expansion, encoded, called)
        if min_strength is not None:
            if not (isinstance(min_strength, Real) and 0 <= min_strength <= 1):
                raise SSANOVAError(f"min_strength must lie between 0 and 1, not {min_strength!r}.")
            called = self._strength(values, encoded, called) >= min_strength
        codes = np.where(called, values.argmax(axis=0), -1)
        return class_labels(self.model.family.classes, codes, index)

    @property
    def fittedvalues(self) -> pd.Series:
        """The class that is predicted for each row that was used."""
        return self.predict()

    def strength(self, new: Any = None) -> pd.Series:
        """Return the chance that each row's call is right, as calibrated on held-out rows.

        It is 0 for a row further from the support vectors than any row that was fitted.
        """
        encoded, complete, index = self._rows(new)
        values = self._decisions(self._expansion, encoded, complete)
        return pd.Series(self._strength(values, encoded, complete), index, name="strength")

    def _strength(self, values: Floats, encoded: Encoded, complete: Mask) -> Floats:
        strength = np.full(len(complete), np.nan)
        remoteness = self._expansion.remoteness(encoded, int(complete.sum()))
        strength[complete] = self._validation.strength(values[:, complete], remoteness)
        return strength

    @cached_property
    def _validation(self) -> Validation:
        model, problem = self.model, self.model._problem
        folds = model._folds(*self._outcome.folds)
        with working("Validating"):
            reach = self._expansion.remoteness(problem.encoded, problem.rows, own=True).max()
            kernel = self._expansion.kernel
            decisions = self._held_out or model._held_out(kernel, self.penalty, folds)
        counts = model._shares * self.nobs
        return Validation.of(decisions, folds, problem.y, counts, model._class_weights, reach)

    # Reports

    @property
    def confusion(self) -> pd.DataFrame:
        """How many of each true class (a row) are called each class when they are held out."""
        counts = self._validation.confusion.round().astype(int)
        return pd.DataFrame(counts, pd.Index(self.classes, name="true class"), self.classes)

    def summary(self) -> Summary:
        """Return how the model was tuned, and how it classifies rows that are held out."""
        outcome, table = self._outcome, self.model._cost_table
        facts = outcome.facts | {"Held-out cost": self._validation.cost}
        if np.array_equal(table, 1 - np.eye(len(table))):
            facts = {name.replace("cost", "error"): value for name, value in facts.items()}
        calls = self.confusion.rename(columns=lambda label: f"called {label}")
        note = f"The calls are from {outcome.folds[0]} folds, at the parameters that were chosen."
        note += " Those were tuned on the same rows." * (facts["Tuning"] != "fixed")
        title = [self._title, self.model.formula]
        return Summary(title, facts, [*self._tables(), calls], [*outcome.notes, note])

    def _tables(self) -> list[pd.DataFrame]:
        return [self.kernel_parameters.rename_axis("kernel parameter").to_frame("value")]

    def plot_decision(self, *variables: str, at: Any = None, ax: Any = None) -> Any:
        """Draw the decision functions along one covariate, or the classes' regions over two.

        The default is the first two. Others are held at their medians or commonest levels, or at
        the values in the dict `at`. Returns the axes.
        """
        return draw_decisions(
            decision_picture(self._covariates, self._expansion, variables, at), ax
        )

    def save(self, path: str | os.PathLike[str], include_data: bool = False) -> None:
        """Write the results to a file, for `ssanova.load`. It holds the support vectors.

        `include_data` also stores the other rows, which `fittedvalues` and an exact path need.
        """
        self._covariates.remember([])
        state = {"expansion": self._expansion, "outcome": self._outcome}
        state |= model_state(self._covariates, include_data) | {"validation": self._validation}
        archive.write(path, state)


class SVMResults(ClassifierResults):
    """The results of `SVM`."""

    @property
    def objective(self) -> float:
        """The penalised mean loss at the solution."""
        return self._outcome.facts["Objective"]

    def plot(self, ax: Any = None) -> Any:
        """Draw `plot_decision` and the criterion, on two axes if given. Returns the figure.

        One slice says little about more than two covariates, so the first panel then shows how
        clearly each row is classified.
        """
        tuning, varied = self.tuning, bool(self._covariates.encoder.codings)
        tuned = tuning.index.nunique() > 1
        axes = axes_for(max(varied + tuned, 1), ax)
        if len(self._covariates.encoder.codings) > 2 and self.model._has_data:
            leads, classes = class_leads(self._covariates, self._expansion)
            draw_leads(leads, classes, self.model.family.classes.texts, axes[0])
        elif varied:
            self.plot_decision(ax=axes[0])
        if tuned:
            outcome = self._outcome
            draw_trials(tuning, outcome.settings, outcome.method, outcome.penalty, axes[-1])
        return axes[0].figure

    @cached_property
    def path(self) -> RegularisationPath:
        """The exact solution at every penalty, for two classes and the kernel that was chosen."""
        if len(self.classes) > 2 or self.model.loss != "hinge":
            raise SSANOVAError("The exact path is for two classes and the hinge loss. See tuning.")
        with working("Following the path"):
            return RegularisationPath(self)
