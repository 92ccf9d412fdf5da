"""Spaces on a finite set of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.linalg import helmert

from ssanova.archive import archived
from ssanova.arrays import Array, Floats, Indices, Mask
from ssanova.errors import DataError, FormulaError, listing, unknown
from ssanova.frame.coding import Labels
from ssanova.frame.columns import label_text
from ssanova.kernels.base import Covariate, Marginal, Parametric, is_labelled
from ssanova.kernels.basis import Basis, Local, Part


@archived
@dataclass(frozen=True)
class Cells:
    """The combinations of levels that were observed, as positions in the full table."""

    shape: tuple[int, ...]
    observed: Indices

    def find(self, *codes: Array) -> Indices:
        """Return the number of each row's cell, or -1 if it was not observed."""
        if len(codes) == 1:
            return codes[0]
        flat = np.ravel_multi_index(codes, self.shape, mode="clip")
        nearest = self.observed.searchsorted(flat).clip(max=len(self.observed) - 1)
        return np.where(
            (self.observed[nearest] == flat) & (np.min(codes, axis=0) >= 0), nearest, -1
        )

    def local(self, *codes: Array) -> Local:
        """Return the indicator of each row's cell."""
        cells = self.find(*codes)
        return Local(np.maximum(cells, 0), (cells >= 0)[None].astype(float), cells)


@dataclass(eq=False)
class LevelBasis(Basis):
    """Features given by their value at each level."""

    levels: Cells
    rotation: Floats
    variances: Floats

    def __post_init__(self) -> None:
        self.width, self.cells = 1, len(self.rotation)
        assert self.cells == len(self.levels.observed)

    def local(self, *values: Array) -> Local:
        return self.levels.local(*values)


@dataclass(eq=False)
class IndicatorBasis(Basis):
    """A feature that is 1 at each level. Its square `rotation` is formed only if it is needed."""

    levels: Cells
    variances: Floats

    def __post_init__(self) -> None:
        self.width, self.cells = 1, len(self.levels.observed)

    @cached_property
    def rotation(self) -> Floats:  # type: ignore[override]
        return np.column_stack([np.ones(self.cells), np.eye(self.cells)])

    def local(self, *values: Array) -> Local:
        return self.levels.local(*values)


class Levels(Marginal):
    """Effects of levels that average to zero, normed by their squared distance from flat."""

    _saved = (*Marginal._saved, "levels", "_texts", "_cells")

    def __init__(self, label: str, covariates: Sequence[Covariate], penalised: bool) -> None:
        super().__init__(label, covariates)
        self._texts = [cast(Labels, covariate.coding).texts for covariate in covariates]
        shape = tuple(map(len, self._texts))
        codes = [c.values for c in covariates]
        whole = len(codes) == 1
        observed = np.arange(shape[0]) if whole else np.unique(np.ravel_multi_index(codes, shape))
        self._cells = Cells(shape, observed)
        self.levels = self._spell(np.unravel_index(observed, shape))
        if len(observed) == 1:
            raise DataError(f"{label} needs two or more levels, but has only {self.levels[0]!r}.")
        counts = np.bincount(self._cells.find(*codes), covariates[0].frequency)
        self._shares = counts / counts.sum()
        self._uniform = covariates[0].uniform
        self.parts = (Part("levels", 1, len(observed) - 1, penalised),)

    def _spell(self, codes: Sequence[Array]) -> list[str]:
        columns = [[texts[code] for code in c] for texts, c in zip(self._texts, codes, strict=True)]
        return [", ".join(cell) for cell in zip(*columns, strict=True)]

    def basis(self, size: int) -> Basis:
        return self._basis

    @cached_property
    def _basis(self) -> LevelBasis:
        features, variances = self._features()
        rotation = np.column_stack([np.ones(len(features)), features])
        return LevelBasis(self._cells, rotation, np.concatenate([[1.0], variances]))

    def _features(self) -> tuple[Floats, Floats]:
        # One variance for all keeps them together in an interaction, whatever the coding.
        count = len(self.levels)
        return self._centre(helmert(count).T), np.full(count - 1, self._shares.max())

    def _centre(self, features: Floats) -> Floats:
        return features - (features.mean(axis=0) if self._uniform else self._shares @ features)

    def indicators(self, omitted: str | None) -> LevelBasis:
        """Return the basis whose features are the indicators of all levels but one, or of all."""
        kept = [level != omitted for level in self.levels]
        rotation = np.column_stack([np.ones(len(kept)), np.eye(len(kept))[:, kept]])
        return LevelBasis(self._cells, rotation, np.ones(rotation.shape[1]))

    def cells(self, encoded: Mapping[str, Array]) -> Indices:
        """Return the number of each row's level, or -1 if it was not fitted."""
        return self._cells.find(*(encoded[name] for name in self.variables))

    def covers(self, *values: Array) -> Mask:
        return self._cells.find(*values) >= 0

    def check(self, *values: Array) -> str:
        unseen = np.flatnonzero(~self.covers(*values))[:1]
        if len(unseen):
            raise DataError(
                f"{self.label} has the cell {self._spell([v[unseen] for v in values])[0]!r}, which "
                f"was not in the fitted data. The known cells are {listing(self.levels)}."
            )
        return ""


class Contrasts(Levels, Parametric):
    """``C(g)``: an unpenalised factor; ``C(a, b)`` has one level for each observed cell.

    Parameters
    ----------
    ref : label, or a tuple of one for each column, optional
        The level that the others are compared with. The default is the first.
    """

    keyword = "C"

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return all(map(is_labelled, covariates))

    def __init__(self, label: str, covariates: Sequence[Covariate], *, ref: Any = None) -> None:
        super().__init__(label, covariates, penalised=False)
        parts = ref if isinstance(ref, tuple) else (ref,)
        self.reference = self.levels[0] if ref is None else ", ".join(map(label_text, parts))
        self.has_given_reference = ref is not None
        if self.reference not in self.levels:
            raise FormulaError(f"In {label}: " + unknown("level", self.reference, self.levels))

    @property
    def coefficient_names(self) -> list[str]:
        return [f"{self.label}[T.{level}]" for level in self.levels if level != self.reference]

    def expansion(self) -> Floats:
        rotation, reference = self._basis.rotation, self.levels.index(self.reference)
        others = np.delete(rotation, reference, axis=0)
        return np.vstack([rotation[reference], others - rotation[reference]])


class Shrunken(Levels):
    """``s(g)``: level effects shrunk towards each other, or if ordered towards their neighbours."""

    keyword = "s"

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return len(covariates) == 1 and is_labelled(covariates[0])

    def __init__(self, label: str, covariates: Sequence[Covariate]) -> None:
        super().__init__(label, covariates, penalised=True)
        self._ordered = cast(Labels, covariates[0].coding).ordered

    def _features(self) -> tuple[Floats, Floats]:
        if not self._ordered:
            return super()._features()
        # Unit steps are orthonormal under the sum of squared differences of neighbours.
        steps = self._centre(np.tri(len(self.levels), len(self.levels) - 1, -1))
        _, spreads, directions = np.linalg.svd(np.sqrt(self._shares)[:, None] * steps)
        return steps @ directions.T, spreads**2


class RandomEffect(Levels):
    """``re(g)``: an independent normal effect for each level, and none for a level not fitted."""

    keyword = "re"
    random = True

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return all(map(is_labelled, covariates))

    def __init__(self, label: str, covariates: Sequence[Covariate]) -> None:
        super().__init__(label, covariates, penalised=True)
        self.parts = (Part("random", 1, len(self.levels), penalised=True),)
        variances = np.append(1.0, np.full(len(self.levels), self._shares.max()))
        self._own = IndicatorBasis(self._cells, variances)

    def basis(self, size: int) -> Basis:
        return self._own

    def codes(self) -> tuple[Indices, ...]:
        """Return each variable's code at each level."""
        return np.unravel_index(self._cells.observed, self._cells.shape)

    def check(self, *values: Array) -> str:
        return ""
