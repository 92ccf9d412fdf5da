"""Kullback-Leibler projection of a fit onto some of its terms (Gu 2004)."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from ssanova.arrays import Array, Floats
from ssanova.design.batches import Batch
from ssanova.design.design import Design, cut_down
from ssanova.design.terms import Subspace, Term
from ssanova.errors import SSANOVAError
from ssanova.families import Derivatives, Family
from ssanova.fitting.engine import refit_designs
from ssanova.fitting.fit import Fit
from ssanova.fitting.layout import Layout, Placed
from ssanova.fitting.problem import Problem, Units

# The projection is unpenalised, but for a trace of each penalty that keeps it well posed.
_SLACKENING = 1000.0


class _Towards:
    """Stands in for a family; its responses are target predictors, and its deviance twice KL."""

    def __init__(self, family: Family) -> None:
        self._family = family

    def derivatives(self, target: Array, eta: Floats) -> Derivatives:
        return self._family.divergence(target, eta)._replace(mistakes=1)


@dataclass(frozen=True)
class _Projection(Problem):
    """A problem whose data are a `target`: the value of each function at each row."""

    target: Floats

    def units(self, batch: Batch) -> Units:
        first, family = batch.members[0], self.family.within(batch.wiring.pattern)
        towards: Any = _Towards(family)
        return Units(
            towards, batch.gather(self.target), self.precision[first], self.frequency[first]
        )


def project(fit: Fit, blocks: Collection[Placed]) -> dict[str, float]:
    """Return how much of a fit's structure the nearest function in these blocks loses."""
    problem, layout = fit.problem.independent, fit.solution.layout
    constants = [placed for placed in layout.blocks if not placed.block.term.marginals]
    if len(constants) < len(layout.designs):
        raise SSANOVAError("A projection is measured against a constant, so it needs an intercept.")

    def nearest(target: Floats, kept: Collection[Placed]) -> tuple[Floats, float]:
        towards = _Projection(**problem.arguments(), target=target)
        found = refit_designs(towards, fit, _designs(layout, kept), _SLACKENING)
        return found.functions, found.deviance / 2 / problem.observations

    fitted = fit.residuals.functions
    projected, lost = nearest(fitted, {*blocks, *constants})
    whole = nearest(fitted, constants)[1]
    kept = nearest(projected, constants)[1]
    return {"ratio": lost / whole, "kl": lost, "check": (lost + kept) / whole}


def _designs(layout: Layout, kept: Collection[Placed]) -> list[Design]:
    """Return each function's design with only these blocks."""
    terms, blocks = {placed.block.term for placed in kept}, {placed.block for placed in kept}
    designs = cut_down(layout.designs, terms)
    if not (dropped := [p for p in layout.blocks if p.block.term in terms and p not in kept]):
        return designs
    if any(p.block.term.groups or (layout.symmetric and p.block in blocks) for p in dropped):
        raise SSANOVAError(
            "A random term must be kept whole, and without a base class any term in every class."
        )
    lacking = [
        frozenset((p.block.term, p.block.subspace) for p in dropped if p.function == function)
        for function in range(len(designs))
    ]
    cut = {pair: _without(*pair) for pair in set(zip(designs, lacking, strict=True))}
    return [cut[pair] for pair in zip(designs, lacking, strict=True)]


def _without(design: Design, lacking: Collection[tuple[Term, Subspace]]) -> Design:
    terms = []
    for term in design.terms:
        own = (b for b in term.blocks if (term.term, b.subspace) not in lacking)
        if packed := Design.of(replace(term, blocks=(block,)) for block in own).blocks:
            terms.append(replace(term, blocks=tuple(packed)))
    return Design.of(terms, design.nesting)
