"""The kernel of a formula: a weighted sum over its terms of products over their factors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.design.terms import Term
from ssanova.design.variables import Encoded
from ssanova.errors import SSANOVAError
from ssanova.kernels import Basis, Kernel, Marginal, SectionSpace
from ssanova.kernels.sections import Embedding, gram_root

MOST_ROWS = 20_000

_FEATURES = 40  # of a curve, which leave out 1e-5 of a cubic spline's kernel
_ROUGH_FEATURES = 400
_BLOCK_NUMBERS = 1 << 17
_SAMPLE = 2000  # points over which a kernel is centred


@archived
@dataclass(frozen=True, eq=False)
class FeatureFactor:
    """The inner product of a basis's features, each times its scale."""

    variables: tuple[str, ...]
    basis: Basis
    scales: Floats

    @classmethod
    def of(cls, marginal: Marginal, encoded: Encoded, shares: Floats) -> FeatureFactor:
        """Give the parts of a space, such as its slope and its bends, equal variances."""
        count = _ROUGH_FEATURES if marginal.rough else _FEATURES
        basis = marginal.basis(marginal.size_for(count))
        last = marginal.parts[-1]
        scales = np.ones(min(len(basis.variances), last.first + last.dimension) - 1)
        squares = shares @ cls(marginal.variables, basis, scales).points(encoded) ** 2
        for part in marginal.parts:
            own = slice(part.first - 1, part.first - 1 + part.dimension)
            scales[own] = (len(marginal.parts) * squares[own].sum()) ** -0.5
        return cls(marginal.variables, basis, scales)

    def points(self, encoded: Encoded) -> Floats:
        """Return the rows in the form that `matrix` takes."""
        local = self.basis.local(*(encoded[name] for name in self.variables))
        return self.basis.features(local, len(self.scales) + 1)[1:].T * self.scales

    def matrix(self, left: Floats, right: Floats) -> Floats:
        """Return the kernel between two sets of points."""
        return left @ right.T


@archived
@dataclass(frozen=True, eq=False)
class SectionFactor:
    """A kernel function, times `scale`.

    With `nodes`, it is centred over them under their `shares`; `mean` is then its grand mean.
    """

    variables: tuple[str, ...]
    embedding: Embedding
    kernel: Kernel
    scale: float = 1.0
    nodes: Floats | None = None
    shares: Floats | None = None
    mean: float = 0.0

    @classmethod
    def of(cls, space: SectionSpace, scaled: bool, centred: bool) -> SectionFactor:
        """Take a space's own kernel, perhaps `scaled` to unit variance over the data."""
        factor = cls(space.variables, space.embedding, space.kernel)
        if not (scaled or centred):
            return factor
        stride = -(-len(space.nodes) // _SAMPLE)
        nodes, shares = space.nodes[::stride], space.shares[::stride] / space.shares[::stride].sum()
        gram = space.kernel.matrix(nodes, nodes)
        mean = float(shares @ gram @ shares)
        factor = replace(factor, scale=1 / max(float(gram.diagonal() @ shares) - mean, 1e-100))
        return replace(factor, nodes=nodes, shares=shares, mean=mean) if centred else factor

    def points(self, encoded: Encoded) -> Floats:
        """Return the embedded rows and, if the kernel is centred, their mean sections."""
        (points,) = self.embedding.jet([[encoded[name] for name in self.variables]])
        if self.nodes is None or self.shares is None:
            return points
        return np.column_stack([points, self.kernel.matrix(points, self.nodes) @ self.shares])

    def matrix(self, left: Floats, right: Floats) -> Floats:
        """Return the kernel between two sets of points."""
        if self.nodes is None:
            values = self.kernel.matrix(left, right)
        else:
            values = self.kernel.matrix(left[:, :-1], right[:, :-1])
            values = values - left[:, -1:] - (right[:, -1] - self.mean)
        return values if self.scale == 1 else self.scale * values


Factor = FeatureFactor | SectionFactor


@archived
@dataclass(frozen=True, eq=False)
class TermKernel:
    """The product of a term's factors."""

    term: Term
    factors: tuple[Factor, ...]

    @property
    def is_plain(self) -> bool:
        """Whether it is the inner product of its only factor's points."""
        return len(self.factors) == 1 and isinstance(self.factors[0], FeatureFactor)

    def root(self, encoded: Encoded) -> Floats:
        """Return features, one in each row, whose inner products are the Gram matrix."""
        if self.is_plain:
            return self.factors[0].points(encoded).T
        gram = FormulaKernel((self,), np.ones(1)).gram(
            encoded, encoded[self.factors[0].variables[0]].shape[-1]
        )
        return gram_root(gram, 1e-8 * gram.diagonal().max())


def term_kernels(
    terms: Sequence[Term], encoded: Encoded, shares: Floats, settings: Mapping[Marginal, float]
) -> list[TermKernel]:
    """Return each term's kernel, with these values of the spaces' dials.

    A kernel function that stands alone is left as it is. Otherwise each has unit variance.
    """
    factors: dict[tuple[Marginal, bool], Factor] = {}

    def factor_of(marginal: Marginal, product: bool) -> Factor:
        if (marginal, product) not in factors:
            space = marginal.turned(settings[marginal]) if marginal in settings else marginal
            factors[marginal, product] = (
                SectionFactor.of(space, len(terms) > 1, product)
                if isinstance(space, SectionSpace) and space.is_definite
                else FeatureFactor.of(space, encoded, shares)
            )
        return factors[marginal, product]

    for term in terms:
        if any(not part.first for each in term.subspaces for part in each.parts):
            raise SSANOVAError(
                f"A kernel machine needs the lower-order terms of {term.label}. Write it with *."
            )
    return [
        TermKernel(term, tuple(factor_of(m, len(term.marginals) > 1) for m in term.marginals))
        for term in terms
    ]


@archived
@dataclass(frozen=True, eq=False)
class FormulaKernel:
    """The sum of some terms' kernels, each times its weight."""

    terms: tuple[TermKernel, ...]
    weights: Floats

    @property
    def variables(self) -> list[str]:
        """The variables that the kernel reads."""
        names = (name for term in self.terms for each in term.factors for name in each.variables)
        return list(dict.fromkeys(names))

    def points(self, encoded: Encoded, count: int) -> list[Floats]:
        """Return all the plain terms' features side by side, then each other factor's points."""
        plain, others = [np.zeros((count, 0))], []
        for term, weight in zip(self.terms, self.weights, strict=True):
            if term.is_plain:
                plain.append(np.sqrt(weight) * term.factors[0].points(encoded))
            else:
                others += [factor.points(encoded) for factor in term.factors]
        return [np.hstack(plain), *others]

    def matrix(self, left: Sequence[Floats], right: Sequence[Floats]) -> Floats:
        """Return the kernel between two sets of `points`."""
        total = left[0] @ right[0].T
        step = max(_BLOCK_NUMBERS // max(len(right[0]), 1), 16)
        others = [(t, w) for t, w in zip(self.terms, self.weights, strict=True) if not t.is_plain]
        for start in range(0, len(total) if others and total.size else 0, step):
            rows = slice(start, start + step)
            pairs = zip((each[rows] for each in left[1:]), right[1:], strict=True)
            for term, weight in others:
                values = reduce(np.multiply, [each.matrix(*next(pairs)) for each in term.factors])
                total[rows] += values if weight == 1 else weight * values
        return total

    def diagonal(self, points: Sequence[Floats]) -> Floats:
        """Return the kernel of each point with itself."""
        blocks = ([each[at : at + 64] for each in points] for at in range(0, len(points[0]), 64))
        return np.concatenate([[], *(self.matrix(each, each).diagonal() for each in blocks)])

    @staticmethod
    def check_rows(count: int) -> None:
        """Refuse a Gram matrix that is too large."""
        if count > MOST_ROWS:
            raise SSANOVAError(
                f"A Gram matrix of {count:,} rows needs {8e-9 * count**2:,.1f} GB; the limit is "
                f"{MOST_ROWS:,} rows. Use a sample of them, L1SVM, or SSANOVA."
            )

    def gram(self, encoded: Encoded, count: int) -> Floats:
        """Return the kernel between all of `count` rows."""
        self.check_rows(count)
        points = self.points(encoded, count)
        return self.matrix(points, points)
