"""Evaluate a fit on a grid, given the names of its terms and quantities."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.design.batches import Batch
from ssanova.design.encoder import check_domains
from ssanova.design.regions import Regions
from ssanova.design.sample import column_of, read_weights
from ssanova.design.variables import Columns, Encoded
from ssanova.errors import DataError, ExtrapolationWarning, SSANOVAError, check_choice, warn
from ssanova.families import Family, Quantity
from ssanova.families.quantities import Pick
from ssanova.fitting.layout import Placed
from ssanova.frame.columns import read, read_labels
from ssanova.frame.table import Table
from ssanova.inference.components import Components
from ssanova.inference.functionals import Evaluation, Functional, critical_value
from ssanova.inference.posterior import Posterior
from ssanova.inference.predictive import predictive_quantile
from ssanova.models.covariates import Covariates
from ssanova.models.grids import Grid, backdrop
from ssanova.models.labels import as_list, match_label, names_in
from ssanova.models.newcomers import newcomers_variance
from ssanova.report.estimate import Computed, Estimate


def labelled(values: Floats, outcomes: Sequence[str], index: pd.Index) -> Any:
    """Return a Series for one outcome, or a DataFrame for several."""
    if len(outcomes) == 1:
        return pd.Series(values[0], index, copy=True)
    return pd.DataFrame(values.T, index, list(outcomes), copy=True)


def read_bounds(regions: Regions, table: Table) -> Columns:
    """Read the columns that give each row's region."""
    return {
        n: (read_labels if n in regions.labelled else read)(table[n], n) for n in regions.columns
    }


class Target(NamedTuple):
    """What to evaluate: the family's quantity named `which`, or else the functions `feeds`."""

    quantity: Quantity
    which: str = ""
    feeds: tuple[int, ...] = ()

    @property
    def is_linear(self) -> bool:
        """Whether the quantity before its scale is linear in the predictors."""
        return isinstance(self.quantity.link, Pick)


@dataclass(frozen=True)
class Predictor:
    """A posterior, with what is needed to read new covariates and to name the results.

    Attributes
    ----------
    variances : mapping
        The prior variance of each penalised subspace's coefficients.
    var_weights : str or None
        As in `Statistics`.
    given : container of str
        The grouping columns whose random effects are included.
    """

    posterior: Posterior
    family: Family
    covariates: Covariates
    scale: float
    band_root: Callable[[], Floats]
    variances: Mapping[str, float] = frozendict()
    var_weights: str | None = None
    given: Container[str] = ()

    @cached_property
    def whole(self) -> Components:
        """All of the components, but for the random effects of columns that are not `given`."""
        whole, encoder = Components.whole(self.posterior), self.covariates.encoder
        kept = [
            p
            for p in whole.blocks
            if all(c in self.given for c in encoder.columns(p.block.term.groups))
        ]
        return replace(whole, blocks=kept)

    def naming(self, *sources: Any) -> Predictor:
        """Include the random effects of the columns that these names, dicts and tables give."""
        if not any(placed.block.term.groups for placed in self.posterior.layout.blocks):
            return self
        return replace(self, given={name for source in sources for name in names_in(source)})

    def for_rows(self, new: Any, random: bool = True) -> Predictor:
        """Include, if asked to, the random effects whose columns a table has."""
        given = list(self.covariates.encoder.codings) if new is None else new
        return self.naming(given if random else ())

    def predict(self, new: Any, which: str) -> Any:
        """Return a quantity at each row of a table, or at the fitted rows."""
        target = self.target(which)
        grid = self.rows(new, self.whole)
        computed = self.compute(*self.evaluation(self.whole, target, grid), errors=False)
        values = target.quantity.scale.inverse(computed.values)
        return labelled(values, target.quantity.outcomes, grid.index)

    def prediction(self, new: Any, which: str | None, terms: Any, var_weights: Any) -> Estimate:
        """Return the estimate of a quantity, or of a sum of terms, at each row of a table."""
        components = self.whole if terms is None else self.select(terms)
        target = self.target(which or ("mean" if terms is None else "linear"))
        grid = self.rows(new, components)
        computed = self.compute(*self.evaluation(components, target, grid))
        estimate = Estimate(pd.DataFrame(index=grid.index), target.quantity, computed)
        if terms is None and target.which == "mean":
            return self.with_observations(estimate, grid, new, var_weights)
        return estimate

    @cached_property
    def columns(self) -> list[str]:
        """The columns that a prediction needs."""
        return self.covariates.encoder.columns(self.whole.variables)

    @cached_property
    def blocks(self) -> dict[str, list[Placed]]:
        """The blocks that each label means, with or without its function's name."""
        layout, meanings = self.posterior.layout, dict[str, list[Placed]]()
        for placed in layout.blocks:
            term, function = placed.block.term, layout.functions[placed.function]
            labels = [term.label] if term.parametric else [term.label, placed.block.subspace.label]
            for label in dict.fromkeys(map(function.qualify, labels)):
                meanings.setdefault(label, []).append(placed)
            for label in dict.fromkeys(labels) if function.name and function.terms is None else ():
                meanings.setdefault(label, []).append(placed)
        return meanings

    def target(self, which: str) -> Target:
        """Return the family's quantity of this name."""
        quantities = self.family.quantities()
        check_choice("scale of prediction", which, quantities)
        return Target(quantities[which], which)

    def select(self, labels: Any) -> Components:
        """Return the sum of the terms, subspaces and offsets with these labels."""
        offsets = {f"offset({name})": name for name in self.whole.offsets}
        found = [match_label("term", label, [*self.blocks, *offsets]) for label in as_list(labels)]
        blocks = dict.fromkeys(placed for label in found for placed in self.blocks.get(label, []))
        return Components(self.posterior, list(blocks), [offsets[k] for k in found if k in offsets])

    def rows(self, new: Any, components: Components) -> Grid:
        """Read the columns that the components need, and any that group the rows into units."""
        encoder, over = self.covariates.encoder, self.covariates.model._options.over
        names = encoder.columns(components.variables)
        table = None if new is None else Table(new)
        if (
            over
            and set(names) & set(over.variables)
            and (not table or all(c in table for c in over.columns))
        ):
            names = [name for name in names if name not in over.variables]
        else:
            over = None
        if table is None:
            sample = self.covariates.model._binding.sample
            groups = names, self.family.columns, over.columns if over else ()
            columns, units, bounds = ({name: sample.columns[name] for name in g} for g in groups)
            return Grid(columns, sample.index, units, bounds)
        units = {name: read_labels(table[name], name) for name in self.family.columns}
        bounds = read_bounds(over, table) if over else {}
        return Grid(encoder.read(table, names), table.index, units, bounds)

    def precision(self, new: Any, var_weights: Any, count: int) -> Floats:
        """Return the variance weight of each of `count` rows, which by default are the fitted."""
        if var_weights is None and new is None:
            return self.covariates.model._problem.precision
        if var_weights is None and self.var_weights and self.var_weights in Table(new):
            var_weights = self.var_weights
        if var_weights is None and (self.family.has_trials or self.var_weights is not None):
            what = "number of trials" if self.family.has_trials else "variance weight"
            raise SSANOVAError(
                f"Give each new row's {what} as var_weights=, to get_prediction or simulate."
            )
        if var_weights is None or isinstance(var_weights, int | float):
            weights = np.full(count, 1.0 if var_weights is None else var_weights)
        elif new is None:
            raise SSANOVAError("var_weights describes new rows, so pass those too.")
        else:
            weights = read_weights("var_weights", column_of("var_weights", var_weights, Table(new)))
        if not (weights > 0).all():
            raise DataError("var_weights must be positive in every row.")
        return weights

    def evaluation(
        self, components: Components, target: Target, grid: Grid, check: bool = True
    ) -> tuple[Evaluation, Mask]:
        """Encode a grid's complete rows and group them into units; mark those rows."""
        outcomes = len(target.quantity.outcomes)
        encoded, complete = self._encode(components, grid, check)
        if not (count := int(complete.sum())):
            return Evaluation(components, [], encoded, 0, outcomes), complete
        if target.feeds:
            links = [(Batch.of_rows(count, target.feeds), target.quantity.link)]
        else:
            units = {name: values[complete] for name, values in grid.units.items()}
            links = [
                (batch, self.family.within(batch.wiring.pattern).quantities()[target.which].link)
                for batch in self.family.arrange(count, units, encoded)
            ]
        return Evaluation(components, links, encoded, count, outcomes), complete

    def _encode(self, components: Components, grid: Grid, check: bool) -> tuple[Encoded, Mask]:
        encoder, over = self.covariates.encoder, self.covariates.model._options.over
        columns, names = grid.columns | grid.units | grid.bounds, components.variables
        encoded, complete = encoder.encode(columns, len(grid.index), () if grid.bounds else names)
        nodes = None
        if over and grid.bounds and complete.any():
            columns = {name: values[complete] for name, values in columns.items()}
            nodes = over.nodes(columns)
            encoded, _ = encoder.encode(nodes.beside(columns), nodes.shares.size, names)
        if check and complete.any():
            check_domains(components.marginals, encoded)
        return nodes.fold(encoded) if nodes else encoded, complete

    def compute(self, functional: Functional, complete: Mask, errors: bool = True) -> Computed:
        """Compute a functional, and give the rows that are not `complete` NaN."""
        result = found = functional.compute(errors)
        if not complete.all():
            result = np.full((*found.shape[:2], len(complete)), np.nan)
            result[..., complete] = found
        if self.posterior.layout.null.size and (count := int(np.isnan(found[0, 0]).sum())):
            warn(
                f"{count:,} of the rows depend on a combination of levels that has no data; "
                "their values are NaN.",
                ExtrapolationWarning,
            )
        return Computed(
            functional, complete, result[0], result[-1], self.posterior.df, self.band_root
        )

    def estimate(self, components: Components, target: Target, grid: Grid) -> Estimate:
        """Return a quantity over a grid."""
        computed = self.compute(*self.evaluation(components, target, grid))
        return Estimate(
            grid.frame(),
            target.quantity,
            computed,
            _backdrop=partial(backdrop, self.covariates, components, grid.columns),
        )

    def functions(self, grid: Grid, errors: bool = False) -> tuple[Floats, Encoded, Mask]:
        """Return the functions, and errors, and the variables at a grid's complete rows."""
        feeds = tuple(range(len(self.family.functions)))
        target = Target(Quantity("", ("",) * len(feeds)), feeds=feeds)
        evaluation, complete = self.evaluation(self.whole, target, grid, check=not errors)
        return evaluation.compute(errors), evaluation.encoded, complete

    def with_observations(
        self, estimate: Estimate, grid: Grid, new: Any, var_weights: Any
    ) -> Estimate:
        """Let the estimate of a mean give intervals for new observations too."""
        if not self.family.has_cdf:
            return estimate
        return replace(estimate, _predictive=partial(self._predictive, grid, new, var_weights))

    def _predictive(self, grid: Grid, new: Any, var_weights: Any, alpha: float) -> Floats:
        (eta, errors), _, complete = self.functions(grid, errors=True)
        precision = self.precision(new, var_weights, len(complete))[complete]
        self.family.check_drawable(precision)
        between = newcomers_variance(self, grid, new)[complete]
        variances, limits = errors[0] ** 2 + between, np.full((2, len(complete)), np.nan)
        if self.family.quadratic:
            spread = np.sqrt(variances + self.scale / precision)
            reach = critical_value(alpha, self.posterior.df) * spread
            limits[:, complete] = eta[0] - reach, eta[0] + reach
        else:
            known = ~np.isnan(eta[0])
            inputs = self.family, eta[:, known], np.sqrt(variances[known]), precision[known]
            limits[:, np.flatnonzero(complete)[known]] = [
                predictive_quantile(*inputs, self.scale, level, wide=bool(between.any()))
                for level in (alpha / 2, 1 - alpha / 2)
            ]
        return limits
