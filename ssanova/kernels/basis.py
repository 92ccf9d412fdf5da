"""What a finite set of features of a marginal space must provide."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices

_SPARSE, _FEW_ROWS = 12, 400  # coordinates for each entry, and rows, beyond which zeros are skipped


@archived
class Part(NamedTuple):
    """One of the orthogonal pieces of a marginal space.

    Its features are the basis's columns `first` onwards, and there are at most `dimension`.
    It is `curved` if it holds no straight line, and `truncated` if a design takes only as many
    of its features as the fit needs.
    """

    name: str
    first: int
    dimension: int
    penalised: bool = False
    curved: bool = False
    truncated: bool = False


CONSTANT = Part("constant", 0, 1)


def polynomial_parts(dimension: int, order: int) -> tuple[Part, ...]:
    """Return the free parts of a spline: its slopes, and its other polynomials below `order`."""
    higher = comb(order + dimension - 1, dimension) - 1 - dimension
    parts = Part("linear", 1, dimension), Part("polynomial", 1 + dimension, higher, curved=True)
    return parts[: order - 1]


class Local(NamedTuple):
    """Rows in a basis's own coordinates: `values[j, i]` belongs to coordinate `start[i] + j`.

    `position` places each row on a line from 0 to the basis's `cells`, along which the
    features oscillate at an even pace.
    """

    start: Indices
    values: Floats
    position: Array


class Basis(ABC):
    """A finite set of features of a marginal space.

    Attributes
    ----------
    rotation : ndarray of shape (coordinates, features)
        The features in local coordinates. Column 0 is the constant; each other has unit
        norm, and those of one part come in decreasing order of variance.
    variances : ndarray
        The mean square of each feature over the data.
    width : int
        How many local coordinates of a row are not zero.
    cells : int
        The length of the line of positions.
    continuous : bool
        Whether a fraction of a cell means anything.
    linear : bool
        Whether `features` does nothing but apply the rotation.
    """

    rotation: Floats
    variances: Floats
    width: int
    cells: int
    continuous: bool = False
    linear: bool = True

    def __init_subclass__(cls) -> None:
        archived(cls)

    def _restore(self) -> None:
        getattr(self, "__post_init__", lambda: None)()

    @abstractmethod
    def local(self, *values: Array) -> Local:
        """Evaluate the local coordinates at encoded values."""

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Local]:
        """Evaluate the local coordinates and their derivatives along a path.

        `path[k]` holds the k-th derivative of each covariate. By default nothing moves.
        """
        local = self.local(*path[0])
        return [local, *(local._replace(values=0 * local.values) for _ in path[1:])]

    def features(self, local: Local, count: int) -> Floats:
        """Return the first `count` features, one per row of the result."""
        rotation = self.rotation[:, :count].T
        if self.width == len(self.rotation):
            return rotation @ local.values
        if self.width == 1:
            return rotation.take(local.start, axis=1) * local.values
        rows = len(local.start)
        if len(self.rotation) > _SPARSE * self.width and rows > _FEW_ROWS:
            places = (local.start[:, None] + np.arange(self.width)).ravel()
            entries = local.values.T.ravel(), places, np.arange(0, len(places) + 1, self.width)
            return (csr_array(entries, (rows, len(self.rotation))) @ rotation.T).T.copy()
        spread = np.zeros(len(self.rotation) * rows)
        first = local.start * rows + np.arange(rows)
        for offset, values in enumerate(local.values):
            spread[offset * rows :][first] = values
        return rotation @ spread.reshape(-1, rows)

    def spectrum(self, part: Part, count: int) -> Floats:
        """Return up to `count` variances of a part, forecasting any that this basis lacks."""
        return self.variances[part.first : part.first + min(count, part.dimension)]
