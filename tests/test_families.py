"""What every family must do."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ssanova as ss
from ssanova.design import sparse
from ssanova.families import Family
from tests.families import MODELS, family_table, model

DATA = family_table()
every_family = pytest.mark.parametrize("name", MODELS)
CANONICAL = [name for name in MODELS if model(name, DATA).family.canonical]


def test_every_family_is_covered():
    ours = {name for name, kind in Family._known.items() if kind.__module__.startswith("ssanova")}
    assert ours <= set(MODELS)


def fitted_blocks(name):
    result = model(name, DATA).fit()
    for batch in result.model._problem.batches:
        yield result.model._problem.units(batch), batch.gather(result._rows.functions)


def differences(function, eta):
    steps = 1e-5 * np.eye(len(eta))[:, :, None]
    return np.array([(function(eta + step) - function(eta - step)) / 2e-5 for step in steps])


@every_family
def test_derivatives_match_finite_differences(name):
    for units, eta in fitted_blocks(name):
        family, y = units.family, units.y
        found = family.derivatives(y, eta)
        slope = differences(lambda at, f=family, y=y: f.derivatives(y, at).deviance, eta)
        np.testing.assert_allclose(found.score, -slope / 2, atol=1e-6)
        slope = differences(
            lambda at, f=family, u=units: f.log_likelihoods(u.y, at, u.precision, 1.0), eta
        )
        np.testing.assert_allclose(found.score * units.precision, slope, atol=1e-6)
        for quantity in family.quantities().values():
            slope = differences(lambda at, q=quantity: q.link(at)[0], eta).swapaxes(0, 1)
            np.testing.assert_allclose(quantity.link(eta)[1] + 0 * slope, slope, atol=1e-6)

        def hessian(y, family=family, eta=eta):
            return -differences(lambda at: family.derivatives(y, at).score, eta)

        # Where the information is the Hessian's expectation, that is a sum over y, or, as the
        # score is linear in y, its value at the mean.
        if name in ("gamma", "inverse_gaussian", "known alpha"):
            expected = hessian(np.exp(eta[0]))
        elif name == "negative_binomial":
            expected = hessian(y)
            expected[0], expected[1, 0] = hessian(np.exp(eta[0]))[0], 0
        elif np.isnan(y).any():
            risk = family.quantities()["mean"].at(eta)[1]
            given = [
                hessian(np.array([y[0], np.where(np.isnan(y[0]), left, y[1])])) for left in (0, 1)
            ]
            expected = (1 - risk) * given[0] + risk * given[1]
        else:
            expected = hessian(y)
        np.testing.assert_allclose(found.information, expected, atol=1e-5, rtol=1e-6)


@every_family
def test_the_whole_results_surface(name):
    result = model(name, DATA).fit()
    assert result.converged
    assert result.anova().pvalue.filter(like="s(x)").min() < 0.01
    assert result.edf.sum() == pytest.approx(result.nobs - result.df_resid)
    assert (result.conf_int()[0] < result.params).all()
    np.testing.assert_allclose(result.predict(DATA), result.fittedvalues, atol=1e-9)
    np.testing.assert_allclose(result.predict(which="linear"), result.linear_predictor, atol=1e-9)
    assert (result.resid_deviance**2).sum() == pytest.approx(result.deviance)
    assert np.nanstd(result.resid_pearson) / np.sqrt(result.scale) == pytest.approx(1, abs=0.15)
    np.testing.assert_array_equal(np.sign(result.resid_working), np.sign(result.resid_response))
    for which in result.model.family.quantities():
        table = result.effect("x", which=which).summary_frame()
        assert ((table.mean_ci_lower < table["mean"]) & (table["mean"] < table.mean_ci_upper)).all()
    assert len(result.plot().axes) >= 3
    assert result.effect("x").plot().get_xlabel() == "x"
    assert str(pickle.loads(pickle.dumps(result)).summary()) == str(result.summary())


@every_family
def test_weights_are_repeats_and_row_order_is_nothing(name):
    twice = DATA[DATA.unit % 3 == 0]
    repeated = pd.concat([DATA, twice.assign(unit=twice.unit + 1000)]).sample(
        frac=1, random_state=0
    )
    one = model(name, DATA, freq_weights=1 + (DATA.unit % 3 == 0)).fit()
    other = model(name, repeated).fit()
    pd.testing.assert_frame_equal(one.summary().tables[1], other.summary().tables[1], atol=1e-5)
    np.testing.assert_allclose(one.predict(DATA), other.predict(DATA), atol=1e-6)
    assert (one.nobs, one.aic) == pytest.approx((other.nobs, other.aic))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "multinomial"])
def test_an_offset_is_a_known_slope(name):
    free, moved = (
        model(name, DATA, f"s(x) + lin(z){more}").fit() for more in ("", " + offset(z / 4)")
    )
    np.testing.assert_allclose(free.fittedvalues, moved.predict(DATA), atol=3e-3, rtol=3e-3)
    np.testing.assert_allclose((free.params - moved.params).filter(like="lin(z)"), 0.25, atol=1e-3)


@every_family
def test_simulation_follows_the_fit(name):
    result = model(name, DATA, "lin(x) + lin(z)").fit()
    first = result.simulate(seed=1)
    assert first.equals(result.simulate(seed=1))
    assert not first.equals(result.simulate(seed=2))
    shuffled = model(name, DATA[::-1], "lin(x) + lin(z)").fit().simulate(seed=1)
    np.testing.assert_array_equal(
        *(
            np.asarray(s.select_dtypes(exclude=float) if s.ndim > 1 else s.astype(str).str[:5])
            for s in (first, shuffled[::-1])
        )
    )
    many = pd.concat(
        [DATA.assign(unit=DATA.unit + 1000 * copy) for copy in range(40)], ignore_index=True
    )
    drawn = result.simulate(many, var_weights=np.full(len(many), 3) if name == "binomial" else None)
    many[list(pd.DataFrame(drawn))] = pd.DataFrame(drawn)
    again = model(name, many, "lin(x) + lin(z)").fit()
    assert ((again.params - result.params).abs() < 4 * again.bse).all()
    assert again.scale == pytest.approx(result.scale, rel=0.06)


@pytest.mark.parametrize("name", CANONICAL)
def test_approximate_leave_one_unit_out_is_near_brute_force(name):
    data, terms = family_table(150, seed=4), "s(x)"
    data = data.assign(right=data.right.fillna(0))[data.groupby("unit").x.transform("size") <= 3]
    result = model(name, data, terms).fit(smoothing=0.01)
    problem, index, moves = result.model._problem, np.arange(len(data)), []
    for batch in problem.batches:
        units, eta = problem.units(batch), batch.gather(result._rows.functions)
        without = np.empty_like(eta)
        for unit, rows in enumerate(batch.take(index).reshape(-1, batch.count).T):
            weights = np.where(np.isin(index, rows), 1e-9, 1)
            refit = model(name, data, terms, var_weights=weights).fit(smoothing=0.01)
            without[:, unit] = batch.gather(refit._rows.functions)[:, unit]
        statistic = units.family.statistic(units.y, eta)
        statistic = statistic - np.average(
            statistic, axis=1, weights=units.precision, keepdims=True
        )
        moves.append((statistic * (eta - without)).sum(axis=0) @ units.precision)
    brute, observed = sum(moves) / result.nobs, result.deviance / 2 / result.nobs
    scores = {
        m: model(name, data, terms).fit(m, smoothing=0.01).criterion
        for m in ("loo", "gacv", "rangacv")
    }
    assert scores["loo"] / 2 - observed == pytest.approx(brute, rel=0.1)
    if name != "poisson":  # whose weights vary too much for GACV's averages
        assert scores["gacv"] - observed == pytest.approx(brute, rel=0.2)
    assert scores["rangacv"] - observed == pytest.approx(scores["gacv"] - observed, rel=0.15)


@pytest.mark.parametrize(
    "name", ["poisson", "multinomial", "bivariate_bernoulli", "correlated_bernoulli"]
)
@pytest.mark.parametrize("method", ["gacv", "rangacv", "ubr", "gcv", "loo"])
def test_every_criterion_gives_a_fit_near_reml(name, method):
    reml, other = (model(name, DATA).fit(each) for each in ("reml", method))
    assert other.converged
    assert (
        other.criterion <= model(name, DATA).fit(method, smoothing=reml.smoothing).criterion + 1e-4
    )
    assert np.std(np.asarray(other.fittedvalues - reml.fittedvalues)) < 0.2 * np.std(
        np.asarray(reml.fittedvalues)
    )


@pytest.mark.parametrize(
    "name", ["negative_binomial", "ordinal", "multinomial", "unshared", "roles"]
)
def test_compiled_sums_give_the_same_fit(name, monkeypatch):
    dense = model(name, DATA).fit()
    expected = dense.get_prediction().summary_frame().select_dtypes(float)
    monkeypatch.setattr(sparse, "_pays", lambda designs, rows: True)
    compiled = model(name, DATA).fit()
    np.testing.assert_allclose(
        compiled.get_prediction().summary_frame().select_dtypes(float), expected, atol=1e-7
    )


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("normal ~ s(x)", "poisson", "must be a count, but is"),
        ("cost ~ s(x)", "negative_binomial", r"offset\(log\(exposure\)\)"),
        ("count ~ s(x)", "gamma", "must be positive.*is 0"),
        ("normal ~ s(x)", "inverse_gaussian", "must be positive"),
        ("count ~ s(x)", "binomial", r"cbind\(successes, failures\)"),
        ("cbind(wins, losses - 1) ~ s(x)", "binomial", "losses - 1 must be a count, but is -1"),
        ("kind ~ s(x)", "ordinal", r"Ordinal\(order="),
        ("kind ~ s(x)", ss.families.Ordinal(["p", "q"]), "'r', which order= lacks"),
        ("normal ~ s(x)", "multinomial", "limit is 100 classes"),
        ("kind ~ s(x)", ss.families.Multinomial("qq"), "Did you mean 'q'"),
        ("kind ~ s(x) + offset(z)", "multinomial", "cancels"),
        ("right ~ s(x)", "bivariate_bernoulli", "two responses"),
        ("right + grade ~ s(x)", "bivariate_bernoulli", "two values"),
        ("sick ~ s(x)", "correlated_bernoulli", "unit="),
        ("sick ~ s(x)", ss.families.CorrelatedBernoulli("g"), "limit is 12"),
        ("sick ~ s(x)", ss.families.CorrelatedBernoulli("z"), "has one row"),
        ("I(0 * count) ~ s(x)", "poisson", "0 in every row"),
    ],
)
def test_responses_outside_the_family(formula, family, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        ss.SSANOVA(formula, DATA, family)


def test_a_class_with_one_row():
    data = DATA.assign(
        kind=DATA.kind.where(DATA.index != 7, "lone"), grade=DATA.grade.where(DATA.index != 7, 9)
    )
    for name in ("multinomial", "ordinal"):
        result = model(name, data, "s(x)").fit()
        assert result.converged
        assert result.fittedvalues.sum().min() == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("name", ["multinomial", "base class"])
@pytest.mark.parametrize(
    ("rows", "term"),
    [("x > 0.8", r"s\(x\)"), ("0.4 < x < 0.6", r"s\(x\)"), ("g == 'a' and z > 0", "g")],
)
def test_a_separated_class_is_named(name, rows, term):
    data = DATA.assign(kind=DATA.kind.where(~DATA.eval(rows), "apart"))
    with pytest.warns(ss.SeparationWarning, match=f"apart: {term}") as caught:
        assert not model(name, data, "s(x) + g").fit().converged
    assert len(caught) == 1


@pytest.mark.parametrize("name", ["bivariate_bernoulli", "unshared", "correlated_bernoulli"])
def test_members_that_never_disagree(name):
    data = DATA.assign(right=DATA.left, sick=DATA.groupby("unit").sick.transform("first"))
    data = data[data.groupby("unit").x.transform("size") == 2]
    with pytest.warns(ss.SeparationWarning, match="never disagree") as caught:
        assert not model(name, data).fit().converged
    assert len(caught) == 1


def test_a_level_with_no_counts():
    with pytest.warns(ss.SeparationWarning, match="by g:"):
        model("poisson", DATA.assign(count=DATA["count"] * (DATA.g == "a"))).fit()


def test_counts_with_no_overdispersion_give_the_poisson_fit():
    data = DATA.assign(spread=np.random.default_rng(0).binomial(8, 0.2 + 0.5 * DATA.x))
    result = model("negative_binomial", data).fit()
    poisson = model("poisson", data.assign(count=data.spread)).fit()
    assert result.converged
    assert result.params["alpha"] < 1e-4
    np.testing.assert_allclose(result.fittedvalues, poisson.fittedvalues, rtol=2e-3)
