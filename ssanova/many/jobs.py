"""The fits that are asked for, and how one of them is made alone."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssanova.arrays import Indices
from ssanova.errors import SeparationWarning, SSANOVAError, holding_warnings
from ssanova.formula.update import with_response
from ssanova.models.results import SSANOVAResults
from ssanova.models.ssanova import SSANOVA
from ssanova.progress import showing

Job = tuple[str | None, tuple[Hashable, ...]]


class Outcome(NamedTuple):
    """How one fit ended.

    Attributes
    ----------
    tests : dict
        Each term's edf, statistic, p-value and p-value of curvature.
    fit : SSANOVAResults or None
        None if it failed, or if it was one of a stack and is to be made when it is wanted.
    """

    status: str
    message: str = ""
    nobs: float = np.nan
    tests: Mapping[str, Sequence[float]] = {}
    fit: SSANOVAResults | None = None


@dataclass(frozen=True, eq=False)
class Jobs:
    """A formula and its options, with the responses and the groups that it is to be fitted to.

    A job is a response's name, or None for the formula's own, and a group's labels.

    Attributes
    ----------
    shared : pandas.DataFrame
        The columns other than `responses`, which are arrays.
    groups : dict
        The rows of each group; all of them are under no labels.
    """

    formula: str
    shared: pd.DataFrame
    responses: Mapping[str, Any]
    groups: Mapping[tuple[Hashable, ...], Indices | slice]
    options: Mapping[str, Any]
    fit_options: Mapping[str, Any]

    @cached_property
    def keys(self) -> list[Job]:
        """Every job, group by group."""
        names: list[str | None] = list(self.responses) or [None]
        return [(name, group) for group in self.groups for name in names]

    def only(self, jobs: Sequence[Job]) -> Jobs:
        """Return what another process needs for these jobs, and no other data."""
        responses = {name: self.responses[name] for name, _ in jobs if name is not None}
        if () in self.groups:
            return replace(self, responses=responses)
        groups = {group: np.asarray(self.groups[group]) for _, group in jobs}
        rows = np.concatenate(list(groups.values()))
        ends = [len(each) for each in groups.values()]
        return replace(
            self,
            shared=self.shared.iloc[rows],
            responses={name: values[rows] for name, values in responses.items()},
            groups=dict(
                zip(groups, np.split(np.arange(len(rows)), np.cumsum(ends)[:-1]), strict=True)
            ),
        )

    def model(self, job: Job) -> SSANOVA:
        """Bind one job's model."""
        name, rows = job[0], self.groups[job[1]]
        data, formula = self.shared.iloc[rows], self.formula
        if name is not None:
            data = pd.concat(
                [data, pd.DataFrame({name: self.responses[name][rows]}, data.index)], axis=1
            )
            formula = with_response(formula, name)
        return SSANOVA(formula, data, **self.options)


def fit_alone(jobs: Jobs, chosen: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
    """Fit some jobs in turn. Each takes over the last one's bases, if its rows are the same."""
    last: dict[Hashable, SSANOVA] = {}
    for job in chosen:
        try:
            with holding_warnings() as warnings, showing("", False):
                model = jobs.model(job)
                model._share_spaces(last.get(job[1], model))
                last, fit = {job[1]: model}, model.fit(**jobs.fit_options)
                outcome = Outcome(
                    "converged", " ".join(map(str, warnings)), fit.nobs, fit._tests, fit
                )
        except Exception as error:  # whatever it is, the other fits must go on
            outcome = Outcome(
                "failed", str(error) if isinstance(error, SSANOVAError) else repr(error)
            )
        if outcome.fit and not outcome.fit.converged:
            separated = any(isinstance(each, SeparationWarning) for each in warnings)
            outcome = outcome._replace(status="separated" if separated else "not converged")
        yield job, outcome
