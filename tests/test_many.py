"""Many fits at once give the table that a loop over single fits would."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import false_discovery_control

import ssanova as ss
from ssanova.many import fit as sharing
from tests.conftest import fit, make_table


def experiment(family, count=16, seed=0):
    """Return a design of 60 rows, and responses of which half have a signal."""
    rng = np.random.default_rng(seed)
    design = pd.DataFrame(
        {
            "time": rng.uniform(0, 9, 60),
            "visit": np.tile(np.arange(6), 10),
            "g": np.repeat(["a", "b"], 30),
            "subject": np.repeat(np.arange(10), 6),
            "depth": rng.gamma(8, 1 / 8, 60),
        }
    )
    waves = np.sin(np.outer(design.time, rng.uniform(0.2, 2, count)) + rng.uniform(0, 6, count))
    f = waves * (np.arange(count) % 2) + rng.normal(size=(10, count))[design.subject] / 4
    draws = {
        "gaussian": lambda: f + 0.5 * rng.normal(size=f.shape),
        "bernoulli": lambda: f + rng.logistic(size=f.shape) > 0,
        "poisson": lambda: rng.poisson(np.exp(1 + f)),
        "negative_binomial": lambda: rng.poisson(
            rng.gamma(5, np.exp(f + np.arange(count) / 3) / 5)
        ),
        "gamma": lambda: rng.gamma(5, np.exp(f)),
        "ordinal": lambda: np.digitize(f + rng.logistic(size=f.shape), [-1, 1]),
    }
    return design, pd.DataFrame(draws[family]()).add_prefix("gene ")


def count_stacked(many):
    return sum(
        each.fit is None and each.status == "converged" for each in many.fits._outcomes.values()
    )


@pytest.mark.parametrize(
    ("formula", "family", "options", "stacked"),
    [
        (". ~ s(time)", "gaussian", {}, True),
        (". ~ g * s(visit) + lin(depth)", "gaussian", {"var_weights": "depth"}, True),
        ("log(. + 9) ~ s(time) + re(subject)", "gaussian", {"df_cost": 1.4}, True),
        ("y ~ s(time) + s(visit)", "gaussian", {"smoothing": {"s(visit)": 1}, "scale": 0.3}, True),
        ("~ g + lin(time)", "gaussian", {}, True),
        (". ~ s(time) + offset(log(depth))", "negative_binomial", {}, True),
        (". ~ g * s(visit)", "poisson", {}, True),
        (". ~ s(time)", "bernoulli", {}, True),
        (". ~ s(time) + g", "gamma", {}, True),
        (". ~ s(time)", "gaussian", {"method": "gcv"}, False),
        (". ~ s(time)", "gaussian", {"clusters": "subject"}, False),
        (". ~ s(time)", "ordinal", {}, False),
    ],
)
def test_the_table_is_that_of_single_fits(formula, family, options, stacked):
    design, genes = experiment(family)
    many = ss.fit_many(formula, design, family, responses=genes, **options)
    assert count_stacked(many) >= 14 if stacked else count_stacked(many) == 0
    left = "log(y + 9)" if "log(." in formula else "y"
    formula = f"{left} ~ {formula.split('~')[1]}"
    fits = {name: fit(formula, design.assign(y=y), family, **options) for name, y in genes.items()}
    expected = pd.concat({name: each.anova() for name, each in fits.items()})
    assert list(many.table.index) == list(expected.index)
    np.testing.assert_allclose(many.table.edf, expected.edf, rtol=0.02, atol=0.02)
    for name in ("pvalue", "nonlinear_pvalue"):
        ours, theirs = (np.log(table[name] + 1e-6) for table in (many.table, expected))
        np.testing.assert_allclose(ours, theirs, rtol=0.03, atol=0.1)
    np.testing.assert_allclose(many.fits["gene 3"].fittedvalues, fits["gene 3"].fittedvalues)


def test_a_fast_oscillation_is_found_in_a_stack():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=300)
    genes = {
        f"{k} cycles": np.sin(2 * np.pi * k * x) + rng.normal(0, 0.3, 300) for k in range(2, 26, 2)
    }
    many = ss.fit_many(". ~ s(x)", {"x": x}, responses=genes)
    expected = [fit("y ~ s(x)", {"x": x, "y": y}).edf["s(x)"] for y in genes.values()]
    np.testing.assert_allclose(many.table.edf, expected, rtol=0.02)


def test_failures_are_reported_and_the_rest_go_on():
    design, genes = experiment("poisson", 200)
    genes = genes.assign(
        silent=0,
        lopsided=genes["gene 0"] * (design.g == "a"),
        spoilt=genes["gene 1"].astype(str).where(design.index > 0, "n/a"),
        gappy=genes["gene 2"].where(design.index > 4),
    )
    with pytest.warns(ss.SSANOVAWarning, match="Of 204 fits, 2 failed and 1 have") as caught:
        many = ss.fit_many(". ~ s(time) + g", design.join(genes), "poisson", responses=list(genes))
    assert len(caught) == 1
    table = many.table.xs("s(time)", level="term")
    assert list(table.status[-4:]) == ["failed", "separated", "failed", "converged"]
    assert "silent is 0 in every row" in table.message["silent"]
    assert "'n/a'" in table.message["spoilt"]
    assert list(table.nobs[["gene 0", "gappy"]]) == [60, 55]
    tested = table.dropna(subset="pvalue")
    assert len(tested) == 201
    np.testing.assert_allclose(tested.qvalue, false_discovery_control(tested.pvalue))
    assert len(many.fits) == 202
    with pytest.raises(KeyError, match="every row"):
        many.fits["silent"]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_groups(library):
    data = make_table()
    many = ss.fit_many("y ~ s(x)", library(data.to_dict("list")), by=["g", "h"])
    assert many.table.index.names == ["g", "h", "term"]
    for key, rows in data.groupby(["g", "h"]):
        expected = fit("y ~ s(x)", rows).anova()
        np.testing.assert_allclose(many.table.loc[key][expected.columns], expected)
        assert many.fits[key].nobs == len(rows)


def test_responses_within_groups_in_other_processes(monkeypatch):
    design, genes = experiment("gaussian", 3)
    arguments = {"responses": genes, "by": "g", "context": {"half": lambda x: x / 2}}
    here = ss.fit_many(". ~ s(half(time))", design, n_jobs=1, **arguments)
    monkeypatch.setattr(sharing, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(sharing, "_TASK_SECONDS", 1e-9)
    with joblib.parallel_config("loky"):
        there = ss.fit_many(". ~ s(half(time))", design, n_jobs=2, **arguments)
    pd.testing.assert_frame_equal(here.table, there.table)
    assert list(there.fits["gene 2", "b"].resid.index) == list(range(30, 60))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (". ~ s(tim)", {}, "Every fit failed.*Did you mean 'time'"),
        ("log(y) ~ s(time)", {}, "write a dot"),
        (". ~ s(time)", {"responses": None}, "responses= or by="),
        (". ~ s(time)", {"responses": ["gen"]}, "Unknown column"),
        (". ~ s(time)", {"responses": experiment("gaussian")[1].T}, "Transpose"),
        (". ~ s(time)", {"responses": experiment("gaussian")[1][::-1]}, "reindex"),
        (". ~ s(time)", {"methods": "gcv"}, "Did you mean 'method'"),
        (". ~ s(time)", {"cov_type": "robust"}, "Unknown cov_type"),
    ],
)
def test_mistakes_are_errors(formula, options, message):
    design, genes = experiment("gaussian")
    with pytest.raises(ss.SSANOVAError, match=message):
        ss.fit_many(formula, design, **{"responses": genes} | options)
