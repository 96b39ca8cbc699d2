"""The best cells for a term of one column: intervals, or groups of levels."""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import inlined, subroutine
from collaboost._engine.coarse.sums import (
    TINY,
    gain_between,
    loss_of_joining,
    order_levels,
    sum_by_leaf,
)

# The search is quadratic, so beyond this many cells, neighbours are joined first. Levels are in the
# order of their effects, so joining those loses little.
MOST_LEVEL_RUNS, MOST_INTERVAL_RUNS = 256, 1024


@subroutine
def fit_segments(
    sums: Floats,
    categorical: bool,
    n_special: int,
    sign: int,
    cut_costs: Floats,
    price: float,
    room: int,
    leaves: Integers,
) -> int:
    """Write each cell's leaf, and return their number, which is at most `room`.

    The leaves have the greatest gain less `price` for each. The last cell is for missing values,
    and those for special values are before it.
    """
    n_ordered = len(sums) if categorical else len(sums) - 1 - n_special
    one = int(np.int64(1))  # A literal would be compiled for apart.
    order = order_levels(sums, n_ordered, one, one, one) if categorical else np.arange(n_ordered)
    running, ends = np.zeros((n_ordered + 1, sums.shape[1], 2)), np.zeros(n_ordered + 1, np.int64)
    least = -(-n_ordered // (MOST_LEVEL_RUNS if categorical else MOST_INTERVAL_RUNS))
    n_runs = _gather_runs(sums, order, least, sign, running, ends)
    starts = np.zeros(n_runs + 1, np.int64)
    while True:
        n_leaves = _partition(running, ends[: n_runs + 1], cut_costs, price, starts)
        leaf, stop = n_leaves, n_runs
        while stop > 0:
            leaf -= 1
            for place in range(ends[starts[stop]], ends[stop]):
                leaves[order[place]] = leaf
            stop = starts[stop]
        if not categorical:
            # Special values share a leaf only where they could not all have one.
            special_price = price if n_special >= room else 0.0
            n_leaves = _place_apart(sums, n_ordered, special_price, price, leaves, n_leaves)
        if n_leaves <= room:
            return n_leaves
        price = 1.2 * price + TINY * 1e18


@inlined
def _gather_runs(
    sums: Floats, order: Integers, least: int, sign: int, running: Floats, ends: Integers
) -> int:
    """Join the cells that no cut may part, and return the number of runs that are left.

    A run has `least` cells or more. An empty cell joins its neighbour. Under a `sign`, so does one
    whose mean goes the wrong way: that is isotonic regression, and any cuts between its runs leave
    the means in order.
    """
    n_runs = 0
    for place in range(len(order)):
        own = sums[order[place]]
        is_empty = own[0, 1] == 0 or running[n_runs, 0, 1] == 0
        if n_runs == 0 or not (is_empty or ends[n_runs] - ends[n_runs - 1] < least):
            n_runs += 1
            for output in range(len(own)):
                running[n_runs, output, 0] = running[n_runs - 1, output, 0]
                running[n_runs, output, 1] = running[n_runs - 1, output, 1]
        for output in range(len(own)):
            running[n_runs, output, 0] += own[output, 0]
            running[n_runs, output, 1] += own[output, 1]
        ends[n_runs] = place + 1
        while (
            sign != 0
            and n_runs > 1
            and sign * (_mean(running, n_runs) - _mean(running, n_runs - 1)) <= 0
        ):
            n_runs -= 1
            ends[n_runs] = place + 1
            running[n_runs, 0, 0], running[n_runs, 0, 1] = (
                running[n_runs + 1, 0, 0],
                running[n_runs + 1, 0, 1],
            )
    return n_runs


@inlined
def _mean(running: Floats, run: int) -> float:
    weight = running[run, 0, 1] - running[run - 1, 0, 1]
    return float((running[run, 0, 0] - running[run - 1, 0, 0]) / (weight + TINY))


@inlined
def _partition(
    running: Floats, ends: Integers, cut_costs: Floats, price: float, starts: Integers
) -> int:
    """Optimal partitioning, with the pruning of Killick, Fearnhead and Eckley (2012).

    `starts[stop]` becomes the first run of the best last segment that ends before `stop`.
    """
    n_runs = len(ends) - 1
    best, values = np.zeros(n_runs + 1), np.empty(n_runs + 1)
    candidates, n_candidates = np.zeros(n_runs + 1, np.int64), 1
    for stop in range(1, n_runs + 1):
        top = -np.inf
        for k in range(n_candidates):
            values[k] = best[candidates[k]] + gain_between(running, candidates[k], stop)
            if values[k] > top:
                top, starts[stop] = values[k], candidates[k]
        best[stop], n_kept = top - price * cut_costs[ends[stop] - 1], 0
        for k in range(n_candidates):
            candidates[n_kept] = candidates[k]
            n_kept += values[k] >= best[stop]
        candidates[n_kept], n_candidates = stop, n_kept + 1
    n_segments, stop = 0, n_runs
    while stop > 0:
        n_segments, stop = n_segments + 1, starts[stop]
    return n_segments


@inlined
def _place_apart(
    sums: Floats,
    n_ordered: int,
    special_price: float,
    missing_price: float,
    leaves: Integers,
    n_intervals: int,
) -> int:
    """Each later cell gets a leaf if that is worth its price, or joins the likest interval."""
    by_leaf, n_leaves = sum_by_leaf(sums[:n_ordered], leaves, n_intervals), n_intervals
    for cell in range(n_ordered, len(sums)):
        least, leaves[cell] = missing_price if cell == len(sums) - 1 else special_price, n_leaves
        for leaf in range(n_intervals):
            loss = loss_of_joining(sums[cell], by_leaf[leaf])
            if loss <= least:
                least, leaves[cell] = loss, leaf
        n_leaves += int(leaves[cell] == n_leaves)
    return n_leaves
