"""The covariance that the coefficients gain from not knowing the smoothing parameters."""

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.criteria import REML
from ssanova.fitting.search import Search
from ssanova.fitting.solution import Solution


def smoothing_uncertainty(solution: Solution, search: Search, scale: float) -> Floats:
    """Return a root of the extra covariance."""
    like, movable = search.criterion, search.bounds.movable
    hessian = REML(like.observations, like.free, 1.0, like.scale).slopes(solution).hessian
    curvatures, axes = np.linalg.eigh(hessian[movable][:, movable] / 2)
    return solution.sensitivity()[:, movable] @ (axes / np.sqrt(np.abs(curvatures) + 0.1))
