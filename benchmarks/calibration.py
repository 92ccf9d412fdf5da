"""The level and power of the term tests, and the coverage of simultaneous bands.

Usage: python -m benchmarks.calibration {level,bands,robust,others,power} [--help]
Each figure is the percentage of replicates that reject at 5%, or whose band holds the curve.
"""

import argparse
import io
import itertools
import tempfile
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import ssanova as ss
from benchmarks.peers import run_script
from tests.families import family_table, model

FAMILIES = ("gaussian", "bernoulli", "poisson", "multinomial")
FORMULA = "y ~ s(a) * s(b) + s(c) + s(d) + s(e)"
NOISE = {"gaussian": 1.0, "bernoulli": 2.2, "poisson": 0.6, "multinomial": 2.4}  # per row


def covariates(rng, rows):
    """Return five covariates, correlated at about 0.4; a, b and e are skewed."""
    z = np.sqrt(0.4) * rng.normal(size=rows) + np.sqrt(0.6) * rng.normal(size=(5, rows))
    columns = (
        np.exp(z[0] / 2),
        np.log1p(np.exp(2 * z[1])),
        z[2],
        expit(1.7 * z[3]),
        np.exp(z[4] / 2),
    )
    return pd.DataFrame(dict(zip("abcde", columns, strict=True)))


def curve(a):
    return 0.6 * np.sin(2 * a) / np.sqrt(1 + a / 2)


def respond(rng, family, f):
    if family == "multinomial":
        return (np.array([0 * f, f, -f / 2]) + rng.gumbel(size=(3, len(f)))).argmax(axis=0)
    if family == "poisson":
        return rng.poisson(np.exp(1 + f))
    return (
        f + rng.normal(size=len(f))
        if family == "gaussian"
        else 1 * (f + rng.logistic(size=len(f)) > 0)
    )


def null_data(rng, family, rows):
    """Make c linear, d and e irrelevant, and a and b additive."""
    data = covariates(rng, rows)
    return data.assign(y=respond(rng, family, curve(data.a) + 0.5 * np.exp(-data.b) + 0.3 * data.c))


def null_tests(fit):
    tests = fit.anova()
    found = {
        "term": tests.pvalue[["s(d)", "s(e)"]],
        "curvature": tests.nonlinear_pvalue[["s(c)", "s(d)", "s(e)"]],
        "interaction": tests.pvalue[["s(a):s(b)"]],
        "its curvature": tests.nonlinear_pvalue[["s(a):s(b)"]],
    }
    if "2: s(d)" in tests.index and "0: s(d)" not in tests.index:
        found["one class"] = tests.pvalue[["1: s(d)", "2: s(e)", "1: s(a):s(b)"]]
    return {name: 100 * (p < 0.05).mean() if fit.converged else np.nan for name, p in found.items()}


def level(rng, design, rows):
    """Test null terms. A design may add a criterion or a base class, as "gaussian gcv" does."""
    name, *method = design.split()
    family = ss.families.Multinomial(base=int(method.pop())) if design[-1].isdigit() else name
    fit = ss.SSANOVA(FORMULA, null_data(rng, name, rows), family).fit(*method)
    nested = ss.compare(fit.update("y ~ s(a) + s(b) + lin(c)"), fit).pvalue.iloc[1]
    return null_tests(fit) | {"compare": 100.0 * (nested < 0.05) if fit.converged else np.nan}


def bands(rng, family, rows):
    data = null_data(rng, family, rows)
    family = ss.families.Multinomial(base=0) if family == "multinomial" else family
    fit, found = ss.SSANOVA("y ~ s(a) + s(b) + s(c)", data, family).fit(), {}
    prefix = "" if isinstance(family, str) else "1: "
    for name, truth in (("a", curve), ("b", lambda b: 0.5 * np.exp(-b)), ("c", lambda c: 0.3 * c)):
        table = fit.component(f"{prefix}s({name})").summary_frame(simultaneous=True)
        centred = truth(table[name]) - truth(data[name]).mean()
        found[f"s({name})"] = (
            100.0 * centred.between(table.mean_ci_lower, table.mean_ci_upper).all()
        )
    return found


def robust(rng, design, rows):
    """Test under 40 clusters that share errors and covariates, or under sampling weights."""
    family, kind = design.split()
    data, cluster = covariates(rng, rows), np.arange(rows) % 40
    f, options = curve(data.a) + 0.5 * np.exp(-data.b) + 0.3 * data.c, {"clusters": cluster}
    if kind == "clusters":
        data["d"] = 0.7 * rng.uniform(size=40)[cluster] + 0.3 * data.d
        data["g"] = np.array(list("abc"))[cluster % 3]
        f = f + 0.5 * rng.normal(size=40)[cluster]
    else:
        data["g"] = rng.choice(list("abc"), rows)
        options = {"sampling_weights": rng.lognormal(0, 0.7, rows)}
    fit = ss.SSANOVA(
        FORMULA + " + g", data.assign(y=respond(rng, family, f)), family, **options
    ).fit()
    return null_tests(fit) | {"factor": 100.0 * (fit.anova().pvalue["g"] < 0.05)}


def others(rng, name, rows):
    """Test irrelevant terms of other kinds, under each of the package's families."""
    data = family_table(rows, seed=rng.integers(1 << 30))
    data = data.assign(
        u=rng.gamma(2, size=rows),
        h=rng.choice(list("pqrstu"), rows),
        id=rng.integers(15, size=rows),
    )
    terms = "g * s(x) + lin(z) + s(u) + s(h)"
    if name == "gaussian":
        data["normal"] += 0.3 * rng.normal(size=15)[data.id]
        # Each has covariates of its own: a term that another one contains cannot be detected.
        data[["t", "v", "w"]], data["k"] = rng.uniform(size=(rows, 3)), rng.integers(8, size=rows)
        terms += " + re(id) + re(k):s(t) + s(v, by=z) + s(w, period=1)"
    tests = model(name, data, terms).fit().anova()
    null = tests.index[tests.index.str.match(r"g:|s\([uhvw]|re\(k")]
    return {label: 100.0 * (tests.pvalue[label] < 0.05) for label in null}


def weak_effects(rng, family, rows):
    """Give c, d, v and the interaction effects that a test finds about half of the time."""
    data, size = covariates(rng, rows), NOISE[family] / np.sqrt(rows)
    data["v"] = 0.6 * data.c + 0.8 * rng.normal(size=rows)
    weak = (
        4 * np.tanh(data.c)
        + 4.5 * np.sin(7 * data.d)
        + 2 * data.v**2
        + 12 * np.tanh(data.a - 1) * np.tanh(data.b - 1)
    )
    return data.assign(y=respond(rng, family, curve(data.a) + 0.5 * np.exp(-data.b) + size * weak))


def power(family, rows, replicates):
    """Return our power, mgcv's, and mgcv's if it may reject only as many nulls as we do."""
    sets = [weak_effects(np.random.default_rng(seed), family, rows) for seed in range(replicates)]
    prefix, found = "1: " * (family == "multinomial"), []
    for data in sets:
        given = ss.families.Multinomial(base=0) if prefix else family
        tests = ss.SSANOVA(FORMULA + " + s(v)", data, given).fit().anova()
        tests = tests.loc[[prefix + term for term in ("s(c)", "s(a):s(b)", "s(v)", "s(d)", "s(e)")]]
        found.append([*tests.pvalue, *tests.nonlinear_pvalue[2:]])
    with tempfile.NamedTemporaryFile() as file:
        pd.concat(sets, keys=range(replicates), names=["replicate"]).to_csv(file.name)
        theirs = pd.read_csv(io.StringIO(run_script("calibration.R", file.name, family)))
    ours = pd.DataFrame(found, columns=theirs.columns) < 0.05
    nulls = ["null_curvature" if "curvature" in name else "null" for name in theirs]
    matched = [theirs[name].quantile(ours[name].mean()) for name in nulls]
    tables = {"ours": ours, "mgcv": theirs < 0.05, "matched": theirs < matched}
    return 100 * pd.concat(tables, axis=1).mean().swaplevel().loc[theirs.columns]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["level", "bands", "robust", "others", "power"])
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 500, 5000])
    parser.add_argument("--families", nargs="+", default=FAMILIES)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ss.SSANOVAWarning)
    designs, seeds = options.families, range(options.replicates)
    if options.study == "robust":
        designs = [f"{family} {kind}" for family in designs for kind in ("clusters", "sampling")]
    for rows, design in itertools.product(options.rows, designs):
        if options.study == "power":
            found = power(design, rows, options.replicates)
        else:
            study = globals()[options.study]
            found = pd.DataFrame(
                study(np.random.default_rng(s), design, rows) for s in seeds
            ).mean()
        print(f"{design}, {rows} rows:", {key: round(v, 1) for key, v in found.items()}, flush=True)


if __name__ == "__main__":
    main()
