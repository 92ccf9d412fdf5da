"""Choose the random effects that a fit eliminates level by level."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from ssanova.archive import archived
from ssanova.arrays import Indices, extreme_rows
from ssanova.design.terms import Term
from ssanova.design.variables import Encoded
from ssanova.kernels import Marginal, RandomEffect
from ssanova.kernels.categorical import Levels

_FEWEST_COLUMNS = 150  # below this, dense algebra is as fast
_CURVE_FEATURES = 15
_OTHER_COLUMNS = 50


@archived
@dataclass(frozen=True, eq=False)
class Nesting:
    """A grouping factor, and those that are nested in it.

    Attributes
    ----------
    count : int
        The number of the outer factor's levels.
    parents : mapping
        For each factor, the outer level within which each of its own lies.
    """

    count: int
    parents: Mapping[RandomEffect, Indices]

    def holds(self, term: Term) -> bool:
        """Tell whether each of a term's coefficients belongs to one outer level."""
        return grouping_of(term) in self.parents

    def levels(self, marginals: Iterable[Marginal], encoded: Encoded) -> Indices:
        """Return each row's outer level, as far as these marginals tell it, or else -1."""
        found = np.array(-1)
        for factor in (each for each in self.parents if each in marginals):
            found = np.maximum(found, np.append(self.parents[factor], -1)[factor.cells(encoded)])
        return found


def grouping_of(term: Term) -> RandomEffect | None:
    """Return a term's random factor, if it has exactly one."""
    factors = [marginal for marginal in term.marginals if isinstance(marginal, RandomEffect)]
    return factors[0] if len(factors) == 1 else None


def choose_nesting(
    terms: Iterable[Term], encoded: Encoded, units: Sequence[Sequence[slice | Indices]]
) -> Nesting | None:
    """Return the nesting that makes a factorisation cheapest, or None if a dense one will do.

    `units` lists the rows of each member of each batch. A unit must lie within one level.
    """
    widths: dict[RandomEffect, int] = {}
    for term in terms:
        if factor := grouping_of(term):
            widths[factor] = widths.get(factor, 0) + _width(term)
    total = sum(len(factor.levels) * width for factor, width in widths.items())
    if total < _FEWEST_COLUMNS:
        return None
    cells = {factor: factor.cells(encoded) for factor in widths}
    best, least = None, np.inf
    for outer, levels in cells.items():
        if any((levels[rows] != levels[unit[0]]).any() for unit in units for rows in unit[1:]):
            continue
        parents = {f: p for f in cells if (p := parents_of(cells[f], levels)) is not None}
        own = sum(int(np.bincount(p).max()) * widths[f] for f, p in parents.items())
        rest = _OTHER_COLUMNS + total - sum(len(p) * widths[f] for f, p in parents.items())
        # Algebra on a stack of small matrices is a few times slower than on one large one.
        cost = len(outer.levels) * own * (2 * own + rest) ** 2 + rest**3
        if cost < least:
            best, least = Nesting(len(outer.levels), parents), cost
    return best


def _width(term: Term) -> int:
    """Guess the number of coefficients that each level will have."""
    sizes = (
        (min(p.dimension, _CURVE_FEATURES) if p.truncated else p.dimension for p in parts)
        for parts in ([p for p in each.parts if p.name != "random"] for each in term.subspaces)
    )
    return sum(map(prod, sizes))


def parents_of(inner: Indices, outer: Indices) -> Indices | None:
    """Return the outer level of each inner one, or None if one lies in several."""
    parents = np.zeros(inner.max() + 1, dtype=np.intp)
    parents[inner] = outer
    return parents if (parents[inner] == outer).all() else None


def nesting_witnesses(factors: Sequence[Levels], encoded: Encoded) -> Indices:
    """Choose few rows on which `parents_of` says of any two factors what it says on all."""
    cells = [pd.factorize(factor.cells(encoded))[0] for factor in factors]
    return np.unique(
        np.concatenate([extreme_rows(inner, f.cells(encoded)) for inner in cells for f in factors])
    )
