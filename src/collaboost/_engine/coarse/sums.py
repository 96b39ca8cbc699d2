"""What the searches for a term's cells share.

`sums` is cells × outputs × 2: the weighted sum of what is to be fitted, and its weight. A set of
cells takes their weighted mean, and its gain is twice the fall in the loss that this gives.
"""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import inlined, subroutine

TINY = 1e-30


@inlined
def gain_between(running: Floats, first: int, stop: int) -> float:
    """Of a run of cells, from sums that are cumulative and start with zeros."""
    gain = 0.0
    for output in range(running.shape[1]):
        total = running[stop, output, 0] - running[first, output, 0]
        weight = running[stop, output, 1] - running[first, output, 1]
        gain += total * total / (weight + TINY)
    return gain


@subroutine
def sum_by_leaf(sums: Floats, leaves: Integers, n_leaves: int) -> Floats:
    by_leaf = np.zeros((n_leaves, sums.shape[1], 2))
    for cell in range(len(sums)):
        for output in range(sums.shape[1]):
            by_leaf[leaves[cell], output, 0] += sums[cell, output, 0]
            by_leaf[leaves[cell], output, 1] += sums[cell, output, 1]
    return by_leaf


@subroutine
def gain_of(sums: Floats) -> float:
    """Of giving each cell its own value."""
    gain = 0.0
    for cell in range(len(sums)):
        for output in range(sums.shape[1]):
            gain += sums[cell, output, 0] ** 2 / (sums[cell, output, 1] + TINY)
    return gain


@inlined
def loss_of_joining(first: Floats, second: Floats) -> float:
    """The gain that two cells give up by sharing a value."""
    loss = 0.0
    for output in range(len(first)):
        one, other = first[output, 1], second[output, 1]
        difference = first[output, 0] / (one + TINY) - second[output, 0] / (other + TINY)
        loss += difference**2 * one * other / (one + other + TINY)
    return loss


@subroutine
def order_levels(
    sums: Floats, n_levels: int, stride: int, n_others: int, other_stride: int
) -> Integers:
    """The levels along one axis, so that those with like effects are neighbours.

    With one value for each level this is the order of those, which holds the best grouping
    (Fisher 1958). With more, it is the order along their leading direction.
    """
    n_outputs = sums.shape[1]
    direction, places = np.zeros((n_others, n_outputs)), np.zeros(n_levels)
    strongest, most = 0, -1.0
    for level in range(n_levels):
        gain = 0.0
        for other in range(n_others):
            cell = level * stride + other * other_stride
            for output in range(n_outputs):
                gain += sums[cell, output, 0] ** 2 / (sums[cell, output, 1] + TINY)
        if gain > most:
            strongest, most = level, gain
    places[strongest] = 1.0
    for _ in range(2):  # Alternating least squares.
        for other in range(n_others):
            for output in range(n_outputs):
                total = weight = 0.0
                for level in range(n_levels):
                    cell = level * stride + other * other_stride
                    total += sums[cell, output, 0] * places[level]
                    weight += sums[cell, output, 1] * places[level] ** 2
                direction[other, output] = total / (weight + TINY)
        for level in range(n_levels):
            total = weight = 0.0
            for other in range(n_others):
                cell = level * stride + other * other_stride
                for output in range(n_outputs):
                    total += sums[cell, output, 0] * direction[other, output]
                    weight += sums[cell, output, 1] * direction[other, output] ** 2
            places[level] = total / (weight + TINY)
    return rising_order(places)


@inlined
def rising_order(keys: Floats) -> Integers:
    """A Shell sort, which compiles in a fraction of the time of Numba's `argsort`."""
    order, step = np.arange(len(keys)), len(keys)
    while step > 1:
        step = max(1, step * 4 // 9)
        for place in range(step, len(keys)):
            moved, at = order[place], place
            while at >= step and keys[order[at - step]] > keys[moved]:
                order[at] = order[at - step]
                at -= step
            order[at] = moved
    return order
