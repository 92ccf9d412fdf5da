"""The Bernoulli workload from Parquet on a cluster of two worker processes, beside memory.

Usage: python -m benchmarks.partitions [ROWS] (on Linux). The default, 1e8, takes 4 GB of disk.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster

import ssanova as ss
from benchmarks.workloads import speed_workload
from ssanova.frame import partitions

FILE_ROWS = 10**6


def write(folder, rows):
    for seed in range(rows // FILE_ROWS):
        data = speed_workload("bernoulli", FILE_ROWS, seed).data
        data.drop(columns="truth").to_parquet(folder / f"{seed:04}.parquet")


def timed(formula, data):
    start = time.perf_counter()
    fit = ss.SSANOVA(formula, data, "bernoulli").fit()
    fit.summary()
    return time.perf_counter() - start, fit


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def watch_passes():
    """Return a list that gains the bytes of each pass's function and of its result."""
    passes, reduce = [], partitions.Partitions.reduce

    def watched(table, work, combine):
        result = reduce(table, work, combine)
        passes.append([len(partitions._pack(each)) for each in (work, result)])
        return result

    partitions.Partitions.reduce = watched
    return passes


def main(rows):
    formula, _, data = speed_workload("bernoulli", FILE_ROWS)
    seconds, eager = min((timed(formula, data) for _ in range(4)), key=lambda pair: pair[0])
    pace = seconds / FILE_ROWS
    print(f"In memory, 1e6 rows with the summary: {1e9 * pace:.0f} ns a row")
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster) as client,
    ):
        spread = dd.from_pandas(data.sort_values("a", ignore_index=True), 10).persist()
        lazy = timed(formula, spread)[1]
        del spread
        ours, theirs = (each.get_prediction(data).summary_frame() for each in (lazy, eager))
        gap = (np.abs(ours["mean"] - theirs["mean"]) / theirs.mean_se).max()
        print(f"The same rows, sorted, in 10 partitions: at most {gap:.4f} standard errors away")
        write(Path(folder), rows)
        passes = watch_passes()
        seconds, fit = timed(formula, dd.read_parquet(folder))
        peak = max(client.run(peak_megabytes).values())
    error = np.sqrt(np.mean((fit.predict(data, "linear") - data.truth) ** 2))
    sent, returned = np.max(passes, axis=0) / 1e6
    print(
        f"From Parquet, {rows:.0e} rows: {seconds:.0f} s, or {seconds / rows / pace:.2f} times the "
        f"time a row; {peak} MB in a worker at most; error {error:.4f} with {fit.edf.sum():.0f} edf"
        f"\n{len(passes)} passes, each with at most {sent:.1f} MB out and {returned:.1f} MB back"
    )


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if sys.argv[1:] else 10**8)
