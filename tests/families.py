"""Simulated data and a model for every family."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import ssanova as ss
from ssanova.families import BivariateBernoulli, CorrelatedBernoulli, Multinomial, NegativeBinomial


def draw_pairs(rng, first, second, association):
    logs = np.array([0 * first, second, first, first + second + association])
    cell = (logs + rng.gumbel(size=logs.shape)).argmax(axis=0)
    return cell // 2, cell % 2


def pair_risks(first, second, association):
    cells = softmax([0 * first, second, first, first + second + association], axis=0)
    return cells[2] + cells[3], cells[1] + cells[3]


def draw_siblings(rng, f, unit, association):
    """Gibbs sampling, which needs only the conditional logits."""
    y, place = np.zeros(len(f)), pd.Series(unit).groupby(unit).cumcount().to_numpy()
    for _ in range(40):
        for member in range(place.max() + 1):
            others = np.bincount(unit, y)[unit] - y
            y = np.where(place == member, rng.random(len(f)) < expit(f + association * others), y)
    return y


def family_table(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(size=rows), rng.normal(size=rows)
    g, f = rng.choice(["a", "b"], rows), np.sin(5 * x) + 0.4 * z
    trials, unit = rng.integers(1, 12, rows), np.sort(rng.integers(rows // 2, size=rows))
    right, left = draw_pairs(rng, f - 0.8, f - 0.5, 1.5)
    wins, latent = rng.binomial(trials, expit(f)), 1.5 * f + rng.logistic(size=rows)
    columns = {
        "normal": f + 0.5 * rng.normal(size=rows),
        "event": latent > 0,
        "wins": wins,
        "losses": trials - wins,
        "count": rng.poisson(np.exp(1 + f)),
        "spread": rng.poisson(rng.gamma(2, np.exp(1 + f) / 2)),
        "cost": rng.gamma(4, np.exp(f) / 4),
        "wait": rng.wald(np.exp(f / 2), 5),
        "grade": np.digitize(latent, [-1, 0.3, 1.5]),
        "kind": np.array(["p", "q", "r"])[
            (np.array([0 * f, f, x - z]) + rng.gumbel(size=(3, rows))).argmax(0)
        ],
        "right": np.where(np.arange(rows) % 17 == 3, np.nan, right),
        "left": left,
        "sick": draw_siblings(rng, f - 0.8, unit, 0.7),
        "role": np.where(np.diff(unit, prepend=-1) > 0, "parent", "child"),
    }
    return pd.DataFrame({"x": x, "z": z, "g": g, "unit": unit, **columns})


MODELS = {
    "gaussian": ("normal", "gaussian"),
    "bernoulli": ("event", "bernoulli"),
    "binomial": ("cbind(wins, losses)", "binomial"),
    "poisson": ("count", "poisson"),
    "negative_binomial": ("spread", "negative_binomial"),
    "known alpha": ("spread", NegativeBinomial(0.5)),
    "gamma": ("cost", "gamma"),
    "inverse_gaussian": ("wait", "inverse_gaussian"),
    "ordinal": ("grade", "ordinal"),
    "multinomial": ("kind", "multinomial"),
    "base class": ("kind", Multinomial(base="q")),
    "bivariate_bernoulli": ("right + left", "bivariate_bernoulli"),
    "unshared": ("right + left", BivariateBernoulli(shared=False, association="s(x)")),
    "correlated_bernoulli": ("sick", CorrelatedBernoulli("unit")),
    "roles": ("sick", CorrelatedBernoulli("unit", member="role")),
}


def model(name, data, terms="s(x) + lin(z) + g", **options):
    response, family = MODELS[name]
    return ss.SSANOVA(f"{response} ~ {terms}", data, family, **options)
