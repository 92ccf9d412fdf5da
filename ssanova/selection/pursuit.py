"""Likelihood basis pursuit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ssanova.arrays import Floats, Indices
from ssanova.design.design import Block, TermDesign
from ssanova.errors import SSANOVAError, check_alpha, check_whole
from ssanova.fitting.problem import Problem
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.proximal import ProximalPath
from ssanova.kernels.cloud import Spread
from ssanova.selection.columns import Columns, check_size, check_terms
from ssanova.selection.results import TermResults
from ssanova.selection.selector import Choice, Plan, Selector, weighted_matrix, without_twins
from ssanova.selection.threshold import Threshold
from ssanova.selection.tuning import Tuned, Tuner, lenient_method

_STRETCH = 2  # the features that are then left out hold 1e-4 of a cubic spline's kernel
_RATIO = 2.0  # between the penalties that are tried for one kind of column
_MOST_CANDIDATES = 2000


class BasisPursuit(Selector):
    """Likelihood basis pursuit (Zhang, Wahba, Lin, Voelker, Ferris, Klein and Klein 2004).

    It puts an l1 penalty on the slopes, and on the representers of some rows in each smooth
    subspace. The terms are then ranked by size, and a bootstrap decides how many to keep.

    Parameters
    ----------
    formula, data, family
        As for `COSSO`, whose weights and other options it also takes.
    """

    _title = "Likelihood basis pursuit"

    def fit(
        self,
        method: str | None = None,
        *,
        penalty: Any = None,
        representers: int = 50,
        draws: int = 50,
        alpha: float = 0.05,
        term_weights: Mapping[str, float] | None = None,
        folds: int = 10,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> TermResults:
        """Tune the penalty of each kind of column, and keep the terms that pass the bootstrap.

        Parameters
        ----------
        method : str, optional
            As for `COSSO.fit`. The default is "gacv", or "gcv" where that is not defined.
        penalty : float or sequence of float, optional
            The penalty to use, or those to choose from, for all kinds of column alike.
        representers : int
            How many each smooth subspace has. They are spread evenly over the covariates' ranks.
        draws : int
            The responses that are simulated for each test. With 0, every term in the fit is kept.
        alpha : float
            The level of each test.
        term_weights, folds, seed, progress
            As for `COSSO.fit`. The seed also serves the bootstrap.
        """
        check_alpha(alpha)
        if check_whole("draws", draws) and 1 / (draws + 1) > alpha:
            raise SSANOVAError(f"{draws} draws can give no p-value as small as alpha={alpha}.")
        own = {"representers": check_whole("representers", representers, 1)}
        method = lenient_method(self._loss) if method is None else method
        plan = self._plan(
            method, penalty, folds, term_weights, seed, draws=int(draws), alpha=float(alpha), **own
        )
        return TermResults.of(self, plan, progress)

    def _columns(self, plan: Plan) -> Columns:
        count, loss = plan.own["representers"], self._loss
        check_terms(self._terms, self._problem.rows)
        check_size(
            count * sum(s.penalised for t in self._terms for s in t.subspaces), len(loss.shares)
        )
        stretch = {label: _STRETCH for label in self._labels if not plan.is_free(label)}
        designs = (replace(plan, stretch=stretch).design(t, lambda _: None) for t in self._terms)
        features = Columns.of(designs, loss)
        maps, sizes = [np.zeros((0, 0))], list[int]()
        for term in features.design.terms:
            free = plan.is_free(term.term.label)
            rows = None if free else _spread_rows(term, self._problem, count)
            own = [_section_map(features, block, rows, loss.shares) for block in term.blocks]
            maps = maps + own
            sizes = [*sizes, sum(each.shape[1] for each in own)]
        lift = sparse.csc_array(sparse.block_diag(list(map(sparse.coo_array, maps))))
        values = lift.T @ features.values
        means = lift.T @ features.means
        return Columns(features.design, values, means, np.array(sizes, dtype=np.intp), lift)

    def _stretch(self, choice: Choice, plan: Plan) -> Mapping[str, int]:
        return plan.stretch

    def _choose(self, loss: Loss, columns: Columns, plan: Plan) -> Choice:
        terms, twins = without_twins(weighted_matrix(columns, plan, grouped=True), columns)
        matrix = Matrix(columns.values, weights=terms.weights[columns.owners])
        matrix, tuned = self._tune_kinds(loss, matrix, columns, plan)
        choice = Choice.of(columns, tuned, twins)
        if not plan.own["draws"]:
            return choice
        rng, draws, alpha = np.random.default_rng(plan.seed), plan.own["draws"], plan.own["alpha"]
        threshold = Threshold(self._binding, loss, matrix, columns, tuned)
        final, pvalues = threshold.find(rng, draws, alpha)
        tests = pd.DataFrame({"pvalue": pvalues.values()}, [columns.labels[k] for k in pvalues])
        note = (
            f"In order of importance, each term was tested against {draws} responses drawn from "
            f"the terms before it, until one failed at the level {alpha:g}."
        )
        return replace(choice, final=final, notes=[note], tables={"terms": tests})

    def _tune_kinds(
        self, loss: Loss, matrix: Matrix, columns: Columns, plan: Plan
    ) -> tuple[Matrix, Tuned]:
        """Scale each kind's penalty in turn, for as long as the criterion falls."""

        def tune(own: Matrix) -> tuple[Matrix, Tuned]:
            tuner = Tuner(lambda each, rough: ProximalPath(each, own, rough), own, columns.owners)
            return own, self._tune(tuner, loss, plan)

        best, kinds = tune(matrix), _kinds(columns)
        for kind in np.unique(kinds)[1:] if plan.penalty is None else ():
            start = best
            for ratio in (1 / _RATIO, _RATIO):
                for _ in range(3):
                    trial = tune(
                        matrix.weighted(best[0].weights * np.where(kinds == kind, ratio, 1))
                    )
                    if not trial[1].scores.min() < best[1].scores.min():
                        break
                    best = trial
                if best is not start:
                    break
        return best


def _is_smooth(block: Block) -> bool:
    return any(part.truncated for part in block.subspace.parts)


def _kinds(columns: Columns) -> Indices:
    """Tell the columns apart by the degree of their term, and by how many factors are smooth."""
    kinds = np.zeros(columns.design.size, dtype=np.intp)
    for block in columns.design.blocks:
        parts = block.subspace.parts
        kinds[block.columns] = 100 * len(parts) + sum(part.truncated for part in parts)
    return kinds[np.abs(columns.lift).argmax(axis=0)] if len(kinds) else kinds


def _spread_rows(term: TermDesign, problem: Problem, count: int) -> Indices:
    """Choose rows that are far from each other in the ranks of a term's covariates."""
    if not any(map(_is_smooth, term.blocks)):
        return np.zeros(0, dtype=np.intp)
    values = np.vstack([problem.encoded[name] for name in term.term.variables])
    order = np.lexsort(values)
    rows = order[np.append(True, np.diff(values[:, order]).any(axis=0))]
    rows = rows[:: -(-len(rows) // _MOST_CANDIDATES)]
    ranks = np.array([np.unique(each, return_inverse=True)[1] for each in values[:, rows]])
    points = ranks.T / np.maximum(ranks.max(axis=1), 1)
    spread = Spread(np.ones(len(points)), lambda k: ((points - points[k]) ** 2).sum(axis=1))
    return rows if len(rows) <= count else rows[spread.first(count)]


def _section_map(features: Columns, block: Block, rows: Indices | None, shares: Floats) -> Floats:
    """Return a subspace's columns in its features, with a mean square of about 1.

    The representer of a row is the sum of the features, each times its value there. Without
    `rows`, the columns are the features themselves.
    """
    values = features.values[block.columns]
    if rows is None or not _is_smooth(block):
        spreads = np.sqrt(values**2 @ shares)
        return np.diag(1 / np.where(spreads > 1e-10, spreads, 1))
    sections = values[:, rows] + features.means[block.columns, None]
    squares = np.einsum("jk,jk->k", sections, ((values * shares) @ values.T) @ sections)
    return sections / (np.sqrt(squares.mean()) or 1)
