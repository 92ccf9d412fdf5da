"""The results of regularized kernel estimation."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from scipy.spatial.distance import cdist

from ssanova import archive
from ssanova.arrays import Floats, Indices
from ssanova.dissimilarity.newbie import place
from ssanova.dissimilarity.pairs import as_frame, numbers_of, texts_of, with_row_labels
from ssanova.errors import DataError, SSANOVAError, check_whole, listing, unknown
from ssanova.frame.stored import NumberTable
from ssanova.models.immutable import Immutable
from ssanova.report.summary import Summary
from ssanova.svm import SVM
from ssanova.svm.results import SVMResults
lazy from ssanova.report.embedding import draw_embedding

_MOST_TRIED = 12  # dimensions, for a classifier
_MOST_LISTED = 8


@archive.archived
@dataclass(frozen=True, eq=False)
class Configuration:
    """The objects in all the principal coordinates of the solution, of which some are kept.

    `at_gap` is the dimension that the eigenvalues suggest.
    """

    labels: list[Any]
    coordinates: Floats
    dimension: int
    at_gap: int
    squared: bool
    facts: dict[str, Any]
    tuning: NumberTable
    notes: list[str]
    converged: bool


class RKEResults(Immutable):
    """An estimated kernel, and the coordinates that it gives the objects. It is immutable."""

    _found: Configuration

    def __init__(self, found: Configuration) -> None:
        vars(self).update(_found=found)

    @classmethod
    def revive(cls, kind: type, state: dict[str, Any], context: dict[str, Any]) -> Self:
        """Invert `save`."""
        return cls(state["configuration"])

    def __repr__(self) -> str:
        return f"<RKE results: {len(self._found.labels):,} objects in {self.dimension} dimensions>"

    @property
    def dimension(self) -> int:
        """The number of coordinates that are kept."""
        return self._found.dimension

    @property
    def penalty(self) -> float:
        """The penalty that was chosen."""
        return self._found.facts["Penalty"]

    @property
    def objective(self) -> float:
        """The minimised sum, before any dimension is dropped."""
        return self._found.facts["Objective"]

    @property
    def converged(self) -> bool:
        """Whether the duality gap came within the tolerance."""
        return self._found.converged

    @property
    def duality_gap(self) -> float:
        """A bound on how far the `objective` is above the least, as a share of it."""
        return self._found.facts["Duality gap"]

    @property
    def tuning(self) -> pd.DataFrame:
        """By penalty: the mean absolute error of pairs held out, and its standard error."""
        return self._found.tuning.frame("penalty")

    @property
    def eigenvalues(self) -> pd.Series:
        """Those of the estimated kernel, kept or not, from the largest down."""
        squares = (self._found.coordinates**2).sum(axis=0)
        index = pd.RangeIndex(1, len(squares) + 1, name="dimension")
        values = pd.Series(squares, index, name="eigenvalue")
        return values.reindex(
            pd.RangeIndex(1, len(self._found.labels) + 1, name="dimension"), fill_value=0.0
        )

    def _named(self, points: Floats, index: Any) -> pd.DataFrame:
        """Label coordinates; those beyond the solution's rank are 0."""
        padded = np.pad(points, ((0, 0), (0, self.dimension - points.shape[1])))
        return pd.DataFrame(padded, index, [f"z{axis + 1}" for axis in range(self.dimension)])

    @property
    def _points(self) -> Floats:
        return self._found.coordinates[:, : self.dimension]

    @property
    def coordinates(self) -> pd.DataFrame:
        """Each object's principal coordinates ``z1``, ``z2``, ..."""
        return self._named(self._points, self._found.labels)

    @property
    def kernel(self) -> pd.DataFrame:
        """The inner products of the `coordinates`, as a Gram matrix for ``kernel()``."""
        return self.kernel_with(None)

    def kernel_with(self, new: Any) -> pd.DataFrame:
        """Return `kernel` with rows and columns for new objects too, given as for `embed`."""
        points = self.coordinates if new is None else pd.concat([self.coordinates, self.embed(new)])
        if not points.index.is_unique:
            twice = points.index[points.index.duplicated()]
            raise DataError(f"The new objects need labels of their own, not {listing(twice, 3)}.")
        return points @ points.T

    def truncated(self, dimension: int) -> Self:
        """Return the same solution with another number of coordinates."""
        return type(self)(replace(self._found, dimension=check_whole("dimension", dimension, 1)))

    def predict(self, new: Any = None) -> Any:
        """Return squared distances in the kept dimensions.

        Parameters
        ----------
        new : table or list, optional
            Two columns of fitted labels, for a Series of those pairs; or new objects, as for
            `embed`, for a row each. The default gives the table of all the fitted pairs.
        """
        own, frame = self.coordinates, None if new is None else as_frame(new)
        if frame is not None and self._are_pairs(frame):
            first, second = (self._points[self._positions(frame.iloc[:, k])] for k in (0, 1))
            return pd.Series(((first - second) ** 2).sum(axis=1), frame.index)
        rows = own if frame is None else self.embed(frame)
        return pd.DataFrame(cdist(rows, own, "sqeuclidean"), rows.index, own.index)

    def _are_pairs(self, frame: pd.DataFrame) -> bool:
        known = set(texts_of(self._found.labels))
        return frame.shape[1] == 2 and known.issuperset(texts_of(frame.iloc[:, 0]))

    def embed(self, new: Any, *, outside: bool = False) -> pd.DataFrame:
        """Return the coordinates of new objects, without moving the fitted ones.

        Parameters
        ----------
        new : table or list
            A row for each new object and a column for some or all of the fitted ones, with NaN
            where a pair was not seen; or rows of a new label, a fitted label and a value. The
            values are squared, or not, as those that were fitted.
        outside : bool
            Add a column of each object's squared distance from the space of the coordinates.
        """
        labels, rows = self._read_new(new)
        placed = [self._place(label, *row) for label, row in zip(labels, rows, strict=True)]
        table = np.reshape(placed, (-1, self._points.shape[1] + 1))
        named = self._named(table[:, :-1], labels)
        return named.assign(outside=table[:, -1]) if outside else named

    def _place(self, label: Any, known: Indices, squares: Floats) -> Floats:
        """Return the kept coordinates and the rest, found among all that stand above the gap."""
        whole, kept = self._found.coordinates[known], self._points.shape[1]
        for rank in (max(kept, self._found.at_gap), kept):
            anchors, least = whole[:, :rank], 1e-6 * np.abs(self._points).max()
            if len(known) > rank and np.linalg.matrix_rank(anchors - anchors[0], least) == rank:
                # What the anchors have in the other dimensions adds to every distance from them.
                point, rest = place(anchors, squares - (whole[:, rank:] ** 2).sum(axis=1))
                return np.append(point[:kept], rest + point[kept:] @ point[kept:])
        raise DataError(
            f"{label!r} has dissimilarities to {len(known):,} fitted objects. It needs at least "
            f"{kept + 1}, which must not all lie in fewer dimensions."
        )

    def _read_new(self, new: Any) -> tuple[pd.Index, list[tuple[Indices, Floats]]]:
        texts, squared = texts_of(self._found.labels), self._found.squared
        frame = as_frame(new)
        unlabelled = isinstance(frame.columns, pd.RangeIndex)
        if unlabelled and frame.shape[1] == len(texts) and frame.dtypes.iloc[0].kind in "fiu":
            frame = frame.set_axis(texts, axis=1)
        elif frame.shape[1] == 3 and (unlabelled or not set(texts) & set(texts_of(frame.columns))):
            codes, labels = pd.factorize(frame.iloc[:, 0])
            known = self._positions(frame.iloc[:, 1])
            values = numbers_of(frame.iloc[:, 2:], squared)[:, 0]
            own = ((codes == code) & ~np.isnan(values) for code in range(len(labels)))
            return labels, [(known[each], values[each]) for each in own]
        elif unlabelled or not set(texts) & set(texts_of(frame.columns)):
            raise DataError(
                "New objects need columns that are named for fitted ones; or three, of a new "
                f"label, a fitted label and a value; or a value for each of {len(texts):,} objects."
            )
        frame = with_row_labels(frame, texts)
        known = self._positions(frame.columns)
        values = numbers_of(frame, squared)
        return frame.index, [(known[~np.isnan(row)], row[~np.isnan(row)]) for row in values]

    def _positions(self, labels: Any) -> Indices:
        texts = pd.Index(texts_of(self._found.labels))
        positions = texts.get_indexer(given := texts_of(labels))
        if (positions < 0).any():
            raise DataError(unknown("object", given[positions.argmin()], texts.tolist()))
        return positions

    def _classes(self, classes: Any) -> pd.Series:
        """Return each object's class, missing where none is given."""
        labels = self._found.labels
        if not hasattr(classes, "items"):
            if np.shape(classes) != (len(labels),):
                raise SSANOVAError("classes must be a Series or dict by object, or one for each.")
            return pd.Series(list(classes), labels)
        given = pd.Series(classes)
        positions = self._positions(given.index)
        if len(set(positions)) < len(positions):
            raise DataError("classes names an object more than once.")
        given = given.convert_dtypes() if given.dtype.kind in "iub" else given  # to hold gaps
        return given.set_axis(positions).reindex(range(len(labels))).set_axis(labels)

    def classifier(self, classes: Any, *, seed: int = 0, **options: Any) -> SVMResults:
        """Fit a Gaussian-kernel `SVM` to the coordinates of the objects that have classes.

        The others have still shaped the coordinates. Predict them from `coordinates`, and new
        objects from `embed`. `options` go to `SVM`.
        """
        data = self.coordinates.assign(**{"class": self._classes(classes)})
        return SVM("class ~ rbf(., scale=False)", data, **options).fit(seed=seed)

    def _tuned_for(self, classes: Any, seed: int) -> Self:
        """Of the dimensions whose held-out loss is about the least, keep the nearest to the gap."""
        rank = int((self.eigenvalues > 1e-4 * self.eigenvalues.iloc[0]).sum())
        fits = (
            self.truncated(p + 1).classifier(classes, seed=seed)
            for p in range(min(rank, _MOST_TRIED))
        )
        losses, errors = np.transpose(
            [f.tuning.sort_values("criterion").iloc[0, -2:] for f in fits]
        )
        good = (np.flatnonzero(losses <= (losses + errors)[losses.argmin()]) + 1).tolist()
        dimension = min(good, key=lambda each: abs(each - self._found.at_gap))
        note = "The dimension was chosen by the held-out loss of a classifier."
        return type(self)(
            replace(self._found, dimension=dimension, notes=[*self._found.notes, note])
        )

    def summary(self) -> Summary:
        """Return how the kernel was tuned, and its leading eigenvalues."""
        values, rank = self.eigenvalues, self._found.coordinates.shape[1]
        table = values.to_frame().assign(share=values / values.sum())
        table["kept"] = np.where(table.index <= self.dimension, "yes", "no")
        facts = self._found.facts | {"Rank": rank, "Dimension": self.dimension}
        shown = table[: min(max(self.dimension + 2, _MOST_LISTED), rank)]
        notes = [*self._found.notes, "Errors and eigenvalues are in units of squared distance."]
        return Summary(["Regularized kernel estimation"], facts, [shown], notes)

    def plot(self, classes: Any = None, ax: Any = None) -> Any:
        """Draw the eigenvalues and the first two coordinates, on two axes if given.

        `classes` marks the objects, as for `classifier`. Returns the figure.
        """
        marks = None if classes is None else self._classes(classes)
        values = self.eigenvalues[: self._found.coordinates.shape[1]]
        return draw_embedding(values, self.coordinates, marks, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results to a file, for `ssanova.load`. It has no observed dissimilarity."""
        archive.write(path, {"model": "RKE", "configuration": self._found})
