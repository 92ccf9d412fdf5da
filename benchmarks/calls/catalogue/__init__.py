"""Every public call. `scope.py` and `serve.R` define the names that their code uses."""

from benchmarks.calls.catalogue import classification, fits, results, selection

GROUPS = [*fits.GROUPS, *results.GROUPS, *selection.GROUPS, *classification.GROUPS]
