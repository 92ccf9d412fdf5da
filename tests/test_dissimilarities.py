"""Regularized kernel estimation, against a general cone solver and known configurations."""

import io

import clarabel
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist

import ssanova as ss
from benchmarks.dissimilarities import clusters, cone_problem


def exact(count=12, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 2)) * [3, 1]
    names = [f"o{number:02}" for number in range(count)]
    return pd.DataFrame(cdist(points, points, "sqeuclidean"), names, names), points - points.mean(
        axis=0
    )


@pytest.mark.parametrize("penalty", [0.05, 1, 6])
@pytest.mark.parametrize("seed", range(2))
def test_the_solution_is_the_cone_solvers(seed, penalty):
    table = clusters(16, seen=0.7, noise=0.2, seed=seed)[0]
    constraints, limits, costs, place = cone_problem(table, penalty, lower=True)
    cones = [clarabel.NonnegativeConeT(len(limits) - 136), clarabel.PSDTriangleConeT(16)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    flat = sparse.csc_matrix((len(costs),) * 2)
    found = clarabel.DefaultSolver(flat, costs, constraints, limits, cones, settings).solve()
    kernel = np.array(found.x)[place] / np.where(np.eye(16), 1, 2**0.5)
    fit = ss.RKE(table, dimension=16).fit(penalty=penalty, tolerance=1e-6)
    assert found.obj_val - 1e-5 <= fit.objective <= found.obj_val * (1 + fit.duality_gap) + 1e-5
    assert fit.duality_gap <= 1e-6
    np.testing.assert_allclose(fit.kernel, kernel, atol=0.005 * kernel.max())


def test_exact_distances_give_the_centred_gram_matrix():
    table, points = exact()
    fit = ss.RKE(table).fit()
    assert fit.dimension == 2
    np.testing.assert_allclose(fit.kernel, points @ points.T, atol=0.02)
    np.testing.assert_allclose(fit.predict(), table, atol=0.05)
    with pytest.raises(ss.SSANOVAError, match="above 12 puts all objects at one point"):
        ss.RKE(table).fit(penalty=12.1)


def test_three_dimensions_are_recovered_from_a_third_of_the_pairs_with_outliers():
    table, points = clusters(120, seen=0.36, outliers=0.05)
    fit = ss.RKE(table).fit()
    assert fit.dimension == 3
    assert procrustes(points, fit.coordinates)[2] < 0.005


def test_five_grades_of_dissimilarity_recover_the_configuration():
    table, points = clusters(80, seen=0.6, outliers=0)
    grades = np.where(np.isnan(table), np.nan, np.ceil(5 * np.sqrt(table / np.nanmax(table))))
    assert procrustes(points, ss.RKE(grades, 3, squared=False).fit().coordinates)[2] < 0.05


def test_every_layout_gives_the_same_fit():
    table = exact(8)[0] + 1 - np.eye(8)
    expected, upper = ss.RKE(table).fit(penalty=1).kernel, np.triu(np.ones((8, 8), dtype=bool), 1)
    pairs = table.where(upper).stack().dropna()
    text = table.to_csv()
    layouts = [
        table.where(upper),
        table.iloc[::-1],
        table.to_numpy(),
        pairs,
        pairs.to_dict(),
        pairs.reset_index().sample(frac=1, random_state=0),
        [(f" {b}", a, str(value), 1) for (a, b), value in pairs.items()],
        pd.read_csv(io.StringIO(text)),
        pl.read_csv(io.StringIO(text)),
        table.convert_dtypes(),
        table.reset_index(drop=True),
    ]
    for layout in layouts:
        found = ss.RKE(layout).fit(penalty=1).kernel.sort_index().sort_index(axis=1)
        np.testing.assert_allclose(found, expected, atol=0.05)
    np.testing.assert_allclose(
        ss.RKE(table**0.5, squared=False).fit(penalty=1).kernel, expected, atol=0.05
    )
    np.testing.assert_allclose(ss.RKE(1e9 * table).fit(penalty=1).kernel / 1e9, expected, atol=0.05)


def test_new_objects_are_placed_without_moving_the_others():
    table = exact(14)[0]
    fit = ss.RKE(table.iloc[:12, :12]).fit(penalty=1, tolerance=1e-7)
    new = table.iloc[12:, :12].copy()
    placed = fit.embed(new + 2, outside=True)
    np.testing.assert_allclose(placed.outside, 2, atol=1e-3)
    np.testing.assert_allclose(
        cdist(placed[["z1", "z2"]], fit.coordinates, "sqeuclidean"), new, atol=1e-3
    )
    new.iloc[0, :4], new.iloc[1, 0] = np.nan, 500
    for layout in (new, new.to_numpy(), new.stack(), new.reset_index(), new.iloc[:, ::-1]):
        np.testing.assert_allclose(fit.embed(layout), placed[["z1", "z2"]], atol=1e-3)
    np.testing.assert_allclose(fit.predict(new), table.iloc[12:, :12], atol=1e-2)
    assert list(fit.kernel_with(new)) == list(table)
    with pytest.raises(ss.DataError, match="'o12' has dissimilarities to 2 fitted objects"):
        fit.embed(table.iloc[12:, :2])
    with pytest.raises(ss.DataError, match="Unknown object 'o12'"):
        fit.embed(table.iloc[12:])


def test_a_few_labels_classify_the_rest_and_new_objects():
    table, classes = clusters(100, seen=0.5)[0], pd.Series(np.arange(100) % 4)
    fit = ss.RKE(table[:80, :80]).fit(classes=classes[:32])
    machine = fit.classifier(classes[:32])
    assert fit.dimension in (2, 3)
    with pytest.warns(ss.ExtrapolationWarning):
        calls = machine.predict(pd.concat([fit.coordinates, fit.embed(table[80:, :80])]))
    assert (calls.to_numpy() == classes)[32:].mean() > 0.9
    assert len(fit.plot(classes[:32]).axes[1].lines) == 5


@pytest.mark.parametrize("source", ["estimated", "rows"])
def test_kernels_enter_both_kinds_of_model(source):
    (table, points), rng = clusters(90, seen=1, outliers=0), np.random.default_rng(0)
    gram = (
        ss.RKE(table).fit(penalty=20).kernel
        if source == "estimated"
        else ss.row_kernel(table[:, :70])
    )
    data = pd.DataFrame({"id": np.arange(90), "x": rng.uniform(size=90)})
    data["y"] = points[:, 0] + 3 * np.sin(6 * data.x) + rng.normal(0, 0.2, 90)
    options = {"data": data[:70], "context": {"K": gram}}
    test = data[70:].assign(x=data.x.clip(0.05, 0.95))
    assert (
        np.std(ss.SSANOVA("y ~ kernel(id, K) + s(x)", **options).fit().predict(test) - test.y) < 0.5
    )
    calls = ss.SVM("I(y > 0) ~ kernel(id, K) + rbf(x)", **options).fit().predict(test)
    assert (calls == (test.y > 0)).mean() >= 0.85


def test_saving_changes_nothing(tmp_path):
    table = exact(9)[0].rename(index={"o00": "$a$"}, columns={"o00": "$a$"})
    fit = ss.RKE(table.iloc[:8, :8]).fit()
    fit.save(tmp_path / "model")
    other = ss.load(tmp_path / "model")
    assert other.summary().as_text() == fit.summary().as_text()
    pd.testing.assert_frame_equal(
        other.kernel_with(table.iloc[8:, :8]), fit.kernel_with(table.iloc[8:, :8])
    )
    assert r"\$a\$" in [text.get_text() for text in other.plot().axes[1].texts]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            [("a", "b", 1), ("b", "c", 1), ("x", "y", 2)],
            r"2 groups.*\('x', 'y'\); \('a', 'b', 'c'\)",
        ),
        (np.triu(exact(5)[0]), "not symmetric"),
        (exact(5)[0] + 1, "with itself must be 0"),
        (-exact(5)[0], "not negative"),
        (exact(6)[0][:4], "must be a square table"),
        ([("a", "b", "1,5"), ("b", "c", "2,5")], "decimal=','"),
        (np.zeros((5, 5)), "above 0"),
        ([(j, j + 1, 1) for j in range(5001)], "the limit is 5,000"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ss.DataError, match=message):
        ss.RKE(given)


def test_fitted_pairs_are_predicted_by_their_labels():
    roads = ss.datasets.load("roads")
    fit = ss.RKE(roads, squared=False).fit()
    pairs, table = roads.iloc[:20, :2], fit.predict()
    np.testing.assert_allclose(fit.predict(pairs), [table.loc[a, b] for a, b in pairs.to_numpy()])


def test_the_held_out_pairs_ignore_the_order_of_the_objects():
    roads = ss.datasets.load("roads")
    towns = ss.RKE(roads, squared=False).fit(penalty=1.0).predict().round(-3)
    first, second = (ss.RKE(each).fit() for each in (towns, towns.iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(first.tuning, second.tuning)
    pd.testing.assert_frame_equal(first.coordinates, second.coordinates[::-1])
