"""The support vector machines, against libsvm, general solvers and known Bayes rules."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.decomposition import KernelPCA
from sklearn.svm import SVC

import ssanova as ss
from benchmarks.classes import expected_error, four_classes, no_majority, twist, wave
from benchmarks.classification import general_dual
from ssanova.fitting.margin.hinge import HingeMachine
from ssanova.svm.criteria import GACV

pytestmark = pytest.mark.filterwarnings("ignore::ssanova.ExtrapolationWarning")

RBF = "y ~ rbf(., length=1.5)"


def gaussian(data, new=None, length=1.5):
    x = data.drop(columns="y")
    left, right = (
        (each[x.columns] - x.mean()) / x.std(ddof=0) for each in (data if new is None else new, x)
    )
    return np.exp(-cdist(left, right, "sqeuclidean") / 2 / length**2)


def libsvm(gram, y, penalty, weights=None):
    machine = SVC(C=1 / (2 * len(y) * penalty), kernel="precomputed", tol=1e-7)
    return machine.fit(gram, y, sample_weight=weights)


@pytest.mark.parametrize("penalty", [1, 1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("design", [wave, twist])
def test_two_classes_equal_libsvm(design, penalty):
    data, new = design(250)[0], design(50, 1)[0]
    fit = ss.SVM(RBF, data).fit(penalty=penalty)
    theirs = libsvm(gaussian(data), data.y, penalty).decision_function(gaussian(data, new))
    # libsvm holds its kernel in single precision.
    np.testing.assert_allclose(fit.decision_function(new), theirs, atol=1e-4 + 1e-8 / penalty)


def test_bare_columns_give_the_linear_machine_on_standardised_inputs():
    data = twist(200)[0]
    x = data.drop(columns="y")
    x = (x - x.mean()) / x.std(ddof=0)
    theirs = SVC(C=1 / (400 * 0.01), kernel="linear", tol=1e-9).fit(x, data.y).decision_function(x)
    np.testing.assert_allclose(
        ss.SVM("y ~ .", data).fit(penalty=0.01).decision_function(), theirs, atol=1e-4
    )


def test_a_product_has_the_anova_kernel():
    data, centring = twist(150)[0], np.eye(150) - 1 / 150
    first, second = (
        centring @ gaussian(data[[name, "y"]], length=1) @ centring for name in ("x0", "x1")
    )
    first, second = (each * 150 / np.trace(each) for each in (first, second))
    gram = first + second + first * second
    fit = ss.SVM("y ~ rbf(x0, length=1) * rbf(x1, length=1)", data).fit(
        penalty=0.01, term_weights={"rbf(x0)": 1}
    )
    np.testing.assert_allclose(
        fit.decision_function(), libsvm(gram, data.y, 0.01).decision_function(gram), atol=1e-4
    )


@pytest.mark.parametrize(
    "terms",
    [
        "g * s(x) + s(z)",
        "s(x) * s(z)",
        "tps(x, z) + C(h)",
        "matern(x, z) + re(g)",
        "polynomial(x, z, w)",
        "lin(w) + s(x, by=w) + s(z, m=1)",
        "s(x, period=2) + sphere(z, w)",
    ],
)
def test_any_formula_equals_libsvm_on_its_gram_matrix(terms, table, tmp_path):
    terms = terms.replace("matern(x, z", "matern(x, z, length=1")
    model, gram = ss.SVM(f"event ~ {terms}", table), ss.gram(terms, table).to_numpy()
    fit = model.fit(penalty=0.003, term_weights={model._terms[0].label: 1})
    theirs = libsvm(gram, table.event, 0.003).decision_function(
        ss.gram(terms, table, table[:40]).to_numpy()
    )
    np.testing.assert_allclose(fit.decision_function(table[:40]), theirs, atol=2e-4)
    fit.save(tmp_path / "model")
    pd.testing.assert_series_equal(ss.load(tmp_path / "model").predict(table), fit.fittedvalues)


def test_a_gram_matrix_feeds_kernel_pca():
    data = twist(80)[0].drop(columns="y")
    ours = KernelPCA(2, kernel="precomputed").fit_transform(
        ss.gram("rbf(., length=2, scale=False)", data)
    )
    np.testing.assert_allclose(
        ours, KernelPCA(2, kernel="rbf", gamma=1 / 8).fit_transform(data), atol=1e-8
    )


@pytest.mark.parametrize("case", ["plain", "balanced", "costs", "repeats", "linear", "grid"])
def test_the_path_equals_libsvm(case):
    data, options, formula = wave(120, 3)[0], {}, "y ~ ." if case in ("linear", "grid") else RBF
    if case == "balanced":
        data = data.groupby("y").head(40)
    elif case == "costs":
        options = {"costs": {1: 2.7}}
    elif case == "repeats":
        data = pd.concat([data, data[:30], data[30:40].assign(y=1 - data.y)], ignore_index=True)
    elif case == "grid":
        data = (3 * data).round().assign(y=data.y)
    model = ss.SVM(formula, data, **options)
    path = model.fit(penalty=0.01).path
    gram = ss.gram(formula[4:], data.drop(columns="y")).to_numpy()
    weights = np.where(data.y, 2.7, 1) if options else None
    for penalty in [
        1e3,
        *np.logspace(0.1, -4.5 if formula == RBF else -3, 12),
        *path.breakpoints.index[3:40:9],
    ]:
        theirs = libsvm(gram, data.y, penalty, weights)
        gaps = path.decision_function(penalty=penalty) - theirs.decision_function(gram)
        at_bound = np.isclose(
            np.abs(theirs.dual_coef_[0]),
            theirs.C * (1 if weights is None else weights[theirs.support_]),
        )
        assert np.ptp(gaps) < 2e-3
        assert at_bound.all() or np.abs(gaps).max() < 2e-3  # the intercept may then not be unique
    assert (np.diff(path.breakpoints.loss) < 1e-6).all()
    assert len(path.plot().axes) == 2


def test_costs_and_priors_weight_the_rows():
    data = wave(200)[0].assign(y=lambda d: d.y.map({0: "control", 1: "case"}))
    fit = ss.SVM(RBF, data, costs={"case": 4}, priors={"case": 0.1}).fit(penalty=1e-3)
    cases = data.y == "case"
    weights = np.where(cases, 4 * 0.1 / cases.mean(), 0.9 / (1 - cases.mean()))
    theirs = libsvm(gaussian(data), cases, 1e-3, weights).decision_function(gaussian(data))
    np.testing.assert_allclose(fit.decision_function(), theirs, atol=1e-4)
    assert fit.classes == ["control", "case"]


@pytest.mark.parametrize(
    ("options", "boundary"),
    [
        ({}, 0.5),
        ({"costs": {1: 3}}, 0.25),
        ({"priors": {0: 0.8, 1: 0.2}}, 0.8),
        ({"costs": {(1, 0): 2}, "priors": {0: 0.8}}, 2 / 3),
    ],
)
def test_the_boundary_moves_to_the_weighted_bayes_rule(options, boundary):
    x = np.linspace(0, 1, 1500)
    data = {"x": x, "y": 1 * (np.random.default_rng(0).uniform(size=1500) < x)}
    calls = ss.SVM("y ~ rbf(x)", data, **options).fit().predict()
    assert 1 - calls.mean() == pytest.approx(boundary, abs=0.05)


@pytest.mark.parametrize("penalty", [0.1, 1e-3, 1e-5])
@pytest.mark.parametrize(("design", "rows"), [(four_classes, 90), (no_majority, 200)])
def test_the_multicategory_machine_has_no_duality_gap(design, rows, penalty):
    data = design(rows)[0]
    fit = ss.SVM(RBF, data).fit(penalty=penalty)
    assert fit.objective == pytest.approx(
        general_dual(gaussian(data), data.y.to_numpy(), penalty)[0], rel=2e-6
    )
    values, k = fit.decision_function().to_numpy(), data.y.nunique()
    np.testing.assert_allclose(values.sum(axis=1), 0, atol=1e-8)
    anchors = pd.DataFrame(fit._expansion.anchors)
    spreads, c = data[anchors.columns].std(ddof=0), fit._expansion.coefficients
    norms = np.vdot(
        c @ np.exp(-cdist(anchors / spreads, anchors / spreads, "sqeuclidean") / 4.5), c
    )
    loss = np.sum(
        np.maximum(values + 1 / (k - 1), 0) * (data.y.to_numpy()[:, None] != np.arange(k))
    )
    assert loss / rows + penalty * norms / 2 == pytest.approx(fit.objective, rel=1e-7)


def test_the_multicategory_dual_of_two_classes_is_the_two_class_machine():
    data = wave(100)[0]
    optimum = general_dual(gaussian(data), data.y.to_numpy(), 1e-3)[0]
    theirs = libsvm(gaussian(data), data.y, 1e-3)
    c, margins = theirs.dual_coef_[0], (2 * data.y - 1) * theirs.decision_function(gaussian(data))
    norm = c @ gaussian(data)[np.ix_(theirs.support_, theirs.support_)] @ c
    assert np.maximum(1 - margins, 0).mean() + 1e-3 * norm == pytest.approx(optimum, rel=1e-5)
    assert ss.SVM(RBF, data).fit(penalty=1e-3).objective == pytest.approx(optimum, rel=1e-6)


def test_the_bayes_rule_is_found_where_no_class_has_a_majority():
    new, truth = no_majority(5000, 1)
    calls = ss.SVM("y ~ rbf(x0)", no_majority(1000)[0]).fit().predict(new)
    assert expected_error(calls, truth) < 1 - truth.max(axis=1).mean() + 0.01
    contested = (truth.max(axis=1) < 0.5) & (truth.argmax(axis=1) == 1)
    assert (calls[contested] == 1).mean() > 0.7


def test_a_table_of_costs_gives_its_bayes_rule():
    costs = pd.DataFrame([[0, 1, 1], [2.5, 0, 2.5], [1, 1, 0]])
    (new, truth), data = no_majority(5000, 1), no_majority(1000)[0]
    calls = ss.SVM("y ~ rbf(x0)", data, costs=costs).fit().predict(new)
    risks = truth @ costs.to_numpy()
    assert (calls == risks.argmin(axis=1)).mean() > 0.9 > (calls == truth.argmax(axis=1)).mean()


def test_gacv_and_xi_alpha_are_their_formulas():
    data, penalties = wave(150)[0], [1e-2, 1e-3]
    model = ss.SVM(RBF, data)
    gacv, xa = (model.fit(method, penalty=penalties).tuning.criterion for method in ("gacv", "xa"))
    for penalty in penalties:
        theirs, a = libsvm(gaussian(data), data.y, penalty), np.zeros(150)
        a[theirs.support_] = np.abs(theirs.dual_coef_[0])
        margins = (2 * data.y - 1) * theirs.decision_function(gaussian(data))
        slack = np.maximum(1 - margins, 0)
        assert gacv[penalty] == pytest.approx(
            np.mean(slack + np.where(margins < -1, 2, 1) * a), rel=0.03
        )
        assert xa[penalty] == pytest.approx(np.mean(slack + a >= 1), abs=0.02)


def test_the_multicategory_held_out_loss_is_that_of_leaving_out_each_row():
    data = four_classes(50)[0]
    formula = "y ~ rbf(., length=2, scale=False)"
    left_out = [
        ss.SVM(formula, data.drop(i)).fit(penalty=0.03).decision_function(data).loc[i]
        for i in data.index
    ]
    losses = np.maximum(np.array(left_out) + 1 / 3, 0) * (
        data.y.to_numpy()[:, None] != np.arange(4)
    )
    held_out = ss.SVM(formula, data).fit(penalty=[0.03], folds=50).tuning.criterion.iloc[0]
    assert held_out == pytest.approx(losses.sum(axis=1).mean(), rel=0.02)


def test_the_multicategory_gacv_is_its_formula():
    data, total = four_classes(60)[0], 0
    machine = HingeMachine((np.arange(4)[:, None] != data.y.to_numpy()) / 60)
    found = machine.solve(gaussian(data), 0.01)
    for y, f, c in zip(data.y, found.decisions.T, found.coefficients.T, strict=True):
        below, others = f < -1 / 3 - 1e-5, np.arange(4) != y
        nearest = np.where(below, -1 / 3, below.sum() / (4 - below.sum()) / 3)
        total += np.sum((f + 1 / 3 + 3 * c * (-1 / 3 - nearest))[others & ~below])
    assert GACV(machine, np.ones(60)).score(found, gaussian(data)) == pytest.approx(
        total / 60, rel=1e-4
    )


@pytest.mark.parametrize("method", ["cv", "gacv", "xa"])
def test_each_method_tunes_the_length_and_the_penalty(method):
    new, truth = wave(3000, 1)
    fit = ss.SVM("y ~ rbf(.)", wave(400)[0]).fit(method)
    assert expected_error(fit.predict(new), truth) < 0.115
    assert fit.tuning.iloc[:, 0].nunique() > 1


@pytest.mark.parametrize(
    ("loss", "function"),
    [("logistic", lambda m: np.logaddexp(0, -m)), ("exponential", lambda m: np.exp(-m))],
)
def test_smooth_losses_reach_their_minimum(loss, function):
    data = wave(60)[0]
    values, vectors = np.linalg.eigh(gaussian(data))
    root, signs = vectors[:, -25:] * np.sqrt(values[-25:]), 2 * data.y - 1
    found = minimize(
        lambda b: function(signs * (b[0] + root @ b[1:])).mean() + 1e-3 * b[1:] @ b[1:],
        np.zeros(26),
        tol=1e-9,
    )
    fit = ss.SVM(RBF, data, loss=loss).fit(penalty=1e-3)
    np.testing.assert_allclose(fit.decision_function(), found.x[0] + root @ found.x[1:], atol=2e-3)
    assert ss.SVM("y ~ rbf(.)", data, loss=loss).fit().converged


def test_a_fine_pattern_is_found_beyond_lengths_that_learn_nothing():
    x = np.random.default_rng(0).uniform(size=(1200, 2))
    data = pd.DataFrame(x).add_prefix("x").assign(y=(8 * x).astype(int).sum(axis=1) % 2)
    calls = ss.SVM("y ~ rbf(.)", data[:800]).fit().predict(data[800:])
    assert (calls != data.y[800:]).mean() < 0.15


def test_strength_is_calibrated_and_can_answer_none_of_the_above():
    (new, truth), fit = four_classes(3000, 1), ss.SVM("y ~ rbf(.)", four_classes(500)[0]).fit()
    strength, chances = fit.strength(new), truth[np.arange(3000), fit.predict(new)]
    for rows in np.array_split(np.argsort(strength.to_numpy()), 3):
        assert strength[rows].mean() == pytest.approx(chances[rows].mean(), abs=0.1)
    assert fit.predict(new[:50] + 9, min_strength=0.05).isna().all()
    assert fit.predict(new, min_strength=0.05).notna().mean() > 0.99


def test_the_weight_of_an_idle_kernel_is_tuned_down():
    data, rng = wave(200)[0].assign(id=np.arange(200)), np.random.default_rng(0)
    noise = rng.normal(size=(200, 30))
    context = {"K": pd.DataFrame(noise @ noise.T)}
    model = ss.SVM("y ~ rbf(x0, x1, length=0.5) + kernel(id, K)", data, context=context)
    assert model.fit().kernel_parameters["kernel(id, K) weight"] < 0.1
    alone = ss.SVM("y ~ rbf(x0, x1, length=0.5)", data).fit(penalty=1e-3)
    variance = 1 - gaussian(data.drop(columns="id"), length=0.5).mean()
    without = model.fit(penalty=1e-3 / variance, term_weights={"kernel(id, K)": 0})
    np.testing.assert_allclose(without.decision_function(), alone.decision_function(), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "fitting", "message"),
    [
        ({"costs": [1, 2]}, {}, "must name the classes"),
        ({"costs": {7: 2}}, {}, "Unknown class 7"),
        ({"costs": {1: -2}}, {}, "A cost must be"),
        ({"costs": {(1, 1): 2}}, {}, "only a true class and another"),
        ({"priors": {0: 0.5}}, {}, "priors lacks"),
        ({"loss": "logistic"}, {}, "is for two classes"),
        ({"loss": "hinj"}, {}, "Did you mean 'hinge'"),
        ({}, {"method": "xa"}, "needs two classes"),
        ({}, {"penalty": -1}, "penalty must be"),
    ],
)
def test_refusals(options, fitting, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        ss.SVM("y ~ rbf(.)", four_classes(60)[0], **options).fit(**fitting)


def test_too_many_rows_are_refused():
    with pytest.raises(ss.SSANOVAError, match="the limit is 20,000 rows"):
        ss.SVM("y ~ .", wave(20_001)[0])


@pytest.mark.parametrize("seed", range(3))
def test_one_extreme_row_does_not_end_the_search(seed):
    x, z = np.random.default_rng(seed).normal(size=(2, 150))
    data = {"x": np.where(x == x.max(), 999, x), "z": z, "y": x > 0}
    assert (ss.SVM("y ~ x + z", data).fit().fittedvalues != data["y"]).mean() < 0.05
