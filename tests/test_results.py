import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ssanova as ss
from tests.conftest import fit

COLUMNS = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]


def test_labels(wesdr_fit):
    assert wesdr_fit.params.index.tolist() == ["Intercept", "lin(gly)"]
    assert wesdr_fit.anova().index.tolist() == ["s(dur)", "lin(gly)", "s(bmi)", "s(dur):s(bmi)"]
    assert wesdr_fit.anova().columns.tolist() == ["edf", "statistic", "pvalue", "nonlinear_pvalue"]
    assert "s(dur)[smooth]:s(bmi)[linear]" in wesdr_fit.smoothing
    assert wesdr_fit.edf.sum() == pytest.approx(wesdr_fit.nobs - wesdr_fit.df_resid)


def test_results_are_immutable(wesdr_fit):
    with pytest.raises(AttributeError, match="immutable"):
        wesdr_fit.scale = 2
    before = str(wesdr_fit.summary()), wesdr_fit.linear_predictor.sum()
    for result in (wesdr_fit.params, wesdr_fit.anova(), wesdr_fit.linear_predictor, wesdr_fit.edf):
        result[:] = 0
    assert (str(wesdr_fit.summary()), wesdr_fit.linear_predictor.sum()) == before


def test_intervals_of_a_risk_come_from_the_link_scale(wesdr_fit):
    risk, link = (wesdr_fit.get_prediction(which=w).summary_frame(0.1) for w in ("mean", "linear"))
    assert risk.columns.tolist() == COLUMNS
    np.testing.assert_allclose(
        risk.mean_ci_upper, expit(link["mean"] + 1.644854 * link.mean_se), rtol=1e-6
    )
    np.testing.assert_allclose(risk["mean"], wesdr_fit.fittedvalues)


def test_subspaces_sum_to_their_term(wesdr_fit):
    at = {"dur": [5, 15], "bmi": [20, 25, 30]}
    whole = wesdr_fit.component("s(bmi):s(dur)", at).summary_frame()
    pieces = [
        f"s(dur)[{a}]:s(bmi)[{b}]" for a in ("linear", "smooth") for b in ("linear", "smooth")
    ]
    total = sum(wesdr_fit.component(piece, at).summary_frame()["mean"] for piece in pieces)
    assert whole.columns.tolist() == ["dur", "bmi", *COLUMNS]
    np.testing.assert_allclose(total, whole["mean"])
    with pytest.raises(ss.SSANOVAError, match=r"Did you mean 's\(dur\)'"):
        wesdr_fit.component("s(duration)")


def test_effect_holds_the_other_covariates(table):
    result = fit("y ~ g * s(x) + s(log(z)) + h", table)
    effect = result.effect("x").summary_frame()
    assert effect.g.unique().tolist() == ["a", "b", "c"]
    assert effect.z.unique() == pytest.approx(table.z.median())
    assert effect.h.unique().tolist() == table.h.mode().tolist()
    np.testing.assert_allclose(effect["mean"], result.predict(effect))
    assert result.effect("z").summary_frame().g.unique().tolist() == ["a"]
    assert (
        len(result.effect("x", at={"x": [0.1, 0.2], "g": "b", "z": [1, 2, 3]}).summary_frame()) == 6
    )
    rows = table[5:9][["x", "g", "z", "h"]]
    pd.testing.assert_series_equal(
        result.effect(at=rows).summary_frame()["mean"], result.fittedvalues[5:9], check_names=False
    )
    for call in (lambda: result.effect("xx"), lambda: result.effect("x", at={"zz": 1})):
        with pytest.raises(ss.SSANOVAError, match="Did you mean"):
            call()


def test_one_rule_for_offsets(table):
    result = fit("y ~ s(x) + offset(2 * w)", table)
    moved = fit("I(y - 2 * w) ~ s(x)", table)
    np.testing.assert_allclose(result.fittedvalues, moved.fittedvalues + 2 * table.w)
    np.testing.assert_allclose(result.predict(table), result.fittedvalues)
    everything = result.get_prediction(table, terms=["Intercept", "s(x)", "offset(2*w)"])
    np.testing.assert_allclose(everything.summary_frame(), result.get_prediction().summary_frame())
    gap = result.effect("x").summary_frame()["mean"] - moved.effect("x").summary_frame()["mean"]
    np.testing.assert_allclose(gap, 2 * table.w.median())


def test_component_of_an_expression_of_two_columns(table):
    result = fit("y ~ s(x / z)", table)
    grid = result.component("s(x/z)").summary_frame()
    assert grid["x / z"].max() == (table.x / table.z).max()
    at_rows = result.component("s(x/z)", at=table).summary_frame()["mean"]
    np.testing.assert_allclose(at_rows + result.params["Intercept"], result.fittedvalues)


def test_a_covariate_named_like_a_result(table):
    frame = fit("y ~ s(mean)", table.assign(mean=table.x)).effect("mean").summary_frame()
    assert frame.columns.tolist() == ["mean_", *COLUMNS]


def test_an_irrelevant_term_is_rejected_at_the_nominal_rate_in_any_units():
    def pvalues(seed, factor=1):
        rng = np.random.default_rng(seed)
        x, z = rng.uniform(size=(2, 200))
        y = factor * (x + 0.5 * rng.normal(size=200))
        tests = fit("y ~ s(x) + s(z)", {"x": x, "z": z, "y": y}).anova()
        return tests.pvalue["s(z)"], tests.nonlinear_pvalue["s(x)"]

    found = np.array([pvalues(seed) for seed in range(200)])
    assert np.mean(found < 0.05) == pytest.approx(0.05, abs=0.025)
    np.testing.assert_allclose([pvalues(seed, 1000) for seed in range(20)], found[:20], atol=1e-3)


def test_summary_has_its_numbers(wesdr_fit):
    summary = wesdr_fit.summary()
    facts, parameters, terms = summary.tables
    assert facts.value["Observations"] == 669
    assert parameters.coef.tolist() == wesdr_fit.params.tolist()
    assert terms.equals(wesdr_fit.anova())
    for text in (str(summary), summary._repr_html_()):
        assert f"{wesdr_fit.params['lin(gly)']:.4f}" in text
        assert "278" in text


def test_labels_stay_text_in_html(table):
    hostile = "<b>$5 & $6</b>"
    seen = []

    class Reader(HTMLParser):
        def handle_data(self, data):
            seen.append(data)

        def handle_starttag(self, tag, attributes):
            assert tag != "b"

    Reader().feed(
        fit("y ~ g", table.assign(g=table.g.replace("c", "z" + hostile))).summary().as_html()
    )
    assert hostile in "".join(seen)


def test_a_small_fit_loads_no_heavy_library():
    code = (
        "import sys, ssanova as ss\n"
        "ss.SSANOVA('ret ~ s(dur)', ss.datasets.load('wesdr'), 'bernoulli').fit().summary()\n"
        "print({'matplotlib', 'numba', 'sklearn', 'statsmodels'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
