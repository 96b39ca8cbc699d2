"""Monotone curves. It is each member's sum of steps that is constrained, and not each step, so a
later step can undo one that went too far."""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import inlined, kernel
from collaboost._losses.derivatives import N_MEMBERS

# Keeps a cell with no rows where it is, unless its neighbours push it.
LEAST_WEIGHT = 1e-6


@inlined
def _isotonic(
    values: Floats, weights: Floats, means: Floats, totals: Floats, ends: Integers
) -> None:
    """Replace `values` with the nearest that rise, by pooling adjacent violators."""
    top = -1
    for cell in range(len(values)):
        top += 1
        means[top], totals[top] = values[cell], weights[cell]
        while top > 0 and means[top - 1] > means[top]:
            top -= 1
            totals[top] += totals[top + 1]
            means[top] += (means[top + 1] - means[top]) * totals[top + 1] / totals[top]
        ends[top] = cell
    run = 0
    for cell in range(len(values)):
        run += cell > ends[run]
        values[cell] = means[run]


@kernel
def constrain(
    sums: Floats, histogram: Floats, steps: Floats, sign: int, of_gradients: bool
) -> None:
    """All three arrays are one curve's intervals, by members.

    With `of_gradients`, the histogram keeps only the gradient that a monotone curve could follow.
    Without, the steps are changed so that the curve is monotone after them.
    """
    values, weights = np.empty(len(sums)), np.empty(len(sums))
    means, totals, ends = np.empty(len(sums)), np.empty(len(sums)), np.empty(len(sums), np.int64)
    for member in range(N_MEMBERS):
        for cell in range(len(sums)):
            weights[cell] = histogram[cell, N_MEMBERS + member] + LEAST_WEIGHT
            step = histogram[cell, member] / weights[cell] if of_gradients else steps[cell, member]
            values[cell] = sign * (np.float64(sums[cell, member]) + step)
        _isotonic(values, weights, means, totals, ends)
        for cell in range(len(sums)):
            step = sign * values[cell] - sums[cell, member]
            if of_gradients:
                histogram[cell, member] = step * weights[cell]
            else:
                steps[cell, member] = step
