"""Find the responses that can be fitted as a stack, and fit them so."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ssanova.arrays import Floats
from ssanova.design.variables import evaluate
from ssanova.errors import SSANOVAError, holding_warnings
from ssanova.fitting.criteria import REML
from ssanova.fitting.stacked.engine import Ladder, Stack
from ssanova.frame.columns import as_numbers, read
from ssanova.inference.significance import Tester, refits_nulls, tested_terms
from ssanova.many.jobs import Job, Jobs, Outcome
from ssanova.models.identification import check_random_intercepts

_FEWEST = 8  # responses on the same rows, below which each is fitted alone


@dataclass(frozen=True)
class Batch:
    """Jobs on the same rows, with their encoded responses, and what their fits have in common."""

    jobs: Sequence[Job]
    y: Floats
    constants: Floats
    ladder: Ladder
    common: Outcome

    def __getitem__(self, chosen: slice) -> Batch:
        return replace(
            self, jobs=self.jobs[chosen], y=self.y[chosen], constants=self.constants[chosen]
        )

    def fit(self) -> dict[Job, Outcome]:
        """Return the outcomes of the ordinary responses."""
        try:
            with np.errstate(all="ignore"):
                return dict(
                    each
                    for stack in self.ladder.fit(self.y, self.constants)
                    for each in self._test(stack)
                )
        except np.linalg.LinAlgError:
            half = len(self.jobs) // 2  # one matrix has stopped them all, so hunt for it
            return self[:half].fit() | self[half:].fit() if half else {}

    def _test(self, stack: Stack) -> Iterator[tuple[Job, Outcome]]:
        problem, solution = self.ladder.problem, stack.solution
        df = np.inf if self.ladder.tuning.scale else problem.observations - solution.edf
        passes = stack.responses if refits_nulls(problem, solution) else None
        search = replace(stack.search, criterion=REML.like(stack.search.criterion))
        tester = Tester(solution, stack.scale, df, passes, None, search)
        terms = tested_terms(solution.layout)
        table = np.empty((len(terms), 4, len(stack.members)))
        for rows, blocks in zip(table, terms.values(), strict=True):
            edf = sum(
                solution.column_edf[:, placed.columns].sum(axis=1).clip(0) for placed in blocks
            )
            rows[:] = np.broadcast_arrays(edf, *tester.test_term(blocks))
        tested = np.isfinite(table[:, 2]).all(axis=0)
        for member, tests in zip(
            stack.members[tested], table[..., tested].transpose(2, 0, 1), strict=True
        ):
            yield (
                self.jobs[member],
                self.common._replace(tests=dict(zip(terms, tests.tolist(), strict=True))),
            )


def batches(jobs: Jobs) -> Iterator[Batch]:
    """Yield stacks of the responses that are numbers, and that lack the same rows."""
    numbers = {}
    for name, column in jobs.responses.items():
        with suppress(SSANOVAError):
            numbers[name] = as_numbers(read(column, name), name)
    for group, rows in jobs.groups.items():
        alike: dict[bytes, dict[Job, Floats]] = defaultdict(dict)
        for name, values in numbers.items():
            alike[np.packbits(np.isnan(values[rows])).tobytes()][name, group] = values[rows]
        for columns in (each for each in alike.values() if len(each) >= _FEWEST):
            with suppress(SSANOVAError):  # each of them will meet the error again, alone
                yield from _stacked(jobs, columns)


def _stacked(jobs: Jobs, columns: dict[Job, Floats]) -> Iterator[Batch]:
    for job in list(columns)[: 4 * _FEWEST]:
        with suppress(SSANOVAError), holding_warnings() as warnings:
            model = jobs.model(job)
            break
    else:
        return
    ladder = Ladder(model._problem, model._tuning(**jobs.fit_options))
    sample = model._binding.sample
    responses = model._parse()[None].responses
    if model._is_robust or len(responses) > 1 or not ladder.rungs:
        return
    check_random_intercepts(ladder.problem, ladder.tuning)
    posed = {}
    for other, values in columns.items():
        with suppress(SSANOVAError):
            own = sample.columns | {str(job[0]): values[sample.used]}
            outcome = evaluate(responses[0], own, model._options.context, {})
            family, y, _ = model._options.family.bind({responses[0].text: outcome}, {})
            if type(family) is type(model.family):
                posed[other] = replace(ladder.problem, y=y)
    # Responses of like size take like work, as counts do.
    order = sorted(posed, key=lambda each: posed[each].y.max())
    y, constants = (
        np.array([getattr(posed[each], name) for each in order]) for name in ("y", "start")
    )
    common = Outcome("converged", " ".join(map(str, warnings)), model._binding.nobs)
    whole = Batch(order, y, constants, ladder, common)
    ends = np.linspace(0, len(order), 2 * -(-len(order) // (2 * ladder.stack_size)) + 1).astype(int)
    yield from (whole[start:stop] for start, stop in pairwise(ends))
