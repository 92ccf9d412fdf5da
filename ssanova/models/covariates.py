"""What the fitted rows say about each covariate. A saved model keeps this, and not the rows."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.ndimage import distance_transform_edt

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices
from ssanova.design.encoder import Encoder
from ssanova.frame.coding import Coding, Labels
from ssanova.frame.columns import Values
from ssanova.models.model import Model

SURFACE_POINTS = 81
_NEAR = 0.1  # of each axis's range: a surface is drawn within this distance of the data
_RUG_POINTS = 2000
_MOST_CELLS = 200  # of levels, beyond which no figure tells them apart
_MOST_RANGES = 100_000
_MOST_PAIRED = 12  # covariates, beyond which only those that share a term are remembered together


@archived
class Extent(NamedTuple):
    """The encoded range and quartiles of a number; or, as every quartile, the commonest level."""

    low: float
    high: float
    quartiles: Floats
    two_valued: bool


class Covariates:
    """Summaries of the columns, and of the variables that are computed from several of them.

    Attributes
    ----------
    known : dict
        The summaries that have been computed.
    """

    def __init__(self, encoder: Encoder, model: Model, known: dict[Any, Any]) -> None:
        self.encoder, self.model, self.known = encoder, model, known

    def coding(self, name: str) -> Coding:
        """Return how to treat a column; one that is ever used as a factor has its levels."""
        return self.encoder.axis_coding(name)

    def is_labels(self, name: str) -> bool:
        """Tell whether a column or variable holds labels."""
        return isinstance(self.coding(name), Labels)

    def axis_of(self, variable: str) -> str:
        """Name what to plot a variable against: its column, unless it reads several."""
        found = self.encoder.variables[variable]
        labelled = isinstance(found.coding, Labels)
        plain = len(found.columns) == 1 and (found.expression.column or not labelled)
        return found.columns[0] if plain else variable

    def _observed(self, name: str) -> Array:
        return self.encoder.along(name, self.model._binding.points.columns)

    def _recall(self, compute: Callable[..., Any], *arguments: Any) -> Any:
        """Compute a summary once; give None if it is not known and the data are gone."""
        key = (compute.__name__.strip("_"), *arguments)
        if key not in self.known and self.model._has_data:
            self.known[key] = compute(*arguments)
        return self.known.get(key)

    def extent(self, name: str) -> Extent:
        """Return where a covariate's values lie."""
        return self._recall(self._extent, name)

    def _extent(self, name: str) -> Extent:
        values, frequency = self.model._binding.distribution(name)
        low = values.min()
        high = values.max()
        shares = np.array([0.25, 0.5, 0.75])
        if self.is_labels(name):
            quartiles = np.full(3, np.bincount(values, frequency).argmax(), dtype=float)
        elif frequency is None:
            ordered, places = np.sort(values), shares * len(values)  # faster than np.quantile
            quartiles = (ordered[np.ceil(places).astype(int) - 1] + ordered[places.astype(int)]) / 2
        else:  # averaging across a tie makes a weighted row the same as repeated rows
            sides = [shares - 1e-12, shares + 1e-12]
            found = np.quantile(values, sides, method="inverted_cdf", weights=frequency)
            quartiles = found.mean(axis=0)
        return Extent(
            float(low), float(high), quartiles, bool(((values == low) | (values == high)).all())
        )

    def typical(self, name: str) -> Values:
        """Return the median, or the most frequent level."""
        return self.coding(name).decode(self.extent(name).quartiles[1:2])

    def _cells(self, factors: tuple[str, ...]) -> tuple[Array, tuple[int, ...]]:
        shape = tuple(int(self.extent(name).high) + 1 for name in factors)
        rows = len(self.model._binding.points.index)
        codes = [self._observed(name) for name in factors]
        return np.ravel_multi_index(codes, shape) if factors else np.zeros(rows, dtype=int), shape

    def ranges(self, factors: Sequence[str], number: str) -> Floats | None:
        """Return the least and greatest of a number (first axis) in each cell of the factors."""
        return self._recall(self._ranges, tuple(factors), number)

    def _ranges(self, factors: tuple[str, ...], number: str) -> Floats | None:
        cells, shape = self._cells(factors)
        values = self._observed(number).astype(float)  # `at` is slow on an unpickled dtype
        if np.prod(shape, dtype=float) > max(len(values), _MOST_RANGES):
            return None
        ends = np.array([[np.inf], [-np.inf]]).repeat(np.prod(shape, dtype=int), axis=1)
        np.minimum.at(ends[0], cells, values)
        np.maximum.at(ends[1], cells, values)
        return ends.reshape(2, *shape)

    def footprint(self, factors: Sequence[str], numbers: Sequence[str]) -> Array | None:
        """Mark the points of a grid over two numbers that are near the data of each cell."""
        return self._recall(self._footprint, tuple(factors), tuple(numbers))

    def _footprint(self, factors: tuple[str, ...], numbers: tuple[str, ...]) -> Array | None:
        cells, shape = self._cells(factors)
        if np.prod(shape) > _MOST_CELLS:
            return None
        empty = np.ones((np.prod(shape, dtype=int), SURFACE_POINTS, SURFACE_POINTS), dtype=bool)
        empty[cells, *(self.pixels(name, self._observed(name)) for name in numbers)] = False
        reach = _NEAR * (SURFACE_POINTS - 1)
        near = [(distance_transform_edt(layer) <= reach) & ~layer.all() for layer in empty]
        return np.reshape(near, (*shape, SURFACE_POINTS, SURFACE_POINTS))

    def pixels(self, name: str, values: Floats) -> Array:
        """Return the nearest point of the footprint's grid, which is off it beyond the range."""
        low, high, *_ = self.extent(name)
        return np.rint((values - low) / ((high - low) or 1) * (SURFACE_POINTS - 1)).astype(int)

    def rug(self, name: str) -> Values | None:
        """Return some of the observed values, the same rows' for every covariate."""
        if not self.model._has_data:
            return None
        return self.coding(name).decode(self._observed(name)[self.rug_rows])

    @property
    def rug_rows(self) -> Indices:
        """The rows that a figure shows. Every k-th row would keep in step with repeated visits."""
        rows = len(self.model._binding.points.index)
        return np.sort(np.random.default_rng(0).choice(rows, min(rows, _RUG_POINTS), replace=False))

    def remember(self, terms: Sequence[Sequence[str]]) -> None:
        """Compute what grids and figures may ask for, given each term's variables."""
        axes = [sorted(set(map(self.axis_of, variables))) for variables in terms]
        names = sorted({*self.encoder.codings, *(name for each in axes for name in each)})
        for name in names:
            self.extent(name)
        for term in axes:
            factors = [name for name in term if self.is_labels(name)]
            pool = names if len(names) <= _MOST_PAIRED else term
            numbers = [name for name in pool if not self.is_labels(name)]
            for number in numbers if factors else ():
                self.ranges(factors, number)
            within = [name for name in term if name not in factors][:_MOST_PAIRED]
            for pair in combinations(within if factors or pool is term else numbers, 2):
                self.footprint(factors, pair)
