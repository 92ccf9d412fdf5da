"""The inner loops of `ssanova.design.sparse`. Importing this module loads numba."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from ssanova.arrays import Array, Floats

_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@intrinsic
def _add_run(typing: Any, target: Any, at: Any, factor: Any, source: Any, start: Any) -> Any:
    """Do ``target.flat[at:at + 4] += factor * source.flat[start:start + 4]`` as one vector.

    numba leaves these four updates scalar, because the arrays might overlap.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), 4)

        def address(array: int) -> Any:
            data = context.make_array(signature.args[array])(
                context, builder, arguments[array]
            ).data
            return builder.bitcast(builder.gep(data, [arguments[array + 1]]), vector.as_pointer())

        factors = ir.Constant(vector, None)
        for lane in range(4):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        into = address(0)
        scaled = builder.fmul(factors, builder.load(address(3), align=8), flags=["contract"])
        total = builder.fadd(builder.load(into, align=8), scaled, flags=["contract"])
        builder.store(total, into, align=8)

    return types.void(target, types.intp, types.float64, source, types.intp), generate


@_kernel
def locate(
    x: Floats,
    centre: float,
    span: float,
    guide: Array,
    breaks: Floats,
    origins: Floats,
    rates: Floats,
    starts: Array,
    table: Floats,
) -> tuple[Array, Floats, Floats]:
    """Evaluate B-splines as `Pieces.evaluate` does; the guide narrows the search for the cell."""
    start, position = np.empty(len(x), dtype=np.intp), np.empty(len(x))
    degree, width = table.shape[1] - 1, table.shape[2]
    values = np.zeros((len(x), width))
    steps = len(guide) - 1
    pace = steps / (breaks[-1] - breaks[0])
    for i in range(len(x)):
        u = (x[i] - centre) / span
        step = int(min(max((u - breaks[0]) * pace, 0.0), steps - 1.0))
        cell, last = guide[step] if step else 0, guide[step + 1]
        while cell < last:
            middle = (cell + last) >> 1
            cell, last = (middle + 1, last) if breaks[middle] <= u else (cell, middle)
        t = (u - origins[cell]) * rates[cell]
        start[i], position[i] = starts[cell], cell - 1 + t
        power = 1.0
        for d in range(degree + 1):
            if width == 4:
                _add_run(values, 4 * i, power, table, 4 * (cell * (degree + 1) + d))
            else:
                for j in range(width):
                    values[i, j] += power * table[cell, d, j]
            power *= t
    return start, values, position


@_kernel
def multiply(
    places: Array, entries: Floats, size: int, start: Array, values: Floats
) -> tuple[Array, Floats]:
    """Return each row's Kronecker product with a basis that has `size` coordinates."""
    rows, count, width = len(places), places.shape[1], values.shape[1]
    new_places = np.empty((rows, count * width), dtype=np.intp)
    new_entries = np.empty((rows, count * width))
    for i in range(rows):
        for a in range(count):
            for j in range(width):
                new_places[i, a * width + j] = places[i, a] * size + start[i] + j
                new_entries[i, a * width + j] = entries[i, a] * values[i, j]
    return new_places, new_entries


@_kernel
def write_runs(
    starts: Array,
    runs: Floats,
    run: int,
    offset: int,
    places: Array,
    entries: Floats,
    size: int,
    start: Array,
    values: Floats,
) -> int:
    """Store the same product as `multiply`, as runs from `run` on; return the next free run."""
    width = values.shape[1]
    for a in range(places.shape[1]):
        for first in range(0, width, 4):
            for i in range(len(places)):
                starts[i, run] = offset + places[i, a] * size + start[i] + first
                entry = entries[i, a]
                for j in range(4):
                    runs[i, run, j] = entry * values[i, first + j] if first + j < width else 0.0
            run += 1
    return run


@_kernel
def times(starts: Array, runs: Floats, coefficients: Floats) -> Floats:
    """Return X b."""
    result = np.empty(len(starts))
    for i in range(len(starts)):
        total = 0.0
        for r in range(starts.shape[1]):
            total += _dot(runs, i, r, coefficients, starts[i, r])
        result[i] = total
    return result


@_kernel
def _dot(runs: Floats, i: int, r: int, vector: Floats, at: Any) -> float:
    first = runs[i, r, 0] * vector[at] + runs[i, r, 1] * vector[at + np.uint32(1)]
    return first + (
        runs[i, r, 2] * vector[at + np.uint32(2)] + runs[i, r, 3] * vector[at + np.uint32(3)]
    )


@_kernel
def add_sums(total: Floats, starts: Array, runs: Floats, weights: Floats) -> None:
    """Add X'w to the total."""
    count = starts.shape[1]
    for i in range(len(starts)):
        for r in range(count):
            _add_run(total, starts[i, r], weights[i], runs, 4 * (i * count + r))


@_kernel
def add_products(
    total: Floats,
    starts: Array,
    runs: Floats,
    lengths: Array,
    other_starts: Array,
    other_runs: Floats,
    weights: Floats,
    same: bool,
) -> None:
    """Add X'WZ to the total or, if Z is the `same` as X, its blocks on one side of the diagonal."""
    stride, count = total.shape[1], other_starts.shape[1]
    # One pair of runs touches a small part of the total, which then stays in the cache.
    for begin in range(0, len(starts), 512):
        for a in range(starts.shape[1]):
            for b in range(a if same else 0, count):
                share = 0.5 if same and a == b else 1.0
                for i in range(begin, min(begin + 512, len(starts))):
                    corner = np.intp(starts[i, a]) * stride + other_starts[i, b]
                    weight, source = share * weights[i], 4 * (i * count + b)
                    if lengths[a] == 4:
                        for j in range(4):  # a fixed count, which is unrolled
                            _add_run(
                                total,
                                corner + j * stride,
                                weight * runs[i, a, j],
                                other_runs,
                                source,
                            )
                    else:
                        for j in range(lengths[a]):
                            _add_run(
                                total,
                                corner + j * stride,
                                weight * runs[i, a, j],
                                other_runs,
                                source,
                            )


@_kernel
def quadratic(
    matrix: Floats,
    starts: Array,
    runs: Floats,
    lengths: Array,
    other_starts: Array,
    other_runs: Floats,
) -> Floats:
    """Return the diagonal of X M Z'."""
    result, flat, stride = np.zeros(len(starts)), matrix.reshape(-1), np.uint64(matrix.shape[1])
    for i in range(len(starts)):
        total = 0.0
        for a in range(starts.shape[1]):
            for j in range(lengths[a]):
                row, inner = (starts[i, a] + np.uint64(j)) * stride, 0.0
                for b in range(other_starts.shape[1]):
                    inner += _dot(other_runs, i, b, flat, row + other_starts[i, b])
                total += runs[i, a, j] * inner
        result[i] = total
    return result
