"""Contrasts, differences, ratios, derivatives, bands and draws."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import logit

import ssanova as ss
from tests.conftest import fit, make_table
from tests.families import MODELS, family_table, model

DATA = family_table()


def means(estimate):
    return estimate.summary_frame()["mean"].to_numpy()


@pytest.mark.parametrize("name", MODELS)
def test_every_family_has_every_functional(name):
    result = model(name, DATA, "g * s(x) + lin(z)").fit()
    rows = pd.DataFrame({"x": [0.2, 0.7], "z": 0.5})
    gap = result.difference("g", ("b", "a"), "x", at=rows, scale="response")
    sides = [means(result.effect(at=rows.assign(g=level))) for level in "ba"]
    np.testing.assert_allclose(means(gap), sides[0] - sides[1], atol=1e-12)
    on_link = result.contrast(rows.assign(g="b"), rows.assign(g="a"))
    np.testing.assert_allclose(means(on_link), means(result.difference("g", at=rows)))
    if name != "gaussian":
        np.testing.assert_allclose(
            means(result.ratio("g", "a", rows.assign(g="b"))), np.exp(means(on_link))
        )
    slope = result.derivative("x", at=rows.assign(g="a"))
    up, down = (
        means(result.effect(at=rows.assign(g="a", x=rows.x + h), which="linear"))
        for h in (1e-6, -1e-6)
    )
    np.testing.assert_allclose(means(slope), (up - down) / 2e-6, atol=1e-6)
    averaged = result.effect("g", others="average")
    trials = result.model._problem.precision
    by_hand = [trials @ result.predict(DATA.assign(g=g)).to_numpy() / trials.sum() for g in "ab"]
    np.testing.assert_allclose(means(averaged), np.transpose(by_hand).ravel())
    for estimate in (result.difference("g"), slope, averaged, result.component("s(x)")):
        pointwise, joint = (estimate.summary_frame(simultaneous=s) for s in (False, True))
        assert (joint.mean_ci_upper >= pointwise.mean_ci_upper).all()
        assert estimate.plot() is not None
        np.testing.assert_allclose(
            estimate.draws(4000).std(axis=1), pointwise.mean_se, rtol=0.08, atol=1e-9
        )
    assert 0 < result.project(["s(x)", "g"])["ratio"] < 1
    assert result.project(["s(x)", "g"])["check"] == pytest.approx(1, abs=0.05)
    assert result.diagnostics().share.sum() == pytest.approx(1)


def test_a_shifted_group_is_a_flat_difference(table):
    first = table[table.g == "a"]
    data = pd.concat([first, first.assign(g="b", y=first.y + 2), table[table.g == "c"]])
    gap = fit("y ~ g * s(x) + lin(w)", data).difference("g", levels=("b", "a"), over="x")
    np.testing.assert_allclose(means(gap), 2, atol=1e-8)
    assert gap.grid.columns.tolist() == ["x"]
    assert gap.regions.to_numpy() == pytest.approx(
        np.array([[first.x.min(), first.x.max(), 1, 2 * np.ptp(first.x)]])
    )


@pytest.mark.parametrize(
    ("gap", "signs"),
    [
        (lambda x: 0 * x, []),
        (lambda x: np.exp(-(((x - 0.5) / 0.15) ** 2)), [1]),
        (lambda x: np.sin(4 * np.pi * x), [1, -1, 1, -1]),
        (lambda x: -4 * np.maximum(x - 0.6, 0), [-1]),
    ],
)
def test_regions(gap, signs):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(size=200), 0.3 * rng.normal(size=200)
    data = {
        "x": np.tile(x, 2),
        "g": np.repeat(["a", "b"], 200),
        "y": np.append(x + noise, x + noise + gap(x)),
    }
    estimate = fit("y ~ g * s(x)", data).difference("g")
    regions = estimate.regions
    assert regions.columns.tolist() == ["start", "end", "sign", "area"]
    assert regions.sign.tolist() == signs
    result = fit("y ~ g * s(x)", data)
    for start, end, sign, area in regions.to_numpy():
        grid = np.linspace(start, end, 200)
        table = result.difference("g", at={"x": grid}).summary_frame()
        assert area == pytest.approx(np.trapezoid(table["mean"], grid), rel=1e-3)
        margin = (table.mean_ci_lower if sign > 0 else -table.mean_ci_upper).to_numpy()
        assert margin[1:-1].min() > 0
        assert end == x.max() or abs(margin[-1]) < 1e-3


def test_difference_of_cells_on_their_common_range(table):
    table = table[(table.h == "left") | (table.x > 0.4)]
    result = fit("y ~ g * h * s(x)", table)
    cells = {"g": "a", "h": "left"}, {"g": "b", "h": "right"}
    frame = result.difference(levels=cells).summary_frame()
    assert frame.x.min() == table.query("g == 'b' and h == 'right'").x.min()
    a, b = (result.predict(frame[["x"]].assign(**cell)) for cell in cells)
    np.testing.assert_allclose(frame["mean"], a - b)
    assert result.difference("g", ("a", "b")).regions.columns[0] == "h"
    with pytest.raises(ss.SSANOVAError, match="Name the two levels"):
        result.difference("g")


def test_regions_in_dates(table):
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * table.x, "D")
    by_date, by_number = (
        fit(f"y ~ g * s({v})", table).difference("g", ("a", "b")).regions for v in ("day", "x")
    )
    np.testing.assert_allclose(
        (by_date.start - pd.Timestamp("2020-01-01")) / pd.Timedelta("100D"),
        by_number.start,
        atol=1e-6,
    )


def test_odds_ratio_of_a_line_is_the_logistic_one():
    result = fit("left ~ lin(z) + lin(x)", DATA, "bernoulli")
    theirs = smf.logit("left ~ z + x", DATA).fit(disp=0)
    frame = result.ratio("z", reference=-1, at=[-1, 1]).summary_frame()
    assert frame.columns[0] == "z"
    assert "x" not in frame
    assert frame.iloc[0, 1:].tolist() == [1, 0, 1, 1]
    np.testing.assert_allclose(
        frame.iloc[1, -2:], np.exp(2 * theirs.conf_int().loc["z"]), rtol=1e-6
    )
    assert result.ratio("z").plot().get_yscale() == "log"
    with pytest.raises(ss.SSANOVAError, match="log or logit link"):
        fit("normal ~ s(x)", DATA).ratio("x")


def test_marginal_and_conditional_odds_ratios_of_two_eyes():
    eyes = ss.datasets.load("wesdr1").assign(
        right=lambda d: d.ret1 > 10, left=lambda d: d.ret2 > 10
    )
    result = fit("right + left ~ s(age) + s(dur) + s(gly)", eyes, "bivariate_bernoulli")
    marginal, conditional = (
        result.ratio("dur", 5, [15], which=which) for which in (None, "conditional")
    )
    risks = means(result.effect(at={"dur": [15, 5]}))
    assert means(marginal)[0] == pytest.approx(np.exp(logit(risks[0]) - logit(risks[1])))
    # Eyes taken one by one estimate the same marginal ratio, with no model of their association.
    single = eyes.melt(["age", "dur", "gly"], ["right", "left"], value_name="event")
    alone = fit("event ~ s(age) + s(dur) + s(gly)", single, "bernoulli").ratio("dur", 5, [15])
    assert means(marginal) == pytest.approx(means(alone)[0], rel=0.05)
    assert means(conditional)[0] < means(marginal)[0] / 2
    assert "age" in marginal.grid
    assert "age" not in conditional.grid


def test_contrast_uses_the_joint_covariance():
    ours = (
        fit("normal ~ lin(x) * lin(z)", DATA)
        .contrast({"x": [0.9, 0.5, None]}, {"x": 0.1})
        .summary_frame()
    )
    theirs = smf.ols("normal ~ x * z", DATA).fit().t_test([0, 0.8, 0, 0.8 * DATA.z.median()])
    assert ours.columns[:3].tolist() == ["x_a", "x_b", "z"]
    np.testing.assert_allclose(ours.iloc[0, -2:], theirs.conf_int()[0])
    assert np.isnan(ours["mean"][2])


@pytest.mark.parametrize(
    "terms",
    ["s(x) * s(z)", "s(log(z)) * lin(z + x) + offset(z^2)", "poly(z, 3) * lin(x)", "s(x, by=z)"],
)
@pytest.mark.parametrize("order", [1, 2])
def test_derivatives(table, terms, order):
    result, z, h = fit(f"y ~ {terms}", table), np.array([0.9, 2.2, 5.1]), 1e-4
    shifted = [{"z": z + k * h, "x": 0.3} for k in (-1, 0, 1)]
    low, centre, high = (result.predict(rows).to_numpy() for rows in shifted)
    ours = result.derivative("z", order, shifted[1]).summary_frame()
    expected = (high - low) / (2 * h) if order == 1 else (high - 2 * centre + low) / h**2
    np.testing.assert_allclose(ours["mean"], expected, atol=1e-5)
    if order == 1:
        errors = result.contrast(shifted[2], shifted[0]).summary_frame().mean_se / (2 * h)
        np.testing.assert_allclose(ours.mean_se, errors, rtol=1e-5)


def test_simultaneous_band_of_a_line_is_working_hotelling():
    estimate = fit("normal ~ lin(z)", DATA[:30]).effect(
        "z", at={"z": np.tan(np.linspace(-1.56, 1.56, 200))}
    )
    frame = estimate.summary_frame(simultaneous=True)
    multiple = (frame.mean_ci_upper - frame["mean"]) / frame.mean_se
    np.testing.assert_allclose(multiple, np.sqrt(2 * stats.f.ppf(0.95, 2, 28)), rtol=0.02)


def test_averaged_effect_has_the_delta_method_error():
    ours = (
        fit("left ~ lin(x) + lin(z) + g", DATA, "bernoulli")
        .effect("g", others="average")
        .summary_frame()
    )
    theirs = smf.glm("left ~ x + z + g", DATA, family=sm.families.Binomial()).fit(tol=1e-12)
    rows = theirs.model.exog * [1, 0, 1, 1]
    risk = theirs.family.fitted(rows @ theirs.params)
    gradient = (risk * (1 - risk)) @ rows / len(rows)
    assert ours.mean_se[0] == pytest.approx(np.sqrt(gradient @ theirs.cov_params() @ gradient))


def test_gaussian_prediction_intervals():
    ours = fit("normal ~ lin(x)", DATA).get_prediction(DATA).summary_frame(observation=True)
    np.testing.assert_allclose(
        ours, smf.ols("normal ~ x", DATA).fit().get_prediction(DATA).summary_frame()
    )


@pytest.mark.parametrize(
    "name", ["binomial", "poisson", "negative_binomial", "gamma", "inverse_gaussian"]
)
def test_other_prediction_intervals_are_quantiles_of_simulated_responses(name):
    result, row = model(name, family_table(20_000), "lin(x)").fit(), {"x": np.full(100_000, 0.3)}
    trials = 40 if name == "binomial" else None
    drawn = result.simulate(row, var_weights=trials)
    drawn = drawn.wins / 40 if name == "binomial" else drawn
    frame = result.get_prediction({"x": [0.3]}, var_weights=trials).summary_frame(
        0.2, observation=True
    )
    np.testing.assert_allclose(
        frame.iloc[0, -2:], np.quantile(drawn, [0.1, 0.9], method="inverted_cdf"), rtol=0.02
    )


def test_errors_on_a_large_grid_are_computed_in_blocks():
    import tracemalloc

    result = fit("y ~ s(x) * s(z)", make_table())
    at = {"x": np.linspace(0.1, 0.9, 300), "z": np.linspace(1, 6, 200)}
    result.effect(at=at)
    tracemalloc.start()
    frames = [result.effect(at=at).summary_frame(), result.derivative("x", at=at).summary_frame()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [len(frame) for frame in frames] == [60_000] * 2
    assert peak < 60e6  # the whole design would take 65 MB, and its loadings as much again


@pytest.mark.parametrize(
    "at",
    [
        pd.Series({"z": 2.0, "x": 0.5}),
        {"x": np.float32(0.5), "z": 2},
        pd.DataFrame({"x": [0.5], "z": [2], "other": ["unused"]}),
    ],
)
def test_forms_of_at(table, at):
    result = fit("y ~ s(x) + lin(z)", table)
    assert means(result.effect("x", at=at)) == pytest.approx(result.predict({"x": [0.5], "z": 2}))


def test_mistakes_in_at(table):
    result = fit("y ~ s(x) + lin(z)", table)
    for at, message in (
        (pd.DataFrame({"x": [0.5], "Z": [2]}), "Did you mean 'z'"),
        ({"x": []}, "No value"),
    ):
        with pytest.raises(ss.SSANOVAError, match=message):
            result.effect("x", at=at)


def test_a_column_that_is_both_number_and_factor(table):
    result = fit(
        "y ~ s(x) + C(k) + I(x * k)", table.assign(k=table.g.map({"a": 1, "b": 2, "c": 5}))
    )
    assert result.effect("k").grid.k.tolist() == [1, 2, 5]
