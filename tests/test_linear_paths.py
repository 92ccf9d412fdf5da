"""The lasso and its relatives, against glmnet, scikit-learn and closed forms."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import QuantileRegressor, enet_path

import ssanova as ss
from benchmarks.designs import sparse_linear
from ssanova.selection import validation

GLMNET = json.loads((Path(__file__).parent / "glmnet" / "paths.json").read_text())
SLOPES = "x1 + x2 + x3 + x4 + x5 + x6"


@pytest.mark.parametrize(
    ("name", "response", "options"),
    [
        ("lasso", "normal", {}),
        ("net", "normal", {"l1_ratio": 0.3}),
        ("ridge", "normal", {"l1_ratio": 0}),
        ("raw", "normal", {"standardize": False}),
        ("weighted", "normal", {"freq_weights": "w"}),
        ("weighted", "normal", {"var_weights": "w"}),
        ("factors", "normal", {}),
        ("logistic", "event", {"family": "bernoulli"}),
        ("logistic_net", "event", {"family": "bernoulli", "l1_ratio": 0.5}),
        ("poisson", "count", {"family": "poisson"}),
        ("multinomial", "class", {"family": "multinomial"}),
    ],
)
def test_paths_equal_glmnets(name, response, options):
    formula = f"{response} ~ {SLOPES}" + " + offset(log(exposure))" * (name == "poisson")
    weights = {"x3": 0, "x4": 2} if name == "factors" else None
    model = ss.Lasso(formula, GLMNET["data"], **options)
    fit = model.fit("bic", penalty=GLMNET[name]["lambda"], term_weights=weights)
    np.testing.assert_allclose(fit.path, GLMNET[name]["coef"], atol=2e-5, rtol=2e-5)


def standardised(data):
    x = data.drop(columns="y")
    return ((x - x.mean()) / x.std(ddof=0)).to_numpy(), x.std(ddof=0)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_a_wide_path_equals_scikit_learns(l1_ratio):
    data = sparse_linear(40, 150)[0]
    data["y"] = (data.y - data.y.mean()) / data.y.std(ddof=0)
    path, (x, spreads) = ss.Lasso("y ~ .", data, l1_ratio=l1_ratio).fit().path, standardised(data)
    theirs = enet_path(x, data.y, l1_ratio=l1_ratio, alphas=path.index, tol=1e-13, max_iter=10**6)
    np.testing.assert_allclose(path.drop(columns="Intercept") * spreads, theirs[1].T, atol=1e-4)


@pytest.mark.parametrize("size", [(200, 12), (50, 300)])
@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
@pytest.mark.parametrize("l1_ratio", [1, 0.2, 0])
def test_optimality_holds_along_the_path(size, family, l1_ratio):
    data = sparse_linear(*size, family)[0]
    fit = ss.Lasso("y ~ .", data, family, l1_ratio=l1_ratio).fit(folds=3)
    (x, spreads), y = standardised(data), data.y.to_numpy()
    ridge = (1 - l1_ratio) / (y.std() if family == "gaussian" else 1)
    for penalty, row in fit.path.iterrows():
        eta = row.Intercept + data.drop(columns="y").to_numpy() @ row[1:].to_numpy()
        residuals, beta = y - (eta if family == "gaussian" else expit(eta)), row[1:] * spreads
        slack = x.T @ residuals / len(y) - penalty * ridge * beta
        slack = np.where(
            beta, abs(slack - penalty * l1_ratio * np.sign(beta)), abs(slack) - penalty * l1_ratio
        )
        assert max(slack.max(), abs(residuals.mean())) < 1e-5 * penalty + 1e-7
    assert len(fit.path) > 10
    assert l1_ratio == 0 or (not fit.path.iloc[0, 1:].any() and fit.path.iloc[1, 1:].any())


def test_the_held_out_risk_is_that_of_leaving_out_each_row():
    data, penalties = sparse_linear(25, 10)[0], [0.5, 0.25, 0.1]

    def fit(rows, **options):
        return ss.Lasso("y ~ .", rows, standardize=False).fit(**options)

    risks = [
        [(fit(data.drop(i), penalty=p).predict(data)[i] - data.y[i]) ** 2 / 2 for p in penalties]
        for i in data.index
    ]
    found = fit(data, method="cv", penalty=penalties, folds=25)
    np.testing.assert_allclose(found.tuning.criterion, np.mean(risks, axis=0), rtol=0.01)
    np.testing.assert_allclose(found.tuning.std_err, np.std(risks, 0, ddof=1) / 5, rtol=0.02)
    assert found.penalty == penalties[np.mean(risks, axis=0).argmin()]


def test_a_noise_free_response_with_a_large_offset_is_recovered(table):
    fit = ss.Lasso("k ~ x + z + w", table.assign(k=2 * table.x + 1e9)).fit()
    np.testing.assert_allclose(fit.params[1:], [2, 0, 0], atol=1e-4)


def test_the_garrote_has_its_closed_form_on_orthogonal_columns():
    rng = np.random.default_rng(0)
    x = np.linalg.qr(np.column_stack([np.ones(60), rng.normal(size=(60, 4))]))[0][:, 1:] * 60**0.5
    data = pd.DataFrame(x, columns=list("abcd")).assign(y=x @ [2, -1, 0.3, 0] + rng.normal(size=60))
    path, least_squares = ss.Garrote("y ~ .", data).fit().path, x.T @ data.y / 60
    scales = np.maximum(1 - path.index.to_numpy()[:, None] / least_squares**2, 0)
    np.testing.assert_allclose(path[list("abcd")], scales * least_squares, atol=1e-6)


def test_the_garrote_is_optimal_on_correlated_columns():
    data = sparse_linear(80, 12)[0]
    x = (data - data.mean()).drop(columns="y").to_numpy()
    pilot = np.linalg.lstsq(x, data.y)[0]
    for penalty, row in ss.Garrote("y ~ .", data).fit().path.iterrows():
        scales = row[1:].to_numpy() / pilot
        scores = pilot * (x.T @ (data.y - x @ row[1:].to_numpy())) / 80
        assert scales.min() >= 0
        assert (
            np.where(scales, abs(scores - penalty), scores - penalty).max() < 1e-4 * penalty + 1e-7
        )


@pytest.mark.parametrize("quantile", [0.5, 0.8])
@pytest.mark.parametrize("size", [(61, 10), (31, 60)])
def test_quantile_paths_equal_scikit_learns(quantile, size):
    data = sparse_linear(*size)[0]
    path, (x, spreads) = ss.Lasso("y ~ .", data, quantile=quantile).fit().path, standardised(data)
    for penalty, row in path[1::3].iterrows():
        theirs = QuantileRegressor(quantile=quantile, alpha=penalty).fit(x, data.y)
        np.testing.assert_allclose(row[1:] * spreads, theirs.coef_, atol=1e-6)
    signs = quantile - (data.y < np.quantile(data.y, quantile, method="lower"))
    signs[data.y == np.quantile(data.y, quantile, method="lower")] -= signs.sum()
    assert path.index[0] == pytest.approx(np.abs(x.T @ signs).max() / len(x), rel=1e-4)


def test_a_median_with_heavy_ties_reaches_the_least_objective():
    data = sparse_linear(150, 10)[0].round()
    path, (x, spreads) = ss.Lasso("y ~ .", data, quantile=0.5).fit().path, standardised(data)
    for penalty, row in path[::3].iterrows():
        theirs = QuantileRegressor(alpha=penalty).fit(x, data.y)
        fitted = row.Intercept + data.drop(columns="y") @ row[1:]
        ours = np.abs(data.y - fitted).mean() / 2 + penalty * np.abs(row[1:] * spreads).sum()
        least = np.abs(data.y - theirs.predict(x)).mean() / 2 + penalty * np.abs(theirs.coef_).sum()
        assert ours == pytest.approx(least, rel=1e-7)
    assert path.iloc[-1, 1:].any()


@pytest.mark.parametrize("quantile", [0.5, 0.9])
def test_a_smooth_quantile_follows_the_truth_through_wild_noise(quantile):
    rng = np.random.default_rng(1)
    x, z = rng.uniform(size=(2, 600))
    data = {"x": x, "z": z, "y": np.sin(9 * x) + 0.1 * rng.standard_cauchy(600)}
    fit = ss.Lasso("y ~ s(x) + s(z)", data, quantile=quantile).fit(folds=5)
    truth = np.sin(9 * x) + 0.1 * np.tan(np.pi * (quantile - 0.5))
    assert np.abs(fit.fittedvalues - truth).mean() < (0.04 if quantile == 0.5 else 0.2)
    assert np.mean(data["y"] <= fit.fittedvalues) == pytest.approx(quantile, abs=0.03)


def test_coefficients_reproduce_predictions_and_ignore_the_order_of_levels(table):
    formula = "y ~ x * g + h + z"
    fit = ss.Lasso(formula, table).fit(penalty=0.003)
    b = fit.params
    by_hand = b.Intercept + b.x * table.x + b.z * table.z + b["h[T.right]"] * (table.h == "right")
    for level in "abc":
        by_hand += (table.g == level) * (b[f"g[{level}]"] + b[f"x:g[{level}]"] * table.x)
    np.testing.assert_allclose(fit.predict(table), by_hand)
    renamed = table.assign(g=table.g.map({"a": "z", "b": "y", "c": "x"}), h=table.h == "left")
    other = ss.Lasso(formula, renamed).fit(penalty=0.003)
    np.testing.assert_allclose(other.fittedvalues, fit.fittedvalues, atol=1e-5)


def test_a_named_reference_gives_treatment_columns(table):
    fit = ss.Lasso("y ~ C(g, ref='b') + x", table).fit(penalty=0.01)
    dummies = table.assign(a=1.0 * (table.g == "a"), c=1.0 * (table.g == "c"))
    assert list(fit.params.index) == ["Intercept", "C(g)[T.a]", "C(g)[T.c]", "x"]
    other = ss.Lasso("y ~ a + c + x", dummies).fit(penalty=0.01)
    np.testing.assert_allclose(fit.params, other.params, atol=1e-6)


@pytest.mark.parametrize("kind", [ss.Lasso, ss.Garrote])
def test_bundled_lines_are_like_any_others(kind, table):
    rng = np.random.default_rng(0)
    data = table.join(pd.DataFrame(rng.normal(size=(300, 8)), columns=[*"abcdefi", "F1 (Hz)"]))
    data["y"] += data.b - data["F1 (Hz)"] + data.e
    terms = ["a", "b", "c", "g", "d", "e", "f", "`F1 (Hz)`", "i", "s(x)", "i:z"]
    wrapped = [f"lin({term})" if len(term) == 1 and term in "abcdef" else term for term in terms]
    bundled, apart = (kind(f"y ~ {' + '.join(each)}", data) for each in (terms, wrapped))
    assert len(bundled._terms) == 6 < len(apart._terms)
    one, other = bundled.fit(term_weights={"c": 0}), apart.fit(term_weights={"lin(c)": 0})
    assert {"b", "c", "e", "`F1 (Hz)`"} < set(one.selected)
    np.testing.assert_allclose(one.path, other.path, atol=1e-6)
    np.testing.assert_allclose(one.importance, other.importance, atol=1e-6)
    np.testing.assert_allclose(one.predict(data), other.predict(data), atol=1e-6)
    np.testing.assert_allclose(one.refit().params, other.refit().params, atol=1e-6)


def test_interpolated_folds_are_close_to_solved_ones(monkeypatch):
    model = ss.Lasso("y ~ .", sparse_linear(200, 20, "bernoulli")[0], "bernoulli")
    quick = model.fit().tuning
    monkeypatch.setattr(validation, "_CLOSE", 1.0)
    solved = model.fit().tuning
    assert (np.abs(quick.criterion - solved.criterion) / solved.std_err).max() < 0.1


@pytest.mark.parametrize("unit", [1e-11, 1e9, 1e17])
def test_a_median_of_raw_columns_ignores_their_common_unit(unit):
    data = sparse_linear(100, 10)[0]
    one, other = (
        ss.Lasso("y ~ .", each, quantile=0.5, standardize=False).fit()
        for each in (data, (unit * data).assign(y=data.y))
    )
    assert one.selected
    np.testing.assert_allclose(other.fittedvalues, one.fittedvalues, atol=1e-6)


def test_the_garrote_survives_classes_that_are_all_but_separated():
    data = load_breast_cancer(as_frame=True).frame
    fit = ss.Garrote("target ~ .", data, "bernoulli").fit()
    assert ((fit.fittedvalues > 0.5) != data.target).mean() < 0.04
    assert fit.tuning.criterion.iloc[0] == pytest.approx(0.66, abs=0.01)  # the classes' entropy


def test_unpenalised_products_have_the_coefficients_of_least_squares(table):
    data = table.assign(w=np.random.default_rng(0).normal(5, size=len(table)))
    fit = ss.Lasso("y ~ x * z * w", data).fit(penalty=1e-9)
    pd.testing.assert_series_equal(fit.params, fit.refit().params, rtol=1e-3)
