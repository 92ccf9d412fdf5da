"""Smoothing spline ANOVA: exact without tuning, and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
from ssanova.report.estimate import Estimate
from ssanova.report.summary import Summary

if TYPE_CHECKING:
    from ssanova.dissimilarity import RKE, row_kernel
    from ssanova.loading import load
    from ssanova.many import ManyResults, fit_many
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

# These are imported when first used, which a script that only fits a spline is spared.
_LATER = {
    "dissimilarity": ("RKE", "row_kernel"),
    "loading": ("load",),
    "many": ("ManyResults", "fit_many"),
    "selection": ("COSSO", "BasisPursuit", "Garrote", "Lasso", "PatternSearch"),
    "svm": ("L1SVM", "SVM", "GradientLearning", "StructuredSVM", "gram"),
}


def __getattr__(name: str) -> Any:
    for module in (module for module, names in _LATER.items() if name in names):
        return getattr(import_module(f"ssanova.{module}"), name)
    raise AttributeError(f"module 'ssanova' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
