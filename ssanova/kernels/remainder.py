"""What a basis of kernel sections leaves out: its effect on the fit, and its variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.kernels.base import Basis, Local
from ssanova.kernels.functions import Kernel
from ssanova.kernels.sections import SectionBasis, SectionSpace, monomials
from ssanova.threads import parallel_map, worker_count

WAVES = 48
_PACES = 1 + 5 * (np.arange(WAVES // 2) * 0.6180339887 % 1)  # in radians for each knot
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

    Those are fast oscillations, scaled so that the squares of all the features sum to the kernel's
    own variance at each point. They stand in for whatever else is left out.

    Attributes
    ----------
    weights : ndarray of shape (nodes, 1 + polynomials)
        They give that sum, and the projection of a section on each monomial.
    projected : ndarray
        The kernel's projection on the monomials, in both of its arguments.
    """

    base: SectionBasis
    nodes: Floats
    weights: Floats
    projected: Floats
    rotation: Floats
    variances: Floats

    def __post_init__(self) -> None:
        self.width, self.cells, self.linear = len(self.rotation), self.base.cells, False

    def local(self, *values: Array) -> Local:
        local, (points,) = self.base.local(*values), self.base.embedding.jet([values])
        sums = _combine(self.base.kernel, self.nodes, self.weights, points).T
        powers = local.values[: len(self.projected)]
        variance = self.base.kernel.diagonal(points)
        variance += ((self.projected @ powers - 2 * sums[1:]) * powers).sum(axis=0)
        return local._replace(values=np.vstack([local.values, sums[0], variance]))

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Local]:
        slopes = self.base.kernel.jet(self.nodes, self.base.embedding.jet(path))[1:]
        moving = (
            local._replace(values=np.vstack([local.values, self.weights[:, 0] @ each, local.start]))
            for local, each in zip(self.base.jet(path)[1:], slopes, strict=True)
        )
        return [self.local(*path[0]), *moving]

    def features(self, local: Local, count: int) -> Floats:
        held = self.rotation.T @ local.values[:-1]
        left = local.values[-1] - (held[len(self.projected) :] ** 2).sum(axis=0)
        size, phases = np.sqrt(left.clip(0) * 2 / WAVES), np.outer(_PACES, local.position)
        return np.vstack([held, size * np.cos(phases), size * np.sin(phases)])[:count]


class Remainder(NamedTuple):
    """A completed basis, its new feature at the rows, and the norm of the sum that it scales."""

    basis: CompletedBasis
    feature: Floats
    norm: float


def find_remainder(
    space: SectionSpace, basis: SectionBasis, count: int, values: Sequence[Array], scores: Floats
) -> Remainder | None:
    """Sum the rows' sections times their scores, and take out the first `count` features."""
    from scipy.spatial import cKDTree

    (points,), nodes, roots = basis.embedding.jet([values]), space.nodes, np.sqrt(space.shares)
    owners, (orthonormal, free) = cKDTree(nodes).query(points)[1], space.polynomials(roots)
    totals = np.bincount(owners, scores, len(nodes)).astype(float)
    totals -= roots * (orthonormal @ (totals / roots @ orthonormal))
    weights = np.column_stack([totals, roots[:, None] * orthonormal @ free.T])
    sums = _combine_in_threads(basis.kernel, nodes, weights, nodes)
    kept, coordinates = basis.rotation[:, : len(free) + count], basis.coordinates(nodes)
    column = -kept @ (coordinates @ totals @ kept)
    feature = sums[:, 0] + column @ coordinates
    if (square := totals @ feature) <= _NOTHING * np.abs(totals) @ np.abs(sums[:, 0]):
        return None
    shift, norm = feature @ weights[:, 1:], float(np.sqrt(square))
    column[: len(free)] -= shift
    feature = (feature - shift @ coordinates[: len(free)]) / norm
    rotation = np.column_stack([np.pad(kept, ((0, 1), (0, 0))), np.append(column, 1) / norm])
    variances = np.append(
        basis.variances[: kept.shape[1]], [space.shares @ feature**2] * (1 + WAVES)
    )
    bare = replace(basis, rotation=basis.rotation[:, :0])
    completed = CompletedBasis(
        bare, nodes, weights, weights[:, 1:].T @ sums[:, 1:], rotation, variances
    )
    if (nodes[owners] == points).all():
        return Remainder(completed, feature[owners], norm)
    knots, both = np.vstack([nodes, basis.knots]), np.append(totals, column[len(free) :])
    polynomial = column[: len(free)] @ monomials([points], basis.order)[0]
    at_rows = polynomial + _combine_in_threads(basis.kernel, knots, both, points)
    return Remainder(completed, at_rows / norm, norm)
