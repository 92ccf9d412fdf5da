"""The whole regularisation path of a two-class machine."""

from typing import Any

import numpy as np
import pandas as pd

from ssanova.errors import SSANOVAError, check_positive
from ssanova.fitting.margin.elbow import Breakpoint, ElbowPath
from ssanova.fitting.margin.machine import Solution
from ssanova.svm.expansion import Expansion
from ssanova.svm.tuning import largest_penalty
lazy from ssanova.report.classes import draw_breakpoints
lazy from ssanova.svm.results import SVMResults

MOST_ROWS = 5000
_SPAN = 1e-6  # of the penalties that are followed


class RegularisationPath:
    """The solution at every penalty, which is linear in it between breakpoints.

    Attributes
    ----------
    breakpoints : pandas.DataFrame
        By penalty: the rows on the ``elbow`` of the hinge, the ``support_vectors``, and the mean
        hinge ``loss`` and ``cost`` of the fitted rows.
    """

    def __init__(self, fit: SVMResults) -> None:
        self._fit, problem, costs = fit, fit.model._problem, fit.model._costs()
        if problem.rows > MOST_ROWS:
            raise SSANOVAError(f"The exact path has a limit of {MOST_ROWS:,} rows.")
        gram = fit._expansion.kernel.gram(problem.encoded, problem.rows)
        if not gram.any():
            raise SSANOVAError("The model has no terms, so its penalty changes nothing.")
        self._least = min(_SPAN * largest_penalty(gram, costs), fit.penalty)
        path = ElbowPath(gram, costs)
        upper = costs.sum(axis=0)
        rows = {}
        self._signs, self._points = path.signs, list[Breakpoint]()
        for point in path.follow(self._least):
            self._points.append(point)
            losses = upper @ np.maximum(1 - path.margins, 0), upper @ (path.margins <= 0)
            free = np.count_nonzero((path.dual > 0) & (path.dual < upper))
            rows[point.penalty] = free, np.count_nonzero(path.dual), *losses
        names = ["elbow", "support_vectors", "loss", "cost"]
        self.breakpoints = pd.DataFrame(rows.values(), pd.Index(rows, name="penalty"), names)

    def decision_function(self, new: Any = None, *, penalty: float) -> pd.Series:
        """Return the decision function that the machine has at a penalty."""
        fit, solution = self._fit, self._at(check_positive("penalty", penalty))
        encoded, complete, index = fit._rows(new)
        expansion = Expansion.of(fit._expansion.kernel, solution, fit.model)
        return fit._labelled(fit._decisions(expansion, encoded, complete), index)

    def _at(self, penalty: float) -> Solution:
        first, last = self._points[0], self._points[-1]
        if penalty < last.penalty:
            raise SSANOVAError(f"The path ends at a penalty of {last.penalty:.3g}.")
        dual, above = first.values.copy(), first
        # Above the first breakpoint, the intercept is that of the larger class, or a0 is constant.
        tilt = self._signs[(dual < self._fit.model._costs().sum(axis=0))][:1].sum()
        offset = first.offset + 2 * tilt * (penalty - first.penalty)
        for point in self._points[1:] if penalty < first.penalty else ():
            reached = point.penalty <= penalty
            share = (above.penalty - penalty) / (above.penalty - point.penalty) if reached else 1
            dual[point.elbow] += share * (point.values - dual[point.elbow])
            offset, above = above.offset + share * (point.offset - above.offset), point
            if reached:
                break
        both = np.array([-1, 1]) / (2 * penalty)
        return Solution(penalty, offset * both, np.outer(both, self._signs * dual), both[:0], True)

    def plot(self, ax: Any = None) -> Any:
        """Draw the counts of rows and the losses along the path. Returns the figure."""
        return draw_breakpoints(self.breakpoints, self._fit.penalty, ax)

    def __repr__(self) -> str:
        return repr(self.breakpoints)
