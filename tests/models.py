"""Every model of a formula and a table, set to fit a binary response quickly."""

from functools import partial
from typing import Any, NamedTuple

import ssanova as ss


class Kind(NamedTuple):
    model: Any
    term: str  # how it takes a column of numbers
    fitting: dict


def _bernoulli(model):
    return partial(model, family="bernoulli")


KINDS = {
    "SSANOVA": Kind(_bernoulli(ss.SSANOVA), "s({})", {}),
    "COSSO": Kind(_bernoulli(ss.COSSO), "s({})", {"penalty": 1e-3, "adaptive": False}),
    "BasisPursuit": Kind(
        _bernoulli(ss.BasisPursuit), "s({})", {"penalty": 0.01, "representers": 8, "draws": 0}
    ),
    "Lasso": Kind(_bernoulli(ss.Lasso), "{}", {"penalty": 0.005}),
    "Garrote": Kind(_bernoulli(ss.Garrote), "{}", {"penalty": 0.002}),
    "PatternSearch": Kind(ss.PatternSearch, "I({} > 0.5)", {"penalty": 0.005, "prune": None}),
    "SVM": Kind(ss.SVM, "s({})", {"penalty": 0.01}),
    "StructuredSVM": Kind(
        ss.StructuredSVM, "s({})", {"penalty": 1e-4, "smoothing": 0.01, "folds": 2}
    ),
    "L1SVM": Kind(ss.L1SVM, "{}", {"penalty": 0.005}),
    "GradientLearning": Kind(ss.GradientLearning, "{}", {"penalty": 1e-3, "draws": 1, "folds": 2}),
}
CLASSIFIERS = ["SVM", "StructuredSVM", "L1SVM", "GradientLearning"]


def formula_of(name, numbers=("x", "z", "w"), rest="h", response="event"):
    terms = [KINDS[name].term.format(column) for column in numbers]
    return f"{response} ~ {' + '.join([*terms, rest] if rest else terms)}"


def fit_model(name, data, formula=None, **options):
    kind = KINDS[name]
    return kind.model(formula or formula_of(name), data, **options).fit(**kind.fitting)


def scores(fit, new=None):
    """Return the fitted function."""
    if hasattr(fit, "decision_function"):
        return fit.decision_function(new)
    return fit.predict(new, "linear")
