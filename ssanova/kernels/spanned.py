"""A marginal space of kernel sections: its knots, and its features under the data."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil

import numpy as np
from scipy.linalg import qr, solve_triangular

from ssanova.arrays import Array, Floats
from ssanova.errors import DataError
from ssanova.kernels.base import Covariate, Marginal, check_cap, is_number
from ssanova.kernels.basis import Part, polynomial_parts
from ssanova.kernels.cloud import Spread, distinct_rows, quantile_grid, thin
from ssanova.kernels.features import principal_axes
from ssanova.kernels.functions import Kernel
from ssanova.kernels.sections import Embedding, SectionBasis, monomials, whitener
from ssanova.kernels.support import starting_breadth

MOST_KNOTS = 2500
_FEWEST_TO_FORECAST = 100
_STEEP = 3.1  # a decay too fast for a small basis to forecast


class SectionSpace(Marginal):
    """The space of a `kernel`, with the polynomials below some `order` projected out of it.

    The projection is over the data, as in Gu and Wahba (1993), whatever the measure. Polynomials
    other than the constant are free.

    Attributes
    ----------
    nodes, shares : ndarray
        The distinct points of the data, pooled if there are very many, and their weights.
    """

    joint = True
    _saved = (*Marginal._saved, "kernel", "_limits")

    kernel: Kernel
    order = 1
    is_definite = True  # or the kernel is so only against the polynomials
    _decay = np.inf

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return all(map(is_number, covariates))

    def __init__(
        self, label: str, covariates: Sequence[Covariate], embedding: Embedding, cap: object
    ) -> None:
        super().__init__(label, covariates)
        self.embedding, self._cap = embedding, check_cap(label, cap)
        columns = [each.values for each in covariates]
        self._limits = np.array([(each.min(), each.max()) for each in columns], dtype=float)
        points, shares = distinct_rows(embedding.jet([columns])[0], covariates[0].frequency)
        if len(points) == 1:
            raise DataError(f"{label} needs values that vary, but all the rows are at one point.")
        self._distinct = len(points)
        self.nodes, self.shares = self._pool(points, shares)
        self._spread, self._quantiles = Spread(self.shares, self._gaps), quantile_grid(self.nodes)
        along_one = starting_breadth(self.nodes[:, 0], self.shares) if len(covariates) == 1 else 0
        self.breadth = along_one or (8 if len(covariates) == 2 else 12)

    def _pool(self, points: Floats, shares: Floats) -> tuple[Floats, Floats]:
        return thin(points, shares)

    @cached_property
    def _axes(self) -> Floats:
        return np.ascontiguousarray(self.nodes.T)

    def _gaps(self, node: int) -> Floats:
        """Return the squared distance of each node from one of them."""
        differences = self._axes - self.nodes[node][:, None]
        return np.einsum("ij,ij->j", differences, differences)

    def _use(self, kernel: Kernel, order: int = 1) -> None:
        self.kernel, self.order = kernel, order
        self._bases = dict[int, SectionBasis]()
        self._plain = dict[int, SectionBasis]()
        self.parts = polynomial_parts(len(self.variables), order)
        free = sum(part.dimension for part in self.parts)
        rank = min(self._distinct - 1 - free, self._cap - free)
        if rank > 0:
            self.parts += (Part("smooth", 1 + free, rank, True, order > 1, truncated=True),)

    @property
    def rough(self) -> bool:
        return True

    @property
    def smoothness(self) -> float:
        return self.kernel.smoothness

    def size_for(self, features: int) -> int:
        free = sum(part.dimension for part in self.parts if not part.penalised)
        count = min(ceil(1.1 * features) + 3, MOST_KNOTS) + free
        return len(self.nodes) if len(self.nodes) <= 1.25 * count else count

    def scatter(self, count: int) -> Floats:
        """Return embedded points that are spread over the box around the data."""
        low, high = self._limits.T[:, :, None]
        shares = np.random.default_rng(0).uniform(size=(len(low), count))
        return self.embedding.jet([list(low + shares * (high - low))])[0]

    def covers(self, *values: Array) -> Array:
        low, high = self._limits.T[:, :, None]
        margin = 0.05 * (high - low)
        return ((values >= low - margin) & (values <= high + margin)).all(axis=0)

    def check(self, *values: Array) -> str:
        outside = np.count_nonzero(~self.covers(*values))
        label = self.label if len(self.label) < 60 else f"{self.keyword}(...)"
        where = f"at {outside:,} of {len(values[0]):,} points"
        return f"{label} is extrapolated beyond the range of the data, {where}." if outside else ""

    def basis(self, size: int) -> SectionBasis:
        if size not in self._bases:
            self._bases[size] = self._build(self.nodes[self._spread.first(size)], None)
        return self._bases[size]

    def basis_alone(self, size: int) -> SectionBasis:
        """Skip the ordering of a large basis's features, since a main effect uses nearly all."""
        smaller = [each for each in self._bases if _FEWEST_TO_FORECAST <= each < size]
        if not smaller or self._decay > _STEEP or self.capped:
            return self.basis(size)
        if size not in self._plain:
            guide = self._bases[max(smaller)]
            self._plain[size] = self._build(self.nodes[self._spread.first(size)], guide)
        return self._plain[size]

    def basis_at(self, *values: Array) -> SectionBasis:
        return self._build(distinct_rows(self.embedding.jet([values])[0], None)[0], None)

    def _build(self, knots: Floats, guide: SectionBasis | None) -> SectionBasis:
        """Order the features by variance or, given a `guide`, take its forecast of that."""
        roots = np.sqrt(self.shares)
        orthonormal, free = self.polynomials(roots)
        smooth = self._whiten(knots)
        sections = self.kernel.matrix(self.nodes, knots)
        exhausted = smooth.shape[1] < len(knots) - len(free) or len(knots) == self._distinct
        along = (orthonormal.T * roots) @ sections
        if guide:
            variances = guide.spectrum(self.parts[-1], smooth.shape[1])
            smooth = smooth[:, : len(variances)]
        else:
            residuals = sections * roots[:, None] - orthonormal @ along
            variances, directions = self._order_features(residuals @ smooth)
            smooth = smooth @ directions
        rotation = np.block(
            [[free, -free @ along @ smooth], [np.zeros((len(knots), len(free))), smooth]]
        )
        return SectionBasis(
            self.embedding, self.kernel, knots, self.order, self._quantiles, rotation,
            np.concatenate([np.ones(len(free)), variances]), 0.0 if exhausted else self._decay,
        )  # fmt: skip

    @property
    def capped(self) -> bool:
        """Whether the user has limited the rank."""
        return self._cap < self._distinct

    def _order_features(self, weighted: Floats) -> tuple[Floats, Floats]:
        if not self.parts[-1].penalised:
            return np.empty(0), np.empty((weighted.shape[1], 0))
        if not weighted.size or not np.abs(weighted).max() > 0:
            raise DataError(f"{self.label} is constant over the data, so it can explain nothing.")
        variances, directions = principal_axes(weighted, self.parts[-1].dimension)
        kept = variances > 1e-20 * variances[0]
        return variances[kept], directions[:, kept]

    def polynomials(self, roots: Floats) -> tuple[Floats, Floats]:
        """Return weighted orthonormal polynomials at the nodes, and their coefficients."""
        weighted = monomials([self.nodes], self.order)[0].T * roots[:, None]
        orthonormal, triangle = np.linalg.qr(weighted)
        pivots = triangle.diagonal()
        if (np.abs(pivots) < 1e-9 * np.linalg.norm(weighted, axis=0)).any():
            raise DataError(
                f"The points of {self.label} lie on one line or surface, so its free polynomials "
                "are collinear. Drop a covariate that the others determine, or lower m."
            )
        signs = np.sign(pivots)
        return orthonormal * signs, solve_triangular(triangle, np.diag(signs))

    def _whiten(self, knots: Floats) -> Floats:
        """Return the coefficients on the sections of functions that are orthonormal."""
        gram = self.kernel.matrix(knots, knots)
        if self.is_definite:
            return whitener(gram)
        # The coefficients must annihilate the polynomials, so a few of them follow from the rest.
        annulled = monomials([knots], self.order)[0]
        pivots = qr(annulled, mode="r", pivoting=True)[1]
        bound = pivots[: len(annulled)]
        rest = np.sort(pivots[len(annulled) :])
        whitening = np.zeros((len(knots), 0))
        if len(rest):
            following = -np.linalg.lstsq(annulled[:, bound], annulled[:, rest])[0]
            half = gram[np.ix_(rest, bound)] + following.T @ gram[np.ix_(bound, bound)] / 2
            reduced = gram[rest][:, rest]
            reduced += np.hstack([half, following.T]) @ np.vstack([following, half.T])
            own = whitener(reduced)
            whitening = np.empty((len(knots), own.shape[1]))
            whitening[rest], whitening[bound] = own, following @ own
        return whitening
