"""Find a term or subspace by its label, however the user spaces and orders it."""

import re
from collections.abc import Collection

from ssanova.errors import SSANOVAError, unknown


def _canonical(label: str) -> list[str]:
    return sorted(re.sub(r"[\s`]", "", label).replace("^", "**").split(":"))


def match_label(what: str, label: object, known: Collection[str]) -> str:
    """Return the known label that `label` means."""
    if isinstance(label, str):
        if label in known:
            return label
        for option in known:
            if _canonical(option) == _canonical(label):
                return option
    raise SSANOVAError(unknown(what, label, known))
