"""Print each call's times and growth, then the gaps from the worst down.

Usage: python -m benchmarks.calls [PATTERN ...], to run the calls whose "group: name" match.

A gap is a peer that is faster, or time or memory that grows more than twelvefold with ten times
the rows (120-fold where the growth is documented as quadratic). A peer is stopped once it has
clearly lost, and its speed-up is then shown as a bound.
"""

import math
import re
import sys
import warnings
from typing import NamedTuple

from benchmarks.calls.catalogue import GROUPS
from benchmarks.calls.coverage import missing
from benchmarks.calls.timing import Cost, measure, time_peer

SLACK = 1.2
FLOOR = Cost(seconds=1e-3, megabytes=2.0)  # a smaller cost is mostly noise, so counts as this
WIDTH = 58
HEADINGS = "small s", "speed-up", "middle s", "large s", "speed-up", "MB", "time x", "memory x"


class Gap(NamedTuple):
    factor: float
    call: str
    reason: str


def race(call, group, size, ours):
    """Return the speed-up over the fastest peer as text, and a gap if that peer wins."""
    if not call.peers:
        return "", []
    limit = 0.5 + 1.5 * ours
    theirs, peer = min((time_peer(peer, group, size, limit), peer) for peer in call.peers)
    if math.isinf(theirs):
        return f">{limit / ours:.1f}", []
    reason = f"{ours:.3g} s at {size:,} against {theirs:.3g} s for {peer[:WIDTH]}"
    return f"{theirs / ours:.2f}", [(ours / theirs, reason)] * (theirs < ours)


def growth(group, middle, large):
    """Return the factors by which time and memory grow, and a gap for each that is too large."""
    factors = [
        high / max(low, floor) for low, high, floor in zip(middle, large, FLOOR, strict=True)
    ]
    allowed = SLACK * 10**group.power
    return factors, [
        (factor / allowed, f"{unit} grow {factor:.0f}-fold, to {high:.3g} at {group.sizes[2]:,}")
        for unit, factor, high in zip(Cost._fields, factors, large, strict=True)
        if factor > allowed
    ]


def run(call, group):
    """Print a call's line of the table, and return its gaps."""
    small, middle, large = (measure(call.code, group, size) for size in group.sizes)
    first, small_gaps = race(call, group, group.sizes[0], small.seconds)
    last, large_gaps = race(call, group, group.sizes[2], large.seconds)
    factors, growth_gaps = growth(group, middle, large)
    cells = [f"{small.seconds:.4f}", first, f"{middle.seconds:.4f}", f"{large.seconds:.4f}", last]
    print_line(f"  {call.name}", [*cells, f"{large.megabytes:.0f}", *map("{:.1f}".format, factors)])
    gaps = small_gaps + large_gaps + growth_gaps
    return [Gap(factor, f"{group.name}: {call.name}", reason) for factor, reason in gaps]


def print_line(name, cells):
    print(f"{name:{WIDTH}.{WIDTH}}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


def main(patterns):
    wanted, gaps = re.compile("|".join(patterns)), []
    print_line("", HEADINGS)
    for group in GROUPS:
        calls = [call for call in group.calls if wanted.search(f"{group.name}: {call.name}")]
        if calls:
            print(f"{group.name} ({'; '.join(f'{size:,}' for size in group.sizes)})")
        gaps += [gap for call in calls for gap in run(call, group)]
    print(f"\n{len(gaps)} gaps, by the factor that would close each")
    for gap in sorted(gaps, reverse=True):
        print(f"{gap.factor:7.1f}  {gap.call:{WIDTH}.{WIDTH}}  {gap.reason}")
    if not patterns:
        print("\nMissing from the catalogue:", ", ".join(missing(GROUPS)) or "nothing")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:])
