"""Bias and interval coverage of the families with vector responses.

Usage: python -m benchmarks.coverage [REPLICATES]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import softmax

import ssanova as ss
from tests.families import draw_pairs, draw_siblings, pair_risks


def covered(estimate, truth):
    table, truth = estimate.summary_frame(), np.ravel(truth)
    return 100 * np.mean((table.mean_ci_lower <= truth) & (truth <= table.mean_ci_upper))


def covariates(rng, rows):
    return pd.DataFrame({"a": rng.uniform(size=rows), "b": rng.gamma(3, 1 / 3, rows)})


def association(fit, truth):
    lower, upper = fit.conf_int().loc["log_odds_ratio"]
    return {
        "log odds ratio": 100.0 * (lower <= truth <= upper),
        "its bias": fit.params["log_odds_ratio"] - truth,
    }


def classes(rng, rows, family="multinomial"):
    data = covariates(rng, rows)
    logits = np.array(
        [0 * data.a, np.sin(5 * data.a), np.log(data.b), 4 * (data.a - 0.5) ** 2 - data.b / 2]
    )
    data["y"] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=0)
    fit = ss.SSANOVA("y ~ s(a) + s(b)", data, family).fit()
    return {"probabilities": covered(fit.get_prediction(), softmax(logits, axis=0))}


def based_classes(rng, rows):
    return classes(rng, rows, ss.families.Multinomial(base=0))


def pairs(rng, rows):
    data = covariates(rng, rows)
    f = (0.8 * np.sin(5 * data.a) + np.log(data.b) / 2 - 1).to_numpy()
    data["right"], data["left"] = draw_pairs(rng, f, f, 2.0)
    fit = ss.SSANOVA("right + left ~ s(a) + s(b)", data, "bivariate_bernoulli").fit()
    return {
        "probabilities": covered(fit.get_prediction(), pair_risks(f, f, 2.0)),
        **association(fit, 2.0),
    }


def siblings(rng, rows):
    data = covariates(rng, rows).assign(unit=np.sort(rng.integers(rows // 2, size=rows)))
    f = (np.sin(5 * data.a) + np.log(data.b) / 2 - 1).to_numpy()
    data["y"] = draw_siblings(rng, f, data.unit.to_numpy(), 0.6)
    fit = ss.SSANOVA("y ~ s(a) + s(b)", data, ss.families.CorrelatedBernoulli("unit")).fit()
    risks = np.empty(rows)
    for members in data.groupby("unit").indices.values():
        y = np.arange(1 << len(members))[:, None] >> np.arange(len(members)) & 1
        risks[members] = softmax(y @ f[members] + 0.6 * y.sum(axis=1) * (y.sum(axis=1) - 1) / 2) @ y
    return {"probabilities": covered(fit.get_prediction(), risks), **association(fit, 0.6)}


if __name__ == "__main__":
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    means = {
        (design.__name__, rows): pd.DataFrame(
            [design(np.random.default_rng(s), rows) for s in range(replicates)]
        ).mean()
        for design in (classes, based_classes, pairs, siblings)
        for rows in (500, 2000)
    }
    print(pd.DataFrame(means).T.round(3).to_string(na_rep=""))
