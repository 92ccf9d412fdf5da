"""Grids, integrals and derivatives of fits that even steps would misrepresent."""

import numpy as np
import pandas as pd
import pytest

import ssanova as ss
from tests.conftest import fit


def weekly(days):
    rng, t = np.random.default_rng(0), np.arange(days)
    y = 3 * np.sin(2 * np.pi * t / 7) + t / days + 0.3 * rng.normal(size=days)
    g = np.where(t < days / 2, "early", "late")
    return pd.DataFrame({"t": t, "y": y, "g": g, "z": rng.normal(size=days)})


@pytest.mark.parametrize("others", ["typical", "average"])
def test_a_periodic_curve_is_shown_over_one_period(others):
    result = fit("y ~ s(t, period=7) + z", weekly(701))
    table = result.effect("t", others=others).summary_frame()
    assert np.ptp(table.t) == pytest.approx(7)
    assert np.ptp(table["mean"]) == pytest.approx(6, abs=0.3)


def test_one_period_stands_for_a_group_that_began_later():
    figure = fit("y ~ g * s(t, period=7)", weekly(140)).effect("t").plot().figure
    assert all(np.isfinite(line.get_ydata()).all() for line in figure.axes[0].lines)


@pytest.mark.parametrize(
    "terms",
    ["s(t, period=7) + lin(t)", "s(t % 7, period=7)", "lin(sin(0.8975979 * t)) + lin(t)"],
)
def test_every_cycle_is_shown_beside_a_trend_or_through_a_transform(terms):
    result = fit(f"y ~ {terms}", weekly(701))
    curve = result.effect("t").summary_frame()["mean"].to_numpy()
    peaks = (curve[1:-1] > curve[:-2]) & (curve[1:-1] > curve[2:]) & (curve[1:-1] > 2)
    assert peaks.sum() == 100
    with pytest.warns(ss.SSANOVAWarning, match="repeats too often"):
        result.effect("t", others="average")


def test_an_average_over_many_cycles_is_that_over_one():
    result = fit("y ~ s(t, period=7)", weekly(3501))
    ends = {"t": (0, np.array([7, 1750, 3500]))}
    averages = result.integral(ends, average=True).summary_frame()["mean"]
    np.testing.assert_allclose(averages, averages[0], atol=1e-3)


@pytest.mark.parametrize(
    "term", ["s(log1p(x))", "s(sqrt(x))", "s(x % 7, period=7)", "lin(sin(3 * x))", "bs(x, df=5)"]
)
def test_derivatives_through_a_transform_equal_differences(term):
    rng = np.random.default_rng(0)
    x = np.append(0, rng.lognormal(2, 1.5, 300))
    result = fit(f"y ~ {term}", {"x": x, "y": np.log1p(x) + np.sin(x) + rng.normal(size=301)})
    at = np.array([0.3, 5, 14.2, 200])
    left, centre, right = (result.predict({"x": at + k * 1e-3}) for k in (-1, 0, 1))
    for order, expected in enumerate([(right - left) / 2e-3, (right - 2 * centre + left) / 1e-6]):
        found = result.derivative("x", order + 1, at={"x": at}).summary_frame()["mean"]
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)
    assert result.derivative("x").summary_frame()["mean"].isna().sum() <= 2


@pytest.mark.parametrize("term", ["s(t % 7, period=7)", "lin(sin(2 * pi * t / 7))"])
def test_no_step_of_a_derivative_keeps_time_with_a_round_period(term):
    result, at = fit(f"y ~ {term}", weekly(3501), context={"pi": np.pi}), np.array([3.0, 100.5])
    expected = (result.predict({"t": at + 1e-4}) - result.predict({"t": at - 1e-4})) / 2e-4
    found = result.derivative("t", at={"t": at}).summary_frame()["mean"]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(("term", "share"), [("s(log(x))", 0.1), ("s(x)", 0.3)])
def test_a_grid_shows_the_bulk_of_a_skewed_covariate(term, share):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, 500)
    result = fit(f"y ~ {term}", {"x": x, "y": np.tanh(x) + 0.3 * rng.normal(size=500)})
    steps = result.effect("x").summary_frame().x
    assert (steps.min(), steps.max()) == pytest.approx((x.min(), x.max()))
    assert np.diff(np.sort(x).searchsorted(steps)).max() < share * len(x)
