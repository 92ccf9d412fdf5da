"""The component selection and smoothing operator."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from ssanova.errors import check_choice, check_positive
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Path, Rescaled
from ssanova.fitting.sparse.proximal import ProximalPath
from ssanova.selection.columns import Columns, check_terms, starting_count
from ssanova.selection.condensing import linearised
from ssanova.selection.onestep import OneStepPath
from ssanova.selection.pilot import Pilot
from ssanova.selection.results import TermResults
from ssanova.selection.selector import Choice, Plan, Selector, weighted_matrix, without_twins
from ssanova.selection.streamed import StreamedColumns
from ssanova.selection.tuning import Tuner

_MANY = 5000  # rows


class COSSO(Selector):
    """Select and smooth the terms of a formula at once (Lin and Zhang 2006).

    It minimises ``deviance / 2n + penalty * sum(weight * norm)``, with the norm of each term's
    whole space, its slope included. That is a group lasso, so whole terms drop out.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ s(.)"``, or ``"y ~ s(.)**2"`` for all two-way interactions too.
    data, family, var_weights, freq_weights, sampling_weights, measure, missing, context
        As for `SSANOVA`. A covariate that does not vary is left out.
    clusters : str or array, optional
        Labels of groups of rows that stay together in folds and subsamples.

    Examples
    --------
    >>> import ssanova as ss
    >>> fit = ss.COSSO("log(ozone) ~ s(.)", ss.datasets.load("ozone")).fit()
    >>> fit.importance.idxmax()
    's(day)'
    """

    _title = "COSSO"
    _condenses = True

    def fit(
        self,
        method: str = "ebic",
        *,
        penalty: Any = None,
        adaptive: float = True,
        algorithm: str = "exact",
        term_weights: Mapping[str, float] | None = None,
        folds: int = 10,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> TermResults:
        """Follow the path of penalties, and choose one.

        Parameters
        ----------
        method : {"ebic", "bic", "gcv", "gacv", "bgacv", "ebgacv", "cv", "cv1se"}
            The criterion. "ebic" adds to BIC the cost of choosing among many terms.
        penalty : float or sequence of float, optional
            The penalty to use, or those to choose from.
        adaptive : bool or float
            Whether to divide the norm of each subspace by its norm in a pilot fit, or by what
            power of that. False gives the original COSSO.
        algorithm : {"exact", "one-step"}
            Solve the problem, or take the published single update from a smoothing spline.
        term_weights : mapping, optional
            Multiplies the penalty of these terms. A term of weight 0 is always kept.
        folds, seed : int
            For cross-validation.
        progress : "auto" or bool
            As for `SSANOVA.fit`.
        """
        check_choice("algorithm", algorithm, ("exact", "one-step"))
        power = check_positive("adaptive, if not 0,", adaptive) if adaptive else 0.0
        own = {"adaptive": power, "algorithm": algorithm}
        return TermResults.of(
            self, self._plan(method, penalty, folds, term_weights, seed, **own), progress
        )

    def _select(self, plan: Plan) -> tuple[Choice, Plan]:
        """On many rows, learn how many features each term needs from a least-squares stand-in."""
        loss = self._loss
        if len(self.family.feeds) == 1 and not self.family.quadratic and loss.problem.rows > _MANY:
            rough = copy(self)
            rough._loss = linearised(loss)
            sized = Selector._select(rough, replace(plan, method="ebic", penalty=None))[1]
            plan = replace(plan, stretch=sized.stretch)
        return super()._select(plan)

    def _columns(self, plan: Plan) -> Columns:
        if not self._can_condense(starting_count(self._terms), plan):
            check_terms(self._terms, self._problem.rows)
        designs = [plan.design(term) for term in self._terms]
        streams = self._can_condense(sum(each.columns.stop for each in designs), plan)
        return (StreamedColumns if streams else Columns).of(designs, self._loss)

    def _choose(self, loss: Loss, columns: Columns, plan: Plan) -> Choice:
        matrix, twins = without_twins(weighted_matrix(columns, plan, grouped=True), columns)
        power, one_step = plan.own["adaptive"], plan.own["algorithm"] == "one-step"
        pilot = Pilot(columns, matrix, loss.shares, plan.stretch) if power else None

        def solver(loss: Loss, own: Matrix, tolerance: float) -> Path:
            if one_step:
                return OneStepPath(loss, own, replace(columns, values=own.values), tolerance)
            return ProximalPath(loss, own, tolerance)

        def make(loss: Loss, tolerance: float) -> Path:
            if not pilot:
                return solver(loss, matrix, tolerance)
            scales, promising = pilot.weighting(loss, power)
            scaled = Matrix(columns.values * scales[:, None], matrix.sizes, matrix.weights)
            return Rescaled(solver(loss, scaled, tolerance), scales, promising)

        tuned = self._tune(Tuner(make, matrix, columns.owners), loss, plan)
        facts = {"Weights": "adaptive" if power else "fixed", "Algorithm": plan.own["algorithm"]}
        return replace(Choice.of(columns, tuned, twins), facts=facts)
