"""Choose what changes the design itself: spline orders, length scales and autocorrelation."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ssanova.errors import SSANOVAError
from ssanova.fitting import engine
from ssanova.fitting.criteria import REML
from ssanova.fitting.fit import Fit
from ssanova.fitting.newton import Status
from ssanova.fitting.problem import Problem, Tuning
from ssanova.fitting.serial import SerialProblem
from ssanova.kernels import Marginal
from ssanova.kernels.base import Dial

RHO = "rho"
_MOST_RHO = 0.9995
_MOST_ROUNDS = 4
_STRIDE = 0.7  # of a line search, on the log or Fisher scale
_RIDGE = 3.0  # a rise in the score that ends a scan
_GAIN = 0.002  # a fall in the score that is not worth another fit

Key = Marginal | str
Settings = Mapping[Key, float]


class _Knob(NamedTuple):
    """A dial, and the maps to and from the scale on which the score is nearly quadratic."""

    dial: Dial
    forward: Callable[[Any], Any] = np.log
    inverse: Callable[[Any], Any] = np.exp


def knobs_of(problem: Problem) -> dict[Key, _Knob]:
    """Return what the problem leaves to be chosen."""
    knobs: dict[Key, _Knob] = {}
    if isinstance(problem, SerialProblem) and problem.estimated:
        limits = -_MOST_RHO if problem.timeline.regular else 0.0, _MOST_RHO
        knobs[RHO] = _Knob(Dial(RHO, (problem.rho,), limits), np.arctanh, np.tanh)
    spaces = (marginal for each in problem.specifications for marginal in each.marginals)
    return knobs | {marginal: _Knob(marginal.dial) for marginal in spaces if marginal.dial}


def fit(problem: Problem, tuning: Tuning) -> Fit:
    """Fit, with every dial set by the criterion, and the autocorrelation by REML."""
    knobs = knobs_of(problem)
    if not knobs:
        return engine.fit(problem, tuning)
    settings, rho_error = {key: knob.dial.choices[0] for key, knob in knobs.items()}, 0.0
    if RHO in knobs:
        # Cross-validation cannot compare two correlations, since each has its own loss.
        trials = _Trials(problem, replace(tuning, method="reml", df_cost=1.0))
        settings = trials.minimise(settings, knobs)
        rho_error = trials.error(settings, knobs.pop(RHO))
    trials = _Trials(problem, tuning)
    if RHO not in settings or (tuning.method, tuning.df_cost) != ("reml", 1.0):
        settings = trials.minimise(settings, knobs)
    chosen = {
        f"{key.label}: {knobs[key].dial.name}": float(value)
        for key, value in settings.items()
        if isinstance(key, Marginal)
    }
    return replace(trials.fit(settings), settings=chosen, rho_error=rho_error)


class _Trials:
    """Fits at various settings, of which the scores and the best are kept."""

    def __init__(self, problem: Problem, tuning: Tuning) -> None:
        self._problem, self._tuning = problem, tuning
        self._scores: dict[tuple[float, ...], float] = {}
        self._best: tuple[Settings, Fit] | None = None

    def fit(self, settings: Settings) -> Fit:
        """Fit at these settings; if only the correlation has moved, on the best fit's rows."""
        known, near = self._best or ({}, None)
        if near and known == settings:
            return near
        if near and near.passes and all(known[k] == settings[k] for k in settings if k != RHO):
            moved = near.passes.with_problem(near.problem.with_rho(settings[RHO]))
            return engine.refit(moved, self._tuning, near)
        spaces = {m: m.turned(value) for m, value in settings.items() if isinstance(m, Marginal)}
        turned = {each: each.replacing(spaces) for each in self._problem.specifications}
        specifications = tuple(turned[each] for each in self._problem.specifications)
        problem = replace(self._problem, specifications=specifications)
        return engine.fit(
            problem.with_rho(settings[RHO]) if RHO in settings else problem, self._tuning
        )

    def score(self, settings: Settings) -> float:
        key = tuple(settings.values())
        if key not in self._scores:
            try:
                result = self.fit(settings)
            except SSANOVAError:
                if not self._scores:
                    raise
                return self._scores.setdefault(key, np.inf)
            score = _comparable(result, self._tuning)
            if score < min(self._scores.values(), default=np.inf) or not self._best:
                self._best = settings, result
            self._scores[key] = score
        return self._scores[key]

    def minimise(self, settings: Settings, knobs: Mapping[Key, _Knob]) -> dict[Key, float]:
        """Set each knob in turn, until none gains."""
        settings, settled = dict(settings), 0
        for turn, (key, knob) in enumerate(_MOST_ROUNDS * list(knobs.items())):
            before = self.score(settings)
            settings[key] = self._best_value(settings, key, knob, first=turn < len(knobs))
            settled = settled + 1 if self.score(settings) > before - 50 * _GAIN else 1
            if settled == len(knobs):
                break
        return settings

    def _best_value(self, settings: Settings, key: Key, knob: _Knob, first: bool) -> float:
        if knob.dial.limits is None:
            # A tie goes to the earlier choice, which is the usual one.
            scores = [self.score({**settings, key: value}) for value in knob.dial.choices]
            return knob.dial.choices[int(np.argmax(scores <= np.min(scores) + _GAIN))]
        start = float(knob.forward(settings[key]))

        def value(at: float) -> float:
            return settings[key] if at == start else float(knob.inverse(at))

        low, high = knob.forward(knob.dial.limits)
        stride, ridge = (_STRIDE, _RIDGE) if first else (_STRIDE / 4, 0.0)
        line = _Line(lambda at: self.score({**settings, key: value(at)}), low, high)
        return value(line.minimise(start, stride, ridge))

    def error(self, settings: Settings, knob: _Knob) -> float:
        """Return the standard error of Fisher's z of the correlation, from the profile."""
        assert knob.dial.limits
        low, high = knob.forward(knob.dial.limits)
        centre = knob.forward(settings[RHO])
        step = min(1.5 * np.cosh(centre) / np.sqrt(self._problem.observations), 0.5)
        middle = np.clip(centre, low + step, high - step)
        values = np.tanh([middle - step, middle + step])
        ends = sum(self.score({**settings, RHO: float(value)}) for value in values)
        inner = settings if middle == centre else {**settings, RHO: float(np.tanh(middle))}
        curvature = (ends - 2 * self.score(inner)) / step**2
        return float(np.sqrt(2 / curvature)) if 0 < curvature < np.inf else np.nan


class _Line:
    """A search along one knob, which takes as few fits as it can."""

    def __init__(self, score: Callable[[float], float], low: float, high: float) -> None:
        self._score, self._low, self._high, self._seen = score, low, high, dict[float, float]()

    def _at(self, point: float) -> float:
        self._seen[point] = self._score(point)
        return self._seen[point]

    def minimise(self, start: float, stride: float, ridge: float) -> float:
        """Stride each way until the score has risen by `ridge`, then fit parabolas."""
        self._at(start)
        for step, end in ((stride, self._high), (-stride, self._low)):
            point = start
            while point != end and self._seen[point] <= min(self._seen.values()) + ridge:
                point = float(np.clip(point + step, self._low, self._high))
                self._at(point)
        for _ in range(8):
            if (vertex := self._vertex()) is None:
                break
            self._at(vertex)
        return min(self._seen, key=self._seen.__getitem__)

    def _vertex(self) -> float | None:
        """Return the minimum of the parabola through the best point, if it promises a gain."""
        seen, values = np.array(sorted(self._seen.items())).T
        at = int(values.argmin())
        lowest = np.sort(values.argsort()[:3])
        best, bracket = seen[at], seen[[max(at - 1, 0), min(at + 1, len(seen) - 1)]]
        points, scores = seen[lowest], values[lowest]
        if len(points) < 3 or not np.isfinite(scores).all():
            return None
        slopes = np.diff(scores) / np.diff(points)
        curvature = (slopes[1] - slopes[0]) / (points[2] - points[0])
        vertex = points[:2].mean() - slopes[0] / (2 * curvature) if curvature > 0 else np.inf
        roomier = bracket[np.abs(bracket - best).argmax()]
        if not bracket[0] < vertex < bracket[1]:
            uneven = best not in bracket and values[at - 1 : at + 2].max() > values[at] + 50 * _GAIN
            return float(best + roomier) / 2 if uneven else None
        if curvature * (vertex - best) ** 2 > _GAIN:
            return float(vertex)
        # Points that are far up the sides say little about the bottom, so look close by.
        far = curvature * np.abs(points - best)[points != best].prod() > 2
        return float(best + np.copysign(0.5 / np.sqrt(curvature), roomier - best)) if far else None


def _comparable(result: Fit, tuning: Tuning) -> float:
    """Return a score, like -2 log likelihood, that is fair between fits with different spaces."""
    criterion, solution = result.search.criterion, result.solution
    if result.status is not Status.CONVERGED:
        return np.inf
    if not isinstance(criterion, REML):
        return result.score
    dof = criterion.observations / tuning.df_cost - criterion.free
    scale = criterion.dispersion(solution)
    constant = np.log(scale) if tuning.scale else -np.log(2 * np.pi)
    return 2 * result.criterion + dof * constant + _price_of_polynomials(result, scale)


def _price_of_polynomials(result: Fit, scale: float) -> float:
    """Return what REML gains when the free polynomials that vary with m get a proper prior.

    REML integrates them out under a flat prior, and so cannot compare orders. Here each direction
    has a normal prior instead, with the variance that makes the data likeliest.
    """
    solution, layout = result.solution, result.solution.layout
    varying = np.zeros(layout.size, dtype=bool)
    for placed in layout.blocks:
        varying[placed.columns] = any(m.dial for m in placed.block.term.marginals)
    varying &= layout.free
    if not varying.any():
        return 0.0
    root = layout.restore(solution.factorisation.root)[varying]
    variances, axes = np.linalg.eigh(scale * root @ root.T)
    kept = variances > 1e-14 * variances[-1]
    variances, axes = variances[kept], axes[:, kept]
    squares = (layout.restore(solution.coefficients)[varying] @ axes) ** 2
    # Directions that are known equally well are arbitrary, so they share a variance.
    ties = (np.diff(np.log(variances), prepend=-np.inf) > 0.02).cumsum() - 1
    totals = np.maximum((np.bincount(ties, squares) / np.bincount(ties))[ties], variances)
    return float((squares / totals + np.log(totals)).sum())
