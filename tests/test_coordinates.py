"""Dense blocks and compiled local coordinates give the same sums."""

import numpy as np
import pytest

import ssanova as ss
from ssanova.design import sparse
from ssanova.design.coordinates import DenseCoordinates
from ssanova.design.design import initial_design
from ssanova.fitting import passes
from ssanova.kernels import support
from tests.conftest import assert_same_fit, fit, make_table
from tests.families import family_table


@pytest.mark.parametrize(
    "terms",
    [
        "s(x) + s(z) + lin(w)",
        "s(x) * s(z) + g",
        "g * h * s(x)",
        "s(g) * s(z) * s(x)",
        "s(x, m=3) * s(z, m=3)",
        "s(x) * s(z, m=1) * s(w)",
        "g * tps(x, z)",
        "0 + g + poly(w, 6) * s(x)",
    ],
)
def test_every_operation_agrees(table, terms):
    problem = ss.SSANOVA(f"y ~ {terms}", table)._problem
    design = initial_design(problem.specifications[0].terms, len(table), 1, False, None, {})
    encoded = problem.encoded | {"x": np.linspace(-1, 2, len(table))}  # beyond the domain too
    local = sparse.SparseCoordinates(design)
    rows, twin = (local.rows(encoded, len(table)) for _ in range(2))
    matrix = DenseCoordinates(design).rows(encoded, len(table)).matrix.T
    rng = np.random.default_rng(0)
    weights, root = rng.normal(size=len(table)), rng.normal(size=(design.size, 3))

    def close(ours, expected):
        np.testing.assert_allclose(ours, expected, atol=1e-10)

    close(rows.times(local.expand(root).T), (matrix @ root).T)
    sums, half, full = np.zeros(local.size), local.empty_half(), np.zeros((local.size,) * 2)
    rows.add_sums(sums, weights)
    close(local.contract(sums), matrix.T @ weights)
    rows.add_products(half, weights, rows)
    rows.add_products(full, weights, twin)
    products = matrix.T @ (weights[:, None] * matrix)
    close(local.contract_half(half) + local.contract_half(half).T, products)
    close(local.contract(local.contract(full).T), products)
    for symmetric in (True, False):
        forms = rows.quadratic(local.expand(root) @ local.expand(root).T, rows, symmetric)
        close(forms, ((matrix @ root) ** 2).sum(axis=1))


@pytest.mark.parametrize(
    ("formula", "family", "method"),
    [
        ("y ~ g * s(x) + s(z) + lin(w)", "gaussian", "reml"),
        ("y ~ s(x) + s(z) + s(w)", "gaussian", "rangcv"),
        ("event ~ s(x) * s(z) + g", "bernoulli", "reml"),
        ("event ~ s(x) + s(z) + s(w)", "bernoulli", "gacv"),
    ],
)
def test_large_fits_agree(monkeypatch, formula, family, method):
    data = make_table(40_000)
    monkeypatch.setattr(passes, "_CACHE_BYTES", 5e6)
    compiled = fit(formula, data, family, method=method)
    (chosen,) = sparse.choose_coordinates(compiled._posterior.layout.designs, len(data)).values()
    assert isinstance(chosen, sparse.SparseCoordinates)
    predicted = compiled.get_prediction(data).summary_frame()
    monkeypatch.undo()
    monkeypatch.setattr(sparse, "_FEWEST_ROWS", np.inf)
    dense = fit(formula, data, family, method=method)
    assert_same_fit(compiled, dense)
    np.testing.assert_allclose(predicted, dense.get_prediction(data).summary_frame(), atol=1e-6)


@pytest.mark.parametrize("shape", ["even", "skewed", "outlier", "clusters", "ties"])
def test_binned_summaries_give_the_fit_of_sorted_ones(monkeypatch, shape):
    data = make_table(12_000)
    data["v"] = {
        "even": data.x,
        "skewed": np.exp(8 * data.x),
        "outlier": data.x.where(data.index > 0, 1e6),
        "clusters": data.x + 1e5 * (data.h == "left"),
        "ties": data.x.round(1),
    }[shape]
    binned = fit("y ~ s(v)", data)
    component = binned.component("s(v)", at=data).summary_frame()
    assert abs(component["mean"].mean()) < 1e-3 * component.mean_se.median()
    monkeypatch.setattr(support, "_SORTED_ROWS", np.inf)
    exact = fit("y ~ s(v)", data).get_prediction().summary_frame()
    assert (np.abs(binned.fittedvalues - exact["mean"]) / exact.mean_se).max() < 0.1


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("event", "bernoulli")])
def test_large_fits_ignore_row_order(response, family):
    data = make_table(20_000)
    plain, shuffled = (
        fit(f"{response} ~ s(x) * s(z)", d, family)
        for d in (data, data.sample(frac=1, random_state=0))
    )
    np.testing.assert_allclose(plain.fittedvalues, shuffled.fittedvalues.sort_index(), atol=1e-8)


@pytest.mark.parametrize("shift", [0.01, 1e-8])
@pytest.mark.parametrize(("response", "family"), [("normal", "gaussian"), ("kind", "multinomial")])
def test_contrasts_of_many_rows_equal_those_of_few(response, family, shift):
    result = fit(f"{response} ~ g * s(x) + s(z)", data := family_table(), family)
    a = data.sample(12_000, replace=True, random_state=0).reset_index()
    b = a.assign(x=a.x + shift * (a.index % 3))
    many, few = (
        result.contrast(a[:rows], b[:rows], scale="response").summary_frame() for rows in (None, 60)
    )
    np.testing.assert_allclose(many.mean_se[many.index < 60], few.mean_se, rtol=1e-5, atol=1e-15)
