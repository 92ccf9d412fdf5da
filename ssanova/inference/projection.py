"""Kullback-Leibler projection of a fit onto some of its terms (Gu 2004)."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ssanova.arrays import Array, Floats
from ssanova.design.batches import Batch
from ssanova.design.design import cut_down
from ssanova.design.terms import Term
from ssanova.families import Derivatives, Family
from ssanova.fitting.engine import refit_designs
from ssanova.fitting.fit import Fit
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


def project(fit: Fit, terms: Collection[Term]) -> dict[str, float]:
    """Return how much of a fit's structure the nearest function in these terms loses."""
    problem, layout = fit.problem.independent, fit.solution.layout
    constants = [term.term for design in layout.designs for term in design.terms if not term.bases]

    def nearest(target: Floats, kept: Collection[Term]) -> tuple[Floats, float]:
        towards = _Projection(**problem.arguments(), target=target)
        found = refit_designs(towards, fit, cut_down(layout.designs, kept), _SLACKENING)
        return found.functions, found.deviance / 2 / problem.observations

    fitted = fit.residuals.functions
    projected, lost = nearest(fitted, {*terms, *constants})
    whole = nearest(fitted, constants)[1]
    kept = nearest(projected, constants)[1]
    return {"ratio": lost / whole, "kl": lost, "check": (lost + kept) / whole}
