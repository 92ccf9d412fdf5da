"""The inner loops of `ssanova.fitting.sparse.patterns`. Importing this module loads numba."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ssanova.arrays import Array, Floats
from ssanova.jit import compiler

_kernel = compiler()


@intrinsic
def _count(typing: Any, word: Any) -> Any:
    """Count the bits that are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@_kernel
def _overlap(left: Array, i: int, right: Array, j: int) -> int:
    total = 0
    for word in range(left.shape[1]):
        total += _count(left[i, word] & right[j, word])
    return total


@_kernel
def _sums(rows: Array, at: int, residuals: Floats) -> tuple[float, float]:
    """Return the sum of the residuals in a set of rows, and the sum of their sizes."""
    total = size = 0.0
    for word in range(rows.shape[1]):
        bits = rows[at, word]
        while bits:
            below = bits - np.uint64(1)
            value = residuals[64 * word + _count(below & ~bits)]
            total = total + value
            size = size + abs(value)
            bits = bits & below
    return total, size


@_kernel
def _record(scores: Floats, patterns: Array, score: float, chosen: Array, depth: int) -> None:
    """Replace the least of a heap of scores."""
    at = 0
    while 2 * at + 1 < len(scores):
        left = 2 * at + 1
        right = min(2 * at + 2, len(scores) - 1)
        child = right if scores[right] < scores[left] else left
        if scores[child] >= score:
            break
        scores[at] = scores[child]
        for k in range(patterns.shape[1]):
            patterns[at, k] = patterns[child, k]
        at = child
    scores[at] = score
    for k in range(patterns.shape[1]):
        patterns[at, k] = chosen[k] if k <= depth else -1


@_kernel
def search(
    inputs: Array,
    planes: Array,
    values: Floats,
    residuals: Floats,
    first: int,
    stride: int,
    scores: Floats,
    patterns: Array,
) -> None:
    """Keep in `scores` and `patterns` the largest absolute sums of residuals over products.

    The search goes depth first from every `stride`-th input. Plane 0 of `planes` has every row; a
    residual is within half of ``values[1]`` of the sum of `values` over the planes that have its
    row, so a few counts of bits rule out nearly all patterns. Heap `scores` starts at a threshold.
    """
    order, count, words = patterns.shape[1], len(planes), inputs.shape[1]
    chosen = np.zeros(order, dtype=np.intp)
    sizes = np.full(order, len(residuals) + 1)
    within = np.zeros(((order + 1) * count, words), dtype=np.uint64)  # the planes of each prefix
    for plane in range(count):
        for word in range(words):
            within[plane, word] = planes[plane, word]
    chosen[0], depth = first, 0
    while chosen[0] < len(inputs):
        j = chosen[depth]
        at = depth * count
        deeper = depth + 1 < order
        size = _overlap(within, at, inputs, min(j, len(inputs) - 1))
        if j == len(inputs):
            depth -= 1
        elif 0 < size < sizes[depth]:  # or it is its prefix
            rough = values[0] * size
            for plane in range(1, 0 if deeper else count):
                rough += values[plane] * _overlap(within, at + plane, inputs, j)
            if deeper or abs(rough) + size * values[1] / 2 > scores[0]:
                for plane in range(count if deeper else 1):
                    for word in range(words):
                        within[at + count + plane, word] = (
                            within[at + plane, word] & inputs[j, word]
                        )
                total, bulk = _sums(within, at + count, residuals)
                if abs(total) > scores[0]:
                    _record(scores, patterns, abs(total), chosen, depth)
                # No subset can sum to more than the residuals of one sign.
                if deeper and (bulk + abs(total)) / 2 > scores[0]:
                    depth += 1
                    chosen[depth], sizes[depth] = j, size
        chosen[depth] += 1 if depth else stride
