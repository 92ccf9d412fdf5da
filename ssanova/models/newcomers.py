"""The random effects of levels that were not fitted, which add to a new observation's spread."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Indices, ranks_of
from ssanova.design.variables import Columns
from ssanova.fitting.layout import Placed
from ssanova.frame.table import Table
from ssanova.models.grids import Grid, typical
lazy from ssanova.models.predictor import Predictor


class _Effect(NamedTuple):
    """One random subspace: its loadings (normals, rows), and the columns that it reads.

    `groups` names those of its levels, unless each row is a level by itself.
    """

    function: int
    loadings: Floats
    columns: Columns
    groups: list[str]

    def levels(self, others: Columns) -> Indices:
        """Return each row's level, in an order that does not depend on that of the rows."""
        count = self.loadings.shape[1]
        if self.groups:
            return ranks_of((np.asarray(self.columns[n]).astype(str) for n in self.groups), count)
        codes = (pd.factorize(each, sort=True)[0] for each in (others | self.columns).values())
        return ranks_of([*codes, np.arange(count)], count)


def newcomers_variance(predictor: Predictor, grid: Grid, new: Any) -> Floats:
    """Return what unknown levels add to the variance of the first function, at each row."""
    own = (each.loadings for each in _effects(predictor, grid, new) if each.function == 0)
    return sum(((loadings**2).sum(axis=0) for loadings in own), np.zeros(len(grid.index)))


def draw_newcomers(predictor: Predictor, grid: Grid, new: Any, rng: np.random.Generator) -> Floats:
    """Draw each function's effects of the unknown levels, at each row."""
    drawn = np.zeros((len(predictor.family.functions), len(grid.index)))
    for effect in _effects(predictor, grid, new):
        levels = effect.levels(grid.columns)
        normals = rng.standard_normal((len(effect.loadings), levels.max() + 1))
        drawn[effect.function] += (effect.loadings * normals[:, levels]).sum(axis=0)
    return drawn


def _effects(predictor: Predictor, grid: Grid, new: Any) -> Iterator[_Effect]:
    """Yield each subspace that has unknown levels."""
    encoder, count = predictor.covariates.encoder, len(grid.index)
    for placed in (p for p in predictor.posterior.layout.penalised if p.block.term.groups):
        term, given = placed.block.term, placed in predictor.whole.blocks
        names = [name for m in term.marginals if given or not m.random for name in m.variables]
        columns = _columns(predictor, grid, new, encoder.columns(names))
        encoded, complete = encoder.encode(columns, count, names)
        unknown = complete.copy()
        if given and complete.any():
            factors = (m for m in term.marginals if m.random)
            seen = [m.covers(*(encoded[name] for name in m.variables)) for m in factors]
            unknown[complete] = ~np.logical_and.reduce(np.array(seen))
        if unknown.any():
            features = _features(predictor, placed, encoded)
            loadings = np.zeros((len(features), count))
            loadings[:, complete] = features * predictor.variances[placed.label] ** 0.5
            groups = encoder.columns(term.groups) if given else []
            yield _Effect(placed.function, loadings * unknown, columns, groups)


def _columns(predictor: Predictor, grid: Grid, new: Any, names: list[str]) -> Columns:
    """Add to the grid's columns any that only a random slope reads: as given, or else typical."""
    covariates, count = predictor.covariates, len(grid.index)
    known = covariates.model._binding.sample.columns if new is None else grid.columns
    if absent := [name for name in names if name not in known]:
        table = Table({} if new is None else new)
        held = {name: typical(covariates, name).repeat(count) for name in absent}
        known = known | held | covariates.encoder.read(table, [n for n in absent if n in table])
    return {name: known[name] for name in names}


def _features(predictor: Predictor, placed: Placed, encoded: dict[str, Any]) -> Floats:
    """Return the features of a subspace within one level."""
    block, design = placed.block, predictor.posterior.layout.designs[placed.function]
    axes = list(
        zip(block.term.marginals, design.term_of(block.term).bases, block.index, strict=True)
    )
    first = np.logical_and.reduce([index == index[0] for m, _, index in axes if m.random])
    product = np.ones((first.sum(), 1))
    for marginal, basis, index in (axis for axis in axes if not axis[0].random):
        local = basis.local(*(encoded[name] for name in marginal.variables))
        product = product * basis.features(local, index.max() + 1)[index[first]]
    return product
