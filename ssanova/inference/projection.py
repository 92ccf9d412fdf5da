"""Kullback-Leibler projection of a fit onto some of its terms (Gu 2004)."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

from ssanova.arrays import Array, Floats
from ssanova.design.batches import Batch
from ssanova.design.terms import Term
from ssanova.families import Derivatives, Family
from ssanova.fitting.engine import Fit, refit_designs
from ssanova.fitting.problem import Problem, Units

# The projection is unpenalised, but for a trace of each penalty that keeps it well posed.
_SLACKENING = 1000.0


class _Towards:
    """Stands in for a family; its responses are target predictors, and its deviance twice KL."""

    def __init__(self, family: Family) -> None:
        self._family = family

    def derivatives(self, target: Array, eta: Floats) -> Derivatives:
        return self._family.divergence(target, eta)._replace(mistakes=1)


class _Projection(Problem):
    """A problem whose ``y`` is the value of each function at each row."""

    def units(self, batch: Batch) -> Units:
        first, family = batch.members[0], self.family.within(batch.wiring.pattern)
        towards: Any = _Towards(family)
        return Units(towards, batch.gather(self.y), self.precision[first], self.frequency[first])


def project(problem: Problem, fit: Fit, terms: Collection[Term]) -> dict[str, float]:
    """Return how much of a fit's structure the nearest function in these terms loses."""
    layout = fit.solution.layout
    constants = [term.term for design in layout.designs for term in design.terms if not term.bases]
    arguments = {each.name: getattr(problem, each.name) for each in fields(problem)}

    def nearest(target: Floats, kept: Collection[Term]) -> tuple[Floats, float]:
        towards = _Projection(**{**arguments, "y": target})
        vars(towards)["start"] = problem.start
        found = refit_designs(
            towards, fit, [design.keeping(kept) for design in layout.designs], _SLACKENING
        )
        return found.functions, found.deviance / 2 / problem.observations

    fitted = fit.residuals.functions
    projected, lost = nearest(fitted, {*terms, *constants})
    whole, kept = nearest(fitted, constants)[1], nearest(projected, constants)[1]
    return {"ratio": lost / whole, "kl": lost, "check": (lost + kept) / whole}
