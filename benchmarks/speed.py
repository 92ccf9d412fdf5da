"""Time fits from formula to results, beside the peers, each at its best of one and two threads.

Usage: python -m benchmarks.speed [PATTERN ...], to run the jobs whose names match.
"""

import re
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gamma, norm

import ssanova as ss
from benchmarks.peers import run_script
from benchmarks.workloads import Problem, speed_workload

SECONDS = 1.5  # each timing repeats for this long, and keeps the best


def wesdr():
    data = ss.datasets.load("wesdr").rename(columns={"ret": "y"})
    return Problem("y ~ s(dur) + lin(gly) + s(bmi) + s(dur):s(bmi)", "bernoulli", data)


def skewed_workload(family, rows, seed=7):
    """Return the speed workload's model on skewed covariates, correlated at 0.6."""
    rng = np.random.default_rng(seed)
    z = np.sqrt(0.6) * rng.normal(size=rows) + np.sqrt(0.4) * rng.normal(size=(4, rows))
    a, b, c, d = np.exp(z[0] / 2), gamma.ppf(norm.cdf(z[1]), 2), z[2], np.exp(z[3] * 0.8)
    truth = np.sin(2 * a) + np.exp(-b) + np.tanh(2 * c) + np.log1p(d) / 2 - 1
    if family == "gaussian":
        formula, y = "y ~ s(a) + s(b) + s(c) + s(d)", truth + rng.normal(size=rows)
    else:
        truth += np.cos(a) * np.exp(-b / 2)
        formula, y = "y ~ s(a) * s(b) + s(c) + s(d)", truth + rng.logistic(size=rows) > 0
    data = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "truth": truth, "y": 1.0 * y})
    return Problem(formula, family, data)


def two_eyes():
    data = ss.datasets.load("wesdr1")
    data = data[["age", "dur", "gly"]].assign(right=1 * (data.ret1 > 10), left=1 * (data.ret2 > 10))
    return Problem("right + left ~ s(age) + s(dur) + s(gly)", "bivariate_bernoulli", data)


def count_workload(family, rows, make=speed_workload):
    """Return the Gaussian workload's covariates, with its truth rescaled to a log mean."""
    formula, _, data = make("gaussian", rows)
    rng = np.random.default_rng(3)
    truth = 1 + 0.6 * (data.truth - data.truth.mean()) / data.truth.std()
    means = np.exp(truth) * (rng.gamma(3, 1 / 3, rows) if family == "negative_binomial" else 1)
    return Problem(formula, family, data.assign(truth=truth, y=rng.poisson(means)))


def jobs():
    """Yield each job's name, its maker, and the peers that are fast enough to matter."""
    yield "wesdr", wesdr, ["gss", "gam", "bam discrete", "gamrs", "gamrs efs"]
    for label, make in (("", speed_workload), (" skewed", skewed_workload)):
        for family, rival in (("gaussian", "gamrs"), ("bernoulli", "gamrs efs")):
            for power in (4, 5, 6):
                peers = ["bam discrete", rival] if power < 6 else ["bam discrete"]
                yield f"{family} 1e{power}{label}", partial(make, family, 10**power), peers
        for family in ("poisson", "negative_binomial"):
            yield (
                f"{family} 1e5{label}",
                partial(count_workload, family, 10**5, make),
                ["bam discrete"],
            )
    for rows in (2000, 20_000):
        yield f"multinomial {rows}", partial(speed_workload, "multinomial", rows), ["gam"]
    yield "two eyes", two_eyes, ["gss"]


def spell_for(peer, formula):
    """Write the model as the peer does, with the basis sizes that the workloads need."""
    formula = re.sub(r"(s\(\w\)) \* (s\(\w\))", r"\1 + \2 + \1:\2", formula)
    if peer.startswith("gamrs"):
        return formula
    if peer == "gss":
        return re.sub(r"s\((\w+)\)", r"\1", formula.replace(" + lin(gly)", ""))
    product, single = ("", "") if "gly" in formula else (", k=7", ", bs='cr', k=20")
    formula = re.sub(r"s\((\w+)\):s\((\w+)\)", rf"ti(\1, \2{product})", formula)
    return re.sub(r"lin\((\w+)\)", r"\1", re.sub(r"\bs\((\w+)\)", rf"s(\1{single})", formula))


def time_peer(peer, problem):
    """Return the peer's seconds, and the mean squared error of its linear predictor."""
    script = "speed_gamrs.py" if peer.startswith("gamrs") else "speed.R"
    with tempfile.NamedTemporaryFile() as file:
        problem.data.to_numpy(dtype=float).T.tofile(file.name)
        formula, columns = spell_for(peer, problem.formula), ",".join(problem.data)
        arguments = script, peer, problem.family, formula, file.name, columns, SECONDS
        return min(tuple(map(float, run_script(*arguments, threads=t).split())) for t in (1, 2))


def best_time(call):
    """Return the shortest of repeated calls, and the last result."""
    call()
    times = []
    while sum(times) < 2 * SECONDS:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_ssanova(problem):
    seconds, fit = best_time(
        lambda: ss.SSANOVA(problem.formula, problem.data, problem.family).fit()
    )
    eta = fit.linear_predictor
    if eta.ndim > 1:  # the truth is the second class's log odds against the first
        eta = eta.iloc[:, 1] - eta.iloc[:, 0]
    return seconds, np.mean((eta - problem.data.get("truth", np.nan)) ** 2)


def main(patterns):
    print(f"{'job':32}{'peer':14}{'peer s':>9}{'our s':>9}{'speed-up':>10}{'error ratio':>13}")
    for name, make, peers in jobs():
        if patterns and not any(re.search(pattern, name) for pattern in patterns):
            continue
        problem = make()
        ours, our_error = time_ssanova(problem)
        for peer in peers:
            theirs, error = time_peer(peer, problem)
            figures = f"{theirs:9.4f}{ours:9.4f}{theirs / ours:10.1f}{our_error / error:13.2f}"
            print(f"{name:32}{peer:14}{figures}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
