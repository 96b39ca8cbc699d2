"""The cells of a pair's term: rectangles, which are the leaves of a tree."""

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._compute.jit import inlined, subroutine
from collaboost._engine.coarse.sums import loss_of_joining, order_levels, sum_by_leaf

MOST_LEAVES = 512
# A split that gains little may open the way to better ones, so the tree is grown past the price.
GROWTH_SHARE = 0.25


@inlined
def _gain(running: Floats, top: int, bottom: int, left: int, right: int) -> float:
    """Of a rectangle, or −∞ if it is empty. `running` is cumulative along both axes."""
    gain = 0.0
    for k in range(running.shape[2]):
        total = (
            running[bottom, right, k, 0]
            - running[top, right, k, 0]
            - running[bottom, left, k, 0]
            + running[top, left, k, 0]
        )
        weight = (
            running[bottom, right, k, 1]
            - running[top, right, k, 1]
            - running[bottom, left, k, 1]
            + running[top, left, k, 1]
        )
        if weight <= 1e-13 * running[bottom, right, k, 1]:  # Rounding alone is left.
            return -np.inf
        gain += total * total / weight
    return gain


@subroutine
def _best_cut(
    running: Floats, top: int, bottom: int, left: int, right: int, axis: int
) -> tuple[float, int]:
    """Its gain over the uncut rectangle, which is 0 if there is no cut, and its place."""
    best, place = -np.inf, -1
    if axis == 0:
        for cut in range(top + 1, bottom):
            gain = _gain(running, top, cut, left, right) + _gain(running, cut, bottom, left, right)
            if gain > best:
                best, place = gain, cut
    else:
        for cut in range(left + 1, right):
            gain = _gain(running, top, bottom, left, cut) + _gain(running, top, bottom, cut, right)
            if gain > best:
                best, place = gain, cut
    return (best - _gain(running, top, bottom, left, right) if place >= 0 else 0.0), place


@subroutine
def _first_cut(running: Floats, height: int, width: int) -> tuple[int, int]:
    """The axis and the place. A pure interaction gains nothing from one cut, so it tries two."""
    best, found, zero = -np.inf, (0, -1), int(np.int64(0))  # A literal would be compiled for apart.
    for axis in range(2):
        for cut in range(1, width if axis else height):
            gain = 0.0
            for first, stop in (zero, cut), (cut, width if axis else height):
                top, bottom = (zero, height) if axis else (first, stop)
                left, right = (first, stop) if axis else (zero, width)
                gain += _gain(running, top, bottom, left, right)
                if gain > -np.inf:
                    gain += _best_cut(running, top, bottom, left, right, 1 - axis)[0]
            if gain > best:
                best, found = gain, (axis, cut)
    return found


@subroutine
def fit_rectangles(
    sums: Floats,
    shape: Integers,
    categorical: Booleans,
    price: float,
    least: int,
    room: int,
    leaves: Integers,
) -> int:
    """As `fit_segments`, but greedy. There are `least` leaves or more, if the rows allow."""
    height, width, one = shape[0], shape[1], int(np.int64(1))
    down = order_levels(sums, height, width, width, one) if categorical[0] else np.arange(height)
    across = order_levels(sums, width, one, height, width) if categorical[1] else np.arange(width)
    running = np.zeros((height + 1, width + 1, sums.shape[1], 2))
    for output in range(sums.shape[1]):
        for i in range(height):
            total = weight = 0.0
            for j in range(width):
                total += sums[down[i] * width + across[j], output, 0]
                weight += sums[down[i] * width + across[j], output, 1]
                running[i + 1, j + 1, output, 0] = running[i, j + 1, output, 0] + total
                running[i + 1, j + 1, output, 1] = running[i, j + 1, output, 1] + weight

    room = min(room, MOST_LEAVES, height * width)
    bounds = np.zeros((room, 4), np.int64)  # each leaf's top, bottom, left and right
    splits, gains = np.zeros((room, 2), np.int64), np.zeros(room)  # its best (axis, place)
    parents = np.zeros(room, np.int64)
    bounds[0, 1], bounds[0, 3] = height, width
    splits[0, 0], splits[0, 1] = _first_cut(running, height, width)
    n_grown = n_leaves = 1
    leaf, best, total = 0, -np.inf, -price
    while n_grown < room and splits[leaf, 1] >= 0:
        if n_grown >= max(least, 2) and gains[leaf] <= GROWTH_SHARE * price:
            break
        axis, place, new = splits[leaf, 0], splits[leaf, 1], n_grown
        total -= _gain(running, bounds[leaf, 0], bounds[leaf, 1], bounds[leaf, 2], bounds[leaf, 3])
        for side in range(4):
            bounds[new, side] = bounds[leaf, side]
        bounds[leaf, 2 * axis + 1] = bounds[new, 2 * axis] = place
        parents[new], n_grown, total = leaf, n_grown + 1, total - price
        for part in leaf, new:
            top, bottom, left, right = (
                bounds[part, 0],
                bounds[part, 1],
                bounds[part, 2],
                bounds[part, 3],
            )
            total += _gain(running, top, bottom, left, right)
            gains[part], splits[part, 1] = -np.inf, -1
            for along in range(2):
                gain, cut = _best_cut(running, top, bottom, left, right, along)
                if cut >= 0 and gain > gains[part]:
                    gains[part], splits[part, 0], splits[part, 1] = gain, along, cut
        if total > best or n_grown <= least:
            best, n_leaves = total, n_grown
        for part in range(n_grown):
            leaf = part if gains[part] > gains[leaf] else leaf

    for grown in range(n_grown):
        leaf = grown
        while leaf >= n_leaves:
            leaf = parents[leaf]
        for i in range(bounds[grown, 0], bounds[grown, 1]):
            for j in range(bounds[grown, 2], bounds[grown, 3]):
                leaves[down[i] * width + across[j]] = leaf
    return n_leaves


@subroutine
def join_the_rest(
    sums: Floats, price: float, least: int, room: int, leaves: Integers, n_leaves: int
) -> int:
    """Join leaves of like values into one, which is read as "any other", and return the new count.

    Only one leaf may be such a union, so that each cell of a term is one line of a table.
    """
    by_leaf, merged = sum_by_leaf(sums, leaves, n_leaves), np.zeros(n_leaves, np.bool_)
    rest, n_left = -1, n_leaves
    while n_left > max(least, 2):
        cheapest, kept, joined = np.inf, -1, -1
        for first in range(n_leaves) if rest < 0 else range(rest, rest + 1):
            for second in range(n_leaves):
                if second != first and not merged[second]:
                    loss = loss_of_joining(by_leaf[first], by_leaf[second])
                    if loss < cheapest:
                        cheapest, kept, joined = loss, first, second
        if cheapest > price and n_left <= room:
            break
        for output in range(by_leaf.shape[1]):
            by_leaf[kept, output, 0] += by_leaf[joined, output, 0]
            by_leaf[kept, output, 1] += by_leaf[joined, output, 1]
        rest, merged[joined], n_left = kept, True, n_left - 1
    numbers, count = np.empty(n_leaves, np.int64), 0
    for leaf in range(n_leaves):
        numbers[leaf] = count
        count += not merged[leaf]
    for cell in range(len(leaves)):
        leaves[cell] = numbers[rest if merged[leaves[cell]] else leaves[cell]]
    return n_left


@inlined
def varies_both_ways(sums: Floats, leaves: Integers, width: int) -> bool:
    """If not, the term of one column says the same more plainly."""
    down = across = False
    for cell in range(len(leaves)):
        if sums[cell, 0, 1] > 0:
            down |= leaves[cell] != leaves[cell % width]
            across |= leaves[cell] != leaves[cell - cell % width]
    return down and across
