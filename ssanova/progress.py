"""A progress bar that appears when work has gone on for a while and someone is watching."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import time

lazy from tqdm import tqdm

from ssanova.errors import SSANOVAError

DELAY, _REFRESH = 2.0, 0.2  # seconds


@dataclass
class Task:
    """Work that is counted in `unit`s, of which there may be a known `total`."""

    label: str
    unit: str
    total: int | None
    done: int = 0
    finished: threading.Event = field(default_factory=threading.Event)


_task: ContextVar[Task | None] = ContextVar("task", default=None)


@contextmanager
def showing(
    label: str, wanted: bool | str = "auto", unit: str = "steps", total: int | None = None
) -> Iterator[None]:
    """Show the progress of a block, unless it is part of a larger task.

    If `wanted` is "auto", that is after a delay, and only in a terminal or a notebook.
    """
    if not (isinstance(wanted, bool) or wanted == "auto"):
        raise SSANOVAError(f"progress must be 'auto', True or False, not {wanted!r}.")
    if _task.get():
        yield
        return
    token, painter = _task.set(task := Task(label, unit, total)), None
    if wanted is True or (wanted and _is_interactive()):
        painter = threading.Thread(target=_paint, args=(task, DELAY * (wanted is not True)))
        painter.start()
    try:
        yield
    finally:
        _task.reset(token)
        task.finished.set()
        if painter:
            painter.join()


def advance(unit: str = "steps", count: int = 1) -> None:
    """Count work, if the task that is shown is measured in this unit."""
    if (task := _task.get()) and task.unit == unit:
        task.done += count


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def _paint(task: Task, delay: float) -> None:
    """Redraw on a clock, so that the time moves on during a long step."""
    started = time()
    if delay and task.finished.wait(delay):
        return
    with tqdm(desc=task.label, total=task.total, leave=False, bar_format="{desc}") as bar:
        bar.start_t = started
        while not task.finished.wait(_REFRESH):
            bar.n, counted = task.done, f"{{n:,}} {task.unit} " * bool(task.done)
            bar.bar_format = (
                f"{{l_bar}}{{bar}}| {{n:,}}/{{total:,}} {task.unit} [{{elapsed}}<{{remaining}}]"
                if task.total
                else f"{{desc}}: {counted}[{{elapsed}}]"
            )
            bar.refresh()
