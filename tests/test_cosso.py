"""COSSO and basis pursuit, against their kernels and their published simulations."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

import ssanova as ss
from benchmarks.designs import cosso_example, pursuit_example

TRUE = ["s(x1)", "s(x2)", "s(x3)", "s(x4)"]
ADDITIVE = "y ~ s(., domain=(0, 1))"


def smooth_kernel(x, z):
    def k2(t):
        return ((t - 0.5) ** 2 - 1 / 12) / 2

    gap = np.abs(x[:, None] - z) - 0.5
    return np.outer(k2(x), k2(z)) - (gap**4 - gap**2 / 2 + 7 / 240) / 24


def kernels(data):
    columns = data.drop(columns="y").to_numpy().T
    return [np.outer(x - 0.5, x - 0.5) + smooth_kernel(x, x) for x in columns]


def responses(family, truth):
    rng, eta = np.random.default_rng(0), (truth - truth.mean()) / 4
    return {
        "gaussian": rng.normal(truth),
        "bernoulli": 1 * (2 * eta > rng.logistic(size=len(eta))),
        "poisson": rng.poisson(np.exp(eta)),
        "multinomial": (np.outer(eta, [2, 0, -1]) + rng.gumbel(size=(len(eta), 3))).argmax(axis=1),
    }[family]


@pytest.mark.parametrize("interactions", [False, True])
@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson", "multinomial"])
def test_optimality_holds_for_the_exact_kernels(family, interactions):
    data, truth = cosso_example(120, 4 if interactions else 6)
    data["y"], grams = responses(family, truth), kernels(data)
    if interactions:
        grams += [grams[j] * grams[k] for j in range(4) for k in range(j + 1, 4)]
    model = ss.COSSO(ADDITIVE + "**2" * interactions, data, family, measure="uniform")
    path = model.fit("bic", adaptive=False).path
    observed = pd.get_dummies(data.y) if family == "multinomial" else data[["y"]]
    for penalty in path.index[0] / 10 ** np.array([0, 0.1, 0.6, 1.2, 1.8]):
        fit = model.fit(penalty=penalty, adaptive=False)
        residuals = observed.to_numpy(float) - pd.DataFrame(fit.fittedvalues).to_numpy()
        scores = np.sqrt([np.vdot(residuals, k @ residuals) for k in grams]) / len(data) / penalty
        active = path.columns.isin(fit.selected)
        assert scores.max() < 1.02  # the kernels also hold the features that a fit leaves out
        assert (scores[active] > 0.99).all()
        assert active.any() == (penalty < path.index[0])
        np.testing.assert_allclose(residuals.sum(axis=0), 0, atol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "poisson", "multinomial"])
def test_optimality_holds_over_the_features_at_every_step(family):
    data, truth = cosso_example(60, 12)
    model = ss.COSSO("y ~ s(.)", data.assign(y=responses(family, truth)), family)
    choice, loss = model._select(model.fit("gcv", adaptive=False)._found.plan)[0], model._loss
    values, owners, steps = choice.columns.values, choice.columns.owners, choice.tuned.steps
    for step, beta in zip(steps, choice.columns.dense(steps).transpose(1, 0, 2), strict=True):
        score = loss.derivatives(loss.predictors(step.free, beta.T @ values)).score
        scores = values @ score.T @ loss.feeding.penalised / 60 / step.penalty
        for term in range(12):
            own, norm = scores[owners == term], np.linalg.norm(beta[owners == term])
            gap = (
                np.linalg.norm(own - beta[owners == term] / norm)
                if norm
                else np.linalg.norm(own) - 1
            )
            assert gap < 1e-5


def test_a_wiggly_term_gets_the_features_that_it_needs():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 1000))
    truth = np.sin(30 * x**2)
    fit = ss.COSSO("y ~ s(.)", {"x": x, "z": z, "y": rng.normal(truth, 0.1)}).fit()
    assert fit.selected == ["s(x)"]
    assert np.mean((fit.fittedvalues - truth) ** 2) < 1e-3


@pytest.mark.parametrize("cycles", [10, 24])
def test_an_oscillation_beyond_the_first_features_is_found(cycles):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(500, 10))).add_prefix("x")
    truth = np.cos(2 * np.pi * cycles * data.x0) + data.x1
    fit = ss.COSSO("y ~ s(.)", data.assign(y=rng.normal(truth, 0.3))).fit()
    assert fit.selected == ["s(x0)", "s(x1)"]
    assert np.mean((fit.fittedvalues - truth) ** 2) < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_a_slight_slope_is_found_beside_strong_curves(seed):
    data = cosso_example(5000, 8, seed)[0]
    data["y"] += 6 * np.sqrt(1.74 / 5000) * data.x5 / data.x5.std()  # six standard errors
    assert ss.COSSO("y ~ s(.)", data).fit().selected == [*TRUE, "s(x5)"]


def test_two_idle_terms_are_seldom_admitted():
    false = 0
    for seed in range(80):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.uniform(size=(150, 6)), columns=list("abcdef"))
        data["y"] = rng.normal(data.a + data.b + data.c + data.d, 0.7)
        false += len({"s(e)", "s(f)"} & set(ss.COSSO("y ~ s(.)", data).fit().selected))
    assert false <= 6


def test_a_weak_term_is_found_beside_a_very_strong_one():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(300, 4)), columns=list("abcd"))
    data["y"] = 300 * data.a + 2 * data.b + rng.normal(size=300)
    assert ss.COSSO("y ~ s(.)", data).fit().selected[:2] == ["s(a)", "s(b)"]
    assert ss.Garrote("y ~ .", data).fit("bic").selected == ["a", "b"]


def test_a_factor_of_many_levels_hides_nothing_and_its_coding_does_not_matter():
    data = cosso_example(200, 5)[0].assign(id=[f"p{row}" for row in range(200)])
    data["g"] = np.resize(list("aaaabbc"), 200)
    data["y"] += 3 * (data.g == "b")
    fit = ss.COSSO("y ~ s(.)", data).fit()
    assert fit.selected == [*TRUE, "s(g)"]
    other = ss.COSSO("y ~ s(.)", data.assign(g=data.g.replace("a", "z"))).fit()
    np.testing.assert_allclose(other.fittedvalues, fit.fittedvalues, atol=1e-3)


def test_the_one_step_update_is_the_published_one():
    data = cosso_example(60, 5)[0]
    grams, y, n = kernels(data), data.y.to_numpy(), 60
    centring = np.eye(n) - 1 / n

    def spline(theta, ridge):
        gram = centring @ np.tensordot(theta, grams, 1) @ centring
        c = np.linalg.solve(gram + n * ridge * np.eye(n), centring @ y)
        return (
            c,
            y.mean() + gram @ c,
            1 + np.trace(np.linalg.solve(gram + n * ridge * np.eye(n), gram)),
        )

    def gcv(ridge):
        _, fitted, edf = spline(np.ones(5), ridge)
        return np.mean((y - fitted) ** 2) / (1 - edf / n) ** 2

    def update(ridge, penalty):
        c = spline(np.ones(5), ridge)[0]
        columns = centring @ np.array([gram @ c for gram in grams]).T
        # Completing the square turns the cost of theta into a shift of the target.
        shift = np.linalg.pinv(columns).T.sum(axis=1) * n * penalty**2 / ridge / 2
        return spline(nnls(columns, centring @ y - n * ridge * c / 2 - shift)[0], ridge)[1]

    model = ss.COSSO(ADDITIVE, data, measure="uniform")
    fit = model.fit("gcv", adaptive=False, algorithm="one-step")
    ridges = np.logspace(-7, -2, 151)
    near = ridges[np.array([gcv(r) for r in ridges]) < 1.01 * min(map(gcv, ridges))]
    assert min(np.abs(update(r, fit.penalty) - fit.fittedvalues).max() for r in near) < 0.05


@pytest.mark.filterwarnings("ignore::ssanova.ExtrapolationWarning")
@pytest.mark.parametrize(
    ("options", "bound"),
    [({}, 0.8), ({"method": "gcv", "adaptive": False, "algorithm": "one-step"}, 1.2)],
)
def test_example_1_has_the_published_error(options, bound):
    (new, truth), errors = cosso_example(1000, seed=99), []
    for seed in range(15):
        fit = ss.COSSO("y ~ s(.)", cosso_example(seed=seed)[0]).fit(**options)
        errors.append(np.mean((fit.predict(new) - truth) ** 2))
    assert np.mean(errors) < bound


@pytest.mark.parametrize("method", ["bic", "gcv", "cv", "cv1se"])
def test_each_criterion_finds_the_true_terms(method):
    assert set(TRUE) <= set(
        ss.COSSO("y ~ s(.)", cosso_example(150)[0]).fit(method, folds=4).selected
    )


def test_four_smooths_are_found_among_more_than_there_are_rows():
    assert ss.COSSO("y ~ s(.)", cosso_example(200, 250)[0]).fit().selected == TRUE


def test_refit_is_the_model_of_the_selected_terms_and_says_so(tmp_path):
    data = cosso_example(200, 5)[0]
    data["y"] += 12 * (data.x1 - 0.5) * (data.x5 - 0.5)
    data.loc[3, "x2"] = np.nan
    fit = ss.COSSO("y ~ (s(x1) + s(x2) + s(x5))**2 + s(x3, k=6) + s(x4)", data).fit()
    assert set(fit.selected) == {*TRUE, "s(x1):s(x5)"}
    refit = fit.refit()
    direct = ss.SSANOVA("y ~ s(x1) * s(x5) + s(x2) + s(x3, k=6) + s(x4)", data).fit()
    np.testing.assert_allclose(refit.fittedvalues, direct.fittedvalues, atol=1e-3)
    refit.save(tmp_path / "refit")
    notes = " ".join(ss.load(tmp_path / "refit").summary().notes)
    assert "p-values and intervals ignore that selection" in notes
    assert "The interactions need s(x5)" in notes


def test_frequencies_tell_true_terms_from_false():
    shares = ss.COSSO("y ~ s(.)", cosso_example(300, 8)[0]).fit().frequencies(10)
    assert shares[TRUE].min() >= 0.9
    assert shares.drop(TRUE).max() <= 0.2


@pytest.mark.parametrize("seed", range(2))
def test_basis_pursuit_ranks_the_true_inputs_first(seed):
    fit = ss.BasisPursuit("y ~ s(.)", pursuit_example(seed=seed)[0], "bernoulli").fit(draws=19)
    assert list(fit.importance.index[:2]) == ["s(x6)", "s(x3)"]
    assert set(fit.importance.index[:4]) == {"s(x1)", "s(x3)", "s(x6)", "s(x8)"}
    # With seed 1 the fifth has a p-value of about 0.05, so the draws decide whether it is kept.
    assert set(fit.selected) in [set(fit.importance.index[:count]) for count in (4, 4 + seed)]


def test_basis_pursuit_is_optimal_over_the_exact_representers():
    data = pursuit_example(150)[0][["x3", "x6", "y"]][:40]
    model = ss.BasisPursuit(ADDITIVE, data, "bernoulli", measure="uniform")
    columns = []
    for x in data[["x3", "x6"]].to_numpy().T:  # with so few rows, each is a representer
        sections = smooth_kernel(x, x)
        columns += [(x - x.mean())[None] / x.std(), sections / np.sqrt(sections.var(axis=1).mean())]
    columns = np.vstack(columns)
    for penalty in (0.1, 0.03, 0.01):
        fit = model.fit(penalty=penalty, draws=0)
        risks = fit.fittedvalues.to_numpy()
        assert np.abs(columns @ (data.y - risks)).max() / 40 == pytest.approx(penalty, rel=0.01)


def test_basis_pursuit_finds_an_interaction():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(300, 3)), columns=list("abc"))
    wave, line = (each - each.mean() for each in (np.cos(6 * data.b), data.c))  # no main effects
    data["y"] = rng.normal(data.a + 3 * wave * line, 0.3)
    fit = ss.BasisPursuit("y ~ (s(.))**2", data).fit(draws=19, representers=30)
    assert fit.selected == ["s(a)", "s(b):s(c)"]


def test_a_repeated_term_stays_out_as_its_original_grows():
    x = np.random.default_rng(0).uniform(size=(2, 600))
    data = {"x": x[0], "again": 2.54 * x[0], "y": np.sin(40 * x[0]) + 0.2 * x[1]}
    fit = ss.COSSO("y ~ s(.)", data).fit()
    assert fit.selected == ["s(x)"]
    assert "Left out: s(again) repeats s(x)." in fit.summary().notes


def test_many_binary_rows_get_the_features_that_they_need():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(6000, 3))).add_prefix("x")
    truth = 2 * np.sin(30 * data.x0) + data.x1
    fit = ss.COSSO("y ~ s(.)", data.assign(y=truth > rng.logistic(size=6000)), "bernoulli").fit()
    assert fit.selected == ["s(x0)", "s(x1)"]
    assert np.mean((fit.predict(which="linear") - truth) ** 2) < 0.05
