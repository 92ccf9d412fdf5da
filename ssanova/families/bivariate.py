"""Two binary outcomes in two columns, such as a person's two eyes."""

from copy import copy
from typing import Any

import numpy as np
from scipy.special import logit

from ssanova.arrays import Array, Floats
from ssanova.design.variables import Columns
from ssanova.errors import FormulaError
from ssanova.families.base import Function, Response
from ssanova.families.loglinear import ASSOCIATION, NEVER_DISAGREE, JointBinary, all_outcomes
from ssanova.families.outcomes import Outcomes
from ssanova.families.quantities import EXPONENTIAL, LOGISTIC, Pick, Quantity
from ssanova.families.responses import encode_events
from ssanova.frame.coding import Labels


class BivariateBernoulli(JointBinary):
    """``P(y1, y2)`` proportional to ``exp(f1 y1 + f2 y2 + a y1 y2)``, for ``y1 + y2 ~ terms``.

    Each f is a conditional logit: the log odds for one member when the other has no event. The
    log odds ratio between the members is a. A row may lack one of its two responses.

    Parameters
    ----------
    shared : bool
        Whether the two members have the same function.
    association : str
        The terms of the log odds ratio, such as ``"s(age)"``; by default it is constant.
    event : label, optional
        As for `Bernoulli`.
    """

    name = "bivariate_bernoulli"

    responses: tuple[str, ...]
    labels: tuple[Labels, ...]

    def __init__(self, shared: bool = True, association: str = "1", event: Any = None) -> None:
        super().__init__(event)
        self.shared, self.association = shared, str(association).strip(" ~") or "1"
        self._bits = all_outcomes(2)
        members = self._bits.sum(axis=1) if shared else self._bits
        self._outcomes = Outcomes(np.column_stack([members, self._bits.all(axis=1)]).astype(float))

    @property
    def formulas(self) -> tuple[str, ...]:
        return (self.association,)

    @property
    def functions(self) -> tuple[Function, ...]:
        members = (Function(),) if self.shared else tuple(map(Function, self.responses))
        return *members, Function(ASSOCIATION, self.association)

    def bind(self, responses: Columns, columns: Columns) -> Response:
        if len(responses) != 2:
            raise FormulaError(
                "The bivariate_bernoulli family takes two responses, as in 'right + left ~ s(age)'."
            )
        bound, kind = copy(self), type(self).__name__
        events, bound.labels = zip(
            *(encode_events(*item, self.event, kind) for item in responses.items()), strict=True
        )
        bound.responses, y = tuple(responses), np.array(events)
        bound.degeneracy = "" if (y.sum(axis=0) == 1).any() else NEVER_DISAGREE
        return Response(bound, y)

    def start(self, y: Array, weights: Floats) -> Floats:
        observed, hidden = self._codes(y)
        if hidden.all():
            return np.append(logit(np.nanmean(y)).repeat(len(self.functions) - 1), 0)
        logs = np.log(np.bincount(observed, weights * (hidden == 0), 4) / weights.sum() + 1e-3)
        members = logs[[2, 1]] - logs[0]
        return np.append(
            members.mean() if self.shared else members, logs[3] - logs[0] - members.sum()
        )

    def quantities(self) -> dict[str, Quantity]:
        names = self.responses
        first, second = self._bits.T
        probability = self._outcomes.probability
        members = [0, 0] if self.shared else [0, 1]
        spelt = [
            [f"{name} = {text}" for text in labels.texts]
            for name, labels in zip(names, self.labels, strict=True)
        ]
        cases = tuple(
            f"{name} | {other}"
            for name, others in zip(names, spelt[::-1], strict=True)
            for other in others
        )
        given = np.array([first, first, second, second]), np.array([~second, second, ~first, first])
        return {
            "mean": self._marginal("marginal risk", names),
            "joint": probability(
                "joint probability", ("00", "01", "10", "11"), np.eye(4, dtype=bool)
            ),
            "either": probability(f"risk in {' or '.join(names)}", ("",), (first | second)[None]),
            "given": probability("risk given the other member", cases, *given),
            "conditional": Quantity(
                "risk if the other has no event",
                names,
                LOGISTIC,
                Pick(members),
                "conditional odds ratio",
            ),
            "odds_ratio": Quantity(
                "odds ratio between the members", ("",), EXPONENTIAL, Pick([-1])
            ),
            "linear": Quantity(self.units, (*names, ASSOCIATION), link=Pick([*members, -1])),
        }

    def decode(self, y: Array, precision: Floats) -> dict[str, Any]:
        columns = zip(self.responses, self.labels, y, strict=True)
        return {name: np.asarray(labels.decode(values)) for name, labels, values in columns}

    def describe(self, y: Array, weights: Floats) -> dict[str, str]:
        columns = zip(self.responses, self.labels, y, strict=True)
        facts = {f"{name} = {labels.texts[1]}": values == 1 for name, labels, values in columns}
        facts |= {"Both": y.sum(axis=0) == 2, "One unobserved": np.isnan(y).any(axis=0)}
        return {name: f"{rows @ weights:,.10g}" for name, rows in facts.items() if rows.any()}
