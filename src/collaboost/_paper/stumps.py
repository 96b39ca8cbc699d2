"""Regression stumps over bin numbers: what they hold, and what they output."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers, Records
from collaboost._compute.jit import inlined, kernel

# "Equal", "less" and "greater" all allow this much.
TOL = 1e-9

# Where a stump sends a cell. ABSENT: not in the subset when it was fitted. UNSEEN: not in training.
LEFT, RIGHT, ABSENT, UNSEEN = range(4)

STUMP = np.dtype(
    [
        ("column", np.int64),  # -1 for a constant
        ("threshold", np.int64),  # the last cell that goes left
        ("missing_cell", np.int64),
        ("missing_side", np.int64),
        ("categorical", np.int64),
        ("meets_absent", np.int64),  # whether an exchange has brought in an ABSENT value
        ("outputs", np.float64, 4),  # by side
        ("error", np.float64),
        ("normaliser", np.float64),  # the sum of the weights after this stump's update
    ]
)


class Stumps(NamedTuple):
    """Stumps, and for those on a categorical column, each cell's side."""

    records: Records
    sides: Integers

    def at(self, index: slice | list[int] | Booleans) -> "Stumps":
        return Stumps(self.records[index].copy(), self.sides[index].copy())


def join(parts: Sequence[Stumps]) -> Stumps:
    # NumPy would compare the fields of every part.
    records = np.concatenate([part.records.view(np.uint8) for part in parts]).view(STUMP)
    return Stumps(records, np.concatenate([part.sides for part in parts]))


@inlined
def side_of(stump: np.void, sides: Integers, cell: int) -> int:
    if cell > stump["missing_cell"]:
        return UNSEEN
    if stump["categorical"]:
        return int(sides[cell])
    if cell == stump["missing_cell"]:
        return int(stump["missing_side"])
    return RIGHT if cell > stump["threshold"] else LEFT


@kernel
def _add_outputs(
    records: Records, sides: Integers, codes: Integers, groups: Integers, sums: Floats
) -> None:
    for index in range(len(records)):
        stump, own, own_sides = records[index], sums[groups[index]], sides[index]
        cells, outputs = codes[max(stump["column"], 0)], stump["outputs"]
        for row in range(len(own)):
            own[row] += outputs[side_of(stump, own_sides, cells[row])]


def summed_outputs(stumps: Stumps, codes: Integers, groups: Integers, n_groups: int) -> Floats:
    """Groups × rows: the sum of the outputs of each group's stumps."""
    sums = np.zeros((n_groups, codes.shape[1]))
    _add_outputs(*stumps, codes, groups, sums)
    return sums


def score(stumps: Stumps, codes: Integers) -> Floats:
    """F, the sum of the stumps, on each row."""
    return np.asarray(summed_outputs(stumps, codes, np.zeros(len(stumps.records), int), 1)[0])
