"""Smoothing spline ANOVA: exact without tuning, and fast."""

from ssanova import datasets, families, kernels
from ssanova.design.regions import Intervals, Polygons
from ssanova.design.subsets import Representers
from ssanova.dissimilarity import RKE, row_kernel
from ssanova.errors import (
    ConvergenceWarning,
    DataError,
    ExtrapolationWarning,
    FormulaError,
    SeparationWarning,
    SSANOVAError,
    SSANOVAWarning,
)
from ssanova.many import ManyResults, fit_many
from ssanova.models.comparison import compare, table
from ssanova.models.correlation import AR1
from ssanova.models.results import SSANOVAResults
from ssanova.models.ssanova import SSANOVA
from ssanova.models.storage import load
from ssanova.report.estimate import Estimate
from ssanova.report.summary import Summary
from ssanova.selection import COSSO, BasisPursuit, Garrote, Lasso, PatternSearch
from ssanova.svm import L1SVM, SVM, GradientLearning, StructuredSVM, gram

__version__ = "0.1.0"

__all__ = [
    "AR1",
    "COSSO",
    "L1SVM",
    "RKE",
    "SSANOVA",
    "SVM",
    "BasisPursuit",
    "ConvergenceWarning",
    "DataError",
    "Estimate",
    "ExtrapolationWarning",
    "FormulaError",
    "Garrote",
    "GradientLearning",
    "Intervals",
    "Lasso",
    "ManyResults",
    "PatternSearch",
    "Polygons",
    "Representers",
    "SSANOVAError",
    "SSANOVAResults",
    "SSANOVAWarning",
    "SeparationWarning",
    "StructuredSVM",
    "Summary",
    "compare",
    "datasets",
    "families",
    "fit_many",
    "gram",
    "kernels",
    "load",
    "row_kernel",
    "table",
]
