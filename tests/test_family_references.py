"""Each family equals an independent fit of the same model."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from statsmodels.miscmodels.ordinal_model import OrderedModel

import ssanova as ss
from ssanova.families import BivariateBernoulli, CorrelatedBernoulli, Multinomial, Ordinal
from tests.conftest import assert_same_fit, fit
from tests.families import family_table, model

DATA = family_table()
LINES = "lin(x) + lin(z)"
LOG = sm.families.links.Log()


def assert_same_table(ours, params, bse, rtol=1e-5):
    np.testing.assert_allclose(ours.params, params, rtol=rtol, atol=1e-6)
    np.testing.assert_allclose(ours.bse, bse, rtol=rtol)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("normal", sm.families.Gaussian()),
        ("left", sm.families.Binomial()),
        ("wins + losses", sm.families.Binomial()),
        ("count", sm.families.Poisson()),
        ("spread", sm.families.NegativeBinomial(alpha=0.4)),
        ("cost", sm.families.Gamma(LOG)),
        ("wait", sm.families.InverseGaussian(LOG)),
    ],
)
def test_glm(response, family):
    ours = fit(f"{response} ~ {LINES} + offset(x * z)", DATA, family)
    theirs = smf.glm(f"{response} ~ x + z", DATA, family=family, offset=DATA.x * DATA.z).fit(
        tol=1e-14
    )
    assert_same_table(ours, theirs.params, theirs.bse)
    for name in (
        "llf",
        "aic",
        "deviance",
        "scale",
        "fittedvalues",
        "resid_pearson",
        "resid_deviance",
    ):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-6, err_msg=name
        )


@pytest.mark.parametrize(
    "family",
    [sm.families.Gamma(), sm.families.Binomial(sm.families.links.Probit()), sm.families.Tweedie()],
)
def test_an_unsupported_link_or_family(family):
    with pytest.raises(ss.SSANOVAError, match=r"link is not supported|Unknown family 'Tweedie'"):
        ss.SSANOVA("cost ~ s(x)", DATA, family)


@pytest.mark.parametrize("factor", [1, 3000])
def test_negative_binomial_with_its_shape(factor):
    rng = np.random.default_rng(0)
    data = DATA.assign(spread=rng.poisson(rng.gamma(2, factor * np.exp(DATA.x + DATA.z / 2))))
    ours = model("negative_binomial", data, LINES).fit()
    theirs = smf.negativebinomial("spread ~ x + z", data).fit(
        ours.params.round(1).to_numpy(), "newton", disp=0
    )
    np.testing.assert_allclose(ours.params, theirs.params, rtol=1e-5)
    np.testing.assert_allclose(ours.bse, theirs.bse, rtol=0.05)  # theirs use the observed Hessian
    assert (ours.llf, ours.aic) == pytest.approx((theirs.llf, theirs.aic))


def test_binomial_forms_agree():
    data = DATA.assign(trials=DATA.wins + DATA.losses)
    counts = fit(
        "cbind(wins, losses) ~ lin(x)",
        pd.concat([data, data[:1].assign(wins=0, losses=0)]),
        "binomial",
    )
    assert counts.nobs == len(data)
    assert_same_fit(
        counts, fit("I(wins / trials) ~ lin(x)", data, "binomial", var_weights="trials")
    )
    long = pd.concat([data.assign(y=1, n=data.wins), data.assign(y=0, n=data.losses)])
    single = fit("y ~ lin(x)", long, "binomial", freq_weights="n")
    assert_same_table(counts, single.params, single.bse)


def test_multinomial():
    theirs = sm.MNLogit(DATA.kind, sm.add_constant(DATA[["x", "z"]])).fit(disp=0)
    based = fit(f"kind ~ {LINES}", DATA, Multinomial("p"))
    assert_same_table(based, theirs.params.T.stack(), theirs.bse.T.stack())
    assert based.params.index[:2].tolist() == ["q: Intercept", "q: lin(x)"]
    free = fit(f"kind ~ {LINES}", DATA, "multinomial")
    by_class = free.params.to_numpy().reshape(3, 3)
    np.testing.assert_allclose(by_class.sum(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose(by_class[1:] - by_class[0], theirs.params.T, atol=1e-6)
    np.testing.assert_allclose(free.predict(DATA)[["p", "q", "r"]], theirs.predict(), atol=1e-7)
    assert (free.llf, free.aic, free.df_model) == pytest.approx(
        (theirs.llf, theirs.aic, theirs.df_model)
    )
    tables = [each.get_prediction().summary_frame().select_dtypes(float) for each in (free, based)]
    np.testing.assert_allclose(*tables, atol=1e-7)
    assert free.anova().pvalue["lin(x)"] == pytest.approx(based.anova().pvalue["lin(x)"])


def test_relabelling_the_classes_changes_nothing():
    names = {"p": "z", "q": "a", "r": "m"}
    one, other = (
        fit("kind ~ s(x) + s(z)", d, "multinomial") for d in (DATA, DATA.replace({"kind": names}))
    )
    np.testing.assert_allclose(one.fittedvalues, other.fittedvalues[["z", "a", "m"]], atol=1e-7)
    assert one.edf["p: s(x)"] == pytest.approx(other.edf["z: s(x)"], abs=1e-5)
    np.testing.assert_allclose(*(each.anova().loc["s(x)"] for each in (one, other)), rtol=1e-4)


def test_class_probabilities_stay_inside_the_unit_interval_and_stack():
    effect = fit("kind ~ s(x) + s(z)", DATA[:80], "multinomial").effect("z")
    table = effect.summary_frame(0.001)
    assert 0 <= table.mean_ci_lower.min() < table.mean_ci_upper.max() <= 1
    ax = effect.plot(stacked=True)
    heights = table["mean"].to_numpy().reshape(3, -1).cumsum(axis=0)
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], heights)
    assert [text.get_text() for text in ax.texts] == ["p", "q", "r"]


def test_ordinal():
    theirs = OrderedModel(DATA.grade, DATA[["x", "z"]], distr="logit").fit(method="newton", disp=0)
    words = DATA.assign(grade=DATA.grade.map(dict(enumerate(["none", "mild", "bad", "worst"]))))
    ours = fit(f"grade ~ 0 + {LINES}", words, Ordinal(["none", "mild", "bad", "worst"]))
    cutpoints = theirs.model.transform_threshold_params(theirs.params)[1:-1]
    np.testing.assert_allclose(ours.params, [*theirs.params[:2], *cutpoints], atol=1e-5)
    np.testing.assert_allclose(ours.bse[:3], theirs.bse[:3], rtol=1e-4)
    assert ours.params.index[2:].tolist() == ["none/mild", "mild/bad", "bad/worst"]
    np.testing.assert_allclose(ours.fittedvalues, theirs.predict(), atol=1e-6)
    assert (ours.llf, ours.aic) == pytest.approx((theirs.llf, theirs.aic))


@pytest.mark.parametrize(
    ("family", "terms"),
    [
        (BivariateBernoulli(), "I(a + b) + I(a + b):x + I(a * b)"),
        (BivariateBernoulli(False, "lin(x)"), "a + a:x + b + b:x + I(a * b) + I(a * b):x"),
    ],
)
def test_pairs_equal_a_log_linear_poisson_model(family, terms):
    data = DATA.dropna().assign(x=lambda d: (5 * d.x).round())
    cells = data.groupby(["x", "right", "left"]).size().unstack([1, 2], fill_value=0).stack([0, 1])
    cells = cells.rename_axis(["x", "a", "b"]).rename("n").reset_index()
    theirs = smf.glm(f"n ~ C(x) + {terms}", cells, family=sm.families.Poisson()).fit()
    names = terms.replace(" + b)", "#").split(" + ")
    names = [name.replace("#", " + b)") for name in names]
    assert_same_table(
        fit("right + left ~ lin(x)", data, family), theirs.params[names], theirs.bse[names]
    )


def test_pair_predictions_are_consistent():
    result = model("unshared", DATA).fit()
    joint, given = result.predict(which="joint"), result.predict(which="given")
    np.testing.assert_allclose(joint.sum(axis=1), 1)
    np.testing.assert_allclose(result.predict().right, joint["10"] + joint["11"])
    np.testing.assert_allclose(result.predict(which="either"), 1 - joint["00"])
    np.testing.assert_allclose(given["left | right = 1"], joint["11"] / result.predict().right)
    np.testing.assert_allclose(given["right | left = 0"], result.predict(which="conditional").right)
    np.testing.assert_allclose(expit(result.linear_predictor.right), given["right | left = 0"])
    odds = joint["11"] * joint["00"] / joint["01"] / joint["10"]
    np.testing.assert_allclose(result.predict(which="odds_ratio"), odds)
    assert "conditional" in result.summary().tables[1].index.name
    assert "conditional" in result.plot().axes[1].get_ylabel()
    assert "marginal" in result.effect("x").plot().get_ylabel()


def brute_force(data, pair_of):
    """Maximise the likelihood by listing each unit's outcomes."""
    units = [(u.x.to_numpy(), u.sick.to_numpy(), u.role.tolist()) for _, u in data.groupby("unit")]

    def terms(x, y, roles):
        pairs = [
            pair_of(*sorted((roles[j], roles[k])))
            for j, k in itertools.combinations(np.flatnonzero(y), 2)
        ]
        return [sum(y), x @ y, pairs.count(0), pairs.count(1)]

    tables = []
    for x, y, roles in units:
        outcomes = np.array(list(itertools.product((0, 1), repeat=len(y))))
        seen = ((outcomes == y) | np.isnan(y)).all(axis=1)
        tables.append((np.array([terms(x, outcome, roles) for outcome in outcomes]), seen))
    return minimize(
        lambda b: sum(logsumexp(t @ b) - logsumexp(t[seen] @ b) for t, seen in tables), np.zeros(4)
    )


@pytest.mark.parametrize("member", [None, "role"])
def test_siblings_equal_brute_force(member):
    data = DATA[:200].assign(sick=DATA.sick.where(DATA.index % 11 > 0))
    best = brute_force(data, lambda a, b: int(bool(member) and b == "parent"))
    ours = fit("sick ~ lin(x)", data, CorrelatedBernoulli("unit", member))
    np.testing.assert_allclose(ours.params, best.x[: len(ours.params)], atol=1e-4)
    assert ours.llf == pytest.approx(-best.fun)


def test_pairs_in_rows_equal_pairs_in_columns():
    wide = fit("right + left ~ s(x) + lin(z)", DATA, "bivariate_bernoulli", smoothing=0.01)
    long = pd.concat([DATA.assign(y=DATA[side], person=DATA.index) for side in ("right", "left")])
    rows = fit("y ~ s(x) + lin(z)", long, CorrelatedBernoulli("person"), smoothing=0.01)
    assert rows.nobs == wide.nobs == len(DATA)
    assert_same_table(rows, wide.params, wide.bse, rtol=1e-3)
    theirs = wide.effect("x").summary_frame().query("outcome == 'left'").select_dtypes(float)
    np.testing.assert_allclose(rows.effect("x").summary_frame(), theirs, atol=2e-3)
    np.testing.assert_allclose(
        rows.get_prediction().summary_frame(),
        wide.get_prediction().summary_frame().select_dtypes(float),
        atol=2e-3,
    )
