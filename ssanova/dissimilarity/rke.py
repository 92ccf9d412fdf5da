"""Regularized kernel estimation."""

from typing import Any

import numpy as np
import pandas as pd

from ssanova.dissimilarity.pairs import read_pairs, texts_of
from ssanova.dissimilarity.results import Configuration, RKEResults
from ssanova.dissimilarity.solver import Placement, Solver, largest_penalty
from ssanova.dissimilarity.tuning import dimension_at_gap, tune
from ssanova.errors import ConvergenceWarning, SSANOVAError, check_positive, check_whole, warn
from ssanova.frame.coding import plain_label
from ssanova.frame.stored import NumberTable
from ssanova.keywords import CheckedKeywords
from ssanova.models.options import read_penalty
from ssanova.threads import working


class RKE(CheckedKeywords):
    """Estimate a kernel from noisy or incomplete distances (Lu, Keles, Wright and Wahba 2005).

    It minimises ``sum(|d_ij - (K_ii + K_jj - 2 K_ij)|) + penalty * trace(K)`` over positive
    semidefinite K. So each d_ij is taken to be a **squared** distance.

    Parameters
    ----------
    squared_distances : table or list
        A square table, with NaN for the pairs that were not seen; one half is enough. Or a list or
        table with a row for each pair: two labels, the value, and perhaps a weight.
    dimension : int, optional
        How many coordinates to keep. By default the eigenvalues decide.
    squared : bool
        False if the values are plain distances, which are then squared.

    Examples
    --------
    >>> import ssanova as ss
    >>> sides = [("a", "b", 3), ("b", "c", 4), ("a", "c", 5)]
    >>> fit = ss.RKE(sides, squared=False).fit(penalty=0.1)
    >>> fit.dimension, round(float(fit.predict().loc["a", "c"]), 1)
    (2, 25.0)
    """

    def __init__(
        self, squared_distances: Any, dimension: int | None = None, *, squared: bool = True
    ) -> None:
        self.dimension = None if dimension is None else check_whole("dimension", dimension, 1)
        if not isinstance(squared, bool):
            raise SSANOVAError(f"squared must be True or False, not {squared!r}.")
        self.squared = squared
        self.objects: pd.Index
        self.objects, self._pairs = read_pairs(squared_distances, squared)

    def fit(
        self,
        *,
        penalty: Any = None,
        classes: Any = None,
        tolerance: float = 1e-4,
        seed: int = 0,
        progress: bool | str = "auto",
    ) -> RKEResults:
        """Choose the penalty by leaving out pairs, and solve.

        Parameters
        ----------
        penalty : float or sequence of float, optional
            The penalty to use, or those to choose from.
        classes : Series or mapping, optional
            The classes of some objects. The dimension is then the one at which a support vector
            machine classifies them best; see `RKEResults.classifier`.
        tolerance : float
            The duality gap at which to stop, as a share of the objective.
        seed : int
            Seeds the choice of pairs to leave out.
        progress : "auto" or bool
            As for `SSANOVA.fit`.
        """
        # Folds are solved roughly, so they must not depend on the order of the objects.
        numbers = np.argsort(np.argsort(texts_of(self.objects)))
        given, pairs = read_penalty(penalty), self._pairs.renumbered(numbers)
        tolerance = check_positive("tolerance", tolerance)
        seed = check_whole("seed", seed)
        with working("Fitting", progress):
            if isinstance(given, float):
                tuning, chosen = pd.DataFrame(columns=["criterion", "std_err"]), given
            else:
                tuning, chosen = tune(pairs, given, seed)
            if chosen >= (largest := largest_penalty(pairs)):
                raise SSANOVAError(f"A penalty above {largest:.4g} puts all objects at one point.")
            placement = Solver(pairs).solve(chosen, tolerance)
            placement = placement._replace(coordinates=placement.coordinates[numbers])
            found = self._describe(placement, chosen, tuning, tolerance)
        fit = RKEResults(found)
        return fit if classes is None or self.dimension else fit._tuned_for(classes, seed)

    def _describe(
        self, placement: Placement, chosen: float, tuning: pd.DataFrame, tolerance: float
    ) -> Configuration:
        (coordinates, objective, gap), pairs = placement, self._pairs
        notes = []
        if gap > tolerance:
            notes.append(f"The duality gap is {gap:.2g}, above the tolerance of {tolerance:g}.")
            warn(notes[0], ConvergenceWarning)
        # An axis points the way in which the objects are skewed, whatever their order.
        coordinates = coordinates * np.where((coordinates**3).sum(axis=0) < 0, -1, 1)
        error = float(np.median(np.abs(pairs.values - pairs.squares_in(coordinates))))
        facts = {
            "Objects": pairs.count,
            "Pairs": len(pairs.values),
            "Input": "squared distances" if self.squared else "plain distances",
            "Tuning": "held-out pairs" if len(tuning) else "none",
            "Penalty": chosen,
            "Objective": objective,
            "Duality gap": gap,
            "Median error": error,
        }
        at_gap = dimension_at_gap((coordinates**2).sum(axis=0), 0.1 * pairs.count * error)
        labels = list(map(plain_label, self.objects))
        dimension = self.dimension or at_gap
        table = NumberTable.of(tuning)
        return Configuration(
            labels, coordinates, dimension, at_gap, self.squared, facts, table, notes, not notes
        )

    def __repr__(self) -> str:
        return f"RKE({len(self.objects):,} objects, {len(self._pairs.values):,} pairs)"
