"""Memory at a million rows, and the time of a first fit, each in new processes.

Usage: python -m benchmarks.footprint (on Linux)
"""

import compileall
import subprocess
import sys
import time
from pathlib import Path

MEMORY = """
import re, ssanova as ss
from benchmarks.workloads import speed_workload

def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

formula, family, data = speed_workload({family!r}, 10**6)
open("/proc/self/clear_refs", "w").write("5")  # forgets the peak so far
before = megabytes("VmRSS")
ss.SSANOVA(formula, data, family).fit().summary()
print(round(megabytes("VmHWM") - before))
"""
BASELINE = "import pandas, scipy.interpolate, formulaic"
FIRST_FIT = """
import ssanova as ss
formula = "ret ~ s(dur) + lin(gly) + s(bmi) + s(dur):s(bmi)"
print(ss.SSANOVA(formula, ss.datasets.load("wesdr"), family="bernoulli").fit().summary())
"""


def run(code):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, done.stdout.decode().strip()


if __name__ == "__main__":
    compileall.compile_dir(Path(__file__).parents[1] / "ssanova", quiet=1)  # as pip does
    for family in ("gaussian", "bernoulli"):
        print(f"{family} 1e6: {run(MEMORY.format(family=family))[1]} MB beyond the data")
    rounds = [(run(BASELINE)[0], run(FIRST_FIT)[0]) for _ in range(10)]
    baseline, ours = map(min, zip(*rounds, strict=True))
    print(f"import, WESDR fit and summary: {ours:.2f} s; {BASELINE}: {baseline:.2f} s")
