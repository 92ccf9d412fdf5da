"""Time thin-plate fits and random curves beside the peers, and as the data grow.

Usage: python -m benchmarks.kernels {peers [PART OF A NAME],scaling}
"""

import sys
import tempfile
import time
import tracemalloc

import numpy as np
import pandas as pd

import ssanova as ss
from benchmarks.peers import run_script
from benchmarks.speed import best_time

SURFACE, CURVES = "y ~ tps(u, v)", "y ~ word * s(t) + re(token):s(t)"


def franke(rows, seed=11):
    """Return Franke's test function at uniform points, with noise of a third of its spread."""
    rng = np.random.default_rng(seed)
    u, v = rng.uniform(size=(2, rows))
    a, b = 9 * u, 9 * v
    truth = (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )
    return pd.DataFrame({"u": u, "v": v, "truth": truth, "y": rng.normal(truth, 0.1)})


def hills(rows, seed=12):
    """Return a gentler and noisier surface, at points that cluster."""
    rng = np.random.default_rng(seed)
    u, v = rng.beta(2, 4, rows), rng.beta(3, 2, rows)
    truth = np.sin(4 * u) * np.cos(3 * v) + u * v
    return pd.DataFrame({"u": u, "v": v, "truth": truth, "y": rng.normal(truth, 0.5)})


def tracks(tokens, seed=13, points=11, gap=0.5, noise=0.2):
    """Return a curve for each token of two words, whose means differ by `gap` times t."""
    rng = np.random.default_rng(seed)
    token, t = np.arange(tokens).repeat(points), np.tile(np.linspace(0, 1, points), tokens)
    waves = np.cos(np.pi * np.outer(t, np.arange(6))) / (1 + np.arange(6)) ** 1.5
    own = (rng.normal(size=(tokens, 6))[token] * waves).sum(axis=1)
    truth = np.sin(4 * t) + gap * t * (token % 2) + own
    columns = {"token": np.char.add("t", token.astype(str)), "word": np.where(token % 2, "b", "a")}
    return pd.DataFrame({**columns, "t": t, "truth": truth, "y": rng.normal(truth, noise)})


def peers(pattern=""):
    jobs = [
        ("franke 2,000", SURFACE, franke(2000), ["Tps", "gam k=100", "gam k=200"]),
        ("franke by GCV", SURFACE, franke(2000), ["Tps", "gam k=100"]),
        ("hills 2,000", SURFACE, hills(2000), ["Tps", "gam k=100"]),
        ("franke 100,000", SURFACE, franke(100_000), ["bam k=200", "bam k=400"]),
        ("420 tokens", CURVES, tracks(420), ["bam fs k=5"]),
    ]
    print(f"{'job':18}{'peer':12}{'peer s':>9}{'our s':>9}{'speed-up':>10}{'error ratio':>13}")
    for name, formula, data, rivals in (job for job in jobs if pattern in job[0]):
        method = "gcv" if "GCV" in name else "reml"
        ours, fit = best_time(lambda f=formula, d=data, m=method: ss.SSANOVA(f, d).fit(m))
        with tempfile.NamedTemporaryFile() as file:
            data.to_csv(file.name, index=False)
            for peer in rivals:
                runs = (run_script("kernels.R", peer, file.name, threads=t) for t in (1, 2))
                theirs, error = min(tuple(map(float, run.split())) for run in runs)
                ratio = np.mean((fit.fittedvalues - data.truth) ** 2) / error
                figures = f"{theirs:9.3f}{ours:9.3f}{theirs / ours:10.1f}{ratio:13.2f}"
                print(f"{name:18}{peer:12}{figures}", flush=True)


def scaling():
    jobs = [(SURFACE, franke, (2000, 10_000, 100_000)), (CURVES, tracks, (420, 1000, 10_000))]
    for formula, make, sizes in jobs:
        for size in sizes:
            model = ss.SSANOVA(formula, make(size))
            tracemalloc.start()
            model.fit()
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            seconds, fit = best_time(lambda f=formula, m=model: ss.SSANOVA(f, m._table).fit())
            start = time.perf_counter()
            fit.summary()
            print(
                f"{make.__name__} {size:>7,}: fit {seconds:.3f} s and {peak:.0f} MB, "
                f"summary {time.perf_counter() - start:.2f} s, edf {fit.edf.sum():,.0f}",
                flush=True,
            )


if __name__ == "__main__":
    {"peers": peers, "scaling": scaling}[sys.argv[1]](*sys.argv[2:])
