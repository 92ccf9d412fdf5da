"""Save models in the current format, with what they must still report in every later release.

Usage: python -m tests.saved.make. It never overwrites, since those files stand for users' own.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import ssanova as ss
from ssanova.archive.container import FORMAT_VERSION
from tests.families import MODELS, family_table, model

ROWS = pd.DataFrame(
    {"x": [0.2, 0.7], "z": [0.5, -1], "g": ["a", "b"], "unit": 1, "role": ["parent", "child"]}
).assign(day=pd.to_datetime(["2020-03-01", "2020-02-01"]), band=["(-9, 0]", "(1, 9]"], dose=[1, 3])


def report(fit):
    tables = {
        "predictions": fit.get_prediction(ROWS).summary_frame(),
        "difference": fit.difference("g", over="x").summary_frame()[::40],
        "slope": fit.derivative("x").summary_frame()[::40],
        "parameters": fit.summary().tables[1],
        "terms": fit.anova(),
    }
    return {name: table.select_dtypes(float).to_numpy().tolist() for name, table in tables.items()}


def models():
    data = family_table(120)
    for name in MODELS:
        yield name.replace(" ", "_"), model(name, data, "g + s(x, k=5)").fit(), False
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(120), "D")
    data["dose"] = np.arange(120) % 7
    data["band"] = pd.cut(data.z, [-9, 0, 1, 9])
    terms = (
        "g * s(x, k=4) + s(day, k=4) * s(scale(z), k=3) + s(band) + s(sin(x), by=dose, k=3)"
        " + offset(x) + s(I(3 * x + z), period=2, k=3) + re(role)"
    )
    yield "terms", ss.SSANOVA(f"normal ~ {terms}", data, clusters="unit").fit(), True


if __name__ == "__main__":
    for name, fit, include_data in models():
        path = Path(__file__).with_name(f"format{FORMAT_VERSION}_{name}.ssanova")
        if not path.exists():
            fit.save(path, include_data)
            path.with_suffix(".json").write_text(json.dumps(report(fit)))
