"""Time the classifiers beside their peers, and measure the error of each way to tune them.

Usage: python -m benchmarks.classification {grid,tuning,multicategory,structured}
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

import ssanova as ss
from benchmarks import classes
from benchmarks.classes import expected_error

TWO_CLASSES = classes.wave, classes.ball, classes.plane, classes.board, classes.twist
SEED = 3027


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def grid(runs=3):
    """Compare the default with a 10 by 5 grid search of libsvm, in 5 folds on all the cores."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    ss.SVM("y ~ rbf(.)", classes.wave(100)[0]).fit()
    for design in TWO_CLASSES:
        (new, truth), rows = design(20_000, SEED - 1), []
        for seed in range(SEED, SEED + runs):
            data = design(2000, seed)[0]
            x = data.drop(columns="y")
            values = {
                "C": np.logspace(-1.5, 3, 10),
                "gamma": np.logspace(-1.5, 0.5, 5) / x.shape[1] * 3,
            }
            search = GridSearchCV(SVC(), values, cv=5, n_jobs=-1)
            theirs = timed(lambda s=search, x=x, y=data.y: s.fit((x - x.mean()) / x.std(), y))[0]
            ours, fit = timed(lambda d=data: ss.SVM("y ~ rbf(.)", d).fit())
            calls = fit.predict(new), search.predict((new[x.columns] - x.mean()) / x.std())
            rows.append([ours, theirs, *(expected_error(each, truth) for each in calls)])
        ours, theirs, *errors = np.mean(rows, axis=0)
        print(
            f"{design.__name__:7}{ours:6.2f} s against {theirs:5.1f} s, {theirs / ours:4.1f}x; "
            f"error {errors[0]:.4f} against {errors[1]:.4f}; "
            f"Bayes {1 - truth.max(axis=1).mean():.4f}",
            flush=True,
        )


def tuning(runs=10):
    """Print each method's mean test error on 300 rows."""
    for design in (*TWO_CLASSES, classes.four_classes, classes.no_majority):
        new, truth = design(10_000, SEED - 1)
        models = [ss.SVM("y ~ rbf(.)", design(300, SEED + run)[0]) for run in range(runs)]
        errors = {
            method: np.mean([expected_error(m.fit(method).predict(new), truth) for m in models])
            for method in ("cv", "gacv", "xa")[: 3 if truth.shape[1] == 2 else 2]
        }
        shown = "  ".join(f"{method} {error:.3f}" for method, error in errors.items())
        print(f"{design.__name__:14}Bayes {1 - truth.max(axis=1).mean():.3f}  {shown}", flush=True)


def general_dual(gram, y, penalty, seconds=np.inf):
    """Solve the multicategory machine's dual by Clarabel; return the optimum and the status."""
    import clarabel

    k, (which, rows) = y.max() + 1, np.nonzero(y != np.arange(y.max() + 1)[:, None])
    hessian = gram[np.ix_(rows, rows)] * ((which[:, None] == which) - 1 / k) / (penalty * len(y))
    sums, one = np.diff(np.eye(k)[which], axis=1).T, sparse.eye(len(rows))
    limits = np.concatenate([np.zeros(k - 1 + len(rows)), np.ones(len(rows))])
    cones = [clarabel.ZeroConeT(k - 1), clarabel.NonnegativeConeT(2 * len(rows))]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.time_limit = False, seconds
    problem = sparse.csc_matrix(np.triu(hessian)), np.full(len(rows), -1 / (k - 1))
    constraints = sparse.vstack([sparse.csr_matrix(sums), -one, one], format="csc")
    found = clarabel.DefaultSolver(*problem, constraints, limits, cones, settings).solve()
    return -found.obj_val / len(y), found.status


def multicategory():
    data = classes.four_classes(2000, SEED)[0]
    ss.SVM("y ~ rbf(.)", data[:200]).fit()
    seconds, tuned = timed(lambda: ss.SVM("y ~ rbf(.)", data).fit())
    length, x = tuned.kernel_parameters.iloc[0], data.drop(columns="y")
    ours, fit = timed(
        lambda: ss.SVM(f"y ~ rbf(., length={length})", data).fit(penalty=tuned.penalty)
    )
    scaled = (x - x.mean()) / x.std(ddof=0) / length
    gram = np.exp(-cdist(scaled, scaled, "sqeuclidean") / 2)
    theirs, (optimum, status) = timed(
        lambda: general_dual(gram, data.y.to_numpy(), fit.penalty, 600)
    )
    print(f"tuned {seconds:.1f} s; one fit {ours:.2f} s, objective {fit.objective:.8f}")
    print(f"Clarabel {theirs:.1f} s, {theirs / ours:.0f}x, objective {optimum:.8f}, {status}")


def structured():
    rng = np.random.default_rng(SEED)
    y, x = np.arange(60) % 4, rng.normal(size=(60, 1368))
    x[:, :8] += 2.5 * (y[:, None] == np.arange(8) % 4)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    for count in (4, 2):
        seconds, fit = timed(
            lambda c=count: ss.StructuredSVM("y ~ s(.)", data.assign(y=y % c)).fit()
        )
        print(
            f"{count} classes: {seconds:.1f} s, {len(fit.selected)} terms, led by",
            *fit.importance.index[:8],
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ss.ExtrapolationWarning)
    globals()[sys.argv[1]]()
