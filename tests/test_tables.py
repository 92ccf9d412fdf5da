import shutil
import subprocess

import numpy as np
import pytest
from statsmodels.iolib.summary2 import summary_col

import ssanova as ss
from tests.conftest import fit

HOSTILE = r"z_$%<&|\#{~^[*"


@pytest.fixture
def tables(table):
    table = table.assign(g=table.g.replace("c", HOSTILE)).rename(columns={"x": "x_1 (%)"})
    small, large = (
        fit(f"event ~ {terms}", table, "bernoulli") for terms in ("g", "g + s(`x_1 (%)`)")
    )
    return [
        large.summary(exponentiate=True),
        ss.table({"a & b": small, "c_d": large}, exponentiate=True, caption="100% <odds>"),
        ss.table(large.ratio("g")),
        ss.table(large.effect("g").summary_frame()),
    ]


def test_labels_stay_text(tables):
    for each in tables:
        assert HOSTILE in each.as_text()
        assert r"z\_\$\%\textless{}\&\textbar{}\textbackslash{}\#\{" in each.as_latex()
        assert r"z\_\$\%\<\&\|\\\#" in each.as_markdown()
        assert "%&lt;&amp;|" in each.as_html()


def test_latex_rows_fit_their_columns(tables):
    for each in tables:
        for tabular in each.as_latex().split(r"\begin{tabular}{")[1:]:
            columns = tabular.index("}")
            rows = [r for r in tabular.splitlines() if r.endswith(r"\\")]
            assert {row.count(" & ") + 1 for row in rows} == {columns}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs a LaTeX installation")
def test_latex_compiles(tables, wesdr_fit, tmp_path):
    body = "\n".join(each.as_latex() for each in (wesdr_fit.summary(), *tables))
    (tmp_path / "t.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}" + body + r"\end{document}"
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True
    )
    assert (tmp_path / "t.pdf").exists()


def test_odds_ratios(wesdr_fit):
    row = wesdr_fit.summary(exponentiate=True).tables[1].loc["lin(gly)"]
    low, high = np.exp(wesdr_fit.conf_int().loc["lin(gly)"])
    assert (row["odds ratio"], row["[0.025"]) == pytest.approx(
        (np.exp(wesdr_fit.params["lin(gly)"]), low)
    )
    assert f"{row['odds ratio']:.2f} ({low:.2f}, {high:.2f})" in str(
        ss.table([wesdr_fit], exponentiate=True)
    )
    text = str(ss.table(wesdr_fit.ratio("dur", 5, [5, 15])))
    assert "1 (reference)" in text
    assert "At bmi = 22.9" in text


def test_side_by_side_keeps_the_unrounded_numbers(wesdr_fit):
    other = wesdr_fit.update(". ~ . - s(dur):s(bmi)")
    parameters, terms, totals = ss.table([other, wesdr_fit]).tables
    assert parameters["(2)", "coef"].tolist() == wesdr_fit.params.tolist()
    assert np.isnan(terms["(1)", "edf"]["s(dur):s(bmi)"])
    assert totals["(1)"]["AIC"] == other.aic


def test_summary_col_accepts_results(wesdr_fit, tmp_path):
    wesdr_fit.save(tmp_path / "model")
    text = str(summary_col([wesdr_fit, ss.load(tmp_path / "model")], stars=True))
    assert text.count(f"{wesdr_fit.params['lin(gly)']:.4f}***") == 2
