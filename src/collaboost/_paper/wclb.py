"""W-CLB: members copy rows from each other during boosting (Algorithms 3 and 4)."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers, Records
from collaboost._compute.jit import kernel
from collaboost._compute.threads import ThreadPool
from collaboost._paper.booster import GentleBooster
from collaboost._paper.ensemble import Swap
from collaboost._paper.stumps import ABSENT, LEFT, RIGHT, TOL, side_of
from collaboost._paper.subsets import round_half_up

LABELS = np.array([[-1.0], [1.0]])

# For a member, each of the others in order, with the rows in its slots.
Donors: TypeAlias = Callable[[int], Iterable[tuple[int, Integers]]]


@dataclass
class DriftGuard:
    """Keeps a member's count of positive rows near where it began."""

    start: int
    lowest: float
    highest: float
    positives: int

    @classmethod
    def of(cls, slots: Integers, n_negative: int, max_drift: float | None) -> "DriftGuard":
        start = int(np.count_nonzero(slots >= n_negative))
        if max_drift is None:
            return cls(start, -np.inf, np.inf, start)
        drift = max(1, max_drift * min(start, len(slots) - start)) + TOL
        # Nor may a class lose its last row.
        lowest, highest = max(start - drift, 1), min(start + drift, len(slots) - 1)
        return cls(start, min(lowest, start), max(highest, start), start)

    def admits(self, class_out: int) -> Booleans:
        """Whether a negative and a positive row may take the place of one of `class_out`."""
        after = self.positives - class_out + np.array([[0], [1]])
        return np.asarray((self.lowest <= after) & (after <= self.highest))


def collaboration_rounds(collaboration_rate: float, n_rounds: int) -> range:
    period = round_half_up(min(1 / collaboration_rate, n_rounds + 1)) if collaboration_rate else 0
    return range(period, n_rounds + 1, period) if period else range(0)


def count_passes(exchanges: Records, n_members: int) -> int:
    """Table 4's count, from a log: the passes of a round in which every member swapped."""
    steps, index = np.unique(exchanges["step"], return_inverse=True)
    swaps = np.bincount(index * n_members + exchanges["member"], minlength=len(steps) * n_members)
    return int(swaps.reshape(-1, n_members).min(axis=1).sum())


def collaborate(
    booster: GentleBooster,
    first_member: int,
    donors: Donors,
    guards: Mapping[int, DriftGuard],
    n_exchanges: int,
    threads: ThreadPool,
) -> list[Swap]:
    """One booster's exchanges and further training. The caller writes the swaps into the slots."""
    swaps = []
    for lane in range(len(booster.subsets)):
        member = first_member + lane
        for _ in range(n_exchanges):
            swap = _exchange(booster, lane, member, donors, guards[member])
            if swap is None:
                break
            swaps.append(swap)
    if swaps:
        _train_further(
            booster, [(swap.member - first_member, swap.row_in) for swap in swaps], threads
        )
    return swaps


def _exchange(
    booster: GentleBooster, lane: int, member: int, donors: Donors, guard: DriftGuard
) -> Swap | None:
    stumps, weights, n_negative = (
        booster.history[-1],
        booster.row_weights.weights,
        booster.rows.n_negative,
    )
    stump = stumps.records[lane]
    # A row's margin depends only on its class and its side, so there are six.
    margins = LABELS * stump["outputs"][: ABSENT + 1]

    def first(slots: Integers, wanted: Booleans, in_bag: bool) -> tuple[int, int, int]:
        codes = booster.rows.matrix.codes
        return first_match(slots, wanted, *stumps, codes, n_negative, weights, lane, in_bag)

    # Prune. A refilled slot still lists its old row, which the member no longer holds.
    slot = -1
    for bound in sorted(np.abs(stump["outputs"][[LEFT, RIGHT]])):
        if slot < 0 and bound > TOL:
            least = (margins > TOL) & (margins <= bound + TOL)
            slot, class_out, side_out = first(booster.subsets[lane], least, in_bag=True)
    if slot < 0:
        return None

    # Expand.
    margin_out = margins[class_out, side_out]
    better = (margins > margin_out + TOL) & guard.admits(class_out)
    for donor, slots in donors(member) if better.any() else ():
        found, class_in, side_in = first(slots, better, in_bag=False)
        if found < 0:
            continue
        row_out, row_in = int(booster.subsets[lane][slot]), int(slots[found])
        weight = float(weights[row_out, lane])
        weights[row_out, lane], weights[row_in, lane] = 0, weight
        booster.search.move_weight(
            booster.rows.matrix, lane, weight, (class_out, row_out), (class_in, row_in)
        )
        _account(stump, weight, margin_out, margins[class_in, side_in])
        stump["meets_absent"] |= side_in == ABSENT
        guard.positives += class_in - class_out
        return Swap(booster.state.round, member, donor, slot, row_out, row_in)
    return None


def _account(stump: np.void, weight: float, margin_out: float, margin_in: float) -> None:
    """Restate the old stump's figures for the new subset. With y = ±1, (y − f)² = (1 − yf)²."""
    stump["error"] += weight * ((1 - margin_in) ** 2 - (1 - margin_out) ** 2)
    stump["normaliser"] += weight * (np.exp(-margin_in) - np.exp(-margin_out))


def _train_further(
    booster: GentleBooster, newcomers: list[tuple[int, int]], threads: ThreadPool
) -> None:
    matrix, standing = booster.rows.matrix, booster.history[-1]
    allowed = np.zeros(matrix.starts[-1], np.uint16)
    for lane, row in newcomers:
        allowed[matrix.starts[:-1] + matrix.codes[:, row]] |= 1 << lane
    rival = booster.search.search(booster.state, allowed, threads)
    wins = (rival.records["column"] >= 0) & (
        rival.records["error"] < standing.records["error"] - TOL
    )
    standing.records[wins], standing.sides[wins] = rival.records[wins], rival.sides[wins]


@kernel
def first_match(
    slots: Integers,
    wanted: Booleans,
    records: Records,
    sides: Integers,
    codes: Integers,
    n_negative: int,
    weights: Floats,
    lane: int,
    in_bag: bool,
) -> tuple[int, int, int]:
    """The first slot with `wanted[class, side]` whose row the lane holds, or does not hold."""
    stump, own_sides = records[lane], sides[lane]
    cells = codes[max(stump["column"], 0)]
    for slot in range(len(slots)):
        row = slots[slot]
        label, side = int(row >= n_negative), int(side_of(stump, own_sides, cells[row]))
        if wanted[label, side] and (weights[row, lane] > 0) == in_bag:
            return slot, label, side
    return -1, 0, 0
