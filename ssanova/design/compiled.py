"""The inner loops of `ssanova.design.sparse`. Importing this module loads numba."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from ssanova.arrays import Array, Floats
from ssanova.jit import compiler

Runs = tuple[Array, Floats, Array, Array]  # starts, runs, offsets, lengths

_ONE = np.uint64(1)
_TWO = np.uint64(2)
_THREE = np.uint64(3)
_kernel = compiler("contract")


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
    start: Array,
    values: Floats,
    x: Floats,
    centre: float,
    span: float,
    guide: Array,
    breaks: Floats,
    table: Floats,
) -> Floats:
    """Fill in splines of degree 3 or less as `Pieces.evaluate` does, and return the positions.

    The table has 20 numbers for each cell: the coefficients of each power, then the origin, the
    rate and the start. The guide narrows the search for the cell.
    """
    position, flat = np.empty(len(x)), values.reshape(-1)
    steps, first = len(guide) - 1, breaks[0]
    pace = steps / (breaks[-1] - first)
    for i in range(len(x)):
        position[i] = (x[i] - centre) / span
    for i in range(len(x)):
        u = position[i]
        step = np.uint32(np.int32(min(max((u - first) * pace, 0.0), steps - 1.0)))
        cell, last = guide[step], guide[step + _ONE]
        while cell < last:
            middle = (cell + last) >> _ONE
            cell, last = (middle + _ONE, last) if breaks[middle] <= u else (cell, middle)
        start[i] = cell
    flat[:] = 0
    for i in range(len(x)):
        own, at = start[i], 20 * start[i]
        extra = np.uint64(at + 16)
        t = (position[i] - table[extra]) * table[extra + _ONE]
        start[i] = np.int32(table[extra + _TWO])
        position[i] = own - 1 + t
        for power, factor in enumerate((1.0, t, t * t, t * t * t)):
            _add_run(flat, 4 * i, factor, table, at + 4 * power)
    return position


@_kernel
def multiply(
    starts: Array,
    runs: Floats,
    left_starts: Array,
    left_runs: Floats,
    left_lengths: Array,
    size: int,
    right_starts: Array,
    right_runs: Floats,
) -> None:
    """Fill in each row's Kronecker product of two sets of runs, the right one on `size` columns."""
    run = 0
    for a in range(len(left_starts)):
        for j in range(left_lengths[a]):
            for b in range(len(right_starts)):
                for i in range(starts.shape[1]):
                    starts[run, i] = (left_starts[a, i] + j) * size + right_starts[b, i]
                    entry = left_runs[a, i, j]
                    for k in range(4):
                        runs[run, i, k] = entry * right_runs[b, i, k]
                run += 1


@_kernel
def times(starts: Array, runs: Floats, offsets: Array, coefficients: Floats) -> Floats:
    """Return X b."""
    result = np.zeros(starts.shape[1])
    for a in range(len(starts)):
        start, run, offset = starts[a], runs[a], offsets[a]
        for i in range(len(result)):
            result[i] += _dot(run, i, coefficients, offset + start[i])
    return result


@_kernel
def add_sums(total: Floats, starts: Array, runs: Floats, offsets: Array, weights: Floats) -> None:
    """Add X'w to the total."""
    for a in range(len(starts)):
        start, run, offset = starts[a], runs[a], offsets[a]
        for i in range(len(weights)):
            _add_run(total, offset + start[i], weights[i], run, 4 * i)


@_kernel
def add_products(
    total: Floats,
    corners: Array,
    strides: Array,
    left: Runs,
    right: Runs,
    weights: Floats,
    same: bool,
) -> None:
    """Add X'WZ to the total or, if Z is the `same` as X, its blocks on one side of the diagonal.

    The total is flat, and each pair of runs has a corner and a stride in it. One pair touches a
    small part, which so stays in the cache.
    """
    starts, runs, _, lengths = left
    other_starts, other_runs, _, _ = right
    for a in range(len(starts)):
        start, run = starts[a], runs[a]
        for b in range(a if same else 0, len(other_starts)):
            other_start, other = other_starts[b], other_runs[b]
            corner, stride, share = corners[a, b], strides[a, b], 0.5 if same and a == b else 1.0
            if lengths[a] == 4:
                for i in range(len(weights)):
                    at = corner + start[i] * stride + other_start[i]
                    weight = share * weights[i]
                    entries = (
                        weight * run[i, 0],
                        weight * run[i, 1],
                        weight * run[i, 2],
                        weight * run[i, 3],
                    )
                    for j in range(4):
                        _add_run(total, at + j * stride, entries[j], other, 4 * i)
                continue
            for j in range(lengths[a]):
                for i in range(len(weights)):
                    at = corner + (start[i] + j) * stride + other_start[i]
                    _add_run(total, at, share * weights[i] * run[i, j], other, 4 * i)


@_kernel
def quadratic(matrix: Floats, left: Runs, right: Runs, symmetric: bool) -> Floats:
    """Return the diagonal of X M Z'; if it is `symmetric`, from one side of M's diagonal."""
    starts, runs, offsets, lengths = left
    other_starts, other_runs, other_offsets, _ = right
    result, stride = np.zeros(starts.shape[1]), matrix.shape[1]
    rows = np.empty((len(result), 4))  # part of X M
    for b in range(len(other_starts)):
        other_start, rows[:] = other_starts[b], 0
        for a in range(b + 1 if symmetric else len(starts)):
            start, run = starts[a], runs[a]
            corner = offsets[a] * stride + other_offsets[b]
            share = 2.0 if symmetric and a < b else 1.0
            for i in range(len(result)):
                at = corner + start[i] * stride + other_start[i]
                for j in range(lengths[a]):
                    _add_run(rows, 4 * i, share * run[i, j], matrix, at + j * stride)
        other, flat = other_runs[b], rows.reshape(-1)
        for i in range(len(result)):
            result[i] += _dot(other, i, flat, 4 * i)
    return result


@njit(inline="always")
def _dot(run: Floats, i: int, vector: Floats, start: Any) -> float:
    at = np.uint64(start)  # unsigned, so that no index is checked for being negative
    first = run[i, 0] * vector[at] + run[i, 1] * vector[at + _ONE]
    return first + run[i, 2] * vector[at + _TWO] + run[i, 3] * vector[at + _THREE]
