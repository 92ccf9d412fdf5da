"""What is to be fitted, and how it is to be tuned."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices, add, ranks_of
from ssanova.design.batches import Batch
from ssanova.design.specification import Specification
from ssanova.design.subsets import Representers
from ssanova.design.variables import Encoded
from ssanova.families import Family
from ssanova.frame.coding import Labels

_STRETCH = 1 << 18  # rows whose columns stay near enough to gather quickly
# An array with the row last or, if the rows are not in memory, what computes it on a part of them.
type ByRow = Any


def on(values: ByRow, part: Problem) -> Array:
    """Return a part's share of values that are given by row."""
    return values(part) if callable(values) else values


@dataclass(frozen=True)
class Units:
    """A batch's responses and weights, with the unit last, and the family that knows its shape.

    Attributes
    ----------
    precision : ndarray
        The variance weight of one observation.
    frequency : ndarray
        How many observations the unit stands for.
    """

    family: Family
    y: Array
    precision: Floats
    frequency: Floats

    @cached_property
    def weights(self) -> Floats:
        """What each unit's log-likelihood is multiplied by."""
        return self.precision * self.frequency


@dataclass(frozen=True)
class Problem:
    """A bound family, the terms of each of its functions, and the data, with the row last.

    Code that may meet data which are not `in_memory` reads them only through `total`, `by_row`
    and `witnesses`. Each hands it problems that are, as parts; here the only part is the whole.

    The deviance gains `tilt` times the last coefficient, which is a family's shape. That stands for
    how the shape changes the volume of the random effects. `factors` has the coding of each
    variable that holds labels.
    """

    in_memory: ClassVar[bool] = True

    family: Family
    specifications: tuple[Specification, ...]
    encoded: Encoded
    y: Array
    precision: Floats
    frequency: Floats
    batches: list[Batch]
    tilt: float = field(default=0.0, kw_only=True)
    factors: Mapping[str, Labels] = field(default=frozendict(), kw_only=True)

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self.frequency)

    @cached_property
    def observations(self) -> float:
        """The number of independent observations."""
        return float(sum(self.frequency[batch.members[0]].sum() for batch in self.batches))

    @cached_property
    def start(self) -> Floats:
        """The constant at which each function starts, net of its offset."""
        offsets = [sum(map(self._average, each.offsets)) for each in self.specifications]
        return self.family.start(self.y, self.precision * self.frequency) - offsets

    def _average(self, name: str) -> float:
        return float(np.average(self.encoded[name], weights=self.frequency))

    def total[Sums](
        self, work: Callable[[Problem], Sums], combine: Callable[[Sums, Sums], Sums] = add
    ) -> Sums:
        """Combine what `work` makes of each part."""
        return work(self)

    def by_row(self, work: Callable[[Problem], Array]) -> ByRow:
        """Compute values for each row, which `on` gives back for a part."""
        return work(self)

    def witnesses(self, choose: Callable[[Encoded], Indices]) -> Encoded:
        """Return the variables at some rows, among them those that `choose` would pick of all."""
        return self.encoded

    def arguments(self, **changes: Any) -> dict[str, Any]:
        """Return the fields that every kind of problem has, with any changes."""
        return {each.name: getattr(self, each.name) for each in fields(Problem)} | changes

    @property
    def pilot(self) -> Problem | None:
        """A sample of the rows, if a rough fit to it is worth making first."""
        return None

    @property
    def independent(self) -> Problem:
        """The same problem, with no correlation between its units."""
        return self

    @property
    def log_determinant(self) -> float:
        """That of the errors' correlation matrix."""
        return 0.0

    def with_rho(self, rho: float) -> Problem:
        """Return the problem with this autocorrelation, if it has any."""
        return self

    def whiten(self, errors: Floats) -> Floats:
        """Remove the correlation from the rows' standardised errors."""
        return errors

    def colour(self, innovations: Floats) -> Floats:
        """Invert `whiten`."""
        return innovations

    def with_response(self, y: Array) -> Problem:
        """Return the problem of another response, starting from the same constants."""
        changed = replace(self, y=y.astype(self.y.dtype))
        vars(changed)["start"] = self.start
        return changed

    def units(self, batch: Batch) -> Units:
        """Return a batch's share of the data."""
        first, family = batch.members[0], self.family.within(batch.wiring.pattern)
        return Units(family, batch.take(self.y), self.precision[first], self.frequency[first])

    def blocks(self, size: int, keys: Array | None = None) -> Iterator[Batch]:
        """Yield batches of at most `size` units, and fewer if a unit takes much memory.

        With `keys` by row, each stretch of units is taken in their order.
        """
        for batch in self.batches:
            most = self.family.within(batch.wiring.pattern).block_size(size)
            for stretch in [batch] if keys is None else batch.blocks(_STRETCH):
                yield from (stretch if keys is None else stretch.sorted_by(keys)).blocks(most)

    @cached_property
    def patterns(self) -> Indices:
        """Each row's covariates, numbered without regard to the order of rows, terms or levels."""
        encoded, factors = self.encoded, self.factors
        # Numbers come first, since one of them often settles every tie.
        names = sorted(encoded, key=lambda name: (name in factors, name))
        columns = (
            factors[n].alphabetical[encoded[n]] if n in factors else encoded[n] for n in names
        )
        return ranks_of((key for each in columns for key in each.reshape(-1, self.rows)), self.rows)

    @cached_property
    def canonical_order(self) -> Indices:
        """An order of the rows that does not depend on the order they came in."""
        ranks, rows = self.patterns, np.arange(self.rows)
        if ranks.max() < rows[-1]:
            responses = np.atleast_2d(self.family.sorting_keys(self.y))
            ranks = ranks_of([ranks, *responses, self.precision, self.frequency, rows], self.rows)
        return np.argsort(ranks)


@archived
@dataclass(frozen=True)
class Tuning:
    """The options of a fit.

    Attributes
    ----------
    fixed : mapping
        The smoothing parameters that are not tuned, by label.
    scale : float or None
        The dispersion, if it is known.
    basis : Representers or None
        The rows whose representers span the fit, unless the design is to grow by itself.
    """

    method: str
    df_cost: float
    fixed: Mapping[str, float]
    scale: float | None
    seed: int
    basis: Representers | None = None
