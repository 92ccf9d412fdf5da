"""The factors of a term, and mgcv's ways of spelling them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from ssanova.errors import FormulaError, unknown
from ssanova.formula.expressions import Expression

DOT = replace(Expression.of_column("."), text=".")

RANDOM_BASES = {"bs=re": "lin", "bs=fs": "s"}  # what each makes of the numbers beside the group
_BASES = ("cr", "tp", "cc", "re", "fs", "sos")


@dataclass(frozen=True)
class Factor:
    """One factor of a term: ``s(x, k=5)``, or a bare expression, whose `keyword` is empty.

    Options play no part in its identity, so they need to be written only once.
    """

    keyword: str
    arguments: tuple[Expression, ...]
    options: dict[str, Expression] = field(default_factory=dict, compare=False)
    by: Expression | None = None
    kernel: Expression | None = None  # the K of ``kernel(x, K)``

    @property
    def label(self) -> str:
        """The name of the factor in tables."""
        inside = ", ".join(each.text for each in (*self.arguments, self.kernel) if each)
        inside += f", by={self.by.text}" if self.by else ""
        return f"{self.keyword}({inside})" if self.keyword else inside

    @property
    def spelling(self) -> str:
        """The factor as a formula needs it, with its options."""
        options = "".join(f", {name}={value.text}" for name, value in self.options.items())
        return f"{self.label[:-1]}{options})" if options else self.label

    def without(self, covariates: Collection[Expression]) -> Factor:
        """Remove these arguments; where each has a role of its own, all of them or none."""
        kept = tuple(each for each in self.arguments if each not in covariates)
        positional = self.kernel or self.keyword == "sphere"
        return self if kept and positional else replace(self, arguments=kept)

    @property
    def is_dot(self) -> bool:
        """Whether the factor stands for the remaining columns."""
        return self.arguments == (DOT,)


def respell(factor: Factor) -> list[Factor | str]:
    """Rewrite ``te``, ``ti``, ``by=``, ``bs=`` and nesting as plain factors and signs."""
    if factor.keyword not in ("s", "te", "ti"):
        options = {name: value for name, value in factor.options.items() if name != "by"}
        smooth = factor.keyword not in ("", "re", "C", "lin", "offset")
        varying = replace(factor, options=options, by=factor.options.get("by"))
        return _nested(factor) if factor.keyword == "re" else [varying if smooth else factor]
    options = dict(factor.options)
    by = options.pop("by", None)
    given = options.pop("bs", None)
    tensor = factor.keyword != "s"
    bases = _each(given, len(factor.arguments) if tensor else 1, factor)
    if not tensor:
        return _with_basis(Factor("s", factor.arguments, options, by), bases[0])
    spread = {name: _each(value, len(bases), factor) for name, value in options.items()}
    parts: list[Factor | str] = []
    for position, (argument, basis) in enumerate(zip(factor.arguments, bases, strict=True)):
        own = {name: each for name, values in spread.items() if (each := values[position])}
        parts += [
            "*" if factor.keyword == "te" else ":",
            *_with_basis(Factor("s", (argument,), own), basis),
        ]
    product: list[Factor | str] = ["(", *parts[1:], ")"]
    return ["(", Factor("", (by,)), "*", *product, ")"] if by else product


def _each(option: Expression | None, count: int, factor: Factor) -> list[Expression | None]:
    """Deal an option such as ``k=c(5, 8)`` to the marginals."""
    values: list[Any] = option.elements if option else [None]
    if len(values) not in (1, count):
        raise FormulaError(
            f"In {factor.label}: give an option one value, or one for each covariate."
        )
    return values * (count // len(values))


def _with_basis(factor: Factor, basis: Expression | None) -> list[Factor | str]:
    name = basis.text.strip("'") if basis else "tp"
    if name not in _BASES:
        raise FormulaError(f"In {factor.label}: " + unknown("basis", name, _BASES))
    if name == "cc":
        return [
            replace(factor, options={"period": Expression.of_text("'range'"), **factor.options})
        ]
    if name == "sos":
        return [replace(factor, keyword="sphere")]
    if name in ("cr", "tp"):
        return [factor]
    if name == "re" and len(factor.arguments) == 1 and not factor.by:
        return [Factor("re", factor.arguments)]
    # mgcv's m=1 in a random curve only asks that its slope be penalised too, as it is here.
    options = {"k": factor.options["k"]} if name == "fs" and "k" in factor.options else {}
    return [Factor(f"bs={name}", factor.arguments, options, factor.by)]


def _nested(factor: Factor) -> list[Factor | str]:
    """Rewrite ``re(a/b)`` as ``re(a) + re(a, b)``."""
    levels = factor.arguments[0].dividends if len(factor.arguments) == 1 else []
    if len(levels) < 2:
        return [factor]
    parts: list[Factor | str] = []
    for depth in range(len(levels)):
        parts += ["+", replace(factor, arguments=tuple(levels[: depth + 1]))]
    return ["(", *parts[1:], ")"]
