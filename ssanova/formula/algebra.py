"""Expand ``+ - : * / **`` into terms, through formulaic and within a limit on the work."""

import math
import re
from functools import lru_cache
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from ssanova.errors import FormulaError

MOST_TERMS = 100_000

_ITEM = r"(?:\( )*v\d+(?: \))*"
_PLAIN_SUM = re.compile(rf"({_ITEM}(?: \+ {_ITEM})*)((?: - v\d+)*)")
_PARSER = DefaultFormulaParser()


@lru_cache(maxsize=32)  # fits in a loop repeat one shape of formula
def expand(algebra: str) -> tuple[tuple[int, ...], ...]:
    """Return the terms of operators and numbered factors ``v0``, ``v1``, ...

    Each term lists its factors' numbers; the intercept is the empty one. Terms come in order
    of degree, and then as written.
    """
    if plain := _PLAIN_SUM.fullmatch(algebra):  # of perhaps thousands of columns
        added, removed = (dict.fromkeys(re.findall(r"\d+", side)) for side in plain.groups())
        return (), *((int(number),) for number in added if number not in removed)
    try:
        tree = _PARSER.get_ast(algebra)
        _check_size(tree)
        terms = [term.factors for term in _PARSER.get_terms_from_ast(tree, context={}).root]
    except FormulaError:
        raise
    except FormulaicError, ArithmeticError, LookupError, TypeError, ValueError, StopIteration:
        raise FormulaError(
            "The terms of the formula must be joined by + - : * / or **, with a term on both "
            "sides of each and a whole number after **. Put arithmetic inside I()."
        ) from None
    if any(f.expr[0] != "v" and (f.expr != "1" or len(term) > 1) for term in terms for f in term):
        raise FormulaError("A number cannot multiply a term. Put arithmetic inside I().")
    numbers = (tuple(int(f.expr[1:]) for f in term if f.expr != "1") for term in terms)
    return tuple(sorted(numbers, key=len))


def summed(words: list[str]) -> list[str]:
    """Join words as a balanced sum, which formulaic expands in n log n time and not n^2."""
    if len(words) == 1:
        return words
    half = len(words) // 2
    return ["(", *summed(words[:half]), "+", *summed(words[half:]), ")"]


def _check_size(tree: Any) -> None:
    """Bound the products that expansion would form, before it forms any."""
    nodes = [tree]
    for node in nodes:
        nodes.extend(node.args if isinstance(node, ASTNode) else ())
    counts: dict[int, float] = {}
    for node in reversed(nodes):
        if not isinstance(node, ASTNode):
            continue
        sizes = [counts.get(id(argument), 1.0) for argument in node.args]
        symbol = node.operator.symbol
        if symbol == "**":
            power = float(node.args[1].token if not isinstance(node.args[1], ASTNode) else "")
            count = max(power, math.exp(min(power * math.log(sizes[0]), 700)))
        else:
            count = {":": math.prod(sizes), "*": math.prod(sizes) + sum(sizes)}.get(
                symbol, sum(sizes)
            )
        if count > MOST_TERMS:
            raise FormulaError(
                f"The formula expands to {count:.3g} or more products of terms; "
                f"the limit is {MOST_TERMS:,}."
            )
        counts[id(node)] = count
