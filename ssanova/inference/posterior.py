"""The normal approximation to the posterior of the coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.design.specification import Specification
from ssanova.fitting.fit import Fit
from ssanova.fitting.layout import Layout, LevelLayout
from ssanova.fitting.omitted import omitted_variance
from ssanova.inference.sandwich import Sandwich, symmetric_root
from ssanova.inference.uncertainty import cautious_rho, smoothing_uncertainty, with_wider_variances
from ssanova.kernels import Marginal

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
    own : slice
        If levels were eliminated, the columns of the root for which each level has normals of its
        own. They are held side by side, so the root is right as it is within any one level.
    """

    layout: Layout
    specifications: tuple[Specification, ...]
    coefficients: Floats
    root: Floats
    df: float
    own: slice

    @property
    def marginals(self) -> list[Marginal]:
        """The spaces of all the functions."""
        return [marginal for each in self.specifications for marginal in each.marginals]


def build_posterior(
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
    solution = fit.solution
    wider = (
        with_wider_variances(solution, fit.search) if unconditional and not sandwich else solution
    )
    root, own = wider.factorisation.root, wider.factorisation.own
    if sandwich:
        prior = scale * root.T @ (solution.penalty[:, None] * root)
        roots = [root @ symmetric_root(sandwich.meat + prior)]
    else:
        roots = [np.sqrt(scale) * root]
    if unconditional and fit.search.bounds.movable.any():
        roots.append(smoothing_uncertainty(solution, fit.search))
    roots.append(_diagonal_root(scale * omitted_variance(solution)))
    layout, root = solution.layout, _placed(fit, np.hstack([np.sqrt(scale) * own, *roots]))
    coefficients = layout.restore(solution.coefficients)
    if fit.refined:
        layout, coefficients, variances, _ = fit.refined
        root = np.hstack([root, _diagonal_root(scale * variances)])
    return Posterior(
        layout, fit.problem.specifications, coefficients, root, df, slice(0, own.shape[1])
    )


def _placed(fit: Fit, working: Floats) -> Floats:
    """Map a root from the solution's working coefficients to those of the posterior."""
    root = fit.solution.layout.restore(working)
    return np.insert(root, fit.refined.places, 0, axis=0) if fit.refined else root


def build_prior(posterior: Posterior, variances: Mapping[str, float]) -> Posterior:
    """Return the prior, given each block's variance; the flat free part keeps its estimate."""
    layout = posterior.layout
    diagonal = layout.membership @ np.array([variances[p.label] for p in layout.penalised])
    mean, own = posterior.coefficients * (diagonal == 0), posterior.root[:, :0]
    if isinstance(layout, LevelLayout):
        width, dense = layout.slots.shape[1], np.zeros(layout.size, dtype=bool)
        dense[layout.kept] = True
        own = np.sqrt(diagonal * ~dense)[:, None] * np.eye(width)[layout.slot_of % width]
        diagonal = diagonal * dense
    root = np.hstack([own, _diagonal_root(diagonal)])
    return replace(posterior, coefficients=mean, root=root, df=np.inf)


def _diagonal_root(variances: Floats) -> Floats:
    used = np.flatnonzero(variances)
    root = np.zeros((len(variances), len(used)))
    root[used, np.arange(len(used))] = np.sqrt(variances[used])
    return root


def band_allowance(fit: Fit, scale: float) -> Floats:
    """Return a root of the variance that simultaneous bands add, to allow for oversmoothing.

    A band must hold the curve where its bias is worst. It takes the variance that the fit would
    have with each smoothing parameter at the low end of its plausible range.
    """
    solution = fit.solution
    rougher = fit.search.at(solution.quadratic, cautious_rho(solution, fit.search, _CAUTION))
    wide = (rougher.solution if rougher else solution).factorisation.root
    kept = solution.layout.kept
    share = solve_triangular(wide[kept], solution.factorisation.root[kept])
    return _placed(
        fit, np.sqrt(scale) * wide @ symmetric_root(np.eye(len(share)) - share @ share.T)
    )
