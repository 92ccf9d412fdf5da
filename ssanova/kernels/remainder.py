"""What a basis of kernel sections leaves out: its effect on the fit, and its variance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
lazy from scipy.spatial import cKDTree

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices
from ssanova.kernels.basis import Basis, Local
from ssanova.kernels.functions import Kernel
from ssanova.kernels.radial import squared_distances
from ssanova.kernels.sections import SectionBasis, monomials
from ssanova.kernels.spanned import SectionSpace
from ssanova.threads import parallel_map, worker_count

_OUTPOSTS, _CANDIDATES, _WAVES = 64, 200, 32
STAND_INS = _OUTPOSTS + _WAVES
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


@archived
class Outposts(NamedTuple):
    """Further knots where the data are not, at which the left-out part of the kernel is known.

    With p the monomials and a their `CompletedBasis.weights`' sums, the centred kernel at x is
    ``K(points, x) - powers a(x) + offsets p(x)``. Less ``held`` times the features, and times
    `whitening`, it gives features of unit norm.
    """

    points: Floats
    powers: Floats
    offsets: Floats
    held: Floats
    whitening: Floats


@dataclass(eq=False)
class CompletedBasis(Basis):
    """The features of a `base`, one more that is a sum of all the sections, and `STAND_INS`.

    Those make up the kernel's own variance at each point: first the features of the `outposts`,
    which carry what is missing across gaps in the data, and then waves on the scale of the knots.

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
    outposts: Outposts | None
    rotation: Floats
    variances: Floats

    def __post_init__(self) -> None:
        self.width, self.cells, self.linear = len(self.rotation), self.base.cells, False

    def local(self, *values: Array) -> Local:
        (points,) = self.base.embedding.jet([values])
        start = np.zeros(len(values[0]), np.intp)
        return Local(start, self._coordinates(points), start)

    def _coordinates(self, points: Floats) -> Floats:
        """Return the base's coordinates, the sum, the variance, and the stand-ins' coordinates."""
        kernel = self.base.kernel
        sums = _combine(self.base.kernel, self.nodes, self.weights, points).T
        own = self.base.coordinates(points)
        phases = self.paces @ points.T
        powers = own[: len(self.projected)]
        variance = kernel.diagonal(points)
        variance += ((self.projected @ powers - 2 * sums[1:]) * powers).sum(axis=0)
        far = np.zeros((_OUTPOSTS, len(points)))
        if posts := self.outposts:
            far = (
                kernel.matrix(posts.points, points)
                - posts.powers @ sums[1:]
                + posts.offsets @ powers
            )
        return np.vstack([own, sums[0], variance, far, np.cos(phases), np.sin(phases)])

    def jet(self, path: Sequence[Sequence[Array]]) -> list[Local]:
        slopes = self.base.kernel.jet(self.nodes, self.base.embedding.jet(path))[1:]
        still = np.zeros((1 + STAND_INS, len(path[0][0])))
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
        (held, left), far = self._split(local.values), local.values[-STAND_INS:-_WAVES]
        if posts := self.outposts:
            far = posts.whitening @ (far - posts.held @ held[len(self.projected) :])
        rest = (left - (far**2).sum(axis=0)).clip(0)
        stand_ins = np.vstack([far, np.sqrt(rest * 2 / _WAVES) * local.values[-_WAVES:]])
        unexplained = left - _EXPLAINED * np.minimum(left, self.near)
        stand_ins *= np.sqrt(unexplained / np.maximum((stand_ins**2).sum(axis=0), 1e-300))
        return np.vstack([held, stand_ins])[:count]

    def surveyed(self, candidates: Floats) -> CompletedBasis:
        """Measure what is left out among the data, and choose outposts among the candidates."""
        near = self._split(self._coordinates(self.nodes[:: len(self.nodes) // 100 + 1]))[1].max()
        kernel, count = self.base.kernel, len(self.projected)
        coordinates = self._coordinates(candidates)
        sums = _combine(kernel, self.nodes, self.weights[:, 1:], candidates)
        powers, held = coordinates[:count].T, self._split(coordinates)[0][count:].T
        offsets = powers @ self.projected - sums
        centred = kernel.matrix(candidates, candidates) - powers @ sums.T + offsets @ powers.T
        factor, pivots, rank, _ = lapack.dpstrf(
            centred - held @ held.T, 1e-8 * centred.diagonal().max()
        )
        chosen = pivots[:_OUTPOSTS] - 1
        whitening = np.zeros((_OUTPOSTS, _OUTPOSTS))
        if rank := min(rank, _OUTPOSTS):
            whitening[:rank, :rank] = np.triu(lapack.dtrtri(factor[:rank, :rank])[0]).T
        posts = Outposts(
            candidates[chosen], powers[chosen], offsets[chosen], held[chosen], whitening
        )
        return replace(self, near=float(near), outposts=posts)


class Remainder(NamedTuple):
    """A completed basis, the norm of the sum that its new feature scales, and that at the nodes."""

    basis: CompletedBasis
    norm: float
    at_nodes: Floats

    def feature(self, values: Sequence[Array]) -> Floats:
        """Evaluate the new feature at rows, which unless they were pooled are nodes."""
        base, nodes, column = self.basis.base, self.basis.nodes, self.basis.rotation[:, -1]
        (points,) = base.embedding.jet([values])
        free = len(self.basis.projected)
        if (nodes[owners := _nearest(nodes, points)] == points).all():
            return self.at_nodes[owners]
        weights = np.append(self.basis.weights[:, 0] * column[-1], column[free:-1])
        sums = _combine_in_threads(base.kernel, np.vstack([nodes, base.knots]), weights, points)
        return column[:free] @ monomials([points], base.order)[0] + sums


def _nearest(nodes: Floats, points: Floats) -> Indices:
    return cKDTree(nodes).query(points)[1]


def at_nodes(space: SectionSpace, encoded: Mapping[str, Array], scores: Floats) -> Floats:
    """Sum the rows' scores at their nearest nodes."""
    (points,) = space.embedding.jet([[encoded[name] for name in space.variables]])
    return np.bincount(_nearest(space.nodes, points), scores, len(space.nodes)).astype(float)


def find_remainder(
    space: SectionSpace, basis: SectionBasis, count: int, totals: Floats
) -> Remainder:
    """Sum the nodes' sections times their scores, and take out the first `count` features.

    If nothing is left, as when the scores are zero, the new feature and its norm are zero.
    """
    nodes, roots = space.nodes, np.sqrt(space.shares)
    orthonormal, free = space.polynomials(roots)
    totals = totals - roots * (orthonormal @ (totals / roots @ orthonormal))
    weights = np.column_stack([totals, roots[:, None] * orthonormal @ free.T])
    sums = _combine_in_threads(basis.kernel, nodes, weights, nodes)
    kept = basis.rotation[:, : len(free) + count]
    coordinates = basis.coordinates(nodes)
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
        None,
        np.column_stack([np.pad(kept, ((0, 1), (0, 0))), column]),
        np.append(basis.variances[: kept.shape[1]], [space.shares @ feature**2] * (1 + STAND_INS)),
    )
    return Remainder(completed.surveyed(space.scatter(_CANDIDATES)), norm, feature)


def _paces(knots: Floats) -> Floats:
    """Return wave vectors in all directions, with half-waves about as long as the knots' gaps."""
    rng = np.random.default_rng(0)
    sample = knots[:: len(knots) // 50 + 1]
    gap = np.median(np.sqrt(np.partition(squared_distances(sample, knots), 1, axis=1)[:, 1]))
    directions = rng.normal(size=(_WAVES // 2, knots.shape[1]))
    lengths = np.geomspace(0.7, 5, _WAVES // 2) / (gap * np.linalg.norm(directions, axis=1))
    return directions * lengths[:, None]
