"""Read the options that the penalised models share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ssanova.arrays import Floats
from ssanova.errors import SSANOVAError, check_positive, check_whole
from ssanova.models.labels import match_label


def read_penalty(penalty: Any) -> float | Floats | None:
    """Return one penalty, or several in decreasing order."""
    if not isinstance(penalty, Iterable) or isinstance(penalty, str):
        return None if penalty is None else check_positive("penalty", penalty)
    penalties = np.unique([check_positive("penalty", each) for each in penalty])[::-1].copy()
    check_whole("The number of penalties", len(penalties), 1)
    return penalties


def read_term_weights(weights: Any, terms: Iterable[str]) -> dict[str, float]:
    """Return the weights by the terms' own labels."""
    if not (weights is None or hasattr(weights, "items")):
        raise SSANOVAError("term_weights must be a dict of terms and their weights.")
    labels = dict.fromkeys(terms)
    return {
        match_label("term", label, labels): (
            0.0 if weight == 0 else check_positive("A term's weight, if not 0,", weight)
        )
        for label, weight in (() if weights is None else weights.items())
    }
