"""Marginal function spaces, one class each."""

from ssanova.kernels.base import Basis, Covariate, Local, Marginal, Part, find_marginal, keywords
from ssanova.kernels.categorical import Contrasts, RandomEffect, Shrunken
from ssanova.kernels.cubic import CubicSpline
from ssanova.kernels.linear import Linear

__all__ = [
    "Basis",
    "Contrasts",
    "Covariate",
    "CubicSpline",
    "Linear",
    "Local",
    "Marginal",
    "Part",
    "RandomEffect",
    "Shrunken",
    "find_marginal",
    "keywords",
]
