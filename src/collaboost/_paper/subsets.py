"""The paper's stratified subsets, over rows that are grouped by class."""

from math import floor

import numpy as np

from collaboost._arrays import Integers, position_type
from collaboost._boosting.random_numbers import uniform
from collaboost._compute.jit import kernel


def round_half_up(value: float) -> int:
    # 0.35 × 90 is 31.5, though its double falls just short.
    return floor(value + 0.5 + 1e-9)


def draw_subset(n_negative: int, n_rows: int, subsample: float, seed: int) -> Integers:
    """One member's rows in slot order: a share of each class, without replacement."""
    quotas = [max(1, round_half_up(subsample * n)) for n in (n_negative, n_rows - n_negative)]
    slots: Integers = np.empty(sum(quotas), position_type(n_rows))
    _deal(np.arange(n_rows, dtype=slots.dtype), n_negative, quotas[1], seed, slots)
    return slots


@kernel
def _deal(pool: Integers, n_negative: int, positives_due: int, seed: int, slots: Integers) -> None:
    """Fisher–Yates within each class, with the classes interleaved at random."""
    next_negative, next_positive = 0, n_negative
    for slot in range(len(slots)):
        positive = int(uniform(seed, 2 * slot) * (len(slots) - slot) < positives_due)
        top = next_negative + positive * (next_positive - next_negative)
        end = n_negative + positive * (len(pool) - n_negative)
        pick = top + int(uniform(seed, 2 * slot + 1) * (end - top))
        slots[slot], pool[pick] = pool[pick], pool[top]
        next_negative += 1 - positive
        next_positive += positive
        positives_due -= positive
