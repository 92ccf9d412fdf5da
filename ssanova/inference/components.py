"""Evaluate some or all of the components of a fit at new covariates."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from ssanova.arrays import Floats, Mask
from ssanova.design.coordinates import (
    DenseCoordinates,
    Rows,
    outer_products,
    quadratic_forms,
)
from ssanova.design.design import Design
from ssanova.design.sparse import choose_coordinates
from ssanova.design.variables import Encoded
from ssanova.fitting.layout import Placed
from ssanova.inference.posterior import Posterior
from ssanova.kernels import Marginal
from ssanova.threads import parallel_map

Result = TypeVar("Result")


@dataclass(frozen=True)
class Components:
    """A sum of chosen blocks and offsets.

    Attributes
    ----------
    feeds : tuple of int
        The functions to evaluate, one for each row of the results.
    """

    posterior: Posterior
    blocks: Collection[Placed]
    offsets: Collection[str]
    feeds: tuple[int, ...]

    @classmethod
    def whole(cls, posterior: Posterior) -> "Components":
        """Choose everything, which gives the linear predictors."""
        offsets = {name for each in posterior.specifications for name in each.offsets}
        return cls(posterior, posterior.layout.blocks, sorted(offsets), posterior.feeds)

    @property
    def marginals(self) -> list[Marginal]:
        """The marginal spaces that are evaluated."""
        return list(dict.fromkeys(m for p in self.blocks for m in p.block.term.marginals))

    @property
    def variables(self) -> list[str]:
        """The variables that the sum depends on."""
        names = [name for marginal in self.marginals for name in marginal.variables]
        return list(dict.fromkeys([*names, *self.offsets]))

    @cached_property
    def designs(self) -> list[Design]:
        """Each function's design, cut down to the terms in use."""
        terms, designs = {p.block.term for p in self.blocks}, self.posterior.layout.designs
        cut = {design: design.keeping(terms) for design in designs}
        return [cut[design] for design in designs]

    def restrict(self, array: Floats) -> list[Floats]:
        """Split the first axis among `designs`, with zeros for the blocks not chosen."""
        chosen, layout = set(self.blocks), self.posterior.layout
        terms = {placed.block.term for placed in chosen}
        pieces: list[list[Floats]] = [[array[:0]] for _ in layout.designs]
        for placed in layout.blocks:
            if placed.block.term in terms:
                pieces[placed.function].append(array[placed.columns] * (placed in chosen))
        return [np.concatenate(each) for each in pieces]


class Evaluator:
    """Components, prepared for `count` rows, which it takes in blocks.

    With `dense` it never uses local coordinates, whose advantage is lost on `loadings`.
    """

    def __init__(self, components: Components, count: int, dense: bool = False) -> None:
        self._components, self._posterior = components, components.posterior
        dense = dense or bool(self._posterior.layout.conditioners)
        self._distinct = choose_coordinates(components.designs, 0 if dense else count)
        self._dense = all(isinstance(c, DenseCoordinates) for c in self._distinct.values())
        self._count = count
        self._coefficients = self._expand(self._posterior.coefficients)

    def _expand(self, array: Floats) -> list[Floats]:
        pairs = zip(self._components.designs, self._components.restrict(array), strict=True)
        return [self._distinct[design].expand(piece) for design, piece in pairs]

    @cached_property
    def _roots(self) -> list[Floats]:
        return self._expand(self._posterior.root)

    @cached_property
    def _covariances(self) -> dict[tuple[int, int], Floats]:
        return outer_products([self._roots[feed] for feed in self._components.feeds])

    def map(self, work: Callable[[Encoded, list[Rows]], Result], encoded: Encoded) -> list[Result]:
        """Apply `work` to each block's variables and the rows of each function's design."""
        size = min(each.block_rows for each in self._distinct.values())

        def block(start: int) -> Result:
            part = {name: values[..., start : start + size] for name, values in encoded.items()}
            rows = {
                d: c.rows(part, min(size, self._count - start)) for d, c in self._distinct.items()
            }
            return work(part, [rows[design] for design in self._components.designs])

        return parallel_map(block, range(0, self._count, size), pays=self._count > 20_000)

    def values(self, encoded: Encoded, rows: list[Rows]) -> Floats:
        """Return the sum for each feed, of shape (k, rows)."""
        components, specifications = self._components, self._posterior.specifications
        values = np.array([rows[f].times(self._coefficients[f]) for f in components.feeds])
        for sums, feed in zip(values, components.feeds, strict=True):
            for name in specifications[feed].offsets:
                sums += encoded[name] if name in components.offsets else 0
        return values

    def unidentified(self, rows: list[Rows]) -> Mask:
        """Mark the rows whose values would change along a direction that the data leave open."""
        null = self._expand(self._posterior.layout.null)
        drift = np.array([rows[f].times(null[f].T) for f in self._components.feeds])
        return (np.abs(drift) > 1e-6).any(axis=(0, 1))

    def loadings(self, rows: list[Rows]) -> Floats:
        """Return the values' coefficients on standard normals, of shape (k, normals, rows)."""
        return np.array([rows[feed].times(self._roots[feed].T) for feed in self._components.feeds])

    def variances(self, rows: list[Rows], jacobian: Floats) -> Floats:
        """Return the variances of quantities with this Jacobian, of shape (outcomes, rows)."""
        if self._dense:
            loadings = np.einsum("oki,kri->ori", jacobian, self.loadings(rows))
            return np.einsum("ori,ori->oi", loadings, loadings)
        covariance = quadratic_forms([rows[f] for f in self._components.feeds], self._covariances)
        return np.einsum("oji,jki,oki->oi", jacobian, covariance, jacobian).clip(0)
