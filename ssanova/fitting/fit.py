"""What a fit returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ssanova.arrays import Floats, Indices
from ssanova.fitting.layout import Layout
from ssanova.fitting.newton import Status
from ssanova.fitting.passes import Passes
from ssanova.fitting.problem import Problem
from ssanova.fitting.residuals import Residuals
from ssanova.fitting.search import Search
from ssanova.fitting.solution import Solution


class Refined(NamedTuple):
    """A layout with a feature more before each of some `places`, and the variances of those."""

    layout: Layout
    coefficients: Floats
    variances: Floats
    places: Indices


@dataclass(frozen=True)
class Fit:
    """A solution, and what is known about how it was reached.

    Attributes
    ----------
    criterion : float
        The tuning criterion in its customary form.
    score : float
        The same on the scale of -2 log likelihood.
    exact : bool
        Whether the unpenalised terms leave no residuals.
    stunted : list of str
        The terms whose growth was stopped by a limit.
    settings : dict
        The orders and length scales that were chosen, which `problem` has.
    rho_error : float
        The standard error of Fisher's z of the autocorrelation, if that was estimated.
    refined : Refined or None
        An improvement on the solution's coefficients, which the `residuals` are then those of.
    passes : Passes or None
        Those of the fit, until their cached rows are let go.
    """

    problem: Problem
    solution: Solution
    search: Search
    status: Status
    criterion: float
    score: float
    residuals: Residuals
    exact: bool
    stunted: list[str] = field(default_factory=list)
    settings: dict[str, float] = field(default_factory=dict)
    rho_error: float = 0.0
    refined: Refined | None = None
    passes: Passes | None = None
