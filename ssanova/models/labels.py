"""Find a term or subspace by its label, however the user spaces and orders it."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from ssanova.errors import SSANOVAError, unknown


def _canonical(label: str) -> list[str]:
    return sorted(re.sub(r"[\s`]", "", label).replace("^", "**").split(":"))


def as_list(labels: Any) -> list[Any]:
    """Return one label, or any collection of them, as a list."""
    return (
        list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    )


def match_label(what: str, label: object, known: Collection[str]) -> str:
    """Return the known label that `label` means."""
    if isinstance(label, str):
        if label in known:
            return label
        for option in known:
            if _canonical(option) == _canonical(label):
                return option
    raise SSANOVAError(unknown(what, label, known))
