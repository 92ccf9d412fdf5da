"""What all of the models that select their terms must do."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ssanova as ss
from tests.conftest import make_table
from tests.families import family_table

# Each model, the terms of its formula, and the options of its fit.
MODELS = {
    "cosso": (ss.COSSO, "s(.)", {}),
    "one-step": (ss.COSSO, "s(.)", {"algorithm": "one-step"}),
    "pursuit": (ss.BasisPursuit, "s(.)", {"draws": 19, "representers": 12}),
    "lasso": (ss.Lasso, ".", {}),
    "median": (partial(ss.Lasso, quantile=0.5), ".", {"folds": 5}),
    "garrote": (ss.Garrote, ".", {}),
    "patterns": (ss.PatternSearch, ".", {}),
}
every_model = pytest.mark.parametrize("name", MODELS)


def sample(name, rows=200, inputs=5, signal=1.0, seed=0):
    """Draw a response that depends on x0 and x1 alone."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(rows, inputs))
    x = (x > 0.5) * 1.0 if name == "patterns" else x
    y = signal * 3 * (x[:, 0] - x[:, 1]) + rng.logistic(size=rows) / (
        1 if name == "patterns" else 4
    )
    return pd.DataFrame(x).add_prefix("x").assign(y=y > 0 if name == "patterns" else y)


def select(name, data, **options):
    kind, terms, fitting = MODELS[name]
    return kind(f"y ~ {terms}", data, **options).fit(**fitting)


def inputs_of(labels):
    return [label.removeprefix("s(").removesuffix(")") for label in labels]


@every_model
def test_results_agree_with_each_other(name):
    data = sample(name)
    fit = select(name, data)
    assert set(inputs_of(fit.importance.index[:2])) == {"x0", "x1"}
    assert (fit.importance[fit.selected] > 0).all()
    assert fit.converged
    assert fit.path.index.equals(fit.tuning.index)
    assert fit.penalty in fit.path.index
    assert fit.path.index.is_monotonic_decreasing
    pd.testing.assert_series_equal(fit.predict(pl.DataFrame(data)), fit.fittedvalues)
    assert all(label in fit.summary().as_text() for label in fit.selected)
    with pytest.raises(AttributeError, match="immutable"):
        fit.selected = []


@every_model
def test_row_order_and_units_do_not_matter(name):
    data = sample(name)
    fit, factor = select(name, data), 1 if name == "patterns" else 1e6
    changed = data.assign(x0=1e4 + 1e-3 * data.x0, x3=1e9 * data.x3, y=factor * data.y)
    other = select(name, changed.sample(frac=1, random_state=0))
    assert other.selected == fit.selected
    np.testing.assert_allclose(
        other.fittedvalues.sort_index() / factor, fit.fittedvalues, atol=1e-4
    )


@every_model
def test_a_weighted_row_is_its_repeats(name):
    data, counts = sample(name, 120), np.random.default_rng(1).integers(0, 4, 120)
    weighted = select(name, data, freq_weights=counts)
    repeated = data.loc[data.index.repeat(counts)]
    other = select(name, repeated)
    assert weighted.selected == other.selected
    np.testing.assert_allclose(weighted.predict(repeated), other.fittedvalues, atol=1e-3)


@every_model
def test_constant_and_repeated_columns_change_nothing(name):
    data = sample(name)
    fit = select(name, data)
    other = select(name, data.assign(one=1.0, label="a", again=data.x0, inches=data.x1 / 2.54))
    assert other.selected == fit.selected
    np.testing.assert_allclose(other.fittedvalues, fit.fittedvalues, atol=0.02)
    notes = " ".join(other.summary().notes)
    assert "Left out as constant: 'one', 'label'" in notes
    assert name == "patterns" or "repeats" in notes


@every_model
def test_more_columns_than_rows(name):
    fit = select(name, sample(name, 90, 120, signal=1.5 if name == "patterns" else 1))
    assert set(inputs_of(fit.importance.index[:2])) == {"x0", "x1"}


@every_model
def test_without_signal_the_model_is_empty(name, tmp_path):
    data = sample(name, signal=0)
    fit = select(name, data)
    assert fit.selected == []
    centre = data.y.median() if name == "median" else data.y.mean()
    np.testing.assert_allclose(fit.predict({"other": [1, 2]}), centre, atol=0.01)
    assert "No term was selected." in fit.summary().notes
    fit.plot()
    fit.save(tmp_path / "empty")
    assert ss.load(tmp_path / "empty").selected == []


@every_model
def test_with_only_constants_the_model_is_empty(name):
    assert select(name, sample(name)[["y"]].assign(one=1)).selected == []


@every_model
def test_saving_changes_nothing(name, tmp_path):
    data = sample(name)
    fit = select(name, data)
    fit.save(tmp_path / "bare")
    fit.save(tmp_path / "whole", include_data=True)
    bare, whole = ss.load(tmp_path / "bare"), ss.load(tmp_path / "whole")
    for other in (bare, whole, pickle.loads(pickle.dumps(fit))):
        assert other.summary().as_text() == fit.summary().as_text()
        pd.testing.assert_frame_equal(other.path, fit.path)
        pd.testing.assert_series_equal(other.predict(data), fit.fittedvalues)
    assert len(bare.plot().axes) == 2
    pd.testing.assert_series_equal(whole.frequencies(2), fit.frequencies(2))
    with pytest.raises(ss.SSANOVAError, match="include_data"):
        bare.frequencies()


@every_model
def test_the_figure_shows_the_path_and_the_criterion(name):
    fit = select(name, sample(name).rename(columns={"x0": "a$b$"}))
    path, criterion = fit.plot().axes
    path.figure.canvas.draw()
    assert any(r"a\$b\$" in text.get_text() for text in path.get_legend().get_texts())
    shown = fit.tuning.criterion[np.isfinite(fit.tuning.criterion)]
    np.testing.assert_allclose(criterion.lines[0].get_xydata().T, [shown.index, shown])


@pytest.mark.parametrize("kind", [ss.COSSO, ss.BasisPursuit, ss.Lasso, ss.Garrote])
def test_every_kind_of_term_can_be_selected_drawn_and_refitted(kind, tmp_path):
    table = make_table(250).assign(id=np.arange(250) % 8)
    formula = "y ~ g * s(x) + s(z, by=w) + C(h) + re(id) + tps(x, z, k=12) + offset(0.1 * w)"
    options = {"draws": 0, "representers": 15} if kind is ss.BasisPursuit else {}
    fit = kind(formula.replace("tps(x, z, k=12)", "rbf(x, z, k=12)"), table).fit("bic", **options)
    assert "g:s(x)" in fit.selected
    assert np.std(table.y - fit.fittedvalues) < 0.36
    assert len(fit.plot_terms().axes) >= len(fit.selected)
    assert list(fit.component("g:s(x)")) == ["g", "x", "mean"]
    assert np.std(fit.refit().fittedvalues - fit.fittedvalues) < 0.2
    fit.save(tmp_path / "model")
    pd.testing.assert_series_equal(ss.load(tmp_path / "model").predict(table), fit.fittedvalues)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("spread", "negative_binomial"),
        ("cost", "gamma"),
        ("wait", "inverse_gaussian"),
        ("grade", "ordinal"),
        ("grade", ss.families.Multinomial(base=1)),
        ("right + left", "bivariate_bernoulli"),
        ("cbind(wins, losses)", "binomial"),
    ],
)
def test_a_slight_penalty_gives_the_unpenalised_fit_of_any_family(response, family):
    data, formula = family_table(300), f"{response} ~ lin(x) + lin(z)"
    fit, plain = ss.Lasso(formula, data, family), ss.SSANOVA(formula, data, family).fit()
    np.testing.assert_allclose(
        fit.fit(penalty=1e-8).params[plain.params.index], plain.params, atol=2e-3
    )
    assert fit.fit(folds=3).converged
    assert ss.COSSO(f"{response} ~ s(x) + s(z)", data, family).fit().converged


def test_a_term_of_no_weight_is_always_kept():
    for kind in (ss.COSSO, ss.BasisPursuit, ss.Lasso, ss.Garrote, partial(ss.Lasso, quantile=0.5)):
        fit = kind("y ~ .", sample("lasso")).fit(penalty=1e3, term_weights={"x4": 0})
        assert fit.selected == ["x4"]


def test_clusters_stay_together_in_the_folds():
    data = sample("lasso", 30, 20, signal=0)
    copies = data.loc[data.index.repeat(8)]
    assert ss.Lasso("y ~ .", copies).fit().selected == []
    copies = copies.assign(y=copies.y + 0.01 * np.random.default_rng(0).normal(size=len(copies)))
    assert len(ss.Lasso("y ~ .", copies).fit().selected) > 10
    assert ss.Lasso("y ~ .", copies, clusters=copies.index.to_numpy()).fit().selected == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: ss.COSSO("y ~ s(.)", d).fit("bicc"), "Did you mean 'bic'"),
        (lambda d: ss.COSSO("y ~ s(.)", d).fit("gacv"), "GACV is not defined"),
        (lambda d: ss.COSSO("y ~ s(.)", d).fit(adaptive=-1), "adaptive"),
        (lambda d: ss.COSSO("y ~ s(.)", d).fit(penalty=0), "penalty must be"),
        (lambda d: ss.COSSO("y ~ s(.)", d).fit(penalty=[]), "number of penalties"),
        (lambda d: ss.COSSO("y ~ s(.)", d).fit(term_weights={"s(x11)": 1}), r"mean 's\(x1\)'"),
        (lambda d: ss.Lasso("y ~ 0 + .", d), "needs its intercept"),
        (lambda d: ss.Lasso("y ~ .", d, l1_ratio=2), "l1_ratio"),
        (lambda d: ss.Lasso("y ~ .", d, quantile=50), "quantile must"),
        (lambda d: ss.Lasso("y ~ .", d, quantile=0.5, l1_ratio=0), "neither"),
        (lambda d: ss.Lasso("y ~ .", d, quantile=0.5).fit("bic").refit(), "no refit"),
        (lambda d: ss.Lasso("y ~ .", d).fit(folds=1), "folds"),
        (lambda d: ss.BasisPursuit("y ~ .", d).fit(draws=5), "no p-value"),
        (lambda d: ss.Garrote("round(2 * x0) ~ .", d, "multinomial").fit(), "one function"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        call(sample("lasso"))


def test_too_many_columns_are_refused_before_they_are_formed():
    with pytest.raises(ss.SSANOVAError, match="the limit is 250,000,000"):
        ss.COSSO("y ~ (s(.))**2", sample("cosso", 10_000, 40)).fit()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (ss.COSSO, {}),
        (ss.COSSO, {"algorithm": "one-step"}),
        (ss.COSSO, {"method": "cv", "folds": 3, "adaptive": False}),
        (ss.Lasso, {"folds": 3}),
        (ss.Garrote, {"folds": 3}),
    ],
)
def test_condensing_the_rows_changes_nothing(kind, options, monkeypatch):
    data, rng = sample("lasso", 9000, 4), np.random.default_rng(1)
    data = data.assign(again=data.x1, g=rng.choice(list("abc"), 9000), y=data.y + 1e4)
    data["y"] += np.sin(7 * data.x2) + (data.g == "a") + data.x3
    counts = rng.choice(3, 9000, p=[0.05, 0.9, 0.05])
    weights = {"var_weights": rng.uniform(1, 3, 9000), "freq_weights": counts}
    formula = "y ~ s(x0) + s(x1) + s(again) + s(x2) + g + x0:x3 + offset(x3)"
    model = kind(formula, data, measure="uniform", **weights)
    fit = model.fit(**options)
    assert model._can_condense(200, fit._found.plan)
    monkeypatch.setattr(kind, "_condenses", False)
    whole = model.fit(**options)
    assert fit.selected == whole.selected
    np.testing.assert_allclose(fit.fittedvalues, whole.fittedvalues, atol=1e-4, rtol=0)
    pd.testing.assert_series_equal(fit.importance, whole.importance, atol=1e-4)
    assert fit.tuning.criterion[fit.penalty] == pytest.approx(
        whole.tuning.criterion[whole.penalty], rel=1e-3
    )


@pytest.mark.parametrize("name", ["cosso", "one-step", "pursuit", "lasso", "median", "garrote"])
def test_a_smooth_that_is_kept_stays_smooth(name):
    rng, (kind, _, options) = np.random.default_rng(0), MODELS[name]
    data = pd.DataFrame(rng.normal(size=(300, 3)), columns=["x", "u", "v"])
    truth = 2 * data.x + np.sin(2 * data.u)
    model = kind("y ~ s(.)", data.assign(y=truth + rng.normal(size=300)))
    fit = model.fit(term_weights={"s(u)": 0}, **options)
    assert {"s(x)", "s(u)"} <= set(fit.selected)
    assert ((fit.fittedvalues - truth) ** 2).mean() < 0.2


@pytest.mark.parametrize("seed", [1, 3])
@pytest.mark.parametrize("name", ["lasso", "garrote", "median"])
def test_a_strong_slope_on_a_long_tail_is_not_taken_for_noise(name, seed):
    rng, (kind, _, options) = np.random.default_rng(seed), MODELS[name]
    x, z = rng.lognormal(0, 2, 200), rng.normal(size=200)
    data = {"x": x, "z": z, "y": x + 2 * z + rng.normal(size=200)}
    assert kind("y ~ x + z", data).fit(**options).selected == ["x", "z"]


@pytest.mark.parametrize("seed", [1, 3, 6])
@pytest.mark.parametrize("kind", [ss.COSSO, ss.Garrote])
def test_a_curve_does_not_swing_across_the_gaps_of_a_long_tail(kind, seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 1.5, 200)
    data, grid = {"x": x, "y": np.log(x) + rng.normal(0, 0.5, 200)}, np.linspace(1, x.max())
    fit = kind("y ~ s(x)", data).fit()
    assert fit.selected
    assert (fit.predict({"x": grid}) - np.log(grid)).abs().max() < 5


@pytest.mark.parametrize("kind", [ss.Lasso, ss.Garrote])
def test_copies_of_rows_do_not_make_a_curve_follow_the_noise(kind):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=120)
    data = {"x": x, "y": np.sin(5 * x) + 0.5 * rng.normal(size=120), "n": rng.integers(1, 4, 120)}
    fitted = kind("y ~ s(x)", data, freq_weights="n").fit().fittedvalues
    assert np.sqrt(np.mean((fitted - np.sin(5 * x)) ** 2)) < 0.25


@pytest.mark.parametrize("library", [pd, pl])
def test_a_refit_keeps_the_other_columns_and_the_row_labels(library):
    x, z, u, noise = np.random.default_rng(0).normal(size=(4, 50))
    data = library.DataFrame({"x": x, "z": np.append(np.nan, z[1:]), "u": u, "y": x + noise / 9})
    refit = ss.Lasso("y ~ lin(x) + lin(z)", data).fit(penalty=0.2).refit()
    wider = pickle.loads(pickle.dumps(refit)).update(". ~ . + lin(u)")
    assert wider.fittedvalues.index.tolist() == list(range(1, 50))


def test_a_garrote_on_many_rows_still_holds_out_no_remote_one(monkeypatch):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 2500))
    z[0] = 30
    model = ss.Garrote("y ~ x + z", {"x": x, "z": z, "y": x + z / 9 + noise})
    usual = model.fit().tuning
    monkeypatch.setattr("ssanova.selection.condensing._FEWEST_ROWS", np.inf)
    pd.testing.assert_frame_equal(usual, model.fit().tuning)


@pytest.mark.parametrize("terms", ["g", "g + size"])
def test_replicates_that_agree_by_chance_are_no_copies(terms):
    rng, g = np.random.default_rng(0), np.arange(40).repeat(30)
    data = {"g": pd.Categorical(g), "size": np.sin(g), "y": (g < 2) & (rng.random(1200) < 0.5)}
    assert "g" in ss.Lasso(f"y ~ {terms}", data, "bernoulli").fit().selected
