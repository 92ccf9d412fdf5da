"""Support vector machines, and other classifiers by a margin."""

from ssanova.svm.gradients import GradientLearning
from ssanova.svm.machine import SVM
from ssanova.svm.matrices import gram
from ssanova.svm.sparse import L1SVM
from ssanova.svm.structured import StructuredSVM

__all__ = ["L1SVM", "SVM", "GradientLearning", "StructuredSVM", "gram"]
