"""Tables of covariate values at which to evaluate a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Array, Floats, Mask
from ssanova.design.encoder import Encoder
from ssanova.design.sample import Sample
from ssanova.design.variables import Columns, Encoded
from ssanova.errors import SSANOVAError, unknown
from ssanova.frame.coding import Labels
from ssanova.frame.columns import Values, is_missing
from ssanova.frame.table import Table, as_series
from ssanova.report.estimate import Backdrop

MOST_ROWS = 10_000_000
_SURFACE_POINTS = 80
_NEAR = 0.1  # of each axis's range: a surface is drawn within this distance of the data
_RUG_POINTS = 2000


@dataclass(frozen=True)
class Grid:
    """Columns of equal length, the labels of their rows, and any columns that define units."""

    columns: Columns
    index: pd.Index
    units: Columns = field(default_factory=dict)

    def cross(self, name: str, values: Values) -> "Grid":
        """Repeat each row for each of a new column's values."""
        if len(self.index) * len(values) > MOST_ROWS:
            raise SSANOVAError(
                f"The grid would have {len(self.index) * len(values):,} rows or more; the limit "
                f"is {MOST_ROWS:,}. Choose fewer values with at=."
            )
        old, new = np.divmod(np.arange(len(self.index) * len(values)), len(values))
        columns = {key: column[old] for key, column in self.columns.items()} | {name: values[new]}
        return Grid(columns, self.index if len(values) == 1 else pd.RangeIndex(len(old)))

    def frame(self) -> pd.DataFrame:
        """Return the grid as a table."""
        return pd.DataFrame(self.columns, index=self.index)


@dataclass(frozen=True)
class Covariates:
    """What the fitted rows say about each column, and about each variable computed from them."""

    encoder: Encoder
    sample: Sample
    encoded: Encoded

    def axis_of(self, variable: str) -> str:
        """Name what to plot a variable against: its column, unless it reads several."""
        found = self.encoder.variables[variable]
        (first, *others), labelled = found.columns, self.is_labels(variable)
        plain = not others and labelled == self.is_labels(first)
        return first if plain and (found.expression.column or not labelled) else variable

    def is_labels(self, name: str) -> bool:
        """Tell whether a column or variable holds labels."""
        return isinstance(self.encoder.coding(name), Labels)

    def _observed(self, name: str) -> Array:
        if name in self.encoder.codings:
            return self.encoder.codings[name].encode(self.sample.columns[name], name)
        return self.encoded[name]

    def _quantiles(self, name: str, shares: Sequence[float]) -> Floats:
        """Average across a tie, so that a weighted row is the same as repeated rows."""
        values, frequency = self._observed(name), self.sample.frequency
        if frequency is None:
            return np.quantile(values, shares, method="averaged_inverted_cdf")
        sides = [np.add(shares, nudge) for nudge in (-1e-12, 1e-12)]
        return np.quantile(values, sides, method="inverted_cdf", weights=frequency).mean(axis=0)

    def typical(self, name: str) -> Values:
        """Return the median, or the most frequent level."""
        if self.is_labels(name):
            counts = np.bincount(self._observed(name), self.sample.frequency)
            return self.encoder.coding(name).decode(np.array([counts.argmax()]))
        return self.encoder.coding(name).decode(self._quantiles(name, [0.5]))

    def spread(self, name: str, points: int | None) -> Values:
        """Return every level, or even steps over the range, or with no `points` the quartiles."""
        coding = self.encoder.coding(name)
        if isinstance(coding, Labels):
            return coding.decode(np.arange(len(coding.levels)))
        if points is None:
            return coding.decode(np.unique(self._quantiles(name, [0.25, 0.5, 0.75])))
        values = self._observed(name)
        return coding.decode(np.linspace(values.min(), values.max(), points))

    def grid(self, varied: Sequence[str], held: Sequence[str], at: Any, points: int) -> Grid:
        """Start from `at`, cross it with the rest of `varied`, and hold the rest of `held`."""
        grid = self._given(at, [*varied, *held])
        rest = [name for name in varied if name not in grid.columns]
        numbers = [name for name in rest if not self.is_labels(name)]
        fine = dict.fromkeys(numbers[:2], points if len(numbers) == 1 else _SURFACE_POINTS)
        for name in rest:
            grid = grid.cross(name, self.spread(name, fine.get(name)))
        for name in held:
            grid = grid if name in grid.columns else grid.cross(name, self.typical(name))
        names = dict.fromkeys([*varied, *held, *grid.columns])
        return Grid({name: grid.columns[name] for name in names}, grid.index)

    def _given(self, at: Any, wanted: Sequence[str]) -> Grid:
        """Read `at`: a table row by row, or a dict of values crossed."""
        grid = Grid({}, pd.RangeIndex(1))
        if at is None:
            return grid
        if isinstance(at, Mapping):
            for name, values in at.items():
                if name not in wanted and name not in self.encoder.codings:
                    raise SSANOVAError("In at=: " + unknown("covariate", name, wanted))
                if name in wanted:
                    table = Table({name: as_series(values, name)})
                    grid = grid.cross(name, self.encoder.read(table, [name])[name])
            return grid
        if isinstance(at, np.ndarray | list | tuple | range | pd.Series | pd.Index | float | int):
            return self._given({wanted[0]: at}, wanted)
        table = Table(at)
        present = [name for name in wanted if name in table]
        if wanted and not present:
            raise SSANOVAError("In at=: " + table.explain_absent(wanted[0]))
        return Grid(self.encoder.read(table, present), table.index)

    def backdrop(self, grid: Grid) -> Backdrop:
        """Return the rugs of a grid's figure, and which of its rows lie near the data."""
        if any(is_missing(values).any() for values in grid.columns.values()):
            return Backdrop()
        at = {n: self.encoder.coding(n).encode(values, n) for n, values in grid.columns.items()}
        at = {name: values for name, values in at.items() if values.min() < values.max()}
        data = {name: self._observed(name) for name in at}
        step = -(-len(self.sample.index) // _RUG_POINTS)
        rugs = {name: self.encoder.coding(name).decode(data[name][::step]) for name in at}
        factors = [name for name in at if self.is_labels(name)]
        numbers = [name for name in at if name not in factors and len(np.unique(at[name])) > 8][:2]
        if not numbers or (len(numbers) == 1 and not factors):
            return Backdrop(rugs)
        near = _within_range if len(numbers) == 1 else _near_points
        supported = np.zeros(len(grid.index), dtype=bool)
        for levels in set(zip(*(at[name] for name in factors), strict=True)) or [()]:
            rows, members = (_matching(source, factors, levels) for source in (at, data))
            points, observed = (
                np.array([source[name][chosen] for name in numbers])
                for source, chosen in ((at, rows), (data, members))
            )
            supported[rows] = near(points, observed) if observed.size else False
        return Backdrop(rugs if len(numbers) == 1 or not factors else {}, supported)


def _matching(source: Encoded, names: Sequence[str], values: Sequence[int]) -> Mask | slice:
    same = [source[name] == value for name, value in zip(names, values, strict=True)]
    return np.logical_and.reduce(same) if same else slice(None)


def _within_range(points: Floats, data: Floats) -> Mask:
    slack = np.ptp(points) / points.size  # one step of the grid
    return (points[0] >= data.min() - slack) & (points[0] <= data.max() + slack)


def _near_points(points: Floats, data: Floats) -> Mask:
    from scipy.spatial import KDTree

    span = np.ptp(points, axis=1, keepdims=True)
    fine = 20 / _NEAR
    cells = pd.DataFrame(np.round(data / span * fine).T).drop_duplicates().to_numpy()
    return KDTree(cells / fine).query((points / span).T)[0] <= _NEAR
