"""Unordered classes."""

from copy import copy
from typing import Any

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.design.variables import Columns
from ssanova.errors import DataError, unknown
from ssanova.families.base import Derivatives, Family, Function, Response
from ssanova.families.outcomes import Outcomes, draw_categories
from ssanova.families.quantities import Quantity
from ssanova.families.responses import encode_classes, single_response
from ssanova.frame.coding import Labels
from ssanova.frame.columns import label_text


class Classes(Family):
    """One column of class labels, whose mean is the probability of each class."""

    bounded = True
    labelled = True

    response: str
    classes: Labels

    @property
    def formulas(self) -> tuple[str, ...]:
        return ("1",)

    def _counts(self, y: Array, weights: Floats) -> Floats:
        return np.bincount(y, weights, len(self.classes.levels)).astype(float)

    def observed(self, y: Array) -> Floats:
        return (y == np.arange(len(self.classes.levels))[:, None]).astype(float)

    def variance(self, eta: Floats) -> Floats:
        probabilities = self.quantities()["mean"].at(eta)
        return probabilities * (1 - probabilities)

    def draw(self, rng: np.random.Generator, eta: Floats, precision: Floats, scale: float) -> Array:
        return draw_categories(rng, self.quantities()["mean"].at(eta))

    def sorting_keys(self, y: Array) -> Array:
        return self.classes.alphabetical[y]

    def decode(self, y: Array, precision: Floats) -> dict[str, Any]:
        return {self.response: self.classes.decode(y)}

    def describe(self, y: Array, weights: Floats) -> dict[str, str]:
        counts = zip(self.classes.texts, self._counts(y, weights), strict=True)
        return {f"{self.response} = {text}": f"{count:,.10g}" for text, count in counts}


class Multinomial(Classes):
    """Classes with probabilities proportional to ``exp(f_j)``, each f_j with its own smoothing.

    Parameters
    ----------
    base : label, optional
        Makes this class's function zero, so that the others are log odds against it (Lin 1998).
        By default every class has a function (Zhu and Hastie 2005), whose unpenalised parts sum
        to zero, and the fit does not depend on the labels or their order.
    """

    name = "multinomial"
    canonical = True

    def __init__(self, base: Any = None) -> None:
        self.base = None if base is None else label_text(base)
        self.symmetric = base is None
        self.compared = "mean" if base is None else "linear"
        self.units = "log relative probability" if base is None else f"log odds against {self.base}"

    def bind(self, responses: Columns, columns: Columns) -> Response:
        bound = copy(self)
        bound.response, values = single_response(self.name, responses)
        y, bound.classes = encode_classes(bound.response, values)
        if self.base is not None and self.base not in bound.classes.texts:
            raise DataError(unknown("base class", self.base, bound.classes.texts))
        return Response(bound, y)

    @property
    def functions(self) -> tuple[Function, ...]:
        return tuple(Function(text) for text in self.classes.texts if text != self.base)

    @property
    def _outcomes(self) -> Outcomes:
        texts = self.classes.texts
        return Outcomes(np.eye(len(texts))[:, [text != self.base for text in texts]])

    def start(self, y: Array, weights: Floats) -> Floats:
        logs = np.log(self._counts(y, weights))
        centre = logs.mean() if self.base is None else logs[self.classes.texts.index(self.base)]
        return (logs - centre) @ self._outcomes.table

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        found, probabilities = self._outcomes.derivatives(y, eta)
        wrong = (probabilities > 0.5) != (y == np.arange(len(probabilities))[:, None])
        return found._replace(mistakes=np.count_nonzero(wrong, axis=1))

    def divergence(self, target: Floats, eta: Floats) -> Derivatives:
        return self._outcomes.divergence(target, eta)

    def statistic(self, y: Array, eta: Floats) -> Floats:
        return self._outcomes.table.T.take(y, axis=1)

    def quantities(self) -> dict[str, Quantity]:
        texts = tuple(self.classes.texts)
        return {
            "mean": self._outcomes.probability(
                f"P({self.response})", texts, np.eye(len(texts), dtype=bool)
            ),
            "linear": Quantity(
                self.units,
                tuple(function.name for function in self.functions),
                ratio="relative risk ratio",
            ),
        }

    @property
    def notes(self) -> list[str]:
        if self.base is not None:
            return [f"Coefficients are log odds against {self.base}."]
        return [
            "No class is the base, so each coefficient sums to zero over the classes; the "
            "difference of two classes' is the log odds of one against the other."
        ]
