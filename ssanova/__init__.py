"""Smoothing spline ANOVA: exact without tuning, and fast."""

from ssanova import datasets, families, kernels
from ssanova.design.regions import Intervals, Polygons
from ssanova.design.subsets import Representers
from ssanova.errors import (
    ConvergenceWarning,
    DataError,
    ExtrapolationWarning,
    FormulaError,
    SeparationWarning,
    SSANOVAError,
    SSANOVAWarning,
)
from ssanova.models.comparison import compare, table
from ssanova.models.correlation import AR1
from ssanova.models.results import SSANOVAResults
from ssanova.models.ssanova import SSANOVA
from ssanova.models.storage import load
from ssanova.report.estimate import Estimate
from ssanova.report.summary import Summary
from ssanova.selection import COSSO, BasisPursuit, Garrote, Lasso, PatternSearch

__version__ = "0.1.0"

__all__ = [
    "AR1",
    "COSSO",
    "SSANOVA",
    "BasisPursuit",
    "ConvergenceWarning",
    "DataError",
    "Estimate",
    "ExtrapolationWarning",
    "FormulaError",
    "Garrote",
    "Intervals",
    "Lasso",
    "PatternSearch",
    "Polygons",
    "Representers",
    "SSANOVAError",
    "SSANOVAResults",
    "SSANOVAWarning",
    "SeparationWarning",
    "Summary",
    "compare",
    "datasets",
    "families",
    "kernels",
    "load",
    "table",
]
