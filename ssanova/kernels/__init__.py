"""Kernels, and the marginal function spaces that formulas name, one class each."""

from ssanova.kernels.base import Covariate, Marginal, find_marginal, keywords
from ssanova.kernels.basis import Basis, Local, Part
from ssanova.kernels.categorical import Contrasts, RandomEffect, Shrunken
from ssanova.kernels.custom import CustomSpace
from ssanova.kernels.functions import Function, Kernel, Polynomial
from ssanova.kernels.linear import Linear
from ssanova.kernels.named import ThinPlate
from ssanova.kernels.radial import Gaussian, Matern, Sphere
from ssanova.kernels.spanned import SectionSpace
from ssanova.kernels.spline import Spline

__all__ = [
    "Basis",
    "Contrasts",
    "Covariate",
    "CustomSpace",
    "Function",
    "Gaussian",
    "Kernel",
    "Linear",
    "Local",
    "Marginal",
    "Matern",
    "Part",
    "Polynomial",
    "RandomEffect",
    "SectionSpace",
    "Shrunken",
    "Sphere",
    "Spline",
    "ThinPlate",
    "find_marginal",
    "keywords",
]
