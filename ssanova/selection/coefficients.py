"""The coefficients of slopes and of indicators, by name and in the user's units."""

from collections.abc import Callable, Sequence
from itertools import combinations
from math import prod
from typing import cast

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.design.design import TermDesign
from ssanova.design.terms import INTERCEPT, Term
from ssanova.families.quantities import IDENTITY
from ssanova.fitting.sparse.losses import Loss
from ssanova.fitting.sparse.path import Step
from ssanova.kernels import Contrasts, Linear, Marginal
from ssanova.kernels.categorical import Levels
from ssanova.kernels.linear import LinearBasis
from ssanova.selection.columns import Columns

Naming = Callable[[TermDesign], list[str]]


def omitted_level(factor: Levels, term: Term) -> str | None:
    """Return the level that has no column. Unless one is named, the choice must not matter."""
    if not isinstance(factor, Contrasts):
        return None
    alone = len(factor.levels) == 2 and len(term.marginals) == 1
    return factor.reference if alone or factor.has_given_reference else None


def user_units(term: TermDesign) -> Floats:
    """Return what each feature of a parametric term is, for a unit of the user's column."""
    units = np.ones(term.index.shape[1])
    for basis, index in zip(term.bases, term.index, strict=True):
        units /= basis.span[index - 1] if isinstance(basis, LinearBasis) else 1
    return units


def column_names(term: TermDesign) -> list[str]:
    """Name the columns of a parametric term."""
    return [":".join(each) for each in _factor_names(term)]


def _factor_names(term: TermDesign) -> list[tuple[str, ...]]:
    def of(marginal: Marginal) -> list[str]:
        if isinstance(marginal, Linear) or omitted_level(cast(Levels, marginal), term.term):
            return cast(Linear, marginal).coefficient_names
        return [f"{marginal.label}[{level}]" for level in cast(Levels, marginal).levels]

    names = [of(marginal) for marginal in term.term.marginals]
    parts = ([own[i - 1] for i in at] for own, at in zip(names, term.index.tolist(), strict=True))
    return list(zip(*parts, strict=True))


def _multiplied_out(
    terms: Sequence[TermDesign], labels: list[str], rows: Floats
) -> tuple[list[str], Floats]:
    """Expand each product of centred numbers, which adds to the lower orders within it."""
    products = [
        t for t in terms if t.bases[1:] and any(isinstance(b, LinearBasis) for b in t.bases)
    ]
    if not products:
        return labels, rows
    given = dict(zip(labels, rows, strict=True))
    spelt = {frozenset(each): ":".join(each) for term in terms for each in _factor_names(term)}
    totals, spelt[frozenset()] = dict(given), INTERCEPT
    for term in products:
        for names, index in zip(_factor_names(term), term.index.T.tolist(), strict=True):
            factors = zip(names, term.bases, index, strict=True)
            centres = {n: b.centre[i - 1] for n, b, i in factors if isinstance(b, LinearBasis)}
            subsets = [*combinations(centres, size + 1) for size in range(len(centres))]
            for constant in subsets if given[":".join(names)].any() else ():
                rest = [name for name in names if name not in constant]
                label = spelt.setdefault(frozenset(rest), ":".join(rest))
                change = given[":".join(names)] * prod(-centres[name] for name in constant)
                totals[label] = totals.get(label, 0) + change
    return list(totals), np.array(list(totals.values()))


def by_function(columns: Columns, loss: Loss, steps: Sequence[Step]) -> tuple[Floats, Floats]:
    """Return intercepts (steps, functions) and features' coefficients (features, the same)."""
    constants, penalised = loss.mixing
    own = columns.dense(steps) @ penalised.T
    intercepts = np.array([step.free for step in steps]) @ constants.T
    lifted = columns.lift @ own.reshape(len(own), intercepts.size)
    return intercepts - np.tensordot(columns.means, own, 1), lifted.reshape(-1, *intercepts.shape)


def coefficient_table(
    columns: Columns, loss: Loss, steps: Sequence[Step], name: Naming, centred: bool
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return each step's parameters, and the standard deviation of each one's column.

    If `centred`, the numbers in a product count from their means, as they do in the penalty.
    """
    family, (intercepts, features) = loss.problem.family, by_function(columns, loss, steps)
    labels, rows, spreads = [INTERCEPT], [intercepts[None]], [np.zeros(1)]
    scaled = columns.spreads(loss.shares) / np.maximum(columns.lift.diagonal(), 1e-300)
    terms = [each for each in columns.design.terms if each.term.parametric]
    for term in terms:
        units, (basis, *others) = user_units(term), term.bases
        labels += name(term)
        rows.append(features[term.columns] * units[:, None, None])
        spreads.append(np.nan_to_num(scaled[term.columns], posinf=0) / units)
        if isinstance(basis, LinearBasis) and not others:
            intercepts -= np.tensordot(basis.centre[term.index[0] - 1], rows[-1], 1)
    stacked = np.concatenate(rows)
    if not centred:
        labels, stacked = _multiplied_out(terms, labels, stacked)
    names = list[str]()
    pieces = []
    sizes = dict[str, float]()
    for number, function in enumerate(family.functions):
        own = [function.qualify(label) for label in labels[: 1 if function.constant else None]]
        names += own
        pieces.append(stacked[: len(own), :, number])
        sizes |= dict(zip(own[1:], np.concatenate(spreads)[1:].tolist(), strict=False))
    names, matrix = family.parameters(names, np.concatenate(pieces))
    for row, label in enumerate(names) if family.scales else ():
        matrix[row] = family.scales.get(label, IDENTITY).inverse(matrix[row])
    return pd.DataFrame(matrix.T + 0.0, columns=names), sizes
