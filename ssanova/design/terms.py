"""Multiply marginal spaces into the subspaces of an ANOVA decomposition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import prod

from ssanova.archive import archived
from ssanova.errors import FormulaError
from ssanova.kernels import Contrasts, Linear, Marginal, Part
from ssanova.kernels.base import Parametric
from ssanova.kernels.basis import CONSTANT
from ssanova.kernels.linear import Lines, Multiplier

MOST_FACTORS = 10  # in one interaction, which has up to 2^factors subspaces
INTERCEPT = "Intercept"


@archived
@dataclass(frozen=True)
class Subspace:
    """The tensor product of one part of each of a term's marginals."""

    label: str
    parts: tuple[Part, ...]

    @property
    def penalised(self) -> bool:
        """Whether the subspace has a smoothing parameter."""
        return any(part.penalised for part in self.parts)

    @property
    def curved(self) -> bool:
        """Whether the subspace departs from a straight line in some covariate."""
        return any(part.curved for part in self.parts)

    @property
    def dimension(self) -> int:
        """The number of features in the exact solution."""
        return prod(part.dimension for part in self.parts)


@archived
@dataclass(frozen=True, eq=False)
class Term:
    """One term of a formula; the intercept has no marginals."""

    label: str
    marginals: tuple[Marginal, ...]
    subspaces: tuple[Subspace, ...]

    @property
    def parametric(self) -> bool:
        """Whether the term has coefficients in the user's units."""
        return _is_parametric(self.marginals)

    @property
    def groups(self) -> list[str]:
        """The variables whose levels have random effects, if the term is random."""
        return [
            name for marginal in self.marginals if marginal.random for name in marginal.variables
        ]

    @property
    def rough(self) -> bool:
        """Whether a design of the term leaves out a visible share of its posterior variance."""
        return not self.groups and any(marginal.rough for marginal in self.marginals)

    @property
    def multiplier(self) -> str:
        """The variable z, if the term is a varying coefficient z f(x)."""
        return next((m.variables[0] for m in self.marginals if isinstance(m, Multiplier)), "")

    @property
    def variables(self) -> list[str]:
        """The names of the term's covariates."""
        return [name for marginal in self.marginals for name in marginal.variables]

    @property
    def members(self) -> Sequence[str]:
        """The labels of the formula's terms that this one stands for; only `Lines` has several."""
        first = self.marginals[0] if self.marginals else None
        return first.variables if isinstance(first, Lines) else [self.label]

    def member(self, number: int) -> Term:
        """Return one of the `members`."""
        first = self.marginals[0]
        return _main_effect(first.member(number)) if isinstance(first, Lines) else self


def build_terms(products: Sequence[tuple[Marginal, ...]]) -> tuple[Term, ...]:
    """Make a term of each product of marginals. They must come in order of degree."""
    if not products:
        raise FormulaError("The formula has no terms, not even an intercept.")
    spanned: set[frozenset[Marginal]] = set()
    terms: list[Term] = []
    for marginals in products:
        if len(marginals) > MOST_FACTORS:
            raise FormulaError(
                f"{_label(marginals)} has {len(marginals)} factors; the limit is {MOST_FACTORS}."
            )
        if any(isinstance(marginal, Multiplier) for marginal in marginals):
            terms.append(_varying_coefficient(marginals, spanned))
        elif any(marginal.random for marginal in marginals):
            terms += _random_term(marginals, terms)
        elif frozenset(marginals) not in spanned:
            build = _parametric_term if _is_parametric(marginals) else _smooth_term
            terms.append(build(marginals, spanned))
    for term in terms:
        if not (term.parametric or term.multiplier or term.groups):
            _require_lower_orders(term, spanned)
    return tuple(terms)


def _is_parametric(marginals: Sequence[Marginal]) -> bool:
    return all(isinstance(marginal, Parametric) for marginal in marginals)


def _label(marginals: Sequence[Marginal]) -> str:
    return ":".join(marginal.label for marginal in marginals) or INTERCEPT


def _subsets(marginals: Sequence[Marginal]) -> Iterator[tuple[Marginal, ...]]:
    for size in range(len(marginals) + 1):
        yield from combinations(marginals, size)


def _smooth_term(marginals: tuple[Marginal, ...], spanned: set[frozenset[Marginal]]) -> Term:
    spanned.add(frozenset(marginals))
    choices = product(*(marginal.parts for marginal in marginals))
    return Term(
        _label(marginals), marginals, tuple(_subspace(marginals, parts) for parts in choices)
    )


def _subspace(marginals: tuple[Marginal, ...], parts: tuple[Part, ...]) -> Subspace:
    names = (
        f"{marginal.label}[{part.name}]" if marginal.parts != (part,) else marginal.label
        for marginal, part in zip(marginals, parts, strict=True)
    )
    return Subspace(":".join(names), parts)


def subspace_key(term: Term, subspace: Subspace) -> frozenset[tuple[object, ...]]:
    """Identify a subspace across terms and models; ``lin(x)`` is the linear part of ``s(x)``."""
    pairs = zip(term.marginals, subspace.parts, strict=True)
    return frozenset((m.variables, p.name, p.first * p.penalised) for m, p in pairs if p.first)


def _random_term(marginals: tuple[Marginal, ...], earlier: list[Term]) -> list[Term]:
    """Give a random curve its own intercept and slope, unless earlier terms have them."""
    whole = (
        m.parts if m.random or isinstance(m, Parametric) else (CONSTANT, *m.parts)
        for m in marginals
    )
    term = Term(
        _label(marginals),
        marginals,
        tuple(_subspace(marginals, parts) for parts in product(*whole)),
    )
    taken = {subspace_key(each, subspace) for each in earlier for subspace in each.subspaces}
    kept = tuple(
        subspace for subspace in term.subspaces if subspace_key(term, subspace) not in taken
    )
    return [replace(term, subspaces=kept)] if kept else []


def _varying_coefficient(
    marginals: tuple[Marginal, ...], spanned: set[frozenset[Marginal]]
) -> Term:
    """Make z f(x), with the constant of f unless the formula has z on its own."""
    smooth, multiplier, *others = marginals
    if others or not isinstance(multiplier, Multiplier):
        raise FormulaError("A smooth with a numeric by= cannot be part of an interaction.")
    label, line = f"{smooth.label[:-1]}, by={multiplier.label})", frozenset([multiplier.line])
    parts = smooth.parts if line in spanned else (CONSTANT, *smooth.parts)
    spanned.add(line)
    subspaces = (Subspace(f"{label}[{part.name}]", (part, multiplier.parts[0])) for part in parts)
    return Term(label, marginals, tuple(subspaces))


def _parametric_term(marginals: tuple[Marginal, ...], spanned: set[frozenset[Marginal]]) -> Term:
    """Span what the same term spans in R and statsmodels.

    A product of factors brings its missing lower-order parts with it, and a number is centred
    only where that leaves the model's span as it is.
    """
    if len(marginals) == 1 and frozenset() in spanned:  # the usual case, and there may be thousands
        spanned.add(frozenset(marginals))
        return _main_effect(marginals[0])
    factors = [m for m in marginals if isinstance(m, Contrasts)]
    lines = [m for m in marginals if m not in factors]
    subspaces = []
    for chosen in _subsets(factors):
        members = frozenset((*chosen, *lines))
        if members not in spanned:
            spanned.add(members)
            parts = tuple(m.parts[0] if m in members else CONSTANT for m in marginals)
            subspaces.append(Subspace(_label([m for m in marginals if m in members]), parts))
    if any(frozenset(lower) not in spanned for lower in _subsets(marginals)):
        marginals = tuple(m.through_origin() if isinstance(m, Linear) else m for m in marginals)
    return Term(_label(marginals), marginals, tuple(subspaces))


def _main_effect(marginal: Marginal) -> Term:
    return Term(marginal.label, (marginal,), (Subspace(marginal.label, marginal.parts),))


def _require_lower_orders(term: Term, spanned: set[frozenset[Marginal]]) -> None:
    lacking = [lower for lower in _subsets(term.marginals) if frozenset(lower) not in spanned]
    if lacking == [()]:
        raise FormulaError(f"{term.label} averages to zero, so the model needs its intercept.")
    if lacking:
        crossed = " * ".join(marginal.label for marginal in term.marginals)
        raise FormulaError(
            f"{term.label} is only what remains after its lower-order terms, and the formula "
            f"lacks {', '.join(map(_label, lacking))}. Write {crossed} to include them."
        )
