"""Intervals and polygons over which rows are averages, as nodes with shares."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import leggauss

from ssanova.archive import archived
from ssanova.arrays import Floats, Indices
from ssanova.design.polygons import polygon_nodes, read_rings
from ssanova.design.variables import SHARES, Columns, Encoded, node_name
from ssanova.errors import DataError, SSANOVAError, unknown
from ssanova.frame.coding import Labels, learn_coding, learn_labels
from ssanova.frame.columns import label_text

MOST_NODES = 20_000_000
_BUDGET = 2_000_000  # nodes, beyond which only the fewest are used
_MOST_DETAILS = 1000
_PANELS = {1: (4, 250), 2: (2, 16), 3: (1, 6)}  # the fewest and the most, by dimension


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
    resolution : ndarray
        For each coordinate, the finest detail that a fit may have; `resolving` sets it.
    """

    variables: tuple[str, ...]
    columns: tuple[str, ...]
    labelled: tuple[str, ...] = ()

    resolution: Floats

    @abstractmethod
    def nodes(self, columns: Columns, finer: float = 1.0) -> Nodes:
        """Return enough nodes to follow the `resolution` across the widest region.

        A fit that cycles may ask for so many times `finer` ones.
        """

    @abstractmethod
    def _ends(self, columns: Columns) -> Floats:
        """Return the least and the greatest of each coordinate in each region: (2, axes, rows)."""

    def resolving(self, columns: Columns, resolution: Floats | None = None) -> Self:
        """Return a copy at some resolution: by default, the spacing of these regions."""
        (low, high), other = self._ends(columns), copy(self)
        count = min(low.shape[1], _MOST_DETAILS) ** (1 / len(low))
        spacing = (high.max(axis=1) - low.min(axis=1)) / count
        other.resolution = spacing if resolution is None else resolution
        return other

    def _divisions(
        self, ends: Floats, fewest: int, most: int, nodes_each: int, finer: float
    ) -> int:
        """Return how many parts to cut each axis into, within a budget of nodes."""
        low, high = ends
        affordable = int((_BUDGET / low.shape[1]) ** (1 / len(low)) / nodes_each)
        details = ((high - low).max(axis=1) / (self.resolution + 1e-300)).max()
        wanted = np.ceil(finer * min(most, 4 * details / nodes_each))
        divisions = max(fewest, int(min(wanted, affordable)))
        _check_count((divisions * nodes_each) ** len(low), low.shape[1])
        return divisions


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
        given = {**(bounds or {}), **named} if isinstance(bounds, Mapping | None) else {}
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

    def _ends(self, columns: Columns) -> Floats:
        found = []
        for name, ends in self.bounds.items():
            coding = learn_coding(columns[ends[0]])
            if isinstance(coding, Labels):
                raise DataError(f"{ends[0]!r} must hold numbers or dates, not {coding.texts[0]!r}.")
            low, high = (coding.encode(columns[end], end) for end in ends)
            if (bad := np.isinf(low) | np.isinf(high) | (low > high)).any():
                shown = " to ".join(label_text(columns[end][bad][0]) for end in ends)
                raise DataError(f"Each interval of {name} must be finite and rise, unlike {shown}.")
            found.append((low, high))
        return np.array(found).swapaxes(0, 1)

    def nodes(self, columns: Columns, finer: float = 1.0) -> Nodes:
        low, high = limits = self._ends(columns)
        points, weights = leggauss(4)
        panels = self._divisions(limits, *_PANELS[len(low)], nodes_each=4, finer=finer)
        along = ((np.arange(panels)[:, None] + (points + 1) / 2) / panels).ravel()
        index = np.indices((len(along),) * len(low)).reshape(len(low), -1)
        places = low[:, None] + along[index][..., None] * (high - low)[:, None]
        found = {
            name: learn_coding(columns[ends[0]]).decode(values.ravel())
            for (name, ends), values in zip(self.bounds.items(), places, strict=True)
        }
        shares = np.tile(weights / 2 / panels, panels)[index].prod(axis=0)
        return Nodes(found, shares[:, None].repeat(low.shape[1], axis=1), (high - low).prod(axis=0))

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
        if (
            isinstance(variables, str)
            or len(set(variables)) != 2
            or not (hasattr(shapes, "items") and len(shapes))
        ):
            raise SSANOVAError("Write Polygons(('x', 'y'), 'column of labels', {label: vertices}).")
        self.variables, self.columns, self.labelled = tuple(variables), (column,), (column,)
        self.shapes = {
            label_text(k): read_rings(shape, label_text(k)) for k, shape in shapes.items()
        }

    def _labels(self, columns: Columns) -> tuple[list[str], Indices]:
        (column,) = self.columns
        coding = learn_labels(columns[column])
        for label in (each for each in coding.texts if each not in self.shapes):
            raise DataError(f"In {column!r}: " + unknown("polygon", label, self.shapes))
        return coding.texts, coding.encode(columns[column], column)

    def _ends(self, columns: Columns) -> Floats:
        labels, codes = self._labels(columns)
        vertices = (np.concatenate(self.shapes[label]) for label in labels)
        return np.array([(v.min(axis=0), v.max(axis=0)) for v in vertices])[codes].transpose(
            1, 2, 0
        )

    def nodes(self, columns: Columns, finer: float = 1.0) -> Nodes:
        labels, codes = self._labels(columns)
        side = self._divisions(self._ends(columns), 6, 48, nodes_each=1, finer=finer)
        made = [polygon_nodes(self.shapes[label], side, label) for label in labels]
        points, areas = (np.array(each)[codes] for each in zip(*made, strict=True))
        found = dict(zip(self.variables, points.T.reshape(2, -1), strict=True))
        return Nodes(found, np.full((side**2, len(codes)), side**-2.0), areas)

    def __repr__(self) -> str:
        return f"Polygons({self.variables!r}, {self.columns[0]!r}, {len(self.shapes):,} shapes)"
