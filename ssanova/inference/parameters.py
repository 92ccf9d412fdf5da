"""The parametric terms' coefficients, in the user's units and against reference levels."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import khatri_rao

from ssanova.arrays import Floats
from ssanova.design.design import Design, TermDesign
from ssanova.design.terms import INTERCEPT
from ssanova.fitting.layout import Layout
from ssanova.kernels import Contrasts
from ssanova.kernels.base import Parametric
from ssanova.kernels.basis import CONSTANT

# For each set of marginals, the map to the coefficients of the products of their user's columns:
# an axis for each marginal, in the order of their labels, and a last one for the design.
_Maps = dict[tuple[str, ...], Floats]

# The refits of a bootstrap share one layout.
_KNOWN: WeakKeyDictionary[Layout, tuple[list[str], Floats]] = WeakKeyDictionary()


def parameter_map(layout: Layout) -> tuple[list[str], Floats]:
    """Return the parameters' names, and the matrix that takes the coefficients to them."""
    if layout not in _KNOWN:
        _KNOWN[layout] = _build_map(layout)
    names, matrix = _KNOWN[layout]
    return list(names), matrix.copy()


def _build_map(layout: Layout) -> tuple[list[str], Floats]:
    names, rows = [], [np.zeros((0, layout.size))]
    for function, design, span in zip(layout.functions, layout.designs, layout.spans, strict=True):
        maps = _treatment_maps(design)
        for term in design.terms:
            for labels, matrix in _reported(term, maps) if term.term.parametric else ():
                names += [function.qualify(label) for label in labels]
                rows.append(np.pad(matrix, ((0, 0), (span.start, layout.size - span.stop))))
    return names, np.vstack(rows)


def _marginals(term: TermDesign) -> list[Parametric]:
    return cast(list[Parametric], list(term.term.marginals))


def _treatment_maps(design: Design) -> _Maps:
    """Multiply out each centred feature into the constant and the user's columns."""
    maps: _Maps = {}
    for term in (each for each in design.terms if each.term.parametric):
        order = sorted(enumerate(_marginals(term)), key=lambda pair: pair[1].label)
        factors = [marginal.expansion()[:, term.index[k]] for k, marginal in order]
        crossed = reduce(khatri_rao, factors) if factors else np.ones((1, 1))
        crossed = crossed.reshape(*map(len, factors), -1)
        for used in product((False, True), repeat=len(order)):
            piece = crossed[tuple(slice(1, None) if each else 0 for each in used)]
            key = tuple(
                marginal.label for (_, marginal), each in zip(order, used, strict=True) if each
            )
            total = maps.setdefault(key, np.zeros((*piece.shape[:-1], design.size)))
            total[..., term.columns] += piece
    return maps


def _reported(term: TermDesign, maps: _Maps) -> Iterator[tuple[list[str], Floats]]:
    marginals = _marginals(term)
    subsets = [
        [m for m, part in zip(marginals, subspace.parts, strict=True) if part != CONSTANT]
        for subspace in term.term.subspaces
    ]
    absorbed = [m for m in marginals if m not in subsets[0]]
    if len(subsets) == 2 and len(absorbed) == 1:
        yield _by_level(marginals, cast(Contrasts, absorbed[0]), maps)
    else:
        for subset in subsets:
            yield _flatten([m.coefficient_names for m in subset], _lookup(subset, maps))


def _by_level(
    marginals: list[Parametric], factor: Contrasts, maps: _Maps
) -> tuple[list[str], Floats]:
    """Report each level's own coefficient, for a term such as ``0 + g`` that has no baseline."""
    axis = marginals.index(factor)
    baseline = _lookup([m for m in marginals if m is not factor], maps)
    shifts = np.insert(_lookup(marginals, maps), factor.levels.index(factor.reference), 0, axis)
    names = [m.coefficient_names for m in marginals]
    names[axis] = [f"{factor.label}[{level}]" for level in factor.levels]
    return _flatten(names, np.expand_dims(baseline, axis) + shifts)


def _lookup(marginals: Sequence[Parametric], maps: _Maps) -> Floats:
    key = sorted(marginal.label for marginal in marginals)
    return maps[tuple(key)].transpose(*(key.index(m.label) for m in marginals), -1)


def _flatten(names: list[list[str]], array: Floats) -> tuple[list[str], Floats]:
    """List the cells with the first factor varying fastest, as R and statsmodels do."""
    labels = [":".join(cell[::-1]) or INTERCEPT for cell in product(*names[::-1])]
    return labels, array.reshape(len(labels), -1, order="F")
