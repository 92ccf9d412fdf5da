"""Rank variables by learning the gradient of the log odds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from ssanova.archive import archived
from ssanova.arrays import Floats, Indices, Mask
from ssanova.design.terms import Term
from ssanova.design.variables import Encoded
from ssanova.errors import SSANOVAError, check_whole
from ssanova.fitting.margin.taylor import Neighbourhoods, TaylorFit
from ssanova.frame.coding import Labels
from ssanova.kernels import Gaussian
from ssanova.models.binding import Manner
from ssanova.models.options import read_penalty
from ssanova.svm.classifier import Classifier
from ssanova.svm.criteria import Folds, sparing_table
from ssanova.svm.kernel import FormulaKernel, TermKernel
from ssanova.svm.ranking import RankedResults, Ranking
from ssanova.threads import working

MOST_ROWS = 2000

_TOGETHER = 0.95  # of the largest norm left: those above it are admitted at one test
_PENALTIES = np.logspace(0, -6, 13)


@archived
@dataclass(frozen=True, eq=False)
class Inputs:
    """A Gaussian kernel on standardised numbers and indicators; `levels` is 0 for a number."""

    variables: tuple[str, ...]
    levels: tuple[int, ...]
    centre: Floats | float = 0.0
    scale: Floats | float = 1.0
    kernel: Gaussian = Gaussian()  # noqa: RUF009

    def columns(self, encoded: Encoded) -> list[Floats]:
        """Return each variable's columns, as rows."""
        pairs = zip(self.variables, self.levels, strict=True)
        return [
            1.0 * (encoded[v] == np.arange(n)[:, None]) if n else np.atleast_2d(encoded[v])
            for v, n in pairs
        ]

    def points(self, encoded: Encoded) -> Floats:
        """Return the rows in the form that `matrix` takes."""
        return (np.vstack(self.columns(encoded)).T - self.centre) / self.scale

    def matrix(self, left: Floats, right: Floats) -> Floats:
        """Return the kernel between two sets of points."""
        return self.kernel.matrix(left, right)


def _check_rows(count: int) -> None:
    if count > MOST_ROWS:
        raise SSANOVAError(
            f"GradientLearning takes at most {MOST_ROWS:,} rows, not {count:,}. Use a sample of "
            "them, or COSSO."
        )


class GradientLearning(Classifier):
    """Learn a classifier together with its gradient (Mukherjee and Wu 2006).

    Each row's log odds are predicted from its neighbours' by a first-order expansion. A variable
    matters if its partial derivative has a large norm, even when it acts only in interactions.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ ."``. Only its variables count, and not the terms that they are in.
    data : table
    costs, priors, freq_weights, sampling_weights, clusters, missing, context
        As for `SVM`. The cost of a row is the mean over the ways to mistake it.
    """

    _manner = Manner(penalised=True, check_rows=_check_rows)
    _title = "Gradient learning"
    _path_label = "norm of the derivative"

    def fit(
        self,
        *,
        penalty: Any = None,
        draws: int = 19,
        folds: int = 5,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> RankedResults:
        """Choose the penalty as "cv1se" does in `Lasso.fit`, and select by permutation.

        Parameters
        ----------
        penalty : float or sequence of float, optional
            The penalty on the squared norms, or those to choose from.
        draws : int
            The next variable is selected if its norm exceeds all of theirs in this many fits with
            the unselected variables shuffled. With 19, each such test has a level of 5%.
        folds, seed, progress
            As for `SVM.fit`.
        """
        given = read_penalty(penalty)
        parts = self._folds(folds, seed)
        problem = self._problem
        check_whole("draws", draws, 1)
        if not self._terms:
            raise SSANOVAError("GradientLearning needs a covariate that varies.")
        with working("Fitting", progress):
            inputs, owners = self._inputs()
            space = Neighbourhoods(
                inputs.points(problem.encoded), inputs.kernel, problem.canonical_order
            )
            penalties = _PENALTIES if given is None else np.atleast_1d(given)
            tuning, best, held_out = self._cross_validate(space, parts, penalties, given is None)
            full = TaylorFit(space, problem.y, self._costs())
            path = [(full.solve(p), _norms(full, owners)) for p in tuning.index.tolist()]
            solution, norms = path[best]
            chosen = self._select(inputs, owners, solution.penalty, draws, seed)
        labels = self._labels(inputs.variables)
        terms = pd.DataFrame({"importance": norms, "selected": chosen}, labels)
        sizes = pd.DataFrame([each for _, each in path], tuning.index, labels)
        ranking = Ranking(sizes, terms, tuning, (folds, seed), held_out, {})
        marginals = tuple(dict.fromkeys(m for term in self._terms for m in term.marginals))
        kernel = FormulaKernel((TermKernel(Term("", marginals, ()), (inputs,)),), np.ones(1))  # type: ignore[arg-type]
        return RankedResults.of_ranking(self, kernel, solution, ranking)

    def _inputs(self) -> tuple[Inputs, Indices]:
        """Return the standardised inputs, and the variable of each of their columns."""
        encoded, known = self._problem.encoded, self._binding.encoder.variables
        names = tuple(dict.fromkeys(name for term in self._terms for name in term.variables))
        codings = [known[name].coding for name in names]
        raw = Inputs(names, tuple(len(c.levels) if isinstance(c, Labels) else 0 for c in codings))
        points = raw.points(encoded)
        sizes = [len(each) for each in raw.columns(encoded)]
        owners = np.arange(len(names)).repeat(sizes)
        centre = self._shares @ points
        spreads = np.sqrt(np.bincount(owners, self._shares @ (points - centre) ** 2))
        kernel = Gaussian(float(np.sqrt(len(names))))
        return Inputs(names, raw.levels, centre, spreads[owners], kernel), owners

    def _labels(self, names: Sequence[str]) -> list[str]:
        """Name each variable by its main effect, if it has one to itself."""
        mains = {term.variables[0]: term.label for term in self._terms if len(term.variables) == 1}
        return [mains.get(name, name) for name in names]

    def _cross_validate(
        self, space: Neighbourhoods, folds: Folds, penalties: Floats, stops: bool
    ) -> tuple[pd.DataFrame, int, list[Floats]]:
        y, scores, decisions = self._problem.y, [], []
        fits = [TaylorFit(space, y, fitted) for fitted, _ in folds]
        for penalty in penalties.tolist():
            decisions.append([fit.solve(penalty, exact=False).decisions for fit in fits])
            losses = (-log_softmax(each, axis=0)[y, np.arange(len(y))] for each in decisions[-1])
            pairs = zip(losses, folds, strict=True)
            scores.append([loss @ held.sum(axis=0) / (len(held) - 1) for loss, (_, held) in pairs])
            totals = np.sum(scores, axis=1)
            if stops and totals.argmin() < len(scores) - 2 and totals[-1] > 1.02 * totals.min():
                break
        tuning, best = sparing_table(np.array(scores), folds)
        return tuning.set_axis(penalties[: len(scores)]), best, decisions[best]

    def _select(
        self, inputs: Inputs, owners: Indices, penalty: float, draws: int, seed: int
    ) -> Mask:
        """Admit the leading variables for as long as they beat all the rest, shuffled together."""
        problem, rng = self._problem, np.random.default_rng(seed)
        points, order = inputs.points(problem.encoded), problem.canonical_order

        def norms_at(points: Floats) -> Floats:
            fit = TaylorFit(Neighbourhoods(points, inputs.kernel, order), problem.y, self._costs())
            fit.solve(penalty, exact=False)
            return _norms(fit, owners)

        norms = norms_at(points)  # as roughly as the shuffles, or they would not be comparable
        chosen = np.zeros(len(norms), dtype=bool)
        while not chosen.all():
            top = norms[~chosen].max()
            bar = 0.0
            rest = np.flatnonzero(~chosen[owners])
            for _ in range(draws):
                shuffled = points.copy()
                shuffled[np.ix_(order, rest)] = points[np.ix_(rng.permutation(order), rest)]
                if (bar := max(bar, norms_at(shuffled)[~chosen].max())) >= top:
                    return chosen
            chosen |= norms > max(bar, _TOGETHER * top)
        return chosen


def _norms(fit: TaylorFit, owners: Indices) -> Floats:
    """Return each variable's norm, for a factor as a mean square over its contrasts."""
    return np.sqrt(
        np.bincount(owners, fit.squared_norms()) / np.maximum(np.bincount(owners) - 1, 1)
    )
