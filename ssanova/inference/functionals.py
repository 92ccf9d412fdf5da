"""Smooth functions of the coefficients, with standard errors by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ssanova.arrays import Floats
from ssanova.design.batches import Batch
from ssanova.design.variables import Encoded
from ssanova.errors import ExtrapolationWarning, SSANOVAError, warn
from ssanova.inference.components import Components, Evaluator
from ssanova.threads import parallel_map, serial_blas

Link = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Evaluation:
    """A quantity at each of `count` rows, before its scale is applied.

    Attributes
    ----------
    batches : list
        The rows as units, each batch with the link that gives the quantity for its shape.
    """

    components: Components
    batches: list[tuple[Batch, Link]]
    encoded: Encoded
    count: int
    outcomes: int

    def compute(self, errors: bool) -> Floats:
        """Return the values and, if asked, their standard errors: (1 or 2, outcomes, rows)."""
        incomplete = self.components.posterior.layout.null.size > 0
        result = np.empty((1 + errors, self.outcomes, self.count))

        def work(task: tuple[Batch, Link]) -> None:
            section = evaluator.section(task[0], self.encoded)
            values, jacobian = task[1](evaluator.values(section))
            found = np.array(
                [values, np.sqrt(evaluator.variances(section, jacobian))] if errors else [values]
            )
            if incomplete:
                found[..., evaluator.unidentified(section)] = np.nan
            section.batch.put(result, found)

        with serial_blas():
            evaluator = Evaluator(self.components, self.count)
            size = evaluator.block_rows
            tasks = [
                (block, link)
                for batch, link in self.batches
                for block in batch.blocks(max(64, size // len(batch.wiring.feeds)))
            ]
            parallel_map(work, tasks, pays=self.count > 20_000)
        if incomplete and (count := int(np.isnan(result[0, 0]).sum())):
            warn(
                f"{count:,} of the rows depend on a combination of levels that has no data; "
                "their values are NaN.",
                ExtrapolationWarning,
            )
        return result


def critical_value(alpha: float, df: float) -> float:
    """Return the multiple of a standard error that gives a two-sided interval."""
    if not (isinstance(alpha, float | np.floating) and 0 < alpha < 1):
        raise SSANOVAError(f"alpha must lie between 0 and 1, as 0.05 does for 95%, not {alpha!r}.")
    return -float(ndtri(alpha / 2) if np.isinf(df) else stdtrit(df, alpha / 2))
