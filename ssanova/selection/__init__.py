"""Models that select their terms."""

from ssanova.models.storage import register
from ssanova.selection.cosso import COSSO
from ssanova.selection.linear import Garrote, Lasso
from ssanova.selection.patterns import PatternSearch
from ssanova.selection.pursuit import BasisPursuit
from ssanova.selection.results import LinearResults, PatternResults, TermResults

register(COSSO, TermResults)
register(BasisPursuit, TermResults)
register(Lasso, LinearResults)
register(Garrote, LinearResults)
register(PatternSearch, PatternResults)

__all__ = ["COSSO", "BasisPursuit", "Garrote", "Lasso", "PatternSearch"]
