"""The term ``kernel``, for a user's own kernel or Gram matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from ssanova.arrays import Array, Floats
from ssanova.errors import DataError, SSANOVAError, listing
from ssanova.formula.expressions import Expression
from ssanova.frame.coding import Labels
from ssanova.frame.columns import label_text
from ssanova.kernels.base import Covariate, is_labelled, is_number
from ssanova.kernels.functions import Kernel, Supplied, as_kernel
from ssanova.kernels.sections import Embedding, require_definite
from ssanova.kernels.spanned import SectionSpace

MOST_OBJECTS = 10_000


@dataclass(frozen=True, eq=False)
class _Lookup(Kernel):
    """A Gram matrix; a point is the number of a row."""

    gram: Floats

    def matrix(self, left: Floats, right: Floats) -> Floats:
        return self.gram[np.ix_(left[:, 0].astype(np.intp), right[:, 0].astype(np.intp))]

    def jet(self, knots: Floats, path: Sequence[Floats]) -> list[Floats]:
        values = self.matrix(knots, path[0])
        return [values, *(0 * values for _ in path[1:])]


def gram_labels(gram: Any, name: str) -> Labels | None:
    """Return the labels of a Gram matrix's rows, or None if this is a kernel function."""
    if not isinstance(gram, pd.DataFrame):
        return None
    texts = [label_text(label) for label in gram.index]
    if len(set(texts)) < len(texts) or sorted(texts) != sorted(_column_texts(gram)):
        raise DataError(
            f"The Gram matrix {name} must have the same labels, once each, on its rows and its "
            f"columns, but has {listing(texts, 3)} and {listing(_column_texts(gram), 3)}."
        )
    if len(texts) > MOST_OBJECTS:
        raise DataError(f"{name} has {len(texts):,} rows; the limit is {MOST_OBJECTS:,}.")
    return Labels(tuple(sorted(texts)))


def _column_texts(gram: pd.DataFrame) -> list[str]:
    return [label_text(label) for label in gram.columns]


class CustomSpace(SectionSpace):
    """``kernel(x, z, K)``: the space of a kernel on the covariates as they are.

    With one column of labels, K is a DataFrame that holds the Gram matrix of those labels, and
    of any others at which to predict.
    """

    keyword = "kernel"

    @classmethod
    def accepts(cls, covariates: Sequence[Covariate]) -> bool:
        return all(map(is_number, covariates)) or (
            len(covariates) == 1 and is_labelled(covariates[0])
        )

    def __init__(
        self, label: str, covariates: Sequence[Covariate], name: str, given: Any, *, k: Any = None
    ) -> None:
        count, coding = len(covariates), covariates[0].coding
        if isinstance(coding, Labels):
            self.kernel = _Lookup(_read_gram(given, name, coding.texts))
        else:
            kernel = as_kernel(given)
            self.kernel = kernel if kernel.portable else Supplied(name, kernel)
        self._name = name
        super().__init__(label, covariates, Embedding(np.zeros(count), np.ones(count)), k)
        self._use(self.kernel)
        if not isinstance(self.kernel, _Lookup):
            sample = self.nodes[self._spread.first(300)]
            require_definite(self.kernel.matrix(sample, sample), name)

    def _gaps(self, node: int) -> Floats:
        """Measure by the kernel itself, since the covariates may be in any units."""
        sections = self.kernel.matrix(self.nodes[[node]], self.nodes)[0]
        return np.maximum(self._norms + self._norms[node] - 2 * sections, 0)

    @cached_property
    def _norms(self) -> Floats:
        return self.kernel.diagonal(self.nodes)

    def _pool(self, points: Floats, shares: Floats) -> tuple[Floats, Floats]:
        return (
            (points, shares) if isinstance(self.kernel, _Lookup) else super()._pool(points, shares)
        )

    def _whiten(self, knots: Floats) -> Floats:
        require_definite(self.kernel.matrix(knots, knots), self._name)
        return super()._whiten(knots)

    def reconnect(self, context: Mapping[str, Any]) -> None:
        """Look up a user's own kernel again, after loading."""
        if isinstance(self.kernel, Supplied):
            expression = Expression.of_text(self.kernel.name)
            if all(name in context for name in expression.names):
                self.kernel.kernel = as_kernel(expression.evaluate({}, context, {}))

    def check(self, *values: Array) -> str:
        return "" if isinstance(self.kernel, _Lookup) else super().check(*values)


def _read_gram(given: Any, name: str, texts: list[str]) -> Floats:
    if not isinstance(given, pd.DataFrame):
        raise SSANOVAError(
            f"On a column of labels, {name} must be a Gram matrix as a DataFrame, with those "
            "labels on its rows and its columns."
        )
    rows = [label_text(label) for label in given.index]
    table = given.set_axis(rows).set_axis(_column_texts(given), axis=1).loc[texts, texts]
    gram = cast(Floats, table.apply(pd.to_numeric, errors="coerce").to_numpy(float))
    if not np.isfinite(gram).all():
        row, column = np.argwhere(~np.isfinite(gram))[0]
        raise DataError(
            f"The Gram matrix {name} must hold finite numbers, but has "
            f"{table.iat[row, column]!r} for {texts[row]!r} and {texts[column]!r}."
        )
    require_definite(gram, name)
    return (gram + gram.T) / 2
