"""How the cores are shared: our threads take blocks of rows, and BLAS keeps to one."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 8  # each holds its own cross-product matrix
_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def worker_count() -> int:
    """Return the number of threads to use: the usable cores, or ``OMP_NUM_THREADS``."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(asked) if asked.isdigit() else _MOST_WORKERS))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since on small matrices more are far slower.

    The setting belongs to the process, so overlapping fits share one hold and the last
    to finish releases it.
    """
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(_blas().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], pays: bool = True
) -> list[Result]:
    """Apply a function to each item, in threads if that `pays`, and keep the order."""
    workers = min(len(items), worker_count()) if pays and len(items) > 1 else 1
    if workers == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))
