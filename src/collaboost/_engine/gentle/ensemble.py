"""Subbagged Gentle Boost, and the record that it and both collaborations return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from collaboost._compute.jit import Array
from collaboost._compute.threads import ThreadPool
from collaboost._engine.gentle.booster import MEMBERS_PER_BOOSTER, GentleBooster, Rows
from collaboost._engine.gentle.stumps import Stumps

# Called with the work done and the work in all.
ProgressCallback: TypeAlias = Callable[[int, int], None]


class Swap(NamedTuple):
    """A member's slot gives up one row and takes another from a donor."""

    step: int  # the round or the pair, counted from 1
    member: int
    donor: int
    slot: int
    row_out: int
    row_in: int


@dataclass
class Ensemble:
    subsets: list[Array]
    stumps: list[Stumps]
    swaps: list[Swap] = field(default_factory=list)
    # S-CLB alone: the first j members' stumps after member j's last pair, and the mean loss.
    snapshots: list[list[Stumps]] = field(default_factory=list)
    pair_losses: list[float] = field(default_factory=list)


def train_apart(
    rows: Rows,
    subsets: Sequence[Array],
    n_rounds: int,
    threads: ThreadPool,
    report: ProgressCallback,
) -> Ensemble:
    """No collaboration, so only one booster's weights are in memory at a time."""
    firsts, stumps = range(0, len(subsets), MEMBERS_PER_BOOSTER), []
    for index, first in enumerate(firsts):
        booster = GentleBooster(rows, subsets[first : first + MEMBERS_PER_BOOSTER])
        for done in range(1, n_rounds + 1):
            booster.train(1, threads)
            report(index * n_rounds + done, len(firsts) * n_rounds)
        stumps += booster.stumps_by_member()
    return Ensemble(list(subsets), stumps)
