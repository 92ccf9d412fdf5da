"""Answer a misspelt keyword with the nearest valid one."""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from ssanova.errors import SSANOVAError, unknown


class CheckedKeywords:
    """A class whose constructor and public methods refuse unknown keywords by name."""

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(cls, name, _checked(cls, member))


def _checked(owner: type, method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        if options and (known := _keywords(owner, method)):
            for name in (each for each in options if each not in known):
                raise SSANOVAError(unknown("option", name, known))
        return method(*arguments, **options)

    return call


@cache
def _keywords(owner: type, method: Callable[..., Any]) -> list[str]:
    """List a method's keywords, or none if it hands any others on to be checked elsewhere.

    A constructor hands them to that of its base class.
    """
    _, *parameters = inspect.signature(method).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        return names
    if method.__name__ != "__init__":
        return []
    for base in owner.__mro__[1:]:
        inherited = inspect.signature(base).parameters.values()
        names += [p.name for p in inherited if p.kind is p.KEYWORD_ONLY and p.name not in names]
    return names
