"""Save models in the current format, with what they must still report in every later release.

Usage: python -m tests.saved.make. It never overwrites, since those files stand for users' own.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import ssanova as ss
from ssanova.archive.container import FORMAT_VERSION
from ssanova.kernels import Gaussian, Matern, Polynomial
from tests.families import MODELS, family_table, model

ROWS = pd.DataFrame(
    {"x": [0.2, 0.7], "z": [0.5, -1], "g": ["a", "b"], "unit": 1, "role": ["parent", "child"]}
).assign(day=pd.to_datetime(["2020-03-01", "2020-02-01"]), band=["(-9, 0]", "(1, 9]"], dose=[1, 3])
ROWS = ROWS.assign(id=[2, 99], time=[0, 2])


def report(fit):
    if not isinstance(fit, ss.SSANOVAResults):
        return report_of_other(fit)
    tables = {
        "predictions": fit.get_prediction(ROWS).summary_frame(),
        "difference": fit.difference("g", over="x").summary_frame()[::40],
        "slope": fit.derivative("x").summary_frame()[::40],
        "parameters": fit.summary().tables[1],
        "terms": fit.anova(),
    }
    return {name: table.select_dtypes(float).to_numpy().tolist() for name, table in tables.items()}


def report_of_other(fit):
    tables = dict(enumerate(fit.summary().tables[1:]))
    if hasattr(fit, "embed"):
        tables["embedded"] = fit.embed(fit.predict()[:2])
    else:
        tables["predictions"] = getattr(fit, "decision_function", fit.predict)(ROWS)
        tables["tuning"] = fit.tuning
    numbers = {str(k): pd.DataFrame(table).select_dtypes("number") for k, table in tables.items()}
    return {name: table.to_numpy(float).tolist() for name, table in numbers.items()}


def other_models():
    data = family_table(120)
    yield "cosso", ss.COSSO("normal ~ g * s(x) + s(z)", data).fit()
    yield "pursuit", ss.BasisPursuit("event ~ s(x) + z", data, "bernoulli").fit(representers=8)
    yield "lasso", ss.Lasso("kind ~ x * g + z", data, "multinomial").fit("cv")
    yield "median", ss.Lasso("normal ~ s(x) + z", data, quantile=0.5).fit()
    yield "garrote", ss.Garrote("count ~ x + z + g", data, "poisson").fit()
    yield "patterns", ss.PatternSearch("event ~ I(x < 0.6) + I(z > 0) + g", data).fit()
    yield "svm", ss.SVM("kind ~ rbf(x) * g + lin(z)", data, costs={"p": 2}).fit()
    yield "structured", ss.StructuredSVM("event ~ s(x) + s(z) + g", data).fit()
    yield "l1svm", ss.L1SVM("event ~ x + z + g", data).fit()
    yield "gradient", ss.GradientLearning("event ~ x + z + g", data).fit(draws=2)
    points = data[["x", "z"]][:9].to_numpy()
    yield "rke", ss.RKE(((points[:, None] - points) ** 2).sum(axis=2)).fit()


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
    data["id"], data["time"] = np.divmod(np.arange(120), 4)
    gram = pd.DataFrame(np.eye(7) + 0.5, range(7), range(7))
    context = {"G": gram, "K": 2 * Gaussian(2.0) + Polynomial(1) * Matern(1.0).on(0)}
    serial = {"correlation": ss.AR1("time", "id"), "context": context}
    terms = "g + s(x, m=3, k=6) + kernel(dose, G) + kernel(z, K, k=4) + re(id):s(time)"
    yield "repeated", ss.SSANOVA(f"normal ~ {terms}", data, **serial).fit(), False
    terms = "g + tps(x, z, m=3) + matern(time, k=3) + sphere(z, dose, k=5)"
    yield "kernels", ss.SSANOVA(f"normal ~ {terms}", data[:50]).fit(), False
    subset = ss.SSANOVA("normal ~ g + s(x) * rbf(z, length=1)", data)
    yield "representers", subset.fit(basis=ss.Representers(8)), False
    bins = data.assign(low=data.x - 0.05, high=data.x + 0.05)
    over = ss.Intervals(x=("low", "high"))
    yield "regions", ss.SSANOVA("normal ~ g + s(x, k=5)", bins, over=over).fit(), False


if __name__ == "__main__":
    for name, fit, include_data in [*models(), *((*each, False) for each in other_models())]:
        path = Path(__file__).with_name(f"format{FORMAT_VERSION}_{name}.ssanova")
        if not path.exists():
            fit.save(path, include_data) if include_data else fit.save(path)
            path.with_suffix(".json").write_text(json.dumps(report(fit)))
