"""Checks that several families make of their responses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats, Indices, Mask
from ssanova.errors import DataError, FormulaError, listing, unknown
from ssanova.frame.coding import Labels, learn_labels
from ssanova.frame.columns import Values, as_numbers, is_missing, label_text, read_labels
from ssanova.frame.text import parse_numbers, warn_of_doubtful_labels

MOST_CLASSES = 100

_EVENT_WORDS = {"true", "yes", "case", "t", "y"}
_OTHER_WORDS = {"false", "no", "control", "f", "n"}


def single_response(family: str, responses: Mapping[str, Values]) -> tuple[str, Values]:
    """Return the only response, or refuse several."""
    name, values = next(iter(responses.items()))
    if len(responses) > 1 or values.ndim > 1:
        raise FormulaError(
            f"The {family} family takes one response column, not {' and '.join(responses)}. "
            "Put arithmetic inside I()."
        )
    return name, values


def constant_response(name: str, value: str) -> DataError:
    """Return the error for a response that has one value."""
    return DataError(f"The response {name} is {value} in every row, so there is nothing to fit.")


def numeric_response(name: str, values: Values) -> Floats:
    """Return a response's numbers, or refuse labels."""
    try:
        return as_numbers(values, name)
    except DataError as error:
        raise DataError(f"The response {error} Convert it, or choose another family.") from None


def require(valid: Mask, name: str, values: Floats, rule: str, advice: str = "") -> None:
    """Refuse a response that is outside its family's range."""
    if count := int((~valid).sum()):
        where = "one row" if count == 1 else f"one of {count:,} such rows"
        message = f"The response {name} must be {rule}, but is {values[~valid][0]:g} in {where}."
        raise DataError(f"{message} {advice}".strip())


def require_counts(name: str, values: Floats, advice: str = "") -> None:
    """Refuse anything but whole numbers that are not negative."""
    whole = np.abs(values - np.rint(values)) <= 1e-9 * values
    require(whole, name, values, "a count", advice)


def encode_classes(name: str, values: Values) -> tuple[Indices, Labels]:
    """Return the number of each row's class, and the classes."""
    labels = read_labels(values, name)
    classes = learn_labels(labels)
    if len(classes.levels) == 1:
        raise constant_response(name, classes.texts[0])
    if len(classes.levels) > MOST_CLASSES:
        raise DataError(
            f"The response {name} has {len(classes.levels):,} different values; the limit is "
            f"{MOST_CLASSES} classes. Merge them, or choose a family for numbers."
        )
    warn_of_doubtful_labels(name, classes.texts)
    return classes.encode(labels, name), classes


def encode_events(name: str, values: Values, event: Any, family: str) -> tuple[Floats, Labels]:
    """Return 1 for each event, 0 otherwise and NaN if missing; and the two labels, event last.

    `family` names the class whose option settles the event, for the message that asks for it.
    """
    if isinstance(values, np.ndarray):
        low, high = values.min(), values.max()
        codes = values == high
        if low < high and (codes | (values == low)).all():
            levels = Labels((int(low), int(high)) if low % 1 == high % 1 == 0 else (low, high))
            chosen = _choose(name, levels, event, family)
            return (codes if chosen[-1] else ~codes).astype(float), _event_last(levels, chosen)
    labels = values if isinstance(values, pd.Categorical) else read_labels(values, name)
    present = ~is_missing(labels)
    y = np.full(len(labels), np.nan)
    if not present.any():
        raise DataError(f"The response {name} is missing in every row.")
    levels = learn_labels(labels[present])
    chosen = _choose(name, levels, event, family)
    y[present] = np.array(chosen)[levels.encode(labels[present], name)]
    return y, _event_last(levels, chosen)


def _event_last(levels: Labels, chosen: list[bool]) -> Labels:
    return Labels(tuple(levels.levels[chosen.index(is_event)] for is_event in (False, True)))


def usual_event(levels: Labels) -> str | None:
    """Return, in lower case, the one of two labels that means an event, if that is clear."""
    words = [text.casefold() for text in levels.texts]
    if levels.ordered:
        return words[-1]
    if not np.isnan(numbers := parse_numbers(words)).any():
        return words[int(numbers.argmax())]
    events = set(words) & _EVENT_WORDS
    return events.pop() if events and set(words) & _OTHER_WORDS else None


def _choose(name: str, levels: Labels, event: Any, family: str) -> list[bool]:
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
        word: str | None = label_text(event).casefold()
        if word not in words:
            raise DataError(f"For the response {name}: " + unknown("event", event, levels.texts))
    elif (word := usual_event(levels)) is None:
        raise DataError(
            f"The response {name} has the labels {listing(levels.texts)}, and either could be the "
            f"event. Say which, as in family=ss.families.{family}(event={levels.texts[-1]!r})."
        )
    return [each == word for each in words]
