"""A family with several linear predictors is one class, with no edits to the package."""

import numpy as np
import pytest
from scipy.optimize import minimize

from ssanova.families import Derivatives, Family, Function, Quantity, Response
from tests.conftest import fit, make_table


class LocationScale(Family):
    """A normal response, with a formula for the mean and another for the log spread."""

    name = "location_scale"

    def __init__(self, spread=None):
        self.spread = spread

    @property
    def functions(self):
        return Function("mean"), Function("log_sd", self.spread)

    def bind(self, responses, columns):
        return Response(self, next(iter(responses.values())))

    def start(self, y, weights):
        return np.array([y.mean(), np.log(y.std())])

    def derivatives(self, y, eta):
        precision, residual = np.exp(-2 * eta[1]), y - eta[0]
        score = np.array([precision * residual, precision * residual**2 - 1])
        expected = np.array([[precision, 0 * y], [0 * y, 2 + 0 * y]])
        return Derivatives(precision * residual**2 + 2 * eta[1], score, expected)

    def quantities(self):
        def mean(eta):
            return eta[:1], np.array([[[1.0], [0.0]]])

        return {"mean": Quantity("mean", link=mean), "linear": Quantity("link", ("mean", "log_sd"))}


class Replicates(Family):
    """Two correlated measurements of one shared function, with a known covariance."""

    name = "replicates"
    PRECISION = np.linalg.inv([[0.4, 0.2], [0.2, 0.4]])

    @property
    def feeds(self):
        return 0, 0

    def bind(self, responses, columns):
        return Response(self, np.array(list(responses.values())))

    def start(self, y, weights):
        return np.array([y.mean()])

    def derivatives(self, y, eta):
        score = self.PRECISION @ (y - eta)
        information = self.PRECISION[:, :, None] * np.ones(y.shape[1])
        return Derivatives((score * (y - eta)).sum(axis=0), score, information)

    def quantities(self):
        return dict.fromkeys(("mean", "linear"), Quantity("y", ("first", "second")))


def heteroscedastic(rows):
    data = make_table(rows)
    data["log_sd"] = np.cos(4 * data.x) - 1
    return data.assign(
        y=np.sin(data.z) + np.exp(data.log_sd) * np.random.default_rng(1).normal(size=rows)
    )


def test_parametric_fit_maximises_the_likelihood():
    data = heteroscedastic(300)
    result = fit("y ~ lin(z)", data, LocationScale("lin(x)"))

    def deviance(b):
        log_sd = b[2] + b[3] * data.x
        return np.sum((data.y - b[0] - b[1] * data.z) ** 2 * np.exp(-2 * log_sd) + 2 * log_sd)

    np.testing.assert_allclose(result.params, minimize(deviance, np.zeros(4)).x, atol=1e-5)
    assert result.params.index.tolist() == [
        "mean: Intercept",
        "mean: lin(z)",
        "log_sd: Intercept",
        "log_sd: lin(x)",
    ]


@pytest.mark.parametrize("rows", [2000, 30_000])
@pytest.mark.parametrize("spread", ["s(x)", None])
def test_both_functions_are_recovered(rows, spread):
    data = heteroscedastic(rows)
    result = fit("y ~ s(z) + s(x)", data, LocationScale(spread))
    table = result.get_prediction(which="linear").summary_frame()
    truth = np.concatenate([np.sin(data.z), data.log_sd])
    assert np.mean((table.mean_ci_lower < truth) & (truth < table.mean_ci_upper)) > 0.85
    assert np.std(table["mean"] - truth) < 2 * rows**-0.4
    assert table.outcome.unique().tolist() == ["mean", "log_sd"]
    assert result.anova().pvalue["log_sd: s(x)"] < 1e-10
    np.testing.assert_allclose(result.predict(data), result.linear_predictor["mean"], atol=1e-9)
    assert "log_sd: s(x)" in str(result.summary())
    assert len(result.plot().axes) == (3 if spread else 2)


@pytest.mark.parametrize("method", ["reml", "ubr"])
def test_predictors_can_share_a_function(table, method):
    table["again"] = table.y + 0.3 * np.random.default_rng(2).normal(size=len(table))
    shared = fit("y + again ~ s(x) + g", table, "replicates", method=method)
    averaged = fit("I((y + again) / 2) ~ s(x) + g", table, scale=0.3, method=method)
    np.testing.assert_allclose(shared.fittedvalues["second"], averaged.fittedvalues, atol=4e-3)
    np.testing.assert_allclose(shared.bse, averaged.bse, rtol=3e-3)
