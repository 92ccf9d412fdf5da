"""Evaluate some or all of the components of a fit at new covariates."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ssanova.arrays import Floats, Indices
from ssanova.design.batches import Batch, Section
from ssanova.design.coordinates import Coordinates, outer_products
from ssanova.design.design import Design, cut_down
from ssanova.design.levels import feature_coordinates
from ssanova.design.slopes import SlopeCoordinates, slope_name
from ssanova.design.sparse import choose_coordinates
from ssanova.design.variables import Encoded
from ssanova.families.quantities import Link
from ssanova.fitting.layout import Placed
from ssanova.inference.posterior import Posterior
from ssanova.kernels import Marginal


@dataclass(frozen=True)
class Components:
    """A sum of chosen blocks and offsets."""

    posterior: Posterior
    blocks: Collection[Placed]
    offsets: Collection[str]

    @classmethod
    def whole(cls, posterior: Posterior) -> Components:
        """Choose everything, which gives the linear predictors."""
        offsets = {name for each in posterior.specifications for name in each.offsets}
        return cls(posterior, posterior.layout.blocks, sorted(offsets))

    def under(self, root: Floats | None) -> Components:
        """Return the same sum, with another root of the covariance if one is given."""
        return self if root is None else replace(self, posterior=replace(self.posterior, root=root))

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
        return cut_down(self.posterior.layout.designs, {p.block.term for p in self.blocks})

    def levels(self, encoded: Encoded, count: int) -> Indices:
        """Return each row's level of the eliminated random effects, or -1 if it has none."""
        nesting = self.posterior.layout.designs[0].nesting
        return np.broadcast_to(nesting.levels(self.marginals, encoded) if nesting else -1, count)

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
    """Components, or their derivatives of some `order`, prepared for about `rows` rows.

    At 0 rows they are always evaluated in dense blocks.
    """

    def __init__(self, components: Components, rows: int, order: int = 0) -> None:
        self._components, self._posterior = components, components.posterior
        fragile = bool(self._posterior.layout.conditioners)
        slopes = partial(SlopeCoordinates, order=order)
        self._distinct: Mapping[Design, Coordinates] = (
            {design: feature_coordinates(design, slopes) for design in components.designs}
            if order
            else choose_coordinates(components.designs, 0 if fragile else rows)
        )
        self.dense = not any(each.square for each in self._distinct.values())
        self._coefficients = self._expand(self._posterior.coefficients)
        self._offsets = [
            [slope_name(name, order) for name in each.offsets if name in components.offsets]
            for each in self._posterior.specifications
        ]
        self.block_rows = min(each.block_rows for each in self._distinct.values())

    def _expand(self, array: Floats) -> list[Floats]:
        pairs = zip(self._components.designs, self._components.restrict(array), strict=True)
        return [self._distinct[design].expand(piece) for design, piece in pairs]

    @cached_property
    def _roots(self) -> list[Floats]:
        return self._expand(self._posterior.root)

    @cached_property
    def _covariances(self) -> dict[tuple[int, int], Floats]:
        return outer_products(self._roots)

    def section(self, batch: Batch, encoded: Encoded) -> Section:
        """Evaluate the design on a block of units."""
        return Section(batch, encoded, self._components.designs, self._distinct)

    def linked(self, section: Section, link: Link) -> tuple[Floats, Floats]:
        """Return a link's values and Jacobian; NaN where the data leave the values open."""
        values, jacobian = link(section.predictors(self._coefficients, self._offsets))
        if self._posterior.layout.null.size:
            drift = section.times(self._expand(self._posterior.layout.null))
            blank = np.where(np.abs(drift).max(axis=(0, 1)) > 1e-6, np.nan, 0)
            return values + blank, jacobian + blank
        return values, jacobian

    def summed_loadings(self, section: Section, jacobian: Floats) -> Floats:
        """Return the `loadings` summed over the units, at the cost of one pass."""
        total = np.zeros((len(jacobian), self._posterior.root.shape[1]))
        for j, (feed, rows) in enumerate(zip(section.feeds, section.rows, strict=True)):
            sums = np.zeros((len(jacobian), len(self._roots[feed])))
            for outcome, weights in zip(sums, jacobian[:, j], strict=True):
                rows.add_sums(outcome, np.ascontiguousarray(weights))
            total += sums @ self._roots[feed]
        return total

    def loadings(self, section: Section, jacobian: Floats) -> Floats:
        """Return quantities' coefficients on standard normals: (outcomes, normals, units)."""
        return np.einsum("oki,kri->ori", jacobian, section.times(self._roots))

    def variances(self, section: Section, jacobian: Floats) -> Floats:
        """Return the variances of quantities with this Jacobian, of shape (outcomes, units)."""
        if self.dense:
            loadings = self.loadings(section, jacobian)
            return np.einsum("ori,ori->oi", loadings, loadings)
        covariance = section.quadratic_forms(self._covariances)
        return np.einsum("oji,jki,oki->oi", jacobian, covariance, jacobian).clip(0)
