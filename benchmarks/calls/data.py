"""Inputs like a survey's: skewed and correlated covariates, ties, text and missing values."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.special import expit

SEED = 60_601
VISITS = 10  # rows for each person
ITEMS = 12  # of each of the two batteries: scores q0, q1, ... and flags b0, b1, ...
REGIONS = {"coast": 0.0, "delta": 0.4, "hills": -0.3, "metro": 0.2, "plain": -0.5}


def covariates(rows, rng):
    z = 0.7 * rng.normal(size=rows) + 0.7 * rng.normal(size=(4 + 2 * ITEMS, rows))
    person, visit = np.divmod(np.arange(rows), VISITS)
    towns = rng.uniform(-1, 1, (2, 9))[:, rng.integers(9, size=rows)]
    east, north = towns + 0.25 * rng.standard_t(8, (2, rows))
    columns = {
        "age": np.round(18 + 70 * expit(z[0] - 0.6)),
        "income": np.round(30 * np.exp(0.5 * z[1]), 1),
        "dose": np.log1p(np.exp(2 * z[2])),
        "hour": np.round(rng.vonmises(1, 0.8, rows) % (2 * np.pi) * 12 / np.pi, 2),
        "east": east,
        "north": north,
        "region": rng.choice(list(REGIONS), rows, p=[0.4, 0.25, 0.2, 0.1, 0.05]),
        "smoker": np.where(z[3] > 0.5, "yes", "no"),
        "person": np.char.add("p", person.astype(str)),
        "visit": visit,
        "pair": np.arange(rows) // 2,
        "weight": rng.integers(1, 4, rows),
    }
    scores = {f"q{item}": np.round(np.exp(z[4 + item] / 3), 2) for item in range(ITEMS)}
    flags = {f"b{item}": 1 * (z[4 + ITEMS + item] > 0.3) for item in range(ITEMS)}
    return pd.DataFrame(columns | scores | flags)


def responses(data, rng):
    """Draw a response of each kind, most of them about one linear predictor."""
    rows, person = len(data), np.arange(len(data)) // VISITS
    bump, wave = np.exp(-(((data.age - 45) / 12) ** 2)), np.sin(3 * np.log1p(data.dose))
    eta = bump + 0.6 * wave - 0.5 * np.log(data.income / 30) + data.region.map(REGIONS) - 0.5
    eta, noise = eta.to_numpy(), rng.normal(size=rows)
    level, swing = rng.normal(size=(2, person[-1] + 1))[:, person]
    shared = rng.normal(size=rows)[data.pair]
    utilities = 2 * np.array([0 * eta, eta, wave - bump]) + rng.gumbel(size=(3, rows))
    logit = 1.5 * data.b0 * data.b1 + data.b2 - 1.5
    return {
        "y": eta + 0.7 * noise,
        "crop": np.sin(2 * data.east) * np.cos(1.5 * data.north) + 0.5 * noise,
        "track": eta + level + 0.5 * swing * np.sin(data.visit / 2) + 0.5 * noise,
        "score": 2 * np.log(data.q0) + np.sin(3 * data.q1) + data.q2 / 2 + 0.7 * noise,
        "event": 1 * (2 * eta + rng.logistic(size=rows) > 0),
        "left": 1 * (eta + shared + rng.logistic(size=rows) > 0),
        "right": 1 * (eta + shared + rng.logistic(size=rows) > 0),
        "case": 1 * (logit + rng.logistic(size=rows) > 0),
        "hits": rng.binomial(8, expit(eta)),
        "count": rng.poisson(np.exp(eta + 1)),
        "claims": rng.negative_binomial(2, 2 / (2 + np.exp(eta + 1))),
        "cost": rng.gamma(4, np.exp(eta) / 4),
        "delay": rng.wald(np.exp(eta), 6),
        "grade": 1 + np.digitize(eta + rng.logistic(size=rows), [-1, 0, 1.5]),
        "choice": np.array(["bus", "car", "walk"])[utilities.argmax(axis=0)],
    }


def survey(rows):
    """Return a table with every kind of covariate and response, and 1% of the incomes missing."""
    rng = np.random.default_rng(SEED)
    data = covariates(rows, rng)
    data = data.assign(**responses(data, rng))
    return data.assign(income=data.income.mask(rng.uniform(size=rows) < 0.01))


def expression(genes, samples=80):
    """Return two classes of samples, and many correlated genes of which six differ."""
    rng = np.random.default_rng(SEED)
    sick = np.arange(samples) % 3 == 0
    logs = rng.normal(size=(samples, 8)) @ rng.normal(size=(8, genes)) / 5
    logs += rng.normal(size=logs.shape) + 1.5 * np.outer(sick, np.arange(genes) < 6)
    return pd.DataFrame(np.exp(logs / 2)).add_prefix("g").assign(sick=1 * sick)


def ratings(objects):
    """Return rounded, noisy squared distances for half the pairs of points along a spiral."""
    rng = np.random.default_rng(SEED)
    turn = 6 * rng.beta(2, 3, objects)
    points = np.column_stack([np.cos(turn), np.sin(turn), turn / 3])
    squares = pdist(points + 0.15 * rng.normal(size=points.shape), "sqeuclidean")
    squares *= np.exp(0.1 * rng.standard_t(4, len(squares)))
    first, second = np.triu_indices(objects, 1)
    pairs = pd.DataFrame({"first": first, "second": second, "square": squares.round(2)})
    return pairs[rng.uniform(size=len(pairs)) < 0.5]
