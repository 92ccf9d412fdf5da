"""The names that the catalogue's Python code can use."""

import io
import pickle
import tempfile
from functools import cache, lru_cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import linear_model, model_selection, svm
from sklearn.metrics import pairwise
from sklearn.preprocessing import scale

import ssanova as ss
from ssanova.sklearn import SSANOVAClassifier, SSANOVARegressor

_FOLDER = tempfile.TemporaryDirectory()
FOLDER = Path(_FOLDER.name)


def png(drawn):
    """Render a figure, or that of some axes, since matplotlib puts off most of its work."""
    np.ravel(drawn)[0].figure.savefig(io.BytesIO(), format="png")
    plt.close("all")


def libsvm_grid(x, y):
    """Tune libsvm over a 10 by 5 grid, in 5 folds."""
    grid = {"C": np.logspace(-1.5, 3, 10), "gamma": np.logspace(-1, 1, 5) / x.shape[1]}
    return model_selection.GridSearchCV(svm.SVC(), grid).fit(x, y)


NAMES = {
    "ss": ss,
    "np": np,
    "pd": pd,
    "pl": pl,
    "pa": pa,
    "pickle": pickle,
    "SSANOVAClassifier": SSANOVAClassifier,
    "SSANOVARegressor": SSANOVARegressor,
    "linear_model": linear_model,
    "svm": svm,
    "pairwise": pairwise,
    "scale": scale,
    "libsvm_grid": libsvm_grid,
    "png": png,
    "file": FOLDER / "saved",
}


@cache
def table(make, size):
    return make(size)


@lru_cache(maxsize=3)  # a group's sizes
def _untouched(group, size):
    made = {}
    exec(group.given, NAMES | {"data": table(group.make, size)}, made)
    return pickle.dumps(made)


def fresh_scope(group, size):
    """Return the names, with new copies of what is given, so that no fit has a cached result."""
    return NAMES | {"data": table(group.make, size)} | pickle.loads(_untouched(group, size))
