"""The Gram matrix of some rows, from each one's cell in each table.

A table has far fewer cells than there are rows. So the other tables' functions are first summed by
its cells, and only those sums are multiplied by its own functions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import aligned_empty, aligned_zeros, kernel
from collaboost._compute.lanes import add_to, load, width_of
from collaboost._compute.threads import ThreadPool

PANEL = 32  # the functions that are summed together, as the lanes of one vector
LANES = width_of(PANEL)
ROWS_IN_A_SUM = 128  # Any more would lose digits in a float32.
# With fewer rows, or fewer functions in the mean table, a plain product is about as quick.
FEW_ROWS, FEW_FUNCTIONS = 2000, 3
CHUNK_ROWS = 2048


class _Table(NamedTuple):
    sums: Integers  # by row, the sum that it goes into
    basis: Floats  # sums × functions
    first: int  # the place of its first function
    stop: int


def cross_products(
    cells: Integers, bases: Sequence[Floats], weights: Floats, threads: ThreadPool
) -> Floats:
    """`cells` are tables × rows, and each basis is cells × functions, in float32."""
    sizes = np.array([basis.shape[1] for basis in bases])
    if len(weights) < FEW_ROWS or sizes.mean() < FEW_FUNCTIONS:
        return _plain(cells, bases, np.sqrt(weights).astype(np.float32))
    # A panel is summed by the cells of each later table, so the widest come last.
    order, tables, size = np.argsort(sizes, kind="stable").tolist(), list[_Table](), 0
    for index in order:
        sums = np.empty_like(cells[index])
        basis = bases[index][_number_sums(cells[index], len(bases[index]), sums)]
        tables.append(_Table(sums, basis, size, size := size + basis.shape[1]))
    singles, lower = weights.astype(np.float32), np.zeros((size, size + PANEL), np.float32)

    def sum_panel(first: int) -> None:
        panel = aligned_zeros((len(weights), PANEL), np.float32)
        by_cell = aligned_empty((max(len(table.basis) for table in tables), PANEL), np.float32)
        later = [table for table in tables if table.stop > first]
        for table in (table for table in later if table.first < first + PANEL):
            _fill(table.sums, table.basis, singles, table.first - first, panel)
        for table in later:
            _sum(table.sums, panel, own := by_cell[: len(table.basis)])
            np.matmul(
                table.basis.T, own, out=lower[table.first : table.stop, first : first + PANEL]
            )

    threads.map(sum_panel, range(0, size, PANEL), len(weights) * size)
    firsts = np.cumsum(sizes) - sizes
    places = np.concatenate([firsts[index] + np.arange(sizes[index]) for index in order])
    _place(lower, places, whole := np.empty((size, size)))
    return whole


def _plain(cells: Integers, bases: Sequence[Floats], roots: Floats) -> Floats:
    size = sum(basis.shape[1] for basis in bases)
    found = np.zeros((size, size))
    for first in range(0, len(roots), CHUNK_ROWS):
        rows = slice(first, first + CHUNK_ROWS)
        design = np.hstack([basis.take(own[rows], axis=0) for basis, own in zip(bases, cells)])
        design *= roots[rows, None]
        found += design.T @ design
    return found


@kernel
def _number_sums(cells: Integers, n_cells: int, sums: Integers) -> Integers:
    """Each sum's cell. An empty cell has none, and a crowded one has several."""
    state, sources, n_sums = np.zeros((n_cells, 2), np.int64), np.empty(len(cells), np.int64), 0
    for row in range(len(cells)):
        cell = cells[row]
        if state[cell, 0] % ROWS_IN_A_SUM == 0:
            state[cell, 1], sources[n_sums] = n_sums, cell
            n_sums += 1
        state[cell, 0] += 1
        sums[row] = state[cell, 1]
    return sources[:n_sums]


@kernel
def _fill(sums: Integers, basis: Floats, weights: Floats, shift: int, panel: Floats) -> None:
    """With those of a table's functions that fall in the panel."""
    first, stop = max(0, -shift), min(basis.shape[1], PANEL - shift)
    for row in range(len(sums)):
        source, target = basis[sums[row], first:stop], panel[row, first + shift :]
        for place in range(stop - first):
            target[place] = weights[row] * source[place]


@kernel
def _sum(sums: Integers, panel: Floats, by_cell: Floats) -> None:
    for index in range(len(by_cell)):
        for lane in range(PANEL):
            by_cell[index, lane] = 0
    for row in range(len(sums)):
        add_to(by_cell, sums[row], load(panel, row, LANES))


@kernel
def _place(lower: Floats, places: Integers, whole: Floats) -> None:
    """From a lower triangle, a few lines at a time so that they stay in the cache."""
    for first in range(0, len(whole), 16):
        stop = min(first + 16, len(whole))
        for column in range(stop):
            for row in range(max(first, column), stop):
                whole[places[row], places[column]] = lower[row, column]
                whole[places[column], places[row]] = lower[row, column]
