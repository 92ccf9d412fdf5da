"""Tables of covariate values at which to evaluate a fit."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Mask
from ssanova.design.variables import Columns, Encoded
from ssanova.errors import SSANOVAError, unknown
from ssanova.frame.coding import Labels
from ssanova.frame.columns import Values, is_missing
from ssanova.frame.table import Table, as_series
from ssanova.inference.components import Components
from ssanova.models.axes import spans_a_period, steps_along
from ssanova.models.covariates import SURFACE_POINTS, Covariates
from ssanova.report.estimate import Backdrop
from ssanova.report.panels import MOST_SLICES

MOST_ROWS = 10_000_000


@dataclass(frozen=True)
class Grid:
    """Columns of equal length, the labels of their rows, and any that define units or regions."""

    columns: Columns
    index: pd.Index
    units: Columns = field(default_factory=dict)
    bounds: Columns = field(default_factory=dict)

    def cross(self, name: str, values: Values) -> Grid:
        """Repeat each row for each of a new column's values."""
        if len(self.index) * len(values) > MOST_ROWS:
            raise SSANOVAError(
                f"The grid would have {len(self.index) * len(values):,} rows or more; the limit "
                f"is {MOST_ROWS:,}. Choose fewer values with at=."
            )
        old, new = np.divmod(np.arange(len(self.index) * len(values)), len(values))
        columns = {key: column[old] for key, column in self.columns.items()} | {name: values[new]}
        return Grid(columns, self.index if len(values) == 1 else pd.RangeIndex(len(old)))

    def setting(self, values: Columns) -> Grid:
        """Give these columns their one value in every row."""
        rows = np.zeros(len(self.index), dtype=int)
        return replace(self, columns=self.columns | {n: one[rows] for n, one in values.items()})

    def frame(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the grid, or some of its columns, as a table."""
        names = list(self.columns) if names is None else names
        return pd.DataFrame({name: self.columns[name] for name in names}, index=self.index)


def read_values(covariates: Covariates, name: str, values: Any) -> Values:
    """Read a value, or a sequence of them, of one covariate."""
    found = covariates.encoder.read(Table({name: as_series(values, name)}), [name])[name]
    if not len(found):
        raise SSANOVAError(f"No value of {name!r} was given.")
    return found


def _few_values(covariates: Covariates, name: str) -> Values:
    """Return every level, or the quartiles."""
    coding = covariates.coding(name)
    extent = covariates.extent(name)
    if isinstance(coding, Labels):
        return _as_read(covariates, name, coding.decode(np.arange(len(coding.levels))))
    ends = np.array([extent.low, extent.high])
    return coding.decode(ends if extent.two_valued else np.unique(extent.quartiles))


def _as_read(covariates: Covariates, name: str, levels: Values) -> Values:
    """Give a column that is used both as a factor and as a number its values as numbers."""
    same = covariates.coding(name) == covariates.encoder.coding(name)
    return levels if same else read_values(covariates, name, np.asarray(levels))


def typical(covariates: Covariates, name: str) -> Values:
    """Return the value at which a covariate is held."""
    return _as_read(covariates, name, covariates.typical(name))


def build_grid(
    covariates: Covariates,
    components: Components,
    varied: Sequence[str],
    held: Sequence[str],
    at: Any,
    points: int | None = None,
) -> Grid:
    """Start from `at`, cross it with the rest of `varied`, and hold the rest of `held`.

    A curve has steps that show all of the `components`, unless its `points` are costly and given.
    """
    grid = _given(covariates, at, list(dict.fromkeys([*varied, *held])))
    rest = [name for name in varied if name not in grid.columns]
    numbers = [name for name in rest if not covariates.is_labels(name)]
    numbers = [name for name in numbers if not covariates.extent(name).two_valued] or numbers[:1]
    points = points or (SURFACE_POINTS if len(numbers) > 1 else None)
    for name in rest:
        if name in numbers[:2]:
            values = covariates.coding(name).decode(
                steps_along(covariates, components, name, points)
            )
        else:
            values = _few_values(covariates, name)
        grid = grid.cross(name, values)
    for name in held:
        grid = grid if name in grid.columns else grid.cross(name, typical(covariates, name))
    return Grid({name: grid.columns[name] for name in dict.fromkeys([*varied, *held])}, grid.index)


def _given(covariates: Covariates, at: Any, wanted: list[str]) -> Grid:
    """Read `at`: a table row by row, a dict crossed, or values of the first numeric covariate."""
    grid = Grid({}, pd.RangeIndex(1))
    if isinstance(at, pd.Series) and (at.name in wanted or at.index.isin(wanted).any()):
        at = {at.name: at} if at.name in wanted else at[at.index.isin(wanted)].to_dict()
    if at is None or isinstance(at, Mapping):
        for name, values in (at or {}).items():
            if name not in wanted and name not in covariates.encoder.codings:
                raise SSANOVAError("In at=: " + unknown("covariate", name, wanted))
            grid = (
                grid.cross(name, read_values(covariates, name, values)) if name in wanted else grid
            )
        return grid
    if not hasattr(at, "columns"):
        numbers = [name for name in wanted if not covariates.is_labels(name)]
        return _given(covariates, dict.fromkeys((numbers or wanted)[:1], at), wanted)
    table = Table(at)
    check_spelling(covariates, table, wanted)
    return Grid(
        covariates.encoder.read(table, [name for name in wanted if name in table]), table.index
    )


def check_spelling(covariates: Covariates, table: Table, wanted: Sequence[str]) -> None:
    """Refuse a table that has none of the covariates, or that seems to misspell one it lacks."""
    strangers = {
        name.casefold(): name for name in table.names if name not in covariates.encoder.codings
    }
    for name in (each for each in wanted if each not in table):
        if close := difflib.get_close_matches(name.casefold(), strangers, n=1, cutoff=0.85):
            raise SSANOVAError(unknown("covariate", strangers[close[0]], [name]))
    if wanted and not any(name in table for name in wanted):
        raise SSANOVAError(table.explain_absent(wanted[0]))


def backdrop(covariates: Covariates, components: Components, columns: Columns) -> Backdrop:
    """Return the rugs of a grid's figure, and which of its rows lie near the data."""
    if any(is_missing(values).any() or not len(values) for values in columns.values()):
        return Backdrop()
    at = {name: covariates.coding(name).encode(columns[name], name) for name in sorted(columns)}
    at = {name: values for name, values in at.items() if values.min() < values.max()}
    at = {n: v for n, v in at.items() if not spans_a_period(covariates, components, n, v)}
    rugs = {name: rug for name in at if (rug := covariates.rug(name)) is not None}
    factors = [name for name in at if covariates.is_labels(name)]
    numbers = [n for n in at if n not in factors and len(np.unique(at[n])) > MOST_SLICES]
    if len(numbers) == 1 and factors:
        return Backdrop(
            rugs, _within_ranges(covariates.ranges(factors, numbers[0]), at, factors, numbers[0])
        )
    if len(numbers) == 2:
        return Backdrop({} if factors else rugs, _near_data(covariates, at, factors, numbers))
    return Backdrop(rugs)


def _within_ranges(
    ranges: Floats | None, at: Encoded, factors: list[str], number: str
) -> Mask | None:
    if ranges is None:
        return None
    low, high = (ends[tuple(at[name] for name in factors)] for ends in ranges)
    slack = np.diff(np.unique(at[number])).max() / 2
    return (at[number] >= low - slack) & (at[number] <= high + slack)


def _near_data(
    covariates: Covariates, at: Encoded, factors: list[str], numbers: list[str]
) -> Mask | None:
    footprint = covariates.footprint(factors, numbers)
    if footprint is None:
        return None
    pixels = np.array([covariates.pixels(name, at[name]) for name in numbers])
    inside = pixels.clip(0, SURFACE_POINTS - 1)
    return footprint[*(at[name] for name in factors), *inside] & (pixels == inside).all(axis=0)
