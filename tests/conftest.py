import gc
import json
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import ssanova as ss

matplotlib.use("Agg")

WESDR_FORMULA = "ret ~ s(dur) + lin(gly) + s(bmi) + s(dur):s(bmi)"


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every library and test again


@pytest.fixture(scope="session")
def wesdr_fit():
    return ss.SSANOVA(WESDR_FORMULA, ss.datasets.load("wesdr"), family="bernoulli").fit()


def make_table(rows=300, seed=0):
    """Numbers x, z (skewed) and w, labels g and h, and responses y and event."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.uniform(size=rows),
            "z": rng.gamma(3, size=rows),
            "w": rng.normal(5, 2, size=rows),
            "g": rng.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2]),
            "h": rng.choice(["left", "right"], rows),
        }
    )
    truth = np.sin(5 * table.x + (table.g == "b")) + table.x * np.log(table.z) + 0.1 * table.w
    return table.assign(
        y=truth + 0.3 * rng.normal(size=rows), event=truth - 1 + rng.logistic(size=rows) / 2 > 0
    )


@pytest.fixture
def table():
    return make_table()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


def fit(formula, data, family="gaussian", **options):
    """Split the options between the model and its fit."""
    names = "method", "df_cost", "smoothing", "scale", "cov_type", "basis", "seed"
    tuning = {name: options.pop(name) for name in names if name in options}
    return ss.SSANOVA(formula, data, family, **options).fit(**tuning)


def assert_same_fit(one, other, tolerance=1e-6):
    np.testing.assert_allclose(one.edf.to_numpy(), other.edf.to_numpy(), atol=100 * tolerance)
    np.testing.assert_allclose(one.fittedvalues, other.fittedvalues, atol=tolerance)


def peer_figures(name):
    """Return what ``peers/make.R`` recorded."""
    return json.loads((Path(__file__).parent / "peers" / f"{name}.json").read_text())
