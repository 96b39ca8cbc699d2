"""One pass over the terms, each refitted to what the others leave of the full model's score."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._compute.jit import inlined, kernel, spliced
from collaboost._compute.lanes import add_to, load, width_of
from collaboost._engine.coarse.rectangles import (
    MOST_LEAVES,
    fit_rectangles,
    join_the_rest,
    varies_both_ways,
)
from collaboost._engine.coarse.segments import fit_segments
from collaboost._engine.coarse.sums import TINY, gain_of, sum_by_leaf

BOTH = width_of(2)
# A cell that training filled and the sample did not is placed by its value in the full model,
# with this fraction of its weight.
UNSAMPLED_WEIGHT = 1e-6
# A rectangle that ends up among "any other" costs no cell, so trees are grown at a lower price.
RECTANGLE_SHARE = 0.4


class TermLayout(NamedTuple):
    """The fine cells of all terms, laid end to end. A term of one column has a width of 1."""

    starts: Integers
    shapes: Integers  # terms × 2
    categorical: Booleans  # terms × 2
    n_special: Integers  # by term, of its first column
    has_declared_cuts: Booleans  # Such a term joins a model only if there is room for all of them.
    signs: Integers
    least_leaves: Integers  # above 0 for a term that must stay
    full_values: Floats  # cells × outputs, in the full model
    shares: Floats  # by cell, of the training weight
    cut_costs: Floats  # by cell, the multiple of its price that a cut after it costs


class CoarseTables(NamedTuple):
    leaves: Integers  # by fine cell
    values: Floats  # fine cells × outputs
    n_leaves: Integers  # by term, and 0 for one that is left out
    gains: Floats  # by term, at its last visit
    intercept: Floats


class Prices(NamedTuple):
    """In units of gain."""

    cell: float
    pair: float  # for having a pair at all
    max_cells: int
    max_terms: int


@kernel
def sweep(
    codes: Integers,
    layout: TermLayout,
    visits: Integers,
    prices: Prices,
    tables: CoarseTables,
    derivatives: Floats,
    scores: Floats,
) -> None:
    """`derivatives` is outputs × rows × (negative gradient, hessian). They and `scores` follow."""
    n_outputs, n_used, n_terms = len(scores), 0, 0
    for count in tables.n_leaves:
        n_used, n_terms = n_used + count, n_terms + (count > 0)
    for term in visits:
        n_before = tables.n_leaves[term]
        room = prices.max_cells - n_used + n_before
        if n_before == 0 and (room < 2 or n_terms >= prices.max_terms):
            continue
        first, stop, cells = layout.starts[term], layout.starts[term + 1], codes[term]
        values, leaves = tables.values[first:stop], tables.leaves[first:stop]
        sums, means = _sums(
            cells,
            derivatives,
            values,
            layout.full_values[first:stop],
            layout.shares[first:stop],
        )
        n_leaves, gain = _choose_leaves(sums, layout, term, prices, room, n_before, leaves)
        n_used, n_terms = n_used + n_leaves - n_before, n_terms + (n_leaves > 0) - (n_before > 0)
        tables.n_leaves[term], tables.gains[term] = n_leaves, gain
        if n_before == n_leaves == 0:
            continue
        n_ordered = len(leaves) - 1 - layout.n_special[term]
        for cell in range(n_ordered, len(leaves) if layout.signs[term] else 0):
            if leaves[cell] <= leaves[n_ordered - 1]:  # Joining must not upset the order.
                sums[cell, 0, 0] = sums[cell, 0, 1] = 0.0
        by_leaf, change = sum_by_leaf(sums, leaves, max(n_leaves, 1)), np.empty(stop - first)
        for output in range(n_outputs):
            tables.intercept[output] += means[output]
            for cell in range(stop - first):
                own = by_leaf[leaves[cell], output]
                value = own[0] / (own[1] + TINY) if n_leaves else 0.0
                change[cell] = value + means[output] - values[cell, output]
                values[cell, output] = value
            own_derivatives, own_scores = derivatives[output], scores[output]
            for row in range(len(cells)):
                step = change[cells[row]]
                own_derivatives[row, 0] -= own_derivatives[row, 1] * step
                own_scores[row] += step


@inlined
def _sums(
    cells: Integers, derivatives: Floats, values: Floats, full_values: Floats, shares: Floats
) -> tuple[Floats, Floats]:
    """What is to be fitted in each cell with this term taken out, less its mean; and that mean."""
    n_cells, n_outputs = values.shape
    sums, means = np.empty((n_cells, n_outputs, 2)), np.empty(n_outputs)
    for output in range(n_outputs):
        histogram, own = np.zeros((n_cells, 2)), derivatives[output]
        for row in range(len(cells)):
            add_to(histogram, cells[row], load(own, row, BOTH))
        total = weight = full_total = 0.0
        for cell in range(n_cells):
            histogram[cell, 0] += histogram[cell, 1] * values[cell, output]
            total, weight = total + histogram[cell, 0], weight + histogram[cell, 1]
            full_total += histogram[cell, 1] * full_values[cell, output]
        means[output], full_mean = total / (weight + TINY), full_total / (weight + TINY)
        for cell in range(n_cells):
            own_weight = histogram[cell, 1]
            own_total = histogram[cell, 0] - own_weight * means[output]
            if own_weight == 0:
                own_weight = UNSAMPLED_WEIGHT * shares[cell] * weight
                own_total = own_weight * (full_values[cell, output] - full_mean)
            sums[cell, output, 0], sums[cell, output, 1] = own_total, own_weight
    return sums, means


@spliced
def _choose_leaves(
    sums: Floats,
    layout: TermLayout,
    term: int,
    prices: Prices,
    room: int,
    n_before: int,
    leaves: Integers,
) -> tuple[int, float]:
    """Write the term's new leaves, and return their number and their gain."""
    is_pair, least = layout.shapes[term, 1] > 1, min(layout.least_leaves[term], room)
    price, fixed = prices.cell, prices.pair if is_pair else 0.0
    n_leaves, gain = 0, 0.0
    if room >= 2 and (least > 0 or gain_of(sums) > 2 * price + fixed):
        new = np.empty(len(leaves), leaves.dtype)
        if is_pair:
            shape, categorical = layout.shapes[term], layout.categorical[term]
            lower = price * RECTANGLE_SHARE
            n_leaves = fit_rectangles(sums, shape, categorical, lower, least, room + 1, new)
            n_leaves = join_the_rest(sums, price, least, room, new, n_leaves)
        else:
            is_whole_or_out = layout.has_declared_cuts[term] and n_before == 0
            n_leaves = fit_segments(
                sums,
                layout.categorical[term, 0],
                layout.n_special[term],
                layout.signs[term],
                layout.cut_costs[layout.starts[term] :],
                price,
                len(leaves) if is_whole_or_out else room,
                new,
            )
        gain = gain_of(sum_by_leaf(sums, new, n_leaves))
        # A greedy search can do worse than the leaves that stand.
        may_stand = is_pair and 1 < n_before <= min(room, MOST_LEAVES)
        standing = gain_of(sum_by_leaf(sums, leaves, n_before)) if may_stand else -np.inf
        if standing - price * n_before >= gain - price * n_leaves:
            n_leaves, gain = n_before, standing
        else:
            for cell in range(len(leaves)):
                leaves[cell] = new[cell]
    is_flat = n_leaves < 2 or (
        is_pair and not varies_both_ways(sums, leaves, layout.shapes[term, 1])
    )
    if least == 0 and (is_flat or n_leaves > room or gain <= price * n_leaves + fixed):
        for cell in range(len(leaves)):
            leaves[cell] = 0
        return 0, gain
    return n_leaves, gain
