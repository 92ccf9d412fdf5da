"""The rules for input, and what must not change a fit, in every model."""

import io
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ssanova as ss
from tests.models import CLASSIFIERS, KINDS, fit_model, formula_of, scores
from tests.test_inputs import FORMS, spoil

ROWS = 120


def models(*omitted):
    return pytest.mark.parametrize("name", [name for name in KINDS if name not in omitted])


def sample(rows=ROWS):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.uniform(size=(rows, 3)).round(4), columns=list("xzw"))
    data["g"], data["h"] = rng.choice(list("abc"), rows), rng.choice(["père", "mère"], rows)
    data["y"] = 5 * data.x - 3 * data.z + 2 * (data.w - 1) + 2 * (data.h == "père") - 1
    return data.assign(event=data.y + rng.logistic(size=rows) > 0)


@pytest.fixture
def data():
    return sample()


@cache
def clean(name):
    return fit_model(name, sample())


def assert_close(one, other, tolerance=1e-6):
    assert np.std(other) > 0.1
    np.testing.assert_allclose(one, other, atol=tolerance)


# Tables and their columns


@models()
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_fit(name, form, data):
    given = FORMS[form](data.assign(g=data.h.map({"père": "a", "mère": "b"})))
    fit = fit_model(name, given, formula_of(name, rest="g"))
    assert_close(scores(fit, given), scores(clean(name)))


@models()
@pytest.mark.parametrize("nullable", [False, True])
def test_one_mask_over_the_used_columns(name, nullable, data):
    data = data.assign(weight=1.0, event=data.event.astype(object))
    for row, column in enumerate(["event", "x", "h", "weight", "g"]):
        data.loc[row, column] = None
    data = (data.convert_dtypes() if nullable else data).set_axis(np.arange(ROWS) // 2)
    fit = fit_model(name, data, freq_weights="weight")
    assert_close(scores(fit), scores(fit_model(name, sample()[4:])))
    assert "4 rows were dropped for missing values." in fit.summary().notes
    assert fit.predict(data).index.equals(data.index)
    assert np.flatnonzero(fit.predict(data).isna()).tolist() == [1, 2]
    with pytest.raises(ss.DataError, match="is missing in 1 of"):
        fit_model(name, data, missing="raise")


@models()
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: spoil(x, "--undefined--"), "'x'.*'--undefined--'"),
        (lambda x: x.map(lambda v: str(v).replace(".", ",")), "'x'.*decimal=','"),
        (lambda x: (1 + 20 * x).map("{:.0f}/02/2024".format), "'x'.*to_datetime"),
    ],
)
def test_text_is_never_silently_a_factor(name, change, message, data):
    with pytest.raises(ss.DataError, match=message):
        fit_model(name, data.assign(x=change(data.x)))
    with pytest.raises(ss.DataError, match=message):
        clean(name).predict(data.assign(x=change(data.x)))


@models("PatternSearch")  # whose inputs are labels
def test_infinite_values_are_refused(name, data):
    data.loc[3, "x"], data.loc[4, "z"] = np.inf, 0
    with pytest.raises(ss.DataError, match=r"infinite.*x is inf"):
        fit_model(name, data)
    with pytest.raises(ss.DataError, match=r"infinite.*x is inf"):
        clean(name).predict(data)
    with pytest.raises(ss.DataError, match=r"infinite.*z is 0"):
        fit_model(name, data, formula_of(name, [], "h + log(z)"))


@models()
@pytest.mark.parametrize(
    ("no", "yes"), [(0, 1), (-1, 1), (1, 2), ("No", "YES"), ("control", "Case")]
)
def test_binary_codings(name, no, yes, data):
    fit = fit_model(name, data.assign(event=np.where(data.event, yes, no)))
    assert_close(scores(fit), scores(clean(name)))
    assert np.corrcoef(scores(fit), data.event)[0, 1] > 0.4


@models(*CLASSIFIERS)
def test_other_labels_need_an_event(name, data):
    with pytest.raises(ss.DataError, match=r"Bernoulli\(event="):
        fit_model(name, data.assign(event=np.where(data.event, "dead", "well")))


@models()
def test_a_constant_response_is_refused(name, data):
    with pytest.raises(ss.DataError, match=r"'?event'? is False in every row"):
        fit_model(name, data.assign(event=False))


@models()
def test_labels_that_differ_in_case_stay_apart(name, data):
    with pytest.warns(ss.SSANOVAWarning, match="'S', 's'"):
        fit = fit_model(name, data.assign(h=data.h.map({"père": "s", "mère": "S"})))
    assert_close(scores(fit), scores(clean(name)))


@models("PatternSearch")
@pytest.mark.parametrize("values", [3, 2, 1])
def test_few_distinct_values(name, values, data):
    data["x"] = 20 + 30 * np.floor(values * data.x)
    if values == 1 and name == "SSANOVA":
        with pytest.raises(ss.DataError, match="x is constant"):
            fit_model(name, data)
        return
    fit = fit_model(name, data)
    assert np.corrcoef(scores(fit), data.y)[0, 1] > 0.4
    assert ("Left out as constant: 'x'." in fit.summary().notes) == (values == 1)


@models("PatternSearch")
def test_dates_are_elapsed_time(name, data):
    dates = pd.Timestamp("2001-03-01", tz="Europe/Oslo") + pd.to_timedelta(1e4 * data.x, "D")
    fit = fit_model(name, data.assign(x=dates.dt.round("s", ambiguous=True)))
    new = data.assign(x=dates.dt.tz_convert("Asia/Tokyo").dt.round("s").dt.as_unit("s"))
    new.loc[0, "x"] = pd.NaT
    assert np.isnan(scores(fit, new)[0])
    assert_close(scores(fit, new)[1:], scores(clean(name))[1:], 1e-3)


@models()
@pytest.mark.parametrize("names", [("measurement.no", "class", "C"), ("s", "F1 (Hz)", "lin")])
def test_any_column_name_is_usable(name, names, data):
    data = data.rename(columns=dict(zip("xzw", names, strict=True)))
    spelt = [f"`{each}`" if " " in each else each for each in names]
    assert_close(scores(fit_model(name, data, formula_of(name, spelt))), scores(clean(name)))


# Files as people save them


def saved(data, **options):
    return data[["x", "z", "w", "h", "event"]].to_csv(index=False, **options)


def with_dates(data, spelling):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta((1e4 * data.x).round(), "D")
    return saved(data.assign(x=days.dt.strftime(spelling)))


HARMLESS = {
    "windows": lambda d: "\ufeff" + saved(d, lineterminator="\r\n"),
    "empty rows": lambda d: saved(d).replace("\n", "\n,,,,\n", 3) + ",,,,\n",
    "stray spaces": lambda d: saved(d).replace(",", " , "),
    "quoted": lambda d: saved(d, quoting=1),
    "decomposed accents": lambda d: saved(d).replace("è", "e\u0300", 40),
    "mixed case": lambda d: (
        saved(d).replace("True", "yes", 9).replace("True", "YES").replace("False", "No")
    ),
}
MISREAD = {
    "semicolons": (lambda d: saved(d, sep=";"), "';' as the separator"),
    "tabs": (lambda d: saved(d, sep="\t"), r"'\\t' as the separator"),
    "decimal commas": (lambda d: saved(d, decimal=","), "decimal=','"),
    "a title": (lambda d: "Survey of 2024,,,,\n" + saved(d), "title above its header"),
    "a second header": (lambda d: saved(d) + saved(d), "'x'|'event'"),
    "capitals": (lambda d: saved(d).replace("x,", "X,", 1), "Did you mean 'X'"),
    "day first": (lambda d: with_dates(d, "%d.%m.%Y"), "to_datetime"),
    "month names": (lambda d: with_dates(d, "%d %b %Y"), "to_datetime"),
}
every_reader = pytest.mark.parametrize(
    "reader", [pd.read_csv, pl.read_csv], ids=["pandas", "polars"]
)


@models()
@every_reader
@pytest.mark.parametrize("form", HARMLESS)
def test_a_file_gives_the_clean_fit(name, reader, form, data):
    fit = fit_model(name, reader(io.BytesIO(HARMLESS[form](data).encode())))
    assert_close(scores(fit, data), scores(clean(name)))


@models()
@pytest.mark.parametrize("form", MISREAD)
def test_or_the_error_names_the_cause(name, form, data):
    write, message = MISREAD[form]
    content = write(data).encode()
    for table in (
        pd.read_csv(io.BytesIO(content)),
        pl.read_csv(io.BytesIO(content), infer_schema_length=None),
    ):
        with pytest.raises(ss.DataError, match=message):
            fit_model(name, table)


# What must not matter


@models()
def test_order_of_rows_and_levels_and_global_state(name, data):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    data["h"] = pd.Categorical(data.h, ["père", "unused", "mère"])
    fit = fit_model(name, data.sample(frac=1, random_state=0))
    assert_close(scores(fit).sort_index(), scores(clean(name)), 1e-4)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@models("PatternSearch")
def test_units(name, data):
    fit = fit_model(name, data.assign(x=1.7e9 + 1e3 * data.x, z=1e-9 * data.z))
    assert_close(scores(fit), scores(clean(name)), 1e-4)


@models("GradientLearning")  # whose neighbours are rows
def test_splitting_a_weighted_row(name, data):
    counts = np.random.default_rng(0).choice(3, ROWS, p=[0.1, 0.7, 0.2])
    repeated = data.loc[data.index.repeat(counts)]
    weighted = fit_model(name, data, freq_weights=counts)
    assert_close(scores(weighted, repeated), scores(fit_model(name, repeated)), 1e-3)


@models("PatternSearch")
def test_the_scale_of_sampling_weights(name, data):
    small, large = (fit_model(name, data, sampling_weights=c * (1 + data.z)) for c in (1, 1e4))
    assert_close(scores(small), scores(large), 1e-4)


@models()
def test_fits_in_several_threads(name, data):
    with ThreadPoolExecutor(4) as pool:
        for fit in pool.map(lambda _: fit_model(name, data), range(4)):
            assert_close(scores(fit), scores(clean(name)), 1e-12)


@models("PatternSearch")
def test_saving_a_transform(name, data, tmp_path):
    fit = fit_model(name, data, formula_of(name, ["log(x + 1)", "z", "w"]))
    fit.save(tmp_path / "model")
    loaded = ss.load(tmp_path / "model")
    assert_close(scores(loaded, data), scores(fit), 1e-10)
    assert loaded.summary().as_text() == fit.summary().as_text()


@models(*CLASSIFIERS, "PatternSearch")
def test_components_and_the_offset_sum_to_the_fit(name, data):
    fit = fit_model(name, data, formula_of(name, rest="h + offset(y / 4)"))
    terms = fit.selected if name != "SSANOVA" else fit.edf.index[1:]
    parts = [fit.component(term, at=data) for term in terms]
    total = sum((p.summary_frame() if name == "SSANOVA" else p)["mean"] for p in parts)
    assert np.ptp(scores(fit, data) - total - data.y / 4) < 1e-9
    assert_close(scores(fit), scores(fit, data), 1e-10)


# Predictions


@models()
def test_levels_are_matched_by_label(name, data):
    row = data[:1].assign(h=pd.Categorical(data.h[:1], ["père", "mère"]))
    assert scores(clean(name), row)[0] == pytest.approx(scores(clean(name))[0])
    with pytest.raises(ss.DataError, match=r"'fils'.*known levels are 'mère', 'père'"):
        clean(name).predict(row.assign(h="fils"))


@pytest.mark.parametrize("name", [name for name in KINDS if KINDS[name].term == "s({})"])
def test_prediction_beyond_the_domain_is_linear(name):
    with pytest.warns(ss.ExtrapolationWarning, match=r"s\(x\)") as caught:
        far = scores(clean(name), {"x": [2, 3, 4], "z": 9, "w": 0.5, "h": "père"})
    assert len(caught) == 1
    assert np.diff(far, 2) == pytest.approx(0, abs=1e-8)


@models()
def test_no_rows_and_many_rows(name, data):
    assert clean(name).predict(data[:0]).empty
    many = scores(clean(name), data.loc[np.tile(data.index, 500)])
    assert_close(many[-ROWS:], scores(clean(name)))


# Mistakes


@models()
def test_misspellings_get_the_nearest_name(name, data):
    formula, kind = formula_of(name), KINDS[name]
    calls = {
        "'event'": lambda: kind.model(formula.replace("event", "evnt"), data),
        "'log'": lambda: kind.model(formula + " + logg(y)", data),
        "'ref'": lambda: kind.model(formula + " + C(g, reff='a')", data),
        "'freq_weights'": lambda: kind.model(formula, data, freqweights="w"),
        "'seed'": lambda: kind.model(formula, data).fit(sed=1),
        "'new'": lambda: clean(name).predict(neww=data),
    }
    for nearest, call in calls.items():
        with pytest.raises(ss.SSANOVAError, match=f"Did you mean {nearest}"):
            call()


@models()
def test_a_model_too_large_is_refused(name):
    data = sample(60_000).assign(id=np.arange(60_000) // 2)
    with pytest.raises(ss.SSANOVAError, match=r"limit|at most|two values"):
        fit_model(name, data, formula_of(name, rest="C(id)"))


@models()
def test_labels_stay_text(name, data):
    odd = "a_b$<i>&|%$^"
    data = data.assign(h=data.h.replace("père", odd)).rename(columns={"x": odd})
    fit = fit_model(name, data, formula_of(name, [f"`{odd}`", "z"]))
    summary = fit.summary()
    assert odd in summary.as_text()
    assert "<i>" not in summary.as_html() + summary.as_markdown().replace("\\<", "")
    assert "b$" not in summary.as_latex()
    fit.plot().canvas.draw()


# Hard numerics

HARD = {
    "heavy ties": lambda d: d.assign(x=d.x.where(d.index % 10 == 0, 0.6)),
    "a far outlier": lambda d: d.assign(x=d.x.where(d.index > 0, 1e6)),
    "nearly collinear": lambda d: d.assign(w=d.x + 1e-7 * d.w),
    "separation": lambda d: d.assign(event=d.x > 0.5),
    "three events": lambda d: sample(5000).assign(event=lambda t: t.index < 3),
    "twelve rows": lambda d: d[:12],
}


@models()
@pytest.mark.parametrize("case", HARD)
def test_a_hard_case_converges_or_says_why_not(name, case, data):
    data, kind = HARD[case](data), KINDS[name]
    data = data[:300] if name in ("SVM", "StructuredSVM", "GradientLearning") else data
    few_draws = {"BasisPursuit": {"draws": 19}, "GradientLearning": {"draws": 2}}.get(name, {})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ss.ConvergenceWarning)
        fit = kind.model(formula_of(name), data).fit(**few_draws)
    assert fit.converged == (not caught)
    assert len(caught) <= 1
    assert np.isfinite(scores(fit)).all()
    assert fit.summary().as_text()


@models()
def test_more_terms_than_rows(name):
    x = np.random.default_rng(0).uniform(size=(40, 50))
    data = pd.DataFrame(x).add_prefix("x").assign(event=x[:, 0] > 0.5)
    formula = formula_of(name, data.columns[:-1], "")
    if name == "SSANOVA":
        with pytest.raises(ss.SSANOVAError, match="only 40 rows"):
            fit_model(name, data, formula)
    else:
        assert np.corrcoef(scores(fit_model(name, data, formula)), data.event)[0, 1] > 0.7


@pytest.mark.parametrize(
    ("kind", "options"),
    [(ss.Lasso, {"family": "multinomial"}), (ss.SVM, {}), (ss.Lasso, {"family": "gaussian"})],
)
def test_folds_ignore_the_order_of_terms_levels_and_classes(kind, options):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(6, size=90), "g": rng.choice(list("abc"), 90)})
    noisy = data.x + (data.g == "b") + rng.normal(size=90)
    numeric = options.get("family") == "gaussian"
    data["y"] = noisy if numeric else np.array(list("pqr"))[np.digitize(noisy, [2, 4])]
    other = data.assign(g=pd.Categorical(data.g, list("cab")))
    other = other if numeric else other.assign(y=pd.Categorical(data.y, list("rpq")))
    first, second = (
        kind(formula, table, **options).fit(penalty=[0.1, 0.03]).tuning.criterion
        for formula, table in (("y ~ x + g", data), ("y ~ g + x", other))
    )
    np.testing.assert_allclose(first, second, rtol=2e-3)
