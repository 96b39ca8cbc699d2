"""Gentle Boost's weights (Algorithm 1), as a rows × members matrix.

Rows are grouped by class, so a chunk has one label and a cell needs one sum. A weight is 0
where a member lacks the row, and never falls below a floor where it holds it.
"""

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers, Records
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._boosting.histograms import ROWS_IN_CACHE, RowChunk, add_chunks, split_rows
from collaboost._compute.jit import aligned_copy, aligned_empty, kernel
from collaboost._compute.lanes import Width, load, mask_of, maximum, store, where, width_of
from collaboost._paper.stumps import LEFT, RIGHT, Stumps, side_of

# Well above the subnormal numbers, which are slow.
FLOORS = {np.dtype(np.float32): 1e-30, np.dtype(np.float64): 1e-290}


def first_weights(in_bag: Bitmasks, row_weights: Floats, totals: Floats) -> Floats:
    """Bit i of `in_bag[row]` says whether lane i holds the row. `totals` sets the precision."""
    weights = aligned_empty((len(in_bag), len(totals)), totals.dtype)
    _share_out(in_bag, row_weights, totals, FLOORS[totals.dtype], weights, width_of(len(totals)))
    return weights


class RowWeights:
    def __init__(self, matrix: BinnedMatrix, n_negative: int, weights: Floats) -> None:
        self.n_negative, self.weights, self.floor = n_negative, weights, FLOORS[weights.dtype]
        most_cells = int(matrix.n_cells.max())
        negative = split_rows(0, n_negative, matrix.n_rows, most_cells)
        positive = split_rows(n_negative, matrix.n_rows, matrix.n_rows, most_cells)
        self.tasks = [[chunk] for chunk in negative + positive]
        self.n_negative_chunks = len(negative)

    def __setstate__(self, state: dict[str, Floats]) -> None:
        vars(self).update(state, weights=aligned_copy(state["weights"]))

    def statistics(self, matrix: BinnedMatrix, chunk: RowChunk, step: Stumps | None) -> Floats:
        weights = self.weights[None, chunk.start : chunk.stop]
        if step is not None:
            label = -1.0 if chunk.start < self.n_negative else 1.0
            width = width_of(weights.shape[2])
            _reweight(matrix.codes, chunk.start, label, *step, self.floor, weights[0], width)
        return weights

    def new_histograms(self, n_cells: int) -> Floats:
        shape = len(self.tasks), 1, n_cells, self.weights.shape[1]
        return aligned_empty(shape, self.weights.dtype)

    def combine(self, by_chunk: Floats) -> Floats:
        if len(by_chunk) == 2 and by_chunk.dtype == np.float64:
            return by_chunk[:, 0]
        by_class = aligned_empty((2, *by_chunk.shape[2:]), np.float64)
        add_chunks(by_chunk[: self.n_negative_chunks], by_class[0])
        add_chunks(by_chunk[self.n_negative_chunks :], by_class[1])
        return by_class


@kernel
def _share_out(
    in_bag: Bitmasks,
    row_weights: Floats,
    totals: Floats,
    floor: float,
    weights: Floats,
    width: Width,
) -> None:
    scale = 1.0 / load(totals, 0, width)
    for row in range(len(in_bag)):
        share = maximum(scale * row_weights[row], floor)
        store(weights, row, where(mask_of(in_bag[row], width), share, 0.0))


@kernel
def _reweight(
    codes: Integers,
    first: int,
    label: float,
    records: Records,
    sides: Integers,
    floor: float,
    weights: Floats,
    width: Width,
) -> None:
    """Multiply by exp(−y f(x)) and normalise. A lane has one factor a side: no exp per row."""
    factors = np.empty((3, len(records)), weights.dtype)
    for lane in range(len(records)):
        stump = records[lane]
        for side in range(3):
            factors[side, lane] = np.exp(-label * stump["outputs"][side]) / stump["normaliser"]
        if stump["categorical"] or stump["meets_absent"]:  # No single comparison gives the side.
            cells, own_sides = codes[max(stump["column"], 0), first:], sides[lane]
            for row in range(len(weights)):
                weights[row, lane] *= factors[side_of(stump, own_sides, cells[row]), lane]
            factors[LEFT, lane] = factors[RIGHT, lane] = 1.0
    left, right = load(factors, LEFT, width), load(factors, RIGHT, width)
    goes_right = np.empty(ROWS_IN_CACHE, np.uint16)
    for start in range(0, len(weights), ROWS_IN_CACHE):
        rows = weights[start : start + ROWS_IN_CACHE]
        for row in range(len(rows)):
            goes_right[row] = 0
        for lane in range(len(records)):
            stump, bit = records[lane], np.uint16(1 << lane)
            cells = codes[max(stump["column"], 0), first + start :]
            low = codes.dtype.type(stump["threshold"])
            high = codes.dtype.type(stump["missing_cell"] - (stump["missing_side"] == LEFT))
            for row in range(len(rows)):
                goes_right[row] |= (
                    bit if (cells[row] > low) & (cells[row] <= high) else np.uint16(0)
                )
        for row in range(len(rows)):
            old = load(rows, row, width)
            new = maximum(old * where(mask_of(goes_right[row], width), right, left), floor)
            store(rows, row, where(old > 0.0, new, 0.0))
