"""Binary outcomes of the members of a unit, such as siblings, with one row for each member."""

from collections import defaultdict
from copy import copy
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from ssanova.arrays import Array, Floats
from ssanova.design.batches import Batch, Wiring
from ssanova.design.variables import Columns, Encoded
from ssanova.errors import DataError
from ssanova.families.base import Function, Response
from ssanova.families.loglinear import ASSOCIATION, NEVER_DISAGREE, JointBinary, all_outcomes
from ssanova.families.outcomes import Outcomes
from ssanova.families.quantities import LOGISTIC, Pick, Quantity
from ssanova.families.responses import encode_events, single_response
from ssanova.frame.coding import Labels, learn_labels
from ssanova.frame.columns import is_missing, label_text

MOST_MEMBERS = 12  # a unit has 2^members outcomes
MOST_ROLES = 6

Pattern = tuple[int, ...]


class CorrelatedBernoulli(JointBinary):
    """``P(y)`` proportional to ``exp(sum f(x_j) y_j + sum a y_j y_k)`` over a unit's members.

    All members share the function f, a conditional logit; each is evaluated at its own row's
    covariates. A member whose response is missing is summed out. Units have up to 12 members.

    Parameters
    ----------
    unit : str
        The column that says which unit a row belongs to.
    member : str, optional
        A column of roles, such as mother, father and child. Each pair of roles then has its own
        conditional log odds ratio a; by default all pairs share one.
    event : label, optional
        As for `Bernoulli`.
    """

    name = "correlated_bernoulli"

    response: str
    labels: Labels
    _roles: Labels
    _pairs: list[tuple[int, ...]]
    _typical: Pattern

    def __init__(
        self, unit: str | None = None, member: str | None = None, event: Any = None
    ) -> None:
        if not isinstance(unit, str):
            raise DataError(
                "Name the column of units, as in CorrelatedBernoulli(unit='family_id')."
            )
        super().__init__(event)
        self.unit, self.member = unit, member

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.unit, self.member) if self.member else (self.unit,)

    @property
    def formulas(self) -> tuple[str, ...]:
        return ("1",)

    @property
    def functions(self) -> tuple[Function, ...]:
        roles = [", ".join(self._roles.texts[role] for role in pair) for pair in self._pairs]
        names = [f"{ASSOCIATION}[{pair}]" if self.member else ASSOCIATION for pair in roles]
        return Function(), *(Function(name, "1") for name in names)

    def _learn_units(self, columns: Columns) -> list[Array]:
        self._roles = learn_labels(columns[self.member]) if self.member else Labels(("",))
        if (count := len(self._roles.levels)) > MOST_ROLES:
            raise DataError(f"{self.member!r} has {count:,} roles; the limit is {MOST_ROLES}.")
        units = self._group(columns, {})
        self._pairs = sorted({pair for pattern in units for pair in combinations(pattern, 2)})
        if not self._pairs:
            raise DataError(f"Every {self.unit!r} has one row. Use family='bernoulli'.")
        self._typical = max(units, key=lambda pattern: units[pattern].size)
        return list(units.values())

    def _group(self, columns: Columns, encoded: Encoded) -> dict[Pattern, Array]:
        """Return the rows, of shape (members, units), of the units with each list of roles."""
        units = np.asarray(pd.Categorical(columns[self.unit]).codes)
        roles = self._roles.encode(columns[self.member], self.member) if self.member else 0 * units
        # Sorting the members by their covariates makes the fit independent of the rows' order.
        order = np.lexsort(np.vstack([*encoded.values(), roles, units]))
        first = np.flatnonzero(np.diff(units[order], prepend=-1))
        sizes = np.diff(first, append=len(order))
        if sizes.max() > MOST_MEMBERS:
            largest = label_text(columns[self.unit][order[first[sizes.argmax()]]])
            raise DataError(
                f"{self.unit} {largest!r} has {sizes.max():,} rows; the limit is {MOST_MEMBERS}."
            )
        groups: dict[Pattern, Array] = {}
        for size in np.unique(sizes):
            rows = order[first[sizes == size] + np.arange(size)[:, None]]
            patterns, which = np.unique(roles[rows], axis=1, return_inverse=True)
            groups |= {
                tuple(p.tolist()): rows[:, which.ravel() == i] for i, p in enumerate(patterns.T)
            }
        return groups

    def arrange(self, count: int, columns: Columns, encoded: Encoded) -> list[Batch]:
        if not columns:
            return [
                Batch(self._wiring(self._typical), (slice(0, count),) * len(self._typical), count)
            ]
        groups = self._group(columns, encoded).items()
        return [
            Batch(self._wiring(pattern), tuple(rows), rows.shape[1]) for pattern, rows in groups
        ]

    def _wiring(self, pattern: Pattern) -> Wiring:
        """Give a unit a predictor for each member, then one for each kind of pair that it has."""
        pairs = sorted(set(combinations(pattern, 2)))
        for pair in set(pairs) - set(self._pairs):
            roles = " and ".join(self._roles.texts[role] for role in pair)
            raise DataError(f"No fitted unit had the pair of members {roles}.")
        feeds = (*(0 for _ in pattern), *(1 + self._pairs.index(pair) for pair in pairs))
        return Wiring(feeds, (*range(len(pattern)), *(0 for _ in pairs)), pattern)

    def within(self, pattern: Pattern) -> CorrelatedBernoulli:
        shaped, bits = copy(self), all_outcomes(len(pattern))
        both: dict[tuple[int, int], Any] = defaultdict(float)
        for j, k in combinations(range(len(pattern)), 2):
            both[pattern[j], pattern[k]] += 1.0 * (bits[:, j] & bits[:, k])
        shaped._bits = bits
        shaped._outcomes = Outcomes(
            np.column_stack([1.0 * bits, *(both[pair] for pair in sorted(both))])
        )
        return shaped

    def bind(self, responses: Columns, columns: Columns) -> Response:
        bound = copy(self)
        bound.response, values = single_response(self.name, responses)
        y, bound.labels = encode_events(bound.response, values, self.event, type(self).__name__)
        informative, mixed = np.zeros(len(y)), False
        for rows in bound._learn_units(columns):
            informative[rows] = (~is_missing(y[rows])).any(axis=0)
            mixed |= bool(((y[rows] == 0).any(axis=0) & (y[rows] == 1).any(axis=0)).any())
        bound.degeneracy = "" if mixed else NEVER_DISAGREE
        return Response(bound, y, informative)

    def start(self, y: Array, weights: Floats) -> Floats:
        risk = (y == 1) @ weights / (~np.isnan(y) @ weights)
        return np.append(logit(risk), np.zeros(len(self._pairs)))

    def quantities(self) -> dict[str, Quantity]:
        if not hasattr(self, "_bits"):
            return self.within(self._typical).quantities()
        outcome, size = f"{self.response} = {self.labels.texts[1]}", self._bits.shape[1]
        return {
            "mean": self._marginal(f"marginal P({outcome}) in a unit of {size}", ("",)),
            "conditional": Quantity(
                f"P({outcome}) if no other member has it",
                ("",),
                LOGISTIC,
                Pick(range(size)),
                "conditional odds ratio",
            ),
            "linear": Quantity(self.units, link=Pick(range(size))),
        }

    def decode(self, y: Array, precision: Floats) -> dict[str, Any]:
        return {self.response: np.asarray(self.labels.decode(y))}

    def describe(self, y: Array, weights: Floats) -> dict[str, str]:
        counts = {
            "Members": weights.sum(),
            f"{self.response} = {self.labels.texts[1]}": (y == 1) @ weights,
        }
        return {name: f"{count:,.10g}" for name, count in counts.items()}
