"""Ordered classes, by proportional odds."""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from ssanova.arrays import Array, Floats
from ssanova.design.terms import INTERCEPT
from ssanova.design.variables import Columns
from ssanova.errors import DataError, listing
from ssanova.families.base import Derivatives, Function, Response
from ssanova.families.multinomial import Classes
from ssanova.families.quantities import LOGISTIC, Pick, Quantity, logistic_density
from ssanova.families.responses import encode_classes, single_response
from ssanova.frame.coding import Labels
from ssanova.frame.columns import label_text
from ssanova.frame.text import parse_numbers

_ABOVE = Pick(below=True)  # the log odds of exceeding each cutpoint


class Ordinal(Classes):
    """Ordered classes with ``logit P(y > j) = f(x) - cutpoint_j``.

    The cutpoints take the place of the intercept, and are named like ``mild/severe``.

    Parameters
    ----------
    order : sequence of labels, optional
        The classes from lowest to highest. Numbers and ordered categoricals need none.
    """

    name = "ordinal"
    needs_intercept = True
    compared = "exceedance"
    units = "log odds of a higher class"

    def __init__(self, order: Sequence[Any] | None = None) -> None:
        self.order = None if order is None else [label_text(label) for label in order]

    def bind(self, responses: Columns, columns: Columns) -> Response:
        bound = copy(self)
        bound.response, values = single_response(self.name, responses)
        y, classes = encode_classes(bound.response, values)
        order = np.argsort(self._ranks(bound.response, classes), kind="stable")
        bound.classes = Labels(tuple(classes.levels[position] for position in order), ordered=True)
        return Response(bound, np.argsort(order)[y])

    def _ranks(self, name: str, classes: Labels) -> Any:
        texts = classes.texts
        if self.order is not None:
            if absent := [text for text in texts if text not in self.order]:
                raise DataError(f"The response {name} has {listing(absent)}, which order= lacks.")
            return [self.order.index(text) for text in texts]
        if classes.ordered or classes.levels == (False, True):
            return range(len(texts))
        if np.isnan(numbers := parse_numbers(texts)).any():
            raise DataError(
                f"The order of the response {name}'s labels {listing(texts)} is not known. "
                "Use family=ss.families.Ordinal(order=[...]), or an ordered categorical."
            )
        return numbers

    @property
    def _cuts(self) -> tuple[str, ...]:
        return tuple(f"{low}/{high}" for low, high in pairwise(self.classes.texts))

    @property
    def functions(self) -> tuple[Function, ...]:
        """The fitted function has an intercept, and the first cutpoint is held at zero."""
        return Function(), *(Function(cut, "1") for cut in self._cuts[1:])

    def parameters(self, names: list[str], matrix: Floats) -> tuple[list[str], Floats]:
        intercept = names.index(INTERCEPT)
        later = len(names) - len(self._cuts) + 1
        slopes = [row for row in range(later) if row != intercept]
        cutpoints = np.vstack([0 * matrix[:1], matrix[later:]]) - matrix[intercept]
        return [*(names[row] for row in slopes), *self._cuts], np.vstack(
            [matrix[slopes], cutpoints]
        )

    def start(self, y: Array, weights: Floats) -> Floats:
        counts = self._counts(y, weights)
        cutpoints = logit(counts.cumsum()[:-1] / counts.sum())
        return np.concatenate([-cutpoints[:1], cutpoints[1:] - cutpoints[0]])

    def _bounds(self, y: Array, eta: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the log odds of reaching class y and of exceeding it, and their gradients."""
        logits, jacobian = _ABOVE(eta)
        ends = np.full((1, len(y)), np.inf)
        units = np.arange(len(y))
        logits = np.vstack([ends, logits, -ends])
        gradients = np.pad(jacobian[..., 0].T, ((0, 0), (1, 1)))
        return logits[y, units], logits[y + 1, units], gradients[:, y], gradients[:, y + 1]

    def derivatives(self, y: Array, eta: Floats) -> Derivatives:
        # P = expit(a) - expit(b) = expit(a) expit(-b) (1 - exp(b - a)), in which nothing cancels.
        a, b, along_a, along_b = self._bounds(y, eta)
        with np.errstate(over="ignore"):
            near = 1 / np.expm1(a - b)
        deviance = -2 * (log_expit(a) + log_expit(-b) + np.log(-np.expm1(b - a)))
        score = expit(-a) * along_a - expit(b) * along_b + near * (along_a - along_b)
        parts = (
            (logistic_density(a), along_a),
            (logistic_density(b), along_b),
            (near * (1 + near), along_a - along_b),
        )
        information = np.sum([weight * along * along[:, None] for weight, along in parts], axis=0)
        return Derivatives(
            deviance, score, information, np.count_nonzero(deviance >= 2 * np.log(2))
        )

    def divergence(self, target: Floats, eta: Floats) -> Derivatives:
        parts = []
        for number, share in enumerate(self.quantities()["mean"].at(target)):
            y = np.full(eta.shape[1], number)
            found = self.derivatives(y, eta)
            excess = found.deviance - self.derivatives(y, target).deviance
            parts.append((share * excess, share * found.score, share * found.information))
        return Derivatives(*(np.sum(part, axis=0) for part in zip(*parts, strict=True)))

    def _class_log_odds(self, eta: Floats) -> tuple[Floats, Floats]:
        values, jacobians = [], []
        for number in range(len(self.classes.levels)):
            y = np.full(eta.shape[1], number)
            a, b, along_a, along_b = self._bounds(y, eta)
            found = self.derivatives(y, eta)
            below, beyond = log_expit(-a), log_expit(b)
            log_rest = np.logaddexp(below, beyond)
            of_rest = (
                np.exp(beyond - log_rest) * expit(-b) * along_b
                - np.exp(below - log_rest) * expit(a) * along_a
            )
            values.append(-found.deviance / 2 - log_rest)
            jacobians.append(found.score - of_rest)
        return np.array(values), np.array(jacobians)

    def quantities(self) -> dict[str, Quantity]:
        name, texts = self.response, self.classes.texts
        above = tuple(f"> {text}" for text in texts[:-1])
        return {
            "mean": Quantity(
                f"P({name})", tuple(texts), LOGISTIC, self._class_log_odds, "odds ratio"
            ),
            "linear": Quantity(f"log odds of {name} above a class", above, link=_ABOVE),
            "exceedance": Quantity(
                f"P({name} above a class)", above, LOGISTIC, _ABOVE, "odds ratio"
            ),
        }

    @property
    def notes(self) -> list[str]:
        return [
            "A positive coefficient favours higher classes; a/b is the cutpoint between a and b."
        ]
