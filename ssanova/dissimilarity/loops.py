"""The inner loop of `ssanova.dissimilarity.solver`. Importing this module loads numba."""

from ssanova.arrays import Floats, Indices
from ssanova.jit import compiler


@compiler("fast")
def lagrangian(
    points: Floats,
    first: Indices,
    second: Indices,
    values: Floats,
    weights: Floats,
    prices: Floats,
    width: float,
    gradient: Floats,
    updated: Floats,
) -> float:
    """Return the absolute errors, rounded over a `width` about the last `prices`.

    Add their gradient to `gradient`, and put the new prices in `updated`.
    """
    total = 0.0
    for pair in range(len(first)):
        left, right = points[first[pair]], points[second[pair]]
        error = values[pair]
        for axis in range(len(left)):
            error -= (left[axis] - right[axis]) ** 2
        price = min(max(prices[pair] + error / width, -weights[pair]), weights[pair])
        total += price * error - width * (price - prices[pair]) ** 2 / 2
        updated[pair] = price
        pull, push = gradient[first[pair]], gradient[second[pair]]
        for axis in range(len(left)):
            pull[axis] -= 2 * price * (left[axis] - right[axis])
        for axis in range(len(left)):
            push[axis] += 2 * price * (left[axis] - right[axis])
    return total
