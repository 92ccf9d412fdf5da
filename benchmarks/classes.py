"""Simulated classes. Each design returns a table, and each row's true class probabilities."""

import numpy as np
import pandas as pd
from scipy.special import softmax


def _draw(rng, x, probabilities):
    y = (probabilities.cumsum(axis=1)[:, :-1] < rng.uniform(size=(len(x), 1))).sum(axis=1)
    return pd.DataFrame(x).add_prefix("x").assign(y=y), probabilities


def _from_logits(rng, x, *logits):
    return _draw(rng, x, softmax(np.column_stack([0 * logits[0], *logits]), axis=1))


def wave(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 2))
    return _from_logits(rng, x, 8 * (x[:, 1] - 0.5 * np.sin(6 * x[:, 0])))


def ball(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 10))
    return _from_logits(rng, x, 1.5 * ((x[:, :4] ** 2).sum(axis=1) - 3.4))


def plane(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 20))
    return _from_logits(rng, x, x[:, :8] @ np.linspace(1, 0.2, 8) - 1)


def board(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(rows, 3))
    return _from_logits(rng, x, 25 * np.sin(9 * x[:, 0]) * np.sin(9 * x[:, 1]))


def twist(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.gamma(4, size=(rows, 6)) / 2 - 2
    return _from_logits(rng, x, 2 * x[:, 0] * x[:, 1] + 2 * np.sin(2 * x[:, 2]) + x[:, 3])


def four_classes(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 5))
    return _from_logits(rng, x, 3 * x[:, 0], 3 * x[:, 1] - 1, 2 * x[:, 2] ** 2 - 2)


def no_majority(rows, seed=0):
    """Draw example 1 of Lee, Lin and Wahba (2004), where the middle class never reaches a half."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=rows)
    first, third = 0.97 * np.exp(-3 * x), np.exp(-2.5 * (x - 1.2) ** 2)
    return _draw(rng, x[:, None], np.column_stack([first, 1 - first - third, third]))


def expected_error(calls, probabilities):
    return 1 - probabilities[np.arange(len(probabilities)), np.asarray(calls, dtype=int)].mean()
