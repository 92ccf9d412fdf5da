"""Without smooths, the results are those of statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from tests.conftest import fit

TERMS = [
    "lin(x)",
    "lin(x) + lin(w) + g",
    "g * h + lin(x)",
    "g * lin(w)",
    "lin(x) * lin(w) * h",
    "lin(x):lin(w)",
    "lin(x) + lin(x):lin(w)",
    "g:lin(w)",
    "g + g:lin(w)",
    "g + g:h",
    "0 + g + lin(w)",
    "lin(w) - 1",
    "C(g) + np.log(z) + I(x ** 2)",
    "1",
]


def in_patsy(text):
    return text.replace("lin(x)", "x").replace("lin(w)", "w")


def by_name(series):
    return series.rename(lambda name: ":".join(sorted(in_patsy(name).split(":")))).sort_index()


def assert_same_results(ours, theirs, scalars):
    for name in ("params", "bse", "tvalues", "pvalues"):
        left, right = by_name(getattr(ours, name)), by_name(getattr(theirs, name))
        pd.testing.assert_series_equal(left, right, rtol=1e-5, atol=1e-9)
    pd.testing.assert_frame_equal(
        by_name(ours.conf_int(0.1)), by_name(theirs.conf_int(0.1)), rtol=1e-5
    )
    for name in scalars:
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=1e-7, abs=1e-9), name


SCALARS = ("llf", "aic", "bic", "nobs", "df_resid", "df_model", "scale")


@pytest.mark.parametrize("measure", ["data", "uniform"])
@pytest.mark.parametrize("terms", TERMS)
def test_ols(table, terms, measure):
    ours = fit(f"y ~ {terms}", table, measure=measure)
    theirs = smf.ols(f"y ~ {in_patsy(terms)}", table).fit()
    assert_same_results(ours, theirs, SCALARS)
    predicted = theirs.get_prediction(table).summary_frame().iloc[:, :4]
    np.testing.assert_allclose(ours.get_prediction(table).summary_frame(), predicted, atol=1e-9)
    np.testing.assert_allclose(ours.resid, theirs.resid, atol=1e-9)


@pytest.mark.parametrize("terms", TERMS)
def test_logit(table, terms):
    ours = fit(f"event ~ {terms}", table, "bernoulli")
    theirs = smf.logit(f"event ~ {in_patsy(terms)}", table.astype({"event": int})).fit(disp=0)
    assert_same_results(ours, theirs, set(SCALARS) - {"df_model"})
    np.testing.assert_allclose(ours.fittedvalues, theirs.predict(), atol=1e-8)


def test_glm_with_offset_and_frequencies(table):
    counts = np.random.default_rng(0).integers(1, 4, len(table))
    ours = fit("event ~ lin(x) + g + offset(w / 5)", table, "bernoulli", freq_weights=counts)
    theirs = smf.glm(
        "event ~ x + g",
        table.astype({"event": int}),
        family=sm.families.Binomial(),
        offset=table.w / 5,
        freq_weights=counts,
    ).fit(tol=1e-12)
    assert_same_results(ours, theirs, ("llf", "aic", "deviance", "df_resid"))
    for name in ("resid_response", "resid_pearson", "resid_deviance", "resid_working"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    predicted = theirs.get_prediction(table, offset=table.w / 5).summary_frame()
    np.testing.assert_allclose(ours.get_prediction(table).summary_frame(), predicted, rtol=1e-5)


def test_weighted_least_squares(table):
    ours = fit("y ~ lin(x) + g", table, var_weights="z")
    assert_same_results(ours, smf.wls("y ~ x + g", table, weights=table.z).fit(), SCALARS)


def test_term_tests_are_f_tests(table):
    ours = fit("y ~ lin(x) + g + h", table).anova()
    theirs = sm.stats.anova_lm(smf.ols("y ~ x + g + h", table).fit(), typ=2)
    np.testing.assert_allclose(ours.pvalue, theirs.loc[["x", "g", "h"], "PR(>F)"], rtol=1e-6)
    assert ours.nonlinear_pvalue.isna().all()


def test_reference_level_changes_the_table_and_not_the_fit(table):
    first, last = (fit(f"y ~ C(g, ref='{level}') * s(x)", table) for level in "ac")
    np.testing.assert_allclose(first.fittedvalues, last.fittedvalues, atol=1e-10)
    assert last.params["C(g)[T.a]"] == pytest.approx(-first.params["C(g)[T.c]"])


def test_contrast_of_an_interacting_factor_is_averaged_over_the_data(table):
    result = fit("y ~ g * s(x)", table)
    gap = result.predict(table.assign(g="b")) - result.predict(table.assign(g="a"))
    assert result.params["g[T.b]"] == pytest.approx(gap.mean())
    assert "averages over the data" in " ".join(result.summary().notes)


def test_cells_of_several_factors(table):
    table = table[(table.g != "c") | (table.h != "left")]
    result = fit("y ~ C(g, h)", table)
    np.testing.assert_allclose(result.fittedvalues, table.groupby(["g", "h"]).y.transform("mean"))
    assert len(result.params) == len(result.effect("g", "h").summary_frame()) == 5


def test_matrix_transform(table):
    ours, theirs = fit("y ~ poly(x, 3)", table), smf.ols("y ~ x + I(x**2) + I(x**3)", table).fit()
    np.testing.assert_allclose(ours.predict(table[:7]), theirs.fittedvalues[:7])
