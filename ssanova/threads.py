"""How the cores are shared: our threads take blocks of rows, and BLAS keeps to one."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from ssanova.progress import showing

_PREFIX = "ssanova-worker"
_MOST_WORKERS = 8  # each holds its own cross-product matrix
_blas_lock, _blas_holds = threading.Lock(), list[Any]()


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

    The setting belongs to the process, so of several threads that fit at once the first changes
    it and the last restores it.
    """
    with _blas_lock:
        _blas_holds.append(_blas_holds[0] if _blas_holds else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_holds.pop()
            if not _blas_holds:
                limit.restore_original_limits()


@contextmanager
def working(
    label: str, progress: bool | str = "auto", unit: str = "steps", total: int | None = None
) -> Iterator[None]:
    """Surround a computation that may be long: hold BLAS to one thread, and show its progress."""
    with serial_blas(), showing(label, progress, unit, total):
        yield


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], pays: bool = True
) -> list[Result]:
    """Apply a function to each item, in threads if that `pays`, and keep the order."""
    nested = threading.current_thread().name.startswith(_PREFIX)  # it would wait for itself
    if nested or not pays or len(items) < 2 or worker_count() == 1:
        return [function(item) for item in items]
    return list(_pool(os.getpid(), worker_count()).map(function, items))


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Keep the threads between passes. A forked process has none of them, and gets its own."""
    return ThreadPoolExecutor(workers, thread_name_prefix=_PREFIX)
