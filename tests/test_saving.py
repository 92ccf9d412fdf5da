import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ssanova as ss
from ssanova.archive.container import write_members
from tests.conftest import fit, make_table
from tests.families import MODELS, family_table, model
from tests.saved.make import report

DATA = family_table()
SAVED = Path(__file__).parent / "saved"


def round_trip(result, path, **options):
    result.save(path / "model", **options)
    assert [file.name for file in path.iterdir()] == ["model"]
    return ss.load(path / "model")


def drawn(figure):
    return [
        line.get_xydata() for ax in figure.axes for line in ax.lines if line.get_marker() != "."
    ]


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_the_same(name, tmp_path):
    result = model(name, DATA, "g * s(x) + s(z)").fit()
    loaded = round_trip(result, tmp_path)
    assert str(loaded.summary()) == str(result.summary())
    calls = [
        lambda f: f.get_prediction(DATA),
        lambda f: f.effect("x", "z"),
        lambda f: f.difference("g"),
        lambda f: f.derivative("z"),
    ]
    for call in calls:
        pd.testing.assert_frame_equal(call(loaded).summary_frame(), call(result).summary_frame())
    for one, other in zip(drawn(loaded.plot()), drawn(result.plot()), strict=True):
        np.testing.assert_allclose(one.astype(float), other.astype(float), atol=1e-12)
    with pytest.raises(ss.SSANOVAError, match="include_data=True"):
        _ = loaded.resid_pearson
    whole = round_trip(result, tmp_path, include_data=True)
    np.testing.assert_allclose(whole.resid_pearson, result.resid_pearson, atol=1e-9)
    assert whole.update().aic == pytest.approx(result.aic)


@pytest.mark.filterwarnings("ignore:.*has no data")
def test_every_kind_of_column_and_term(tmp_path):
    data = make_table().assign(
        day=lambda d: (
            pd.Timestamp("2020-01-01", tz="America/Chicago") + pd.to_timedelta(300 * d.x, "D")
        ),
        band=lambda d: pd.cut(d.w, 4),
    )
    data.index = pd.MultiIndex.from_arrays([data.h, np.arange(len(data))], names=["side", None])
    data = data[(data.g != "c") | (data.h != "left")]
    terms = "s(day) * s(log(z)) + s(band) + g * h + event + poly(w, 2)"
    terms += " + I(x > cut & h == 'left') + s(x^2, by=z)"
    result = fit(
        f"y ~ {terms}",
        data,
        context={"cut": 0.4},
        clusters=np.arange(len(data)) // 3,
        var_weights="z",
    )
    loaded = round_trip(result, tmp_path, include_data=True)
    pd.testing.assert_series_equal(loaded.fittedvalues, result.fittedvalues)
    assert str(loaded.update().summary()) == str(result.summary())
    assert loaded.project("s(day)")["ratio"] == pytest.approx(result.project("s(day)")["ratio"])
    bare = round_trip(result, tmp_path)
    np.testing.assert_allclose(bare.predict(data), result.fittedvalues)
    surfaces = [each.effect("day", "z")._backdrop() for each in (bare, result)]
    np.testing.assert_array_equal(*(each.supported for each in surfaces))
    assert not surfaces[0].rugs
    assert len(bare.plot().axes) == len(result.plot().axes)


def test_the_file_holds_no_rows(tmp_path):
    data = make_table(3000).set_axis([f"patient {n}" for n in range(3000)])
    fit("y ~ s(x) + lin(w) + g", data, clusters=data.index.str[:10]).save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert b"patient" not in content
    for name in "yxw":
        found = sum(
            value.tobytes() in content or repr(float(value)).encode() in content
            for value in data[name].to_numpy()
        )
        assert found <= (0 if name == "y" else 10)  # the ends of the ranges, and the median


def test_loading_in_a_new_process(tmp_path, table):
    def analyse():
        return fit(
            "y ~ s(log(dose)) + s(soften(x))",
            table.rename(columns={"z": "dose"}),
            context={"soften": np.sqrt},
        )

    analyse().save(tmp_path / "model")
    code = (
        "import numpy, ssanova as ss, matplotlib; matplotlib.use('Agg')\n"
        f"fit = ss.load({str(tmp_path / 'model')!r}, context={{'soften': numpy.sqrt}})\n"
        "print(fit.predict({'dose': [2], 'x': 0.5})[0], fit.plot().axes[0].get_xlabel())"
    )
    value, axis = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (float(value), axis) == (
        pytest.approx(analyse().predict({"dose": [2], "x": 0.5})[0]),
        "dose",
    )
    with pytest.raises(ss.FormulaError, match=r"'soften'.*context="):
        ss.load(tmp_path / "model").predict({"dose": [2], "x": 0.5})


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.ssanova")), ids=lambda path: path.stem)
def test_models_saved_by_earlier_releases(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    for name, values in report(ss.load(path)).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-7, atol=1e-10, err_msg=name)
    assert ss.load(path).plot().axes


def test_a_failed_save_leaves_the_old_file(tmp_path, wesdr_fit, monkeypatch):
    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        wesdr_fit.save(tmp_path / "model")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "old")]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def forge(path, members):
    """Write a file whose digest is right, whatever it holds."""
    with open(path, "wb") as file:
        write_members(file, members)


def rewrite(path, change):
    members = members_of(path)
    forge(path, members | {"model.json": change(members["model.json"].decode()).encode()})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 99', "format 99"),
        ('["Bernoulli"', '["Popen"', "needs the class Popen"),
        ('"<f8"', '"O"', "damaged"),
        ('{"text": "dur"}', '{"text": "dur + eval(\'1\')"}', "Unknown function 'eval'"),
    ],
)
def test_an_edited_file_runs_nothing(tmp_path, wesdr_fit, old, new, message):
    wesdr_fit.save(tmp_path / "model")
    rewrite(tmp_path / "model", lambda text: text.replace(old, new))
    with pytest.raises(ss.SSANOVAError, match=message):
        ss.load(tmp_path / "model").effect("dur")


def test_a_damaged_file_is_refused_or_unharmed(tmp_path, wesdr_fit):
    path, rng = tmp_path / "model", np.random.default_rng(0)
    wesdr_fit.save(path)
    content = path.read_bytes()
    for at in rng.integers(len(content), size=30):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(damaged)
            try:
                loaded = ss.load(path)
            except ss.SSANOVAError:
                continue
            assert loaded.params.equals(wesdr_fit.params)


def test_a_loaded_model_finds_its_weights_in_new_data(tmp_path):
    data = DATA.assign(w=1 + np.arange(len(DATA)) % 3)
    result = fit("normal ~ s(x)", data, var_weights="w", clusters="unit")
    for rows, whole in ((None, True), (data[:90], True), (data[:90], False)):
        loaded = round_trip(result, tmp_path, include_data=whole)
        np.testing.assert_allclose(loaded.update(data=rows).bse, result.update(data=rows).bse)
