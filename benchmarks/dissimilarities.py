"""Time regularized kernel estimation beside a general solver, which is the package scs.

Usage: python -m benchmarks.dissimilarities {peer,large}
"""

import sys

import numpy as np
from scipy import sparse
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform

import ssanova as ss
from benchmarks.classification import SEED, timed


def clusters(count, seen=0.36, outliers=0.05, noise=0.05, seed=0):
    """Return noisy squared distances among four clusters in three dimensions, and the truth."""
    rng = np.random.default_rng(seed)
    centres = np.array([[3, 0, 0], [-2, 2, 0], [-1, -2, 1.5], [0, 0, -2]])
    points = centres[np.arange(count) % 4] + 0.8 * rng.normal(size=(count, 3))
    squares = pdist(points, "sqeuclidean")
    squares *= np.exp(noise * rng.normal(size=len(squares)))
    wild = rng.uniform(size=len(squares)) < outliers
    squares[wild] = rng.uniform(0, 3 * squares.max(), wild.sum())
    squares[rng.uniform(size=len(squares)) > seen] = np.nan
    return squareform(squares, checks=False), points


def cone_problem(table, penalty, lower):
    """Return the constraints, limits and costs over a triangle of K and each error's size."""
    count, (first, second) = len(table), np.nonzero(np.triu(~np.isnan(table), 1))
    rows, columns = np.tril_indices(count) if lower else np.triu_indices(count)
    place = np.zeros((count, count), dtype=int)
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))
    pairs, values = np.arange(len(first)), table[first, second]
    entries = np.concatenate([place[first, first], place[second, second], place[first, second]])
    factors = np.repeat([1, 1, -(2**0.5)], len(pairs))
    fit = sparse.coo_matrix((factors, (np.tile(pairs, 3), entries)), (len(pairs), len(rows)))
    errors, cone = -sparse.eye(len(pairs)), -sparse.eye(len(rows))
    constraints = sparse.bmat([[fit, errors], [-fit, errors], [cone, None]], format="csc")
    limits = np.concatenate([values, -values, np.zeros(len(rows))])
    return constraints, limits, np.append(penalty * (rows == columns), np.ones(len(pairs))), place


def peer(limit=240):
    import scs

    ss.RKE(clusters(20, 1)[0]).fit()
    table, points = clusters(280, seed=SEED)
    seconds, tuned = timed(lambda: ss.RKE(table).fit())
    print(
        f"tuned {seconds:.2f} s: dimension {tuned.dimension}, disparity",
        procrustes(points, tuned.truncated(3).coordinates)[2],
    )
    ours, fit = timed(lambda: ss.RKE(table).fit(penalty=tuned.penalty))
    constraints, limits, costs, _ = cone_problem(table, tuned.penalty, lower=False)
    cones = {"l": 2 * (len(costs) - 280 * 281 // 2), "s": [280]}
    data = {"A": constraints, "b": limits, "c": costs}
    theirs, found = timed(lambda: scs.solve(data, cones, time_limit_secs=limit, verbose=False))
    print(f"one fit {ours:.2f} s: objective {fit.objective:.1f}, gap {fit.duality_gap:.1e}")
    info = found["info"]
    print(f"SCS {theirs:.1f} s, {theirs / ours:.0f}x: {info['pobj']:.1f}, {info['status']}")


def large():
    import resource  # which Windows lacks, and the tests import this module

    table, points = clusters(2000, seed=SEED)
    seconds, fit = timed(lambda: ss.RKE(table).fit())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    disparity = procrustes(points, fit.truncated(3).coordinates)[2]
    print(f"{seconds:.0f} s, {peak:.0f} MB, dimension {fit.dimension}")
    print(f"gap {fit.duality_gap:.1e}, disparity {disparity:.1e}")


if __name__ == "__main__":
    {"peer": peer, "large": large}[sys.argv[1]]()
