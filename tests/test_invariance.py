"""Seeded property tests: what must not change a fit."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ssanova.fitting.stages import METHODS
from tests.conftest import assert_same_fit, fit, make_table

MODELS = [
    ("y ~ s(x) * s(z) + lin(w)", "gaussian"),
    ("y ~ g * s(x) + s(h)", "gaussian"),
    ("event ~ s(x) * s(z) + g", "bernoulli"),
]
every_model = pytest.mark.parametrize(("formula", "family"), MODELS)
every_seed = pytest.mark.parametrize("seed", range(3))


def assert_same_inference(one, other, rows, other_rows, factor=1):
    np.testing.assert_allclose(one.anova(), other.anova(), rtol=2e-3, atol=2e-4)
    left, right = (
        f.get_prediction(r).summary_frame() for f, r in ((one, rows), (other, other_rows))
    )
    np.testing.assert_allclose(factor * left, right, rtol=1e-4, atol=1e-4 * factor)


@every_model
@every_seed
def test_row_and_level_order(formula, family, seed):
    data = make_table(seed=seed)
    renamed = data.assign(g=data.g.map({"a": "z", "b": "m", "c": "a"}))
    shuffled = fit(formula, renamed.sample(frac=1, random_state=seed), family)
    assert_same_inference(fit(formula, data, family), shuffled, data, renamed)


@every_model
@pytest.mark.parametrize("grid", [False, True])
@pytest.mark.parametrize(("shift", "stretch"), [(1.7e9, 1e3), (0, 1e-9), (-5, 1e12)])
def test_units(formula, family, grid, shift, stretch):
    data = make_table()
    if grid:
        data = data.assign(x=data.x.rank() / 300, z=data.z.rank() / 300)
    moved = data.assign(x=shift + stretch * data.x, w=data.w / 1000, y=1e8 * data.y)
    factor = 1e8 if family == "gaussian" else 1
    assert_same_inference(
        fit(formula, data, family), fit(formula, moved, family), data, moved, factor
    )


@every_model
@pytest.mark.parametrize("method", ["reml", "gcv", "loo"])
def test_a_weighted_row_is_repeated_rows(formula, family, method):
    data = make_table(150).assign(
        count=np.random.default_rng(0).choice(3, 150, p=[0.05, 0.85, 0.1])
    )
    weighted = fit(formula, data, family, freq_weights="count", method=method)
    repeated = fit(formula, data.loc[data.index.repeat(data["count"])], family, method=method)
    rows = data[data["count"] > 0]
    assert_same_inference(weighted, repeated, rows, rows)
    assert (weighted.nobs, weighted.aic) == pytest.approx((repeated.nobs, repeated.aic))
    tables = [
        result.effect("x").summary_frame().select_dtypes(float) for result in (weighted, repeated)
    ]
    np.testing.assert_allclose(*tables, atol=1e-4)


def test_the_scale_of_variance_weights(table):
    small, large = (fit("y ~ s(x) * s(z)", table, var_weights=c * table.z) for c in (1, 1e4))
    assert_same_inference(small, large, table, table)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_ignores_row_order_and_global_state(table, method):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    plain = fit("event ~ s(x) + s(z)", table, "bernoulli", method=method)
    shuffled = fit("event ~ s(x) + s(z)", table[::-1], "bernoulli", method=method)
    np.testing.assert_allclose(plain.fittedvalues, shuffled.fittedvalues[::-1], atol=1e-5)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@every_model
@every_seed
def test_components_sum_to_the_fit_and_average_to_zero(formula, family, seed):
    data = make_table(seed=seed)
    result = fit(formula, data, family)
    parts = {t: result.component(t, at=data).summary_frame()["mean"] for t in result.edf.index}
    np.testing.assert_allclose(sum(parts.values()), result.linear_predictor, atol=1e-10)
    for term in set(parts) - {"Intercept"}:
        # An interaction averages to zero over one covariate, at any value of the other.
        rows = data.assign(x=0.3) if ":" in term else data
        assert abs(result.component(term, at=rows).summary_frame()["mean"].mean()) < 1e-10


def test_results_pickle(wesdr_fit):
    copy = pickle.loads(pickle.dumps(wesdr_fit))
    assert str(copy.summary()) == str(wesdr_fit.summary())
    effect = pickle.loads(pickle.dumps(copy.effect("dur")))
    assert effect.summary_frame().equals(wesdr_fit.effect("dur").summary_frame())


def test_fits_in_several_threads(table):
    from threadpoolctl import threadpool_info

    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: fit("y ~ s(x) * s(z)", table), range(8)))
    for result in results:
        assert_same_fit(result, results[0], tolerance=1e-10)
    assert threadpool_info() == before
