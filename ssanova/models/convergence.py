"""Tell the user why a fit did not reach its solution."""

from ssanova.errors import ConvergenceWarning, SeparationWarning, warn
from ssanova.families import Family
from ssanova.fitting.fit import Fit
from ssanova.fitting.newton import Status
from ssanova.fitting.serial import SerialProblem

_FEW_ROWS = 20


def warn_if_unfinished(fit: Fit, family: Family) -> str:
    """Issue at most one warning, and return its text for the summary."""
    category = ConvergenceWarning
    if family.degeneracy and fit.status is not Status.CONVERGED:
        category, message = SeparationWarning, family.degeneracy
    elif fit.status in (Status.SEPARATED, Status.DIVERGED):
        rows = "every row" if fit.status is Status.SEPARATED else "some of the rows"
        category = SeparationWarning
        message = (
            f"Separation by {' and '.join(_culprits(fit))}: an outcome is predicted perfectly "
            f"in {rows}, so no finite estimate exists and no p-value is given. "
            "Remove or simplify the term, or merge its levels."
        )
    elif fit.status is Status.EXHAUSTED:
        message = (
            "The fit did not converge, so no p-value is given. Try fewer terms, the logarithm of a "
            "very skewed covariate, or the default method if you chose another."
        )
    elif (
        isinstance(problem := fit.problem, SerialProblem) and problem.estimated and not problem.rho
    ):
        message = "rho may be negative, but is held at 0 because the times are not evenly spaced."
    elif _interpolates_repeats(fit):
        message = (
            "The fit passes through every row, since freq_weights says that each was observed "
            "again with no error. For means use var_weights, and for a survey sampling_weights."
        )
    elif fit.stunted:
        message = (
            f"{' and '.join(fit.stunted)} reached the limit on the size of a basis, and may be "
            "smoother than the exact spline. If a covariate is very skewed, try s(log(x))."
        )
    else:
        return ""
    warn(message, category)
    return message


def _interpolates_repeats(fit: Fit) -> bool:
    problem, search = fit.problem, fit.search
    repeated = problem.observations > problem.rows > _FEW_ROWS and not search.criterion.scale
    return bool(repeated and search.bounds.movable.any() and fit.solution.edf > 0.95 * problem.rows)


def _culprits(fit: Fit) -> list[str]:
    """Name the terms that vary most along the direction in which the fit runs away."""
    solution, layout = fit.solution, fit.solution.layout
    running = solution.step if fit.status is Status.DIVERGED else solution.coefficients
    running = layout.restore(running)
    sizes: dict[str, float] = {}
    for placed in layout.blocks:
        if placed.block.term.marginals or len(layout.designs[placed.function].terms) == 1:
            size = float(running[placed.columns] ** 2 @ placed.block.variances)
            sizes[placed.term_label] = sizes.get(placed.term_label, 0.0) + size
    return [
        label
        for label, size in sizes.items()
        if size >= (0.3 if layout.symmetric else 0.1) * max(sizes.values())
    ]
