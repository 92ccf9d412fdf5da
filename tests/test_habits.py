"""What people type out of habit: each is done as they mean it, or answered with the remedy."""

import numpy as np
import pandas as pd
import pytest

import ssanova as ss
from ssanova.sklearn import SSANOVAClassifier, SSANOVARegressor
from tests.conftest import fit, make_table

DATA = make_table().assign(
    years=np.linspace(1, 2000, 300),
    v=np.resize([50.0, 200.0], 300),
    count=np.random.default_rng(0).negative_binomial(1, 0.1, 300),
)


@pytest.mark.parametrize(
    ("formula", "options", "remedy"),
    [
        ("count ~ s(x)", {"family": "quasipoisson"}, "negative_binomial"),
        ("count ~ s(x) + offset(years)", {"family": "poisson"}, r"offset\(log\(years\)\)"),
        ("count ~ s(x)", {"offset": "years"}, "to the formula"),
        ("y ~ s(x) + factor(g)", {}, r"C\(x\)"),
        ("count + 1 ~ s(x)", {}, r"I\(count \+ 1\)"),
        ("y ~ s(x) + lin(z) - z", {}, "z is subtracted, but never added"),
        ("y ~ s(x) + s(years) - s(yaers)", {}, r"Did you mean 's\(years\)'"),
        ("y ~ s(.) - yaers", {}, "Did you mean 'years'"),
    ],
)
def test_the_message_gives_the_remedy(formula, options, remedy):
    with pytest.raises(ss.SSANOVAError, match=remedy):
        fit(formula, DATA, **options)


def test_new_rows_take_their_weights_from_the_same_column(tmp_path):
    result = fit("y ~ s(x)", DATA, var_weights="v")
    expected = result.get_prediction().summary_frame(observation=True)
    result.save(tmp_path / "fit")
    for each in (result, ss.load(tmp_path / "fit")):
        found = each.get_prediction(DATA).summary_frame(observation=True)
        np.testing.assert_allclose(found, expected)
        with pytest.raises(ss.SSANOVAError, match="var_weights="):
            each.simulate(DATA[["x"]])


def test_an_average_does_not_depend_on_how_trials_are_grouped():
    rows = DATA.assign(band=pd.cut(DATA.x**3, 4, labels=False))
    cells = rows.groupby(["g", "band"]).event.agg(["sum", "size"]).reset_index()
    one = fit("event ~ g + C(band)", rows, "bernoulli")
    other = fit("cbind(sum, I(size - sum)) ~ g + C(band)", cells, "binomial")
    tables = (each.effect("g", others="average").summary_frame() for each in (one, other))
    pd.testing.assert_frame_equal(*tables, rtol=1e-5)


def test_a_contrast_is_exponentiated_on_request():
    result = fit("event ~ s(x)", DATA, "bernoulli")
    gap, ratio = result.contrast({"x": [0.6]}, {"x": [0.3]}), result.ratio("x", 0.3, [0.6])
    shown = ss.table(gap, exponentiate=True).tables[0]
    columns = ["mean", "mean_ci_lower", "mean_ci_upper"]
    np.testing.assert_allclose(shown[columns], ratio.summary_frame()[columns])
    with pytest.raises(ss.SSANOVAError, match="not a logarithm"):
        ss.table(ratio, exponentiate=True)


def test_overdispersion_is_pointed_out():
    counts = DATA.assign(plain=np.random.default_rng(0).poisson(9, 300))
    over, plain = (fit(f"{y} ~ s(x)", counts, "poisson").summary() for y in ("count", "plain"))
    assert "negative_binomial" in over.notes[0]
    assert not plain.notes


def test_two_clusters_give_no_test_of_a_smooth():
    result = fit("y ~ s(x)", DATA, clusters=DATA.x > 0.5)
    assert result.anova().pvalue.isna().all()
    assert "So few clusters" in str(result.summary())


def test_fits_of_one_formula_are_told_apart_and_other_responses_refused():
    fits = [fit("count ~ s(x)", DATA, family) for family in ("poisson", "negative_binomial")]
    assert ss.compare(*fits).index[1].endswith("negative_binomial")
    with pytest.raises(ss.SSANOVAError, match="same response"):
        ss.compare(fits[0], fit("log1p(count) ~ s(x)", DATA))


def test_dates_may_be_given_as_iso_text():
    result = fit("y ~ s(day)", DATA.assign(day=pd.date_range("2020-01-01", periods=300)))
    typed = result.predict({"day": ["2020-06-01"]})
    assert typed.equals(result.predict({"day": pd.to_datetime(["2020-06-01"])}))
    with pytest.raises(ss.DataError, match="as text"):
        result.predict({"day": ["06/01/2020"]})


def test_labels_that_begin_with_numbers_are_in_their_order():
    doses = ["0-39g/day", "40-79", "80-119", "120+"]
    result = fit("y ~ dose", DATA.assign(dose=np.resize(doses, 300)))
    assert result.effect("dose").grid.dose.tolist() == doses


def test_fractional_sample_weights_have_no_scale():
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 300)
    one, other = (
        SSANOVAClassifier("s(x)").fit(DATA[["x"]], DATA.event, k * weights) for k in (1e-3, 100)
    )
    np.testing.assert_allclose(one.results_.edf, other.results_.edf, rtol=1e-5)


def test_a_wrapper_refuses_to_transform_its_response():
    with pytest.raises(ss.FormulaError, match="cannot transform"):
        SSANOVARegressor("log(years) ~ s(x)").fit(DATA[["x"]], DATA.years)


def test_an_identifier_among_the_columns_is_named():
    with pytest.raises(ss.DataError, match=r"y ~ \. - id"):
        ss.Lasso("y ~ .", DATA[["x", "y"]].assign(id=[f"p{k}" for k in range(300)]))


def test_counts_are_not_drawn_under_variance_weights():
    result = fit("count ~ s(x)", DATA, "poisson", var_weights="v")
    for call in (result.simulate, result.bootstrap):
        with pytest.raises(ss.SSANOVAError, match="cannot follow var_weights"):
            call()


def test_an_array_of_weights_does_not_follow_its_model_to_other_rows():
    result, other = fit("y ~ s(x)", DATA, var_weights=DATA.v.to_numpy()), DATA.sort_values("x")
    with pytest.raises(ss.SSANOVAError, match="Give it again"):
        result.update(data=other)
    assert result.update(data=other, var_weights="v").scale == pytest.approx(result.scale)


def test_only_nested_fits_are_tested_against_each_other():
    larger = fit("y ~ s(x, period=1) + lin(z)", DATA)
    assert np.isfinite(ss.compare(fit("y ~ s(x, period=1)", DATA), larger).pvalue.iloc[1])
    for other in (
        fit("y ~ s(x, period=2)", DATA),
        fit("y ~ s(x, period=1)", DATA, var_weights="v"),
    ):
        assert ss.compare(other, larger).pvalue.isna().all()


def test_survey_weights_given_as_counts_are_pointed_out():
    with pytest.warns(ss.ConvergenceWarning, match="sampling_weights"):
        fit("y ~ s(x)", DATA[:120], freq_weights=np.full(120, 20))
