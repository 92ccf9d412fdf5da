"""Turn objects into JSON and a list of arrays, and back.

Only classes marked `archived` can be rebuilt, and only by setting their attributes. The names of
those classes and attributes are therefore part of the file format.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Array
from ssanova.errors import SSANOVAError

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def archived[Class: type](cls: Class, suffix: str = "") -> Class:
    """Allow a class in saved models, under its name and a suffix that sets it apart from others.

    Its state is what its ``_state()`` returns, or else the attributes that its ``_saved`` names,
    its fields, or all of its attributes. After loading, its ``_restore()`` may check the state
    and derive the rest.
    """
    _NAMES[cls] = cls.__name__ + suffix
    _CLASSES[_NAMES[cls]] = cls
    return cls


def _state_of(value: Any) -> Mapping[str, Any]:
    if hasattr(value, "_state"):
        return value._state()
    names = getattr(value, "_saved", None) or getattr(value, "_fields", None)
    if names is None and dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    return {name: getattr(value, name) for name in names or vars(value)}


class Packer:
    """Writes each object and array once, however many others refer to it."""

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.arrays: list[Array] = []
        self._seen: dict[int, tuple[Any, dict[str, int]]] = {}

    def pack(self, value: Any) -> Any:
        """Return the JSON that stands for a value."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) or type(value) in _NAMES:
            return self._refer(value)
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.pack(list(value))}
        if isinstance(value, Mapping):
            return {"dict": [self.pack(list(pair)) for pair in value.items()]}
        if isinstance(value, slice):
            return {"slice": self.pack([value.start, value.stop])}
        if isinstance(value, pd.Timestamp):
            return {
                "time": [
                    value.isoformat(),
                    getattr(value.tz, "key", getattr(value.tz, "zone", None)),
                ]
            }
        raise SSANOVAError(f"The model holds a {type(value).__name__}, which cannot be saved.")

    def _refer(self, value: Any) -> dict[str, int]:
        if id(value) not in self._seen:
            if isinstance(value, np.ndarray):
                self.arrays.append(value)
                reference = {"array": len(self.arrays) - 1}
            else:
                state = {name: self.pack(item) for name, item in _state_of(value).items()}
                self.objects.append([_NAMES[type(value)], state])
                reference = {"object": len(self.objects) - 1}
            self._seen[id(value)] = value, reference  # holding the value keeps its id unique
        return self._seen[id(value)][1]


def unpack(root: Any, objects: list[Any], arrays: list[Array]) -> Any:
    """Rebuild what a `Packer` wrote. An object refers only to earlier ones."""
    built: list[Any] = []

    def value_of(packed: Any) -> Any:
        if isinstance(packed, list):
            return [value_of(item) for item in packed]
        if not isinstance(packed, dict):
            return packed
        ((tag, content),) = packed.items()
        if tag in ("array", "object"):
            return (arrays if tag == "array" else built)[content]
        return _CONTAINERS[tag](value_of(content))

    for name, state in objects:
        if name not in _CLASSES:
            raise SSANOVAError(f"The model needs the class {name}. Define it before loading.")
        built.append(_build(_CLASSES[name], {key: value_of(item) for key, item in state.items()}))
    return value_of(root)


def _slice(ends: list[int]) -> slice:
    return slice(*ends)


def _time(parts: list[Any]) -> pd.Timestamp:
    moment, zone = parts
    return pd.Timestamp(moment).tz_convert(zone) if zone else pd.Timestamp(moment)


_CONTAINERS: dict[str, Any] = {"tuple": tuple, "dict": dict, "slice": _slice, "time": _time}


def _build(cls: type, state: dict[str, Any]) -> Any:
    if issubclass(cls, tuple):
        return cls(**state)
    value: Any = object.__new__(cls)
    vars(value).update(state)
    if hasattr(cls, "_restore"):
        cls._restore(value)
    return value
