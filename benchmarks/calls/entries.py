"""What the catalogue is made of. Code is text, so that Python and R stand side by side."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.calls.data import survey


class R(str):
    """Code for R. Plain text is Python."""


class Call:
    """Our code, and that of each peer which does the same job."""

    def __init__(self, code, *peers, name=None):
        self.code, self.peers, self.name = code, peers, name or code


@dataclass(frozen=True, eq=False)
class Group:
    """Calls that share their input, which is named `data`.

    `sizes` are a small one, and two a factor of ten apart. The statements `given` run beforehand,
    untimed, and `r_given` likewise for R. `power` is that of the documented growth in the size.
    """

    name: str
    sizes: tuple[int, int, int]
    calls: list[Call]
    given: str = ""
    r_given: str = ""
    make: Callable = survey
    power: int = 1
