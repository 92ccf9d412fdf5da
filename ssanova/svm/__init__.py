"""Support vector machines, and other classifiers by a margin."""

from ssanova.models.storage import register
from ssanova.svm.gradients import GradientLearning
from ssanova.svm.gram import gram
from ssanova.svm.machine import SVM
from ssanova.svm.ranking import RankedResults
from ssanova.svm.results import SVMResults
from ssanova.svm.sparse import L1SVM, L1SVMResults
from ssanova.svm.structured import StructuredSVM

register(SVM, SVMResults)
register(StructuredSVM, RankedResults)
register(GradientLearning, RankedResults)
register(L1SVM, L1SVMResults)

__all__ = ["L1SVM", "SVM", "GradientLearning", "StructuredSVM", "gram"]
