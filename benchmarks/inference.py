"""Time predictions with standard errors and the bootstrap, beside mgcv and gss.

Usage: python -m benchmarks.inference
"""

import tempfile
import time

import ssanova as ss
from benchmarks.peers import run_script
from benchmarks.speed import best_time, wesdr
from benchmarks.workloads import speed_workload


def predictions(family):
    """Fit to 1e4 rows, and predict 1e6."""
    formula, _, data = speed_workload(family, 10**6)
    fit = ss.SSANOVA(formula, data[: 10**4], family).fit()
    ours, _ = best_time(lambda: fit.get_prediction(data).summary_frame())
    with tempfile.NamedTemporaryFile() as file:
        data.to_numpy(dtype=float).T.tofile(file.name)
        for kind in ("exact", "discrete"):
            theirs = float(run_script("inference.R", "predict", file.name, kind, threads=2))
            times = f"{ours:.2f} s; bam, {kind}: {theirs:.2f} s; {theirs / ours:.1f}x"
            print(f"{family} predictions: {times}")


if __name__ == "__main__":
    for each in ("gaussian", "bernoulli"):
        predictions(each)
    formula, family, data = wesdr()
    fit, start = ss.SSANOVA(formula, data, family).fit(), time.perf_counter()
    fit.bootstrap(draws=1000)
    ours = time.perf_counter() - start
    print(
        f"1,000 bootstrap refits: {ours:.2f} s; 5 fits by gss: {run_script('inference.R', 'gss')} s"
    )
