"""The columns of a selection model: features of its terms, evaluated on the rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import ceil

import numpy as np
from scipy import sparse

from ssanova.arrays import Floats, Indices, Mask
from ssanova.design.coordinates import DenseCoordinates
from ssanova.design.design import Design, TermDesign, lay_out_term, starting_size
from ssanova.design.terms import Subspace, Term
from ssanova.design.variables import rows_of
from ssanova.errors import SSANOVAError
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Step
from ssanova.fitting.sparse.working import cross_products
from ssanova.kernels.categorical import Levels
from ssanova.threads import parallel_map

MOST_NUMBERS = 250_000_000

_PACE = 4.0  # gives a curve 13 features to start with
_FREE_SHARE = 0.38  # of those: 5
MOST_STRETCH = 32
_BLOCK_ROWS = 8192
_MOST_VALUES = 2_000_000  # of a component along the path, formed at once
_VISIBLE = 0.02  # degrees of freedom of a subspace's last features, beyond which it needs more

Omission = Callable[[Levels], str | None]


def term_design(
    term: Term, stretch: int = 1, omitted: Omission | None = None, free: bool = False
) -> TermDesign:
    """Return a term's features, of which a truncated subspace has `stretch` times the usual.

    With `omitted`, a factor's features are the indicators of all levels but the one it names. A
    term that is `free` of the penalty has fewer, since only their number keeps it smooth.
    """
    sizes, ranks = starting_size(term, _PACE * stretch)
    for subspace in term.subspaces if free else ():
        if any(part.truncated for part in subspace.parts):
            ranks[subspace.label] = ceil(_FREE_SHARE * ranks[subspace.label])
    bases = [m.basis(size) for m, size in zip(term.marginals, sizes, strict=True)]
    factors = {k: m for k, m in enumerate(term.marginals) if isinstance(m, Levels)}
    if not (omitted and factors) or term.groups:
        return lay_out_term(term, tuple(bases), ranks)
    for k, factor in factors.items():
        bases[k] = factor.indicators(omitted(factor))
    subspaces = []
    # Products of indicators span the lower orders too.
    for subspace in term.subspaces[-1:] if term.parametric else term.subspaces:
        parts = list(subspace.parts)
        for k in factors:
            parts[k] = parts[k]._replace(dimension=len(bases[k].variances) - 1)
        subspaces.append(own := Subspace(subspace.label, tuple(parts)))
        if own.label in ranks:
            ranks[own.label] = ranks[own.label] * own.dimension // subspace.dimension
    return lay_out_term(replace(term, subspaces=tuple(subspaces)), tuple(bases), ranks)


def check_size(columns: float, rows: int) -> None:
    """Refuse more columns than can be held."""
    if columns * rows > MOST_NUMBERS:
        raise SSANOVAError(
            f"The model needs {columns:,.0f} columns of {rows:,} rows, or "
            f"{8e-9 * columns * rows:,.1f} GB; the limit is {MOST_NUMBERS:,} numbers. "
            "Use fewer terms or rows."
        )


def check_terms(terms: Iterable[Term], rows: int) -> None:
    """Refuse terms that would have too many features, before any is computed."""
    check_size(starting_count(terms), rows)


def starting_count(terms: Iterable[Term]) -> int:
    """Return the number of features with which these terms start."""
    count = 0
    for term in terms:
        ranks = starting_size(term, _PACE)[1] if any(s.penalised for s in term.subspaces) else {}
        count += sum(ranks.get(each.label, each.dimension) for each in term.subspaces)
    return count


def feature_counts(design: Design) -> Indices:
    """Return how many features each of the formula's terms has."""
    members = _member_counts(design)
    return (np.diff([0, *(t.columns.stop for t in design.terms)]) // members).repeat(members)


def _member_counts(design: Design) -> Indices:
    return np.array([len(each.term.members) for each in design.terms], dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Columns:
    """Combinations of a design's features, centred.

    Attributes
    ----------
    values : ndarray of shape (columns, rows)
    means : ndarray
        What was subtracted from each.
    sizes : ndarray
        How many columns each term has.
    lift : sparse array of shape (features, columns)
        The features that make each column.
    """

    design: Design
    values: Floats
    means: Floats
    sizes: Indices
    lift: sparse.csc_array

    @classmethod
    def of(cls, terms: Iterable[TermDesign], loss: Loss) -> Columns:
        """Evaluate the features of these terms."""
        design, rows = Design.of(terms), loss.problem.rows
        check_size(design.size, rows)
        values = np.empty((design.size, rows))
        coordinates = DenseCoordinates(design)
        for start in range(0, rows, _BLOCK_ROWS):
            block = slice(start, min(start + _BLOCK_ROWS, rows))
            encoded = rows_of(loss.problem.encoded, block)
            values[:, block] = coordinates.rows(encoded, block.stop - start).matrix
        means = values @ loss.shares
        values -= means[:, None]
        lift = sparse.eye_array(design.size, format="csc")
        return cls(design, values, means, feature_counts(design), lift)

    def holding(self, values: Floats) -> Columns:
        """Return the same columns at other rows."""
        return Columns(self.design, values, self.means, self.sizes, self.lift)

    def moments(self, y: Floats, shares: Floats) -> Floats:
        """Return the mean products of 1, the columns and `y`."""
        moments = np.zeros((len(self.values) + 2,) * 2)
        counted = np.flatnonzero(shares)
        for at in np.array_split(counted, -(-len(counted) // _BLOCK_ROWS)):
            block = np.vstack([np.ones(len(at)), self.values.take(at, axis=1), y[at]])
            moments += cross_products(block, block, shares[None, None, at])
        return moments

    @cached_property
    def labels(self) -> list[str]:
        """The terms' labels."""
        return [label for each in self.design.terms for label in each.term.members]

    @cached_property
    def _homes(self) -> Indices:
        """Where in the design each term is; many lines may share one place."""
        return np.arange(len(self.design.terms)).repeat(_member_counts(self.design))

    @property
    def parametric(self) -> Mask:
        """Which terms have coefficients."""
        return np.array([each.term.parametric for each in self.design.terms], bool)[self._homes]

    def term(self, number: int) -> TermDesign:
        """Return the features of one term, at their place in the design."""
        home = self.design.terms[self._homes[number]]
        member = number - int(self._homes.searchsorted(self._homes[number]))
        if (term := home.term.member(member)) is home.term:
            return home
        return term_design(term).starting_at(home.columns.start + member)

    @cached_property
    def owners(self) -> Indices:
        """The term of each column."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def spreads(self, shares: Floats) -> Floats:
        """Return each column's standard deviation, or infinity if it does not vary."""
        spreads = np.sqrt(np.einsum("ij,ij,j->i", self.values, self.values, shares))
        return np.where(spreads > 1e-10 * np.abs(self.means), spreads, np.inf)

    def subspace_spreads(self, shares: Floats) -> Floats:
        """Return `spreads`, but for each feature of a curved subspace the largest in it."""
        spreads = self.spreads(shares)
        for block in self.design.blocks:
            if any(part.truncated for part in block.subspace.parts):
                own = spreads[block.columns]
                own[:] = own[np.isfinite(own)].max(initial=0) or np.inf
        return spreads

    def subspace_totals(self, shares: Floats) -> Floats:
        """Return for each column the root of its subspace's total variance, or infinity."""
        variances = np.nan_to_num(self.spreads(shares), posinf=0) ** 2
        for block in self.design.blocks:
            variances[block.columns] = variances[block.columns].sum() or np.inf
        return np.sqrt(variances)

    def divide(self, spreads: Floats) -> Columns:
        """Return the columns in other units, using up this object's memory."""
        np.divide(self.values, spreads[:, None], out=self.values)
        lift = sparse.csc_array(self.lift @ sparse.diags_array(1 / spreads))
        return replace(self, means=self.means / spreads, lift=lift)

    def terms_in(self, step: Step) -> Indices:
        """Return the numbers of the terms that a step uses."""
        return np.unique(self.owners[step.columns])

    def combine(self, term: int, coefficients: Floats) -> Floats:
        """Return a row of values for each column of coefficients of one term's columns."""
        return coefficients.T @ self.values[self._spans[term]]

    @cached_property
    def _spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *self.sizes.cumsum().tolist()])]

    def _components(self, step: Step) -> Iterator[Floats]:
        whole = self.dense([step])[:, 0]
        return (self.combine(term, whole[self._spans[term]]) for term in self.terms_in(step))

    def components(self, step: Step) -> tuple[Indices, Floats]:
        """Return the terms that a step uses, and their values: (terms, functions, rows)."""
        terms, shape = self.terms_in(step), (step.coefficients.shape[1], self.values.shape[1])
        return terms, np.reshape(list(self._components(step)), (len(terms), *shape))

    def functions(self, step: Step, rows: int) -> Floats:
        """Return the sum of a step's components."""
        return sum(self._components(step), np.zeros((step.coefficients.shape[1], rows)))

    def importance(
        self, steps: Sequence[Step], shares: Floats, wanted: Mask | None = None
    ) -> Floats:
        """Return the mean size of the centred components, or of those `wanted`: (steps, terms)."""
        whole = self.dense(steps)
        sizes = np.zeros((len(steps), len(self.sizes)))
        used = np.unique(self.owners[np.concatenate([step.columns for step in steps])])
        at_once = max(_MOST_VALUES // len(shares), 1)

        def measure(term: int) -> None:
            own = whole[self._spans[term]]
            present = np.flatnonzero(own.any(axis=(0, 2)))
            for start in range(0, len(present), at_once):
                some = present[start : start + at_once]
                values = self.combine(term, own[:, some].reshape(len(own), -1))
                sizes[some, term] = _lengths(values, whole.shape[2]) @ shares

        terms = used if wanted is None else used[wanted[used]]
        parallel_map(measure, terms.tolist(), pays=len(shares) > _BLOCK_ROWS)
        return sizes

    def dense(self, steps: Sequence[Step]) -> Floats:
        """Return the steps' coefficients, zeros included: (columns, steps, functions)."""
        whole = np.zeros((len(self.values), len(steps), steps[0].coefficients.shape[1]))
        for number, step in enumerate(steps):
            whole[step.columns, number] = step.coefficients
        return whole

    def stretched(self, stretch: Mapping[str, int], step: Step, edf: Floats) -> dict[str, int]:
        """Give more features to each term whose last ones carry visible degrees of freedom."""
        influence = np.zeros(len(self.values))
        more = dict(stretch)
        influence[step.columns] = edf / step.coefficients.shape[1]
        for term in (self.design.terms[k] for k in np.unique(self._homes[self.terms_in(step)])):
            now = stretch.get(term.term.label, 1)
            for block in term.blocks:
                own = influence[block.columns]
                room = len(own) < block.subspace.dimension and now < MOST_STRETCH
                last = own[-(len(own) // 4 + 1) :].mean()
                if room and last > _VISIBLE:
                    more[term.term.label] = min((4 if last > 0.5 else 2) * now, MOST_STRETCH)
        return more


def _lengths(values: Floats, width: int) -> Floats:
    """Return the norms of each `width` rows together, using up the array."""
    if width == 1:
        return np.abs(values, out=values)
    return np.linalg.norm(values.reshape(-1, width, values.shape[1]), axis=1)
