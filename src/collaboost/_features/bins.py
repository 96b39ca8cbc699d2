"""From values to cell numbers, for training and for scoring alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import aligned_copy, avoids_compiler, kernel
from collaboost._compute.lanes import count_true, load, width_of
from collaboost._compute.threads import ThreadPool
from collaboost._features.feature import Feature, holds_special, unseen_special

# Cuts are searched in a tree whose node is compared with a value in one vector operation.
FAN_OUT = 16
NODE = width_of(FAN_OUT)
ROWS_IN_CACHE = 256
ROWS_PER_TASK = 1 << 15
# A value is far out when it lies this many times the training range beyond that range. New rows
# are meant to have later dates.
FAR_OUT, FAR_OUT_IN_TIME = 1.0, 3.0


class SpecialCell(NamedTuple):
    feature: int
    code: float
    cell: int
    # What each such value adds to the kernel's count of unusual ones, which knows only the range.
    correction: int


class Binner(NamedTuple):
    """Every feature's cuts as a search tree, in the arrays that the kernel reads."""

    nodes: Floats  # nodes × FAN_OUT, padded with infinity
    layout: Integers  # features × (missing cell, expects missing, depth, first node of each level…)
    usual: Floats  # features × (lowest, highest) value that deserves no warning
    special: list[SpecialCell]
    cuts: list[Floats]


def make_binner(features: Sequence[Feature], finer: Sequence[Feature] | None = None) -> Binner:
    """`finer` has the same features with more cuts, whose cells are then the ones to find."""
    finer = features if finer is None else finer
    cuts = np.concatenate([feature.cuts for feature in finer])
    facts = [
        (len(f.cuts), f.missing_cell, f.has_missing or not f.is_needed, f.kind != "categorical")
        for f in finer
    ]
    sizes, missing, expects_missing, is_searched = np.array(facts).T
    depths = is_searched * np.maximum(1, (np.frexp(sizes)[1] + 3) // 4)
    layout, pivots, n_nodes = [missing, expects_missing, depths], [np.empty(0)], 0
    for level in range(depths.max()):
        # A level holds every stride-th cut of each feature, and then at least one infinity.
        strides = FAN_OUT ** np.maximum(depths - 1 - level, 0)
        lengths = (depths > level) * (sizes // strides // FAN_OUT + 1) * FAN_OUT
        owner = np.repeat(np.arange(len(features)), lengths)
        firsts = np.cumsum(lengths) - lengths
        places = (np.arange(len(owner)) - firsts[owner] + 1) * strides[owner] - 1
        in_cuts = np.where(places < sizes[owner], (np.cumsum(sizes) - sizes)[owner] + places, -1)
        pivots.append(np.append(cuts, np.inf)[in_cuts])
        layout.append(n_nodes + firsts // FAN_OUT)
        n_nodes += len(owner) // FAN_OUT
    usual = np.array(list(map(usual_range, features)))
    special = [
        SpecialCell(index, code, cell, (code in unseen_special(f)) - (not low <= code <= high))
        for index, (f, (low, high)) in enumerate(zip(features, usual.tolist()))
        for cell, code in enumerate(f.special, len(finer[index].cuts) + 1)
    ]
    nodes = aligned_copy(np.concatenate(pivots))
    return Binner(nodes, np.column_stack(layout), usual, special, [f.cuts for f in finer])


def last_date(feature: Feature) -> float | None:
    """The last date in training, if the model follows the column through time."""
    is_followed = feature.kind == "date" and (feature.has_slope or len(feature.cuts) > 0)
    return feature.range[1] if is_followed and feature.range else None


def usual_range(feature: Feature) -> tuple[float, float]:
    (low, high), last = far_range(feature), last_date(feature)
    return low, high if last is None else last


def far_range(feature: Feature) -> tuple[float, float]:
    """A value outside it is far from those of training, or has a sign that none of them had."""
    if not feature.is_needed:
        return -np.inf, np.inf
    if feature.kind == "categorical":
        return 0.0, len(feature.levels) - 1.0
    if feature.has_only_codes:
        return np.inf, -np.inf
    if feature.range is None or feature.range[0] == feature.range[1]:
        return -np.inf, np.inf
    low, high = feature.range
    if feature.kind == "date":
        return low - FAR_OUT_IN_TIME * (high - low), high + FAR_OUT_IN_TIME * (high - low)
    lowest, highest = low - FAR_OUT * (high - low), high + FAR_OUT * (high - low)
    return max(lowest, 0.0) if low >= 0 else lowest, min(highest, 0.0) if high <= 0 else highest


@kernel
def find_cells(
    values: Floats, nodes: Floats, layout: Integers, usual: Floats, cells: Integers
) -> int:
    """Fill `cells` (features × rows), and count the values that deserve a warning."""
    n_unusual = 0
    for start in range(0, len(values), ROWS_IN_CACHE):
        stop = min(start + ROWS_IN_CACHE, len(values))
        for feature in range(len(layout)):
            missing, expects_missing, depth = (
                layout[feature, 0],
                layout[feature, 1],
                layout[feature, 2],
            )
            low, high = usual[feature, 0], usual[feature, 1]
            for row in range(np.uint64(start), np.uint64(stop)):
                value = np.float64(values[row, feature])
                cell = np.int64(value) if depth == 0 and value == value else np.int64(0)
                for level in range(depth):
                    pivots = load(nodes, layout[feature, 3 + level] + cell, NODE)
                    cell = cell * FAN_OUT + int(count_true(pivots < value))
                is_missing_value = value != value
                cells[feature, row] = missing if is_missing_value else cell
                n_unusual += (
                    (value < low) | (value > high) | (is_missing_value & (expects_missing == 0))
                )
    return n_unusual


def search_cells(values: Floats, binner: Binner, cells: Integers) -> int:
    """As `find_cells`, for when the compiler is not worth loading."""
    values, is_missing = values.astype(np.float64), np.isnan(values)
    for own, column, cuts, depth in zip(cells, values.T, binner.cuts, binner.layout[:, 2]):
        own[:] = np.searchsorted(cuts, column) if depth else np.nan_to_num(column)
    cells[...] = np.where(is_missing, binner.layout[:, 0], cells.T).T
    is_far = (values < binner.usual[:, 0]) | (values > binner.usual[:, 1])
    return int((is_far | (is_missing & (binner.layout[:, 1] == 0))).sum())


def row_chunks(n_rows: int, n_columns: int) -> list[slice]:
    size = max(1, ROWS_PER_TASK * 32 // max(32, n_columns))
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def cells_of(values: Floats, binner: Binner) -> tuple[Integers, int]:
    cells = np.empty(values.shape[::-1], np.uint32)
    if avoids_compiler(values.size // 10 + 20 * values.shape[1]):
        n_unusual = search_cells(values, binner, cells)
    else:
        n_unusual = find_cells(values, binner.nodes, binner.layout, binner.usual, cells)
    for feature, code, cell, correction in binner.special:
        rows = np.flatnonzero(holds_special(values[:, feature], code))
        cells[feature, rows] = cell
        n_unusual += correction * len(rows)
    return cells, n_unusual


def bin_rows(
    values: Floats, features: Sequence[Feature], dtype: type, threads: ThreadPool
) -> Integers:
    """The features × rows matrix of cell numbers that the engine trains on.

    It has no cell for unseen levels, so those of a validation set count as missing.
    """
    binner = make_binner(features)
    missing = binner.layout[:, :1].astype(np.uint32)
    codes: Integers = np.empty(values.shape[::-1], dtype)

    def fill(rows: slice) -> None:
        cells, n_unusual = cells_of(values[rows], binner)
        codes[:, rows] = np.minimum(cells, missing) if n_unusual else cells

    threads.map(fill, row_chunks(*values.shape), values.size)
    return codes
