"""Test the terms that one fit adds to another."""

from collections.abc import Collection
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ssanova.design.specification import Specification
from ssanova.design.terms import Term, subspace_key
from ssanova.fitting import engine
from ssanova.fitting.layout import Layout, Placed
from ssanova.inference.significance import NO_TEST, Test
from ssanova.kernels import Linear
from ssanova.models.results import SSANOVAResults
from ssanova.threads import serial_blas

type Subspaces = dict[tuple[str, frozenset[Any]], Placed]


def in_memory(*fits: SSANOVAResults) -> bool:
    """Tell whether all these fits have their rows at hand."""
    return all(fit.model._has_data and fit.model._problem.in_memory for fit in fits)


def nested_test(one: SSANOVAResults, other: SSANOVAResults) -> Test:
    """Test the larger fit against the smaller, if the one holds the other."""
    small, large = sorted((one, other), key=lambda fit: len(fit._posterior.layout.blocks))
    if not (_alike(small, large) and large._statistics.testable and large.model._has_data):
        return NO_TEST
    inner, outer = _subspaces(small._posterior.layout), _subspaces(large._fit.solution.layout)
    if not set(inner) < set(outer):
        return NO_TEST
    anchored = {outer[key].block.term for key in _through_origin(inner, outer)}
    if not all(term.parametric for term in anchored):
        return NO_TEST
    with serial_blas():
        large = _uncentred(large, anchored) if anchored else large
        blocks = _subspaces(large._fit.solution.layout).items()
        return large._tester.test([placed for key, placed in blocks if key not in inner])


def _subspaces(layout: Layout) -> Subspaces:
    return {
        (layout.functions[p.function].name, subspace_key(p.block.term, p.block.subspace)): p
        for p in layout.blocks
    }


def _through_origin(inner: Subspaces, outer: Subspaces) -> list[Any]:
    """List the smaller model's lines that lack a lower order, so that their centres matter.

    ``x + g:x`` has equal intercepts at x = 0, but the ``g`` of ``g * x`` is a gap at the mean of x.
    """
    found = []
    for (function, parts), placed in inner.items():
        lines = [part for part in parts if part[1] == "linear"]
        dropped = (each for size in range(len(lines)) for each in combinations(lines, size + 1))
        lacking = any((function, parts - set(each)) not in inner for each in dropped)
        never_centred = (
            placed.block.term.multiplier and outer[function, parts].block.term.multiplier
        )
        if lacking and not (placed.block.subspace.penalised or never_centred):
            found.append((function, parts))
    return found


def _uncentred(fit: SSANOVAResults, terms: Collection[Term]) -> SSANOVAResults:
    """Fit the same model, with the lines of these terms through the origin."""

    def restated(term: Term) -> Term:
        lines = (m.through_origin() if isinstance(m, Linear) else m for m in term.marginals)
        return replace(term, marginals=tuple(lines)) if term in terms else term

    problem = fit._fit.problem
    changed = {
        each: Specification(tuple(map(restated, each.terms)), each.offsets)
        for each in problem.specifications
    }
    problem = replace(problem, specifications=tuple(changed[s] for s in problem.specifications))
    return type(fit)(fit.model, engine.fit(problem, fit._tuning), fit._tuning, fit.cov_type, "")


def _alike(one: SSANOVAResults, other: SSANOVAResults) -> bool:
    """Tell whether two fits differ in nothing but which terms they have."""

    def outline(fit: SSANOVAResults) -> tuple[Any, ...]:
        family, offsets = fit.model.family, fit._predictor.whole.offsets
        names = [function.name for function in family.functions]
        return type(family), names, offsets, fit.model._options.correlation

    if outline(one) != outline(other):
        return False
    if not in_memory(one, other):
        return True
    first, second = (fit.model._binding for fit in (one, other))
    weights = [np.sort(each.problem.precision * each.problem.frequency) for each in (first, second)]
    spelt = (second.spellings.get(label, own) == own for label, own in first.spellings.items())
    return np.array_equal(weights[0], weights[1]) and all(spelt)
