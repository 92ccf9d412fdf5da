"""Figures are checked by the data that they draw."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet

import ssanova as ss
from tests.conftest import fit
from tests.families import MODELS, family_table, model


def curves(ax):
    return [line for line in ax.lines if len(line.get_xdata()) > 50]


def test_every_component_has_a_panel(wesdr_fit):
    axes = wesdr_fit.plot().axes
    assert [ax.get_xlabel() for ax in axes] == ["dur", "gly", "bmi", "dur"]
    table = wesdr_fit.component("s(dur)").summary_frame()
    np.testing.assert_allclose(curves(axes[0])[0].get_xydata(), table[["dur", "mean"]])
    band, rug = axes[0].collections
    assert band.get_paths()[0].vertices[:, 1].max() == table.mean_ci_upper.max()
    assert len(rug.get_segments()) == 669


def test_a_surface_is_blank_far_from_the_data(wesdr_fit):
    ax = wesdr_fit.effect("dur", "bmi").plot()
    filled = next(c for c in ax.collections if isinstance(c, ContourSet) and c.filled)

    def painted(point):
        return any(path.contains_point(point) for path in filled.get_paths())

    assert painted((10, 24))
    assert not painted((50, 48))
    assert "gly = 12.2" in ax.get_title()


def test_group_curves_are_whole_and_keep_to_their_range(table):
    table = table[(table.g != "c") | (table.x < 0.5)]
    result = fit("y ~ g * s(x)", table)
    ax = result.plot("g:s(x)").axes[0]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["g = a", "g = b", "g = c"]
    assert len({line.get_linestyle() for line in curves(ax)}) == 3
    x, y = curves(ax)[2].get_xydata()[~np.isnan(curves(ax)[2].get_ydata())].T
    assert 0.45 < x.max() < 0.52
    np.testing.assert_allclose(y, result.predict({"x": x, "g": "c"}))


def test_factor_effects(table):
    result = fit("y ~ s(x) + g", table)
    ax = result.component("g").plot()
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "c"]
    heights = ax.containers[0].lines[0].get_ydata()
    assert heights[1] - heights[0] == pytest.approx(result.params["g[T.b]"])


def test_further_covariates_become_panels(table):
    result = fit("y ~ h * s(x) * s(z)", table)
    assert [ax.get_title().split("\n")[1] for ax in result.effect("x", "z").plot()] == [
        "h = left",
        "h = right",
    ]
    with pytest.raises(ss.SSANOVAError, match="2 panels"):
        result.effect("x", "z").plot(plt.gca())


def test_axes_are_in_the_users_units(table):
    table["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(2000 * table.x, "D")
    figure = fit("y ~ s(date) + s(log(z))", table).plot()
    figure.canvas.draw()
    assert "2022" in [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert curves(figure.axes[1])[0].get_xdata().max() == pytest.approx(table.z.max())


def test_labels_stay_text(table):
    table["$a_$"], table["g"] = table.x, table.g.replace({"a": r"_$\nonsense$", "b": "5% & <"})
    figure = fit("y ~ g * s(`$a_$`)", table).plot()
    figure.canvas.draw()  # mathtext would fail on these
    assert len(figure.axes[2].get_legend().get_texts()) == 3


def test_the_users_style_is_kept(wesdr_fit):
    with plt.rc_context({"axes.prop_cycle": plt.cycler(color=["#123456"])}):
        before = dict(plt.rcParams)
        assert curves(wesdr_fit.effect("dur").plot())[0].get_color() == "#123456"
        assert dict(plt.rcParams) == before


def test_facets(table):
    axes = fit("y ~ g * h * s(x)", table).effect("x").plot(facet="g")
    assert [ax.get_title() for ax in axes] == ["g = a", "g = b", "g = c"]
    assert len({ax.get_ylim() for ax in axes}) == 1
    assert len(curves(axes[0])) == 2


def test_polar_curves_are_mapped_to_the_plane(table):
    effect = fit("I(5 + y) ~ s(x)", table).effect("x")
    ax, frame = effect.plot(polar=True, origin=(10, 20)), effect.summary_frame()
    across, up = (curves(ax)[0].get_xydata() - [10, 20]).T
    np.testing.assert_allclose(
        [np.arctan2(up, across), np.hypot(across, up)], frame[["x", "mean"]].T
    )
    assert np.hypot(*(ax.patches[0].get_xy() - [10, 20]).T).max() == pytest.approx(
        frame.mean_ci_upper.max()
    )


def test_a_two_valued_number_gives_two_curves(table):
    result = fit("y ~ s(x) * lin(flag)", table.assign(flag=1 * (table.h == "left")))
    assert len(curves(result.plot(result.anova().index[-1:]).axes[0])) == 2


@pytest.mark.parametrize("name", MODELS)
def test_residuals_and_calibration_of_a_right_model(name):
    data = family_table(1500)
    result = model(name, data, "s(x) + lin(z)").fit()
    normal, residuals = result.plot_residuals().axes[1].lines[0].get_xydata().T
    assert np.abs(residuals - normal)[np.abs(normal) < 1.5].max() < 0.15
    for container in result.plot_calibration().containers:
        fitted, observed = container.lines[0].get_xydata().T
        low, high = np.array(container.lines[2][0].get_segments())[:, :, 1].T
        assert (np.abs(observed - fitted) < high - low).all()


def test_residuals_show_a_wrong_family():
    result = fit("spread ~ s(x) + lin(z)", family_table(), "poisson")
    assert result.plot_residuals().axes[1].lines[0].get_ydata().std() > 1.3


@pytest.mark.parametrize("method", ["reml", "gacv"])
def test_the_criterion_is_lowest_at_the_fit(method):
    result = fit("ret ~ s(dur) + s(bmi)", ss.datasets.load("wesdr"), "bernoulli", method=method)
    values, scores = result.plot_criterion("s(bmi)").lines[0].get_xydata().T
    assert values[scores.argmin()] == pytest.approx(result.smoothing.iloc[1])
    assert scores.min() == pytest.approx(result.criterion, rel=1e-5)
    again = result.update(
        smoothing=dict(
            zip(result.smoothing.index, [result.smoothing.iloc[0], values[-1]], strict=True)
        )
    )
    assert scores[-1] == pytest.approx(again.criterion, rel=1e-4)


@pytest.mark.parametrize("backend", ["module://matplotlib_inline.backend_inline", "agg"])
def test_a_notebook_shows_a_returned_figure_once(wesdr_fit, backend, monkeypatch):
    figure = wesdr_fit.plot()
    monkeypatch.setattr("matplotlib.get_backend", lambda: backend)
    assert figure._repr_mimebundle_(include=None, exclude=None) is None
    assert plt.fignum_exists(figure.number) == (backend == "agg")


def test_a_rug_of_many_rows_shows_every_visit():
    rng, visit = np.random.default_rng(0), np.tile(np.arange(10), 2000)
    figure = ss.SSANOVA("y ~ s(visit)", {"visit": visit, "y": rng.normal(size=20_000)}).fit().plot()
    marks = figure.axes[0].collections[1].get_segments()
    assert len({mark[0, 0] for mark in marks}) == 10
