"""The exact smoothing spline by the representer theorem, with n by n kernel matrices.

Nothing here shares code or bases with the package: the kernels are closed forms.
"""

from itertools import product

import numpy as np
from scipy.special import expit

from tests import gram
from tests.gram import centred


def to_unit(x):
    x = np.asarray(x, dtype=float)
    return (x - x.min()) / np.ptp(x) / 1.1 + 0.05 / 1.1


def spline(x, uniform):
    """Return each part of s(x): its label's suffix, kernel, and whether it is penalised."""
    return gram.spline(to_unit(x), 2, uniform)


def line(x, uniform):
    return [("", spline(x, uniform)[0][1], False)]


def factor(g, uniform, penalised=False):
    g = np.asarray(g)
    same = (g[:, None] == g).astype(float)
    return [("", same - 1 / len(set(g)) if uniform else centred(same), penalised)]


def ordinal(g, uniform):
    codes, count = g.cat.codes.to_numpy(), len(g.cat.categories)
    differences = np.diff(np.eye(count), axis=0)
    kernel = np.linalg.pinv(differences.T @ differences)[np.ix_(codes, codes)]
    return [("", kernel if uniform else centred(kernel), True)]


def marginal(label, data, uniform):
    keyword, _, name = label.rstrip(")").rpartition("(")
    column = data[name]
    if column.dtype.kind in "fi" and keyword != "C":
        return (spline if keyword == "s" else line)(column, uniform)
    if keyword == "s" and getattr(column.dtype, "ordered", False):
        return ordinal(column, uniform)
    return factor(column, uniform, penalised=keyword == "s")


def span(kernel):
    """Return independent columns that span a kernel of low rank."""
    sketch = kernel @ np.random.default_rng(0).normal(size=(len(kernel), 30))
    vectors, values, _ = np.linalg.svd(sketch, full_matrices=False)
    return vectors[:, values > 1e-9 * values[0]]


class Exact:
    """The posterior of the Gaussian process with a flat prior on the unpenalised part.

    `spaces` gives the parts of any factor that is not a plain s(), lin() or C().
    """

    def __init__(
        self, data, y, terms, smoothing, uniform=False, family="gaussian", weights=1.0, spaces=None
    ):
        rows, spaces = len(data), spaces or {}
        self.priors, self.free = {}, {}
        for term in terms:
            labels = [] if term == "Intercept" else term.split(":")
            self.priors[term], free = np.zeros((rows, rows)), [np.zeros((rows, 0))]
            for parts in product(
                *(spaces.get(label) or marginal(label, data, uniform) for label in labels)
            ):
                kernel = np.prod([part[1] for part in parts], axis=0) * np.ones((rows, rows))
                if any(part[2] for part in parts):
                    name = ":".join(a + part[0] for a, part in zip(labels, parts, strict=True))
                    self.priors[term] += kernel / smoothing[name]
                else:
                    free.append(span(kernel))
            self.free[term] = np.hstack(free)
        y = np.asarray(y, dtype=float)
        if family == "gaussian":
            self._solve(y, weights * np.ones(rows))
            return
        eta = np.zeros(rows)
        for _ in range(12):
            p = expit(eta)
            self._solve(eta + (y - p) / (p * (1 - p)), p * (1 - p))
            eta = self._links(terms)[0] @ self._solution

    def _solve(self, z, weights):
        free = np.hstack(list(self.free.values()))
        covariance = sum(self.priors.values()) + np.diag(1 / weights)
        self._system = np.block([[covariance, free], [free.T, np.zeros((free.shape[1],) * 2)]])
        self._solution = np.linalg.solve(self._system, np.append(z, np.zeros(free.shape[1])))

    def _links(self, terms):
        prior = sum(self.priors[term] for term in terms)
        free = [columns * (term in terms) for term, columns in self.free.items()]
        return np.hstack([prior, *free]), prior

    def posterior(self, terms):
        """Return a sum of terms at each row, and its standard error at unit dispersion."""
        links, prior = self._links(terms)
        explained = np.einsum("ij,ji->i", links, np.linalg.solve(self._system, links.T))
        return links @ self._solution, np.sqrt(prior.diagonal() - explained)


def discrepancy(fit, data, y, terms=(), **options):
    """Return the worst gap from the exact fit in standard errors, and that of the errors."""
    exact = Exact(
        data, y, list(fit.edf.index), fit.smoothing, fit.model.measure == "uniform",
        fit.model.family.name, **options,
    )  # fmt: skip
    gaps = []
    for chosen in [list(fit.edf.index), *([term] for term in terms)]:
        mean, error = exact.posterior(chosen)
        ours = fit.get_prediction(terms=chosen).summary_frame()
        error *= np.sqrt(fit.scale)
        gaps.append(
            [np.abs((ours["mean"] - mean) / error).max(), np.abs(ours.mean_se / error - 1).max()]
        )
    return np.max(gaps, axis=0)
