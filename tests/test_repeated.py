"""Random effects with many levels, and autocorrelated errors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import ssanova as ss
from ssanova.design import nesting
from ssanova.fitting.layout import LevelLayout
from tests.conftest import assert_same_fit, fit, peer_figures
from tests.families import MODELS, family_table, model


def tokens(count=24, length=8, seed=0):
    """Curves of unequal length, nested in speakers of unequal size and crossed with words."""
    rng = np.random.default_rng(seed)
    token = np.arange(count).repeat(length)
    speaker = np.sort(rng.integers(max(count // 4, 2), size=count))[token]
    data = pd.DataFrame({"token": token, "speaker": speaker, "word": token % 5})
    data = data.assign(t=np.tile(np.arange(length), count), g=np.where(speaker % 2, "b", "a"))
    u, own = data.t / (length - 1), rng.normal(size=(4, count))
    curve = own[0, token] + own[1, token] * u + 0.7 * own[2, token] * np.sin(5 * u)
    data["y"] = np.sin(3 * u) + own[3, speaker] + curve + 0.3 * rng.normal(size=len(data))
    return data.assign(x=rng.uniform(size=len(data)))[rng.random(len(data)) > 0.1]


def both_ways(monkeypatch, make):
    results = []
    for threshold in (1, np.inf):
        monkeypatch.setattr(nesting, "_FEWEST_COLUMNS", threshold)
        results.append(make())
    assert [isinstance(r._posterior.layout, LevelLayout) for r in results] == [True, False]
    return results


def assert_tables_close(one, other, tolerance=2e-3):
    one, other = (each.select_dtypes(float).sort_index().to_numpy() for each in (one, other))
    np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("g * s(t) + re(token):s(t)", {}),
        ("s(t) + re(speaker/token) + re(speaker):lin(t)", {}),
        ("s(t) + s(t):re(speaker) + re(token) + re(word)", {}),
        ("s(t) + re(token):s(t)", {"method": "gcv"}),
        ("s(t) + re(token)", {"method": "loo"}),
        ("s(t) + lin(x) + re(token)", {"clusters": "speaker"}),
        ("s(t) + re(token)", {"correlation": ss.AR1("t", "token")}),
        ("s(t) + lin(I(t + x / 1e5)) + re(token)", {}),
    ],
)
def test_elimination_equals_dense_algebra(monkeypatch, terms, options):
    data = tokens()
    formula = f"y ~ {terms}"
    ours, dense = both_ways(
        monkeypatch, lambda: fit(formula, data, cov_type="conditional", **options)
    )
    assert ours.criterion == pytest.approx(dense.criterion, abs=2e-3)
    assert_tables_close(ours.variance_components(), dense.variance_components(), 0.02)
    assert_tables_close(ours.diagnostics(), dense.diagnostics(), 0.02)
    np.testing.assert_allclose(ours.project("s(t)"), dense.project("s(t)"), atol=0.01)
    tests = (r.anova().statistic.filter(regex="^[^r]*$") for r in (ours, dense))
    np.testing.assert_allclose(*tests, rtol=0.2, atol=0.1)  # each retunes by its own search
    estimates = [
        lambda r: r.effect("t"),
        lambda r: r.get_prediction(data.assign(token=data.token + 3), random=False),
    ]
    if "clusters" not in options:
        estimates += [
            lambda r: r.get_prediction(),
            lambda r: r.contrast(data[:30], data[5:35]),
            lambda r: r.derivative("t", at=data[:20]),
        ]
    for estimate in estimates:
        assert_tables_close(*(estimate(r).summary_frame() for r in (ours, dense)), 5e-3)


def test_levels_have_independent_draws_and_the_same_prior(monkeypatch):
    data = tokens()
    results = both_ways(
        monkeypatch, lambda: fit("y ~ re(token):s(t)", data, cov_type="conditional")
    )
    for source in (results, [each.prior for each in results]):
        ours, dense = (np.corrcoef(r.get_prediction(data[:30]).draws(20_000)) for r in source)
        np.testing.assert_allclose(ours, dense, atol=0.05)
    bands = (r.get_prediction(data[:30]).summary_frame(simultaneous=True) for r in results)
    assert_tables_close(*bands, 0.02)


@pytest.mark.parametrize("name", MODELS)
def test_every_family_eliminates_levels(monkeypatch, name):
    data = family_table(240).assign(id=lambda d: d.unit // 5)
    data["x"] += np.random.default_rng(0).normal(0, 0.25, 30)[data.id]  # a hidden group effect
    terms = "s(x, k=5) + re(id) + re(id):lin(z)"
    ours, dense = both_ways(
        monkeypatch, lambda: model(name, data, terms).fit(cov_type="conditional")
    )
    assert ours.converged
    assert_tables_close(*(r.get_prediction().summary_frame() for r in (ours, dense)), 0.01)
    assert "std dev" in str(ours.summary())


def test_many_intercepts_and_slopes_equal_a_mixed_model():
    data = tokens(200, 5).assign(c=lambda d: d.t - d.t.mean())
    result = fit("y ~ lin(c) + re(token) + re(token):lin(c)", data, cov_type="conditional")
    peer = smf.mixedlm("y ~ c", data, groups="token", re_formula="1", vc_formula={"c": "0 + c"})
    peer = peer.fit(method="powell", ftol=1e-12)
    np.testing.assert_allclose(result.params, peer.fe_params, atol=1e-4)
    np.testing.assert_allclose(result.bse, peer.bse_fe, rtol=3e-3)
    expected = [peer.cov_re.iloc[0, 0], peer.vcomp[0], peer.scale]
    np.testing.assert_allclose(result.variance_components().variance, expected, rtol=5e-3)
    assert result.anova().pvalue["re(token)"] < 1e-10


def test_binary_clusters_equal_mgcv():
    case = peer_figures("clusters")
    result = fit("y ~ lin(x) + re(id)", case["data"], "bernoulli", cov_type="conditional")
    np.testing.assert_allclose(result.params, case["coef"], atol=1e-3)
    np.testing.assert_allclose(result.bse, case["se"], rtol=1e-3)
    np.testing.assert_allclose(result.fittedvalues, case["fit"], atol=1e-3)
    spread = result.variance_components().iloc[0, 1:]
    assert spread.std_dev == pytest.approx(case["sd"][0], rel=2e-3)
    np.testing.assert_allclose(spread, case["sd"], rtol=0.05)


def test_holding_well_known_variances_barely_changes_a_test(monkeypatch):
    data = tokens(120, 5).assign(y=lambda d: d.y + 0.3 * np.sin(7 * d.x))
    results = both_ways(monkeypatch, lambda: fit("y ~ s(x) + re(token)", data))
    held, retuned = (result.anova().statistic["s(x)"] for result in results)
    assert held == pytest.approx(retuned, rel=0.03)


def test_thousands_of_curves(tmp_path):
    data = tokens(2000)
    result = fit("y ~ s(t) + re(token):s(t)", data)
    assert result.scale == pytest.approx(0.09, rel=0.1)
    result.save(tmp_path / "model")
    loaded, new = ss.load(tmp_path / "model"), {"t": 3, "token": [7, 99_999]}
    table = loaded.get_prediction(new).summary_frame()
    assert table["mean"].tolist() == pytest.approx(
        [*result.predict(new)[:1], *result.predict({"t": 3})]
    )
    assert "30 of 2,000 levels" in loaded.plot().axes[1].get_ylabel().replace("\n", " ")
    with pytest.raises(ss.SSANOVAError, match="fewer levels"):
        result.get_prediction().draws()


def test_a_plot_of_some_levels_labels_only_those():
    result = fit("y ~ s(t) + re(token)", tokens(100))
    assert len(result.plot().axes[1].get_xticks()) == 30


def test_few_subjects_widen_only_comparisons_between_them():
    data, formula = tokens(8, 30), "y ~ g + lin(x) + re(token)"
    ratio = fit(formula, data).bse / fit(formula, data, cov_type="conditional").bse
    assert ratio["g[T.b]"] == pytest.approx(2.447 / 1.96, rel=0.02)  # t on 6 df
    assert ratio["lin(x)"] == pytest.approx(1, abs=0.01)


WAVES = "follicles ~ sin(2 * pi * Time) + cos(2 * pi * Time)"


@pytest.mark.parametrize(("name", "extra"), [("gls", ""), ("lme", " + re(Mare)")])
def test_autocorrelation_equals_nlme(name, extra):
    case = peer_figures("mares")
    data, peer = pd.DataFrame(case["data"]).sample(frac=1, random_state=0), case[name]
    result = fit(WAVES + extra, data, correlation=ss.AR1("day", "Mare"), cov_type="conditional")
    np.testing.assert_allclose(result.params[:3], peer["coef"], atol=5e-3)
    np.testing.assert_allclose(result.bse[:3], peer["se"], rtol=0.01)
    lower, upper = result.conf_int().loc["rho"]
    np.testing.assert_allclose([lower, result.params["rho"], upper], peer["rho"], atol=5e-3)
    whitened = result.resid_whitened.sort_index() / np.sqrt(result.scale)
    np.testing.assert_allclose(whitened, peer["whitened"], atol=0.02)
    if extra:
        spread = result.variance_components().loc["re(Mare)", ["ci_lower", "std_dev", "ci_upper"]]
        np.testing.assert_allclose(spread, peer["sd"], rtol=0.02)


def test_uneven_times_and_a_smooth_equal_nlme():
    case = peer_figures("mares")
    uneven = fit(WAVES, case["data"], correlation=ss.AR1("Time", "Mare"))
    np.testing.assert_allclose(uneven.params[:3], case["continuous"]["coef"], atol=5e-3)
    options = {"correlation": ss.AR1("day", "Mare"), "cov_type": "conditional"}
    smooth = fit("follicles ~ s(Time)", case["data"], **options)
    table = smooth.get_prediction().summary_frame()
    assert (abs(table["mean"] - case["gamm"]["fit"]) / table.mean_se).max() < 0.05
    assert smooth.params["rho"] == pytest.approx(case["gamm"]["rho"], abs=3e-3)


def series(rows, rho, seed=0):
    rng, errors = np.random.default_rng(seed), np.zeros(rows)
    for t, shock in enumerate(rng.normal(size=rows)):
        errors[t] = rho * errors[t - 1] + shock * np.sqrt(1 - rho**2 * (t > 0))
    x, w = rng.uniform(size=rows), rng.uniform(0.5, 2, rows)
    day = pd.date_range("2020-01-01", periods=rows)
    return pd.DataFrame({"day": day, "x": x, "w": w, "y": np.sin(6 * x) + errors / np.sqrt(w)})


def test_fixed_rho_with_weights_is_generalised_least_squares():
    from scipy.linalg import toeplitz
    from scipy.stats import multivariate_normal

    data = series(80, -0.6)
    result = fit("y ~ lin(x)", data, correlation=ss.AR1("day", rho=-0.6), var_weights="w")
    sigma = toeplitz((-0.6) ** np.arange(80)) / np.sqrt(np.outer(data.w, data.w))
    peer = smf.gls("y ~ x", data, sigma=sigma).fit()
    np.testing.assert_allclose([result.params, result.bse], [peer.params, peer.bse])
    density = multivariate_normal(peer.fittedvalues, sigma * peer.ssr / 80)
    assert result.llf == pytest.approx(density.logpdf(data.y))


@pytest.mark.parametrize(("rows", "method"), [(20_000, "reml"), (1500, "gcv")])
@pytest.mark.parametrize("rho", [-0.5, 0.9])
def test_rho_is_recovered_and_whitens(rows, method, rho):
    options = {"correlation": ss.AR1("day"), "var_weights": "w", "method": method}
    result = fit("y ~ s(x)", series(rows, rho), **options)
    assert abs(result.params["rho"] - rho) < 3 * result.bse["rho"]
    assert result.bse["rho"] == pytest.approx(np.sqrt((1 - rho**2) / rows), rel=0.15)
    first = result.autocorrelation().loc[1]
    assert (first.residuals, first.whitened) == pytest.approx((rho, 0), abs=0.07)
    assert len(result.plot_residuals().axes) == 3


def test_simulation_resampling_and_saving_keep_the_correlation(tmp_path):
    data = series(300, 0.7)
    result = fit("y ~ s(x)", data, correlation=ss.AR1("day"))
    new = result.simulate(data[::-1]).sort_index()
    for drawn in (result.simulate(), result.simulate(var_weights=2.0), new):
        assert (drawn - result.fittedvalues).autocorr() == pytest.approx(0.7, abs=0.12)
    spread = result.bootstrap(draws=20).summary_frame().se["rho"]
    assert spread == pytest.approx(result.bse["rho"], rel=0.5)
    result.save(tmp_path / "model", include_data=True)
    loaded = ss.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.resid_whitened, result.resid_whitened, atol=1e-9)
    assert_same_fit(loaded.update(), result)


def test_any_fit_shows_its_autocorrelation():
    data = series(500, 0.7).assign(half=np.arange(500) // 250)
    result = fit("y ~ s(x)", data)
    expected = pd.concat([result.resid, result.resid.groupby(data.half).shift(2)], axis=1).corr()
    found = result.autocorrelation("day", "half").loc[2]
    assert (found.residuals, found.pairs) == pytest.approx((expected.iloc[0, 1], 496), abs=2e-3)


@pytest.mark.parametrize(
    ("correlation", "options", "message"),
    [
        (ss.AR1("t", "speaker"), {}, "Two rows have speaker = 0 and t = 0"),
        (ss.AR1("g", "token"), {}, "must hold numbers"),
        (ss.AR1("tt", "token"), {}, "Did you mean 't'"),
        (ss.AR1("t", ["token", "x"]), {}, "only one row"),
        (ss.AR1("x", "token", rho=-0.5), {}, "evenly spaced"),
        (ss.AR1("t", "token"), {"family": "gamma"}, "Gaussian response"),
        (ss.AR1("t", "token"), {"freq_weights": "x"}, "only var_weights"),
        (ss.AR1("t", "token"), {"clusters": "t"}, "within one cluster"),
        ("ar1", {}, "ss.AR1"),
    ],
)
def test_refusals(correlation, options, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        fit("exp(y) ~ s(t)", tokens(), correlation=correlation, **options)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ g + re(g)", "fixed effects of g"),
        ("y ~ re(token) + re(speaker, token)", "same groups"),
        ("y ~ re(token, t)", "one row"),
        ("sin(word) ~ re(token)", "hardly varies"),
    ],
)
def test_variances_that_the_data_cannot_give(formula, message):
    with pytest.raises(ss.DataError, match=message):
        fit(formula, tokens())


@pytest.mark.parametrize("spacing", [{"freq": "MS"}, {"tz": "Europe/London"}])
def test_calendar_steps_are_equal(spacing):
    data, serial = series(120, -0.7), ss.AR1("day")
    dated = data.assign(day=pd.date_range("2020-01-01", periods=120, **spacing))
    result = fit("y ~ s(x)", dated, correlation=serial)
    assert_same_fit(result, fit("y ~ s(x)", data, correlation=serial))
    assert len(result.simulate(dated[:1])) == 1


def counted_subjects(visits, seed):
    rng, g = np.random.default_rng(seed), np.arange(100).repeat(visits)
    x = rng.normal(size=len(g))
    mean = np.exp(2 + 0.7 * rng.normal(size=100)[g])
    return pd.DataFrame({"g": g, "x": x, "y": rng.negative_binomial(2, 2 / (2 + mean))})


@pytest.mark.parametrize(("visits", "theirs"), [(2, (0.5743, 0.7945)), (4, (0.4982, 0.7582))])
def test_overdispersion_beside_random_effects_equals_mgcvs(visits, theirs):
    # From gam(y ~ x + s(g, bs="re"), family=nb(), method="REML") in mgcv 1.9-4.
    result = fit("y ~ lin(x) + re(g)", counted_subjects(visits, 0), "negative_binomial")
    ours = result.params["alpha"], result.variance_components().std_dev.iloc[0]
    assert result.converged
    np.testing.assert_allclose(ours, theirs, rtol=0.015)


@pytest.mark.parametrize("named", [True, False])
def test_intervals_cover_the_rows_of_new_subjects(named):
    old, new = (tokens(150, seed=seed).assign(speaker=0) for seed in (0, 1))
    result = fit("y ~ s(t) + re(token):s(t)", old)
    rows = new.assign(token=new.token + 1000) if named else new.drop(columns="token")
    table = result.get_prediction(rows).summary_frame(observation=True)
    assert 0.91 < new.y.between(table.obs_ci_lower, table.obs_ci_upper).mean() < 0.99
    known = result.get_prediction(old).summary_frame(observation=True)
    assert (known.obs_ci_upper - known.obs_ci_lower).max() < 3


def test_counts_of_new_subjects_are_covered_and_drawn_with_their_effects():
    result = fit("y ~ lin(x) + re(g)", counted_subjects(4, 0), "negative_binomial")
    new = pd.concat(
        counted_subjects(4, k).assign(g=lambda d, k=k: d.g + 100 * k) for k in (1, 2, 3)
    )
    table = result.get_prediction(new).summary_frame(observation=True)
    assert 0.95 < ((new.y >= table.obs_ci_lower) & (new.y <= table.obs_ci_upper)).mean() < 0.995
    again = result.update(data=new.assign(y=result.simulate(new).to_numpy()))
    spreads = [each.variance_components().std_dev.iloc[0] for each in (result, again)]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.15)


@pytest.mark.parametrize("named", [True, False])
def test_draws_for_new_subjects_do_not_depend_on_row_order(named):
    result = fit("y ~ s(t) + re(token):s(t)", old := tokens(30))
    new = old.assign(token=old.token + 1000) if named else pd.DataFrame({"t": np.arange(40) / 8})
    shuffled = result.simulate(new.sample(frac=1, random_state=0))
    np.testing.assert_allclose(shuffled.sort_index(), result.simulate(new), atol=1e-9)


def test_a_random_slope_alone_widens_a_new_subjects_interval_along_its_covariate():
    result = fit("y ~ re(token) + re(token):lin(t)", tokens(60))
    table = result.get_prediction({"t": [3.5, 30]}).summary_frame(observation=True)
    widths = table.obs_ci_upper - table.obs_ci_lower
    assert widths[1] > 2 * widths[0]


def test_aic_charges_for_an_estimated_autocorrelation():
    free = fit("y ~ lin(t)", data := tokens(), correlation=ss.AR1("t", "token"))
    fixed = fit("y ~ lin(t)", data, correlation=ss.AR1("t", "token", free.params["rho"]))
    assert free.aic == pytest.approx(fixed.aic + 2)


def test_plotted_residuals_of_two_visits_are_standard():
    rng, g = np.random.default_rng(0), np.arange(300).repeat(2)
    result = fit("y ~ re(g)", {"g": g, "y": 2 * rng.normal(size=300)[g] + rng.normal(size=600)})
    assert result.plot_residuals().axes[1].lines[0].get_ydata().std() == pytest.approx(1, abs=0.03)
