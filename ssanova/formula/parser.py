"""Read a formula into responses, terms and offsets."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from ssanova.errors import FormulaError, unknown
from ssanova.formula.algebra import expand, summed
from ssanova.formula.expressions import Expression, parse_expression
from ssanova.formula.factors import DOT, Factor, respell
from ssanova.formula.tokens import Token, split, tokenise

_ALGEBRA = {"+", "-", ":", "*", "/", "**", "(", ")"}


@dataclass(frozen=True)
class Formula:
    """A parsed formula. The intercept is the term with no factors.

    `excluded` names the columns that are kept out of a dot, and not otherwise used.
    """

    responses: tuple[Expression, ...]
    terms: tuple[tuple[Factor, ...], ...]
    offsets: tuple[Expression, ...]
    excluded: tuple[str, ...] = ()

    @cached_property
    def factors(self) -> list[Factor]:
        """The distinct factors, in order of appearance."""
        return list(dict.fromkeys(chain(*self.terms)))

    @property
    def expressions(self) -> list[Expression]:
        """What the right side computes from columns."""
        inputs = (each for f in self.factors for each in (*f.arguments, f.by) if each)
        return [*inputs, *self.offsets]

    def without(self, covariates: Collection[Expression]) -> Formula:
        """Remove these arguments, and any term with a factor that is then left with none."""
        if not (removed := set(covariates)):
            return self
        kept = (term for term in self.terms if survives(term, removed))
        terms = (tuple(factor.without(removed) for factor in term) for term in kept)
        return replace(self, terms=tuple(dict.fromkeys(terms)))


def survives(term: Sequence[Factor], removed: Collection[Expression]) -> bool:
    """Tell whether a term still means anything without these covariates."""
    return all(factor.without(removed).arguments and factor.by not in removed for factor in term)


def parse_formula(text: str, keywords: Mapping[str, bool], spare: Sequence[str]) -> Formula:
    """Parse ``responses ~ terms``, or the terms alone.

    Parameters
    ----------
    text : str
        The formula.
    keywords : mapping
        The calls that make a term, such as ``s``, and whether each takes all the columns of a dot
        at once. Any other call is a transform.
    spare : sequence of str
        The columns that a dot may stand for.
    """
    *left, right = split(tokenise(text), "~", 0)
    if len(left) > 1 or not right:
        raise FormulaError(f"The formula {text!r} must have the form 'response ~ terms'.")
    responses = _responses(left[0]) if left and left[0] else ()
    factors: dict[Factor, int] = {}
    words = _number_factors(right, {*keywords, "offset", "te", "ti"}, factors)
    if dotted := any(factor.is_dot for factor in factors):
        used = {name for response in responses for name in response.names}
        words = _expand_dots(words, factors, [n for n in spare if n not in used], keywords)
    _refuse_lone_powers(words, list(factors))
    numbered = list(factors)
    terms = [tuple(numbered[i] for i in term) for term in expand(" ".join(words))]
    offsets = [term for term in terms if any(factor.keyword == "offset" for factor in term)]
    if any(len(term) > 1 or len(term[0].arguments) > 1 or term[0].options for term in offsets):
        raise FormulaError("offset() takes one expression and cannot be part of an interaction.")
    return Formula(
        responses,
        tuple(term for term in terms if term not in offsets),
        tuple(term[0].arguments[0] for term in offsets),
        _excluded(numbered, words, set(chain(*terms)), dotted),
    )


def _excluded(
    factors: list[Factor], words: list[str], present: set[Factor], dotted: bool
) -> tuple[str, ...]:
    """Return the columns that are subtracted from a dot, and refuse any other idle subtraction."""
    mentions, columns = Counter(words), []
    for number, factor in enumerate(factors):
        if factor.keyword == "offset" and factor not in present:
            raise FormulaError(
                f"{factor.label} cannot be subtracted. Put the minus sign inside it."
            )
        if factor in present or mentions[f"v{number}"] != 1:
            continue
        if not dotted or factor.keyword or not factor.arguments[0].column:
            problem = unknown("term", factor.label, [f.label for f in factors if f in present])
            raise FormulaError(f"{factor.label} is subtracted, but never added. {problem}")
        columns.append(factor.arguments[0].names[0])
    return tuple(columns)


def _refuse_lone_powers(words: list[str], factors: list[Factor]) -> None:
    """Between terms ``x^2`` means ``x * x``, which is only x: never what was meant."""
    for base, sign, power in zip(words, words[1:], words[2:], strict=False):
        if sign == "**" and base.startswith("v"):
            label = factors[int(base[1:])].label
            raise FormulaError(f"{label}^{power} would be just {label}. Write I({label}^{power}).")


def _responses(tokens: list[Token]) -> tuple[Expression, ...]:
    if len(tokens) > 1 and tokens[0].text == "cbind" and _call_end(tokens, 0) == len(tokens):
        return tuple(parse_expression(piece) for piece in split(tokens[2:-1], ",", 1))
    responses = tuple(parse_expression(piece) for piece in split(tokens, "+", 0))
    if len(responses) > 1 and not all(each.names for each in responses):
        total = " + ".join(each.text for each in responses)
        raise FormulaError(f"On the left, + joins two responses. For their sum, write I({total}).")
    return responses


def _call_end(tokens: list[Token], start: int) -> int:
    """Return the position after the name at `start` and the brackets that follow it."""
    end = start + 1
    if tokens[start].kind == "name" and end < len(tokens) and tokens[end].text == "(":
        end += 1
        while tokens[end].depth > tokens[start].depth:
            end += 1
        return end + 1
    return end


def _number_factors(
    tokens: list[Token], keywords: Collection[str], factors: dict[Factor, int]
) -> list[str]:
    """Replace each factor by ``v<number>``, leaving only algebra."""
    words, start = [], 0
    while start < len(tokens):
        token, end = tokens[start], _call_end(tokens, start)
        if token.kind in ("name", "quoted") or token.text == ".":
            spelt = respell(_factor(tokens[start:end], keywords))
            words += [part if isinstance(part, str) else _register(part, factors) for part in spelt]
        elif token.kind == "number" or token.text in _ALGEBRA or token.text == "^":
            words.append(token.text.replace("^", "**"))
        elif token.text == "|":
            raise FormulaError("Write re(g) for (1 | g), and re(g) + re(g):lin(x) for (x || g).")
        else:
            raise FormulaError(
                f"Unexpected {token.text} between the terms of the formula. "
                "Put arithmetic inside I(), and unusual column names in backticks."
            )
        start = end
    return words


def _factor(tokens: list[Token], keywords: Collection[str]) -> Factor:
    keyword = tokens[0].text
    if len(tokens) == 1 or keyword not in keywords:
        return Factor("", (_argument(tokens),))
    arguments, options = [], {}
    for piece in split(tokens[2:-1], ",", tokens[0].depth + 1):
        if len(piece) > 2 and piece[1].text == "=":
            options[piece[0].text] = parse_expression(piece[2:])
        elif piece:
            arguments.append(_argument(piece))
    kernel = arguments.pop() if keyword == "kernel" and arguments else None
    if not arguments:
        example = "x, K" if keyword == "kernel" else "x"
        raise FormulaError(f"{keyword}() needs a column, as in {keyword}({example}).")
    return Factor(keyword, tuple(arguments), options, kernel=kernel)


def _argument(tokens: list[Token]) -> Expression:
    return DOT if [token.text for token in tokens] == ["."] else parse_expression(tokens)


def _register(factor: Factor, factors: dict[Factor, int]) -> str:
    """Give the factor a number, and pool its options with those of its other mentions."""
    if factor.options and factor in factors:
        first = next(known for known in factors if known == factor)
        for name, value in factor.options.items():
            if first.options.setdefault(name, value) != value:
                raise FormulaError(
                    f"{factor.label} appears with both {name}={first.options[name].text} and "
                    f"{name}={value.text}. Give each option one value."
                )
    return f"v{factors.setdefault(factor, len(factors))}"


def _expand_dots(
    words: list[str], factors: dict[Factor, int], spare: list[str], joint: Mapping[str, bool]
) -> list[str]:
    """Replace each dot by a sum over the columns that have no main effect of their own."""
    numbered = list(factors)
    terms = expand(" ".join(words))
    mains = [numbered[term[0]] for term in terms if len(term) == 1]
    present = {number for term in terms for number in term}
    removed = [factor for factor, number in factors.items() if number not in present]
    wrapped = {
        name for f in mains if f.keyword for a in (*f.arguments, f.by) if a for name in a.names
    }
    bare = {f.arguments[0].column for f in mains + removed if not f.keyword}
    sums = {}
    for number, dot in enumerate(numbered):
        if not dot.is_dot:
            continue
        taken = wrapped | bare if dot.keyword else wrapped
        columns = [Expression.of_column(name) for name in spare if name not in taken]
        if not columns:
            raise FormulaError(f"No column is left for {dot.label} to stand for.")
        groups = [tuple(columns)] if joint.get(dot.keyword) else [(each,) for each in columns]
        each = [Factor(dot.keyword, g, dict(dot.options), dot.by, dot.kernel) for g in groups]
        sums[f"v{number}"] = summed([_register(factor, factors) for factor in each])
    return [part for word in words for part in sums.get(word, [word])]
