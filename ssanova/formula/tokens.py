"""Split a formula into tokens, so that any column name can be told from the syntax around it."""

import re
import unicodedata
from typing import NamedTuple

from ssanova.errors import FormulaError

MOST_CHARACTERS = 100_000
MOST_DEPTH = 32

PLAIN_NAME = re.compile(r"\.?[^\W\d][\w.]*")
_TOKEN = re.compile(
    r"\s*(?:(?P<quoted>`[^`]+`)"
    r"|(?P<string>\"[^\"\\\n]*\"|'[^'\\\n]*')"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{PLAIN_NAME.pattern})"
    r"|(?P<symbol>\*\*|//|[=!<>]=|[-+*/:^~.,()\[\]=<>%&|])"
    r"|(?P<other>\S))"
)


class Token(NamedTuple):
    """One word or sign; `depth` counts the brackets around it, its own excluded."""

    kind: str
    text: str
    depth: int

    @property
    def name(self) -> str:
        """The text without backticks."""
        return self.text.strip("`").strip()


def tokenise(text: str) -> list[Token]:
    """Return the tokens of a formula whose brackets and quotes are balanced."""
    if not isinstance(text, str):
        raise FormulaError(
            f"The formula must be text such as 'y ~ s(x)', not {type(text).__name__}."
        )
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(
            f"The formula has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}."
        )
    tokens, depth = [], 0
    for match in _TOKEN.finditer(unicodedata.normalize("NFC", text).rstrip()):
        kind = str(match.lastgroup)
        word = match[kind]
        if kind == "other":
            raise FormulaError(
                f"Cannot read {word!r} at position {match.end()} of the formula. "
                "Close each quote, and put unusual column names in backticks."
            )
        depth -= word in (")", "]")
        if depth < 0:
            raise FormulaError(f"The {word!r} at position {match.end()} closes nothing.")
        tokens.append(Token(kind, word, depth))
        depth += word in ("(", "[")
        if depth > MOST_DEPTH:
            raise FormulaError(f"The formula nests brackets past the limit of {MOST_DEPTH}.")
    if depth:
        raise FormulaError("The formula has a bracket that is never closed.")
    return tokens


def split(tokens: list[Token], separator: str, depth: int) -> list[list[Token]]:
    """Cut the tokens at each separator that stands at the given depth."""
    pieces: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == separator and token.depth == depth:
            pieces.append([])
        else:
            pieces[-1].append(token)
    return pieces


def spell(name: str) -> str:
    """Write a column name as a formula needs it."""
    return name if PLAIN_NAME.fullmatch(name) else f"`{name}`"
