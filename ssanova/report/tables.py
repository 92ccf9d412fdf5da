"""Tables laid out as journals print them, with each interval beside its estimate."""

from collections.abc import Mapping, Sequence
from math import floor, isfinite, isnan, log10

import numpy as np
import pandas as pd

from ssanova.report.estimate import COLUMNS, Estimate
from ssanova.report.markup import Sheet
from ssanova.report.panels import describe, show
from ssanova.report.summary import Summary, fact_text, pvalue_text, significant

Model = tuple[pd.DataFrame, pd.DataFrame, Mapping[str, float]]  # parameters, terms and totals


def _with_interval(value: float, lower: float, upper: float) -> str:
    """Round all three to the places that show the interval's width to two or three digits."""
    if isnan(value):
        return ""
    if lower == upper:
        return f"{value:g} (reference)"
    width = min(upper - lower, 10 * abs(value) or np.inf)
    places = 1 - floor(log10(width / 2)) if isfinite(width) else 99
    plain = -6 < places < 7 and max(-lower, upper) < 1e9
    texts = [
        f"{x:.{max(places, 0)}f}" if plain else significant(x, 3) for x in (value, lower, upper)
    ]
    return "{} ({}, {})".format(*texts)


def estimate_table(estimate: Estimate, alpha: float, simultaneous: bool, caption: str) -> Summary:
    """Set an estimate, with the covariates that are held in a note."""
    frame = estimate.summary_frame(alpha, simultaneous)
    names = [name for name in frame if name not in COLUMNS]
    held = [name for name in names if frame[name].nunique() == 1] if len(frame) > 1 else []
    varying = [name for name in names if name not in held]
    keys = (
        frame[varying].astype(object).to_numpy()
        if varying
        else np.array([[i] for i in frame.index], dtype=object)
    )
    numbers = frame[["mean", "mean_ci_lower", "mean_ci_upper"]].to_numpy().tolist()
    rows = [
        [*map(show, key), _with_interval(*each)] for key, each in zip(keys, numbers, strict=True)
    ]
    level = f"{100 * (1 - alpha):g}% {'simultaneous ' * simultaneous}CI"
    sheet = Sheet(
        [*(varying or [""]), f"{estimate.label} ({level})"], rows, "l" * keys.shape[1] + "r"
    )
    notes = (
        [f"At {describe(held, [frame[name].dropna().iloc[0] for name in held])}."] if held else []
    )
    return Summary([caption] if caption else [], {}, [frame], notes, [sheet])


def side_by_side(
    models: Mapping[str, Model], alpha: float, caption: str, notes: Sequence[str]
) -> Summary:
    """Set a column for each model: its parameters, its smooth terms and its totals."""
    parameters, terms = (
        pd.concat({n: m[part] for n, m in models.items()}, axis=1) for part in (0, 1)
    )
    totals = pd.DataFrame(
        {name: pd.Series(model[2], dtype=object) for name, model in models.items()}
    )
    columns = {}
    for name, (own, tests, sums) in models.items():
        shrunk = tests.edf % 1 > 1e-9
        smooth = tests[shrunk | tests.nonlinear_pvalue.notna() | tests.pvalue.isna()]
        columns[name] = (
            {
                label: _with_interval(row[0], *row[-2:])
                for label, row in zip(own.index, own.to_numpy(), strict=True)
            },
            {label: _term_cell(row.edf, row.pvalue) for label, row in smooth.iterrows()},
            {label: fact_text(value) for label, value in sums.items()},
        )
    rows = [
        [label, *(column[part].get(label, "") for column in columns.values())]
        for part in range(3)
        for label in dict.fromkeys(label for column in columns.values() for label in column[part])
    ]
    shown = " or ".join(dict.fromkeys(str(model[0].columns[0]) for model in models.values()))
    key = (
        f"Parameters: {shown.replace('coef', 'coefficient')} ({100 * (1 - alpha):g}% CI). "
        "Smooth terms: effective degrees of freedom and p-value."
    )
    sheet = Sheet(["", *models], rows, "l" + "r" * len(models))
    return Summary(
        [caption] if caption else [], {}, [parameters, terms, totals], [key, *notes], [sheet]
    )


def _term_cell(edf: float, pvalue: float) -> str:
    if np.isnan(pvalue):
        return f"edf {edf:.1f}"
    text = pvalue_text(pvalue)
    return f"edf {edf:.1f}, p {text.replace('<', '< ') if '<' in text else '= ' + text}"
