"""Compile inner loops. Importing this module loads numba, so only modules of loops import it."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiler(*fastmath: str) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles with these liberties, and lets other threads run."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": set(fastmath)}

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # neither the package nor the user's cache can be written to
            return njit(**options)(function)

    return compiled
