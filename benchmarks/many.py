"""Many responses on one design of 60 rows, with their p-values, beside a loop over mgcv.

Usage: python -m benchmarks.many [SEED]. The loop is timed on the first 300 responses.
"""

import sys
import tempfile
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import ssanova as ss
from benchmarks.peers import run_script
from benchmarks.speed import best_time

COUNTS = {"gaussian": 10_000, "negative_binomial": 1000}
MODELS = {
    "s(time)": "y ~ s(time, bs='cr')",
    "group * s(time)": "y ~ group + s(time, bs='cr') + s(time, by=shift, bs='cr')",
}


def experiment(family, repeated, seed):
    """Return a time course in two groups. A third of the genes respond, and some by group."""
    rng, count = np.random.default_rng(seed), COUNTS[family]
    time = np.tile(np.geomspace(1, 48, 10), 6) if repeated else rng.uniform(0, 48, 60)
    design = pd.DataFrame({"time": time, "group": np.repeat(["control", "treated"], 30)})
    peaks = rng.uniform(0, 48, count) + np.outer(
        design.group == "treated", 8 * (rng.random(count) < 0.3)
    )
    heights = rng.normal(0, 1.5, count) * (rng.random(count) < 1 / 3)
    f = heights * np.exp(-(((time[:, None] - peaks) / rng.uniform(6, 25, count)) ** 2))
    shapes, sizes = rng.lognormal(2, 0.7, count), rng.normal(3.5, 1.5, count).clip(0)
    counts = rng.poisson(rng.gamma(shapes, np.exp(sizes + f) / shapes))
    genes = f + rng.normal(0, 0.5, f.shape) if family == "gaussian" else counts
    return design, pd.DataFrame(genes).add_prefix("gene")


def time_loop(design, genes, formula, family):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        design.join(genes.iloc[:, :300]).to_csv(file.name, index=False)
        return genes.shape[1] * float(run_script("many.R", file.name, formula, family))


def main(seed):
    warnings.simplefilter("ignore", ss.SSANOVAWarning)
    print(f"{'family':19}{'terms':17}{'times':>6}{'mgcv s':>9}{'our s':>8}{'speed-up':>10}")
    for family, terms, repeated in product(COUNTS, MODELS, (True, False)):
        design, genes = experiment(family, repeated, seed)
        ours, _ = best_time(partial(ss.fit_many, f". ~ {terms}", design, family, responses=genes))
        theirs = time_loop(design, genes, MODELS[terms], family)
        figures = f"{design.time.nunique():6}{theirs:9.1f}{ours:8.2f}{theirs / ours:10.1f}"
        print(f"{family:19}{terms:17}{figures}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
