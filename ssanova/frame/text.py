"""Tell text that holds labels from text that was meant to be numbers or dates."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from ssanova.arrays import Array, Floats
from ssanova.errors import DataError, listing, warn

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{4}[-/](?:0[1-9]|1[0-2])|\d{1,2}/\d{4}"
    rf"|(?:\d{{1,2}}(?:st|nd|rd|th|\.)?[- ])?{_MONTH}[- ]\d{{2,4}}"
    rf"|(?:[a-z]+, )?{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{4}}"
    r"|\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?)(?:[T ,].*)?",
    re.IGNORECASE,
)
# Digits with separators, a sign, brackets, a currency or a per cent sign.
_DRESSED_NUMBER = re.compile(
    r"[-+\u2212(<>'=\"]*\s?[$€£¥]?\s?[-+\u2212]?[.,]?\d[\d.,'\u2019_\s]*(?:[eE][-+]?\d+)?"
    r"\s?[%$€£¥]?[-)\"]?"
)
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?([^\W\d][^\d\s]{0,9})")
_MISSING_WORDS = {"na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "-", "--", "?", "."}
_MOST_DOSES = 12  # "5 mg" and "10 mg" are labels; many more of them are measurements


def tidy(text: object) -> str:
    """Trim a label or a name, and spell its accents in one way."""
    return unicodedata.normalize("NFC", str(text)).strip()


def parse_numbers(texts: Sequence[str]) -> Floats:
    """Convert the clean numbers, and give NaN for the rest."""
    return np.array(pd.to_numeric(np.array(texts, dtype=object), errors="coerce"), dtype=float)


def numbers_in(name: str, texts: Sequence[str], counts: Array) -> Floats | None:
    """Return the numbers that distinct texts spell, or None if they are labels.

    Parameters
    ----------
    name : str
        The column, for messages.
    texts : sequence of str
        Its distinct values, trimmed.
    counts : ndarray
        How many rows hold each.
    """
    numbers = parse_numbers(texts)
    clean = ~np.isnan(numbers)
    if clean.all():
        return numbers
    dates = np.array([bool(_DATE.fullmatch(text)) for text in texts]) & ~clean
    numeric = clean | np.array([bool(_DRESSED_NUMBER.fullmatch(text)) for text in texts])
    filled = np.array([text.casefold() not in _MISSING_WORDS for text in texts])
    if _mostly(dates, counts, filled):
        example = texts[int(dates.argmax())]
        raise DataError(
            f"Column {name!r} holds dates or times as text, such as {example!r}. "
            f"Convert it with pandas.to_datetime(..., format=...), or write C({name}) for labels."
        )
    if _mostly(numeric, counts, filled) or _measured_in_units(texts):
        raise DataError(_explain_unclean(name, list(compress(texts, ~clean))))
    return None


def _mostly(chosen: Array, counts: Array, filled: Array) -> bool:
    """Judge by rows and by distinct values, since one marker may fill most of the rows."""
    return bool(max(counts[chosen].sum() / max(counts[filled].sum(), 1), chosen.mean()) > 0.5)


def _measured_in_units(texts: Sequence[str]) -> bool:
    units = [match[1] for text in texts if (match := _WITH_UNIT.fullmatch(text))]
    return len(units) > max(_MOST_DOSES, len(texts) // 2) and len(set(units)) == 1


def _explain_unclean(name: str, offenders: list[str]) -> str:
    with_commas = [text for text in offenders if re.fullmatch(r"[-+]?[\d.]*,\d[\d,.eE+-]*", text)]
    if with_commas:
        example = with_commas[0]
        remedy = "Read the file with decimal=',' or thousands=',', whichever the comma means"
    elif _DRESSED_NUMBER.fullmatch(example := offenders[0]) or _WITH_UNIT.fullmatch(example):
        remedy = "Remove the signs, units and separators that are not part of a plain number"
    else:
        remedy = f"If it means missing, read the file with na_values=[{example!r}]"
    return (
        f"Column {name!r} looks numeric but holds {example!r}, which is not a number. "
        f"{remedy}; or write C({name}) to use the column as labels."
    )


def _gist(label: str) -> str:
    """Return a label less its case, spacing, invisible characters and any final full stop."""
    plain = "".join(unicodedata.normalize("NFKC", label).casefold().split())
    return "".join(filter(str.isprintable, plain)).rstrip(".")


def warn_of_doubtful_labels(name: str, labels: Sequence[str]) -> None:
    """Point out what may be one label typed in two ways, or a missing value."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[_gist(label)].append(label)
    twins = [group for group in spellings.values() if len(group) > 1]
    if twins:
        warn(
            f"Column {name!r} has labels that differ only in case or in how they were typed: "
            f"{listing(twins[0])}. "
            "They are kept as different levels."
        )
    markers = [label for label in labels if label.casefold() in _MISSING_WORDS]
    if markers:
        warn(
            f"Column {name!r} has the label {markers[0]!r}, which is kept as a level. "
            f"If it means missing, read the file with na_values=[{markers[0]!r}]."
        )
