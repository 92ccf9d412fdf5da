"""LASSO-Patternsearch, against the whole matrix of patterns and its published simulation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import ssanova as ss
from benchmarks.designs import many_patterns, three_patterns
from ssanova.fitting.sparse.patterns import Patterns

TRUE = ["x1", "x2:x3", "x4:x5:x6"]


def all_patterns(data, order):
    names = list(data.columns.drop("y"))
    chosen = (list(each) for size in range(1, order + 1) for each in combinations(names, size))
    return pd.DataFrame({":".join(each): data[each].to_numpy().prod(axis=1) for each in chosen})


def gacv(columns, y, risks, cost):
    design, n = np.column_stack([np.ones(len(y)), columns]), len(y)
    trace = np.trace(np.linalg.solve(design.T * (risks * (1 - risks)) @ design, design.T @ design))
    observed = -np.mean(np.log(np.where(y, risks, 1 - risks)))
    return observed + cost / 2 * trace / n * (y @ (y - risks)) / (n - design.shape[1])


@pytest.mark.parametrize("seed", range(8))
def test_the_screen_finds_the_highest_scores(seed):
    rng = np.random.default_rng(seed)
    rows, order = rng.choice([30, 64, 513, 700]), rng.integers(1, 6)
    inputs = rng.uniform(size=(9, rows)) < rng.uniform(0.1, 0.95, size=(9, 1))
    residuals = rng.standard_t(2, rows)
    whole = all_patterns(pd.DataFrame(inputs.T).add_prefix("x").assign(y=0), order)
    scores = np.sort(np.abs(np.unique(whole.to_numpy(), axis=1).T @ residuals))[::-1]
    patterns, none = Patterns(inputs, order), np.zeros(0, dtype=int)
    least = (scores[5] + scores[6]) / 2
    found, values = patterns.screen(residuals[None], least, none, 600)
    np.testing.assert_allclose(values, scores[:6])
    np.testing.assert_allclose(np.abs(patterns.columns(found) @ residuals), values)
    assert patterns.screen(residuals[None], 0.0, none, 1)[1] == pytest.approx(scores[:1])


@pytest.mark.parametrize(("method", "cost"), [("gacv", 2), ("bgacv", np.log(800))])
def test_the_first_step_is_optimal_over_every_pattern_and_scored_by_the_formula(method, cost):
    data = three_patterns()[0]
    fit = ss.PatternSearch("y ~ .", data, order=7).fit(method, prune=None)
    whole = all_patterns(data, 7)
    y = data.y.to_numpy()
    assert fit.path.index[0] == pytest.approx(abs(whole.T @ (y - y.mean())).max() / 800, rel=1e-4)
    for (penalty, row), score in zip(fit.path.iterrows(), fit.tuning.criterion, strict=True):
        used = row[1:][row[1:] != 0]
        risks = expit(row.Intercept + whole[used.index].to_numpy() @ used.to_numpy())
        scores = whole.T @ (y - risks) / 800 / penalty
        assert scores.abs().max() < 1 + 1e-4
        np.testing.assert_allclose(scores[used.index], np.sign(used), atol=1e-4)
        assert score == pytest.approx(gacv(whole[used.index], y, risks, cost), rel=1e-6)


@pytest.mark.parametrize("prune", ["backward", "significance"])
@pytest.mark.parametrize("seed", range(3))
def test_the_second_step_is_the_brute_force_one(prune, seed):
    data = three_patterns(400, seed)[0]
    model, whole = ss.PatternSearch("y ~ .", data, order=3), all_patterns(data, 3)

    def logistic(names):
        return sm.GLM(data.y, whole[names].assign(one=1), sm.families.Binomial()).fit()

    def score(names):
        return gacv(whole[names], data.y.to_numpy(), logistic(names).mu, 2)

    visited = [model.fit("gacv", prune=None).selected]
    ranked = list(logistic(visited[0]).pvalues.drop("one").sort_values().index)
    while names := visited[-1]:
        fewer = [[each for each in names if each != gone] for gone in names]
        visited.append(min(fewer, key=score) if prune == "backward" else ranked[: len(names) - 1])
    fit = model.fit("gacv", prune=prune)
    assert set(fit.selected) == set(min(visited, key=score))
    table, theirs = fit.odds_ratios(), logistic(fit.selected)
    np.testing.assert_allclose(table.odds_ratio, np.exp(theirs.params[:-1]), rtol=1e-5)
    np.testing.assert_allclose(
        table[["ci_lower", "ci_upper"]], np.exp(theirs.conf_int()[:-1]), rtol=1e-4
    )
    np.testing.assert_allclose(fit.predict(data), theirs.mu, atol=1e-6)
    assert list(table.events) == list(whole[fit.selected].T @ data.y)


def test_design_1_has_the_published_detection():
    runs = [
        ss.PatternSearch("y ~ .", three_patterns(seed=seed)[0], order=7).fit().selected
        for seed in range(20)  # benchmarks.selection has 400
    ]
    assert min(np.mean([[label in run for label in TRUE] for run in runs], axis=0)) >= 0.9
    assert np.mean([len(set(run) - set(TRUE)) for run in runs]) < 1


def test_more_patterns_than_could_be_held_are_searched():
    fit = ss.PatternSearch("y ~ .", many_patterns(inputs=120, order=3)[0], order=3).fit()
    assert fit.selected == ["x9", "x6:x7", "x1:x2:x3"]


def test_inputs_may_be_any_two_labels():
    data = three_patterns()[0]
    plain = ss.PatternSearch("y ~ .", data, order=3).fit()
    spelt = data.assign(
        x1=data.x1.map({0: "low", 1: "high"}),
        x2=data.x2.map({0: "No", 1: "Yes"}),
        x3=data.x3 == 1,
        x4=data.x4 + 1,
        x5=1 - data.x5,
        x6=60 * data.x6,
    )
    formula = "y ~ x1 + x2 + x3 + x4 + C(x5, ref=1) + I(x6 > 50) + x7"
    fit = ss.PatternSearch(formula, spelt, order=3).fit()
    assert fit.selected == ["x1", "x2:x3", "x4:x5:I(x6 > 50)"]
    np.testing.assert_allclose(fit.predict(spelt), plain.fittedvalues)
    assert "x1 = high, x2 = Yes, x3 = True, x4 = 2, x5 = 0" in fit.summary().notes[0]
    with pytest.raises(ss.DataError, match="level '3'"):
        fit.predict(spelt.assign(x4=3))


def test_counts_are_the_same_as_their_rows():
    data = three_patterns()[0]
    plain = ss.PatternSearch("y ~ .", data, order=3).fit()
    counted = data.value_counts().reset_index()
    fit = ss.PatternSearch("y ~ .", counted, order=3, freq_weights="count").fit()
    pd.testing.assert_frame_equal(fit.odds_ratios(), plain.odds_ratios(), rtol=1e-4)
    cells = data.groupby(list(data.columns[:7])).y.agg(a="sum", b=lambda y: sum(1 - y))
    fit = ss.PatternSearch("cbind(a, b) ~ .", cells.reset_index(), "binomial", order=3).fit()
    pd.testing.assert_frame_equal(fit.odds_ratios(), plain.odds_ratios(), rtol=1e-4)


@pytest.mark.parametrize("prune", ["backward", "significance"])
@pytest.mark.parametrize("whole", [False, True])
def test_a_pattern_that_is_never_wrong_is_kept_and_named(prune, whole):
    data = three_patterns()[0]
    data["y"] = (data.x2 & data.x7) | (0 if whole else (np.arange(800) % 5 == 0) & data.x1)
    with pytest.warns(ss.SeparationWarning, match="x2:x7"):
        fit = ss.PatternSearch("y ~ .", data, order=2).fit(prune=prune)
    assert set(fit.selected) == ({"x2:x7"} if whole else {"x1", "x2:x7"})
    assert not fit.converged
    assert np.isnan(fit.odds_ratios().pvalue["x2:x7"])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x1 * x2", {}, "forms their products itself"),
        ("y ~ s(x1)", {}, "plain inputs"),
        ("y ~ x1 + I(x2 + x3)", {}, r"I\(x2 \+ x3\) must have two values, but has 3"),
        ("y ~ .", {"order": 0}, "order must be"),
        ("y ~ .", {"order": 20}, "the limit"),
        ("y ~ .", {"family": "poisson"}, "Bernoulli"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        ss.PatternSearch(formula, many_patterns(100, 60)[0], **options)
