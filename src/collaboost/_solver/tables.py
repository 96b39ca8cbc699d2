"""The tables that rows are summed into: one over no column, over one, or over a pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import add_to, load, width_of

FOUR = width_of(4)


@dataclass(frozen=True, eq=False, kw_only=True)
class Column:
    """A column's cells, which are its bins or groups of them.

    The ordinary cells come first, then one for each special value, and last the missing one.
    """

    index: int
    places: Integers  # the cell of each bin
    n_values: int  # the number of ordinary cells
    weights: Floats  # by cell
    observations: Floats  # by cell
    is_ordered: bool
    means: Floats | None = None  # by ordinary cell, of a column of numbers
    knots: Floats | None = None  # a round number near each mean, if the column may slope
    knot_digits: Floats | None = None
    cuts: Floats | None = None  # after each ordinary cell but the last
    cut_digits: Floats | None = None
    period: float | None = None  # of a calendar feature, in the units of its means
    sign: int = 0  # of a monotone constraint
    has_named_cuts: bool = False
    n_named_groups: int = 0  # the first cells, which hold the caller's groups and join no others
    missing_host: int | None = None  # a cell whose value missing values must share
    is_stratum: bool = False  # whose levels are all fitted, as each site's intercept is
    is_required: bool = False  # by the caller: it stays, and its plainest effect is not shrunk

    @property
    def n_cells(self) -> int:
        return len(self.weights)

    @property
    def keeps_cells(self) -> bool:
        """Whether its curve has a value for each, whatever that costs."""
        return self.has_named_cuts or self.is_stratum or (self.is_required and self.cuts is None)


# The table of no column has one cell, for the intercept. A pair's cells are laid out by rows.
Table: TypeAlias = tuple[Column, ...]


def shape_of(table: Table) -> tuple[int, ...]:
    return tuple(column.n_cells for column in table)


class Layout:
    """Tables end to end, in the arrays that the kernels read."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = tables
        self.starts = np.cumsum([0, *(prod(shape_of(table)) for table in tables)])
        # For each table and axis: the column, and where its steps begin.
        self.axes = np.full((len(tables), 2, 2), -1, np.int64)
        steps: list[Integers] = [np.zeros(1, np.int64)]
        n_steps = 1
        for axes, table in zip(self.axes, tables):
            for axis, column, stride in zip(axes, table, (*shape_of(table)[1:], 1)):
                axis[:] = column.index, n_steps
                steps.append(column.places.astype(np.int64) * stride)
                n_steps += len(column.places)
        self.steps = np.concatenate(steps).astype(np.uint32)

    def __getstate__(self) -> dict[str, object]:
        """A cluster's workers need only the arrays."""
        return {name: each for name, each in vars(self).items() if name != "tables"}

    @cached_property
    def slices(self) -> list[slice]:
        return list(map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist()))

    @property
    def n_cells(self) -> int:
        return int(self.starts[-1])

    def split(self, by_cell: Floats) -> list[Floats]:
        return [by_cell[own] for own in self.slices]

    def cells(self, codes: Integers, first: int, stop: int) -> Integers:
        """Tables × rows: some rows' cells among all, from the columns × rows bin numbers."""
        cells = np.empty((len(self.axes), stop - first), np.uint32)
        _find_cells(codes, first, self.axes, self.steps, self.starts, cells)
        return cells


@kernel
def _find_cells(
    codes: Integers, first: int, axes: Integers, steps: Integers, starts: Integers, cells: Integers
) -> None:
    for table in range(len(axes)):
        own, start = cells[table], np.uint32(starts[table])
        down, down_step = codes[max(axes[table, 0, 0], 0), first:], steps[axes[table, 0, 1] :]
        across, across_step = codes[max(axes[table, 1, 0], 0), first:], steps[axes[table, 1, 1] :]
        if axes[table, 1, 0] >= 0:
            for row in range(len(own)):
                own[row] = start + down_step[down[row]] + across_step[across[row]]
        elif axes[table, 0, 0] >= 0:
            for row in range(len(own)):
                own[row] = start + down_step[down[row]]
        else:
            for row in range(len(own)):
                own[row] = start


@kernel
def look_up(cells: Integers, values: Floats, sums: Floats) -> None:
    """Add to each row of `sums` the rows of `values` for its cells."""
    width, flat_values, flat_sums = values.shape[1], values.ravel(), sums.ravel()
    for table in range(len(cells)):
        own = cells[table]
        if width == 1:
            for row in range(len(own)):
                flat_sums[row] += flat_values[own[row]]
        else:
            for row in range(len(own)):
                source, target = values[own[row]], sums[row]
                for place in range(width):
                    target[place] += source[place]


@kernel
def add_to_cells(cells: Integers, by_row: Floats, sums: Floats) -> None:
    """Add each row of `by_row` to the rows of `sums` for its cells."""
    width, flat_rows, flat_sums = by_row.shape[1], by_row.ravel(), sums.ravel()
    # Rows that share a cell wait for each other, so four tables take turns.
    n_in_turns = len(cells) // 4 * 4 if width == 1 else 0
    for table in range(0, n_in_turns, 4):
        a, b, c, d = cells[table], cells[table + 1], cells[table + 2], cells[table + 3]
        for row in range(len(a)):
            value = flat_rows[row]
            flat_sums[a[row]] += value
            flat_sums[b[row]] += value
            flat_sums[c[row]] += value
            flat_sums[d[row]] += value
    for table in range(n_in_turns, len(cells)):
        own = cells[table]
        if width == 1:
            for row in range(len(own)):
                flat_sums[own[row]] += flat_rows[row]
        elif width == len(FOUR):
            for row in range(len(own)):
                add_to(sums, own[row], load(by_row, row, FOUR))
        else:
            for row in range(len(own)):
                source, target = by_row[row], sums[own[row]]
                for place in range(width):
                    target[place] += source[place]
