"""The simulated designs of the selection papers. Each returns a table and the true function."""

import numpy as np
import pandas as pd
from scipy.special import expit


def _table(x, y):
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])]).assign(y=y)


def _events(rng, logits):
    return (rng.uniform(size=len(logits)) < expit(logits)).astype(int)


def cosso_example(rows=100, inputs=10, seed=0):
    """Draw example 1 of Lin and Zhang (2006): four smooth effects among uniform inputs."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(rows, inputs))
    third, sine, cosine = (
        f(2 * np.pi * x[:, j]) for f, j in ((np.sin, 2), (np.sin, 3), (np.cos, 3))
    )
    fourth = 0.1 * sine + 0.2 * cosine + 0.3 * sine**2 + 0.4 * cosine**3 + 0.5 * sine**3
    truth = 5 * x[:, 0] + 3 * (2 * x[:, 1] - 1) ** 2 + 4 * third / (2 - third) + 6 * fourth
    return _table(x, rng.normal(truth, 1.74**0.5)), truth


def pursuit_example(rows=1000, seed=0):
    """Draw the additive example of Zhang et al. (2004), in which x6, x3, x8 and x1 matter."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(rows, 10))
    truth = 4 * x[:, 0] / 3 + np.pi * np.sin(np.pi * x[:, 2]) + 8 * x[:, 5] ** 5
    truth += 2 * np.exp(x[:, 7]) / (np.e - 1) - 5
    return _table(x, _events(rng, truth)), truth


def three_patterns(rows=800, seed=0):
    """Design 1 of Shi et al. (2008): x1, x2:x3 and x4:x5:x6, with correlated pairs of inputs."""
    rng = np.random.default_rng(seed)
    first, other = rng.normal(size=(2, rows, 3))
    x = np.column_stack([first, 0.7 * first + 0.51**0.5 * other, rng.normal(size=rows)]) > 0
    truth = -2 + 1.5 * x[:, 0] + 1.5 * x[:, 1:3].all(axis=1) + 2 * x[:, 3:6].all(axis=1)
    return _table(x.astype(int), _events(rng, truth)), truth


def many_patterns(rows=2000, inputs=20, order=4, seed=0):
    """Design 3 of Shi et al. (2008): x9, x6:x7 and the product of the first `order` inputs."""
    rng = np.random.default_rng(seed)
    first = 1 + 0.2**0.5 * rng.normal(size=(rows, 1)) + 0.8**0.5 * rng.normal(size=(rows, 4)) > 0
    copies = np.where(rng.uniform(size=(rows, 4)) < 0.2, first, rng.uniform(size=(rows, 4)) < 0.84)
    x = np.column_stack([first, copies, rng.uniform(size=(rows, inputs - 8)) < 0.5])
    truth = -2 + 2 * x[:, 8] + 2 * x[:, 5:7].all(axis=1) + 2 * x[:, :order].all(axis=1)
    return _table(x.astype(int), _events(rng, truth)), truth


def sparse_linear(rows, inputs, family="gaussian", seed=0):
    """Five slopes among normal inputs, whose neighbours have a correlation of 0.5."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    for j in range(1, inputs):
        x[:, j] = 0.5 * x[:, j - 1] + 0.75**0.5 * x[:, j]
    truth = x[:, :10:2] @ [1, -0.8, 0.6, 0.5, -0.4]
    return _table(x, _events(rng, truth) if family == "bernoulli" else rng.normal(truth)), truth
