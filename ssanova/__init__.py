"""Smoothing spline ANOVA: exact without tuning, and fast."""

from ssanova import datasets, families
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
from ssanova.models.results import SSANOVAResults
from ssanova.models.ssanova import SSANOVA
from ssanova.models.storage import load
from ssanova.report.estimate import Estimate
from ssanova.report.summary import Summary

__version__ = "0.1.0"

__all__ = [
    "SSANOVA",
    "ConvergenceWarning",
    "DataError",
    "Estimate",
    "ExtrapolationWarning",
    "FormulaError",
    "SSANOVAError",
    "SSANOVAResults",
    "SSANOVAWarning",
    "SeparationWarning",
    "Summary",
    "compare",
    "datasets",
    "families",
    "load",
    "table",
]
