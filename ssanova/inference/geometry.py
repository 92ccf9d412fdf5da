"""Diagnostics from the angles between a fit's components (Gu 1992)."""

import numpy as np

from ssanova.arrays import Floats
from ssanova.fitting.elimination import information_times
from ssanova.fitting.fit import Fit
from ssanova.fitting.layout import lay_out
from ssanova.fitting.passes import Passes

COLUMNS = ("concurvity", "share", "cosine_response", "cosine_residual", "norm")


def diagnose(fit: Fit, pearson: float) -> dict[str, Floats]:
    """Return the `COLUMNS` for each term, and for the fit, the response and the residuals.

    Vectors are weighted by the information and have the constants projected out, so all their
    inner products follow from the quadratic at the fit and the sum of squared residuals.
    """
    coefficients = fit.solution.layout.restore(fit.solution.coefficients)
    problem = fit.problem.independent
    layout = lay_out(problem.family, fit.solution.layout.designs)
    quadratic = Passes(problem, layout).quadratic(coefficients)
    quadratic.information[:] -= 0 if layout.anchor is None else layout.anchor
    terms: dict[str, Floats] = {}
    for placed in layout.blocks:
        if placed.block.term.marginals:
            # Without a base class, the other classes' parts of a term determine any one's.
            label = placed.block.term.label if layout.symmetric else placed.term_label
            terms.setdefault(label, np.zeros(layout.size))[placed.columns] = coefficients[
                placed.columns
            ]
    constants = [p.columns.start for p in layout.blocks if not p.block.term.marginals]
    ones = np.arange(layout.size)[:, None] == np.array(constants, dtype=int)
    vectors = np.array(list(terms.values())).T
    pull = information_times(layout, quadratic, 1.0 * ones).T
    vectors[constants] -= np.linalg.lstsq(pull[:, constants], pull @ vectors, rcond=1e-12)[0]

    count = len(terms)
    with_residuals = quadratic.score @ vectors
    products = vectors.T @ information_times(layout, quadratic, vectors)
    gram = np.block([[products, with_residuals[:, None]], [with_residuals, pearson]])
    # The rows are the terms, their sum, that plus the residuals, and the residuals.
    combine = np.vstack(
        [np.eye(count, count + 1), [1] * count + [0], np.ones(count + 1), np.eye(count + 1)[-1]]
    )
    gram = combine @ gram @ combine.T
    norms = np.sqrt(gram.diagonal().clip(1e-300))
    cosines = gram / norms / norms[:, None]
    concurvity = np.sqrt(np.linalg.pinv(cosines[:count, :count], hermitian=True).diagonal())
    per_term = np.pad(
        [concurvity, gram[count, :count] / gram[count, count]],
        ((0, 0), (0, 3)),
        constant_values=np.nan,
    )
    table = np.vstack([per_term, cosines[-2], cosines[-1], norms])
    return dict(zip([*terms, "(fit)", "(response)", "(residuals)"], table.T, strict=True))
