"""The variance components of random effects."""

from dataclasses import replace

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.criteria import REML
from ssanova.fitting.fit import Fit
from ssanova.fitting.laplace import Laplace
from ssanova.fitting.layout import Placed
from ssanova.fitting.passes import Passes

RESIDUAL = "Residual"
_VANISHED = 0.02  # edf, below which a variance is on the boundary and has no interval


def variance_components(fit: Fit, scale: float, known: bool) -> dict[str, tuple[float, float]]:
    """Return each random subspace's variance, and the standard error of its log.

    A block's variance is the dispersion over its smoothing parameter. Unless it is `known`, the
    dispersion moves with those parameters, and is listed too.
    """
    solution, layout = fit.solution, fit.solution.layout
    random = [(k, layout.penalised[k]) for k in np.flatnonzero(layout.random_blocks)]
    if not random:
        return {}
    reml = REML.like(fit.search.criterion)
    active = fit.search.bounds.movable & (solution.block_edf > _VANISHED)
    if fit.problem.family.quadratic:
        hessian = reml.slopes(solution).hessian
    else:
        laplace = Laplace(Passes(fit.problem, layout), replace(fit.search, criterion=reml), 0)
        hessian = laplace.hessian(solution, active & layout.random_blocks)
    covariance = 2 * np.linalg.pinv(hessian[active][:, active], hermitian=True)
    drift, floor = np.zeros(len(active)), 0.0
    if not known:
        drift = solution.penalised_deviance_slopes().gradient / solution.penalised_deviance
        floor = 2 / (reml.observations - reml.free)

    def error(gradient: Floats) -> float:
        variance = gradient[active] @ covariance @ gradient[active] + floor
        return float(np.sqrt(variance)) if variance > 0 else np.nan

    found = {
        placed.label: (
            scale * np.exp(-solution.rho[k]) * _unit(fit, placed),
            error(drift - np.eye(len(active))[k]) if active[k] else np.nan,
        )
        for k, placed in random
    }
    return found | (
        {RESIDUAL: (scale, error(drift))} if not known and fit.problem.family.quadratic else {}
    )


def _unit(fit: Fit, placed: Placed) -> float:
    """Convert a coefficient's variance to that of a slope per unit, or of a curve at a row."""
    block, unit = placed.block, 1.0
    term = fit.solution.layout.designs[placed.function].term_of(block.term)
    squares = np.ones(len(block.variances))
    for marginal, basis, part, index in zip(
        block.term.marginals, term.bases, block.subspace.parts, block.index, strict=True
    ):
        if marginal.random:
            unit /= part.dimension
        elif part.name == "linear" and part.dimension == 1 and hasattr(basis, "span"):
            unit /= float(np.squeeze(basis.span)) ** 2
        else:
            squares *= basis.variances[index]
    return unit * float(squares.sum())
