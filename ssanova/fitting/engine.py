"""Fit a problem: start small, tune, and grow the design until the fit is the exact one."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.design import Design, initial_design
from ssanova.design.nesting import choose_nesting, nesting_witnesses
from ssanova.design.subsets import Representers
from ssanova.design.variables import Encoded
from ssanova.errors import SSANOVAError
from ssanova.fitting import crossvalidation
from ssanova.fitting.conditioning import condition, fragile_designs, too_few_rows
from ssanova.fitting.criteria import GCV, REML, Criterion, UnbiasedRisk
from ssanova.fitting.direct import DirectSearch
from ssanova.fitting.factorisation import Factorisation
from ssanova.fitting.fit import Fit
from ssanova.fitting.growth import grow
from ssanova.fitting.laplace import Laplace
from ssanova.fitting.layout import lay_out
from ssanova.fitting.newton import Outcome, Status, minimise, sketch
from ssanova.fitting.passes import Passes
from ssanova.fitting.problem import ByRow, Problem, Tuning
from ssanova.fitting.quadratic import Quadratic
from ssanova.fitting.residuals import Residuals, examine
from ssanova.fitting.search import Point, Search, find_bounds, starting_rho
from ssanova.fitting.solution import Solution
from ssanova.kernels.categorical import Levels

_ON_QUADRATIC: dict[str, type[Criterion]] = {
    "reml": REML,
    "gml": REML,
    "gcv": GCV,
    "ubr": UnbiasedRisk,
}
_ON_ROWS: dict[str, type[DirectSearch]] = {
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


@dataclass
class _Stage:
    """One layout, with the quadratic from which its fit starts."""

    passes: Passes
    quadratic: Quadratic
    exact: bool = False


def fit(problem: Problem, tuning: Tuning, near: Solution | None = None) -> Fit:
    """Minimise the penalised deviance, with smoothing parameters chosen as `tuning` says.

    The fit starts from the designs and smoothing of `near`, a solution on the same covariates.
    """
    stage, rho = (
        _start(problem, tuning)
        if near is None
        else (_prepare(problem, near.layout.designs), near.rho)
    )
    # A criterion that is searched directly starts from the design and the fit that REML gives.
    for direct in [False, True] if is_direct(problem, tuning) else [False]:
        piloting = not direct and is_direct(problem, tuning)
        result, stage = _fit_and_grow(
            stage, rho, replace(tuning, method="reml") if piloting else tuning, direct
        )
        if result.status is not Status.CONVERGED:
            break
        rho = result.solution.rho
    if tuning.scale is None and result.solution.edf > problem.observations - 0.25:
        raise SSANOVAError(
            "The smoothing is so slight that the fit passes through the data, which leaves "
            "nothing to estimate the error variance from. Use larger smoothing parameters."
        )
    return result


def refit(passes: Passes, tuning: Tuning, near: Fit) -> Fit:
    """Fit data that resemble those of `near`, on its layout unless the fit needs a larger one."""
    problem, earlier = passes.problem, near.solution
    if not is_direct(problem, tuning):
        stage = _Stage(passes, passes.quadratic(earlier.coefficients))
        search = _search(stage, tuning)
        point, status = minimise(
            passes, search, _first_point(search, stage.quadratic, earlier.rho), _TOLERANCE
        )
        solution = point.solution
        roomy = np.maximum(earlier.layout.ranks / 3.5, 1.2 * earlier.block_edf)
        if status is Status.CONVERGED and (solution.block_edf <= roomy).all():
            residuals = examine(passes, solution.coefficients, with_spectra=False)
            criterion = search.criterion.reported(solution)
            return Fit(
                problem,
                solution,
                search,
                status,
                criterion,
                point.score,
                residuals,
                False,
                passes=passes,
            )
    return fit(problem, tuning, earlier)


def refit_designs(
    problem: Problem, fitted: Fit, designs: list[Design], slackening: float
) -> Residuals:
    """Fit some of a fit's terms to another problem, with its penalties divided by `slackening`."""
    stage, earlier = _prepare(problem, designs), fitted.solution
    values = np.exp(earlier.rho) / slackening
    fixed = {
        placed.label: value for placed, value in zip(earlier.layout.penalised, values, strict=True)
    }
    rho = np.zeros(len(stage.passes.layout.penalised))
    return _fit_stage(
        replace(stage, exact=False), rho, Tuning("reml", 1.0, fixed, 1.0, 0)
    ).residuals


def trace_criterion(fitted: Fit, tuning: Tuning, block: int) -> Floats:
    """Return values of one smoothing parameter, and the criterion at each with the others held."""
    solution, search = fitted.solution, fitted.search
    direct = _ON_ROWS.get(tuning.method, DirectSearch)(
        Passes(fitted.problem, solution.layout), search, tuning.seed
    )
    centre, placed = solution.rho[block], solution.layout.penalised[block]
    top, bottom = np.log(
        solution.quadratic.totals[placed.function] * placed.block.variances[[0, -1]]
    )
    found = []
    for end in (min(bottom, centre - 2), max(top + 4, centre)):
        near = solution
        for value in np.linspace(centre, end, 2 + int(3 * abs(end - centre))):
            point = direct.settle(
                near, np.where(np.arange(len(near.rho)) == block, value, near.rho)
            )
            if point is None:
                break
            near = point.solution
            found.append((np.exp(value), direct.reported(point)))
    return np.array(sorted(found)).reshape(-1, 2).T


def is_direct(problem: Problem, tuning: Tuning) -> bool:
    """Tell whether to refit at each trial value, and not to tune one quadratic at a time.

    The shortcut ignores how the weights move with the smoothing, which only REML can afford,
    and not when there are random effects.
    """
    random = any(term.groups for each in problem.specifications for term in each.terms)
    shortcut = _ON_QUADRATIC.get(tuning.method) is REML and not random
    return tuning.method in _ON_ROWS or not (problem.family.quadratic or shortcut)


def starting_designs(problem: Problem, basis: Representers | None = None) -> list[Design]:
    """Return each function's first design; those with the same terms share one."""
    shared, one_pass = list(problem.specifications), problem.family.quadratic
    terms = [term for each in shared for term in each.terms]
    nesting = choose_nesting(terms, grouping_rows(problem), [b.members for b in problem.batches])
    given = basis.span(terms, problem.encoded, problem.canonical_order) if basis else {}
    designs = {
        each: initial_design(
            each.terms,
            problem.observations,
            shared.count(each),
            one_pass,
            nesting,
            {term: given[term] for term in each.terms if term in given},
        )
        for each in dict.fromkeys(shared)
    }
    return [designs[each] for each in shared]


def grouping_rows(problem: Problem) -> Encoded:
    """Return rows that show which random factors nest in each other and in the fixed ones."""
    spaces = [m for each in problem.specifications for m in each.marginals if isinstance(m, Levels)]
    random = any(each.random for each in spaces)
    return problem.witnesses(partial(nesting_witnesses, spaces)) if random else {}


def _start(problem: Problem, tuning: Tuning) -> tuple[_Stage, Floats]:
    designs = starting_designs(problem, tuning.basis)
    stage = _prepare(problem, designs, centre=_piloted(problem, designs, tuning))
    rho = starting_rho(stage.passes.layout, stage.quadratic)
    for threshold in _ROUGH_ROUNDS:
        if problem.observations > threshold and not stage.exact:
            layout = stage.passes.layout
            stage, rho = _grow_early(stage, rho, tuning)
            if stage.passes.layout is layout or not problem.family.quadratic:
                break
    return stage, rho


def _piloted(problem: Problem, designs: list[Design], tuning: Tuning) -> Floats | None:
    """Return the coefficients of a rough fit to a sample, which spare the whole a few passes."""
    if problem.family.quadratic or not (pilot := problem.pilot):
        return None
    with suppress(SSANOVAError):  # the sample may lack what identifies the model
        stage = _prepare(pilot, designs)
        solution = _rough_fit(stage, starting_rho(stage.passes.layout, stage.quadratic), tuning)
        return solution.layout.restore(solution.coefficients)
    return None


def _rough_fit(stage: _Stage, rho: Floats, tuning: Tuning) -> Solution:
    search = _search(stage, replace(tuning, method="reml"))
    return sketch(stage.passes, search, _first_point(search, stage.quadratic, rho))


def _fit_and_grow(stage: _Stage, rho: Floats, tuning: Tuning, direct: bool) -> tuple[Fit, _Stage]:
    """Fit, and enlarge the designs for as long as the fit asks for it."""
    problem, baseline = stage.passes.problem, stage.quadratic.deviance
    while True:
        result = _fit_stage(stage, rho, tuning, direct)
        solution, residuals = result.solution, result.residuals
        if result.status is not Status.CONVERGED or _is_saturated(result, baseline):
            break
        dispersion = result.search.criterion.dispersion(solution)
        growth = grow(solution, residuals.spectra, dispersion, problem)
        result, rho = replace(result, stunted=growth.stunted), solution.rho
        if growth.designs == solution.layout.designs:
            break
        stage = _prepare(problem, growth.designs, stage.passes, residuals.functions)
    return result, replace(stage, quadratic=solution.quadratic)


def _grow_early(stage: _Stage, rho: Floats, tuning: Tuning) -> tuple[_Stage, Floats]:
    """Size the design from a rough fit, which saves converging on one that is too small."""
    passes, solution = stage.passes, _rough_fit(stage, rho, tuning)
    designs = grow(solution, {}, 1.0, passes.problem).designs
    if designs == passes.layout.designs:
        return replace(stage, quadratic=solution.quadratic), solution.rho
    functions = None if passes.problem.family.quadratic else passes.functions(solution.coefficients)
    return _prepare(passes.problem, designs, passes, functions), solution.rho


def _is_saturated(result: Fit, baseline: float) -> bool:
    """Tell whether the data are so free of noise that they would ask for features without end."""
    solution, search = result.solution, result.search
    ample = solution.layout.size > max(search.criterion.observations, 200)
    noise_free = result.exact or 0 <= result.residuals.deviance < _NOISE_FREE * baseline
    return noise_free or (ample and search.is_restrained(solution))


def _prepare(
    problem: Problem,
    designs: list[Design],
    earlier: Passes | None = None,
    functions: ByRow = None,
    centre: Floats | None = None,
) -> _Stage:
    """Make the first pass over new designs, at the functions that the earlier ones gave."""
    around = None if problem.family.quadratic else functions
    passes = Passes(problem, lay_out(problem.family, designs), earlier)
    quadratic = passes.quadratic(passes.start if centre is None else centre, around)
    if fragile := fragile_designs(passes.layout, quadratic):
        conditioners = {design: condition(design.kept, problem) for design in fragile}
        passes = Passes(problem, lay_out(problem.family, designs, conditioners), passes)
        quadratic = passes.quadratic(passes.start, around)
    if problem.observations <= passes.layout.free_count and problem.family.has_scale:
        raise too_few_rows(problem.observations, passes.layout.free_count)
    return (
        _remove_trend(passes, quadratic) if problem.family.quadratic else _Stage(passes, quadratic)
    )


def _remove_trend(passes: Passes, quadratic: Quadratic) -> _Stage:
    """Re-centre at the unpenalised fit while that leaves too little to be seen in the sums."""
    free, y = passes.layout.free, passes.problem.y
    if not free.any():
        return _Stage(passes, quadratic)
    dense = passes.layout.dense.free
    factorisation = Factorisation(quadratic.information[dense][:, dense], np.zeros(free.sum()))
    for _ in range(3):
        step = np.zeros(len(free))
        step[free] = factorisation.solve(quadratic.score[free])
        if quadratic.deviance - step @ quadratic.score > 1e-3 * quadratic.deviance:
            break
        quadratic = passes.quadratic(quadratic.centre + step)
    rounding = 4 * np.finfo(float).eps * max(y.max(), -y.min())
    return _Stage(passes, quadratic, quadratic.deviance <= rounding**2 * quadratic.totals.sum())


def _search(stage: _Stage, tuning: Tuning) -> Search:
    """Return the search on the method's criterion or, if that needs the rows, on a similar one."""
    layout, problem = stage.passes.layout, stage.passes.problem
    similar = GCV if tuning.scale is None or tuning.method == "rangcv" else UnbiasedRisk
    kind = _ON_QUADRATIC.get(tuning.method, similar)
    criterion = kind(
        problem.observations,
        layout.free_count,
        tuning.df_cost,
        tuning.scale,
        problem.log_determinant,
    )
    return Search(layout, criterion, find_bounds(layout, stage.quadratic, tuning.fixed))


def _fit_stage(stage: _Stage, rho: Floats, tuning: Tuning, direct: bool = False) -> Fit:
    passes, search = stage.passes, _search(stage, tuning)
    if stage.exact:
        search = search.within(rho := search.bounds.upper, 0)
    start = _first_point(search, stage.quadratic, rho)
    if direct:
        usual = Laplace if isinstance(search.criterion, REML) else DirectSearch
        validation = _ON_ROWS.get(tuning.method, usual)(passes, search, tuning.seed)
        outcome: Outcome = validation.minimise(start)
        criterion = validation.reported(outcome.point)
    else:
        outcome = minimise(passes, search, start, _TOLERANCE)
        criterion = search.criterion.reported(outcome.point.solution)
    (solution, score), status = outcome
    residuals = examine(passes, solution.coefficients)
    return Fit(
        passes.problem,
        solution,
        search,
        status,
        criterion,
        score,
        residuals,
        stage.exact,
        passes=passes,
    )


def _first_point(search: Search, quadratic: Quadratic, rho: Floats) -> Point:
    for smoother in (0, 5, 15, np.inf):
        if point := search.at(quadratic, search.bounds.clip(rho + smoother)):
            return point
    raise SSANOVAError(
        "The model cannot be solved in double precision. If you fixed smoothing parameters, "
        "they are too small for these data."
    )
