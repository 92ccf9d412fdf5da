"""Read the costs of mistakes, and the classes' shares of the population."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.errors import SSANOVAError, check_positive, listing, unknown
from ssanova.frame.columns import label_text


def _position(label: Any, classes: Sequence[str], option: str) -> int:
    if label_text(label) not in classes:
        raise SSANOVAError(f"In {option}: " + unknown("class", label, classes))
    return classes.index(label_text(label))


def _by_label(given: Any, option: str, example: str) -> list[tuple[Any, Any]]:
    if not hasattr(given, "items"):
        raise SSANOVAError(f"{option} must name the classes, as in {example}.")
    return list(given.items())


def read_costs(costs: Any, classes: Sequence[str]) -> Floats:
    """Return the cost of calling each class (a row) each class (a column). The default is 1."""
    table = 1 - np.eye(len(classes))
    if isinstance(costs, pd.DataFrame):
        costs = {(true, called): costs.at[true, called] for true in costs.index for called in costs}
    example = f"{{{classes[0]!r}: 5}} or {{{tuple(classes[:2])!r}: 5}}"
    items = [] if costs is None else _by_label(costs, "costs", example)
    for key, cost in sorted(items, key=lambda item: isinstance(item[0], tuple)):
        places = tuple(
            _position(k, classes, "costs") for k in (key if isinstance(key, tuple) else [key])
        )
        if len(places) > 2 or (places[1:] == places[:1] and cost != 0):
            raise SSANOVAError(f"costs has {key!r}, but only a true class and another can cost.")
        if places[1:] != places[:1]:
            table[places] = check_positive("A cost", cost)
    return table * (1 - np.eye(len(classes)))


def read_priors(priors: Any, classes: Sequence[str], observed: Floats) -> Floats:
    """Return each class's share of the population. The default is its `observed` share."""
    if priors is None:
        return observed
    if isinstance(priors, str) and priors == "equal":
        return np.full(len(classes), 1 / len(classes))
    shares = np.zeros(len(classes))
    for label, share in _by_label(priors, "priors", f"{{{classes[0]!r}: 0.1, ...}}, or be 'equal'"):
        shares[_position(label, classes, "priors")] = check_positive("A prior", share)
    absent = [text for text, share in zip(classes, shares, strict=True) if not share]
    if len(absent) == 1 and shares.sum() < 1:
        shares[shares == 0] = 1 - shares.sum()
    elif absent:
        raise SSANOVAError(f"priors lacks {listing(absent)}.")
    return shares / shares.sum()
