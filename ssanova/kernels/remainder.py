"""What a basis of kernel sections leaves out: its effect on the fit, and its variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.kernels.base import Basis, Local
from ssanova.kernels.functions import Kernel
from ssanova.kernels.radial import squared_distances
from ssanova.kernels.sections import SectionBasis, monomials
from ssanova.kernels.spanned import SectionSpace
from ssanova.threads import parallel_map, worker_count

WAVES = 48
# The share of the left-out variance that the data explain where they lie, as dense solutions show.
_EXPLAINED = 0.3
_BLOCK_NUMBERS = 1 << 16
_NOTHING = 1e-11  # share of the whole sum's squared norm, below which the rest is rounding


def _combine(kernel: Kernel, knots: Floats, weights: Floats, points: Floats) -> Floats:
    """Return weighted sums of sections, a row for each point, in blocks that stay in the cache."""
    size = max(_BLOCK_NUMBERS // len(knots), 1)
    blocks = (points[start : start + size] for start in range(0, len(points), size))
    return np.concatenate([kernel.matrix(block, knots) @ weights for block in blocks])


def _combine_in_threads(kernel: Kernel, knots: Floats, weights: Floats, points: Floats) -> Floats:
    shares = np.array_split(points, min(worker_count(), len(points)))
    work = partial(_combine, kernel, knots, weights)
    return np.concatenate(parallel_map(work, shares, pays=kernel.portable))


@dataclass(eq=False)
class CompletedBasis(Basis):
    """The features of a `base`, one more that is a sum of all the sections, and then `WAVES`.

    Those are oscillations on the scale of the knots' spacing, which stand in for whatever else is
    left out. At each point their squares sum to what the kernel's own variance has beyond the rest.

    Attributes
    ----------
    weights : ndarray of shape (nodes, 1 + polynomials)
        They give that sum, and the projection of a section on each monomial.
    projected : ndarray
        The kernel's projection on the monomials, in both of its arguments.
    paces : ndarray of shape (waves / 2, coordinates)
    near : float
        The most variance that is left out among the data.
    """

    base: SectionBasis
    nodes: Floats
    weights: Floats
    projected: Floats
    paces: Floats
    near: float
    rotation: Floats
    variances: Floats

    def __post_init__(self) -> None:
        self.width, self.cells, self.linear = len(self.rotation), self.base.cells, False

    def local(self, *values: Array) -> Local:
        (points,), start = self.base.embedding.jet([values]), np.zeros(len(values[0]), np.intp)
        return Local(start, self._coordinates(points), start)

    def _coordinates(self, points: Floats) -> Floats:
        """Return the base's coordinates, the sum, the kernel's variance, and the waves."""
        sums = _combine(self.base.kernel, self.nodes, self.weights, points).T
        own, phases = self.base.coordinates(points), self.paces @ points.T
        powers, variance = own[: len(self.projected)], self.base.kernel.diagonal(points)
        variance += ((self.projected @ powers - 2 * sums[1:]) * powers).sum(axis=0)
        return np.vstack([own, sums[0], variance, np.cos(phases), np.sin(phases)])

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Local]:
        slopes = self.base.kernel.jet(self.nodes, self.base.embedding.jet(path))[1:]
        still = np.zeros((1 + WAVES, len(path[0][0])))
        moving = (
            local._replace(values=np.vstack([local.values, self.weights[:, 0] @ each, still]))
            for local, each in zip(self.base.jet(path)[1:], slopes, strict=True)
        )
        return [self.local(*path[0]), *moving]

    def _split(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Return the features that are held, and the variance that they leave."""
        held = self.rotation.T @ coordinates[: self.width]
        left = coordinates[self.width] - (held[len(self.projected) :] ** 2).sum(axis=0)
        return held, left.clip(0)

    def features(self, local: Local, count: int) -> Floats:
        held, left = self._split(local.values)
        left -= _EXPLAINED * np.minimum(left, self.near)
        return np.vstack([held, np.sqrt(left * 2 / WAVES) * local.values[-WAVES:]])[:count]


class Remainder(NamedTuple):
    """A completed basis, its new feature at the rows, and the norm of the sum that it scales."""

    basis: CompletedBasis
    feature: Floats
    norm: float


def find_remainder(
    space: SectionSpace, basis: SectionBasis, count: int, values: Sequence[Array], scores: Floats
) -> Remainder:
    """Sum the rows' sections times their scores, and take out the first `count` features.

    If nothing is left, as when the scores are zero, the new feature and its norm are zero.
    """
    from scipy.spatial import cKDTree

    (points,), nodes, roots = basis.embedding.jet([values]), space.nodes, np.sqrt(space.shares)
    owners, (orthonormal, free) = cKDTree(nodes).query(points)[1], space.polynomials(roots)
    totals = np.bincount(owners, scores, len(nodes)).astype(float)
    totals -= roots * (orthonormal @ (totals / roots @ orthonormal))
    weights = np.column_stack([totals, roots[:, None] * orthonormal @ free.T])
    sums = _combine_in_threads(basis.kernel, nodes, weights, nodes)
    kept, coordinates = basis.rotation[:, : len(free) + count], basis.coordinates(nodes)
    column = -kept @ (coordinates @ totals @ kept)
    square = totals @ (sums[:, 0] + column @ coordinates)
    norm = (
        float(np.sqrt(square)) if square > _NOTHING * np.abs(totals) @ np.abs(sums[:, 0]) else 0.0
    )
    column[: len(free)] -= (sums[:, 0] + column @ coordinates) @ weights[:, 1:]
    column = np.append(column, 1) * (1 / norm if norm else 0)
    feature = column[:-1] @ coordinates + column[-1] * sums[:, 0]
    completed = CompletedBasis(
        replace(basis, rotation=basis.rotation[:, :0]),
        nodes,
        weights,
        weights[:, 1:].T @ sums[:, 1:],
        _paces(basis.knots),
        0.0,
        np.column_stack([np.pad(kept, ((0, 1), (0, 0))), column]),
        np.append(basis.variances[: kept.shape[1]], [space.shares @ feature**2] * (1 + WAVES)),
    )
    completed.near = float(
        completed._split(completed._coordinates(nodes[:: len(nodes) // 100 + 1]))[1].max()
    )
    if not norm or (nodes[owners] == points).all():
        return Remainder(completed, feature[owners], norm)
    knots, both = np.vstack([nodes, basis.knots]), np.append(totals / norm, column[len(free) : -1])
    polynomial = column[: len(free)] @ monomials([points], basis.order)[0]
    return Remainder(
        completed, polynomial + _combine_in_threads(basis.kernel, knots, both, points), norm
    )


def _paces(knots: Floats) -> Floats:
    """Return wave vectors in all directions, with half-waves about as long as the knots' gaps."""
    rng, sample = np.random.default_rng(0), knots[:: len(knots) // 50 + 1]
    gap = np.median(np.sqrt(np.partition(squared_distances(sample, knots), 1, axis=1)[:, 1]))
    directions = rng.normal(size=(WAVES // 2, knots.shape[1]))
    lengths = np.geomspace(0.7, 5, WAVES // 2) / (gap * np.linalg.norm(directions, axis=1))
    return directions * lengths[:, None]
