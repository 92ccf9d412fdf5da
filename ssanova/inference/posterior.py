"""The normal approximation to the posterior of the coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.design.specification import Specification
from ssanova.fitting.engine import Fit
from ssanova.fitting.layout import Layout
from ssanova.fitting.problem import Problem
from ssanova.inference.sandwich import Sandwich, symmetric_root
from ssanova.inference.uncertainty import cautious_rho, smoothing_uncertainty

_CAUTION = 0.1


@archived
@dataclass(frozen=True, eq=False)
class Posterior:
    """Coefficients distributed as ``coefficients + root @ z``, for standard normal z.

    A root keeps twice the digits of a covariance matrix when terms are nearly collinear.

    Attributes
    ----------
    df : float
        The degrees of freedom of the dispersion; infinite if it is known.
    """

    layout: Layout
    specifications: tuple[Specification, ...]
    coefficients: Floats
    root: Floats
    df: float


def build_posterior(
    problem: Problem,
    fit: Fit,
    scale: float,
    df: float,
    unconditional: bool,
    sandwich: Sandwich | None,
) -> Posterior:
    """Return the posterior, widened if `unconditional` for the tuning's own uncertainty.

    Its variance is a part from the noise and a part from the prior, which allows for bias. A
    `sandwich` replaces the first.
    """
    solution, root = fit.solution, fit.solution.factorisation.root
    if sandwich:
        root = root @ symmetric_root(
            sandwich.meat + scale * root.T @ (solution.penalty[:, None] * root)
        )
    else:
        root = np.sqrt(scale) * root
    if unconditional and fit.search.bounds.movable.any():
        root = np.hstack([root, smoothing_uncertainty(solution, fit.search)])
    restore = solution.layout.restore
    return Posterior(
        solution.layout,
        problem.specifications,
        restore(solution.coefficients),
        restore(root),
        df,
    )


def band_allowance(fit: Fit, scale: float) -> Floats:
    """Return a root of the variance that simultaneous bands add, to allow for oversmoothing.

    A band must hold the curve where its bias is worst. It takes the variance that the fit would
    have with each smoothing parameter at the low end of its plausible range.
    """
    solution = fit.solution
    rougher = fit.search.at(solution.quadratic, cautious_rho(solution, fit.search, _CAUTION))
    wide = (rougher.solution if rougher else solution).factorisation.root
    share = solve_triangular(wide, solution.factorisation.root)
    return solution.layout.restore(
        np.sqrt(scale) * wide @ symmetric_root(np.eye(len(wide)) - share @ share.T)
    )
