"""Coverage and test levels with repeated measures and with kernels.

Usage: python -m benchmarks.dependence {groups,kernels} [REPLICATES] [PART OF A NAME]
Each figure is a percentage: of 95% intervals that hold the truth, or of null terms rejected.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import ssanova as ss
from benchmarks.calibration import respond

POINTS = 11
SERIAL = {"correlation": ss.AR1("t", "id")}
# The family, the number of subjects, what they share, and the terms and options that model it.
GROUPS = {
    "intercepts": ("gaussian", 12, (1, 0, 0), "re(id)", {}),
    "curves, 12": ("gaussian", 12, (1, 1, 0), "re(id):s(t)", {}),
    "curves, 60": ("gaussian", 60, (1, 1, 0), "re(id):s(t)", {}),
    "curves, 120": ("gaussian", 120, (1, 1, 0), "re(id):s(t)", {}),
    "AR(1)": ("gaussian", 30, (0, 0, 0.7), "1", SERIAL),
    "intercepts and AR(1)": ("gaussian", 30, (1, 0, 0.6), "re(id)", SERIAL),
    "binary intercepts": ("bernoulli", 200, (1, 0, 0), "re(id)", {}),
    "count curves": ("poisson", 40, (0.4, 0.4, 0), "re(id):s(t)", {}),
    "curves, ignored": ("gaussian", 60, (1, 1, 0), "1", {}),
}
KERNELS = ["tps(u, v)", "sphere(lat, lon)", "rbf(u, v)", "matern(u, v)", "s(u, m='auto') * s(v)"]


def groups(rng, family, subjects, shared, terms, options):
    """Cover the gap between two groups; test a null factor, its curve and a random slope."""
    (level, bend, rho), times = shared, np.linspace(0, 1, POINTS)
    data = pd.DataFrame({"id": np.arange(subjects).repeat(POINTS), "t": np.tile(times, subjects)})
    data = data.assign(g=np.where(data.id % 2, "b", "a"), h=np.where(data.id % 4 < 2, "p", "q"))
    waves = np.cos(np.pi * np.outer(np.arange(5), times)) / np.arange(1, 6)[:, None] ** 1.5
    own = rng.normal(size=(subjects, 5)) * [level, *[2 * bend] * 4] @ waves
    f = 0.5 * np.sin(4 * data.t) + (data.g == "b") * data.t**2 + own.ravel()
    shocks = rng.normal(size=(subjects, POINTS)) * np.sqrt(1 - rho**2 * (times > 0))
    errors = 0.5 * lfilter([1], [1, -rho], shocks).ravel()
    data["y"] = f + errors if family == "gaussian" else respond(rng, family, f)
    data["x"] = rng.normal(size=len(data))
    slope = " + re(id):lin(x)" * ("re(" in terms)
    fit = ss.SSANOVA(f"y ~ (g + h) * s(t) + {terms}{slope}", data, family, **options).fit()
    gap, tests = fit.difference("g", at={"t": times}).summary_frame(), fit.anova().pvalue < 0.05
    found = {"gap": (gap.t**2).between(gap.mean_ci_lower, gap.mean_ci_upper).mean()}
    found |= {
        "factor": tests["h"],
        "curve": tests["h:s(t)"],
        "variance": tests.get("re(id):lin(x)", np.nan),
    }
    if options:
        found["rho"] = np.ptp(np.sign(fit.conf_int().loc["rho"] - rho)) == 2
    return found


def kernels(rng, term, rows=300):
    """Cover a surface; test the same term where it has no effect."""
    u, v, x = rng.uniform(size=rows), rng.beta(2, 3, rows), rng.uniform(size=rows)
    data = pd.DataFrame({"u": u, "v": v, "x": x, "lat": 160 * v - 80, "lon": 300 * u})
    truth, noise = np.sin(5 * u) * np.cos(4 * v), 0.4 * rng.normal(size=rows)
    table = ss.SSANOVA(f"y ~ {term}", data.assign(y=truth + noise)).fit().get_prediction()
    table = table.summary_frame()
    null = ss.SSANOVA(f"y ~ s(x) + {term}", data.assign(y=np.sin(5 * x) + noise)).fit().anova()
    covered = (table.mean_ci_lower < truth) & (truth < table.mean_ci_upper)
    return {"surface": covered.mean(), "term": null.pvalue.iloc[1] < 0.05}


def main(study, replicates=300, pattern=""):
    warnings.simplefilter("ignore", ss.SSANOVAWarning)
    designs = GROUPS if study == "groups" else {term: (term,) for term in KERNELS}
    for name, design in ((k, v) for k, v in designs.items() if pattern in k):
        runs = (globals()[study](np.random.default_rng(s), *design) for s in range(int(replicates)))
        found = 100 * pd.DataFrame(runs).astype(float).mean()
        print(f"{name}:", found.round(1).to_dict(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
