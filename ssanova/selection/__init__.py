"""Models that select their terms."""

from ssanova.selection.cosso import COSSO
from ssanova.selection.linear import Garrote, Lasso
from ssanova.selection.patterns import PatternSearch
from ssanova.selection.pursuit import BasisPursuit

__all__ = ["COSSO", "BasisPursuit", "Garrote", "Lasso", "PatternSearch"]
