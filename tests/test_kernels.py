"""Every kind of space, against its closed form and against other libraries."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.special import spence
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

import ssanova as ss
from ssanova.kernels import Gaussian, Kernel, Matern, Polynomial, Sphere
from ssanova.kernels.radial import Radial, ThinPlateKernel, _spence
from tests import gram
from tests.conftest import assert_same_fit, fit, peer_figures
from tests.families import MODELS, family_table, model
from tests.representer import discrepancy, to_unit


def field(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    x, w, z = *rng.uniform(size=(2, rows)), rng.gamma(4, size=rows)
    data = pd.DataFrame({"x": x, "z": z, "w": w, "g": rng.choice(["a", "b"], rows)})
    data = data.assign(lat=120 * x - 60, lon=360 * w - 180, id=[f"o{k}" for k in range(rows)])
    return data.assign(y=np.sin(5 * x) * np.log(z) + np.sin(6 * w) + 0.3 * rng.normal(size=rows))


class Cauchy(Kernel):
    def matrix(self, left, right):
        return 1 / (1 + ((left[:, None] - right) ** 2).sum(axis=2))


def context(data):
    matrix = pd.DataFrame(Gaussian(0.3)(data[["x", "w"]]), data.id, data.id)
    mixed = 2 * Gaussian(0.4).on(0) * Matern(3, 2.5).on(1) + Polynomial(1)
    return {"mixed": mixed, "own": Cauchy(), "G": matrix}


def plane(d):
    return gram.standardised(d, "xz")


def mixed(d):
    points = d[["x", "z"]].to_numpy()
    product = 2 * sk.RBF(0.4)(points[:, :1]) * sk.Matern(3, nu=2.5)(points[:, 1:])
    return gram.penalised(product + 1 + points @ points.T)


SPACES = {
    "s(x, m=1)": lambda d: gram.spline(to_unit(d.x), 1),
    "s(z, m=3)": lambda d: gram.spline(to_unit(d.z), 3),
    "s(w, m=1, period=1)": lambda d: gram.spline(d.w.to_numpy(), 1, periodic=True),
    "s(w, m=3, period=1)": lambda d: gram.spline(d.w.to_numpy(), 3, periodic=True),
    "s(x, domain=(-1, 1))": lambda d: gram.spline((d.x.to_numpy() + 1) / 2, 2),
    "tps(x)": lambda d: gram.thin_plate(gram.standardised(d, "x")),
    "s(x, z)": lambda d: gram.thin_plate(plane(d)),
    "tps(x, z, m=3)": lambda d: gram.thin_plate(plane(d), 3),
    "tps(x, z, w, m=3)": lambda d: gram.thin_plate(gram.standardised(d, "xzw"), 3),
    "tps(x, w, scale=False)": lambda d: gram.thin_plate(gram.standardised(d, "xw", False)),
    "sphere(lat, lon)": lambda d: gram.sphere(d.lat, d.lon),
    "rbf(x, z, length=1.2)": lambda d: gram.rbf(plane(d), 1.2),
    "matern(x, z, length=2)": lambda d: gram.matern(plane(d), 2, 2.5),
    "matern(x, z, length=2, nu=0.5)": lambda d: gram.matern(plane(d), 2, 0.5),
    "matern(x, z, length=2, nu=1.8)": lambda d: gram.matern(plane(d), 2, 1.8),
    "polynomial(x, z, degree=4)": lambda d: gram.penalised((1 + plane(d) @ plane(d).T) ** 4),
    "kernel(x, z, mixed)": mixed,
    "kernel(x, z, own)": lambda d: gram.penalised(Cauchy()(d[["x", "z"]])),
    "kernel(id, G)": lambda d: gram.rbf(d[["x", "w"]].to_numpy(), 0.3),
}
every_space = pytest.mark.parametrize("term", SPACES)


def fitted(terms, data, **options):
    return fit(f"y ~ {terms}", data, context=context(data), **options)


def marginal_of(result):
    return result._posterior.specifications[0].marginals[-1]


@every_space
@pytest.mark.parametrize("basis", ["adaptive", "exact"])
@pytest.mark.parametrize("prefix", ["", "g * "])
def test_fit_equals_the_representer_solution(term, basis, prefix):
    data = field(150 if basis == "exact" else 400)
    result = fitted(prefix + term, data, cov_type="conditional", basis=basis)
    spaces = {marginal_of(result).label: SPACES[term](data)}
    gap, error = discrepancy(result, data, data.y, result.edf.index[1:], spaces=spaces)
    assert gap < (0.002 if basis == "exact" else 0.1)
    assert error < (0.002 if basis == "exact" else 0.08)


@pytest.mark.parametrize("m", [1, 3])
def test_orders_under_the_uniform_measure(m):
    data = field()
    result = fit(f"y ~ s(x, m={m})", data, measure="uniform", cov_type="conditional")
    spaces = {"s(x)": gram.spline(to_unit(data.x), m, uniform=True)}
    assert (discrepancy(result, data, data.y, ["s(x)"], spaces=spaces) < [0.1, 0.05]).all()


@every_space
def test_components_average_to_zero_and_sum_to_the_fit(term):
    data = field()
    result = fitted(f"g * {term}", data)
    parts = [result.get_prediction(terms=t).summary_frame()["mean"] for t in result.edf.index]
    np.testing.assert_allclose(sum(parts), result.fittedvalues, atol=1e-7)
    assert abs(parts[2].mean()) < 1e-7
    for level in "ab":
        at_level = result.get_prediction(data.assign(g=level), terms=result.edf.index[3])
        assert abs(at_level.summary_frame()["mean"].mean()) < 1e-7


@every_space
def test_prior_is_the_semidefinite_kernel(term):
    data = field(60)
    result = fitted(term, data, basis="exact")
    draws = result.prior.get_prediction().draws(20_000).to_numpy()
    expected = SPACES[term](data)[-1][1] * result.scale / result.smoothing.iloc[0]
    assert np.linalg.eigvalsh(expected)[0] > -1e-6 * expected.max()
    np.testing.assert_allclose(np.cov(draws), expected, atol=0.05 * expected.max())


@every_space
@pytest.mark.filterwarnings("ignore:The fit passes through every row")
def test_row_order_and_repeated_rows_change_nothing(term):
    data = field(250).assign(times=np.arange(250) % 2 + 1)
    weighted = fitted(term, data, freq_weights="times")
    rows = data.loc[data.index.repeat(data.times)].sample(frac=1, random_state=0)
    repeated = fit(f"y ~ {term}", rows, context=context(data))
    np.testing.assert_allclose(repeated.predict(data), weighted.fittedvalues, atol=1e-5)


@every_space
def test_saving_and_plotting(term, tmp_path):
    data = field()
    result = fitted(term, data)
    result.save(tmp_path / "model")
    loaded = ss.load(tmp_path / "model", {"own": Cauchy()})
    pd.testing.assert_frame_equal(
        *(r.get_prediction(data).summary_frame() for r in (result, loaded))
    )
    assert all(axes.has_data() for each in (result, loaded) for axes in each.plot().axes)


@pytest.mark.parametrize("basis", ["adaptive", ss.Representers(30)])
@every_space
def test_derivatives_equal_differences(term, basis):
    data = field()
    result = fitted(f"g * {term}", data, basis=basis)
    at, h = data[:20].assign(x=data.x[:20] * 0.9 + 0.0512, w=data.w[:20] * 0.9 + 0.0512), 1e-4
    at = at.assign(lat=at.lat * 0.9 + 0.3)
    for name in set(marginal_of(result).variables) & set(data):
        if name == "z":
            at = at.assign(z=at.z.clip(2, 7) + 0.0123)
        low, mid, high = (result.predict(at.assign(**{name: at[name] + k * h})) for k in (-1, 0, 1))
        for order, expected in ((1, (high - low) / (2 * h)), (2, (high - 2 * mid + low) / h**2)):
            if order >= marginal_of(result).smoothness:
                with pytest.raises(ss.SSANOVAError, match="too rough"):
                    result.derivative(name, order)
                continue
            found = result.derivative(name, order, at).summary_frame()["mean"]
            assert np.quantile(abs(found - expected), 0.9) < 0.01 * np.abs(expected).max() + 1e-4


@pytest.mark.parametrize("name", MODELS)
def test_kernels_work_with_every_family(name):
    result = model(name, family_table(320), "rbf(x) + g * tps(z, sin(50 * x), k=15)").fit()
    assert result.converged
    assert result.anova().pvalue.filter(like="rbf(x)").min() < 0.01


@pytest.mark.parametrize("names", ["xz", "xzw"])
def test_thin_plate_equals_scipy(names):
    data, new = field(), field()[::-4]
    new = new.assign(x=new.x.to_numpy()[::-1])
    formula = f"y ~ tps({', '.join(names)}, scale=False)"
    result = fit(formula, data, smoothing=0.01, basis="exact")
    kernel = "thin_plate_spline" if len(names) == 2 else "linear"
    peer = RBFInterpolator(data[list(names)], data.y, None, 8 * np.pi * 0.01, kernel, degree=1)
    np.testing.assert_allclose(result.predict(new), peer(new[list(names)]), atol=1e-7)


@pytest.mark.parametrize(("name", "extra"), [("alone", ""), ("additive", " + s(cal)")])
def test_thin_plate_equals_gss(name, extra):
    case = peer_figures("lakes")
    options = {"method": "gcv", "cov_type": "conditional", "measure": "uniform"}
    result = fit("ph ~ tps(x, y, scale=False)" + extra, case["data"], **options)
    table = result.get_prediction().summary_frame()
    assert (abs(table["mean"] - case[name]["fit"]) / table.mean_se).max() < 0.05
    np.testing.assert_allclose(table.mean_se, case[name]["se.fit"], rtol=0.02)
    assert result.criterion == pytest.approx(case[name]["score"], rel=1e-3)


@pytest.mark.parametrize(
    ("term", "kernel"), [("rbf(x, w)", sk.RBF(1.0)), ("matern(x, w, nu=1.5)", sk.Matern(nu=1.5))]
)
def test_estimated_length_and_mean_equal_a_gaussian_process(term, kernel):
    data = field()
    result, points = fit(f"y ~ {term}", data), gram.standardised(data, "xw")
    prior = sk.ConstantKernel(1e5, "fixed") + sk.ConstantKernel() * kernel + sk.WhiteKernel(0.3)
    peer = GaussianProcessRegressor(prior).fit(points, data.y)
    length = peer.kernel_.k1.k2.k2.length_scale
    assert result.kernel_parameters.iloc[0] == pytest.approx(length, rel=0.1)
    table = result.get_prediction().summary_frame()
    assert (abs(table["mean"] - peer.predict(points)) / table.mean_se).max() < 0.05


@pytest.mark.filterwarnings("ignore::ssanova.ExtrapolationWarning")
@pytest.mark.parametrize("basis", ["adaptive", "exact"])
@pytest.mark.parametrize("rows", [40, 600])
@pytest.mark.parametrize(
    ("term", "kernel"), [("rbf", sk.RBF(0.2)), ("matern", sk.Matern(0.2, nu=2.5))]
)
def test_errors_away_from_the_data_equal_a_gaussian_process(term, kernel, rows, basis):
    data, new = field(rows), pd.DataFrame({"x": np.linspace(0, 2, 50), "w": 0.5})
    options = {"smoothing": 0.1, "scale": 0.1, "basis": basis}
    result = fit(f"y ~ {term}(x, w, length=0.2, scale=False)", data, **options)
    peer = GaussianProcessRegressor(sk.ConstantKernel(1e5) + kernel, alpha=0.1, optimizer=None)
    mean, error = peer.fit(data[["x", "w"]], data.y).predict(new, return_std=True)
    table = result.get_prediction(new).summary_frame()
    np.testing.assert_allclose(table.mean_se, error, rtol=0.05)
    assert (abs(table["mean"] - mean) / error).max() < 0.05


@pytest.mark.parametrize("term", ["rbf(x, z)", "s(x, m='auto') + s(z)", "tps(x, z, m='auto')"])
def test_chosen_settings_ignore_the_units(term):
    data = field()
    moved = data.assign(x=1e6 * data.x + 1e8, z=data.z / 1e5, y=1e4 * data.y)
    one, other = fit(f"y ~ {term}", data), fit(f"y ~ {term}", moved)
    np.testing.assert_allclose(one.kernel_parameters, other.kernel_parameters, rtol=1e-3)
    np.testing.assert_allclose(one.fittedvalues, other.fittedvalues / 1e4, atol=1e-3)


@pytest.mark.parametrize("method", ["reml", "gcv"])
def test_the_order_follows_the_roughness(method):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 400)
    for truth, order in ((rng.normal(size=400).cumsum() / 5, 1), (np.sin(12 * x), 3)):
        data = {"x": x, "y": truth + 0.1 * rng.normal(size=400)}
        result = fit("y ~ s(x, m='auto')", data, method=method)
        assert result.kernel_parameters["s(x): m"] == order
        assert_same_fit(result, fit(f"y ~ s(x, m={order})", data, method=method))


@pytest.mark.parametrize("term", ["rbf(x, w, length=0.1)", "rbf(x)"])
def test_a_narrow_or_tuned_kernel_keeps_its_level(term):
    data, rng = field(), np.random.default_rng(0)
    results = (fit(f"y ~ {term}", data.assign(y=rng.normal(size=150))) for _ in range(40))
    assert sum(result.anova().pvalue.iloc[0] < 0.05 for result in results) <= 5


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_quintic_finds_the_deep_minimum_on_skewed_data(seed):
    rng = np.random.default_rng(seed)
    x = np.exp(2 * rng.normal(size=300))
    data = {"x": x, "y": np.sin(np.log(x)) + 0.1 * rng.normal(size=300)}
    grown, exact = (fit("y ~ s(x, m=3)", data, basis=basis) for basis in ("adaptive", "exact"))
    table = exact.get_prediction().summary_frame()
    assert (abs(grown.fittedvalues - table["mean"]) / table.mean_se).max() < 0.1
    assert grown.edf.sum() == pytest.approx(exact.edf.sum(), abs=0.1)
    for smoothing in np.exp([-48, -42, -36, -30, -24]):
        fixed = fit("y ~ s(x, m=3)", data, basis="exact", smoothing=smoothing)
        assert grown.criterion < fixed.criterion + 0.02


def test_the_exact_basis_finds_the_smoother_of_two_minima():
    rng = np.random.default_rng(0)
    x = np.exp(3 * rng.normal(size=300))
    data = {"x": x, "y": np.sin(np.log(x)) + 0.1 * rng.normal(size=300)}
    rough = fit("y ~ s(x)", data, basis="exact", smoothing=np.exp(-31.8))  # the other minimum
    assert fit("y ~ s(x)", data, basis="exact").criterion < rough.criterion - 10


def test_the_dilogarithm_of_the_sphere_equals_scipys():
    z = np.append(np.linspace(0, 1, 1001), np.logspace(-300, -1))
    np.testing.assert_allclose(_spence(z), spence(z), atol=1e-14)


@pytest.mark.parametrize("kernel", [ThinPlateKernel(2, 2), ThinPlateKernel(4, 3), Gaussian(0.7)])
def test_compiled_kernels_equal_the_plain_ones(kernel):
    rng, dimension = np.random.default_rng(0), getattr(kernel, "dimension", 3)
    points = rng.normal(size=(4000, dimension)) * np.geomspace(1e-9, 1e6, 4000)[:, None]
    found, plain = (each.matrix(kernel, points[::400], points) for each in (type(kernel), Radial))
    np.testing.assert_allclose(found, plain, rtol=1e-14, atol=1e-17)


def test_the_compiled_sphere_equals_the_plain_one():
    points = np.random.default_rng(0).normal(size=(2000, 3))
    points[:40] = points[0] + np.geomspace(1e-12, 1, 40)[:, None]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    few = np.array([points[0], -points[0]])
    found, plain = (each.matrix(Sphere(), few, points) for each in (Sphere, Radial))
    np.testing.assert_allclose(found, plain, rtol=0, atol=1e-15)


def test_a_linear_splines_shortcut_gives_the_same_fit(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.lognormal(sigma=0.5, size=9000)
    data = {"x": x, "y": np.sin(3 * np.log(x)) + rng.normal(size=9000)}
    quick = fit("y ~ s(x, m=1)", data)
    monkeypatch.setattr("ssanova.kernels.features._string_modes", lambda *_: None)
    monkeypatch.setattr("ssanova.design.rotations._BANDED", np.inf)
    assert_same_fit(quick, fit("y ~ s(x, m=1)", data))


def test_draws_across_a_gap_have_the_covariance_of_the_process():
    data = field(80).query("x + w < 0.9 or x + w > 1.7")
    new = {"x": np.linspace(0.3, 0.9, 13), "w": 0.6}
    result = fit("y ~ matern(x, w, length=0.3, scale=False)", data, smoothing=0.1, scale=0.1)
    kernel = sk.ConstantKernel(1e5) + sk.Matern(0.3, nu=2.5)
    peer = GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None).fit(data[["x", "w"]], data.y)
    expected = peer.predict(pd.DataFrame(new), return_cov=True)[1]
    found = np.cov(result.get_prediction(new).draws(20_000))
    np.testing.assert_allclose(found, expected, atol=0.06 * expected.max())


def test_a_fine_ripple_is_not_taken_for_noise():
    data = field(1500)
    truth = np.sin(35 * data.x) * np.sin(30 * data.w)
    data["y"] = truth + 0.3 * np.random.default_rng(1).normal(size=1500)
    assert np.std(fit("y ~ tps(x, w, m=3)", data).fittedvalues - truth) < 0.22


def test_many_points_are_pooled_without_loss():
    data = field(12_000)
    result = fit("y ~ tps(x, z, m=3) + s(w)", data)
    assert np.std(result.resid) == pytest.approx(0.3, rel=0.02)
    assert abs(result.get_prediction(terms="tps(x, z)").summary_frame()["mean"].mean()) < 1e-3


def test_the_sphere_has_no_seam():
    result = fit("y ~ s(lat, lon, bs='sos')", field())
    east, west, *pole = result.predict({"lat": [10, 10, 90, 90], "lon": [180, -180, 0, 77]})
    assert (east, pole[0]) == pytest.approx((west, pole[1]))
    assert Sphere()([[0, 0, 1]]) == pytest.approx(1 / (4 * np.pi))


def test_a_dot_is_one_kernel_on_all_columns():
    result = fit("y ~ rbf(.)", field()[["y", "x", "z", "w", "lat"]])
    assert result.edf.index.tolist() == ["Intercept", "rbf(x, z, w, lat)"]
    assert len(result.plot().axes) == 4


def test_a_gram_matrix_predicts_objects_that_were_not_fitted():
    data = field()
    shuffled = context(data)["G"].iloc[::-1]
    by_label = fit("y ~ kernel(id, G)", data[:100], context={"G": shuffled}, basis="exact")
    direct = fit("y ~ kernel(x, w, K)", data[:100], context={"K": sk.RBF(0.3)}, basis="exact")
    np.testing.assert_allclose(by_label.predict(data), direct.predict(data), atol=1e-4)


def test_a_users_kernel_is_asked_for_on_loading(tmp_path):
    data = field()
    fitted("kernel(x, z, own)", data).save(tmp_path / "model")
    with pytest.raises(ss.SSANOVAError, match="context="):
        ss.load(tmp_path / "model").predict(data)


@pytest.mark.parametrize("basis", [ss.Representers(60, m) for m in ("greedy", "cluster", "random")])
def test_a_subset_of_representers_is_close_and_repeatable(basis):
    data, formula = field(300), "y ~ s(x) * s(z) + s(w)"
    table = fit(formula, data).get_prediction().summary_frame()
    subset = fit(formula, data, basis=basis)
    assert (abs(subset.fittedvalues - table["mean"]) / table.mean_se).mean() < 0.15
    np.testing.assert_allclose(
        fit(formula, data[::-1], basis=basis).fittedvalues[::-1], subset.fittedvalues, atol=1e-5
    )


def test_given_representers_span_their_sections():
    data, rows = field(), [3, 20, 41, 77, 90, 120]
    gaps = data.assign(y=data.y.where(data.index != 0))
    result = fit("y ~ s(x)", gaps, smoothing=1e-3, basis=ss.Representers(rows=rows))
    data, kept = data[1:], np.array(rows) - 1
    kernel = gram.spline(to_unit(data.x), 2)[-1][1]
    columns, penalty = np.column_stack([np.ones(149), data.x, kernel[:, kept]]), np.zeros((8, 8))
    penalty[2:, 2:] = 1e-3 * kernel[np.ix_(kept, kept)]
    solved = columns @ np.linalg.solve(columns.T @ columns + penalty, columns.T @ data.y)
    np.testing.assert_allclose(result.fittedvalues, solved, atol=1e-4)


def test_the_exact_basis_of_an_interaction():
    data = field(120)
    result = fit("y ~ s(x) * s(z)", data, basis="exact", cov_type="conditional")
    assert discrepancy(result, data, data.y, ["s(x):s(z)"]).max() < 1e-3


def test_dates_take_a_domain():
    data = field().assign(
        day=lambda d: pd.Timestamp("2020-01-01") + pd.to_timedelta(d.x * 300, "D")
    )
    dated = fit("y ~ s(day, domain=('2020-01-01', '2020-10-27'))", data)
    assert_same_fit(dated, fit("y ~ s(x, domain=(0, 1))", data))
    assert fit("y ~ s(round(4 * x), domain=(0, 4))", data).converged


def indefinite(data):
    return pd.DataFrame(np.abs(np.subtract.outer(*[data.x.to_numpy()] * 2)), data.id, data.id)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("kernel(id, D)", "not positive semidefinite"),
        ("kernel(x, z, sigmoid)", "not positive semidefinite"),
        ("kernel(id, lopsided)", "not symmetric"),
        ("kernel(id, part)", "lacks 'o10'"),
        ("kernel(id, holed)", "finite numbers"),
        ("kernel(id, own)", "Gram matrix as a DataFrame"),
        ("kernel(x, number)", "not int"),
        ("kernel(x, flat)", "for each pair"),
        ("kernel(x)", "needs a column"),
        ("tps(x, z, m=1)", "m must be"),
        ("tps(x, I(2 * x))", "one line"),
        ("tps(x, g)", "not defined on"),
        ("s(x, m=4)", "m must be"),
        ("s(x, domain=(0.2, 1))", "Widen the domain"),
        ("s(x, domain=3)", "a lower and an upper end"),
        ("sphere(lon, lat)", "latitude and then longitude"),
        ("rbf(x, length=0)", "positive"),
        ("rbf(x, I(0 * z))", "constant"),
        ("matern(x, nu=50)", "at most 10"),
        ("polynomial(x, degree=0.5)", "whole number"),
    ],
)
def test_refusals(terms, message):
    data = field(60)
    given = context(data)
    given |= {"D": indefinite(data), "sigmoid": lambda a, b: np.tanh(a @ b.T - 9), "number": 3}
    given |= {"lopsided": given["G"] * np.arange(60), "part": given["G"].iloc[:10, :10]}
    given |= {"holed": given["G"].where(given["G"] > 0.1), "flat": lambda a, b: 1.0}
    with pytest.raises(ss.SSANOVAError, match=message):
        fit(f"y ~ {terms}", data, context=given)


def test_oversize_and_meaningless_requests_are_refused():
    with pytest.raises(ss.SSANOVAError, match="limits are"):
        fit("y ~ s(x)", field(3500), basis="exact")
    with pytest.raises(ss.SSANOVAError, match="Fix m"):
        fit("y ~ s(x, m='auto')", field(), smoothing=1)
    with pytest.raises(ss.SSANOVAError, match="positive"):
        -1 * Gaussian()
