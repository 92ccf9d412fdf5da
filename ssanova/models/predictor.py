"""Turn requests in the user's names into evaluations of the posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.design.batches import Batch
from ssanova.design.encoder import check_domains
from ssanova.design.terms import Term
from ssanova.design.variables import Encoded
from ssanova.errors import SSANOVAError, check_choice, unknown
from ssanova.families import Family, Quantity
from ssanova.fitting.layout import Placed
from ssanova.frame.columns import read_labels
from ssanova.frame.table import Table
from ssanova.inference.components import Components
from ssanova.inference.functionals import Evaluation
from ssanova.inference.posterior import Posterior
from ssanova.models.grids import Covariates, Grid
from ssanova.models.labels import match_label
from ssanova.report.estimate import Estimate


def labelled(values: Floats, outcomes: Sequence[str], index: pd.Index) -> Any:
    """Return a Series for one outcome, or a DataFrame for several."""
    if len(outcomes) == 1:
        return pd.Series(values[0], index, copy=True)
    return pd.DataFrame(values.T, index, list(outcomes), copy=True)


class Target(NamedTuple):
    """What to evaluate: the family's quantity named `which`, or else the functions `feeds`."""

    quantity: Quantity
    which: str = ""
    feeds: tuple[int, ...] = ()


@dataclass(frozen=True)
class Predictor:
    """Everything that a fit can say about covariate values."""

    posterior: Posterior
    family: Family
    covariates: Covariates

    @cached_property
    def whole(self) -> Components:
        """All of the components."""
        return Components.whole(self.posterior)

    @cached_property
    def _blocks(self) -> dict[str, list[Placed]]:
        """The blocks that each label means, with or without its function's name."""
        layout, meanings = self.posterior.layout, dict[str, list[Placed]]()
        for placed in layout.blocks:
            term, subspace = placed.block.term.label, placed.block.subspace.label
            function = layout.functions[placed.function]
            labels = [term] if placed.block.term.parametric else [term, subspace]
            unqualified = [] if function.constant else labels
            for label in dict.fromkeys([*unqualified, *map(function.qualify, labels)]):
                meanings.setdefault(label, []).append(placed)
        return meanings

    def predict(self, new: Any, which: str) -> Any:
        """Return the quantity at each row."""
        target, grid = self._quantity(which), self.rows(new, self.whole)
        (values,) = self._evaluate(self.whole, target, grid, errors=False)
        return labelled(target.quantity.scale.inverse(values), target.quantity.outcomes, grid.index)

    def estimate(self, new: Any, which: str | None, terms: str | Sequence[str] | None) -> Estimate:
        """Return the quantity, or a sum of terms, at each row with its interval."""
        components = self.whole if terms is None else self._select(terms)
        quantity = self._quantity(which or ("mean" if terms is None else "linear"))
        grid = self.rows(new, components)
        return replace(
            self._estimate(components, quantity, grid), grid=pd.DataFrame(index=grid.index)
        )

    def functions(self, grid: Grid) -> tuple[Floats, Encoded, Mask]:
        """Return each function and variable at a grid's complete rows, and mark those rows."""
        feeds = tuple(range(len(self.family.functions)))
        target = Target(Quantity("", ("",) * len(feeds)), feeds=feeds)
        evaluation, complete = self.evaluation(self.whole, target, grid)
        return evaluation.compute(errors=False)[0], evaluation.encoded, complete

    def component(self, label: str, at: Any) -> Estimate:
        """Return one term or subspace over a grid of its own covariates."""
        label = match_label("term", label, self._blocks)
        return replace(self._sum_over_grid(self._blocks[label], label, at), _reference=0.0)

    def effect(self, names: Sequence[str], at: Any, which: str) -> Estimate:
        """Return the quantity over a grid of the named columns."""
        columns = self.covariates.encoder.columns(self.whole.variables)
        for name in names:
            if not isinstance(name, str) or name not in columns:
                raise SSANOVAError(unknown("covariate", name, columns))
        if not names and at is None:
            raise SSANOVAError(
                f"Name a covariate to vary, as in effect({next(iter(columns), 'x')!r})."
            )
        varied = list(dict.fromkeys([*names, *self._interacting_factors(names)]))
        grid = self.covariates.grid(varied, columns, at, self._points(self.whole))
        return self._estimate(
            self.whole, self._quantity(which), self._observed_cells(grid, self.whole, at)
        )

    def pictures(self, labels: str | Sequence[str] | None) -> list[Estimate]:
        """Return what to draw for each term."""
        if labels is None:
            terms = (placed.block.term for placed in self.posterior.layout.blocks)
            labels = list(dict.fromkeys(term.label for term in terms if term.marginals))
        if not labels:
            raise SSANOVAError("There is no term to plot.")
        return [self._picture(label) for label in ([labels] if isinstance(labels, str) else labels)]

    def _picture(self, label: str) -> Estimate:
        label = match_label("term", label, self._blocks)
        blocks = self._blocks[label]
        term = blocks[0].block.term
        factors = [name for name in term.variables if self.covariates.is_labels(name)]
        if not label.endswith(term.label) or len(term.variables) != len(factors) + 1 or not factors:
            return self.component(label, None)
        # The interaction alone would show mirror images, each with half of the gap.
        functions = {placed.function for placed in blocks}
        within = [
            placed
            for placed in self.posterior.layout.blocks
            if placed.function in functions
            and set(placed.block.term.variables) <= set(term.variables)
        ]
        return self._sum_over_grid(within, label.replace(term.label, _crossed(term)), None)

    def _quantity(self, which: str) -> Target:
        quantities = self.family.quantities()
        check_choice("scale of prediction", which, quantities)
        return Target(quantities[which], which)

    def _select(self, labels: str | Sequence[str]) -> Components:
        offsets = {f"offset({name})": name for name in self.whole.offsets}
        given = [labels] if isinstance(labels, str) else labels
        found = [match_label("term", label, [*self._blocks, *offsets]) for label in given]
        blocks = dict.fromkeys(placed for label in found for placed in self._blocks.get(label, []))
        return replace(
            self.whole, blocks=list(blocks), offsets=[offsets[k] for k in found if k in offsets]
        )

    def _interacting_factors(self, names: Sequence[str]) -> list[str]:
        terms = (placed.block.term for placed in self.posterior.layout.blocks)
        read = (self.covariates.encoder.columns(term.variables) for term in terms)
        joined = (column for columns in read if set(columns) & set(names) for column in columns)
        return [column for column in joined if self.covariates.is_labels(column)]

    def _points(self, components: Components) -> int:
        """Return enough points for a curve to show its finest detail."""
        return max(
            100, 3 * max(int(placed.block.index.max(initial=0)) for placed in components.blocks)
        )

    def rows(self, new: Any, components: Components) -> Grid:
        """Read the columns that the components need, and any that group the rows into units."""
        encoder = self.covariates.encoder
        names = encoder.columns(components.variables)
        if new is None:
            sample = self.covariates.sample
            units = {name: sample.columns[name] for name in self.family.columns}
            return Grid({name: sample.columns[name] for name in names}, sample.index, units)
        table = Table(new)
        units = {name: read_labels(table[name], name) for name in self.family.columns}
        return Grid(encoder.read(table, names), table.index, units)

    def _sum_over_grid(self, blocks: list[Placed], label: str, at: Any) -> Estimate:
        feeds = tuple(dict.fromkeys(placed.function for placed in blocks))
        components = Components(self.posterior, blocks, ())
        axes = list(dict.fromkeys(map(self.covariates.axis_of, components.variables)))
        columns = self.covariates.encoder.columns(components.variables)
        if axes != columns and _names_all(at, columns):
            axes = columns
        grid = self.covariates.grid(axes, [], at, self._points(components))
        functions = self.posterior.layout.functions
        units = self.family.units if all(functions[feed].terms is None for feed in feeds) else ""
        outcomes = tuple(functions[feed].name for feed in feeds)
        target = Target(Quantity(f"{label}, {units}" if units else label, outcomes), feeds=feeds)
        return self._estimate(components, target, self._observed_cells(grid, components, at))

    def _observed_cells(self, grid: Grid, components: Components, at: Any) -> Grid:
        """Drop the combinations of levels that crossing made up, and ``C(a, b)`` does not have."""
        joint = [marginal for marginal in components.marginals if len(marginal.variables) > 1]
        if not joint or not isinstance(at, dict | None):
            return grid
        names = [name for marginal in joint for name in marginal.variables]
        encoded, keep = self.covariates.encoder.encode(grid.columns, len(grid.index), names)
        covered = [m.covers(*(encoded[name] for name in m.variables)) for m in joint]
        keep[keep] = np.logical_and.reduce([each for each in covered if each is not None])
        if not keep.any():
            return grid
        return Grid({k: v[keep] for k, v in grid.columns.items()}, pd.RangeIndex(keep.sum()))

    def _estimate(self, components: Components, target: Target, grid: Grid) -> Estimate:
        (values, errors), quantity = (
            self._evaluate(components, target, grid, errors=True),
            target.quantity,
        )
        return Estimate(
            quantity.label,
            grid.frame(),
            quantity.outcomes,
            values,
            errors,
            quantity.scale,
            self.posterior.df,
            _backdrop=partial(self.covariates.backdrop, grid),
        )

    def _evaluate(self, components: Components, target: Target, grid: Grid, errors: bool) -> Floats:
        result = np.full((1 + errors, len(target.quantity.outcomes), len(grid.index)), np.nan)
        evaluation, complete = self.evaluation(components, target, grid)
        if complete.any():
            result[..., slice(None) if complete.all() else complete] = evaluation.compute(errors)
        return result

    def evaluation(
        self, components: Components, target: Target, grid: Grid
    ) -> tuple[Evaluation, Mask]:
        """Encode a grid's complete rows and group them into units; mark those rows."""
        encoded, complete = self.covariates.encoder.encode(
            grid.columns | grid.units, len(grid.index), components.variables
        )
        count, links = int(complete.sum()), []
        if count:
            check_domains(components.marginals, encoded)
        if count and target.feeds:
            links = [(Batch.of_rows(count, target.feeds), target.quantity.link)]
        elif count:
            units = {name: values[complete] for name, values in grid.units.items()}
            for batch in self.family.arrange(count, units, encoded):
                shaped = self.family.within(batch.wiring.pattern)
                links.append((batch, shaped.quantities()[target.which].link))
        return Evaluation(
            components, links, encoded, count, len(target.quantity.outcomes)
        ), complete


def _crossed(term: Term) -> str:
    return " * ".join(marginal.label for marginal in term.marginals)


def _names_all(at: Any, columns: Sequence[str]) -> bool:
    names = at if isinstance(at, dict) else getattr(at, "column_names", getattr(at, "columns", ()))
    return all(column in names for column in columns)
