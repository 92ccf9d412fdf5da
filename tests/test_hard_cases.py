"""Inputs that strain the numerics."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import ssanova as ss
from tests.conftest import fit
from tests.precise import precise_spline

ROWS = 400


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, ROWS))
    noise = 0.3 * rng.normal(size=ROWS)
    event = 2 * np.sin(6 * x) + rng.logistic(size=ROWS) > 0
    return pd.DataFrame(
        {"x": x, "z": z, "noise": noise, "y": np.sin(6 * x) + noise, "event": event}
    )


def with_outlier(data, value):
    return data.assign(x=np.where(data.index == 0, value, data.x))


def gap_from_precise(data):
    result = fit("y ~ s(x)", data, cov_type="conditional")
    table = result.get_prediction().summary_frame()
    exact = precise_spline(data.x, data.y, result.smoothing.iloc[0])
    return np.abs((table["mean"] - exact) / table.mean_se).max(), result


def test_skewed_covariate(data):
    x = np.random.default_rng(1).lognormal(0, 3, ROWS)
    assert gap_from_precise(data.assign(x=x, y=np.log1p(x) + data.noise))[0] < 0.1


@pytest.mark.parametrize("outlier", [1e2, 1e4, 1e6, -1e6])
def test_far_outlier_does_not_flatten_the_curve(data, outlier):
    gap, result = gap_from_precise(with_outlier(data, outlier))
    assert gap < 0.1
    np.testing.assert_allclose(
        result.fittedvalues[1:], fit("y ~ s(x)", data[1:]).fittedvalues, atol=0.01
    )


@pytest.mark.parametrize("pairs", [10, 200])
def test_values_that_nearly_coincide(data, pairs):
    x = np.concatenate([data.x[:pairs], data.x[:pairs] + 1e-12])
    assert (
        gap_from_precise(pd.DataFrame({"x": x, "y": np.sin(6 * x) + data.noise[: len(x)]}))[0] < 0.1
    )


@pytest.mark.parametrize("outlier", [1e4, 1e6])
def test_outlier_inside_an_interaction(data, outlier):
    result = fit("y ~ s(x) * s(z)", with_outlier(data, outlier))
    assert result.converged
    assert np.std((result.fittedvalues - np.sin(6 * data.x))[1:]) < 0.08
    assert np.isfinite(result.get_prediction().summary_frame()).all(axis=None)


@pytest.mark.parametrize("outlier", [1e4, 1e6])
def test_outlier_is_not_mistaken_for_separation(data, outlier):
    result = fit("event ~ s(x)", with_outlier(data, outlier), "bernoulli")
    assert result.converged
    without = fit("event ~ s(x)", data[1:], "bernoulli")
    np.testing.assert_allclose(result.fittedvalues[1:], without.fittedvalues, atol=0.03)


def test_outlier_on_the_fitted_line_leaves_the_slope(data):
    far = with_outlier(data, 1e6).assign(event=lambda d: d.event & (d.index > 0))
    expected = sm.Logit(far.event[1:], sm.add_constant(far.x[1:])).fit(disp=0).params
    np.testing.assert_allclose(fit("event ~ lin(x)", far, "bernoulli").params, expected, rtol=1e-5)


@pytest.mark.parametrize(("offset", "slope"), [(1e9, 0), (0, 1e8), (-1e9, 1e8)])
def test_huge_trend_in_the_response(data, offset, slope):
    trend = offset + slope * data.x
    plain, shifted = fit("y ~ s(x)", data), fit("y ~ s(x)", data.assign(y=data.y + trend))
    np.testing.assert_allclose(shifted.fittedvalues - trend, plain.fittedvalues, atol=1e-4)
    assert shifted.scale == pytest.approx(plain.scale, rel=1e-4)


def test_noise_free_curve(data):
    result = fit("y ~ s(x)", data.assign(y=np.sin(6 * data.x)))
    assert result.converged
    np.testing.assert_allclose(result.fittedvalues, np.sin(6 * data.x), atol=1e-4)


def test_noise_free_line(data):
    result = fit("y ~ s(x) + s(z)", data.assign(y=2 * data.x + 1))
    np.testing.assert_allclose(result.fittedvalues, 2 * data.x + 1, atol=1e-12)
    np.testing.assert_allclose(result.edf, 1, atol=1e-3)
    assert result.anova().pvalue.isna().all()
    assert "exactly" in str(result.summary())


def test_tiny_noise_at_three_values(data):
    x = np.resize([20, 50, 80], ROWS)
    y = pd.Series((x == 50) + 1e-4 * data.noise)
    np.testing.assert_allclose(
        fit("y ~ s(x)", {"x": x, "y": y}).fittedvalues, y.groupby(x).transform("mean"), atol=1e-7
    )


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4])
def test_two_events_in_a_thousand(seed):
    x = np.random.default_rng(seed).uniform(size=1000)
    result = fit("y ~ s(x)", {"x": x, "y": np.arange(1000) < 2}, "bernoulli")
    assert result.converged
    assert result.linear_predictor.abs().max() < 50
    assert result.fittedvalues.sum() == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(
    ("terms", "event", "culprit"),
    [
        ("s(x) + s(z)", "0.3 < x < 0.6", "s(x)"),
        ("s(x) + s(z)", "x > 0.5", "s(x)"),
        ("lin(x) + lin(z)", "z > 0.5", "lin(z)"),
        ("s(x) + g", "event & (g != 'a')", "g"),
    ],
)
@pytest.mark.parametrize("method", ["reml", "gacv"])
def test_separation_names_its_term(data, terms, event, culprit, method):
    data["g"] = np.resize(list("abc"), ROWS)
    with pytest.warns(ss.SeparationWarning) as caught:
        result = fit(f"y ~ {terms}", data.assign(y=data.eval(event)), "bernoulli", method=method)
    assert len(caught) == 1
    assert f"Separation by {culprit}:" in str(caught[0].message)
    assert not result.converged
    assert result.pvalues.isna().all()
    assert result.anova().pvalue.isna().all()
    assert "Separation" in str(result.summary())


@pytest.mark.parametrize("rows", [8, 12, 15])
def test_few_rows_keep_half_their_residual_df(rows):
    covered, restrained = [], 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        a, b, c = rng.uniform(size=(3, rows))
        truth = np.sin(2 * np.pi * a) + b**2
        y = truth + 0.3 * rng.normal(size=rows)
        result = fit("y ~ s(a) + s(b) + s(c)", {"a": a, "b": b, "c": c, "y": y})
        assert result.df_resid > (rows - 4) / 2 - 1e-3
        if result.df_resid < (rows - 4) / 2 + 1e-5 and not restrained:
            restrained = "data are few" in " ".join(result.summary().notes)
        table = result.get_prediction().summary_frame()
        covered.append(((table.mean_ci_lower < truth) & (truth < table.mean_ci_upper)).mean())
    assert restrained
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
def test_fast_oscillation_is_found(family):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=3000)
    truth = 2 * np.sin(50 * np.pi * x)
    y = (
        truth + 2 * rng.normal(size=3000)
        if family == "gaussian"
        else truth + rng.logistic(size=3000) > 0
    )
    result = fit("y ~ s(x)", {"x": x, "y": y}, family)
    assert np.corrcoef(result.linear_predictor, truth)[0, 1] > 0.94


def test_nearly_collinear_smooths(data):
    result = fit("y ~ s(x) + s(twin)", data.assign(twin=data.x + 1e-6 * data.z))
    assert np.std(result.fittedvalues - np.sin(6 * data.x)) < 0.07


@pytest.mark.parametrize("seed", range(4))
def test_steps_between_tight_clusters(seed):
    rng, y = np.random.default_rng(seed), np.resize([0.8, 1.2, 1.6, 2.0, 2.4], ROWS)
    x = 3 * y**2 * np.exp(0.05 * rng.normal(size=ROWS))
    result = fit("y ~ s(x, m=3) + s(g)", {"x": x, "y": y, "g": rng.choice(list("abcdef"), ROWS)})
    np.testing.assert_allclose(result.fittedvalues, y, atol=0.05)
    assert result.summary().as_text()


@pytest.mark.parametrize("family", ["gamma", "negative_binomial"])
def test_a_path_converges_on_long_tails(family):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2.5, 80)
    data = {"x": x, "y": np.ceil(x * rng.lognormal(2, 1, 80))}
    assert ss.Lasso("y ~ x", data, family).fit(penalty=0.01).converged


@pytest.mark.parametrize("rows", [4000, 12_000, 60_000])
def test_the_distance_of_an_outlier_does_not_matter(rows):
    x, noise = np.random.default_rng(0).uniform(size=(2, rows))
    data = pd.DataFrame({"x": x, "y": np.sin(6 * x) + 2 * noise})
    edf = [fit("y ~ s(x)", with_outlier(data, 10.0**power)).edf.sum() for power in range(4, 9)]
    np.testing.assert_allclose(edf, edf[0], atol=0.03)


def test_members_that_never_both_have_the_event_are_separated():
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame(
        {"z": rng.normal(size=200), "a": rng.integers(2, size=200), "u": range(200)}
    )
    rows = pairs.assign(b=rng.integers(2, size=200) * (1 - pairs.a)).melt(["u", "z"])
    with pytest.warns(ss.SeparationWarning):
        assert not fit("value ~ lin(z)", rows, ss.families.CorrelatedBernoulli(unit="u")).converged
