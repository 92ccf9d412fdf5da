"""Products of binary inputs, which are held as bit sets and never all formed."""

from math import comb

import numpy as np

from ssanova.arrays import Array, Floats, Indices, Mask
from ssanova.fitting.sparse.dictionary import Dictionary
from ssanova.threads import parallel_map, worker_count
lazy from ssanova.fitting.sparse import bits

_PLANES = 6  # bits to which residuals are rounded for the first sift
_PARALLEL_WORDS = 2e6


def pattern_count(inputs: int, order: int) -> int:
    """Return the number of products of at most `order` inputs."""
    return sum(comb(inputs, size) for size in range(1, min(order, inputs) + 1))


def _pack(flags: Array) -> Array:
    """Pack each row into whole vectors of 64-bit words."""
    packed = np.zeros((len(flags), -(-flags.shape[1] // 512) * 64), dtype=np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return packed.view("<u8")


class Patterns(Dictionary):
    """Every product of up to `order` inputs, numbered as they are found.

    Of patterns that hold in the same rows, only the shortest and earliest is used.

    Attributes
    ----------
    found : list of tuple
        The inputs of each numbered pattern.
    """

    def __init__(self, inputs: Mask, order: int) -> None:
        self._inputs, self._rows = _pack(inputs), inputs.shape[1]
        self.order = min(order, len(inputs))
        self.size = pattern_count(len(inputs), order)
        self.forced = np.zeros(0, dtype=np.intp)
        self.found = list[tuple[int, ...]]()
        self._bits = list[Array]()
        self._numbers = dict[bytes, int]()

    def columns(self, numbers: Indices, rows: Indices | None = None) -> Floats:
        bits = np.array([self._bits[number] for number in numbers], dtype="<u8")
        packed = bits.reshape(-1, self._inputs.shape[1]).view(np.uint8)
        flags = np.unpackbits(packed, axis=1, count=self._rows, bitorder="little")
        return (flags if rows is None else flags[:, rows]).astype(float)

    def members(self, groups: Indices) -> tuple[Indices, Indices]:
        return groups, np.ones(len(groups), dtype=np.intp)

    def weights_of(self, groups: Indices) -> Floats:
        return np.ones(len(groups))

    def screen(
        self, residuals: Floats, least: float, known: Indices, most: int
    ) -> tuple[Indices, Floats]:
        # At a solution no known pattern outscores one that should enter.
        scores, patterns = self._search(residuals[0], least, most + len(known))
        excluded = set(known.tolist())
        best = dict[int, float]()
        for place in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > least)]:
            number = self._number(tuple(j for j in patterns[place].tolist() if j >= 0))
            if number not in excluded and len(best) < most:
                best.setdefault(number, scores[place])
        return np.array(list(best), dtype=np.intp), np.array(list(best.values()))

    def _number(self, pattern: tuple[int, ...]) -> int:
        bits = np.bitwise_and.reduce(self._inputs[list(pattern)])
        number = self._numbers.setdefault(bits.tobytes(), len(self.found))
        if number == len(self.found):
            self.found.append(pattern)
            self._bits.append(bits)
        self.found[number] = min(self.found[number], pattern, key=lambda p: (len(p), p))
        return number

    def shortest(self, number: int) -> tuple[int, ...]:
        """Return a pattern without any input that the rest make needless."""
        for left_out in reversed(pattern := self.found[number]):
            rest = tuple(j for j in pattern if j != left_out)
            if rest and self._number(rest) == number:
                pattern = rest
        return self.found[number]

    def _search(self, residuals: Floats, least: float, most: int) -> tuple[Floats, Array]:
        low = residuals.min()
        step = np.ptp(residuals) / (2**_PLANES - 1) or 1.0
        levels = np.rint((residuals - low) / step).astype(np.uint8) * 2 + 1
        planes = _pack(levels & (1 << np.arange(_PLANES + 1, dtype=np.uint8))[:, None])
        values = np.append(low, step * 2.0 ** np.arange(_PLANES))
        workers = worker_count() if self.size * planes.shape[1] > _PARALLEL_WORDS else 1

        def share(first: int) -> tuple[Floats, Array]:
            found = np.full(most, least), np.zeros((most, self.order), dtype=np.intp)
            bits.search(self._inputs, planes, values, residuals, first, workers, *found)
            return found

        scores, patterns = zip(*parallel_map(share, range(workers)), strict=True)
        return np.concatenate(scores), np.concatenate(patterns)
