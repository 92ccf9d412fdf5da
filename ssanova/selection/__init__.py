"""Models that select their terms."""

from ssanova.selection.cosso import COSSO
from ssanova.selection.linear import Garrote, Lasso
from ssanova.selection.patterns import PatternSearch
from ssanova.selection.pursuit import BasisPursuit
from ssanova.selection.results import LinearResults, PatternResults, TermResults

TermResults.saved_by(COSSO)
TermResults.saved_by(BasisPursuit)
LinearResults.saved_by(Lasso)
LinearResults.saved_by(Garrote)
PatternResults.saved_by(PatternSearch)

__all__ = ["COSSO", "BasisPursuit", "Garrote", "Lasso", "PatternSearch"]
