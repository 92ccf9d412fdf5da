"""The support vector machine."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.errors import SSANOVAError, check_choice
from ssanova.fitting.margin.hinge import HingeMachine
from ssanova.fitting.margin.machine import Machine
from ssanova.fitting.margin.smooth import ExponentialMachine, LogisticMachine
from ssanova.kernels import Marginal, SectionSpace
from ssanova.models.options import read_penalty, read_term_weights
from ssanova.svm.classifier import Classifier
from ssanova.svm.criteria import GACV, Criterion, CrossValidation, XiAlpha
from ssanova.svm.expansion import Expansion
from ssanova.svm.kernel import FormulaKernel, TermKernel, term_kernels
from ssanova.svm.results import Outcome, SVMResults
from ssanova.svm.tuning import Knob, Search, Trial
from ssanova.threads import working

MACHINES: dict[str, type[Machine]] = {
    "hinge": HingeMachine,
    "logistic": LogisticMachine,
    "exponential": ExponentialMachine,
}

_MOST_KNOBS = 3  # of a kind; more lengths share one, and more weights stay equal


class Kernels:
    """A model's kernel at any values of its `knobs`: its length scales, then its weights."""

    def __init__(self, model: Classifier, given: Mapping[str, float]) -> None:
        self._model, self._given, terms = model, given, model._terms
        spaces = dict.fromkeys(m for term in terms for m in term.marginals)
        dialled = [m for m in spaces if m.dial and m.dial.limits]
        self._lengths = [dialled] if len(dialled) > _MOST_KNOBS else [[m] for m in dialled]
        self.knobs = [_length_knob(group) for group in self._lengths]
        own = [t.label for t in terms if all(isinstance(m, SectionSpace) for m in t.marginals)]
        own = own[1:] if len(own) == len(terms) else own  # only ratios matter
        self._weighted = [] if given or len(own) > _MOST_KNOBS else own
        self.knobs += [
            Knob(f"{label} weight", 1.0, 4.0, (1 / 300, 300)) for label in self._weighted
        ]
        self._latest: tuple[Sequence[float] | None, list[TermKernel]] = None, []

    def at(self, values: Sequence[float]) -> FormulaKernel:
        """Return the kernel."""
        model, count = self._model, len(self._lengths)
        if self._latest[0] != values[:count]:
            settings = {
                space: _start(space) * value / _start(group[0])
                for group, value in zip(self._lengths, values, strict=False)
                for space in group
            }
            terms = term_kernels(model._terms, model._problem.encoded, model._shares, settings)
            self._latest = values[:count], terms
        weights = {**self._given, **dict(zip(self._weighted, values[count:], strict=True))}
        kept = [(t, w) for t in self._latest[1] if (w := weights.get(t.term.label, 1.0))]
        return FormulaKernel(tuple(t for t, _ in kept), np.array([w for _, w in kept]))

    def gram(self, values: Sequence[float]) -> Floats:
        """Return the kernel between the model's rows."""
        return self.at(values).gram(self._model._problem.encoded, self._model._problem.rows)


def _start(space: Marginal) -> float:
    assert space.dial
    return float(space.dial.choices[0])


def _length_knob(spaces: Sequence[Marginal]) -> Knob:
    first = spaces[0]
    assert first.dial and first.dial.limits
    others = " and the rest" * (len(spaces) > 1)
    label = first.label if len(first.label) < 40 else f"{first.keyword}(...)"
    return Knob(f"{label}{others} length", _start(first), 2.0, first.dial.limits, True)


def trial_table(trials: Sequence[Trial], knobs: Sequence[Knob]) -> pd.DataFrame:
    """Tabulate the trials by penalty."""
    rows = [[*trial.values, *trial.verdict[:2]] for trial in trials]
    columns = [*(knob.label for knob in knobs), "criterion", "std_err"]
    table = pd.DataFrame(rows, [trial.penalty for trial in trials], columns)
    return table.dropna(axis=1, how="all") if trials else table


class SVM(Classifier):
    """A support vector machine for two or more classes (Lee, Lin and Wahba 2004).

    With two, it minimises ``mean(cost * (1 - y f)+) + penalty * |f|^2``. With more, each class has
    a function, they sum to zero, and all are fitted at once.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ rbf(.)"``, or ``"y ~ s(age) * s(bmi) + kernel(id, K)"``.
    data : table
    costs : mapping or DataFrame, optional
        The cost of each mistake, if not 1: by true class, by pair of true class and call, or in a
        table with the true classes as its rows.
    priors : mapping or "equal", optional
        The classes' shares of the population, if they are not those of the data.
    loss : {"hinge", "logistic", "exponential"}
        The other two are for two classes.
    **options
        The `freq_weights`, `sampling_weights`, `clusters`, `missing` and `context` of `COSSO`.

    Examples
    --------
    >>> import ssanova as ss
    >>> fit = ss.SVM("ret ~ rbf(.)", ss.datasets.load("wesdr")).fit()
    >>> fit.predict({"dur": [10, 10], "gly": [8, 18], "bmi": [25, 25]}).tolist()
    [0, 1]
    """

    _saved = (*Classifier._saved, "loss")

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        costs: Any = None,
        priors: Any = None,
        loss: str = "hinge",
        **options: Any,
    ) -> None:
        check_choice("loss", loss, MACHINES)
        self.loss = loss
        super().__init__(formula, data, costs=costs, priors=priors, **options)
        if loss != "hinge" and len(self._cost_table) > 2:
            raise SSANOVAError(
                f"The {loss} loss is for two classes. Use SSANOVA with family='multinomial'."
            )

    def fit(
        self,
        method: str = "cv",
        *,
        penalty: Any = None,
        term_weights: Mapping[str, float] | None = None,
        folds: int = 5,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> SVMResults:
        """Tune the penalty, any length scales and the weights of kernels, and fit.

        Parameters
        ----------
        method : {"cv", "gacv", "xa"}
            Cross-validation, GACV, or for two classes the XiAlpha estimate.
        penalty : float or sequence of float, optional
            The penalty to use, or those to choose from. libsvm's C is ``1 / (2 n penalty)``.
        term_weights : mapping, optional
            Multiplies the kernels of these terms, and leaves the rest at 1. By default the weights
            of up to three kernel terms are tuned.
        folds, seed : int
            For cross-validation, which also calibrates the strength of a prediction.
        progress : "auto" or bool
            As for `SSANOVA.fit`.
        """
        method = method.casefold() if isinstance(method, str) else method
        method = "xa" if method == "xialpha" else method
        given = read_penalty(penalty)
        parts = self._folds(folds, seed)
        criterion = self._criterion(method, parts)
        costs = self._costs()
        kernels = Kernels(self, read_term_weights(term_weights, [t.label for t in self._terms]))
        with working("Fitting", progress):
            search = Search(
                kernels.gram, criterion, costs, None if given is None else np.atleast_1d(given)
            )
            fixed = isinstance(given, float) and not kernels.knobs
            values, chosen = ((), cast(float, given)) if fixed else search.run(kernels.knobs)[:2]
            machine = MACHINES[self.loss](costs)
            gram = kernels.gram(values)
            solution = machine.solve(gram, chosen)
        facts: dict[str, Any] = {"Loss": self.loss, "Tuning": "fixed" if fixed else method.upper()}
        facts["Objective"] = machine.objective(solution)
        if isinstance(machine, HingeMachine):
            facts["Duality gap"] = max(machine.gap(solution), 0.0)
        outcome = Outcome.of(
            self,
            solution,
            method,
            facts,
            {"tuning": trial_table(search.trials, kernels.knobs)},
            {knob.label: value for knob, value in zip(kernels.knobs, values, strict=True)},
            (folds, seed),
        )
        return SVMResults.of(self, Expansion.of(kernels.at(values), solution, self), outcome)

    def _criterion(self, method: str, folds: Any) -> Criterion:
        check_choice("method", method, ("cv", "gacv", "xa"))
        if method == "cv":
            return CrossValidation(MACHINES[self.loss], folds)
        if self.loss != "hinge" or (method == "xa" and len(self._cost_table) > 2):
            need = "two classes and " * (method == "xa")
            raise SSANOVAError(f"method={method!r} needs {need}the hinge loss. Use 'cv'.")
        kind = GACV if method == "gacv" else XiAlpha
        return kind(HingeMachine(self._costs()), self._problem.frequency)

    def _held_out(self, kernel: FormulaKernel, penalty: float, folds: Any) -> list[Floats]:
        gram = kernel.gram(self._problem.encoded, self._problem.rows)
        return CrossValidation(MACHINES[self.loss], folds).decisions(gram, penalty)
