"""A Dask DataFrame, read one partition at a time on whichever scheduler is active."""

import io
import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce
from typing import Any

import pandas as pd
lazy import cloudpickle
lazy from dask import delayed
lazy from dask.dataframe.dispatch import concat

from ssanova.frame.table import Table
from ssanova.threads import serial_blas

_FAN_IN = 8  # results that one task of a reduction combines


class Partitions(Table):
    """A table whose rows are reached only by `reduce` and `map`. Its own columns are empty."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame._meta)
        self.frame = frame

    def __reduce__(self) -> tuple[Any, ...]:
        return Partitions, (self.frame,)

    def keeping(self, names: Iterable[str]) -> Partitions:
        """Return only these columns, so that no other is read from its file."""
        return Partitions(self.frame[[self[name].name for name in dict.fromkeys(names)]])

    @cached_property
    def _pieces(self) -> list[Any]:
        return self.frame.to_delayed()

    def reduce[Result](
        self, work: Callable[[pd.DataFrame], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """Combine what `work` makes of each partition, in a tree that keeps their order."""
        first = delayed(_pack(work))
        merge = delayed(_pack(combine))
        results = [delayed(_run)(piece, first) for piece in self._pieces]
        while len(results) > 1:
            groups = (results[at : at + _FAN_IN] for at in range(0, len(results), _FAN_IN))
            results = [delayed(_merge)(merge, *group) for group in groups]
        return results[0].compute()

    def map(self, work: Callable[[pd.DataFrame], Any], example: Any) -> Any:
        """Return the lazy table or column of what `work` makes of each partition."""
        return self.frame.map_partitions(_run, _pack(work), meta=example.iloc[:0])


class Portable:
    """A function that plain pickle can hold, though it is a closure."""

    def __init__(self, work: Callable[..., Any] | bytes) -> None:
        self._work = pickle.loads(work) if isinstance(work, bytes) else work

    def __call__(self, *arguments: Any) -> Any:
        """Call the function."""
        return self._work(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Portable, (_pack(self._work),)


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join rows as Dask does, which unites the categories of their columns."""
    return concat(list(frames), uniform=True)


def _pack(work: Callable[..., Any]) -> bytes:
    """Serialise a function, but none of the data that the objects around it refer to."""

    class Packer(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            return (type(None), ()) if isinstance(value, Table) else super().reducer_override(value)

    Packer(packed := io.BytesIO()).dump(work)
    return packed.getvalue()


def _run(frame: pd.DataFrame, work: bytes) -> Any:
    with serial_blas():
        return pickle.loads(work)(frame)


def _merge(combine: bytes, *results: Any) -> Any:
    with serial_blas():
        return reduce(pickle.loads(combine), results)
