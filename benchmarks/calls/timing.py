"""Measure Python code in this process, and peers under a time limit. It needs Linux."""

import ctypes
import json
import os
import re
import select
import signal
import subprocess
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.calls.entries import R
from benchmarks.calls.scope import FOLDER, fresh_scope, table
from ssanova.threads import worker_count

REPEAT = 0.1  # seconds for which a call is repeated, to keep its best time
LONG = 1.0  # seconds beyond which a call at the largest size runs only once


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _resident(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _seconds(compiled, scope):
    start = time.perf_counter()
    exec(compiled, scope)
    return time.perf_counter() - start


def _cost(compiled, scope):
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _resident("VmRSS")
    return Cost(_seconds(compiled, scope), _resident("VmHWM") - before)


def measure(code, group, size):
    """Return the least time of repeated runs, and the least peak of memory beyond the input."""
    compiled = compile(code, "<call>", "exec")
    costs = [_cost(compiled, fresh_scope(group, size))]
    if costs[0].seconds < LONG or size < group.sizes[-1]:  # the first may have loaded numba
        costs.append(_cost(compiled, fresh_scope(group, size)))
    seconds, megabytes = map(min, zip(*costs, strict=True))
    end = time.perf_counter() + REPEAT
    while time.perf_counter() + seconds < end:
        seconds = min(seconds, _seconds(compiled, fresh_scope(group, size)))
    return Cost(seconds, megabytes)


def time_peer(code, group, size, limit):
    """Return a peer's least time, or infinity if one run takes more than `limit` seconds."""
    return (_time_r if isinstance(code, R) else _time_python)(code, group, size, limit)


def _time_python(code, group, size, limit):
    """Run in a fork, since only a signal can stop compiled code."""
    fresh_scope(group, size)  # so that the fork inherits the input
    reader, writer = os.pipe()
    if not (child := os.fork()):
        _report_runs(code, group, size, writer)
    os.close(writer)
    with open(reader) as lines:
        finished = select.select([lines], [], [], limit)[0]
        times = [float(line) for line in lines] if finished else [float("inf")]
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    if not times:
        raise RuntimeError(f"The peer failed: {code}")
    return min(times)


def _report_runs(code, group, size, writer):
    try:
        end = time.perf_counter() + 3 * REPEAT
        while time.perf_counter() < end:
            os.write(writer, b"%f\n" % _seconds(code, fresh_scope(group, size)))
    finally:
        os._exit(0)


@cache
def _r_process():
    command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("serve.R")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, **pipes)


@cache
def _csv(make, size):
    path = FOLDER / f"{make.__name__}-{size}.csv"
    table(make, size).to_csv(path, index=False)
    return str(path)


def _time_r(code, group, size, limit):
    job = {"code": code, "given": group.r_given, "csv": _csv(group.make, size), "limit": limit}
    job |= {"repeat_for": 3 * REPEAT, "threads": worker_count() if size >= 10_000 else 1}
    print(json.dumps(job), file=_r_process().stdin, flush=True)
    return float(_r_process().stdout.readline())
