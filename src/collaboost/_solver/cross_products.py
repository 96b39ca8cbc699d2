"""The Gram matrix of some rows, from each one's cell in each table.

A table has far fewer cells than there are rows. So the other tables' functions are first summed by
its cells, and only those sums are multiplied by its own functions.
"""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import aligned_empty, inlined, kernel, spliced
from collaboost._compute.lanes import add_to, load, mask_of, splat, store, where, width_of
from collaboost._compute.threads import ThreadPool

PANEL = 32  # the functions that are summed together, as the lanes of one vector
LANES = width_of(PANEL)
LONGEST_SUM = 128  # Any more terms would lose digits in a float32.
# With fewer rows, or fewer functions in the mean table, a plain product is about as quick.
FEW_ROWS, FEW_FUNCTIONS = 2000, 3
CHUNK_ROWS = 2048
# What the kernels know of each table. Its functions and its values are among those of all tables.
NUMBER, N_CELLS, N_FUNCTIONS, FIRST_FUNCTION, FIRST_VALUE, N_SUMS = range(6)


def cross_products(
    cells: Integers, bases: Sequence[Floats], weights: Floats, threads: ThreadPool
) -> Floats:
    """`cells` are tables × rows, and each basis is cells × functions."""
    n_cells, sizes = np.transpose([basis.shape for basis in bases])
    if len(weights) < FEW_ROWS or sizes.mean() < FEW_FUNCTIONS:
        return _plain(cells, bases, np.sqrt(weights).astype(np.float32))
    # A panel is summed by the cells of each later table, so the widest come last.
    order, size = np.argsort(sizes, kind="stable"), int(sizes.sum())
    shapes = order, n_cells[order], sizes[order]
    firsts = _firsts(sizes[order]), PANEL + _firsts(n_cells * sizes)[order]
    tables = np.column_stack([*shapes, *firsts, np.zeros_like(order)])
    places = np.arange(size) + (_firsts(sizes)[order] - firsts[0]).repeat(sizes[order])
    margin = np.zeros(PANEL)  # The kernels read past a cell's values, and ignore the excess.
    values = np.concatenate([margin, *bases, margin], axis=None, dtype=np.float32)
    sums, sources = np.empty_like(cells), np.empty_like(cells)
    _number_sums(cells, tables, sums, sources)
    n_sums = int(tables[:, N_SUMS].max())
    singles, whole = weights.astype(np.float32), np.empty((size, size), np.float32)

    def sum_panel(first: int) -> None:
        lengths = len(weights), n_sums, size
        by_row, by_sum, by_function = (aligned_empty((n, PANEL), np.float32) for n in lengths)
        _sum_panel(first, tables, sums, sources, values, singles, by_row, by_sum, by_function)
        _place(first, by_function, places, whole)

    threads.map(sum_panel, range(0, size, PANEL), len(weights) * size)
    return whole


def _firsts(sizes: Integers) -> Integers:
    return np.cumsum(sizes) - sizes


def _plain(cells: Integers, bases: Sequence[Floats], roots: Floats) -> Floats:
    size = sum(basis.shape[1] for basis in bases)
    found = np.zeros((size, size))
    for first in range(0, len(roots), CHUNK_ROWS):
        rows = slice(first, first + CHUNK_ROWS)
        parts = [basis.take(own[rows], axis=0) for basis, own in zip(bases, cells)]
        design = np.hstack(parts, dtype=np.float32)
        design *= roots[rows, None]
        found += design.T @ design
    return found


@kernel
def _number_sums(cells: Integers, tables: Integers, sums: Integers, sources: Integers) -> None:
    """By table: the sum that each row goes into, and where the values of each sum's cell start.

    An empty cell has no sum, and a crowded one has several.
    """
    for index in range(len(tables)):
        table, n_sums = tables[index], 0
        state = np.zeros((table[N_CELLS], 2), np.int64)
        for row in range(cells.shape[1]):
            cell = cells[table[NUMBER], row]
            if state[cell, 0] % LONGEST_SUM == 0:
                state[cell, 1] = n_sums
                sources[index, n_sums] = table[FIRST_VALUE] + cell * table[N_FUNCTIONS]
                n_sums += 1
            state[cell, 0] += 1
            sums[index, row] = state[cell, 1]
        table[N_SUMS] = n_sums


@kernel
def _sum_panel(
    first: int,
    tables: Integers,
    sums: Integers,
    sources: Integers,
    values: Floats,
    weights: Floats,
    by_row: Floats,
    by_sum: Floats,
    by_function: Floats,
) -> None:
    """The products of the panel that starts at function `first` with it and all later ones."""
    _clear(by_row)
    _clear(by_function)
    n_earlier = 0
    for index in range(len(tables)):
        low = tables[index, FIRST_FUNCTION] - first
        high = low + tables[index, N_FUNCTIONS]
        n_earlier += high <= 0
        if high > 0 and low < PANEL:
            is_own = mask_of((1 << min(high, PANEL)) - (1 << max(low, 0)), LANES)
            for row in range(len(weights)):
                own = load(values[sources[index, sums[index, row]] - low :], 0, LANES)
                store(by_row, row, where(is_own, own * weights[row], load(by_row, row, LANES)))
    for index in range(n_earlier, len(tables)):
        _clear(by_sum[: tables[index, N_SUMS]])
        for row in range(len(weights)):
            add_to(by_sum, sums[index, row], load(by_row, row, LANES))
        _multiply(tables[index], sources[index], values, by_sum, by_function)


@inlined
def _clear(vectors: Floats) -> None:
    for place in range(len(vectors)):
        store(vectors, place, splat(np.float32(0), LANES))


@spliced
def _multiply(
    table: Integers, sources: Integers, values: Floats, by_sum: Floats, by_function: Floats
) -> None:
    """Four functions at a time, so that each vector of sums is loaded less often."""
    for start in range(0, table[N_SUMS], LONGEST_SUM):
        for function in range(0, table[N_FUNCTIONS], 4):
            a = b = c = d = splat(np.float32(0), LANES)
            for place in range(start, min(start + LONGEST_SUM, table[N_SUMS])):
                summed, at = (
                    load(by_sum, np.uint64(place), LANES),
                    sources[np.uint64(place)] + function,
                )
                a += summed * values[np.uint64(at)]
                b += summed * values[np.uint64(at + 1)]
                c += summed * values[np.uint64(at + 2)]
                d += summed * values[np.uint64(at + 3)]
            for step, products in enumerate((a, b, c, d)):
                if function + step < table[N_FUNCTIONS]:
                    add_to(by_function, table[FIRST_FUNCTION] + function + step, products)


@kernel
def _place(first: int, by_function: Floats, places: Integers, whole: Floats) -> None:
    """On both sides of the diagonal, with the functions in their own order."""
    for row in range(first, len(whole)):
        for lane in range(min(PANEL, row + 1 - first)):
            whole[places[row], places[first + lane]] = by_function[row, lane]
            whole[places[first + lane], places[row]] = by_function[row, lane]
