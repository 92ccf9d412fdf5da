"""Place a new object among fitted ones (Lu, Keles, Wright and Wahba 2005)."""

import numpy as np
from scipy import sparse
lazy import clarabel

from ssanova.arrays import Floats
from ssanova.errors import ConvergenceWarning, warn


def place(anchors: Floats, squares: Floats) -> tuple[Floats, float]:
    """Return an object's coordinates, and its squared distance outside their space.

    They minimise ``sum(|d_i - |z_i|^2 - c + 2 z_i'z|)`` over c >= |z|^2, a second-order cone.
    """
    centre = anchors.mean(axis=0)
    unit = float(np.mean((anchors - centre) ** 2)) ** 0.5
    scaled, (count, rank) = (anchors - centre) / unit, anchors.shape
    targets = squares / unit**2 - (scaled**2).sum(axis=1)
    fit = np.column_stack([-2 * scaled, np.ones(count)])
    errors = -sparse.eye(count)
    # The variables are z, c and each error's size. The cone holds (c + 1, 2 z, c - 1).
    last = np.eye(rank + 1)[[rank]]
    cone = -np.vstack([last, 2 * np.eye(rank, rank + 1), last])
    blocks = [
        [sparse.coo_matrix(fit), errors],
        [sparse.coo_matrix(-fit), errors],
        [sparse.coo_matrix(cone), None],
    ]
    limits = np.concatenate([targets, -targets, [1], np.zeros(rank), [-1]])
    costs = np.repeat([0.0, 1.0], [rank + 1, count])
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    cones = [clarabel.NonnegativeConeT(2 * count), clarabel.SecondOrderConeT(rank + 2)]
    flat = sparse.csc_matrix((len(costs),) * 2)
    constraints = sparse.bmat(blocks, format="csc")
    solution = clarabel.DefaultSolver(flat, costs, constraints, limits, cones, settings).solve()
    if "Solved" not in str(solution.status):
        warn(f"A new object was placed only roughly ({solution.status}).", ConvergenceWarning)
    found = np.array(solution.x)
    point = found[:rank]
    return centre + unit * point, unit**2 * max(found[rank] - point @ point, 0.0)
