"""Figures are checked by the data that they draw."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet

import ssanova as ss
from tests.conftest import fit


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
