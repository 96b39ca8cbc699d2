"""Sums of per-row statistics in each cell, for all members of a booster at once."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import Width, add_to, load, splat, store

# Rows whose statistics stay in the second-level cache while the columns visit them.
ROWS_IN_CACHE = 4096
FIRST_LEVEL_CACHE = 40 << 10  # bytes
MOST_ROW_CHUNKS = 16
# A thread takes back Python's lock between chunks, which can cost as much as a thousand rows.
SHORTEST_ROW_CHUNK = 12_000
# A float32 sum loses accuracy with its length, so no chunk is longer.
LONGEST_ROW_CHUNK = 1 << 16


class RowChunk(NamedTuple):
    """Rows that one thread sums. They depend on the data alone, and so does the order of sums."""

    start: int
    stop: int


def split_rows(start: int, stop: int, n_rows: int, most_cells: int) -> list[RowChunk]:
    """Chunks of a range of rows, each long enough to repay its own histogram."""
    length = max(
        min(n_rows // MOST_ROW_CHUNKS, LONGEST_ROW_CHUNK), SHORTEST_ROW_CHUNK, 16 * most_cells
    )
    count = max(1, round((stop - start) / length))
    edges = [start + (stop - start) * index // count for index in range(count + 1)]
    return list(map(RowChunk, edges, edges[1:]))


class FeatureChunk(NamedTuple):
    """Columns that are summed together, and where each one's cells begin in the histogram."""

    columns: Integers
    starts: Integers


def make_feature_chunk(columns: Integers, n_cells: Integers) -> FeatureChunk:
    starts = np.zeros(len(columns) + 1, np.int64)
    np.add.accumulate(n_cells[columns], out=starts[1:])
    return FeatureChunk(columns, starts)


@kernel
def accumulate(
    codes: Integers,
    columns: Integers,
    starts: Integers,
    first: int,
    stats: Floats,
    out: Floats,
    width: Width,
    resumes: bool,
) -> None:
    """Sum `stats` (planes × rows × lanes, from row `first` on) into planes × cells × lanes.

    If it `resumes`, it adds to what `out` holds.
    """
    n_rows = stats.shape[1]
    for plane in range(len(stats)):
        sums = out[plane]
        for cell in range(0 if resumes else len(sums)):
            store(sums, cell, splat(out.dtype.type(0), width))
        for start in range(0, n_rows, ROWS_IN_CACHE):
            rows = stats[plane, start : start + ROWS_IN_CACHE]
            k = 0
            while k < len(columns):
                # Rows that share a cell wait for each other, so columns take turns: as many as
                # fit the first-level cache.
                count = min(4, len(columns) - k)
                if count < 4 or (starts[k + 4] - starts[k]) * out.strides[1] > FIRST_LEVEL_CACHE:
                    count = min(2, count)
                at = first + start
                a, sums_a = codes[columns[k], at:], sums[starts[k] :]
                d, sums_d = codes[columns[k + count - 1], at:], sums[starts[k + count - 1] :]
                if count == 4:
                    b, sums_b = codes[columns[k + 1], at:], sums[starts[k + 1] :]
                    c, sums_c = codes[columns[k + 2], at:], sums[starts[k + 2] :]
                    for row in range(len(rows)):
                        vector = load(rows, row, width)
                        add_to(sums_a, a[row], vector)
                        add_to(sums_b, b[row], vector)
                        add_to(sums_c, c[row], vector)
                        add_to(sums_d, d[row], vector)
                elif count == 2:
                    for row in range(len(rows)):
                        vector = load(rows, row, width)
                        add_to(sums_a, a[row], vector)
                        add_to(sums_d, d[row], vector)
                else:
                    for row in range(len(rows)):
                        add_to(sums_a, a[row], load(rows, row, width))
                k += count


@kernel
def add_chunks(parts: Floats, out: Floats) -> None:
    """Sum over the first axis, in float64 and in order."""
    flat, sums, piece = parts.reshape(len(parts), out.size), out.reshape(out.size), np.empty(2048)
    for start in range(0, len(sums), len(piece)):
        own = sums[start : start + len(piece)]
        for i in range(len(own)):
            piece[i] = 0.0
        for chunk in range(len(flat)):
            part = flat[chunk, start:]
            for i in range(len(own)):
                piece[i] += part[i]
        for i in range(len(own)):
            own[i] = piece[i]
