"""Change a formula, as R's ``update`` does."""

from ssanova.errors import FormulaError
from ssanova.formula.tokens import Token, spell, split, tokenise


def substitute_dots(change: str, formula: str) -> str:
    """Replace each dot among the terms of `change` by the same side of `formula`."""
    *left, right = split(tokenise(change), "~", 0)
    old_left, old_right = (_spelt(side) for side in split(tokenise(formula), "~", 0))
    in_call, words = [False], []
    for before, token in zip([None, *right], right, strict=False):
        del in_call[token.depth + 1 :]
        if token.text in "([":
            in_call.append(in_call[-1] or (before is not None and before.kind == "name"))
        words.append(f"({old_right})" if token.text == "." and not in_call[-1] else token.text)
    if words and right[0].text == "." and "".join(words[1:2]) in ("", "+", "-"):
        words[0] = old_right  # in brackets, a removed intercept would come back
    response = [old_left if token.text == "." else token.text for side in left for token in side]
    return f"{_joined(response) or old_left} ~ {_joined(words)}"


def _spelt(tokens: list[Token]) -> str:
    return _joined([token.text for token in tokens])


def _joined(words: list[str]) -> str:
    text = ""
    for before, word in zip(["(", *words], words, strict=False):
        tight = before in ("(", "[", ":", "=") or word in (")", "]", ",", ":", "=")
        text += word if tight or (word == "(" and before[-1].isalnum()) else f" {word}"
    return text


def with_response(template: str, column: str) -> str:
    """Put a column on the left: for each dot there, or for a side that is one name or empty."""
    *left, right = split(tokenise(template), "~", 0)
    words = [token.text for side in left for token in side]
    if len(left) > 1 or (len(words) > 1 and "." not in words):
        raise FormulaError(
            f"In {template!r}, write a dot where each response goes, as in 'log(.) ~ s(time)'."
        )
    side = [spell(column) if word == "." or len(words) < 2 else word for word in words or "."]
    return f"{_joined(side)} ~ {_spelt(right)}"
