"""Paths of coefficients: the lasso, the elastic net, quantile regression and the garrote."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from ssanova.arrays import Floats, Mask
from ssanova.errors import SSANOVAError
from ssanova.fitting.sparse.losses import CheckLoss, Loss, PiecewiseLoss
from ssanova.fitting.sparse.path import Path
from ssanova.fitting.sparse.programme import ProgrammePath
from ssanova.fitting.sparse.proximal import ProximalPath
from ssanova.fitting.sparse.ridge import ridge_path
from ssanova.models.binding import Manner
from ssanova.models.folds import copied_patterns
from ssanova.selection.coefficients import Naming, column_names, omitted_level, user_units
from ssanova.selection.columns import Columns, check_terms
from ssanova.selection.garrote import GarrotePath, nearly_separates, remote_rows
from ssanova.selection.results import LinearResults
from ssanova.selection.selector import Choice, Plan, Selector, weighted_matrix, without_twins
from ssanova.selection.tuning import Tuner


class _Linear(Selector):
    standardize = True
    _condenses = True
    _manner = Manner(penalised=True, bundles=True)

    def fit(
        self,
        method: str = "cv1se",
        *,
        penalty: Any = None,
        term_weights: Mapping[str, float] | None = None,
        folds: int = 10,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> LinearResults:
        """Follow the path of penalties, and choose one.

        Parameters
        ----------
        method : {"cv1se", "cv", "ebic", "bic", "gcv", "gacv", "bgacv", "ebgacv"}
            The criterion. "cv" takes the least held-out loss, and "cv1se" the largest penalty
            whose excess over that is within one standard error of 0.
        penalty : float or sequence of float, optional
            The penalty to use, or those to choose from.
        term_weights : mapping, optional
            Multiplies the penalty of these terms. A term of weight 0 is always kept.
        folds, seed : int
            For cross-validation.
        progress : "auto" or bool
            As for `SSANOVA.fit`.
        """
        return LinearResults.of(
            self, self._plan(method, penalty, folds, term_weights, seed), progress
        )

    def _naming(self) -> Naming:
        return column_names

    def _columns(self, plan: Plan) -> Columns:
        check_terms(self._terms, self._problem.rows)
        designs = (plan.design(term, partial(omitted_level, term=term)) for term in self._terms)
        columns = Columns.of(designs, self._loss)
        return columns.divide(self._spreads(columns))

    def _spreads(self, columns: Columns) -> Floats:
        spreads = columns.subspace_spreads(self._loss.shares)
        for term in () if self.standardize else columns.design.terms:
            if term.term.parametric:
                spreads[term.columns] = user_units(term)
        return spreads


class Lasso(_Linear):
    """The lasso, the ridge and the elastic net, for a mean or for a quantile.

    It minimises ``deviance / 2n + penalty * sum(l1_ratio |b| + (1 - l1_ratio) b^2 / 2)`` over the
    coefficients b of standardised columns, as glmnet does.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ ."``. Each level of a factor has a column, unless ``C(g, ref=)`` names one to
        compare with. A smooth term has a column for each of its features.
    data, family
        As for `SSANOVA`.
    l1_ratio : float
        From 0 for the ridge to 1 for the lasso.
    quantile : float, optional
        Fit this quantile of a numeric response, with the mean check loss for ``deviance / 2n``.
    standardize : bool
        Whether to scale each column to unit variance, or to penalise it in its own units.
    **options
        The weights, `clusters`, `measure`, `missing` and `context` of `COSSO`.

    Examples
    --------
    >>> import ssanova as ss
    >>> fit = ss.Lasso("ret ~ .", ss.datasets.load("wesdr"), family="bernoulli").fit("bic")
    >>> fit.selected
    ['gly', 'bmi']
    """

    _saved: ClassVar[tuple[str, ...]] = ("l1_ratio", "quantile", "standardize")

    l1_ratio: float
    quantile: float | None

    def __init__(
        self,
        formula: str,
        data: Any,
        family: Any = "gaussian",
        *,
        l1_ratio: float = 1.0,
        quantile: float | None = None,
        standardize: bool = True,
        **options: Any,
    ) -> None:
        if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
            raise SSANOVAError(f"l1_ratio must lie between 0 and 1, not {l1_ratio!r}.")
        if not (quantile is None or (isinstance(quantile, Real) and 0 < quantile < 1)):
            raise SSANOVAError(f"quantile must lie between 0 and 1, as 0.5 does, not {quantile!r}.")
        self.l1_ratio = float(l1_ratio)
        self.standardize = bool(standardize)
        self.quantile = None if quantile is None else float(quantile)
        super().__init__(formula, data, family, **options)
        if quantile and not (self.family.quadratic and l1_ratio == 1):
            raise SSANOVAError("A quantile takes neither family= nor l1_ratio=.")

    @property
    def _title(self) -> str:  # type: ignore[override]
        return {1.0: "Lasso", 0.0: "Ridge"}.get(self.l1_ratio, "Elastic net")

    @cached_property
    def _loss(self) -> Loss:
        problem = self._problem
        if self.quantile:
            return CheckLoss(problem, problem.frequency, self.quantile)
        return Loss(problem, problem.frequency)

    def _choose(self, loss: Loss, columns: Columns, plan: Plan) -> Choice:
        matrix = weighted_matrix(columns, plan, grouped=False)
        twins = dict[str, str]()
        l1, l2 = self.l1_ratio, 1 - self.l1_ratio
        if not l2:
            matrix, twins = without_twins(matrix, columns)
        elif self.family.quadratic:  # or else the response's units would matter
            y, shares = self._problem.y, self._loss.shares
            y = y if loss.offsets is None else y - loss.offsets[0]
            l2 /= float((y - y @ shares) ** 2 @ shares) ** 0.5 or 1.0

        def make(loss: Loss, tolerance: float) -> Path:
            if isinstance(loss, PiecewiseLoss):
                return ProgrammePath(loss, matrix)
            if l1:
                return ProximalPath(loss, matrix, tolerance, l1, l2)
            return ridge_path(loss, matrix, tolerance, l2)

        pace = 16 if l1 and not self._is_piecewise else 8
        tuned = self._tune(Tuner(make, matrix, None, pace, whole=True), loss, plan)
        facts = (
            {"Family": f"quantile {self.quantile:g}"} if self.quantile else {"l1 ratio": f"{l1:g}"}
        )
        return replace(Choice.of(columns, tuned, twins), facts=facts)


class Garrote(_Linear):
    """The nonnegative garrote (Breiman 1995): a pilot fit, with each term scaled by some c >= 0.

    It minimises ``deviance / 2n + penalty * sum(c)``. The pilot is the unpenalised fit, or a tuned
    ridge if there are smooth terms, too many columns, or classes that they all but separate.

    Parameters
    ----------
    formula, data, family
        As for `COSSO`, whose weights and other options it also takes.
    """

    _title = "Nonnegative garrote"

    def _spreads(self, columns: Columns) -> Floats:
        """Scale a term as a whole, so that the pilot's ridge on it is a spline's penalty."""
        spreads = super()._spreads(columns)
        for term in (each for each in columns.design.terms if not each.term.parametric):
            spreads[term.columns] = spreads[term.columns].min()
        return spreads

    @cached_property
    def _remote(self) -> Mask:
        return remote_rows(self._problem)

    def _can_condense(self, columns: int, plan: Plan) -> bool:
        return super()._can_condense(columns, plan) and not (plan.holds_out and self._remote.any())

    def _folds(self, loss: Loss, plan: Plan) -> Iterator[Floats]:
        folds = super()._folds(loss, plan)
        yield from (
            filter(np.any, (h * ~self._remote for h in folds)) if self._remote.any() else folds
        )

    def _choose(self, loss: Loss, columns: Columns, plan: Plan) -> Choice:
        if loss.width > 1:
            raise SSANOVAError(
                f"The garrote scales one function, and a {self.family.name} response has several. "
                "Use Lasso or COSSO."
            )
        matrix, twins = without_twins(weighted_matrix(columns, plan, grouped=True), columns)
        smooth = not all(term.parametric for term in self._terms)
        # Copies of a row must not pass for evidence that the pilot can follow it.
        distinct = (copied_patterns(self._problem) or np.inf) / self._loss.observations
        share = min(distinct, 1.0)
        crowded = matrix.size > 0.7 * share * loss.observations
        ridged = smooth or crowded or nearly_separates(loss, matrix)

        def make(loss: Loss, tolerance: float) -> Path:
            return GarrotePath(loss, matrix, columns, ridged, share, tolerance)

        # The penalty is in squared units, so a decade is half as far.
        tuned = self._tune(Tuner(make, matrix, columns.owners, 12, whole=True), loss, plan)
        facts = {"Pilot": "ridge" if ridged else "unpenalised"}
        return replace(Choice.of(columns, tuned, twins), facts=facts)
