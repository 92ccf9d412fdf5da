"""Rows that are averages over regions, and integrals of a fit."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import simpson

import ssanova as ss
from ssanova.design.polygons import polygon_nodes, read_rings
from tests import gram
from tests.conftest import assert_same_fit, fit

SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
BINS = ss.Intervals(x=("low", "high"))


def bins(count=25, noise=0.05):
    rng = np.random.default_rng(0)
    edges = np.append(0, rng.uniform(0.5, 2, count).cumsum())
    low, high = edges[:-1] / edges[-1], edges[1:] / edges[-1]
    mean = (np.cos(9 * low) - np.cos(9 * high)) / (9 * (high - low))
    data = pd.DataFrame({"low": low, "high": high, "g": np.resize(["a", "b"], count)})
    return data.assign(y=mean + noise * rng.normal(size=count))


def triangles(side=6):
    corners = [np.array([i, j]) for i in range(side) for j in range(side)]
    halves = [SQUARE[[0, 1, 2]], SQUARE[[0, 3, 2]]]
    shapes = dict(enumerate((corner + half) / side for corner in corners for half in halves))
    middles = np.array([(s + np.roll(s, 1, axis=0)) / 2 for s in shapes.values()])
    means = (middles[..., 0] ** 2 - middles.prod(axis=2)).mean(axis=1)  # exact for a quadratic
    return ss.Polygons(("u", "v"), "tile", shapes), pd.DataFrame(
        {"tile": shapes.keys(), "y": means}
    )


def test_histospline_equals_the_averaged_kernel():
    data, steps = bins(), (np.arange(60) + 0.5) / 60
    result = fit("y ~ s(x, domain=(0, 1))", data, over=BINS, cov_type="conditional")
    points = (data.low.to_numpy()[:, None] + np.outer(data.high - data.low, steps)).ravel()
    averaging = np.kron(np.eye(25), np.full(60, 1 / 60))
    sections = gram.spline(points, 2)[-1][1] @ averaging.T / result.smoothing.iloc[0]
    lines = np.column_stack([np.ones(len(points)), points])
    free = averaging @ lines
    system = np.block([[averaging @ sections + np.eye(25), free], [free.T, np.zeros((2, 2))]])
    exact = np.hstack([sections, lines]) @ np.linalg.solve(system, np.append(data.y, [0, 0]))
    table = result.get_prediction({"x": points}).summary_frame()
    assert (abs(table["mean"] - exact) / table.mean_se).max() < 0.1
    np.testing.assert_allclose(result.predict(data), averaging @ table["mean"], atol=1e-4)
    np.testing.assert_allclose(result.predict(), result.fittedvalues)


def test_slight_smoothing_reproduces_the_averages():
    data = bins(8)
    result = fit("y ~ s(x)", data, over=BINS, smoothing=1e-12, scale=1)
    averages = result.integral(BINS, data, average=True).summary_frame()["mean"]
    np.testing.assert_allclose(averages, data.y, atol=1e-4)


def test_intervals_of_no_length_are_points():
    data = bins().assign(high=lambda d: d.low, x=lambda d: d.low)
    assert_same_fit(fit("y ~ g * s(x)", data, over=BINS), fit("y ~ g * s(x)", data), 1e-5)


def test_dates_counts_and_gaps(tmp_path):
    data, start = bins(60), pd.Timestamp("2020-01-01")
    data["y"] = np.random.default_rng(0).poisson(np.exp(3 + data.y))
    dated = data.assign(**{k: start + pd.to_timedelta(data[k] * 500, "D") for k in ("low", "high")})
    result = fit("y ~ g + s(x)", dated, "poisson", over=BINS)
    assert_same_fit(result, fit("y ~ g + s(x)", data, "poisson", over=BINS), 1e-4)
    result.save(tmp_path / "model", include_data=True)
    loaded = ss.load(tmp_path / "model")
    dated.loc[3, "high"] = pd.NaT
    np.testing.assert_allclose(loaded.predict(dated), result.fittedvalues.where(dated.index != 3))
    assert loaded.effect("x", others="average").plot().has_data()
    assert loaded.update(data=dated).nobs == 59


def test_polygon_averages_recover_the_surface():
    tiles, data = triangles()
    result = fit("y ~ tps(u, v)", data, over=tiles, smoothing=1e-6, scale=1)
    np.testing.assert_allclose(result.fittedvalues, data.y, atol=1e-4)
    assert result.predict({"u": 0.5, "v": 0.3})[0] == pytest.approx(0.1, abs=1e-3)
    np.testing.assert_allclose(
        result.integral(tiles).summary_frame()["mean"], data.y / 72, atol=1e-5
    )
    assert result.plot().axes[0].has_data()


def test_nodes_of_polygons():
    points, area = polygon_nodes([SQUARE.astype(float)], 6, "")
    squares = ((points[:, None] - points) ** 2).sum(axis=2)
    assert area == pytest.approx(1)
    assert np.mean(squares * np.log(squares + 1e-300) / 2) == pytest.approx(-0.1259186, abs=1e-3)
    holed = [(4 * SQUARE).tolist(), (SQUARE + 1).tolist()]
    shape = {
        "type": "MultiPolygon",
        "coordinates": [holed, [np.add(SQUARE[::-1], (9, 0)).tolist()]],
    }
    points, area = polygon_nodes(read_rings(shape, ""), 6, "")
    assert (area, *points.mean(axis=0)) == pytest.approx((16, 40 / 16, 31 / 16))


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("event", "bernoulli")])
def test_integral_and_its_error_equal_those_of_draws(table, response, family):
    result, x = fit(f"{response} ~ g * s(x) + lin(w)", table, family), np.linspace(0.1, 0.8, 301)
    found = result.integral({"x": (0.1, 0.8)}).summary_frame().set_index("g").loc["a"]
    curve = result.effect("x", at={"x": x, "g": "a"})
    assert found["mean"] == pytest.approx(simpson(curve.summary_frame()["mean"], x=x), rel=1e-6)
    assert found.mean_se == pytest.approx(simpson(curve.draws(4000).T, x=x).std(), rel=0.1)


def test_integrals_over_boxes_and_several_limits(table):
    result = fit("y ~ s(x) * s(z)", table)
    parts = result.integral({"x": ([0.1, 0.5], [0.5, 0.9]), "z": (1, 4)}).summary_frame()["mean"]
    box = ss.Polygons(("x", "z"), "name", {"box": np.add(SQUARE * (0.8, 3), (0.1, 1))})
    assert parts.sum() == pytest.approx(result.integral(box).summary_frame()["mean"][0], rel=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fit("y ~ s(x)", bins(), over=ss.Intervals(x=("high", "low"))), "rise"),
        (lambda: fit("y ~ s(x)", bins(), over=ss.Intervals(x=("g", "high"))), "numbers or dates"),
        (lambda: fit("y ~ s(xx)", bins(), over=BINS), "Unknown covariate 'x'"),
        (lambda: fit("y ~ s(x)", bins(), over=BINS, basis="exact"), "default basis"),
        (lambda: fit("y ~ s(u, v)", {"tile": [1, 99], "y": [0, 1]}, over=triangles()[0]), "'99'"),
        (lambda: ss.Intervals(x="low"), "two columns"),
        (lambda: ss.Polygons(("u", "v"), "tile", {1: [(0, 0), (1, 1)]}), "three or more"),
        (lambda: fit("y ~ s(low)", bins()).integral({"low": 1}), "lower and an upper"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        make()


def test_wide_intervals_follow_a_fine_curve():
    rng = np.random.default_rng(0)
    low = rng.uniform(size=80)
    high = low + np.where(np.arange(80) % 4, 0.01, 0.6)
    y = (np.cos(60 * low) - np.cos(60 * high)) / (60 * (high - low)) + 0.01 * rng.normal(size=80)
    data = {"low": low, "high": high, "y": y}
    result = fit("y ~ s(x)", data, over=BINS)
    averages = result.integral(BINS, data, average=True).summary_frame()["mean"]
    np.testing.assert_allclose(result.fittedvalues, averages, atol=1e-3)
    assert ss.compare(result.update("y ~ 1"), result).pvalue.iloc[1] < 1e-9


def test_an_averaged_effect_is_the_mean_of_the_regions_predictions():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"low": rng.uniform(size=80), "h": ["a", "b"] * 40})
    data = data.assign(high=data.low + 0.5, y=rng.poisson(np.exp(3 * data.low)))
    result = ss.SSANOVA(
        "y ~ lin(x) + h", data, "poisson", over=ss.Intervals(x=("low", "high"))
    ).fit()
    expected = [result.predict(data.assign(h=level)).mean() for level in "ab"]
    np.testing.assert_allclose(
        result.effect("h", others="average").summary_frame()["mean"], expected
    )
    assert len(result.effect("x", others="average").summary_frame()) == 40
