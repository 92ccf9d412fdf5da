"""Agreement with gss, against the figures that ``gss/make.R`` records."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ssanova as ss

CASES = sorted(path.stem for path in (Path(__file__).parent / "gss").glob("[a-z]*.json"))


def load(name):
    case = json.loads((Path(__file__).parent / "gss" / f"{name}.json").read_text())
    data = pd.DataFrame(case["data"])
    for column in case["factors"]:
        data[column] = pd.Categorical(data[column], ordered=column in case["ordered"])
    formula = "y ~" + re.sub(r"(\w+)", r"s(\1)", case["formula"].split("~")[1])
    for column in case["factors"]:
        if data[column].nunique() == 2:  # gss does not penalise these
            formula = formula.replace(f"s({column})", column)
    model = ss.SSANOVA(formula, data, case["family"], measure="uniform")
    options = (
        {"method": "gcv", "df_cost": 1.4} if case["family"] == "gaussian" else {"method": "gacv"}
    )
    return case, model, options | {"cov_type": "conditional"}


def gaps(result, case):
    """Return the ratio of the scores, and the worst gaps in the fit and in its standard error."""
    ours = result.get_prediction(which="linear").summary_frame()
    fit_gap = np.abs((ours["mean"] - case["fit"]) / case["se"]).max()
    return result.criterion / case["score"], fit_gap, np.abs(ours.mean_se / case["se"] - 1).max()


def at_their_smoothing(case, model, options):
    # gss lists an interaction's subspaces with the first covariate's smooth part first.
    labels = model.fit().smoothing.index
    order = sorted(
        labels, key=lambda k: (":" in k, k.count("[smooth]") * (":" in k), "[linear]:" in k)
    )
    return model.fit(smoothing=dict(zip(order, case["smoothing"], strict=True)), **options)


@pytest.mark.parametrize("name", CASES)
def test_same_fit_at_their_smoothing_parameters(name):
    case, model, options = load(name)
    ratio, fit_gap, error_gap = gaps(at_their_smoothing(case, model, options), case)
    assert ratio == pytest.approx(1, abs=2e-3)
    assert fit_gap < 0.1
    assert error_gap < 0.03


@pytest.mark.parametrize("name", CASES)
def test_same_tuning_or_a_lower_score(name):
    case, model, options = load(name)
    result = model.fit(**options)
    ratio, fit_gap, _ = gaps(result, case)
    assert ratio < 1 + 2e-3
    if fit_gap >= 0.15:
        assert result.criterion < at_their_smoothing(case, model, options).criterion


GEOMETRY = json.loads((Path(__file__).parent / "gss" / "_geometry.json").read_text())


@pytest.mark.parametrize("name", GEOMETRY)
def test_projections_and_diagnostics(name):
    case, model, options = load(name)
    result, theirs = at_their_smoothing(case, model, options), GEOMETRY[name]
    for projection in theirs["projections"]:  # theirs vary with their random knots
        ours = result.project([f"s({term})" for term in projection["terms"]])
        assert min(projection["ratios"]) - 0.012 < ours.ratio < max(projection["ratios"]) + 0.012
        assert ours.check == pytest.approx(1, abs=0.01)
    table = result.diagnostics()
    np.testing.assert_allclose(table.share.dropna(), theirs["share"], atol=0.002)
    np.testing.assert_allclose(table.concurvity.dropna(), theirs["concurvity"], rtol=0.005)
    np.testing.assert_allclose(table.iloc[:, 2:].T, theirs["cosines"], rtol=0.005, atol=0.002)


if __name__ == "__main__":
    for each in CASES:
        case, model, options = load(each)
        fixed, tuned = at_their_smoothing(case, model, options), model.fit(**options)
        print(f"{each:18}", *(f"{gap:9.5f}" for gap in (*gaps(fixed, case), *gaps(tuned, case))))
