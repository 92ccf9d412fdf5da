"""Smooth functions of the coefficients, with standard errors by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ssanova.arrays import Floats
from ssanova.design.coordinates import Rows
from ssanova.design.variables import Encoded
from ssanova.errors import ExtrapolationWarning, SSANOVAError, warn
from ssanova.inference.components import Components, Evaluator
from ssanova.threads import serial_blas

Link = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Evaluation:
    """A quantity at each of `count` rows, before its scale is applied."""

    components: Components
    link: Link
    encoded: Encoded
    count: int

    def compute(self, errors: bool) -> Floats:
        """Return the values and, if asked, their standard errors: (1 or 2, outcomes, rows)."""
        evaluator = Evaluator(self.components, self.count)
        incomplete = self.components.posterior.layout.null.size > 0

        def work(encoded: Encoded, rows: list[Rows]) -> Floats:
            values, jacobian = self.link(evaluator.values(encoded, rows))
            result = [values, np.sqrt(evaluator.variances(rows, jacobian))] if errors else [values]
            return (
                np.where(evaluator.unidentified(rows), np.nan, result)
                if incomplete
                else np.array(result)
            )

        with serial_blas():
            result = np.concatenate(evaluator.map(work, self.encoded), axis=-1)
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
