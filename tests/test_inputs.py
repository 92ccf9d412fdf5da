"""Data as people have it gives the clean fit, or a message that names the cause."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ssanova as ss
from tests.conftest import assert_same_fit, fit

FORMULA = "y ~ g * s(x) + lin(w)"

FORMS = {
    "dict": lambda t: {name: t[name].tolist() for name in t},
    "polars": lambda t: pl.from_pandas(t),
    "polars categorical": lambda t: pl.from_pandas(t).cast({"g": pl.Categorical}),
    "polars enum": lambda t: pl.from_pandas(t).cast({"g": pl.Enum(list("cbaz"))}),
    "dict of polars": lambda t: pl.from_pandas(t).to_dict(),
    "arrow": lambda t: pa.Table.from_pandas(t),
    "arrow dictionary": lambda t: pa.Table.from_pandas(t.astype({"g": "category"})),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow dtypes": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda t: t.astype(object),
    "unused levels": lambda t: t.assign(g=pd.Categorical(t.g, list("zcba"))),
    "repeated index": lambda t: t.set_axis(np.arange(len(t)) // 3),
    "stray spaces": lambda t: t.assign(g=t.g.where(t.index % 2 == 0, " " + t.g + "\xa0")),
    "spaces in names": lambda t: t.rename(columns=" {} ".format),
    "numbers as text": lambda t: t.assign(x=t.x.map("{!r} ".format), y=t.y.map(repr)),
}


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_fit(table, form, holes):
    if holes:
        table.loc[1, "g"] = table.loc[2, "w"] = table.loc[3, "h"] = None
    clean, given = fit(FORMULA, table.dropna(subset=["g", "w"])), fit(FORMULA, FORMS[form](table))
    assert_same_fit(given, clean)
    np.testing.assert_allclose(clean.predict(FORMS[form](table)), clean.predict(table), atol=1e-12)


def test_one_mask_over_the_used_columns(table):
    table.index = np.arange(len(table)) // 2
    for row, name in enumerate(["y", "x", "z", "h"]):
        table.iloc[row, table.columns.get_loc(name)] = None
    result = fit("y ~ s(x)", table, var_weights="z")
    assert_same_fit(result, fit("y ~ s(x)", table.iloc[3:], var_weights="z"))
    assert result.fittedvalues.index.equals(table.index[3:])
    assert "3 rows were dropped" in str(result.summary())
    predicted = result.get_prediction(table).summary_frame()
    assert predicted.index.equals(table.index)
    assert np.flatnonzero(predicted.isna().any(axis=1)).tolist() == [1]
    with pytest.raises(ss.DataError, match="is missing in 1 of 300"):
        fit("y ~ s(x)", table, missing="raise")


def test_nothing_to_predict(table):
    result = fit(FORMULA, table)
    assert result.predict(table[:0]).empty
    assert result.predict(table[:2].assign(x=None)).isna().all()


def test_later_changes_to_the_data_leave_the_model(table):
    columns = {name: table[name].to_numpy(copy=True) for name in "xy"}
    model = ss.SSANOVA("y ~ s(x)", columns)
    columns["x"][:] = columns["y"][:] = 0
    assert_same_fit(model.fit(), fit("y ~ s(x)", table))


def spoil(column, value):
    return column.astype(object).where(column.index != 5, value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.where(x.index != 5, np.inf), "infinite.*x is inf"),
        (lambda x: spoil(x, "--undefined--"), "'x'.*'--undefined--'.*na_values"),
        (lambda x: spoil(x, "<0.01"), "'x'.*'<0.01'"),
        (lambda x: x.astype(object).where(x.index < 100, "missing"), "'x'.*'missing'"),
        (lambda x: x.map(lambda v: f"{v:.3f}".replace(".", ",")), "decimal=','"),
        (lambda x: x.map("{:.1%}".format), "%"),
        (lambda x: x.map("{:.2f} kg".format), "kg"),
        (lambda x: (1 + 20 * x).map("{:.0f}/02/2024".format), "to_datetime"),
        (lambda x: (10 + 18 * x).map("2024-02-{:.0f}".format), "to_datetime"),
        (lambda x: (10 + 18 * x).map("Feb {:.0f}, 2024".format), "to_datetime"),
        (lambda x: 0 * x, "constant"),
        (lambda x: x * np.nan, "No row is complete: 'x'"),
        (lambda x: x * 1j, "complex"),
        (lambda x: x.map(lambda v: [v]), "single values"),
    ],
)
@pytest.mark.parametrize("term", ["s(x)", "x + s(z)"])
def test_bad_columns_are_named(table, term, change, message):
    with pytest.raises(ss.DataError, match=message):
        fit(f"y ~ {term}", table.assign(x=change(table.x)))


def test_log_of_zero(table):
    with pytest.raises(ss.DataError, match=r"log\(x\) is infinite.*x is 0"):
        fit("y ~ s(log(x))", table.assign(x=table.x.round(1)))


def test_numbers_can_be_forced_to_labels(table):
    codes = table.g.map({"a": 3, "b": 17, "c": 101})
    expected = fit("y ~ g", table)
    forced = fit("y ~ C(g)", table.assign(g=codes))
    assert_same_fit(forced, expected)
    assert forced.params.index.tolist() == ["Intercept", "C(g)[T.17]", "C(g)[T.101]"]
    np.testing.assert_allclose(
        forced.predict({"g": ["17", 17.0]}), expected.predict({"g": ["b"] * 2})
    )
    assert_same_fit(fit("y ~ g", table.assign(g=codes.astype("category"))), expected)
    assert_same_fit(fit("y ~ C(g)", table.assign(g=codes.astype(str) + ",5")), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y;x\n1;2\n2;3\n", "';' as the separator"),
        ("My data,\ny,x\n1,2\n2,3\n", "title above its header"),
    ],
)
@pytest.mark.parametrize("reader", [pd.read_csv, pl.read_csv])
def test_misread_files_are_recognised(text, message, reader):
    with pytest.raises(ss.DataError, match=message):
        fit("y ~ s(x)", reader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("no", "yes"),
    [(0, 1), (-1, 1), (1, 2), (False, True), ("No", "YES"), ("control", "Case"), ("FALSE", "TRUE")],
)
def test_binary_codings(table, no, yes):
    result = fit("r ~ s(x)", table.assign(r=np.where(table.event, yes, no)), "bernoulli")
    assert_same_fit(result, fit("event ~ s(x)", table, "bernoulli"))
    assert result.fittedvalues.mean() == pytest.approx(table.event.mean(), abs=1e-4)
    assert f"r = {yes}" in str(result.summary())


def test_binary_labels_that_need_an_event(table):
    expected = fit("event ~ s(x)", table, "bernoulli")
    table["r"] = np.where(table.event, "dead", "well")
    with pytest.raises(ss.DataError, match=r"Bernoulli\(event="):
        fit("r ~ s(x)", table, "bernoulli")
    assert_same_fit(fit("r ~ s(x)", table, ss.families.Bernoulli(event="dead")), expected)
    table["r"] = pd.Categorical(table.r, ["well", "dead"], ordered=True)
    assert_same_fit(fit("r ~ s(x)", table, "bernoulli"), expected)
    table["r"] = np.where(table.event, np.resize(["yes", "Yes "], len(table)), "no")
    assert_same_fit(fit("r ~ s(x)", table, "bernoulli"), expected)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("g ~ s(x)", "bernoulli", "two values, but has 3"),
        ("y ~ s(x)", "bernoulli", "two values, but has 300"),
        ("g ~ s(x)", "gaussian", "must be numeric"),
        ("I(0 * y) ~ s(x)", "gaussian", "in every row"),
        ("I(x > 2) ~ s(z)", "bernoulli", "False in every row"),
        ("y ~ s(x)", "gausian", "Did you mean 'gaussian'"),
        ("y ~ s(x) + lin(x)", "gaussian", r"s\(x\) and lin\(x\) are collinear"),
        (
            "y ~ s(x) + s(w) + I(x - 2 * w) + g",
            "gaussian",
            r"of s\(x\) and s\(w\) and I\(x - 2 \* w\) are",
        ),
        ("y ~ g + I(g == 'a')", "gaussian", "collinear"),
        ("y ~ C(x) + s(z)", "gaussian", "only 300 rows"),
    ],
)
def test_impossible_models(table, formula, family, message):
    with pytest.raises(ss.SSANOVAError, match=message):
        fit(formula, table, family)


def test_labels_that_differ_in_case_stay_apart(table):
    with pytest.warns(ss.SSANOVAWarning, match="'A', 'a'"):
        result = fit("y ~ g", table.assign(g=table.g.replace("b", "A")))
    assert len(result.params) == 3


def test_few_distinct_values(table):
    three = table.assign(x=table.g.map({"a": 20, "b": 50, "c": 80}))
    assert 1 <= fit("y ~ s(x)", three).edf["s(x)"] <= 2
    two = table[:8].assign(x=[0.3, 0.1 + 0.2, 7, 7] * 2)
    line = fit("y ~ s(x)", two)
    np.testing.assert_allclose(line.fittedvalues, two.y.groupby(two.x > 1).transform("mean"))
    assert "s(x) is a straight line" in str(line.summary())


@pytest.mark.parametrize("terms", ["g * h", "g * h * s(x)"])
def test_an_empty_cell_fits_and_is_flagged(table, terms):
    kept = table[(table.g != "c") | (table.h != "right")]
    result = fit(f"y ~ {terms}", kept)
    np.testing.assert_allclose(result.resid.groupby([kept.g, kept.h]).mean(), 0, atol=1e-9)
    assert result.params.isna().tolist() == [False] * 5 + [True]
    assert result.anova().pvalue.notna()["g:h"]
    with pytest.warns(ss.ExtrapolationWarning, match="no data"):
        predicted = result.predict({"g": ["c", "c"], "h": ["left", "right"], "x": [0.5, 0.5]})
    assert predicted.isna().tolist() == [False, True]


def test_prediction_beyond_the_domain_is_linear(table):
    result = fit("y ~ s(x) + s(z)", table)
    with pytest.warns(ss.ExtrapolationWarning, match=r"s\(x\).*s\(z\)") as caught:
        far = result.predict({"x": [-3, -2, -1, 2, 3, 4], "z": 99})
    assert len(caught) == 1
    assert caught[0].filename == __file__
    np.testing.assert_allclose(np.diff(far, 2)[[0, 3]], 0, atol=1e-9)
    near = result.predict({"x": [1.01, 1.02], "z": 3}).diff()[1]
    assert far.diff()[5] == pytest.approx(100 * near, rel=0.02)


def test_levels_are_matched_by_label(table):
    result = fit(FORMULA, table)
    row = table[:1].assign(g=pd.Categorical(table.g[:1], list("cba")))
    assert result.predict(row)[0] == pytest.approx(result.fittedvalues[0])
    with pytest.raises(ss.DataError, match=r"'d'.*known levels are 'a', 'b', 'c'"):
        result.predict(row.assign(g="d"))
    with pytest.raises(ss.DataError, match="'x' must be numeric"):
        result.predict(row.assign(x="left"))


def test_dates_are_elapsed_time(table):
    days = (table.x * 3000).round()
    dates = pd.Timestamp("2001-03-01", tz="Europe/Oslo") + pd.to_timedelta(days, "D")
    dates[4] = pd.NaT
    result = fit("y ~ s(x)", table.assign(x=dates))
    expected = fit("y ~ s(x)", table.assign(x=days).drop(4))
    assert_same_fit(result, expected)
    assert_same_fit(fit("y ~ s(x)", pl.from_pandas(table.assign(x=dates))), expected)
    assert_same_fit(fit("y ~ s(x)", table.assign(x=dates - dates.min())), expected)
    assert_same_fit(fit("y ~ s(x)", table.assign(x=dates.dt.tz_convert("UTC").dt.date)), expected)
    for new in (dates.dt.tz_convert("Asia/Tokyo").dt.as_unit("s"), dates.dt.tz_localize(None)):
        np.testing.assert_allclose(
            result.predict({"x": new}).drop(4), expected.fittedvalues, atol=1e-6
        )
    assert result.effect("x").summary_frame().x.iloc[0] == dates.min()
    with pytest.raises(ss.DataError, match="must hold dates"):
        result.predict({"x": [5.0]})


def test_differences_of_dates(table):
    start = datetime.date(2020, 1, 1)
    table["start"] = pd.Timestamp(start) + pd.to_timedelta(table.z, "D")
    table["end"] = table.start + pd.to_timedelta(table.w, "D")
    slope = fit("y ~ I(end - start)", table).params.iloc[1]
    assert slope == pytest.approx(fit("y ~ lin(w)", table).params.iloc[1])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda t: -t.z, "negative"),
        (lambda t: t.z[1:], "299 values for 300"),
        (lambda t: t.z.sort_values(), "another order"),
        (lambda t: 0 * t.z, "weight of zero"),
        (lambda t: "zz", "Did you mean 'z'"),
    ],
)
def test_bad_weights(table, weights, message):
    with pytest.raises(ss.DataError, match=message):
        fit("y ~ s(x)", table, var_weights=weights(table))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((5, 2)), "not ndarray"),
        (pl.LazyFrame({"x": [1]}), "Collect"),
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], [1, 0])}, "another order"),
        ({"x": [1, 2], "y": [1, 2, 3]}, "same length"),
        (pd.DataFrame([[1, 2, 3]], columns=list("xxy")), "several columns named 'x'"),
        (pd.DataFrame({"x": [], "y": []}), "no rows"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(ss.DataError, match=message):
        fit("y ~ s(x)", data)


def test_a_model_too_large_is_refused():
    data = {"id": np.arange(100_000) // 2, "y": np.arange(100_000.0)}
    with pytest.raises(ss.SSANOVAError, match=r"50,000 coefficients.*GB.*limit.*C\(id\)"):
        fit("y ~ C(id)", data)


@pytest.mark.parametrize("twin", ["New York.", "New  York", "New York\u200b", "\uff2eew York"])
def test_labels_that_look_alike_are_pointed_out(table, twin):
    with pytest.warns(ss.SSANOVAWarning, match="how they were typed"):
        fit("y ~ g", table.assign(g=table.g.replace({"a": "New York", "b": twin})))
