"""One stage of a fit: the first pass over a layout, and the tuned solution on it."""

from dataclasses import dataclass

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.design import Design
from ssanova.errors import SSANOVAError
from ssanova.fitting import crossvalidation
from ssanova.fitting.conditioning import condition, fragile_designs, too_few_rows
from ssanova.fitting.criteria import GCV, REML, Criterion, UnbiasedRisk
from ssanova.fitting.direct import DirectSearch
from ssanova.fitting.factorisation import Factorisation
from ssanova.fitting.fit import Fit
from ssanova.fitting.laplace import Laplace
from ssanova.fitting.layout import lay_out
from ssanova.fitting.newton import Outcome, minimise
from ssanova.fitting.passes import Passes
from ssanova.fitting.problem import ByRow, Problem, Tuning
from ssanova.fitting.quadratic import Quadratic
from ssanova.fitting.residuals import examine
from ssanova.fitting.search import Point, Search, find_bounds

ON_QUADRATIC: dict[str, type[Criterion]] = {
    "reml": REML,
    "gml": REML,
    "gcv": GCV,
    "ubr": UnbiasedRisk,
}
ON_ROWS: dict[str, type[DirectSearch]] = {
    "loo": crossvalidation.LeaveOneOut,
    "gacv": crossvalidation.GACV,
    "rangacv": crossvalidation.RandomizedGACV,
    "rangcv": crossvalidation.RandomizedGCV,
}
METHODS = (*ON_QUADRATIC, *ON_ROWS)

TOLERANCE = 1e-3


@dataclass
class Stage:
    """One layout, with the quadratic from which its fit starts."""

    passes: Passes
    quadratic: Quadratic
    exact: bool = False


def prepare(
    problem: Problem,
    designs: list[Design],
    earlier: Passes | None = None,
    functions: ByRow = None,
    centre: Floats | None = None,
    conditioned: bool = False,
) -> Stage:
    """Make the first pass over new designs, at the functions that the earlier ones gave.

    The designs are `conditioned` on request, if the earlier ones were, or if they prove fragile.
    """
    around = None if problem.family.quadratic else functions
    fragile = [design for design in dict.fromkeys(designs) if design.kept.size > 1]
    if not (conditioned or (earlier and earlier.layout.conditioners)):
        passes = Passes(problem, lay_out(problem.family, designs), earlier)
        quadratic = passes.quadratic(passes.start if centre is None else centre, around)
        fragile, earlier = fragile_designs(passes.layout, quadratic), passes
    if fragile:
        conditioners = {design: condition(design.kept, problem) for design in fragile}
        passes = Passes(problem, lay_out(problem.family, designs, conditioners), earlier)
        quadratic = passes.quadratic(passes.start, around)
    if problem.observations <= passes.layout.free_count and problem.family.has_scale:
        raise too_few_rows(problem.observations, passes.layout.free_count)
    return (
        _remove_trend(passes, quadratic) if problem.family.quadratic else Stage(passes, quadratic)
    )


def _remove_trend(passes: Passes, quadratic: Quadratic) -> Stage:
    """Re-centre at the unpenalised fit while that leaves too little to be seen in the sums."""
    free, y = passes.layout.free, passes.problem.y
    if not free.any():
        return Stage(passes, quadratic)
    dense = passes.layout.dense.free
    factorisation = Factorisation(quadratic.information[dense][:, dense], np.zeros(free.sum()))
    for _ in range(3):
        step = np.zeros(len(free))
        step[free] = factorisation.solve(quadratic.score[free])
        if quadratic.deviance - step @ quadratic.score > 1e-3 * quadratic.deviance:
            break
        quadratic = passes.quadratic(quadratic.centre + step)
    rounding = 4 * np.finfo(float).eps * max(y.max(), -y.min())
    return Stage(passes, quadratic, quadratic.deviance <= rounding**2 * quadratic.totals.sum())


def search_of(stage: Stage, tuning: Tuning) -> Search:
    """Return the search on the method's criterion or, if that needs the rows, on a similar one."""
    layout, problem = stage.passes.layout, stage.passes.problem
    similar = GCV if tuning.scale is None or tuning.method == "rangcv" else UnbiasedRisk
    kind = ON_QUADRATIC.get(tuning.method, similar)
    criterion = kind(
        problem.observations,
        layout.free_count,
        tuning.df_cost,
        tuning.scale,
        problem.log_determinant,
    )
    return Search(layout, criterion, find_bounds(layout, stage.quadratic, tuning.fixed))


def fit_stage(stage: Stage, rho: Floats, tuning: Tuning, direct: bool = False) -> Fit:
    """Tune from `rho`: on one quadratic at a time or, if `direct`, by refitting at each trial."""
    passes, search = stage.passes, search_of(stage, tuning)
    if stage.exact:
        search = search.within(rho := search.bounds.upper, 0)
    start = first_point(search, stage.quadratic, rho)
    if direct:
        usual = Laplace if isinstance(search.criterion, REML) else DirectSearch
        validation = ON_ROWS.get(tuning.method, usual)(passes, search, tuning.seed)
        outcome: Outcome = validation.minimise(start)
        criterion, passes = validation.reported(outcome.point), validation.passes
    else:
        outcome = minimise(passes, search, start, TOLERANCE)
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


def first_point(search: Search, quadratic: Quadratic, rho: Floats) -> Point:
    """Solve at `rho`, or with more smoothing if rounding prevents that."""
    for smoother in (0, 5, 15, np.inf):
        if point := search.at(quadratic, search.bounds.clip(rho + smoother)):
            return point
    raise SSANOVAError(
        "The model cannot be solved in double precision. If you fixed smoothing parameters, "
        "they are too small for these data."
    )
