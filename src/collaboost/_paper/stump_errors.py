"""The error of every candidate stump, and the choice among them (Algorithm 2).

A histogram is classes × cells × lanes of weight, and each lane's weights sum to 1. With labels
of ±1, a leaf that holds weights N and P has the value (P − N) / (P + N), and takes
(P − N)² / (P + N) off the error.

`errors` is cells × 2 × lanes, in the order in which ties are broken. A numeric column's cell
holds the threshold there with missing values left, then right; its missing cell holds
"missing or not". A categorical column's n-th cell holds the cut after its n-th level in order.
Bit i of `allowed[cell]` says whether lane i may cut after that cell.
"""

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers, Records
from collaboost._compute.jit import inlined, kernel
from collaboost._compute.lanes import (
    Lanes,
    Width,
    count_true,
    load,
    mask_of,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from collaboost._paper.stumps import ABSENT, LEFT, RIGHT, TOL, side_of

LEVEL_BITS = 24


@inlined
def _error(left_n: Lanes, left_p: Lanes, right_n: Lanes, right_p: Lanes) -> Lanes:
    """Both leaves go over one denominator, since division is the slowest step of the search."""
    left, right = left_n + left_p, right_n + right_p
    left_lead, right_lead = (
        where(left > TOL, left_p - left_n, 0.0),
        where(right > TOL, right_p - right_n, 0.0),
    )
    left, right = maximum(left, TOL), maximum(right, TOL)
    return 1.0 - (left_lead * left_lead * right + right_lead * right_lead * left) / (left * right)


@inlined
def _leaf_value(negative: float, positive: float) -> float:
    return (positive - negative) / (positive + negative) if positive + negative > TOL else 0.0


@kernel
def numeric_errors(
    histogram: Floats,
    starts: Integers,
    categorical: Booleans,
    allowed: Integers,
    errors: Floats,
    least: Floats,
    width: Width,
) -> None:
    negatives, positives = histogram[0], histogram[1]
    zero, never = splat(0.0, width), splat(np.inf, width)
    for column in range(len(categorical)):
        if categorical[column]:
            continue
        first, missing = starts[column], starts[column + 1] - 1
        # Each side is summed directly: the total minus the other side loses light leaves.
        right_n = right_p = zero
        for cell in range(missing - 1, first - 1, -1):
            store(errors, 2 * cell, right_n)
            store(errors, 2 * cell + 1, right_p)
            right_n += load(negatives, cell, width)
            right_p += load(positives, cell, width)
        missing_n, missing_p = load(negatives, missing, width), load(positives, missing, width)
        has_missing = missing_n + missing_p > 0.0
        any_missing = count_true(has_missing) > 0
        left_n = left_p = zero
        best = never
        for cell in range(first, missing):
            left_n += load(negatives, cell, width)
            left_p += load(positives, cell, width)
            right_n, right_p = load(errors, 2 * cell, width), load(errors, 2 * cell + 1, width)
            valid = (left_n + left_p > 0.0) & (right_n + right_p > 0.0)
            valid = valid & mask_of(allowed[cell], width)
            error = _error(left_n + missing_n, left_p + missing_p, right_n, right_p)
            missing_left, missing_right = where(valid, error, never), never
            if any_missing:
                error = _error(left_n, left_p, right_n + missing_n, right_p + missing_p)
                missing_right = where(valid, error, never)
            store(errors, 2 * cell, missing_left)
            store(errors, 2 * cell + 1, missing_right)
            best = minimum(best, minimum(missing_left, missing_right))
        valid = has_missing & (left_n + left_p > 0.0) & mask_of(allowed[missing], width)
        apart = where(valid, _error(left_n, left_p, missing_n, missing_p), never)
        store(errors, 2 * missing, apart)
        store(errors, 2 * missing + 1, never)
        store(least, column, minimum(best, apart))


@kernel
def categorical_errors(
    histogram: Floats,
    starts: Integers,
    categorical: Booleans,
    allowed: Integers,
    errors: Floats,
    least: Floats,
    ranks: Integers,
) -> None:
    """Also fills `ranks` (cells × lanes) with each level's place in the order, or -1."""
    keys = np.empty(histogram.shape[1], np.int64)
    for column in range(len(categorical)):
        first = starts[column]
        for lane in range(histogram.shape[2] if categorical[column] else 0):
            n_levels = 0
            for cell in range(first, starts[column + 1]):
                negative, positive = histogram[0, cell, lane], histogram[1, cell, lane]
                errors[cell, 0, lane] = errors[cell, 1, lane] = np.inf
                ranks[cell, lane] = -1
                if negative + positive > 0:
                    mean = np.int64(
                        np.floor((positive - negative) / (positive + negative) * 1e9 + 0.5)
                    )
                    keys[n_levels] = (mean << LEVEL_BITS) + cell - first
                    n_levels += 1
            _heap_sort(keys, n_levels)
            negative = positive = 0.0
            for rank in range(n_levels - 1, -1, -1):
                cell = first + (keys[rank] & ((1 << LEVEL_BITS) - 1))
                keys[rank], ranks[cell, lane] = cell, rank
                if rank < n_levels - 1 and allowed[cell] >> lane & 1:
                    right = _leaf_value(negative, positive) * (positive - negative)
                    errors[first + rank, 0, lane] = 1.0 - right
                negative += histogram[0, cell, lane]
                positive += histogram[1, cell, lane]
            negative = positive = 0.0
            least[column, lane] = np.inf
            for rank in range(n_levels):
                negative += histogram[0, keys[rank], lane]
                positive += histogram[1, keys[rank], lane]
                errors[first + rank, 0, lane] -= _leaf_value(negative, positive) * (
                    positive - negative
                )
                least[column, lane] = min(least[column, lane], errors[first + rank, 0, lane])


@inlined
def _heap_sort(keys: Integers, size: int) -> None:
    """Numba's own sort allocates on each call, which is most of the cost for a few levels."""
    root = size // 2
    while size > 1:
        if root > 0:
            root -= 1
        else:
            size -= 1
            keys[0], keys[size] = keys[size], keys[0]
        parent = root
        while 2 * parent + 1 < size:
            child = 2 * parent + 1
            child += child + 1 < size and keys[child + 1] > keys[child]
            if keys[parent] >= keys[child]:
                break
            keys[parent], keys[child] = keys[child], keys[parent]
            parent = child


@kernel
def choose(
    histogram: Floats,
    columns: Integers,
    starts: Integers,
    categorical: Booleans,
    errors: Floats,
    least: Floats,
    ranks: Integers,
    lowest: Floats,
    records: Records,
    sides: Integers,
) -> None:
    """For each lane, the first candidate within TOL of `lowest`, which `least` may lower."""
    for lane in range(len(records)):
        for column in range(len(columns)):
            lowest[lane] = min(lowest[lane], least[column, lane])
        good_enough = min(lowest[lane] + TOL, 2.0)
        column = 0
        while column < len(columns) and least[column, lane] > good_enough:
            column += 1
        stump, found = records[lane], column < len(columns)
        column = column if found else 0
        first, missing = starts[column], starts[column + 1] - 1
        # A constant stump sends every cell of any column left.
        stump["column"] = columns[column] if found else -1
        stump["threshold"] = stump["missing_cell"] = missing - first
        if found:
            place = 2 * first
            while errors[place >> 1, place & 1, lane] > good_enough:
                place += 1
            stump["threshold"] = min(place >> 1, missing - 1) - first
            stump["missing_side"] = RIGHT if place >> 1 == missing else place & 1
            stump["categorical"] = categorical[column]
            if histogram[0, missing, lane] + histogram[1, missing, lane] == 0:
                stump["missing_side"] = ABSENT
        for cell in range(missing + 1 - first if stump["categorical"] else 0):
            rank = ranks[first + cell, lane]
            sides[lane, cell] = ABSENT if rank < 0 else RIGHT if rank > stump["threshold"] else LEFT
        _fit_leaves(stump, sides[lane], histogram, first, lane)


@inlined
def _fit_leaves(stump: np.void, sides: Integers, histogram: Floats, first: int, lane: int) -> None:
    left_n = left_p = right_n = right_p = 0.0
    for cell in range(stump["missing_cell"] + 1):
        negative, positive = histogram[0, first + cell, lane], histogram[1, first + cell, lane]
        if side_of(stump, sides, cell) == RIGHT:
            right_n, right_p = right_n + negative, right_p + positive
        else:
            left_n, left_p = left_n + negative, left_p + positive
    left, right = _leaf_value(left_n, left_p), _leaf_value(right_n, right_p)
    if stump["column"] < 0:
        right = left
    outputs = stump["outputs"]
    outputs[LEFT], outputs[RIGHT] = left, right
    outputs[ABSENT] = left * (left_n + left_p) + right * (right_n + right_p)
    stump["error"] = 1.0 - (left * (left_p - left_n) + right * (right_p - right_n))
    stump["normaliser"] = (
        left_n * np.exp(left) + left_p * np.exp(-left)
        + right_n * np.exp(right) + right_p * np.exp(-right)
    )  # fmt: skip
