"""Turn requests in the user's names into evaluations of the posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.design.encoder import check_domains
from ssanova.design.terms import Term
from ssanova.errors import SSANOVAError, check_choice, unknown
from ssanova.families import Family, Quantity
from ssanova.fitting.layout import Placed, qualify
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


@dataclass(frozen=True)
class Predictor:
    """Everything that a fit can say about covariate values."""

    posterior: Posterior
    family: Family
    covariates: Covariates

    @cached_property
    def _whole(self) -> Components:
        return Components.whole(self.posterior)

    @cached_property
    def _blocks(self) -> dict[str, list[Placed]]:
        """The blocks that each label means, with or without its function's name."""
        layout, meanings = self.posterior.layout, dict[str, list[Placed]]()
        for placed in layout.blocks:
            term, subspace = placed.block.term.label, placed.block.subspace.label
            name = layout.names[placed.function]
            labels = [term] if placed.block.term.parametric else [term, subspace]
            for label in dict.fromkeys([*labels, *(qualify(name, each) for each in labels)]):
                meanings.setdefault(label, []).append(placed)
        return meanings

    def predict(self, new: Any, which: str) -> Any:
        """Return the quantity at each row."""
        quantity, grid = self._quantity(which), self._rows(new, self._whole)
        (values,) = self._evaluate(self._whole, quantity, grid, errors=False)
        return labelled(quantity.scale.inverse(values), quantity.outcomes, grid.index)

    def estimate(self, new: Any, which: str | None, terms: str | Sequence[str] | None) -> Estimate:
        """Return the quantity, or a sum of terms, at each row with its interval."""
        components = self._whole if terms is None else self._select(terms)
        quantity = self._quantity(which or ("mean" if terms is None else "linear"))
        grid = self._rows(new, components)
        return replace(
            self._estimate(components, quantity, grid), grid=pd.DataFrame(index=grid.index)
        )

    def component(self, label: str, at: Any) -> Estimate:
        """Return one term or subspace over a grid of its own covariates."""
        label = match_label("term", label, self._blocks)
        return replace(self._sum_over_grid(self._blocks[label], label, at), _reference=0.0)

    def effect(self, names: Sequence[str], at: Any, which: str) -> Estimate:
        """Return the quantity over a grid of the named columns."""
        columns = self.covariates.encoder.columns(self._whole.variables)
        for name in names:
            if not isinstance(name, str) or name not in columns:
                raise SSANOVAError(unknown("covariate", name, columns))
        if not names and at is None:
            raise SSANOVAError(
                f"Name a covariate to vary, as in effect({next(iter(columns), 'x')!r})."
            )
        varied = list(dict.fromkeys([*names, *self._interacting_factors(names)]))
        grid = self.covariates.grid(varied, columns, at, self._points(self._whole))
        return self._estimate(
            self._whole, self._quantity(which), self._observed_cells(grid, self._whole, at)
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

    def _quantity(self, which: str) -> Quantity:
        quantities = self.family.quantities()
        check_choice("scale of prediction", which, quantities)
        return quantities[which]

    def _select(self, labels: str | Sequence[str]) -> Components:
        offsets = {f"offset({name})": name for name in self._whole.offsets}
        given = [labels] if isinstance(labels, str) else labels
        found = [match_label("term", label, [*self._blocks, *offsets]) for label in given]
        blocks = dict.fromkeys(placed for label in found for placed in self._blocks.get(label, []))
        return replace(
            self._whole, blocks=list(blocks), offsets=[offsets[k] for k in found if k in offsets]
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

    def _rows(self, new: Any, components: Components) -> Grid:
        encoder, sample = self.covariates.encoder, self.covariates.sample
        names = encoder.columns(components.variables)
        if new is None:
            return Grid({name: sample.columns[name] for name in names}, sample.index)
        table = Table(new)
        return Grid(encoder.read(table, names), table.index)

    def _sum_over_grid(self, blocks: list[Placed], label: str, at: Any) -> Estimate:
        feeds = tuple(dict.fromkeys(placed.function for placed in blocks))
        components = Components(self.posterior, blocks, (), feeds)
        axes = list(dict.fromkeys(map(self.covariates.axis_of, components.variables)))
        columns = self.covariates.encoder.columns(components.variables)
        if axes != columns and _names_all(at, columns):
            axes = columns
        grid = self.covariates.grid(axes, [], at, self._points(components))
        quantity = Quantity(label, tuple(self.posterior.layout.names[feed] for feed in feeds))
        return self._estimate(components, quantity, self._observed_cells(grid, components, at))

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

    def _estimate(self, components: Components, quantity: Quantity, grid: Grid) -> Estimate:
        values, errors = self._evaluate(components, quantity, grid, errors=True)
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

    def _evaluate(
        self, components: Components, quantity: Quantity, grid: Grid, errors: bool
    ) -> Floats:
        count = len(grid.index)
        encoded, complete = self.covariates.encoder.encode(
            grid.columns, count, components.variables
        )
        result = np.full((1 + errors, len(quantity.outcomes), count), np.nan)
        if complete.any():
            check_domains(components.marginals, encoded)
            evaluation = Evaluation(components, quantity.link, encoded, int(complete.sum()))
            result[..., slice(None) if complete.all() else complete] = evaluation.compute(errors)
        return result


def _crossed(term: Term) -> str:
    return " * ".join(marginal.label for marginal in term.marginals)


def _names_all(at: Any, columns: Sequence[str]) -> bool:
    names = at if isinstance(at, dict) else getattr(at, "column_names", getattr(at, "columns", ()))
    return all(column in names for column in columns)
