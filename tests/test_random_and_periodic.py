import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import ssanova as ss
from ssanova.design import sparse
from tests.conftest import assert_same_fit, fit


@pytest.fixture
def visits(table):
    rng = np.random.default_rng(3)
    number = np.arange(len(table)) % 15
    own = rng.normal(size=(2, 15))[:, number]
    return table.assign(id=7 * number + 3, site=number % 3, y=table.y + own[0] + own[1] * table.x)


def test_random_intercepts_equal_a_mixed_model(visits):
    ours = fit("y ~ lin(x) + re(id)", visits, cov_type="conditional")
    theirs = smf.mixedlm("y ~ x", visits, groups="id").fit()
    np.testing.assert_allclose(ours.params, theirs.fe_params, atol=1e-3)
    np.testing.assert_allclose(ours.bse, theirs.bse_fe, rtol=0.01)
    assert ours.scale / ours.smoothing["re(id)"] == pytest.approx(
        theirs.cov_re.iloc[0, 0], rel=0.02
    )


def test_only_known_and_named_levels_have_effects(visits, tmp_path):
    result = fit("y ~ s(x) + re(id):s(x)", visits)
    np.testing.assert_allclose(result.predict(visits), result.fittedvalues, atol=1e-9)
    population = result.predict(visits, random=False)
    np.testing.assert_allclose(result.predict(visits[["x"]]), population)
    np.testing.assert_allclose(result.predict(visits.assign(id="new")), population)
    np.testing.assert_allclose(result.effect(at=visits[["x"]]).summary_frame()["mean"], population)
    own = result.effect("x", at={"id": 10}).summary_frame()
    np.testing.assert_allclose(own["mean"], result.predict(own))
    assert np.abs(own["mean"] - result.predict(own, random=False)).max() > 0.1
    result.save(tmp_path / "model")
    np.testing.assert_allclose(
        ss.load(tmp_path / "model").predict(visits), result.fittedvalues, atol=1e-9
    )
    assert len(result.plot().axes) == 2


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("s(id, bs='re')", "re(id)"),
        ("re(site/id)", "re(site) + re(site, id)"),
        ("s(g, x, bs='re')", "re(g):lin(x)"),
        ("s(x, g, bs='fs')", "re(g):s(x)"),
        ("re(id) + re(id):lin(x) + re(id):s(x)", "re(id):s(x)"),
    ],
)
def test_spellings_of_random_terms(visits, one, other):
    results = [fit(f"y ~ s(x) + {terms}", visits) for terms in (one, other)]
    np.testing.assert_allclose(*(result.fittedvalues for result in results), atol=0.01)


@pytest.mark.parametrize("measure", ["data", "uniform"])
def test_periodic_spline_is_exact(measure):
    rng = np.random.default_rng(0)
    day = rng.uniform(20, 340, 200)
    y = (
        np.sin(2 * np.pi * day / 365)
        + np.cos(6 * np.pi * day / 365) / 2
        + 0.2 * rng.normal(size=200)
    )
    result = fit(
        "y ~ s(day, period=365)", {"day": day, "y": y}, measure=measure, cov_type="conditional"
    )
    gap = np.abs(day[:, None] - day) / 365 - 0.5
    kernel = -(gap**4 - gap**2 / 2 + 7 / 240) / 24 / result.smoothing.iloc[0]
    inverse = np.linalg.inv(kernel + np.eye(200))
    hat = np.eye(200) - inverse + np.outer(*[inverse.sum(axis=0)] * 2) / inverse.sum()
    table = result.get_prediction().summary_frame()
    assert (np.abs(table["mean"] - hat @ y) / table.mean_se).max() < 0.1
    np.testing.assert_allclose(table.mean_se, np.sqrt(result.scale * hat.diagonal()), rtol=0.03)


def test_months_wrap(monkeypatch):
    month = np.tile(np.arange(1, 13), 20)
    data = pd.DataFrame(
        {
            "month": month,
            "y": np.sin(month * np.pi / 6) + 0.1 * np.random.default_rng(0).normal(size=240),
        }
    )
    result = fit("y ~ s(month, period=12)", data)
    january, december, next_january, far = result.predict({"month": [1, 12, 13, -23]})
    assert january == pytest.approx(next_january) == far
    assert january - december == pytest.approx(0.5, abs=0.1)
    monkeypatch.setattr(sparse, "_pays", lambda designs, rows: True)
    assert_same_fit(
        fit("y ~ s(month, period=12)", data.assign(month=month + 12 * data.index)), result
    )
