"""Passes over a stack of responses that share their rows."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.design.coordinates import DenseCoordinates
from ssanova.families import Derivatives
from ssanova.fitting.layout import Layout
from ssanova.fitting.problem import Problem
from ssanova.fitting.quadratic import Quadratic, guarded


@dataclass(frozen=True, eq=False)
class Features:
    """A layout evaluated at the rows of a problem, whose own response plays no part."""

    problem: Problem
    layout: Layout

    @cached_property
    def matrices(self) -> list[Floats]:
        """Each function's features, one in each row."""
        encoded, count = self.problem.encoded, self.problem.rows
        return [DenseCoordinates(d).rows(encoded, count).matrix for d in self.layout.designs]

    @cached_property
    def weights(self) -> Floats:
        """What each row's log-likelihood is multiplied by."""
        return self.problem.precision * self.problem.frequency

    @cached_property
    def products(self) -> dict[tuple[int, int], Floats]:
        """For two functions, each row's weighted products of their features, flattened."""
        pairs = combinations_with_replacement(enumerate(self.matrices), 2)
        return {
            (j, k): np.einsum("i,ai,bi->iab", self.weights, left, right).reshape(left.shape[1], -1)
            for (j, left), (k, right) in pairs
        }

    @cached_property
    def fixed_information(self) -> Floats:
        """The information of a quadratic family."""
        return (self.matrices[0] * self.weights) @ self.matrices[0].T

    def predictors(self, coefficients: Floats) -> Floats:
        """Return the linear predictors, of shape (functions, responses, rows)."""
        eta = np.empty((len(self.matrices), len(coefficients), self.problem.rows))
        for f, (matrix, span) in enumerate(zip(self.matrices, self.layout.spans, strict=True)):
            offsets = (
                self.problem.encoded[name] for name in self.problem.specifications[f].offsets
            )
            eta[f] = coefficients[:, span] @ matrix + sum(offsets)
        return eta


class Responses:
    """What `Passes` is to one response.

    Parameters
    ----------
    features : Features
    y : ndarray of shape (responses, rows)
    constants : ndarray of shape (responses, functions)
        Where each function starts.
    """

    def __init__(self, features: Features, y: Floats, constants: Floats) -> None:
        self.features, self.y, self.constants = features, y, constants
        self.problem, self.layout = features.problem, features.layout

    def __getitem__(self, chosen: Array) -> Responses:
        other = copy(self)
        other.y, other.constants = self.y[chosen], self.constants[chosen]
        return other

    @property
    def start(self) -> Floats:
        """The coefficients at which each function is its starting constant."""
        units = np.eye(self.constants.shape[1])
        return self.constants @ np.array([self.layout.constants(each) for each in units])

    def derivatives(self, coefficients: Floats) -> Derivatives:
        """Differentiate the log-likelihood of each response in each row."""
        return self.problem.family.derivatives(self.y, self.features.predictors(coefficients))

    def quadratic(self, centre: Floats) -> Quadratic:
        """Expand each response's deviance at its own centre."""
        features, found, spans = self.features, self.derivatives(centre), self.layout.spans
        weights, information = features.weights, np.empty((*centre.shape, self.layout.size))
        if self.problem.family.quadratic:
            information[:] = features.fixed_information
        else:
            for (j, k), products in features.products.items():
                block = information[:, spans[j], spans[k]]
                block[:] = (found.information[j, k] @ products).reshape(block.shape)
                if j < k:
                    information[:, spans[k], spans[j]] = block.mT
        pairs = zip(found.score, features.matrices, strict=True)
        return guarded(
            self.layout,
            Quadratic(
                centre,
                found.deviance @ weights,
                np.hstack([(score * weights) @ matrix.T for score, matrix in pairs]),
                information,
                np.count_nonzero(found.deviance >= 2 * np.log(2), axis=-1),  # if y is an event
                np.abs(np.einsum("jjbi,i->bj", found.information, weights)),
            ),
        )


def taken(quadratic: Quadratic, chosen: Array) -> Quadratic:
    """Return a copy of some of a stack of quadratics."""
    return Quadratic(*(each[chosen] for each in vars(quadratic).values() if each is not None))


def put(quadratic: Quadratic, chosen: Array, other: Quadratic) -> None:
    """Overwrite some of a stack of quadratics."""
    for name, values in vars(other).items():
        if values is not None:
            getattr(quadratic, name)[chosen] = values
