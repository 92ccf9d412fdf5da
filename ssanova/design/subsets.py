"""Choose the rows whose representers span a fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np
lazy from scipy.cluster.vq import kmeans, vq

from ssanova.archive import archived
from ssanova.arrays import Floats, Indices, Mask
from ssanova.design.design import TermDesign
from ssanova.design.representers import MOST_REPRESENTERS, represent
from ssanova.design.terms import Term
from ssanova.design.variables import SHARES, Encoded
from ssanova.errors import SSANOVAError, check_choice, check_whole
from ssanova.frame.table import as_series
from ssanova.kernels.cloud import Spread

_MOST_CANDIDATES = 20_000


@archived
class Representers:
    """A basis of the representers of some rows, for ``fit(basis=...)``.

    Parameters
    ----------
    count : int, optional
        How many rows to choose.
    method : {"greedy", "cluster", "random"}
        Take the row furthest from those so far, again and again; those nearest to the centres of
        k-means clusters; or a random sample. The first two use the standardised covariates.
    rows : array, optional
        In place of `count`: positions in the table, from 0, or a mask of its rows.
    seed : int

    Examples
    --------
    >>> import ssanova as ss
    >>> model = ss.SSANOVA("gly ~ s(dur) * s(bmi)", ss.datasets.load("wesdr"))
    >>> model.fit(basis=ss.Representers(40, "cluster")).converged
    True
    """

    def __init__(
        self, count: int | None = None, method: str = "greedy", *, rows: Any = None, seed: int = 0
    ) -> None:
        check_choice("way to choose representers", method, ("greedy", "cluster", "random"))
        if (count is None) == (rows is None):
            raise SSANOVAError("Give Representers either a count or rows=.")
        self.count = None if count is None else check_whole("count", count, 2)
        self.method, self.seed = method, check_whole("seed", seed)
        self.rows = None if rows is None else as_series(rows, "rows").to_numpy()
        if self.rows is not None and self.rows.dtype.kind not in "biu":
            raise SSANOVAError("rows must be whole positions in the table, or a mask of its rows.")

    def describe(self) -> str:
        """Say what the basis is, for a summary."""
        if self.count == EXACT.count:
            return "The basis holds the representer of every row."
        rows = "the given rows" if self.count is None else f"{self.count:,} {self.method} rows"
        return f"The basis holds only the representers of {rows}, so the fit is approximate."

    def among(self, used: Mask) -> Representers:
        """Restate given rows as positions among those of the table that are used."""
        if self.rows is None:
            return self
        chosen = np.zeros(len(used), dtype=bool)
        try:
            chosen[self.rows] = True
        except IndexError:
            raise SSANOVAError(f"rows does not suit a table of {len(used):,} rows.") from None
        if chosen[used].sum() < 2:
            raise SSANOVAError("At least two of the given rows must be among those fitted.")
        return Representers(rows=np.flatnonzero(chosen[used]))

    def span(
        self, terms: Iterable[Term], encoded: Encoded, order: Indices
    ) -> dict[Term, TermDesign]:
        """Return the design of each smooth term; `order` is the rows' canonical order."""
        if SHARES in encoded:
            raise SSANOVAError("Averages over regions need the default basis.")
        smooth = [t for t in dict.fromkeys(terms) if not t.groups and _is_truncated(t)]
        if not smooth:
            return {}
        names = dict.fromkeys(name for term in smooth for name in term.variables)
        rows = self._choose(np.vstack([encoded[name] for name in names]).T.astype(float), order)
        return {term: represent(term, encoded, rows, order) for term in smooth}

    def _choose(self, points: Floats, order: Indices) -> Indices:
        if self.rows is not None:
            return self.rows
        assert self.count
        first = np.unique(points[order], axis=0, return_index=True)[1]
        if self.count >= len(first):
            return order
        if self.count > MOST_REPRESENTERS:
            raise SSANOVAError(
                f"The basis would have {self.count:,} representers; the limit is "
                f"{MOST_REPRESENTERS:,}."
            )
        rng = np.random.default_rng(self.seed)
        candidates = rng.permutation(order[first])[:_MOST_CANDIDATES]
        if self.method == "random":
            return candidates[: self.count]
        points = (points[candidates] - points.mean(axis=0)) / points.std(axis=0)
        spread = Spread(np.ones(len(points)), lambda k: ((points - points[k]) ** 2).sum(axis=1))
        chosen = spread.first(self.count)
        return candidates[chosen if self.method == "greedy" else _central(points, chosen)]


def _is_truncated(term: Term) -> bool:
    return any(part.truncated for marginal in term.marginals for part in marginal.parts)


def _central(points: Floats, start: Indices) -> Indices:
    """Return the point nearest to the centre of each k-means cluster."""
    centres = kmeans(points, points[start], thresh=1e-3)[0]
    return np.unique(vq(0.9999 * centres, points)[0])  # a pair is equally near its own centre


EXACT = Representers(2**62)
