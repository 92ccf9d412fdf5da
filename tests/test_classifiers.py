"""What all of the classifiers must do, and how those that select do it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize
from scipy.spatial.distance import cdist

import ssanova as ss
from benchmarks.classes import four_classes, plane, twist
from ssanova.fitting.margin.machine import hinges
from ssanova.svm.structured import Alternation

pytestmark = pytest.mark.filterwarnings("ignore::ssanova.ExtrapolationWarning")

MODELS = {
    "svm": (ss.SVM, "rbf(.)"),
    "structured": (ss.StructuredSVM, "s(.)"),
    "l1": (ss.L1SVM, "."),
    "gradient": (ss.GradientLearning, "."),
}
every_model = pytest.mark.parametrize("name", MODELS)


def sample(rows=90, inputs=4, signal=3.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    y = np.where(signal * (x[:, 0] - x[:, 1]) > rng.logistic(size=rows), "sick", "healthy")
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def classify(name, data, **options):
    kind, terms = MODELS[name]
    return kind(f"y ~ {terms}", data, **options).fit()


@every_model
def test_labels_come_back_as_they_were_given(name):
    data, new = sample(), sample(400, seed=1).set_axis(range(1000, 1400))
    new.loc[1000, "x0"] = np.nan
    fit = classify(name, data)
    calls = fit.predict(new)
    assert calls.index.equals(new.index)
    assert calls.isna().tolist() == [True] + [False] * 399
    assert (calls == new.y).mean() > 0.8
    assert ((fit.decision_function(new) > 0) == (calls == "sick")).all()
    for labels in ({"healthy": False, "sick": True}, {"healthy": -1, "sick": 1}):
        other = classify(name, data.assign(y=data.y.map(labels)))
        pd.testing.assert_series_equal(other.fittedvalues, fit.fittedvalues.map(labels))
    shouted = data.assign(y=data.y.where(data.index % 2 == 0, data.y.str.upper() + " "))
    assert (classify(name, shouted).fittedvalues.str.lower() == fit.fittedvalues).all()


@every_model
def test_row_order_units_and_constants_do_not_matter(name):
    data = sample()
    changed = data.assign(x0=1e4 + 1e-3 * data.x0, x3=1e9 * data.x3, one=1).sample(
        frac=1, random_state=0
    )
    np.testing.assert_allclose(
        classify(name, changed).decision_function().sort_index(),
        classify(name, data).decision_function(),
        atol=5e-3,
    )


@pytest.mark.parametrize("seed", [5, 7, 11])
@pytest.mark.parametrize("name", ["svm", "structured", "l1"])
def test_rounding_does_not_steer_the_tuning(name, seed):
    data = sample(signal=2, seed=seed)
    changed = data.assign(x0=1e4 + 1e-3 * data.x0).sample(frac=1, random_state=0)
    one, other = (classify(name, each).tuning.criterion for each in (data, changed))
    pd.testing.assert_series_equal(one, other, rtol=1e-5)


@pytest.mark.parametrize("name", ["svm", "structured", "l1"])
def test_a_weighted_row_is_its_repeats(name):
    data, counts = sample(), np.random.default_rng(1).integers(0, 3, 90)
    repeated, (kind, terms) = data.loc[data.index.repeat(counts)], MODELS[name]
    formula, fitting = f"y ~ {terms.replace('rbf(.', 'rbf(., length=2')}", {"penalty": 0.02}
    fitting |= {"smoothing": 0.05} if name == "structured" else {}
    weighted = kind(formula, data, freq_weights=counts).fit(**fitting)
    np.testing.assert_allclose(
        weighted.decision_function(repeated),
        kind(formula, repeated).fit(**fitting).decision_function(),
        atol=1e-3,
    )


@every_model
def test_saving_changes_nothing(name, tmp_path):
    data = sample().rename(columns={"x0": "a$b$"})
    fit = classify(name, data)
    fit.save(tmp_path / "bare")
    fit.save(tmp_path / "whole", include_data=True)
    whole = ss.load(tmp_path / "whole")
    for other in (ss.load(tmp_path / "bare"), whole, pickle.loads(pickle.dumps(fit))):
        assert other.summary().as_text() == fit.summary().as_text()
        pd.testing.assert_series_equal(other.decision_function(data), fit.decision_function())
        figure = other.plot()
        figure.canvas.draw()
        assert len(figure.axes) == 2
    pd.testing.assert_series_equal(whole.fittedvalues, fit.fittedvalues)


@pytest.mark.parametrize("name", ["structured", "l1", "gradient"])
@pytest.mark.parametrize("size", [(150, 8), (70, 90)])
def test_the_true_variables_rank_first(name, size):
    fit = classify(name, sample(*size, signal=6))
    assert {label.strip("s()") for label in fit.importance.index[:2]} == {"x0", "x1"}
    assert fit.penalty in fit.path.index


@pytest.mark.parametrize("name", ["structured", "l1", "gradient"])
def test_without_signal_nothing_is_selected(name):
    fit = classify(name, sample(signal=0))
    assert fit.selected == []
    assert fit.predict(sample(5)).isin(["sick", "healthy"]).all()
    assert fit.summary().as_text()


@pytest.mark.parametrize("name", ["svm", "structured", "l1"])
def test_with_only_constants_the_larger_class_is_called(name):
    data = sample()[["y"]].assign(one=1)
    assert (classify(name, data).predict({"one": [1, 1]}) == data.y.mode()[0]).all()


def test_decisions_are_drawn_over_one_covariate_or_two(table):
    fit = ss.SVM("g ~ rbf(x, y) + h", table).fit()
    lines = fit.plot_decision("x", at={"y": 1.0, "h": "left"}).lines[:3]
    expected = fit.decision_function({"x": lines[0].get_xdata(), "y": 1.0, "h": "left"})
    np.testing.assert_allclose([line.get_ydata() for line in lines], expected.T, atol=1e-9)
    assert [len(line.get_xdata()) for line in fit.plot_decision().lines] == list(
        table.groupby("g").size()
    )
    assert len(fit.plot_decision("h").lines[0].get_xdata()) == 2


def test_the_l1_path_solves_its_linear_programme():
    data = plane(80)[0]
    x, signs = data.drop(columns="y").to_numpy(), 2 * data.y.to_numpy() - 1
    costs = np.where(signs > 0, 2, 1) / 80
    signed = signs[:, None] * np.column_stack([np.ones(80), x, -x])
    path = ss.L1SVM("y ~ .", data, costs={1: 2}, standardize=False).fit().path
    for penalty, row in path[::2].iterrows():
        bounds = [(None, None)] + [(0, None)] * 120
        least = linprog(
            [0, *[penalty] * 40, *costs],
            -np.hstack([signed, np.eye(80)]),
            -np.ones(80),
            bounds=bounds,
        ).fun
        margins = signs * (row.Intercept + x @ row[1:].to_numpy())
        assert costs @ np.maximum(1 - margins, 0) + penalty * row[1:].abs().sum() == pytest.approx(
            least, rel=1e-6
        )
    assert not path.iloc[0, 1:].any()


@pytest.mark.parametrize("design", [twist, four_classes])
def test_no_step_of_the_structured_machine_raises_its_objective(design):
    model, smoothing = ss.StructuredSVM("y ~ s(.)", design(60)[0]), 0.02
    roots, costs = model._kernels()[1], model._costs()
    steps = Alternation(roots, roots.gram(np.ones(roots.count)), costs, smoothing)
    first, largest = steps.first, steps.largest()

    def objective(theta, solution, penalty):
        h = solution.coefficients @ roots.gram(theta)
        loss = np.vdot(costs, hinges(h + solution.intercepts[:, None]))
        return loss + smoothing / 2 * np.vdot(h, solution.coefficients) + penalty * theta.sum()

    assert not steps.at(1.01 * largest)[0].any()
    for penalty in largest * np.array([0.5, 0.1, 0.01]):
        theta, second = steps.at(penalty, exact=True)
        middle = objective(theta, first, penalty)
        assert (
            objective(theta, second, penalty) - 1e-7
            <= middle
            <= objective(1 + 0 * theta, first, penalty)
        )
        for nudge in np.random.default_rng(0).normal(0, 0.02, (20, roots.count)):
            assert middle <= objective((theta + nudge).clip(0), first, penalty) + 1e-9


def test_the_structured_machine_selects_curves_and_interactions():
    fit = ss.StructuredSVM("y ~ s(.) + s(x0):s(x1) + s(x4):s(x5)", twist(600)[0]).fit()
    assert set(fit.selected) == {"s(x2)", "s(x3)", "s(x0):s(x1)"}
    assert set(ss.StructuredSVM("y ~ s(.)", four_classes(250)[0]).fit().selected) == {
        "s(x0)",
        "s(x1)",
        "s(x2)",
    }


def test_gradient_learning_minimises_its_objective():
    data = sample(14, 2, signal=1)
    x = data[["x0", "x1"]]
    x, signs = ((x - x.mean()) / x.std(ddof=0)).to_numpy(), np.where(data.y == "sick", 1, -1)
    gram = np.exp(-cdist(x, x, "sqeuclidean") / 4)
    root = np.linalg.cholesky(gram + 1e-12 * np.eye(14))

    def objective(flat):
        g, *slopes = (root @ flat[1:].reshape(14, 3)).T
        expansions = flat[0] + g + np.einsum("ija,aj->ij", x[:, None] - x, slopes)
        return (
            np.average(np.logaddexp(0, -signs[:, None] * expansions), weights=gram)
            + 0.01 * flat[1:] @ flat[1:]
        )

    found = minimize(objective, np.zeros(43), tol=1e-9).x
    fit = ss.GradientLearning("y ~ .", data.assign(one=1)).fit(penalty=0.01)
    beta = found[1:].reshape(14, 3)
    np.testing.assert_allclose(
        fit.importance[["x0", "x1", "one"]], [*np.linalg.norm(beta[:, 1:], axis=0), 0], atol=1e-3
    )
    np.testing.assert_allclose(
        2 * fit.decision_function(data), found[0] + root @ beta[:, 0], atol=1e-3
    )


def test_gradient_learning_finds_variables_that_act_only_together():
    data = sample(200, 6).assign(g=np.resize(list("abc"), 200))
    data["y"] = data.x2 * data.x4 > 0
    fit = ss.GradientLearning("y ~ .", data).fit()
    assert set(fit.importance.index[:2]) == {"x2", "x4"} <= set(fit.selected)
    assert len(fit.selected) <= 3  # each further variable passes its test one time in twenty
    ranked = ss.GradientLearning("y ~ .", four_classes(150)[0]).fit(draws=3).importance
    assert set(ranked.index[:3]) == {"x0", "x1", "x2"}


def test_the_tumours_are_classified_from_three_components():
    tumours = ss.datasets.load("srbct")
    train, genes = ~tumours.test, tumours.filter(like="gene")
    between = genes[train].groupby(tumours.tumour).transform("mean").var()
    top = genes[(between / (genes[train].var() - between)).nlargest(100).index]
    top = top - top[train].mean()
    scores = (top @ np.linalg.svd(top[train], full_matrices=False)[2][:3].T).add_prefix("pc")
    fit = ss.SVM("tumour ~ rbf(.)", scores[train].assign(tumour=tumours.tumour)).fit()
    assert (fit.predict(scores[~train]) == tumours.tumour[~train]).all()


@pytest.mark.parametrize("seed", range(4))
def test_one_strong_term_is_not_lost_to_the_empty_model(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(250, 3)), columns=["x", "u", "v"])
    data["y"] = 2 * data.x > rng.logistic(size=250)
    assert "s(x)" in ss.StructuredSVM("y ~ s(.)", data).fit().selected


def test_the_figure_of_many_covariates_shows_each_mistake():
    fit = classify("svm", data := sample())
    leads = np.concatenate([line.get_xdata() for line in fit.plot().axes[0].lines[:2]])
    assert (leads < 0).sum() == (fit.fittedvalues != data.y).sum() > 0


def test_whole_labels_stay_whole_beside_missing_calls():
    x = np.linspace(-1, 1, 40)
    fit = ss.SVM("y ~ rbf(x)", {"x": x, "y": np.where(x > 0, 7, 3)}).fit(penalty=0.01)
    calls = fit.predict({"x": [-0.5, np.nan, 0.5]}, min_strength=np.float32(0.5))
    assert list(map(str, calls)) == ["3", "<NA>", "7"]
