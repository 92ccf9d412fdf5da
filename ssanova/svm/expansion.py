"""Fitted functions that are sums of a kernel's sections at some of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.design.variables import Encoded
from ssanova.fitting.margin.machine import Solution
from ssanova.kernels import Marginal
from ssanova.models.model import Model
from ssanova.svm.kernel import FormulaKernel

_BLOCK_NUMBERS = 1 << 21


@archived
@dataclass(frozen=True, eq=False)
class Expansion:
    """One function for each class.

    Attributes
    ----------
    anchors : dict
        The encoded variables of the rows that have coefficients.
    coefficients : ndarray of shape (classes, anchors)
    """

    kernel: FormulaKernel
    anchors: Encoded
    coefficients: Floats
    intercepts: Floats

    @classmethod
    def of(cls, kernel: FormulaKernel, solution: Solution, model: Model) -> Expansion:
        """Keep the rows that a solution uses. Their order tells nothing of the table's."""
        rows = np.flatnonzero(solution.coefficients.any(axis=0))
        anchors = {name: model._problem.encoded[name][..., rows] for name in kernel.variables}
        return cls(kernel, anchors, solution.coefficients[:, rows], solution.intercepts)

    @property
    def marginals(self) -> list[Marginal]:
        """The spaces that the kernel is made of."""
        return list(dict.fromkeys(m for each in self.kernel.terms for m in each.term.marginals))

    @cached_property
    def _points(self) -> list[Floats]:
        return self.kernel.points(self.anchors, self.coefficients.shape[1])

    def _blocks(self, encoded: Encoded, count: int) -> Iterator[tuple[list[Floats], Floats]]:
        width = self.coefficients.shape[1] + sum(each.shape[1] for each in self._points)
        for start in range(0, count, step := max(_BLOCK_NUMBERS // width, 256)):
            block = {name: values[..., start : start + step] for name, values in encoded.items()}
            points = self.kernel.points(block, min(step, count - start))
            yield points, self.kernel.matrix(points, self._points)

    def decisions(self, encoded: Encoded, count: int) -> Floats:
        """Return each class's function at each row."""
        if not self.coefficients.size:
            return self.intercepts[:, None].repeat(count, axis=1)
        values = [self.coefficients @ sections.T for _, sections in self._blocks(encoded, count)]
        return np.hstack([self.coefficients[:, :0], *values]) + self.intercepts[:, None]

    def remoteness(self, encoded: Encoded, count: int, own: bool = False) -> Floats:
        """Return each row's squared distance under the kernel from the nearest anchor.

        If they are the model's `own` rows, one anchor at a distance of 0 is passed over.
        """
        if self.coefficients.shape[1] < 2:
            return np.zeros(count)
        norms = self.kernel.diagonal(self._points)
        nearest = [np.zeros(0)]
        for points, sections in self._blocks(encoded, count):
            squares = self.kernel.diagonal(points)[:, None] + norms - 2 * sections
            first, second = np.partition(squares, 1, axis=1)[:, :2].T
            nearest.append(np.where(own & (first <= 1e-12 * norms.max()), second, first))
        return np.concatenate(nearest)
