"""The base of all results."""

from ssanova.keywords import CheckedKeywords


class Immutable(CheckedKeywords):
    """An object whose attributes are set once, through its ``vars``."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Results are immutable, so {name!r} cannot be set. Fit again.")
