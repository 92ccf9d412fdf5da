"""Robust variances, refits, comparisons and mgcv's spellings."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import ssanova as ss
from tests.conftest import assert_same_fit, fit
from tests.families import MODELS, family_table, model

DATA = family_table().assign(site=lambda d: d.unit // 7, weight=lambda d: 1 + d.unit % 4)


def test_clusters_equal_statsmodels():
    options = {"cov_type": "cluster", "cov_kwds": {"groups": DATA.site}, "use_t": True}
    ours = fit("normal ~ lin(x) + g", DATA, clusters="site")
    theirs = smf.ols("normal ~ g + x", DATA).fit(**options)
    np.testing.assert_allclose(ours.conf_int().iloc[[0, 2, 1]], theirs.conf_int())
    assert ours.anova().pvalue["g"] == pytest.approx(theirs.pvalues["g[T.b]"])
    ours = fit("spread ~ lin(x)", DATA, "poisson", clusters=DATA.site.astype(str) + "s")
    np.testing.assert_allclose(
        ours.bse,
        smf.glm("spread ~ x", DATA, family=sm.families.Poisson()).fit(**options).bse,
        rtol=1e-5,
    )


def test_sampling_weights_equal_weighted_least_squares_with_a_sandwich():
    ours = fit("normal ~ lin(x)", DATA, sampling_weights="weight")
    theirs = smf.wls("normal ~ x", DATA, weights=DATA.weight).fit(cov_type="HC1", use_t=True)
    np.testing.assert_allclose(ours.conf_int(), theirs.conf_int())
    assert ours.nobs == len(DATA)


@pytest.mark.parametrize("name", MODELS)
def test_sampling_weights_have_no_scale_and_zeros_are_absent_rows(name):
    weights = DATA.weight * (DATA.site > 0)
    small = model(name, DATA[DATA.site > 0], sampling_weights="weight", clusters="site").fit()
    large = model(name, DATA, sampling_weights=1e4 * weights, clusters="site").fit()
    for one, other in zip(small.summary().tables[1:], large.summary().tables[1:], strict=True):
        pd.testing.assert_frame_equal(one, other, rtol=1e-4, atol=1e-7)
    plain = model(name, DATA[DATA.site > 0]).fit()
    assert (small.bse / plain.bse).between(0.6, 1.8).all()


def test_repeating_each_row_within_its_cluster_adds_no_information():
    once = fit("normal ~ lin(x)", DATA, clusters="site")
    tenfold = fit("normal ~ lin(x)", DATA, clusters="site", freq_weights=np.full(len(DATA), 10))
    np.testing.assert_allclose(once.bse, tenfold.bse, rtol=0.01)


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ s(x)", ". ~ . + s(log(z))", "y ~ s(x) + s(log(z))"),
        ("y ~ s(x) + g", "~ . - g", "y ~ s(x)"),
        ("y ~ s(x) + h", "I(2 * .) ~ g * .", "I(2 * y) ~ g * (s(x) + h)"),
        ("y ~ 0 + g", ". + lin(x)", "y ~ 0 + g + lin(x)"),
    ],
)
def test_update_the_formula(table, old, change, new):
    options = {"method": "gcv", "df_cost": 1.4, "var_weights": "z", "measure": "uniform"}
    updated, direct = fit(old, table, **options).update(change), fit(new, table, **options)
    assert_same_fit(updated, direct)
    assert updated.params.index.equals(direct.params.index)


def test_update_the_data_and_options(table):
    updated = fit("event ~ s(x)", table).update(data=table[:200], family="bernoulli", method="gacv")
    assert_same_fit(updated, fit("event ~ s(x)", table[:200], "bernoulli", method="gacv"))


def test_compare(table):
    line, curve, both = (
        fit(f"y ~ {terms}", table) for terms in ("lin(x) + g", "s(x) + g", "s(x) * g")
    )
    frame = ss.compare(line, curve, both, other=fit("y ~ s(z)", table))
    assert frame.aic.tolist()[:3] == [line.aic, curve.aic, both.aic]
    assert frame.delta_aic.idxmin() == "y ~ s(x) * g"
    assert frame.statistic.iloc[2] == both.anova().statistic["s(x):g"]
    assert frame.pvalue.iloc[1] == curve.anova().nonlinear_pvalue["s(x)"]
    assert frame.pvalue.isna().tolist() == [True, False, False, True]
    with pytest.raises(ss.SSANOVAError, match="same rows"):
        ss.compare(line, fit("y ~ s(x)", table[1:]))


def test_compare_lines_is_the_f_test(table):
    ours = ss.compare(fit("y ~ lin(x)", table), fit("y ~ lin(x) + h * lin(w)", table))
    theirs = sm.stats.anova_lm(smf.ols("y ~ x", table).fit(), smf.ols("y ~ x + h * w", table).fit())
    assert ours.pvalue.iloc[1] == pytest.approx(theirs["Pr(>F)"].iloc[1])


@pytest.mark.parametrize("name", MODELS)
def test_bootstrap_errors_are_near_the_fits_own(name):
    result = model(name, DATA, "lin(x) + lin(z)").fit()
    frame = result.bootstrap(draws=60).summary_frame()
    assert (frame.se / result.bse).dropna().between(0.65, 1.5).all()


def test_bootstrap_of_an_estimate_retunes_and_ignores_row_order(table):
    results = [fit("y ~ s(x)", data) for data in (table, table[::-1])]
    one, other = (r.bootstrap(lambda f: f.effect("x", at=[0.2, 0.8]), draws=20) for r in results)
    np.testing.assert_allclose(one.replicates, other.replicates, atol=1e-8)
    assert results[0].bootstrap(draws=20).summary_frame().se["edf of s(x)"] > 0.05


def repeated_curves(seed, effect):
    rng = np.random.default_rng(seed)
    subject, x = np.repeat(np.arange(12), 15), np.tile(np.linspace(0, 1, 15), 12)
    own = rng.normal(size=12)[subject] + rng.normal(size=12)[subject] * x
    y = (
        np.sin(4 * x)
        + effect * (subject % 2) * np.sin(6 * x)
        + 0.5 * own
        + 0.2 * rng.normal(size=180)
    )
    return pd.DataFrame(
        {"subject": subject, "x": x, "g": np.array(["a", "b"])[subject % 2], "y": y}
    )


def test_permuting_by_subject_keeps_its_level_where_rows_do_not():
    results = [fit("y ~ g * s(x)", repeated_curves(seed, 0)) for seed in range(20)]
    by_subject = np.array([r.permutation_test("g", "subject", draws=19).pvalue for r in results])
    assert np.mean([r.anova().pvalue["g"] < 0.05 for r in results]) > 0.3
    assert np.mean(by_subject <= 0.05) <= 0.15
    assert 0.35 < by_subject.mean() < 0.7


def test_permutation_test_finds_an_effect():
    data = repeated_curves(0, 1.5)
    one, other = (
        fit("y ~ g * s(x)", d).permutation_test("g", "subject", draws=39)
        for d in (data, data[::-1])
    )
    assert one.pvalue <= 0.05
    np.testing.assert_allclose(one.null, other.null, rtol=1e-6)
    with pytest.raises(ss.DataError, match="one value for each subject"):
        fit("y ~ s(x)", data).permutation_test("x", "subject")


def test_an_effect_that_takes_the_information_away_is_still_significant():
    wesdr = ss.datasets.load("wesdr")
    result = fit("I(ret * (dur < 12)) ~ s(dur)", wesdr, "bernoulli")
    assert result.anova().pvalue["s(dur)"] < 1e-20


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("g + s(x, by=g)", "g * s(x)"),
        ("s(x, bs='cr', k=6) + s(z, bs=\"tp\")", "s(x, k=6) + s(z)"),
        ("te(x, z)", "s(x) * s(z)"),
        ("ti(x) + ti(z) + ti(x, z, k=c(5, 4))", "s(x, k=5) * s(z, k=4)"),
        ("te(x, z, by=h)", "h * s(x) * s(z)"),
    ],
)
def test_mgcv_spellings(table, theirs, ours):
    one, other = fit(f"y ~ {theirs}", table), fit(f"y ~ {ours}", table)
    np.testing.assert_allclose(one.fittedvalues, other.fittedvalues, atol=1e-8)


def test_varying_coefficient(table):
    table["y"] = table.w * (1 + np.sin(5 * table.x)) + np.random.default_rng(0).normal(
        size=len(table)
    )
    result = fit("y ~ s(x, by=w)", table)
    curve = result.component("s(x, by=w)").summary_frame()
    assert np.abs(curve["mean"] - 1 - np.sin(5 * curve.x)).max() < 0.2
    np.testing.assert_allclose(
        result.predict({"x": [0.1, 0.6], "w": 0}), result.params["Intercept"]
    )
    np.testing.assert_allclose(
        fit("y ~ lin(w) + s(x, by=w)", table).fittedvalues, result.fittedvalues, atol=0.01
    )


@pytest.mark.parametrize("extra", [{}, {"correlation": ss.AR1("t", rho=0.0)}])
@pytest.mark.parametrize(
    ("small", "large"), [("x + g:x", "g * x"), ("0 + x", "x"), ("x:z", "x * z"), ("g:x", "g + g:x")]
)
def test_compare_frees_lines_that_met_at_the_origin(small, large, extra):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(2, 9, 90), "z": rng.uniform(1, 3, 90), "t": range(90)})
    data = data.assign(g=["a", "b", "c"] * 30, y=data.x * (data.t % 3) + rng.normal(size=90))
    ours = (re.sub("([xz])", r"lin(\1)", each) for each in (small, large))
    table = ss.compare(*(fit(f"y ~ {terms}", data, **extra) for terms in ours))
    theirs = anova_lm(*(ols(f"y ~ {terms}", data).fit() for terms in (small, large)))
    assert table.pvalue.iloc[1] == pytest.approx(theirs.iloc[1, -1], rel=1e-6)
    if small == "x + g:x":  # a curve cannot be moved to the origin
        pair = (fit(f"y ~ {terms}", data) for terms in ("lin(x) + g:lin(x)", "g * s(x)"))
        assert ss.compare(*pair).pvalue.isna().all()


def test_resampling_and_comparing_refuse_what_would_mislead():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=60), "z": rng.normal(size=60), "y": range(60)})
    result = fit("y ~ lin(x) + offset(z)", data)
    with pytest.raises(ss.SSANOVAError, match="other values"):
        ss.compare(result, result.update(data=data.assign(y=data.y**2)))
    with pytest.raises(ss.SSANOVAError, match="resampled"):
        result.bootstrap(lambda each: each.update().params, draws=3)
    with pytest.raises(ss.SSANOVAError, match="no fixed term"):
        result.permutation_test("z", draws=3)


def test_a_bootstrap_matches_its_statistics_by_label():
    rng = np.random.default_rng(0)
    result = fit("y ~ lin(x) + lin(z)", dict(zip("xyz", rng.normal(size=(3, 40)), strict=True)))
    plain = result.bootstrap(lambda each: each.params, draws=20).replicates
    ordered = result.bootstrap(lambda each: each.params.sort_values(), draws=20).replicates
    pd.testing.assert_frame_equal(ordered[plain.columns], plain)


def test_a_projection_keeps_only_the_named_subspaces_and_functions():
    data = family_table()
    result = fit("normal ~ s(x) + s(z) + g", data)
    line = ols("f ~ x", data.assign(f=result.fittedvalues)).fit()
    assert result.project("s(x)[linear]").ratio == pytest.approx(1 - line.rsquared)
    based = fit("kind ~ s(x)", data, ss.families.Multinomial(base="p"))
    assert based.project("q: s(x)").ratio > 0.01 > based.project("s(x)").ratio
    with pytest.raises(ss.SSANOVAError, match="every class"):
        fit("kind ~ s(x)", data, "multinomial").project("q: s(x)")
    with pytest.raises(ss.SSANOVAError, match="intercept"):
        fit("normal ~ 0 + g + s(x)", data).project("g")


def test_independent_covariates_of_classes_have_no_concurvity():
    table = fit("kind ~ s(x) + z + g", family_table(), "multinomial").diagnostics()
    assert table.concurvity[["s(x)", "z", "g"]].between(1, 1.1).all()
