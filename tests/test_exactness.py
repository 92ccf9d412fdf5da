"""The fit is the exact smoothing spline, as an independent dense solution computes it."""

import numpy as np
import pandas as pd
import pytest

import ssanova as ss
from benchmarks.workloads import SCENARIOS, accuracy_scenario
from tests.conftest import WESDR_FORMULA, fit, make_table
from tests.representer import discrepancy


def assert_exact(result, data, y, **options):
    smooths = [term for term in result.edf.index if "s(" in term]
    gap, error_ratio = discrepancy(result, data, y, smooths, **options)
    assert gap < 0.1
    assert error_ratio < 0.03


@pytest.mark.parametrize("measure", ["data", "uniform"])
@pytest.mark.parametrize(
    "terms",
    [
        "s(x)",
        "s(x) + s(z) + lin(w)",
        "s(x) * s(z)",
        "g * s(x)",
        "s(g) * s(x)",
        "s(grade) * s(x)",
        "lin(w) * s(x) + h",
        "g * h * s(x)",
        "g * s(x) * s(z)",
    ],
)
def test_gaussian(terms, measure):
    data = make_table(250)
    data["grade"] = pd.qcut(data.z, 5, labels=list("vwxyz"))
    result = fit(f"y ~ {terms}", data, measure=measure, cov_type="conditional")
    assert_exact(result, data, data.y)


@pytest.mark.parametrize("measure", ["data", "uniform"])
def test_wesdr(measure):
    data = ss.datasets.load("wesdr")
    result = fit(WESDR_FORMULA, data, "bernoulli", measure=measure, cov_type="conditional")
    assert_exact(result, data, data.ret)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios(name):
    formula, family, data = accuracy_scenario(name, seed=1000)
    assert_exact(fit(formula, data, family, cov_type="conditional"), data, data.y)


@pytest.mark.parametrize("smoothing", [1e-6, 1e-4, 1e-2, 1.0])
def test_fixed_smoothing(table, smoothing):
    result = fit("y ~ s(x) * s(z)", table, smoothing=smoothing)
    assert (result.smoothing == smoothing).all()
    assert_exact(result, table, table.y)


def test_variance_weights(table):
    weights = np.random.default_rng(1).uniform(0.2, 5, len(table))
    result = fit("y ~ s(x) + s(z)", table, var_weights=weights, cov_type="conditional")
    assert_exact(result, table, table.y, weights=weights)


def test_correlated_covariates():
    rng = np.random.default_rng(5)
    a = rng.normal(size=400)
    data = pd.DataFrame({"a": a, "b": 0.9 * a + 0.44 * rng.normal(size=400)})
    data["y"] = np.sin(data.a * data.b) + 0.3 * rng.normal(size=400)
    assert_exact(fit("y ~ s(a) * s(b)", data, cov_type="conditional"), data, data.y)


@pytest.mark.parametrize("seed", range(3))
def test_a_step_leaves_few_rows_to_each_degree_of_freedom(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(size=600)})
    data["y"] = (data.x > 0.4) + 0.1 * rng.normal(size=600)
    assert_exact(fit("y ~ s(x)", data, cov_type="conditional"), data, data.y)
