"""Error and interval coverage on simulated data, beside gss and mgcv.

Usage: python -m benchmarks.accuracy [--replicates 200] [--folder FOLDER] [--auto]
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import ssanova as ss
from benchmarks.peers import run_script
from benchmarks.workloads import SCENARIOS, accuracy_scenario


def judge(problem, estimate, lower, upper):
    """Return the mean squared error of the fitted mean, and the intervals' coverage."""
    truth, mean = problem.data.truth, expit if problem.family == "bernoulli" else np.asarray
    error = np.mean((mean(estimate) - mean(truth)) ** 2)
    return error, np.mean((lower <= truth) & (truth <= upper))


def score_peers(problems, folder):
    """Fit the peers to each problem that has no result in the folder yet."""
    names = {key: "-".join(map(str, key)) for key in problems}
    jobs = [(names[key], problem.formula, problem.family) for key, problem in problems.items()]
    pd.DataFrame(jobs, columns=["name", "formula", "family"]).to_csv(folder / "jobs.csv")
    for key, problem in problems.items():
        problem.data.to_csv(folder / f"{names[key]}.csv", index=False)
    run_script("accuracy.R", folder)
    for key, problem in problems.items():
        fits = pd.read_csv(folder / f"{names[key]}.fits.csv")
        for peer in ("gss", "mgcv"):
            estimate, reach = fits[peer], 1.96 * fits[f"{peer}_se"]
            yield key[0], peer, *judge(problem, estimate, estimate - reach, estimate + reach)


def score_ssanova(problems, auto):
    for (scenario, _), problem in problems.items():
        formula = re.sub(r"\bs\((\w+)\)", r"s(\1, m='auto')" if auto else r"\g<0>", problem.formula)
        fit = ss.SSANOVA(formula, problem.data, problem.family).fit()
        table = fit.get_prediction(which="linear").summary_frame()
        limits = table.mean_ci_lower, table.mean_ci_upper
        yield scenario, "ssanova", *judge(problem, table["mean"], *limits)


def report(rows):
    scores = pd.DataFrame(rows, columns=["scenario", "package", "error", "coverage"])
    means = scores.groupby(["scenario", "package"], sort=False).mean().unstack(sort=False)
    ratios = means.error[["gss", "mgcv"]].rdiv(means.error.ssanova, axis=0)
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    columns = {"our error over": ratios.round(3), "coverage": (100 * means.coverage).round(1)}
    print(pd.concat(columns, axis=1).to_string(na_rep=""))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--folder", type=Path, help="keeps the peers' fits between runs")
    parser.add_argument("--auto", action="store_true", help="chooses the order of each spline")
    options = parser.parse_args()
    problems = {
        (name, seed): accuracy_scenario(name, seed)
        for seed in range(options.replicates)
        for name in SCENARIOS
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        report([*score_ssanova(problems, options.auto), *score_peers(problems, folder)])


if __name__ == "__main__":
    main()
