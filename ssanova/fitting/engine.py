"""Fit a problem: start small, tune, and grow the design until the fit is the exact one."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.design import Design, initial_design
from ssanova.design.nesting import choose_nesting, nesting_witnesses
from ssanova.design.subsets import Representers
from ssanova.design.variables import Encoded
from ssanova.errors import SSANOVAError
from ssanova.fitting.conditioning import needs_conditioning
from ssanova.fitting.criteria import REML
from ssanova.fitting.direct import DirectSearch
from ssanova.fitting.fit import Fit
from ssanova.fitting.growth import grow
from ssanova.fitting.newton import Status, minimise, sketch
from ssanova.fitting.passes import Passes
from ssanova.fitting.problem import Problem, Tuning
from ssanova.fitting.residuals import Residuals, examine
from ssanova.fitting.search import starting_rho
from ssanova.fitting.solution import Solution
from ssanova.fitting.stages import (
    ON_QUADRATIC,
    ON_ROWS,
    TOLERANCE,
    Stage,
    first_point,
    fit_stage,
    prepare,
    search_of,
)
from ssanova.kernels.categorical import Levels

# Past each of these sample sizes, one more rough fit is worth making to size the design.
_ROUGH_ROUNDS = (3000, 30_000)
_COSTLY = 250  # columns
_NOISE_FREE = 1e-12  # share of the deviance left, below which a larger design is pointless


def fit(problem: Problem, tuning: Tuning, near: Solution | None = None) -> Fit:
    """Minimise the penalised deviance, with smoothing parameters chosen as `tuning` says.

    The fit starts from the designs and smoothing of `near`, a solution on the same covariates.
    """
    stage, rho = (
        _start(problem, tuning)
        if near is None
        else (prepare(problem, near.layout.designs), near.rho)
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
        stage = Stage(passes, passes.quadratic(earlier.coefficients))
        search = search_of(stage, tuning)
        point, status = minimise(
            passes, search, first_point(search, stage.quadratic, earlier.rho), TOLERANCE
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
    stage, earlier = prepare(problem, designs), fitted.solution
    values = np.exp(earlier.rho) / slackening
    fixed = {
        placed.label: value for placed, value in zip(earlier.layout.penalised, values, strict=True)
    }
    rho = np.zeros(len(stage.passes.layout.penalised))
    return fit_stage(replace(stage, exact=False), rho, Tuning("reml", 1.0, fixed, 1.0, 0)).residuals


def trace_criterion(fitted: Fit, tuning: Tuning, block: int) -> Floats:
    """Return values of one smoothing parameter, and the criterion at each with the others held."""
    solution, search = fitted.solution, fitted.search
    direct = ON_ROWS.get(tuning.method, DirectSearch)(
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
    shortcut = ON_QUADRATIC.get(tuning.method) is REML and not random
    return tuning.method in ON_ROWS or not (problem.family.quadratic or shortcut)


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


def _start(problem: Problem, tuning: Tuning) -> tuple[Stage, Floats]:
    designs = starting_designs(problem, tuning.basis)
    if tuning.basis and sum(design.size for design in designs) > _COSTLY:
        # A design this large is slow to tune, and its search does not scan for other minima.
        usual = replace(tuning, basis=None, method="reml")
        near = _fit_and_grow(*_start(problem, usual), usual, False)[0].solution
        return prepare(problem, designs, conditioned=bool(near.layout.conditioners)), near.rho
    stage = prepare(problem, designs, centre=_piloted(problem, designs, tuning))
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
        stage = prepare(pilot, designs)
        solution = _rough_fit(stage, starting_rho(stage.passes.layout, stage.quadratic), tuning)
        return solution.layout.restore(solution.coefficients)
    return None


def _rough_fit(stage: Stage, rho: Floats, tuning: Tuning) -> Solution:
    search = search_of(stage, replace(tuning, method="reml"))
    return sketch(stage.passes, search, first_point(search, stage.quadratic, rho))


def _fit_and_grow(stage: Stage, rho: Floats, tuning: Tuning, direct: bool) -> tuple[Fit, Stage]:
    """Fit, and enlarge the designs for as long as the fit asks for it."""
    problem, baseline = stage.passes.problem, stage.quadratic.deviance
    earlier = None
    while True:
        result, stage = _fit_stably(stage, rho, tuning, direct)
        if _is_lost_to_rounding(result, baseline):
            result, stage = earlier or (replace(result, status=Status.EXHAUSTED), stage)
            break
        earlier = result, stage
        solution, residuals = result.solution, result.residuals
        if result.status is not Status.CONVERGED or _is_saturated(result, baseline):
            break
        dispersion = result.search.criterion.dispersion(solution)
        growth = grow(solution, residuals.spectra, dispersion, problem)
        result, rho = replace(result, stunted=growth.stunted), solution.rho
        if growth.designs == solution.layout.designs:
            break
        stage = prepare(problem, growth.designs, stage.passes, residuals.functions)
    return result, replace(stage, quadratic=result.solution.quadratic)


def _fit_stably(stage: Stage, rho: Floats, tuning: Tuning, direct: bool) -> tuple[Fit, Stage]:
    """Fit, and again on conditioned designs if a slight penalty has let rounding in."""
    passes, functions = stage.passes, None
    if not (passes.layout.conditioners or stage.exact):
        with suppress(SSANOVAError):  # a factorisation failed
            result = fit_stage(stage, rho, tuning, direct)
            unbounded = result.status in (Status.SEPARATED, Status.DIVERGED)
            if unbounded or not needs_conditioning(result.solution):
                return result, stage
            functions = result.residuals.functions
        stage = prepare(passes.problem, passes.layout.designs, passes, functions, conditioned=True)
    return fit_stage(stage, rho, tuning, direct), stage


def _is_lost_to_rounding(result: Fit, baseline: float) -> bool:
    """Tell whether the penalty is so slight that the cross-products no longer describe the rows."""
    solution, found = result.solution, result.residuals.deviance
    mistaken = result.problem.family.quadratic and found > 2 * solution.deviance + 1e-9 * baseline
    return bool(result.status is Status.CONVERGED and (solution.edf < -0.5 or mistaken))


def _grow_early(stage: Stage, rho: Floats, tuning: Tuning) -> tuple[Stage, Floats]:
    """Size the design from a rough fit, which saves converging on one that is too small."""
    passes, solution = stage.passes, _rough_fit(stage, rho, tuning)
    designs = grow(solution, {}, 1.0, passes.problem).designs
    if designs == passes.layout.designs:
        return replace(stage, quadratic=solution.quadratic), solution.rho
    functions = None if passes.problem.family.quadratic else passes.functions(solution.coefficients)
    return prepare(passes.problem, designs, passes, functions), solution.rho


def _is_saturated(result: Fit, baseline: float) -> bool:
    """Tell whether the data are so free of noise that they would ask for features without end."""
    solution, search = result.solution, result.search
    ample = solution.layout.size > max(search.criterion.observations, 200)
    noise_free = result.exact or 0 <= result.residuals.deviance < _NOISE_FREE * baseline
    return noise_free or (ample and search.is_restrained(solution))
