"""Fit a problem: start small, tune, and grow the design until the fit is the exact one."""

from dataclasses import dataclass, field, replace

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.design import Design, initial_design
from ssanova.errors import SSANOVAError
from ssanova.fitting import crossvalidation
from ssanova.fitting.conditioning import condition, fragile_designs, too_few_rows
from ssanova.fitting.criteria import GCV, REML, Criterion, UnbiasedRisk
from ssanova.fitting.factorisation import Factorisation
from ssanova.fitting.growth import grow
from ssanova.fitting.layout import Layout
from ssanova.fitting.newton import Outcome, Status, minimise, sketch
from ssanova.fitting.passes import Passes, Quadratic
from ssanova.fitting.problem import Problem, Tuning
from ssanova.fitting.residuals import Residuals, examine
from ssanova.fitting.search import Point, Search, find_bounds, starting_rho
from ssanova.fitting.solution import Solution

_ON_QUADRATIC: dict[str, type[Criterion]] = {
    "reml": REML,
    "gml": REML,
    "gcv": GCV,
    "ubr": UnbiasedRisk,
}
_ON_ROWS: dict[str, type[crossvalidation.CrossValidation]] = {
    "loo": crossvalidation.LeaveOneOut,
    "gacv": crossvalidation.GACV,
    "rangacv": crossvalidation.RandomizedGACV,
    "rangcv": crossvalidation.RandomizedGCV,
}
METHODS = (*_ON_QUADRATIC, *_ON_ROWS)

_TOLERANCE = 1e-3
# Past each of these sample sizes, one more rough fit is worth making to size the design.
_ROUGH_ROUNDS = (3000, 30_000)
_NOISE_FREE = 1e-12  # share of the deviance left, below which a larger design is pointless


@dataclass(frozen=True)
class Fit:
    """A solution, and what is known about how it was reached.

    Attributes
    ----------
    criterion : float
        The tuning criterion in its customary form.
    exact : bool
        Whether the unpenalised terms leave no residuals.
    stunted : list of str
        The terms whose growth was stopped by a limit.
    """

    solution: Solution
    search: Search
    status: Status
    criterion: float
    residuals: Residuals
    exact: bool
    stunted: list[str] = field(default_factory=list)


@dataclass
class _Stage:
    """One layout, with the quadratic from which its fit starts."""

    passes: Passes
    quadratic: Quadratic
    exact: bool = False


def fit(problem: Problem, tuning: Tuning) -> Fit:
    """Minimise the penalised deviance, with smoothing parameters chosen as `tuning` says."""
    shared, observations = list(problem.specifications), problem.units.observations
    designs = {
        each: initial_design(each.terms, observations, shared.count(each), problem.family.quadratic)
        for each in dict.fromkeys(shared)
    }
    stage = _prepare(problem, [designs[each] for each in shared], None, None)
    baseline = stage.quadratic.deviance
    rho = starting_rho(stage.passes.layout, stage.quadratic)
    for threshold in _ROUGH_ROUNDS:
        if observations > threshold and not stage.exact:
            layout = stage.passes.layout
            stage, rho = _grow_early(stage, rho, tuning)
            if stage.passes.layout is layout or not problem.family.quadratic:
                break
    # A criterion that needs passes over the data starts from the design that REML arrives at.
    for method in ["reml", tuning.method] if tuning.method in _ON_ROWS else [tuning.method]:
        while True:
            result = _fit_stage(stage, rho, replace(tuning, method=method))
            solution, residuals = result.solution, result.residuals
            if result.status is not Status.CONVERGED:
                return result
            rho = solution.rho
            if _is_saturated(result, baseline):
                break
            growth = grow(solution, residuals.spectra, result.search.criterion.dispersion(solution))
            result = replace(result, stunted=growth.stunted)
            if growth.designs == solution.layout.designs:
                break
            stage = _prepare(problem, growth.designs, stage.passes, residuals.eta)
        stage.quadratic = solution.quadratic
    return result


def _grow_early(stage: _Stage, rho: Floats, tuning: Tuning) -> tuple[_Stage, Floats]:
    """Size the design from a rough fit, which saves converging on one that is too small."""
    passes, search = stage.passes, _search(stage, replace(tuning, method="reml"))
    solution = sketch(passes, search, _first_point(search, stage.quadratic, rho))
    designs = grow(solution, {}, 1.0).designs
    if designs == passes.layout.designs:
        return replace(stage, quadratic=solution.quadratic), solution.rho
    eta = None if passes.problem.family.quadratic else passes.all_predictors(solution.coefficients)
    return _prepare(passes.problem, designs, passes, eta), solution.rho


def _is_saturated(result: Fit, baseline: float) -> bool:
    """Tell whether the data are so free of noise that they would ask for features without end."""
    solution, search = result.solution, result.search
    ample = solution.layout.size > max(search.criterion.observations, 200)
    noise_free = result.exact or result.residuals.deviance < _NOISE_FREE * baseline
    return noise_free or (ample and search.is_restrained(solution))


def _prepare(
    problem: Problem, designs: list[Design], earlier: Passes | None, eta: Floats | None
) -> _Stage:
    """Make the first pass over new designs, at the predictors `eta` of the earlier ones."""
    names = [function.name for function in problem.family.functions]
    around = None if problem.family.quadratic else eta
    passes = Passes(problem, Layout(names, designs), earlier)
    quadratic = passes.quadratic(passes.layout.constants(problem.start), around)
    if fragile := fragile_designs(passes.layout, quadratic):
        conditioners = {design: condition(design, problem.units) for design in fragile}
        passes = Passes(problem, Layout(names, designs, conditioners), passes)
        quadratic = passes.quadratic(passes.layout.constants(problem.start), around)
    if problem.units.observations <= passes.layout.free_count and problem.family.has_scale:
        raise too_few_rows(problem.units.observations, passes.layout.free_count)
    return (
        _remove_trend(passes, quadratic) if problem.family.quadratic else _Stage(passes, quadratic)
    )


def _remove_trend(passes: Passes, quadratic: Quadratic) -> _Stage:
    """Re-centre at the unpenalised fit while that leaves too little to be seen in the sums."""
    free, units = passes.layout.free, passes.problem.units
    factorisation = Factorisation(quadratic.information[free][:, free], np.zeros(free.sum()))
    for _ in range(3):
        step = np.zeros(len(free))
        step[free] = factorisation.solve(quadratic.score[free])
        if quadratic.deviance - step @ quadratic.score > 1e-3 * quadratic.deviance:
            break
        quadratic = passes.quadratic(quadratic.centre + step)
    rounding = 4 * np.finfo(float).eps * max(units.y.max(), -units.y.min())
    return _Stage(passes, quadratic, quadratic.deviance <= rounding**2 * quadratic.totals.sum())


def _search(stage: _Stage, tuning: Tuning) -> Search:
    """Return the search on the method's criterion or, if that needs the rows, on a similar one."""
    layout, observations = stage.passes.layout, stage.passes.problem.units.observations
    similar = GCV if tuning.scale is None or tuning.method == "rangcv" else UnbiasedRisk
    kind = _ON_QUADRATIC.get(tuning.method, similar)
    criterion = kind(observations, layout.free_count, tuning.df_cost, tuning.scale)
    return Search(layout, criterion, find_bounds(layout, stage.quadratic, tuning.fixed))


def _fit_stage(stage: _Stage, rho: Floats, tuning: Tuning) -> Fit:
    passes, search = stage.passes, _search(stage, tuning)
    if stage.exact:
        search = search.within(rho := search.bounds.upper, 0)
    start = _first_point(search, stage.quadratic, rho)
    if tuning.method in _ON_ROWS:
        validation = _ON_ROWS[tuning.method](passes, search, tuning.seed)
        outcome: Outcome = validation.minimise(start)
        score = validation.reported(outcome.point)
    else:
        outcome = minimise(passes, search, start, _TOLERANCE)
        score = search.criterion.reported(outcome.point.solution)
    solution = outcome.point.solution
    return Fit(
        solution, search, outcome.status, score, examine(passes, solution.coefficients), stage.exact
    )


def _first_point(search: Search, quadratic: Quadratic, rho: Floats) -> Point:
    for smoother in (0, 5, 15, np.inf):
        if point := search.at(quadratic, search.bounds.clip(rho + smoother)):
            return point
    raise SSANOVAError(
        "The model cannot be solved in double precision. If you fixed smoothing parameters, "
        "they are too small for these data."
    )
