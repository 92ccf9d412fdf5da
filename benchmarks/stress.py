"""Fit random models to the data sets of R's packages, and use each fit as an analyst would.

Usage: python -m benchmarks.stress [COUNT [FIRST_SEED]] (on Unix). Each model must converge or say
why not. The last lines count the outcomes; any other is printed with its seed.
"""

import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ssanova as ss
from benchmarks.peers import run_script

SECONDS = 30
SELECTORS = [ss.COSSO, ss.BasisPursuit, ss.Lasso, ss.Garrote]
CLASSIFIERS = [ss.SVM, ss.StructuredSVM, ss.L1SVM, ss.GradientLearning]


def families_of(column):
    distinct, values = column.nunique(), column.dropna()
    if distinct == 2:
        return [ss.families.Bernoulli(event=values.iloc[0])]
    if values.dtype.kind not in "fi":
        return ["multinomial"] * (2 < distinct < 6)
    counts = (values >= 0).all() and (values % 1 == 0).all()
    names = ["gaussian"] * 2 + ["poisson", "negative_binomial"] * bool(counts)
    names += ["gamma", "inverse_gaussian"] * bool((values > 0).all())
    return (names + ["ordinal"] * 2 * (distinct < 8)) * (distinct > 2)


def random_terms(covariates, rng):
    names = rng.permutation(covariates.columns)[: rng.integers(1, 5)]
    numbers = [f"`{n}`" for n in names if covariates[n].dtype.kind in "fi"]
    terms = [rng.choice(["s({})"] * 5 + ["lin({})", "s({}, m=3)"]).format(n) for n in numbers]
    if len(numbers) > 1 and rng.random() < 0.2:
        terms[:2] = [f"{rng.choice(['tps', 'rbf', 'matern'])}({numbers[0]}, {numbers[1]})"]
    for name in (n for n in names if covariates[n].dtype.kind not in "fi"):
        few = covariates[name].nunique() < 7
        terms.append(rng.choice(["C", "s"] if few else ["re"]) + f"(`{name}`)")
    return " + ".join(terms).replace(" + ", " * ", int(rng.random() < 0.35))


def random_model(files, rng):
    """Return a description, and what fits the model."""
    while True:
        data = pd.read_csv(path := files[rng.integers(len(files))])
        response = data.columns[rng.integers(data.shape[1])]
        if families := families_of(data[response]):
            break
    family, kind = families[rng.integers(len(families))], ss.SSANOVA
    formula = f"`{response}` ~ {random_terms(data.drop(columns=response), rng)}"
    options = {"family": family}
    if rng.random() < 0.3:
        labelled = family == "multinomial" or not isinstance(family, str)
        kind = rng.choice(SELECTORS + 2 * CLASSIFIERS * (labelled and len(data) < 1500))
        options = {} if kind in CLASSIFIERS else options
    name = getattr(family, "name", family)
    return f"{path.stem}: {kind.__name__}, {name}, {formula}", partial(
        kind, formula, data, **options
    )


def use(make):
    import matplotlib.pyplot as plt

    fit = make().fit()
    fit.summary().as_text()
    if fit.converged and pd.DataFrame(fit.predict()).isna().any(axis=None):
        raise AssertionError("a fitted value is missing")
    fit.plot()
    plt.close("all")
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "model")
        assert ss.load(Path(folder) / "model").summary().as_text() == fit.summary().as_text()
    return fit


def _time_out(*_):
    raise TimeoutError


def attempt(files, seed):
    """Return the kind of outcome, and what there is to say of it."""
    description, make = random_model(files, np.random.default_rng(seed))
    signal.signal(signal.SIGALRM, _time_out)
    signal.alarm(SECONDS)
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ss.SSANOVAWarning)
        try:
            converged = use(make).converged
            told = [w for w in caught if issubclass(w.category, ss.ConvergenceWarning)]
            outcome = "converged" if converged else told[0].category.__name__
            detail = "" if converged else told[0].message
        except ss.SSANOVAError as error:
            outcome, detail = "refused", error
        except Exception as error:
            outcome, detail = f"FAULT {type(error).__name__}", traceback.format_exc(-3)
    signal.alarm(0)
    return outcome, f"{seed} {description} ({time.perf_counter() - start:.1f} s): {detail}"


def main(count=600, first=0):
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        run_script("stress.R", folder)
        files, outcomes = sorted(Path(folder).glob("*.csv")), Counter()
        for outcome, line in pool.map(partial(attempt, files), range(first, first + count)):
            outcomes[outcome] += 1
            if outcome != "converged":
                print(outcome, line, flush=True)
    print(f"{count} models of {len(files)} data sets:", dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
