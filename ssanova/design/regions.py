"""Intervals and polygons over which rows are averages, as nodes with shares."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from ssanova.archive import archived
from ssanova.arrays import Floats
from ssanova.design.polygons import polygon_nodes, read_rings
from ssanova.design.variables import SHARES, Columns, Encoded, node_name
from ssanova.errors import DataError, SSANOVAError, unknown
from ssanova.frame.coding import Labels, learn_coding, learn_labels
from ssanova.frame.columns import label_text

MOST_NODES = 20_000_000


class Nodes(NamedTuple):
    """Points that stand for regions.

    Attributes
    ----------
    columns : dict
        The points, with the row varying fastest.
    shares : ndarray of shape (nodes, rows)
    sizes : ndarray
        Each region's length, area or volume.
    """

    columns: Columns
    shares: Floats
    sizes: Floats

    def beside(self, columns: Columns) -> Columns:
        """Return the points, each with its row's values of other columns."""
        rows = np.tile(np.arange(self.shares.shape[1]), len(self.shares))
        return {name: values[rows] for name, values in columns.items()} | self.columns

    def fold(self, encoded: Encoded) -> Encoded:
        """Turn variables at the points into variables of the rows, each with its nodes."""
        folded = {SHARES: self.shares}
        for name, values in encoded.items():
            nodes = folded[node_name(name)] = values.reshape(*values.shape[:-1], *self.shares.shape)
            folded[name] = (
                (nodes * self.shares).sum(axis=-2) if nodes.dtype.kind == "f" else nodes[0]
            )
        return folded


class Regions(ABC):
    """A region for each row of a table.

    Attributes
    ----------
    variables : tuple of str
        The coordinates, as the formula names them.
    columns : tuple of str
        The table's columns that give each row's region.
    labelled : tuple of str
        Those of them that hold labels.
    """

    variables: tuple[str, ...]
    columns: tuple[str, ...]
    labelled: tuple[str, ...] = ()

    @abstractmethod
    def nodes(self, columns: Columns, fine: bool = False) -> Nodes:
        """Return enough nodes for an observation's region or, if `fine`, for one of any size."""


def _check_count(nodes: int, rows: int) -> None:
    if nodes * rows > MOST_NODES:
        raise SSANOVAError(
            f"{rows:,} regions need {nodes * rows:,} points; the limit is {MOST_NODES:,}."
        )


@archived
class Intervals(Regions):
    """Intervals of one covariate, or boxes of up to three.

    Parameters
    ----------
    bounds : mapping, or keywords
        For each covariate, the two columns that hold the lower and upper ends.

    Examples
    --------
    >>> Intervals(age=("youngest", "oldest"))
    Intervals({'age': ('youngest', 'oldest')})
    """

    def __init__(self, bounds: Mapping[str, Sequence[str]] | None = None, /, **named: Any) -> None:
        given = {**(bounds or {}), **named}
        pairs = all(
            isinstance(e, tuple | list) and list(map(type, e)) == [str, str] for e in given.values()
        )
        if not (pairs and 1 <= len(given) <= 3):
            raise SSANOVAError(
                "Intervals takes up to three covariates, each with the names of two columns, as in "
                "Intervals(age=('youngest', 'oldest'))."
            )
        self.bounds = {name: tuple(ends) for name, ends in given.items()}
        self.variables = tuple(given)
        self.columns = tuple(dict.fromkeys(end for ends in given.values() for end in ends))

    def nodes(self, columns: Columns, fine: bool = False) -> Nodes:
        count, rows = len(self.bounds), len(columns[self.columns[0]])
        panels = ((4, 2, 1), (250, 16, 6))[fine][count - 1]
        _check_count((4 * panels) ** count, rows)
        points, weights = leggauss(4)
        along = ((np.arange(panels)[:, None] + (points + 1) / 2) / panels).ravel()
        index = np.indices((len(along),) * count).reshape(count, -1)
        found, sizes = {}, np.ones(rows)
        for (name, ends), steps in zip(self.bounds.items(), along[index], strict=True):
            coding = learn_coding(columns[ends[0]])
            if isinstance(coding, Labels):
                raise DataError(f"{ends[0]!r} must hold numbers or dates, not {coding.texts[0]!r}.")
            low, high = (coding.encode(columns[end], end) for end in ends)
            if (
                bad := ~(np.isfinite(high - np.where(np.isinf(low), np.nan, low)) & (low <= high))
            ).any():
                shown = " to ".join(label_text(columns[end][bad][0]) for end in ends)
                raise DataError(f"Each interval of {name} must be finite and rise, unlike {shown}.")
            found[name] = coding.decode((low + steps[:, None] * (high - low)).ravel())
            sizes = sizes * (high - low)
        shares = np.tile(weights / 2 / panels, panels)[index].prod(axis=0)
        return Nodes(found, shares[:, None].repeat(rows, axis=1), sizes)

    def __repr__(self) -> str:
        return f"Intervals({self.bounds!r})"


@archived
class Polygons(Regions):
    """Polygons in the plane of two covariates.

    Parameters
    ----------
    variables : pair of str
        The coordinates, as the formula names them.
    column : str
        The column that holds the label of each row's polygon.
    shapes : mapping
        For each label: its vertices; a list of rings, of which one inside another is a hole; or a
        GeoJSON or shapely polygon or multipolygon.
    """

    def __init__(
        self, variables: Sequence[str], column: str, shapes: Mapping[Hashable, Any]
    ) -> None:
        if isinstance(variables, str) or len(variables) != 2 or not hasattr(shapes, "items"):
            raise SSANOVAError("Write Polygons(('x', 'y'), 'column of labels', {label: vertices}).")
        self.variables, self.columns, self.labelled = tuple(variables), (column,), (column,)
        self.shapes = {
            label_text(k): read_rings(shape, label_text(k)) for k, shape in shapes.items()
        }

    def nodes(self, columns: Columns, fine: bool = False) -> Nodes:
        (column,), side = self.columns, 48 if fine else 6
        _check_count(side**2, len(columns[column]))
        coding = learn_labels(columns[column])
        for label in (each for each in coding.texts if each not in self.shapes):
            raise DataError(f"In {column!r}: " + unknown("polygon", label, self.shapes))
        made = [polygon_nodes(self.shapes[label], side, label) for label in coding.texts]
        codes = coding.encode(columns[column], column)
        points, areas = (np.array(each)[codes] for each in zip(*made, strict=True))
        found = dict(zip(self.variables, points.T.reshape(2, -1), strict=True))
        return Nodes(found, np.full((side**2, len(codes)), side**-2.0), areas)

    def __repr__(self) -> str:
        return f"Polygons({self.variables!r}, {self.columns[0]!r}, {len(self.shapes):,} shapes)"
