"""What is to be fitted, and how it is to be tuned."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ssanova.arrays import Array, Floats
from ssanova.design.specification import Specification
from ssanova.design.variables import Encoded
from ssanova.families import Family


@dataclass(frozen=True)
class Units:
    """Independent units, along the last axis of every array.

    Attributes
    ----------
    precision : ndarray
        The variance weight of one observation.
    frequency : ndarray
        How many observations the unit stands for.
    """

    encoded: Encoded
    y: Array
    precision: Floats
    frequency: Floats

    def __len__(self) -> int:
        return len(self.frequency)

    def __getitem__(self, rows: slice) -> "Units":
        encoded = {name: values[..., rows] for name, values in self.encoded.items()}
        return Units(encoded, self.y[..., rows], self.precision[rows], self.frequency[rows])

    @cached_property
    def weights(self) -> Floats:
        """What each unit's log-likelihood is multiplied by."""
        return self.precision * self.frequency

    @cached_property
    def observations(self) -> float:
        """The sample size."""
        return float(self.frequency.sum())

    def spans(self, size: int) -> Iterator[slice]:
        """Cut the units into nearly equal blocks of at most `size`."""
        count = -(-len(self) // size)
        for block in range(count):
            yield slice(block * len(self) // count, (block + 1) * len(self) // count)

    def canonical_order(self) -> Array:
        """Return an order of the units that does not depend on the order they came in."""
        keys = [self.frequency, self.precision, self.y, *self.encoded.values()]
        return np.lexsort(np.vstack(keys))


@dataclass(frozen=True)
class Problem:
    """A bound family, the terms of each of its functions, and the data."""

    family: Family
    specifications: tuple[Specification, ...]
    units: Units

    @cached_property
    def start(self) -> Floats:
        """The constant at which each function starts, net of its offset."""
        offsets = [np.mean(each.offset(self.units.encoded)) for each in self.specifications]
        return self.family.start(self.units.y, self.units.weights) - offsets


@dataclass(frozen=True)
class Tuning:
    """The options of a fit.

    Attributes
    ----------
    fixed : mapping
        The smoothing parameters that are not tuned, by label.
    scale : float or None
        The dispersion, if it is known.
    """

    method: str
    df_cost: float
    fixed: Mapping[str, float]
    scale: float | None
    seed: int
