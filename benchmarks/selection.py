"""Time the selection models beside their peers, and repeat the published simulations.

Usage: python -m benchmarks.selection {speed [PART OF A NAME],memory,simulations}
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import ssanova as ss
from benchmarks import designs
from benchmarks.peers import run_script
from benchmarks.speed import best_time

SEED = 2027  # of the timed inputs


def _lasso_cv(data):
    from sklearn.linear_model import LassoCV

    return best_time(lambda: LassoCV(cv=10).fit(data.drop(columns="y"), data.y))[0]


def _peer_time(peer, data):
    if peer == "LassoCV":
        return _lasso_cv(data)
    with tempfile.NamedTemporaryFile() as file:
        data.to_csv(file.name, index=False)
        threads = (1, 2) if peer == "bam" else (1,)
        return min(float(run_script("selection.R", peer, file.name, threads=t)) for t in threads)


def _jobs():
    smooth, linear = (partial(f, seed=SEED) for f in (designs.cosso_example, designs.sparse_linear))
    cosso, lasso = partial(ss.COSSO, "y ~ s(.)"), partial(ss.Lasso, "y ~ .")
    logistic, glmnet = partial(lasso, family="bernoulli"), ["cv.glmnet"]
    patterns = partial(ss.PatternSearch, "y ~ .", order=4)
    yield (
        "patterns 2,000 x 20",
        patterns,
        designs.many_patterns(seed=SEED),
        ["cv.glmnet patterns, 5 folds"],
    )
    yield "COSSO 500 x 30", cosso, smooth(500, 30), ["bam", "gam"]
    yield "COSSO 200 x 1,000", cosso, smooth(200, 1000), []
    yield "COSSO 50,000 x 30", cosso, smooth(50_000, 30), ["bam"]
    yield (
        "COSSO binary 2,000 x 30",
        partial(cosso, family="bernoulli"),
        linear(2000, 30, "bernoulli"),
        ["bam"],
    )
    pursuit = partial(ss.BasisPursuit, "y ~ s(.)", family="bernoulli")
    yield "pursuit 1,000 x 10", pursuit, designs.pursuit_example(seed=SEED), []
    for rows, inputs in ((500, 30), (200, 5000), (100_000, 50)):
        size = f"{rows:,} x {inputs:,}"
        yield f"lasso {size}", lasso, linear(rows, inputs), [*glmnet, "LassoCV"]
        yield f"logistic {size}", logistic, linear(rows, inputs, "bernoulli"), glmnet
    yield "ridge 200 x 5,000", partial(lasso, l1_ratio=0), linear(200, 5000), ["cv.glmnet ridge"]
    median = partial(lasso, quantile=0.5)
    for rows in (500, 10_000):
        yield f"median {rows:,} x 30", median, linear(rows, 30), ["rq.fit.lasso, 10 folds"]


def speed(pattern=""):
    for name, model, (data, _), peers in (job for job in _jobs() if pattern in job[0]):
        ours = best_time(lambda m=model, d=data: m(d).fit())[0]
        theirs = {peer: _peer_time(peer, data) for peer in peers}
        ratios = (f"{peer} {t:.3g} s, {t / ours:.1f}x" for peer, t in theirs.items())
        print(f"{name:26}{ours:8.3f} s   {'; '.join(ratios)}", flush=True)


def _search(inputs, order):
    data = designs.many_patterns(inputs=inputs, order=order, seed=SEED)[0]
    start = time.perf_counter()
    selected = ss.PatternSearch("y ~ .", data, order=order).fit().selected
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, selected


def memory():
    for inputs, order in ((1000, 2), (200, 3), (100, 5)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, peak, selected = fresh.submit(_search, inputs, order).result()
        print(f"{inputs:,} inputs, order {order}: {seconds:.1f} s, {peak / 1e3:.0f} MB, {selected}")


def _repeat(name, runs, measure):
    results = np.array([measure(seed) for seed in range(1000, 1000 + runs)], dtype=float)
    errors = results.std(axis=0, ddof=1) / np.sqrt(runs)
    figures = (f"{m:.2f} ({e:.2f})" for m, e in zip(results.mean(axis=0), errors, strict=True))
    print(f"{name:48}{runs:4} runs  {'  '.join(figures)}", flush=True)


def _counts(selected, true):
    return [*(label in selected for label in true), len(set(selected) - set(true))]


def simulations():
    """Print means and their errors: of any error, each true term's rate, and false terms."""

    def cosso(seed, size=(100, 10), **options):
        fit = ss.COSSO("y ~ s(.)", designs.cosso_example(*size, seed)[0]).fit(**options)
        new, truth = designs.cosso_example(2000, size[1], seed + 10_000)
        error = np.mean((fit.predict(new) - truth) ** 2)
        return [error, *_counts(fit.selected, ["s(x1)", "s(x2)", "s(x3)", "s(x4)"])]

    def patterns(seed, **options):
        model = ss.PatternSearch("y ~ .", designs.three_patterns(seed=seed)[0], order=7)
        return _counts(model.fit(**options).selected, ["x1", "x2:x3", "x4:x5:x6"])

    def pursuit(seed):
        fit = ss.BasisPursuit("y ~ s(.)", designs.pursuit_example(seed=seed)[0], "bernoulli").fit()
        true = ["s(x6)", "s(x3)", "s(x8)", "s(x1)"]
        return [set(fit.importance.index[:4]) == set(true), *_counts(fit.selected, true)]

    def nothing(seed):
        data = designs.sparse_linear(200, 10, seed=seed)[0]
        data["y"] = np.random.default_rng([seed, 1]).normal(size=200)
        models = [ss.COSSO("y ~ s(.)", data), ss.BasisPursuit("y ~ s(.)", data)]
        models += [ss.Lasso("y ~ .", data), ss.Garrote("y ~ .", data)]
        models += [
            ss.Lasso("y ~ .", data, quantile=0.5),
            ss.PatternSearch("y ~ .", data > 0, order=3),
        ]
        return [not model.fit().selected for model in models]

    original = {"method": "gcv", "adaptive": False}
    _repeat("COSSO, default", 100, cosso)
    _repeat("COSSO, original by GCV", 100, partial(cosso, **original))
    _repeat("COSSO, one-step by GCV", 100, partial(cosso, **original, algorithm="one-step"))
    _repeat("COSSO, default, 1,000 inputs on 200 rows", 20, partial(cosso, size=(200, 1000)))
    _repeat("Patternsearch, default", 400, patterns)
    _repeat(
        "Patternsearch, backward BGACV", 400, partial(patterns, method="bgacv", prune="backward")
    )
    _repeat("Patternsearch, significance", 400, partial(patterns, prune="significance"))
    _repeat("Basis pursuit: true four first", 40, pursuit)
    _repeat("Empty without signal: each model in turn", 100, nothing)


if __name__ == "__main__":
    {"speed": speed, "memory": memory, "simulations": simulations}[sys.argv[1]](*sys.argv[2:])
