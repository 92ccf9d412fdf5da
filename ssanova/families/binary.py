"""Decide which of a binary response's two values is the event."""

from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.errors import DataError, listing, unknown
from ssanova.families.base import constant_response
from ssanova.frame.coding import Labels, learn_coding
from ssanova.frame.columns import Values, label_text, read_labels
from ssanova.frame.text import parse_numbers

_EVENT_WORDS = {"true", "yes", "case", "t", "y"}
_OTHER_WORDS = {"false", "no", "control", "f", "n"}


def encode_events(name: str, values: Values, event: Any, option: str) -> tuple[Floats, str]:
    """Return 1 for each event and 0 otherwise, and the event's label.

    `option` spells the call that names the event, for the message that asks for it.
    """
    if isinstance(values, np.ndarray):
        low, high = values.min(), values.max()
        codes = values == high
        if (codes | (values == low)).all():
            levels = Labels((low, high)) if low < high else Labels((high,))
            chosen = _choose(name, levels, event, option)
            return (codes if chosen[-1] else ~codes).astype(float), _label(levels, chosen)
    labels = values if isinstance(values, pd.Categorical) else read_labels(values, name)
    coding = learn_coding(labels)
    assert isinstance(coding, Labels)
    chosen = _choose(name, coding, event, option)
    return np.array(chosen, dtype=float)[coding.encode(labels, name)], _label(coding, chosen)


def _label(levels: Labels, chosen: list[bool]) -> str:
    return levels.texts[chosen.index(True)]


def _choose(name: str, levels: Labels, event: Any, option: str) -> list[bool]:
    """Mark the levels that spell the event. Letter case does not tell outcomes apart."""
    words = [text.casefold() for text in levels.texts]
    if len(set(words)) == 1:
        raise constant_response(name, levels.texts[0])
    if len(set(words)) > 2:
        raise DataError(
            f"The response {name} must have two values, but has {len(words):,}: "
            f"{listing(levels.texts, most=6)}. Recode it, or choose another family."
        )
    if event is not None:
        word = label_text(event).casefold()
        if word not in words:
            raise DataError(f"For the response {name}: " + unknown("event", event, levels.texts))
    elif levels.ordered:
        word = words[-1]
    elif not np.isnan(numbers := parse_numbers(words)).any():
        word = words[int(numbers.argmax())]
    elif set(words) & _EVENT_WORDS and set(words) & _OTHER_WORDS:
        (word,) = set(words) & _EVENT_WORDS
    else:
        raise DataError(
            f"The response {name} has the labels {listing(levels.texts)}, and either could be the "
            f"event. Say which, as in family=ss.families.{option}(event={levels.texts[-1]!r})."
        )
    return [each == word for each in words]
