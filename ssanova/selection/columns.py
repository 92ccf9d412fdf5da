"""The columns of a selection model: features of its terms, evaluated on the rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ssanova.arrays import Floats, Indices
from ssanova.design.coordinates import DenseCoordinates
from ssanova.design.design import Design, TermDesign, lay_out_term, starting_size
from ssanova.design.terms import Subspace, Term
from ssanova.errors import SSANOVAError
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Step
from ssanova.kernels.categorical import Levels

MOST_NUMBERS = 250_000_000

_PACE = 4.0  # gives a curve 13 features to start with
MOST_STRETCH = 32
_BLOCK_ROWS = 8192
_VISIBLE = 0.02  # degrees of freedom of a subspace's last features, beyond which it needs more

Omission = Callable[[Levels], str | None]


def term_design(term: Term, stretch: int = 1, omitted: Omission | None = None) -> TermDesign:
    """Return a term's features, of which a truncated subspace has `stretch` times the usual.

    With `omitted`, a factor's features are the indicators of all levels but the one it names.
    """
    sizes, ranks = starting_size(term, _PACE * stretch)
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
    count = 0
    for term in terms:
        ranks = starting_size(term, _PACE)[1]
        count += sum(ranks.get(each.label, each.dimension) for each in term.subspaces)
    check_size(count, rows)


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
    def of(cls, terms: Iterable[TermDesign], loss: Loss) -> "Columns":
        """Evaluate the features of these terms."""
        design, rows = Design.of(terms), loss.problem.rows
        check_size(design.size, rows)
        values, coordinates = np.empty((design.size, rows)), DenseCoordinates(design)
        for start in range(0, rows, _BLOCK_ROWS):
            block = slice(start, min(start + _BLOCK_ROWS, rows))
            encoded = {name: each[..., block] for name, each in loss.problem.encoded.items()}
            values[:, block] = coordinates.rows(encoded, block.stop - start).matrix
        means = values @ loss.shares
        values -= means[:, None]
        sizes = np.array([t.columns.stop - t.columns.start for t in design.terms], dtype=np.intp)
        return cls(design, values, means, sizes, sparse.eye_array(design.size, format="csc"))

    @property
    def labels(self) -> list[str]:
        """The terms' labels."""
        return [each.term.label for each in self.design.terms]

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

    def divide(self, spreads: Floats) -> "Columns":
        """Return the columns in other units, using up this object's memory."""
        np.divide(self.values, spreads[:, None], out=self.values)
        lift = sparse.csc_array(self.lift @ sparse.diags_array(1 / spreads))
        return replace(self, means=self.means / spreads, lift=lift)

    def terms_in(self, step: Step) -> Indices:
        """Return the numbers of the terms that a step uses."""
        return np.unique(self.owners[step.columns])

    def components(self, step: Step) -> tuple[Indices, Floats]:
        """Return the terms that a step uses, and their values: (terms, functions, rows)."""
        terms, places = np.unique(self.owners[step.columns], return_inverse=True)
        width = step.coefficients.shape[1]
        rows = (places[:, None] * width + np.arange(width)).ravel()
        entries = step.coefficients.ravel(), (rows, step.columns.repeat(width))
        summing = sparse.csr_array(entries, shape=(len(terms) * width, len(self.values)))
        return terms, (summing @ self.values).reshape(len(terms), width, self.values.shape[1])

    def importance(self, step: Step, shares: Floats) -> Floats:
        """Return the mean size of each term's centred component."""
        terms, values = self.components(step)
        sizes = np.zeros(len(self.sizes))
        lengths = np.abs(values[:, 0]) if values.shape[1] == 1 else np.linalg.norm(values, axis=1)
        sizes[terms] = lengths @ shares
        return sizes

    def dense(self, steps: Sequence[Step]) -> Floats:
        """Return the steps' coefficients, zeros included: (columns, steps, functions)."""
        whole = np.zeros((len(self.values), len(steps), steps[0].coefficients.shape[1]))
        for number, step in enumerate(steps):
            whole[step.columns, number] = step.coefficients
        return whole

    def stretched(self, stretch: Mapping[str, int], step: Step, edf: Floats) -> dict[str, int]:
        """Give more features to each term whose last ones carry visible degrees of freedom."""
        influence, more = np.zeros(len(self.values)), dict(stretch)
        influence[step.columns] = edf / step.coefficients.shape[1]
        for term in (self.design.terms[number] for number in self.terms_in(step)):
            now = stretch.get(term.term.label, 1)
            for block in term.blocks:
                own = influence[block.columns]
                room = len(own) < block.subspace.dimension and now < MOST_STRETCH
                last = own[-(len(own) // 4 + 1) :].mean()
                if room and last > _VISIBLE:
                    more[term.term.label] = min((4 if last > 0.5 else 2) * now, MOST_STRETCH)
        return more
