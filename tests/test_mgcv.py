"""Smooth fits of the other families, against the figures that ``mgcv/make.R`` records."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ssanova as ss

FAMILIES = [
    "binomial",
    "poisson",
    "negative_binomial",
    "gamma",
    "inverse_gaussian",
    "ordinal",
    "multinomial",
]


def load(name):
    return json.loads((Path(__file__).parent / "mgcv" / f"{name}.json").read_text())


def compare(name):
    """Return our fit, the gaps from mgcv's in standard errors, and the ratios of those errors."""
    case = load(name)
    family = ss.families.Multinomial(base=0) if name == "multinomial" else name
    result = ss.SSANOVA(case["formula"], case["data"], family).fit(cov_type="conditional")
    table = result.get_prediction().summary_frame()
    return result, np.abs(table["mean"] - case["fit"]) / table.mean_se, table.mean_se / case["se"]


def compare_pairs():
    case, family = load("pairs"), ss.families.BivariateBernoulli(shared=False)
    result = ss.SSANOVA("right + left ~ s(dur)", case["data"], family).fit()
    table = result.get_prediction(which="joint").summary_frame()
    return np.abs(table["mean"] - case["fit"]) / table.mean_se


@pytest.mark.parametrize("name", FAMILIES)
def test_agreement_with_mgcv(name):
    _, gaps, ratios = compare(name)
    assert gaps.mean() < 0.1
    assert gaps.max() < 0.3
    if name != "ordinal":  # mgcv treats the cutpoints as known
        assert ratios.median() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", ["random_intercept", "random_curves", "cyclic"])
def test_formulas_in_mgcvs_spelling(name):
    case = load(name)
    data = pd.DataFrame(case["data"]).astype(dict.fromkeys(case["factors"], "category"))
    result = ss.SSANOVA(case["formula"], data, case["family"]).fit(cov_type="conditional")
    table = result.get_prediction().summary_frame()
    # mgcv's random curves rotate the intercept and slope, so their prior is not quite ours.
    allowed = 0.3 if name == "random_curves" else 0.1
    assert (np.abs(table["mean"] - case["fit"]) / table.mean_se).mean() < allowed
    assert result.edf.sum() == pytest.approx(case["edf"], rel=0.05)


def test_pairs_agree_with_gss():
    # gss tunes by cross-validation, on random knots, and shrinks the association.
    assert compare_pairs().max() < 1


if __name__ == "__main__":
    for each in FAMILIES:
        result, gaps, ratios = compare(each)
        figures = gaps.mean(), gaps.max(), ratios.median()
        print("{:18} gap: mean {:.3f}, worst {:.3f}; ratio of errors {:.3f}".format(each, *figures))
    print(f"pairs gap: mean {compare_pairs().mean():.3f}, worst {compare_pairs().max():.3f}")
