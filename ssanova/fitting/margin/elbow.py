"""The whole path of the two-class machine (Hastie, Rosset, Tibshirani and Zhu 2004).

With t twice the penalty, ``t f = a0 + K (y a)``, and a and a0 are linear in t for as long as the
same rows are on the elbow of the hinge, where y f = 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.fitting.margin.hinge import HingeMachine

_RIDGE = 1e-11  # of the diagonal, so that repeated or collinear rows can share the elbow


class Breakpoint(NamedTuple):
    """A penalty at which the elbow changes, and there a0 and the a of the `elbow` before it."""

    penalty: float
    offset: float
    elbow: Indices
    values: Floats


class ElbowPath:
    """Follows the solution from a penalty above which a is constant.

    Attributes
    ----------
    dual : ndarray
        The current a.
    """

    def __init__(self, gram: Floats, costs: Floats) -> None:
        self._gram, self._upper = gram, costs.sum(axis=0)
        self.signs = np.where(costs[0] > 0, 1.0, -1.0)
        self._ridge = _RIDGE * gram.diagonal().max()
        self._t = float(4 * self._upper.sum() * gram.diagonal().max())
        machine = HingeMachine(costs)
        start = machine.solve(gram, self._t / 2)
        self.dual, self._offset = machine.dual.sum(axis=0), self._t * start.intercepts[1]
        self._margins = self._t * self.signs * start.decisions[1] + self._ridge * self.dual
        self._on = (self.dual > 0) & (self.dual < self._upper)

    @property
    def margins(self) -> Floats:
        """The current y f."""
        return self._margins / self._t

    def follow(self, least: float) -> Iterator[Breakpoint]:
        """Yield each breakpoint down to the `least` penalty; the first has every row's a."""
        yield Breakpoint(self._t / 2, self._offset, np.arange(len(self.dual)), self.dual.copy())
        for _ in range(50 * len(self.dual) + 100):
            if self._t <= 2 * least:
                return
            elbow = np.flatnonzero(self._on)
            self._along(elbow, 2 * least) if len(elbow) else self._across(2 * least)
            yield Breakpoint(self._t / 2, self._offset, elbow, self.dual[elbow])

    def _along(self, elbow: Indices, least: float) -> None:
        """Lower t until a row leaves the elbow or reaches it."""
        signs, system = self.signs[elbow], np.zeros((len(elbow) + 1, len(elbow) + 1))
        sections = self._gram[elbow]
        system[0, 1:] = system[1:, 0] = 1
        system[1:, 1:] = sections[:, elbow] + self._ridge * np.eye(len(elbow))
        # Aiming at the margins as they are keeps their rounding errors in proportion.
        pace = np.linalg.solve(system, np.append(0, signs * self.margins[elbow]))
        rates = signs * pace[1:]
        drift = self.signs * (pace[0] + pace[1:] @ sections)
        drift[elbow] += self._ridge * rates
        closing = np.where(self.dual > 0, 1 - drift, drift - 1)
        gaps = np.where(self.dual > 0, self._t - self._margins, self._margins - self._t)
        closing[self._upper == 0] = 0
        closing[elbow] = np.abs(rates) / self._upper.sum() * self._t
        room = np.where(rates > 0, self.dual[elbow], self._upper[elbow] - self.dual[elbow])
        gaps[elbow] = room / self._upper.sum() * self._t
        times = np.where(closing > 1e-9, gaps.clip(0) / closing.clip(1e-9), np.inf)
        row = times.argmin()
        fall = min(times[row], self._t - least)
        self.dual[elbow] = (self.dual[elbow] - fall * rates).clip(0, self._upper[elbow])
        self._offset -= fall * pace[0]
        self._margins -= fall * drift
        self._t = self._t - fall if fall == times[row] else least
        if fall == times[row]:
            if self._on[row]:
                self.dual[row] = self._upper[row] * (rates[elbow.searchsorted(row)] < 0)
            self._on[row] = not self._on[row]

    def _across(self, least: float) -> None:
        """With no row on the elbow, a stays as it is until a row of each class reaches it."""
        inside = np.where(self.dual > 0, self._margins, -np.inf)
        rows = [np.where(self.signs == sign, inside, -np.inf).argmax() for sign in (1, -1)]
        meeting = min(inside[rows].mean(), self._t)
        shift = (inside[rows[1]] - inside[rows[0]]) / 2
        self._on[rows] = True
        self._offset += shift
        self._margins += shift * self.signs
        self._t = max(meeting, 1e-3 * least)
