"""The structured support vector machine, which selects its terms."""

from collections.abc import Sequence
from itertools import compress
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
from ssanova.progress import advance
from ssanova.selection.columns import check_size, check_terms
from ssanova.selection.validation import OVERWHELMING
from ssanova.svm.classifier import Classifier
from ssanova.svm.criteria import CrossValidation, Folds, sparing_table
from ssanova.svm.kernel import FormulaKernel, TermKernel, term_kernels
from ssanova.svm.ranking import RankedResults, Ranking
from ssanova.svm.tuning import Search
from ssanova.threads import working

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
        matrix = Matrix(-parts, positive=True)
        bounds = (np.zeros(costs.size), costs.ravel())
        self._programme = Programme(matrix, targets, *bounds, intercept=False, charges=charges)

    def largest(self) -> float:
        """Return a penalty that keeps every term out."""
        return self._programme.largest()

    def at(self, penalty: float, exact: bool = False) -> tuple[Floats, Solution]:
        """Return theta, and the machine with that kernel."""
        _, terms, values = self._programme.solve(penalty)
        theta = np.zeros(self._roots.count)
        theta[terms] = values
        advance()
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
        self,
        *,
        penalty: Any = None,
        smoothing: float | None = None,
        folds: int = 5,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> RankedResults:
        """Tune the machine of all the terms, and then the penalty on theta, by cross-validation.

        Each fold selects its own terms. The penalty is chosen as by "cv1se" in `Lasso.fit`.

        Parameters
        ----------
        penalty : float or sequence of float, optional
            The penalty on the sum of theta, or those to choose from.
        smoothing : float, optional
            The machine's own penalty, as in `SVM.fit`.
        folds, seed, progress
            As for `SVM.fit`.
        """
        given = read_penalty(penalty)
        parts = self._folds(folds, seed)
        costs = self._costs()
        with working("Fitting", progress):
            kernels, roots = self._kernels()
            whole = roots.gram(np.ones(roots.count))
            if smoothing is None:
                search = Search(lambda _: whole, CrossValidation(HingeMachine, parts), costs, None)
                smoothing = search.run([]).penalty
            smoothing = check_positive("smoothing", smoothing)
            full = Alternation(roots, whole, costs, smoothing)
            penalties = _usual_penalties(full) if given is None else np.atleast_1d(given)
            steps = [Alternation(roots, whole, fitted, smoothing) for fitted, _ in parts]
            tuning, best, held_out = _cross_validate(steps, parts, penalties, given is None)
            path = [full.at(value, number == best) for number, value in enumerate(penalties)]
        (theta, solution), labels = path[best], [term.label for term in self._terms]
        sizes = np.linalg.norm(roots.components(solution.coefficients), axis=1) @ self._shares
        terms = {"importance": theta * sizes / 2**0.5, "theta": theta, "selected": theta > 0}
        thetas = pd.DataFrame([each for each, _ in path], penalties, labels)
        tables = thetas, pd.DataFrame(terms, labels), tuning.assign(terms=(thetas > 0).sum(axis=1))
        ranking = Ranking(*tables, (folds, seed), held_out, {"Smoothing": smoothing})
        kernel = FormulaKernel(tuple(compress(kernels, theta)), theta[theta > 0])
        solution = solution._replace(penalty=float(penalties[best]))
        return RankedResults.of_ranking(self, kernel, solution, ranking)

    def _kernels(self) -> tuple[list[TermKernel], Roots]:
        problem, roots = self._problem, list[Floats]()
        check_terms(self._terms, problem.rows)
        kernels, count = term_kernels(self._terms, problem.encoded, self._shares, {}), 0
        for kernel in kernels:
            roots.append(kernel.root(problem.encoded))
            check_size(count := count + len(roots[-1]), problem.rows)
        return kernels, Roots(roots, problem.rows)


def _usual_penalties(steps: Alternation) -> Floats:
    largest = steps.largest()
    return largest * _PENALTIES if largest else np.ones(1)


def _cross_validate(
    steps: Sequence[Alternation], folds: Folds, penalties: Floats, from_empty: bool
) -> tuple[pd.DataFrame, int, list[Floats]]:
    """Return the held-out losses, which penalty is best, and the folds' functions there."""
    tried = [OVERWHELMING * penalties[0], *penalties[1:]] if from_empty else penalties
    decisions = np.array([[each.at(value)[1].decisions for each in steps] for value in tried])
    losses = np.array([list(map(hinges, each)) for each in decisions])
    scores = np.einsum("pfki,fki->pf", losses, [held for _, held in folds])
    tuning, best = sparing_table(scores, folds)
    return tuning.set_axis(penalties), best, list(decisions[best])
