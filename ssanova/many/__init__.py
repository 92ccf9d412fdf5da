"""One formula, fitted to many responses or to many groups."""

from ssanova.many.fit import fit_many
from ssanova.many.results import ManyResults

__all__ = ["ManyResults", "fit_many"]
