"""The structured support vector machine, which selects its terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.errors import check_positive
from ssanova.fitting.margin.hinge import HingeMachine
from ssanova.fitting.margin.machine import Solution, hinges
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.programme import Programme
from ssanova.models.options import read_penalty
from ssanova.selection.columns import check_size, check_terms
from ssanova.svm.classifier import Classifier
from ssanova.svm.criteria import CrossValidation, Folds, sparing_table
from ssanova.svm.expansion import Expansion
from ssanova.svm.kernel import FormulaKernel, term_kernels
from ssanova.svm.results import Outcome, RankedResults
from ssanova.svm.tuning import Search
from ssanova.threads import serial_blas

_PENALTIES = np.logspace(0, -3, 19)  # as shares of the one that keeps every term out


class Roots:
    """The terms' Gram matrices, as the features whose inner products they are."""

    def __init__(self, roots: Sequence[Floats], rows: int) -> None:
        sizes = np.array([len(root) for root in roots], dtype=np.intp)
        self._features = Matrix(np.vstack([np.zeros((0, rows)), *roots]), sizes)
        self.count = len(roots)

    def gram(self, theta: Floats) -> Floats:
        """Return the sum of the Gram matrices, each times its theta."""
        weights = theta[self._features.owners]
        scaled = self._features.values[weights > 0] * np.sqrt(weights[weights > 0, None])
        return scaled.T @ scaled

    def components(self, coefficients: Floats) -> Floats:
        """Return each term's Gram matrix times the coefficients: (terms, classes, rows)."""
        features = self._features
        loadings = coefficients @ features.values.T
        ends = zip(features.starts, features.starts + features.sizes, strict=True)
        parts = [loadings[:, a:b] @ features.values[a:b] for a, b in ends]
        return np.array(parts).reshape(-1, *coefficients.shape)


class Alternation:
    """A c-step at theta = 1, from which each penalty takes a theta-step and another c-step.

    They lower ``loss + sum(smoothing * |h_v|^2 / theta_v / 2 + penalty * theta_v)``.
    """

    def __init__(self, roots: Roots, whole: Floats, costs: Floats, smoothing: float) -> None:
        self._roots, self._smoothing, self._machine = roots, smoothing, HingeMachine(costs)
        self.first = self._machine.solve(whole, smoothing)
        parts = roots.components(self.first.coefficients).reshape(roots.count, costs.size)
        # With the coefficients held, each hinge is linear in theta.
        targets = (self.first.intercepts + 1 / (len(costs) - 1)).repeat(costs.shape[1])
        charges = smoothing / 2 * parts @ self.first.coefficients.ravel()
        matrix, bounds = Matrix(-parts, positive=True), (np.zeros(costs.size), costs.ravel())
        self._programme = Programme(matrix, targets, *bounds, intercept=False, charges=charges)

    def largest(self) -> float:
        """Return a penalty that keeps every term out."""
        return self._programme.largest()

    def at(self, penalty: float, exact: bool = False) -> tuple[Floats, Solution]:
        """Return theta, and the machine with that kernel."""
        (_, terms, values), theta = self._programme.solve(penalty), np.zeros(self._roots.count)
        theta[terms] = values
        return theta, self._machine.solve(self._roots.gram(theta), self._smoothing, exact)


class StructuredSVM(Classifier):
    """A machine for two or more classes whose kernel is ``sum(theta * K)`` over the terms.

    An l1 penalty on theta drops whole terms (Zhang 2006; Lee, Kim, Lee and Koo 2006).

    Parameters
    ----------
    formula : str
        Such as ``"y ~ s(.)"``.
    data : table
    costs, priors, freq_weights, sampling_weights, clusters, missing, context
        As for `SVM`.
    """

    _title = "Structured support vector machine"
    _path_label = "theta"

    def fit(
        self, *, penalty: Any = None, smoothing: float | None = None, folds: int = 5, seed: int = 0
    ) -> RankedResults:
        """Tune the machine of all the terms, and then the penalty on theta, by cross-validation.

        Each fold selects its own terms. The penalty is chosen as by "cv1se" in `Lasso.fit`.

        Parameters
        ----------
        penalty : float or sequence of float, optional
            The penalty on the sum of theta, or those to choose from.
        smoothing : float, optional
            The machine's own penalty, as in `SVM.fit`.
        folds, seed : int
        """
        given, parts, costs = read_penalty(penalty), self._folds(folds, seed), self._costs()
        with serial_blas():
            kernels, roots = self._kernels()
            whole = roots.gram(np.ones(roots.count))
            if smoothing is None:
                search = Search(lambda _: whole, CrossValidation(HingeMachine, parts), costs, None)
                smoothing = search.run([]).penalty
            full = Alternation(roots, whole, costs, check_positive("smoothing", smoothing))
            largest = 1.0001 * full.largest() if given is None else 0
            penalties = np.atleast_1d(
                largest * _PENALTIES if largest else 1.0 if given is None else given
            )
            steps = [Alternation(roots, whole, fitted, smoothing) for fitted, _ in parts]
            decisions = [[each.at(value)[1].decisions for each in steps] for value in penalties]
            tuning, best = _choose(decisions, parts)
            path = [full.at(value, number == best) for number, value in enumerate(penalties)]
        theta, solution = path[best]
        sizes = np.linalg.norm(roots.components(solution.coefficients), axis=1) @ self._shares
        labels, kept = [term.label for term in self._terms], np.flatnonzero(theta)
        terms = {"importance": theta * sizes / 2**0.5, "theta": theta, "selected": theta > 0}
        thetas = pd.DataFrame([each for each, _ in path], penalties, labels)
        tables = {
            "path": thetas,
            "terms": self._binding.with_constants(pd.DataFrame(terms, labels)),
        }
        tables["tuning"] = tuning.set_axis(penalties).assign(terms=(thetas > 0).sum(axis=1))
        facts: dict[str, Any] = {
            "Candidates": len(labels),
            "Selected": len(kept),
            "Smoothing": float(smoothing),
        }
        facts |= {"Tuning": "fixed" if isinstance(given, float) else "CV"}
        solution = solution._replace(penalty=float(penalties[best]))
        outcome = Outcome.of(self, solution, "cv", facts, tables, {}, (folds, seed))
        kernel = FormulaKernel(tuple(kernels[number] for number in kept), theta[kept])
        return RankedResults.of(
            self, Expansion.of(kernel, solution, self), outcome, decisions[best]
        )

    def _kernels(self) -> tuple[list[Any], Roots]:
        problem, roots = self._problem, list[Floats]()
        check_terms(self._terms, problem.rows)
        kernels, count = term_kernels(self._terms, problem.encoded, self._shares, {}), 0
        for kernel in kernels:
            roots.append(kernel.root(problem.encoded))
            check_size(count := count + len(roots[-1]), problem.rows)
        return kernels, Roots(roots, problem.rows)


def _choose(decisions: Sequence[Sequence[Floats]], folds: Folds) -> tuple[pd.DataFrame, int]:
    scores = np.array(
        [
            [np.vdot(hinges(d), held) for d, (_, held) in zip(own, folds, strict=True)]
            for own in decisions
        ]
    )
    return sparing_table(scores, folds)
