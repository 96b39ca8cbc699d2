"""An exchange for the default classifier, which pays on skewed shards (docs/findings.md).

Each member gives up the rows that do most harm to the rows it does not hold, and copies from
its peers those that would do most good. Rows are alike where they share a coarse cell, so a row
helps, to first order, if its residual has the sign of the others' in its cells.
"""

from dataclasses import dataclass

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._boosting.bags import MEMBER_BITS
from collaboost._boosting.booster import NewtonBooster
from collaboost._boosting.histograms import accumulate
from collaboost._compute.lanes import width_of
from collaboost._losses.derivatives import N_MEMBERS

SHARE_PER_EXCHANGE = 0.02
COLUMNS, CELLS = 8, 8


def swap(in_bag: Booleans, wanted: Floats, unwanted: Floats) -> int:
    """Trade each member's most unwanted rows for the most wanted that a peer holds.

    All three are rows × members, and `in_bag` is changed. Returns the number of rows taken in.
    """
    on_offer, n_swapped = in_bag.any(axis=1), 0
    for member, own in enumerate(in_bag.T):
        inside, outside = np.flatnonzero(own), np.flatnonzero(on_offer & ~own)
        count = min(max(1, int(SHARE_PER_EXCHANGE * len(inside))), len(inside), len(outside) - 1)
        if count > 0:
            own[inside[np.argpartition(-unwanted[inside, member], count - 1)[:count]]] = False
            own[outside[np.argpartition(-wanted[outside, member], count - 1)[:count]]] = True
            n_swapped += count
    return n_swapped


def _usefulness(codes: Integers, residuals: Floats, lacks: Booleans) -> Floats:
    """Rows × members. `residuals` is outputs × rows × members."""
    outside, effect = np.ascontiguousarray(residuals * lacks), np.zeros(lacks.shape, np.float32)
    sums = np.empty((len(residuals), CELLS + 1, N_MEMBERS), np.float32)
    for column in codes:
        cells = (column // (1 + int(column.max()) // CELLS)).astype(np.uint16)
        accumulate(
            cells[None],
            np.array([0]),
            np.array([0, CELLS + 1]),
            0,
            outside,
            sums,
            width_of(N_MEMBERS),
            False,
        )
        sizes = np.bincount(cells).astype(np.float32)[cells, None]
        effect += (residuals * (sums[:, cells] - outside)).sum(axis=0) / sizes
    return effect


@dataclass(frozen=True)
class PeerReview:
    groups: Integers | None  # They move whole.

    def __call__(self, booster: NewtonBooster) -> int:
        row_scores, n_rows = booster.row_scores, booster.n_training
        in_bag = (row_scores.in_bag[:n_rows, None] & MEMBER_BITS) > 0
        rng = np.random.default_rng([booster.seed, booster.state.round])
        codes = booster.matrix.codes[rng.permutation(len(booster.matrix.codes))[:COLUMNS], :n_rows]
        # The rows that decide when to stop must have no say here.
        lacks = ~in_bag & (booster.eval_mask[:n_rows, None] == 0)
        effect = _usefulness(codes, row_scores.residuals()[:, :n_rows], lacks)
        if self.groups is not None:
            effect = np.column_stack([np.bincount(self.groups, each) for each in effect.T])
            in_bag = in_bag[np.unique(self.groups, return_index=True)[1]]
        n_swapped = swap(in_bag, effect, -effect)
        row_scores.in_bag[:n_rows] = (
            in_bag if self.groups is None else in_bag[self.groups]
        ) @ MEMBER_BITS
        return n_swapped
