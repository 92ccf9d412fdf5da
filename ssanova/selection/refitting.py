"""The smoothing spline ANOVA model of some selected terms."""

from collections.abc import Collection, Mapping
from itertools import combinations

from ssanova.design.terms import Term
from ssanova.kernels import Marginal
from ssanova.models.ssanova import SSANOVA
from ssanova.selection.selector import Selector


def refit(model: Selector, selected: Collection[str]) -> SSANOVA:
    """Return the model of these terms and of the lower orders within them, on the same rows."""
    binding, options = model._binding, model._options
    wanted = set(selected)
    terms = [
        term.member(number)
        for term in model._terms
        for number, label in enumerate(term.members)
        if label in wanted or label == term.label
    ]
    chosen = [term for term in terms if term.label in wanted]
    within = {frozenset(each) for term in chosen for each in _lower_orders(term)}
    needed = [t for t in terms if t.label in wanted or frozenset(t.marginals) in within]
    pieces = [_spelt(term, binding.spellings) for term in needed]
    pieces += [f"offset({binding.encoder.variables[name].expression.text})"
               for name in model._problem.specifications[0].offsets]  # fmt: skip
    data = model._require_table().keeping(binding.sample.used)
    by_row = binding.sample.weights | {"clusters": binding.sample.clusters}
    first, *others = binding.responses
    response = f"cbind({', '.join(binding.responses)})" if others else first
    formula = f"{response} ~ {' + '.join(pieces) or 1}"
    other = object.__new__(SSANOVA)
    other._set_up(formula, data, options.family, by_row, options.measure, "drop", options.context)
    other._remark = (
        f"{type(model).__name__} chose these terms from the same data. The p-values and intervals "
        "ignore that selection, so they are too small and too narrow."
    )
    if added := [term.label for term in needed if term.label not in wanted]:
        other._remark += f" The interactions need {', '.join(added)}, which it did not choose."
    return other


def _lower_orders(term: Term) -> list[tuple[Marginal, ...]]:
    if term.groups or term.multiplier:
        return []
    sizes = range(1, len(term.marginals))
    return [each for size in sizes for each in combinations(term.marginals, size)]


def _spelt(term: Term, spellings: Mapping[str, str]) -> str:
    if term.multiplier:
        return f"{spellings[term.marginals[0].label][:-1]}, by={term.marginals[1].label})"
    return ":".join(spellings.get(each.label, each.label) for each in term.marginals)
