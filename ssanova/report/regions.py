"""Find where a band excludes zero."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.frame.coding import learn_coding
from ssanova.frame.columns import read


def subsets(frame: pd.DataFrame, names: list[str]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield each combination of the named columns' values, with its rows' positions."""
    if not names:
        yield (), np.arange(len(frame))
        return
    for values, rows in frame.reset_index(drop=True).groupby(names, observed=True):
        yield values, rows.index.to_numpy()


def find_regions(grid: pd.DataFrame, over: str, values: Floats, reach: Floats) -> pd.DataFrame:
    """Tabulate the runs along `over` where ``abs(values) > reach``, for each curve of the grid."""
    known = ~np.isnan(values)
    grid, values, reach = grid[known], values[known], reach[known]
    along = read(grid[over], over)
    coding = learn_coding(along)
    x = coding.encode(along, over)
    others = [name for name in grid if name != over]
    found = []
    for _, rows in subsets(grid, others):
        rows = rows[np.argsort(x[rows])]
        found += [(rows[0], *run) for run in sorted(_runs(x[rows], values[rows], reach[rows]))]
    first, start, end, sign, area = np.array(found).reshape(-1, 5).T
    table = grid[others].iloc[first.astype(int)].reset_index(drop=True)
    return table.assign(
        start=coding.decode(start), end=coding.decode(end), sign=sign.astype(int), area=area
    )


def _runs(x: Floats, values: Floats, reach: Floats) -> Iterator[tuple[float, float, int, float]]:
    for sign in (1, -1):
        margin = sign * values - reach
        edges = np.flatnonzero(np.diff(margin > 0, prepend=False, append=False))
        for first, after in edges.reshape(-1, 2):
            ends = _crossing(x, margin, first, first - 1), _crossing(x, margin, after - 1, after)
            points = np.concatenate([ends[:1], x[first:after], ends[1:]])
            yield *ends, sign, float(np.trapezoid(np.interp(points, x, values), points))


def _crossing(x: Floats, margin: Floats, inside: int, outside: int) -> float:
    """Interpolate to where the band touches zero, or stop at the end of the grid."""
    if not 0 <= outside < len(x):
        return float(x[inside])
    return float(np.interp(0, margin[[outside, inside]], x[[outside, inside]]))
