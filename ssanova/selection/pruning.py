"""The second step of a pattern search: unpenalised logistic fits of the patterns that survive."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import Floats, Indices, Mask
from ssanova.fitting.sparse.dictionary import Matrix
from ssanova.fitting.sparse.groups import inverse_of
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Step
from ssanova.fitting.sparse.proximal import ROUGH, ProximalPath
from ssanova.fitting.sparse.working import cross_products

_CERTAIN = 1e-3  # of the mean variance, below which a row's outcome is predicted perfectly
_MOST_RETURNED = 4
_SLACK = 2.0  # by which a Wald statistic may exceed the rise in deviance that it stands for


@dataclass(frozen=True)
class Refit:
    """A logistic fit. Its columns are in increasing order.

    Attributes
    ----------
    score : float
        Its GACV, with the optimism at some cost.
    errors : ndarray
        The standard errors of the intercept and of the coefficients.
    unbounded : ndarray
        Which of those have no finite estimate.
    """

    step: Step
    score: float
    errors: Floats
    unbounded: Mask

    @property
    def wald(self) -> Floats:
        """The squared z of each pattern."""
        return (self.step.coefficients[:, 0] / self.errors[1:]) ** 2


@dataclass(frozen=True)
class Pruner:
    """Judges subsets of the columns of `values`, at this `cost` for a degree of freedom."""

    loss: Loss
    values: Floats
    cost: float

    def refit(self, near: Step, kept: Mask | slice, tolerance: float = ROUGH) -> Refit:
        """Fit some of a step's columns."""
        columns, coefficients = near.columns[kept], near.coefficients[kept]
        own, loss = self.values[columns], self.loss
        start = near._replace(columns=np.arange(len(own)), coefficients=coefficients)
        matrix = Matrix(own, weights=np.zeros(len(own)))
        step = ProximalPath(loss, matrix, tolerance, start=start).at(near.penalty)
        design = np.vstack([np.ones(own.shape[1]), own[step.columns]])
        rows = loss.derivatives(loss.predictors(step.free, step.coefficients.T @ design[1:]))
        # GACV would charge without limit for a pattern that is never wrong, and so delete it.
        variances, mean = rows.information, rows.information[0, 0] @ loss.shares
        certain = variances < _CERTAIN * max(mean, 1e-2 * step.separated)
        inverse = tamed = _inverse(design, variances * loss.shares)
        if certain.any():
            tamed = _inverse(design, np.where(certain, max(mean, 1e-2), variances) * loss.shares)
        trace = np.vdot(tamed, cross_products(design, design, loss.shares[None, None]))
        spread = max(loss.spread(rows.score), 1e-2 * step.separated)
        optimism = trace * spread / max(loss.total - len(design), 1e-9)
        errors = np.sqrt(inverse.diagonal() / loss.total)
        unbounded = (inverse.diagonal() > 100 * tamed.diagonal()) & (errors > 10)
        step = step._replace(columns=columns[step.columns])
        return Refit(step, (step.deviance + self.cost * optimism) / 2, errors, unbounded)

    def backward(self, full: Refit) -> Refit:
        """Delete one pattern at a time, to the last, and keep the best fit on the way."""
        best = current = full
        while len(current.step.columns):
            current = self._less_one(current)
            best = min(current, best, key=_score)
        return best

    def _less_one(self, fit: Refit) -> Refit:
        """Return the best of the fits that lack one pattern."""
        wald = np.where(fit.unbounded[1:], 0, fit.wald)
        trials = list[Refit]()
        for pattern in np.argsort(wald, kind="stable"):
            least = min((each.step.deviance for each in trials), default=np.inf)
            if wald[pattern] > _SLACK * ((least - fit.step.deviance) * self.loss.total + 0.1):
                break
            trials.append(self.refit(fit.step, np.arange(len(wald)) != pattern))
        return min(trials, key=_score)

    def stepwise(self, full: Refit) -> Refit:
        """Go backward; then, while that helps, put back a pattern and delete others."""
        best = self.backward(full)
        while True:
            trials = (self._exchange(best, column) for column in self._promising(best, full))
            trial = min(trials, key=_score, default=best)
            if trial.score >= best.score or np.array_equal(trial.step.columns, best.step.columns):
                return best
            best = trial

    def _promising(self, fit: Refit, full: Refit) -> Indices:
        """Return the deleted patterns that have the largest score statistics."""
        loss, step = self.loss, fit.step
        others, own = np.setdiff1d(full.step.columns, step.columns), self.values[step.columns]
        rows = loss.derivatives(loss.predictors(step.free, step.coefficients.T @ own))
        design = np.vstack([np.ones(own.shape[1]), own])
        weights = rows.information * loss.shares
        columns = self.values[others]
        left = (
            columns - cross_products(columns, design, weights) @ _inverse(design, weights) @ design
        )
        statistics = (left @ (rows.score[0] * loss.shares)) ** 2 / (left**2 @ weights[0, 0] + 1e-12)
        return others[np.argsort(-statistics, kind="stable")[:_MOST_RETURNED]]

    def _exchange(self, fit: Refit, column: int) -> Refit:
        step, place = fit.step, fit.step.columns.searchsorted(column)
        coefficients = np.insert(step.coefficients, place, 0, axis=0)
        wider = step._replace(
            columns=np.insert(step.columns, place, column), coefficients=coefficients
        )
        current = self.refit(wider, slice(None))
        while (
            len(current.step.columns) and (fewer := self._less_one(current)).score < current.score
        ):
            current = fewer
        return current

    def by_significance(self, full: Refit) -> tuple[Refit, float]:
        """Delete at once all that fail a test, at the best level; return the weakest z^2 kept."""
        wald = np.where(full.unbounded[1:], np.inf, full.wald)
        bars = [np.nan, *np.unique(wald)[::-1]]
        fits = [self.refit(full.step, wald >= bar) for bar in bars]
        best = int(np.argmin([each.score for each in fits]))
        return fits[best], bars[best]


def _score(fit: Refit) -> float:
    return fit.score


def _inverse(design: Floats, weights: Floats) -> Floats:
    return inverse_of(cross_products(design, design, weights))
