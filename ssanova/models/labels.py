"""Find a term or subspace by its label, however the user spaces and orders it."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from ssanova.errors import SSANOVAError, unknown
from ssanova.frame.text import tidy


def _canonical(label: str) -> list[str]:
    return sorted(re.sub(r"[\s`]", "", label).replace("^", "**").split(":"))


def as_list(labels: Any) -> list[Any]:
    """Return one label, or any collection of them, as a list."""
    return (
        list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    )


def names_in(source: Any) -> list[str]:
    """List the covariates that a name, a dict, a Series, a table or a list of those gives."""
    if isinstance(source, list | tuple):
        return [name for each in source for name in names_in(each)]
    if isinstance(source, pd.Series):
        return [str(name) for name in (source.name, *source.index[:1000])]
    names = getattr(source, "column_names", getattr(source, "columns", source))
    return [tidy(name) for name in as_list(names)] if isinstance(names, Iterable) else []


def match_label(what: str, label: object, known: Collection[str]) -> str:
    """Return the known label that `label` means."""
    if isinstance(label, str):
        if label in known:
            return label
        for option in known:
            if _canonical(option) == _canonical(label):
                return option
    raise SSANOVAError(unknown(what, label, known))
