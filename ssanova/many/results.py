"""The table of many fits, and the fits themselves."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssanova.arrays import Floats
from ssanova.errors import holding_warnings
from ssanova.many.jobs import Job, Jobs, Outcome
from ssanova.models.immutable import Immutable
from ssanova.models.results import SSANOVAResults

_TESTS = ["edf", "statistic", "pvalue", "nonlinear_pvalue"]


class Fits(Mapping[Hashable, SSANOVAResults]):
    """The results of each fit that did not fail. One of a stack is made when it is asked for."""

    def __init__(self, jobs: Jobs, outcomes: Mapping[Job, Outcome]) -> None:
        self._jobs, self._outcomes = jobs, dict(outcomes)
        self._keys = {_key(job): job for job in outcomes}

    def __getitem__(self, key: Hashable) -> SSANOVAResults:
        outcome = self._outcomes[job := self._keys[key]]
        if outcome.status == "failed":
            raise KeyError(f"The fit of {key!r} failed: {outcome.message}")
        if (fit := outcome.fit) is None:
            with holding_warnings():  # the table has them
                fit = self._jobs.model(job).fit(**self._jobs.fit_options)
            self._outcomes[job] = outcome._replace(fit=fit)
        return fit

    def __contains__(self, key: object) -> bool:
        return key in self._keys and self._outcomes[self._keys[key]].status != "failed"

    def __iter__(self) -> Iterator[Hashable]:
        return filter(self.__contains__, self._keys)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<{len(self):,} fits>"


class ManyResults(Immutable):
    """What `fit_many` returns.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each fit and term. ``status`` is "converged", "not converged", "separated" or
        "failed", and ``message`` holds any error or warning. ``edf``, ``statistic`` and the
        p-values are as in `SSANOVAResults.anova`. Each q-value is Benjamini and Hochberg's, over
        the fits that test the same term.
    fits : mapping
        The `SSANOVAResults` of each fit that did not fail, by response, by group, or by both.
    """

    table: pd.DataFrame
    fits: Fits

    def __init__(self, jobs: Jobs, outcomes: Mapping[Job, Outcome], by: Sequence[str]) -> None:
        names = [*(["response"] if jobs.responses else []), *by, "term"]
        vars(self).update(table=_tabulate(outcomes, names), fits=Fits(jobs, outcomes))

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> Any:
        return self.table._repr_html_()


def _labels(job: Job) -> tuple[Hashable, ...]:
    return job[1] if job[0] is None else (job[0], *job[1])


def _key(job: Job) -> Hashable:
    return labels if len(labels := _labels(job)) > 1 else labels[0]


def _tabulate(outcomes: Mapping[Job, Outcome], names: list[str]) -> pd.DataFrame:
    # A fit without tests still has its rows, so that it is not lost from sight.
    blank = {term: [np.nan] * 4 for each in outcomes.values() for term in each.tests}
    index, rows = [], []
    for job, outcome in outcomes.items():
        for term, tests in (outcome.tests or blank or {"Intercept": [np.nan] * 4}).items():
            index.append((*_labels(job), term))
            rows.append((outcome.status, outcome.nobs, *tests, outcome.message))
    columns = ["status", "nobs", *_TESTS, "message"]
    table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(index, names=names), columns)
    for name in _TESTS[2:]:
        qvalues = table[name].groupby(level=-1).transform(lambda p: _qvalues(p.to_numpy()))
        table.insert(table.columns.get_loc(name) + 1, name.replace("pv", "qv"), qvalues)
    return table


def _qvalues(pvalues: Floats) -> Floats:
    """Return the least false discovery rate at which each is a discovery; NaN is no test."""
    count = np.count_nonzero(~np.isnan(pvalues))
    qvalues = np.full(len(pvalues), np.nan)
    falling = pvalues.argsort()[:count][::-1]
    qvalues[falling] = np.minimum.accumulate(pvalues[falling] * count / np.arange(count, 0, -1))
    return qvalues
