"""Each criterion equals its definition, and the search finds its minimum."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import ssanova as ss
from ssanova.fitting.criteria import GCV, REML, UnbiasedRisk
from ssanova.fitting.solution import Profile, Solution
from tests.conftest import fit, make_table
from tests.representer import spline

DATA = make_table(120, seed=3)
ROWS = len(DATA)
FREE = np.column_stack([np.ones(ROWS), DATA.x, DATA.z])
KERNELS = [spline(DATA[name], uniform=False)[1][1] for name in "xz"]


def prior(smoothing):
    return sum(kernel / value for kernel, value in zip(KERNELS, smoothing, strict=True))


def influence(smoothing, weights):
    """Return the derivative of the fit in weights * response, from the n by n system."""
    inverse = np.linalg.inv(prior(smoothing) + np.diag(1 / weights))
    residual = inverse - inverse @ FREE @ np.linalg.solve(FREE.T @ inverse @ FREE, FREE.T @ inverse)
    return (np.eye(ROWS) - residual / weights[:, None]) / weights


def gaussian_score(method, smoothing, cost):
    y, hat = DATA.y.to_numpy(), influence(smoothing, np.ones(ROWS))
    residuals = y - hat @ y
    if method == "reml":
        shrunk = np.linalg.eigvalsh(np.eye(ROWS) - hat)[3:]
        return y @ residuals / np.exp(np.log(shrunk).mean())
    return {
        "gcv": np.mean(residuals**2) / (1 - cost * hat.trace() / ROWS) ** 2,
        "ubr": np.mean(residuals**2) + 2 * cost * 0.1 * hat.trace() / ROWS,
        "loo": np.mean((residuals / (1 - hat.diagonal())) ** 2),
    }[method]


def gacv(smoothing):
    y, eta = DATA.event.to_numpy(float), np.zeros(ROWS)
    for _ in range(10):
        p = expit(eta)
        leverage = influence(smoothing, p * (1 - p))
        eta = leverage @ (p * (1 - p) * eta + y - p)
    spare = ROWS - leverage.diagonal() @ (p * (1 - p))
    return np.mean(np.logaddexp(0, eta) - y * eta) + leverage.trace() / ROWS * (y @ (y - p)) / spare


def lowest(score, start):
    options = {"xatol": 1e-2, "fatol": 1e-7, "maxfev": 120}
    bounds = [(-16, 8)] * 2
    return minimize(
        lambda rho: score(np.exp(rho)), start, method="Nelder-Mead", bounds=bounds, options=options
    ).fun


@pytest.mark.parametrize(
    ("method", "cost"), [("reml", 1), ("gcv", 1), ("gcv", 1.4), ("ubr", 1), ("ubr", 2), ("loo", 1)]
)
def test_gaussian_criteria(method, cost):
    scale = 0.1 if method == "ubr" else None
    result = fit("y ~ s(x) + s(z)", DATA, method=method, df_cost=cost, scale=scale)
    exact = gaussian_score(method, result.smoothing, cost)
    assert exact < lowest(lambda values: gaussian_score(method, values, cost), [-6, -4]) * (
        1 + 1e-4
    )
    if method != "reml":
        assert result.criterion == pytest.approx(exact, rel=1e-3)


def test_gacv():
    result = fit("event ~ s(x) + s(z)", DATA, "bernoulli", method="gacv")
    assert result.criterion == pytest.approx(gacv(result.smoothing), rel=5e-4)
    assert gacv(result.smoothing) < lowest(gacv, [-6, -4]) * (1 + 1e-4)


def test_leave_one_out_is_what_refitting_gives():
    data, smoothing = DATA[:40], 1e-3
    weights = data.z.to_numpy()
    errors = []
    for row in range(len(data)):
        # A vanishing weight leaves the row out and keeps the domain.
        rest = np.where(np.arange(len(data)) == row, 1e-12, weights)
        errors.append(fit("y ~ s(x)", data, var_weights=rest, smoothing=smoothing).resid[row])
    result = fit("y ~ s(x)", data, var_weights=weights, smoothing=smoothing, method="loo")
    assert result.criterion == pytest.approx(np.mean(weights * np.square(errors)), rel=1e-3)


@pytest.mark.parametrize(
    ("response", "family", "method"), [("y", "gaussian", "gcv"), ("event", "bernoulli", "gacv")]
)
def test_randomized_criteria_are_near_the_exact_ones(table, response, family, method):
    model = ss.SSANOVA(f"{response} ~ s(x) + s(z)", table, family)
    exact, first, again, other = (
        model.fit(method),
        *(model.fit(f"ran{method}", seed=s) for s in (0, 0, 1)),
    )
    assert first.criterion == again.criterion != other.criterion
    assert first.criterion == pytest.approx(exact.criterion, rel=0.01)
    assert first.edf.sum() == pytest.approx(exact.edf.sum(), abs=1)


@pytest.mark.parametrize(
    ("kind", "scale"), [(REML, None), (REML, 0.2), (GCV, None), (UnbiasedRisk, 0.2)]
)
def test_slopes_and_profiles_match_fresh_solutions(table, kind, scale):
    fitted = fit("y ~ s(x) * s(z)", table)._fit.solution
    criterion, rho = kind(len(table), 4, 1.3, scale), np.array([-5.0, -3, 6, -6, -9])

    def at(shift):
        return Solution(fitted.layout, fitted.quadratic, rho + shift)

    gradient, hessian = criterion.slopes(at(0))
    for block, unit in enumerate(np.eye(5)):
        up, down = at(1e-3 * unit), at(-1e-3 * unit)
        assert gradient[block] == pytest.approx(
            (criterion.score(up) - criterion.score(down)) / 2e-3, abs=1e-4
        )
        change = criterion.slopes(up).gradient - criterion.slopes(down).gradient
        np.testing.assert_allclose(hessian[block], change / 2e-3, atol=1e-4)
        shifts = np.array([-12.0, -2, 0, 7])
        profile, fresh = Profile(at(0), block, shifts), [at(shift * unit) for shift in shifts]
        np.testing.assert_allclose(
            criterion.score(profile), list(map(criterion.score, fresh)), atol=1e-5
        )
        moved = np.array([each.coefficients - at(0).coefficients for each in fresh]).T
        np.testing.assert_allclose(profile.changes(slice(None)), moved, rtol=1e-5, atol=1e-5)


def test_fixing_some_smoothing_parameters(table):
    model = ss.SSANOVA("y ~ s(x) * s(z)", table)
    tuned = model.fit(cov_type="conditional")
    again = model.fit(smoothing=tuned.smoothing)
    np.testing.assert_allclose(again.fittedvalues, tuned.fittedvalues, atol=2e-3)
    partly = model.fit(smoothing={"s(z) : s(x)": 5.0, "s(x)[smooth]:s(z)[smooth]": 2.0}).smoothing
    assert partly.iloc[2:].tolist() == [5, 5, 2]
    assert partly.iloc[0] < 0.1


def test_unconditional_intervals_are_wider(table):
    model = ss.SSANOVA("y ~ s(x) + s(z) + s(w)", table)
    wide, narrow = (
        model.fit(cov_type=kind).get_prediction().summary_frame()
        for kind in ("unconditional", "conditional")
    )
    assert wide["mean"].equals(narrow["mean"])
    assert (wide.mean_se > narrow.mean_se).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "remel"}, "Did you mean 'reml'"),
        ({"method": "ubr"}, "scale="),
        ({"method": "gacv"}, "Use 'gcv'"),
        ({"cov_type": "robust"}, "Unknown cov_type"),
        ({"smoothing": {"s(xx)": 1}}, r"Did you mean 's\(x\)'"),
        ({"smoothing": 1e-20}, "so slight|too small"),
        ({"smoothing": -1}, "positive"),
        ({"df_cost": 0}, "positive"),
        ({"measure": "even"}, "Choose from 'data', 'uniform'"),
    ],
)
def test_bad_options(table, options, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        fit("y ~ s(x)", table, **options)
