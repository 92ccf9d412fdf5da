"""A Dask DataFrame gives the answer that its rows give in memory."""

import os
import pickle
import signal
import sys
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import ssanova as ss
from ssanova.design.sketch import Sketch
from ssanova.models.partitioned import survey
from tests import families
from tests.conftest import fit, make_table

DATA = families.family_table(600)


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def split(data, by=None, pieces=3):
    """Cut a table into partitions, of which the first, the last and one other are empty."""
    data = data.sort_values(by) if by else data
    ends = np.linspace(0, len(data), pieces + 1).astype(int)
    ends = [0, 0, ends[1], *ends[1:], len(data)]
    frames = [data.iloc[start:stop] for start, stop in pairwise(ends)]
    return dd.from_map(lambda k: frames[k], range(len(frames)), meta=data.iloc[:0])


def assert_agree(lazy, eager, rows, within=1e-3):
    """Compare in standard errors."""
    ours, theirs = (each.get_prediction(rows).summary_frame() for each in (lazy, eager))
    assert (np.abs(ours["mean"] - theirs["mean"]) / theirs.mean_se).max() < within
    np.testing.assert_allclose(ours.mean_se, theirs.mean_se, rtol=within)
    assert list(lazy.params.index) == list(eager.params.index)
    assert (np.abs(lazy.params - eager.params) / eager.bse).max() < within
    assert lazy.nobs == eager.nobs


@pytest.mark.parametrize("name", [n for n in families.MODELS if "sick" not in families.MODELS[n]])
def test_every_family_on_rows_sorted_by_the_response(name):
    by = families.MODELS[name][0].removeprefix("cbind(").replace(",", " ").split()[0]
    lazy, eager = (families.model(name, d).fit() for d in (split(DATA, by), DATA))
    assert_agree(lazy, eager, DATA)
    assert lazy._statistics.facts == eager._statistics.facts
    assert (lazy.llf, lazy.deviance) == pytest.approx((eager.llf, eager.deviance), rel=1e-5)
    pd.testing.assert_frame_equal(
        pd.DataFrame(lazy.resid_pearson.compute()).sort_index(),
        pd.DataFrame(eager.resid_pearson),
        atol=1e-4,
    )


def rich_table(rows=500):
    data, rng = make_table(rows), np.random.default_rng(1)
    data.loc[data.x > 0.97, "g"] = "rare"  # in the last partition only
    subject = rng.integers(200, size=rows)
    return data.assign(
        y=data.y + rng.normal(size=200)[subject] / 3,
        subject=subject,
        school=subject // 10,
        when=pd.Timestamp("2020-01-01") + pd.to_timedelta(data.x * 400, "D"),
        times=rng.integers(4, size=rows),
        mixed=np.where(
            data.x < 0.35, rng.choice(["1", "2"], rows), rng.choice(["p", "q", "r"], rows)
        ),
        digits=data.w.astype(str),
        rank=pd.Categorical(data.g, ["rare", "c", "b", "a"], ordered=True),
        gappy=data.z.where(data.x > 0.4),
    )


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("g * s(x) + s(z) * lin(w)", {}),
        ("s(when) + s(rank) + C(h, mixed) + offset(log(z))", {"var_weights": "z"}),
        ("s(x, period=0.3) + s(log(z), by=w) + C(w > 5)", {"freq_weights": "times"}),
        ("s(x, m='auto') + mixed + s(digits)", {"measure": "uniform"}),
        ("s(x) + s(gappy)", {"sampling_weights": "z"}),
        ("s(x) + re(school/subject)", {}),
        ("tps(x, z)", {"method": "gcv"}),
        ("matern(x, w, length=1) + h", {}),
        ("s(x) + s(z)", {"method": "loo"}),
        ("s(x) * s(where(w > 10, 1e6, z))", {}),
    ],
)
def test_terms_and_options_on_sorted_rows(terms, options):
    data = rich_table()
    lazy, eager = (fit(f"y ~ {terms}", d, **options) for d in (split(data, "x"), data))
    assert_agree(lazy, eager, data.dropna()[lambda d: d.times > 0])
    assert lazy.summary().notes == eager.summary().notes
    np.testing.assert_allclose(lazy.anova(), eager.anova(), rtol=1e-2, atol=1e-3)


def test_a_level_whose_first_rows_have_no_trials():
    data = DATA.assign(g=np.where(DATA.index < 3, "none", DATA.g))
    data.loc[data.index[:200:2].union([1]), ["wins", "losses"]] = 0
    lazy, eager = (families.model("binomial", d).fit() for d in (split(data), data))
    assert_agree(lazy, eager, DATA)
    assert lazy.summary().notes == eager.summary().notes


def test_categories_that_differ_between_partitions():
    data = rich_table().sort_values("g", ascending=False)
    frame = dd.from_pandas(data.reset_index(), npartitions=4).astype({"g": "category"})
    assert_agree(
        fit("y ~ g + s(x) + s(times)", frame), fit("y ~ g + s(x) + s(times)", frame.compute()), data
    )


@pytest.mark.parametrize(
    "formula",
    ["y ~ g * s(x) + s(z)", "event ~ s(x) * s(z)", "y ~ rbf(x, w, length=2) + s(t, period=1)"],
)
def test_sketched_knots_and_centring(formula, monkeypatch):
    monkeypatch.setattr(sys.modules[survey.__module__], "_SHOWN_ROWS", 5000)  # so with a pilot
    data = make_table(60_000).assign(t=lambda d: (d.index * 7 % 50_000) / 24)
    family = "bernoulli" if "event" in formula else "gaussian"
    lazy, eager = (fit(formula, d, family) for d in (split(data, "z"), data))
    assert_agree(lazy, eager, data[:2000], within=0.1)
    at = {"x": np.linspace(0.1, 0.9, 9)} | ({"t": 0} if "period" in formula else {})
    ours, theirs = (each.effect("x", at=at).summary_frame() for each in (lazy, eager))
    assert (np.abs(ours["mean"] - theirs["mean"]) / theirs.mean_se).max() < 0.1


@pytest.mark.parametrize("dimension", [1, 3])
def test_merged_sketches_keep_the_range_and_the_moments(dimension):
    rng = np.random.default_rng(0)
    points, weights = rng.lognormal(size=(dimension, 90_000)), rng.gamma(2, size=90_000)
    parts = [Sketch.of(points[:, k::3], weights[k::3], False) for k in range(3)]
    merged = parts[0] + parts[1] + parts[2]
    assert len(merged.weights) < 30_000
    assert (np.ptp(merged.points, axis=1) == np.ptp(points, axis=1)).all()
    for power, tolerance in enumerate([1e-9, 1e-6, 1e-3]):
        np.testing.assert_allclose(
            merged.points**power @ merged.weights, points**power @ weights, rtol=tolerance
        )


def test_separation_is_named_once():
    data = make_table().assign(event=lambda d: d.event | (d.g == "c"))
    with pytest.warns(ss.SeparationWarning, match="Separation by g") as caught:
        assert not fit("event ~ s(x) + g", split(data, "g"), "bernoulli").converged
    assert len(caught) == 1


@pytest.fixture(scope="module")
def pair():
    data = make_table()
    data.loc[::50, "x"] = np.nan
    with dask.config.set(scheduler="synchronous"):
        return data, fit("y ~ g * s(x)", split(data)), fit("y ~ g * s(x)", data)


def test_predictions_are_lazy(pair):
    data, lazy, eager = pair
    reads = []
    frame = dd.from_map(lambda k: reads.append(k) or data[k::2], [0, 1], meta=data[:0])
    predicted = eager.predict(frame)
    limits = lazy.get_prediction(frame).summary_frame(observation=True)
    assert not reads
    pd.testing.assert_series_equal(predicted.compute().sort_index(), eager.predict(data))
    expected = eager.get_prediction(data).summary_frame(observation=True)
    pd.testing.assert_frame_equal(limits.compute().sort_index(), expected, atol=1e-5)
    for own in (lazy.predict(), lazy.fittedvalues, lazy.get_prediction().summary_frame()["mean"]):
        np.testing.assert_allclose(own.compute(), eager.fittedvalues, atol=1e-5)
    with pytest.raises(ss.DataError, match="Unknown column 'g'"):
        lazy.predict(frame[["x", "z"]])


def test_estimates_figures_and_files(pair, tmp_path):
    data, lazy, eager = pair
    lazy.save(tmp_path / "fit")
    for other in (
        lazy,
        ss.load(tmp_path / "fit"),
        pickle.loads(pickle.dumps(fit("y ~ g * s(x)", dd.from_pandas(data, 2)))),
    ):
        ours, theirs = (f.difference("g", ("a", "b")).summary_frame() for f in (other, eager))
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-5)
        assert other.summary().as_text() == eager.summary().as_text()
        assert len(other.plot().axes) == 3
    ours, theirs = (ss.compare(f.update(". ~ s(x)"), f) for f in (lazy, eager))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("project", lambda f: f.project("g")),
        ("diagnostics", lambda f: f.diagnostics()),
        ("simulate", lambda f: f.simulate()),
        ("bootstrap", lambda f: f.bootstrap()),
        ("permutation_test", lambda f: f.permutation_test("g")),
        ("autocorrelation", lambda f: f.autocorrelation("x")),
        ("plot_residuals", lambda f: f.plot_residuals()),
        ("plot_calibration", lambda f: f.plot_calibration()),
        ("others='average'", lambda f: f.effect("x", others="average")),
        ("include_data", lambda f: f.save(os.devnull + "/none", include_data=True)),
        ("simultaneous", lambda f: f.get_prediction().summary_frame(simultaneous=True)),
        ("rangcv", lambda f: f.update(method="rangcv")),
        ("representers", lambda f: f.update(basis="exact")),
        ("clusters", lambda f: f.update(clusters="h")),
        ("correlation", lambda f: f.update(correlation=ss.AR1("z"))),
        ("var_weights", lambda f: f.update(var_weights=np.ones(300))),
        (r"center\(z\)", lambda f: f.update(". ~ s(center(z))")),
        ("correlated_bernoulli", lambda f: families.model("roles", split(DATA))),
        ("COSSO", lambda f: ss.COSSO("y ~ s(.)", split(DATA))),
        ("missing in 6 of 300 rows", lambda f: f.update(missing="raise")),
        ("no rows", lambda f: f.update(data=split(make_table()[:0]))),
        (
            "looks numeric",
            lambda f: f.update(data=split(make_table().assign(x=["1"] * 299 + ["n/a"]))),
        ),
        ("one row", lambda f: f.update(". ~ s(x) + re(z)")),
        ("collinear", lambda f: f.update(". ~ s(x) + lin(2 * x)")),
    ],
)
def test_refusals_name_their_cause(pair, name, call):
    with pytest.raises(ss.SSANOVAError, match=name):
        call(pair[1])


def test_data_that_change_between_passes():
    data, reads = make_table(), []
    frame = dd.from_map(lambda _: reads.append(0) or data[len(reads) :], [0], meta=data[:0])
    with pytest.raises(ss.DataError, match="must not change"):
        fit("y ~ s(x)", frame)


def test_a_cluster_that_loses_a_worker(tmp_path):
    data = make_table(40_000)
    dd.from_pandas(data, npartitions=4).to_parquet(tmp_path / "data")
    (tmp_path / "reads").mkdir()

    def die_once(frame):
        """Kill the worker that reads the 30th partition, which is in a Newton pass."""
        with open(tmp_path / "log", "a") as log:
            log.write(f"{os.getpid()}\n")
        if len((tmp_path / "log").read_text().split()) >= 30 and (tmp_path / "reads").exists():
            (tmp_path / "reads").rmdir()
            os.kill(os.getpid(), signal.SIGKILL)
        return frame

    stored = dd.read_parquet(tmp_path / "data")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        dask.config.set(scheduler=None),
        LocalCluster(host="127.0.0.1", processes=True, **options) as cluster,
        Client(cluster),
    ):
        frame = stored.map_partitions(die_once, meta=stored._meta)
        lazy = fit("event ~ s(x) + s(z) + g", frame, "bernoulli")
        predicted = lazy.predict(stored).compute()
    workers = set((tmp_path / "log").read_text().split())
    assert not (tmp_path / "reads").exists()
    assert len(workers) >= 2
    assert str(os.getpid()) not in workers
    eager = fit("event ~ s(x) + s(z) + g", data, "bernoulli")
    assert_agree(lazy, eager, data[:1000], within=0.1)
    np.testing.assert_allclose(predicted, eager.fittedvalues, atol=1e-3)
