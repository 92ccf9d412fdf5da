"""Read what `fit_many` is asked for, and share the work out."""

import inspect
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import Any

import pandas as pd
lazy from joblib import Parallel, delayed, effective_n_jobs

from ssanova.arrays import Indices
from ssanova.errors import DataError, SSANOVAError, check_choice, listing, warn
from ssanova.families.base import resolve_family
from ssanova.frame.columns import read_labels
from ssanova.frame.table import Table, is_reordered
from ssanova.frame.text import tidy, warn_of_doubtful_labels
from ssanova.many.jobs import Job, Jobs, Outcome, fit_alone
from ssanova.many.results import ManyResults
from ssanova.many.stacks import Batch, batches
from ssanova.models.labels import as_list
from ssanova.models.resampling import FIT_OPTIONS
from ssanova.models.ssanova import SSANOVA
from ssanova.progress import advance
from ssanova.threads import working

_BY_ROW = ("var_weights", "freq_weights", "sampling_weights", "clusters")
_WORTH_PROCESSES = 4.0  # seconds of work; a process takes about one to start
_TASK_SECONDS = 0.5


def fit_many(
    formula: str,
    data: Any,
    family: Any = "gaussian",
    *,
    responses: Any = None,
    by: str | Sequence[str] | None = None,
    n_jobs: int = -1,
    progress: bool | str = "auto",
    **options: Any,
) -> ManyResults:
    """Fit one `SSANOVA` formula to each of many responses, to each group of rows, or both.

    A fit that fails is reported in the table, and does not stop the others.

    Parameters
    ----------
    formula : str
        With `responses`, a dot on the left stands for each of them, as in ``". ~ s(time)"`` or
        ``"log(. + 1) ~ s(time)"``.
    data, family
        As for `SSANOVA`.
    responses : sequence of str or table, optional
        Names of columns, or a table of its own with a row for each row of `data`.
    by : str or sequence of str, optional
        The columns whose labels make the groups. Rows without a label are left out.
    n_jobs : int
        The number of joblib's workers; -1 is one for each core.
    progress : "auto" or bool
    **options
        Any option of `SSANOVA` or of its ``fit``.

    Examples
    --------
    >>> import ssanova as ss
    >>> wesdr = ss.datasets.load("wesdr")
    >>> many = ss.fit_many(". ~ s(dur)", wesdr, responses=["gly", "bmi"])
    >>> list(many.table.query("qvalue < 0.05").index)
    [('bmi', 's(dur)')]
    >>> many.fits["bmi"]
    <SSANOVAResults of 'bmi ~ s(dur)', 4.5 edf>
    """
    if responses is None and by is None:
        raise SSANOVAError("Say what there are many of, in responses= or by=.")
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise SSANOVAError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    groupers = [] if by is None else as_list(by)
    jobs = _jobs(
        formula, Table(data), responses, groupers, options | {"family": resolve_family(family)}
    )
    outcomes: dict[Job, Outcome] = {}
    with working("Fitting", progress, "fits", len(jobs.keys)):
        for stage in (_stacked(jobs, n_jobs), _alone(jobs, outcomes, n_jobs)):
            for found in stage:
                outcomes |= found
                advance("fits", len(found))
    _report(outcomes := {job: outcomes[job] for job in jobs.keys})
    return ManyResults(jobs, outcomes, groupers)


def _jobs(formula: str, table: Table, responses: Any, by: list[str], given: dict[str, Any]) -> Jobs:
    known = [*list(inspect.signature(SSANOVA).parameters)[2:], *FIT_OPTIONS]
    for name in given:
        check_choice("option", name, known)
    columns = {} if responses is None else _responses(responses, table)
    taken = {*columns, *by}
    shared = {name: table[name].array for name in table.names if name not in taken}
    options = {name: value for name, value in given.items() if name not in FIT_OPTIONS}
    for option in (o for o in _BY_ROW if not isinstance(options.get(o), str | None)):
        raise SSANOVAError(f"For many fits, {option} must be the name of a column.")
    tuning = {name: value for name, value in given.items() if name in FIT_OPTIONS}
    frame = pd.DataFrame(shared, table.index)
    return Jobs(formula, frame, columns, _groups(table, by), options, tuning)


def _responses(responses: Any, table: Table) -> dict[str, Any]:
    if hasattr(responses, "columns") or isinstance(responses, Mapping):
        source = Table(responses)
        names = source.names
        if len(source.index) != len(table.index) or is_reordered(source.index, table.index):
            raise DataError(
                f"responses has {len(source.index):,} rows, which must be the {len(table.index):,} "
                "of the data in their order. Transpose it if it has a row for each feature, or "
                "reindex it like the data."
            )
    else:
        source, names = table, [tidy(name) for name in as_list(responses)]
    if not names:
        raise SSANOVAError("responses is empty.")
    return {
        name: getattr(column, "array", column) for name, column in source.columns(names).items()
    }


def _groups(table: Table, by: list[str]) -> dict[tuple[Hashable, ...], Indices | slice]:
    if not by:
        return {(): slice(None)}
    labels = pd.DataFrame({name: read_labels(table[name], name) for name in by})
    for name in by:
        warn_of_doubtful_labels(name, [str(label) for label in labels[name].cat.categories])
    groups = {key: rows.index.to_numpy() for key, rows in labels.groupby(by, observed=True)}
    if not groups:
        raise DataError(f"No row has a label in {listing(by)}.")
    return groups


def _stacked(jobs: Jobs, n_jobs: int) -> Iterator[dict[Job, Outcome]]:
    """Fit the stacks in threads, since NumPy does their work and needs no time to start."""
    if stacks := list(batches(jobs)):
        parallel = Parallel(n_jobs, require="sharedmem", return_as="generator_unordered")
        yield from parallel(delayed(Batch.fit)(each) for each in stacks)


def _alone(jobs: Jobs, done: Container[Job], n_jobs: int) -> Iterator[dict[Job, Outcome]]:
    """Fit the rest here, until they are seen to be worth other processes."""
    rest = [job for job in jobs.keys if job not in done]
    start = perf_counter()
    for count, found in enumerate(fit_alone(jobs, rest), 1):
        yield dict([found])
        pace = (perf_counter() - start) / count
        left = len(rest) - count
        settled = count > 1 and pace * count > _TASK_SECONDS / 2
        if settled and pace * left > _WORTH_PROCESSES and min(left, effective_n_jobs(n_jobs)) > 1:
            break
    else:
        return
    size = max(int(_TASK_SECONDS / pace), 1)
    shares = (rest[at : at + size] for at in range(count, len(rest), size))
    parallel = Parallel(n_jobs, return_as="generator_unordered")
    yield from parallel(delayed(_fit_share)(jobs.only(share), share) for share in shares)


def _fit_share(jobs: Jobs, share: Sequence[Job]) -> dict[Job, Outcome]:
    return dict(fit_alone(jobs, share))


def _report(outcomes: dict[Job, Outcome]) -> None:
    """Raise an error that stopped every fit; otherwise warn once of all that went wrong."""
    failures = [each.message for each in outcomes.values() if each.status == "failed"]
    if len(failures) == len(outcomes):
        raise SSANOVAError(f"Every fit failed. The first error: {failures[0]}")
    if noted := [each for each in outcomes.values() if each.message]:
        warn(
            f"Of {len(outcomes):,} fits, {len(failures):,} failed and "
            f"{len(noted) - len(failures):,} have a warning; see the table's status and message. "
            f"The first: {noted[0].message}"
        )
