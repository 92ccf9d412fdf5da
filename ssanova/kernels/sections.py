"""Features that are sums of the sections K(z, .) of a kernel at knots z."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from ssanova.archive import archived
from ssanova.arrays import Array, Floats
from ssanova.errors import SSANOVAError
from ssanova.kernels.base import Covariate
from ssanova.kernels.basis import Basis, Local, Part
from ssanova.kernels.cloud import along_curve
from ssanova.kernels.functions import Kernel, leibniz

_RESOLUTION = 2e-15  # of a Gram matrix's diagonal, below which a section adds nothing
_INDEFINITE = 1e-7  # the same share, beyond which a negative eigenvalue is not rounding


@archived
@dataclass(frozen=True)
class Embedding:
    """The map from covariates to the points that a kernel takes: here a shift and a scaling."""

    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, covariates: Sequence[Covariate], scale: bool) -> Embedding:
        """Centre each covariate, and if asked to `scale` divide it by its standard deviation."""
        columns, weights = np.array([each.values for each in covariates]), covariates[0].frequency
        centre = np.average(columns, axis=1, weights=weights)
        spread = np.sqrt(np.average((columns - centre[:, None]) ** 2, axis=1, weights=weights))
        return cls(centre, spread if scale else np.ones(len(centre)))

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Floats]:
        """Return the points, one in each row, and their derivatives along a path."""
        moved = (np.column_stack(each) - (k == 0) * self.centre for k, each in enumerate(path))
        return [each / self.scale for each in moved]


def monomials(path: Sequence[Floats], order: int) -> list[Floats]:
    """Return the monomials of degree below `order`, one in each row, and their derivatives."""
    one = [np.full(len(path[0]), float(k == 0)) for k in range(len(path))]
    axes = [[each[:, axis] for each in path] for axis in range(path[0].shape[1] * (order > 1))]
    jets = [
        reduce(leibniz, factors, one)
        for degree in range(order)
        for factors in combinations_with_replacement(axes, degree)
    ]
    return [np.array(each) for each in zip(*jets, strict=True)]


@dataclass(eq=False)
class SectionBasis(Basis):
    """Features in the coordinates of the monomials below some `order`, then of the sections.

    Attributes
    ----------
    decay : float
        The power of k by which the k-th variance falls, at the fastest; 0 if there are no more.
    """

    embedding: Embedding
    kernel: Kernel
    knots: Floats
    order: int
    quantiles: Floats
    rotation: Floats
    variances: Floats
    decay: float

    def __post_init__(self) -> None:
        self.width, self.cells, self.continuous = len(self.rotation), len(self.knots), True

    def local(self, *values: Array) -> Local:
        (points,) = self.embedding.jet([values])
        position = self.cells * along_curve(points, self.quantiles)
        return Local(np.zeros(len(points), dtype=np.intp), self.coordinates(points), position)

    def coordinates(self, points: Floats) -> Floats:
        """Evaluate the coordinates at embedded points."""
        return np.vstack([*monomials([points], self.order), self.kernel.matrix(self.knots, points)])

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Local]:
        points = self.embedding.jet(path)
        start = np.zeros(len(path[0][0]), dtype=np.intp)
        pairs = zip(monomials(points, self.order), self.kernel.jet(self.knots, points), strict=True)
        return [Local(start, np.vstack(pair), start) for pair in pairs]

    def spectrum(self, part: Part, count: int) -> Floats:
        known = super().spectrum(part, count)
        trusted = (len(self.variances) - part.first) // 2
        if not (self.decay and part.truncated) or not 2 <= trusted < len(known):
            return known
        # A kernel that is narrow for these knots has not yet begun to fall at its final pace.
        early = trusted // 2
        pace = np.log(known[early - 1] / known[trusted - 1]) / np.log(trusted / early)
        beyond = np.arange(trusted + 1, min(count, part.dimension) + 1)
        forecast = known[trusted - 1] * (trusted / beyond) ** min(pace, self.decay)
        return np.concatenate([known[:trusted], np.maximum(forecast, 1e-40)])


def whitener(gram: Floats) -> Floats:
    """Return W with W' gram W = I, on as many of the sections as rounding can tell apart."""
    tolerance = _RESOLUTION * gram.diagonal().max()
    factor, pivots, rank, _ = lapack.dpstrf(gram, tolerance)
    whitening = np.zeros((len(gram), rank))
    if rank:
        whitening[pivots[:rank] - 1] = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
    return whitening


def gram_root(gram: Floats, tolerance: float) -> Floats:
    """Return R with R'R = gram, but for a rest whose diagonal is within the tolerance."""
    factor, pivots, rank, _ = lapack.dpstrf(gram, tolerance)
    return np.triu(factor[:rank])[:, pivots.argsort()]


def require_definite(gram: Floats, name: str) -> None:
    """Refuse a matrix that is not symmetric and positive semidefinite, up to rounding."""
    size = np.abs(gram).max()
    if np.abs(gram - gram.T).max() > _INDEFINITE * size:
        raise SSANOVAError(f"The Gram matrix of {name} is not symmetric.")
    slack = _INDEFINITE * size * np.sqrt(len(gram))
    if lapack.dpotrf(gram + (slack + 1e-300) * np.eye(len(gram)))[1]:
        values = np.linalg.eigvalsh(gram)
        raise SSANOVAError(
            f"The Gram matrix of {name} is not positive semidefinite: its eigenvalues run from "
            f"{values[0]:.3g} to {values[-1]:.3g}. If it was rounded, add {-values[0]:.2g} or a "
            "little more to its diagonal; if it holds distances, make a kernel of them first."
        )
