"""Subbagged Gentle Boost, and the record that it and both collaborations return."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

from collaboost._arrays import Integers
from collaboost._compute.executor import deep_copy
from collaboost._compute.threads import ThreadPool
from collaboost._paper.booster import MEMBERS_PER_BOOSTER, GentleBooster
from collaboost._paper.row_store import GroupRows, RowStore, Subset
from collaboost._paper.stumps import Stumps
from collaboost._progress import ProgressCallback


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
    subsets: list[Integers]
    stumps: list[Stumps]
    swaps: list[Swap] = field(default_factory=list)
    # S-CLB alone: the first j members' stumps after member j's last pair, and the mean loss.
    snapshots: list[list[Stumps]] = field(default_factory=list)
    pair_losses: list[float] = field(default_factory=list)


class MemberGroup:
    """The boosters of members that train in one place."""

    def __init__(self, given: GroupRows, threads: ThreadPool) -> None:
        self.rows, self.first_member = given.rows, given.first_member
        subsets, size = list(map(self.rows.places_of, given.subsets)), MEMBERS_PER_BOOSTER
        self.boosters = [
            GentleBooster(self.rows.rows, subsets[first : first + size])
            for first in range(0, len(subsets), size)
        ]

    @property
    def subsets(self) -> dict[int, Integers]:
        """By member, as places among this group's rows."""
        every = (slots for booster in self.boosters for slots in booster.subsets)
        return dict(enumerate(every, self.first_member))

    def __copy__(self) -> Self:
        # Weights change, but are copied as they are aligned. An exchange replaces its subsets.
        shared: list[object] = [self.rows, self.rows.rows, self.rows.rows.matrix]
        for booster in self.boosters:
            shared += [booster.row_weights.weights, *booster.subsets, *booster.history[:-1]]
        return deep_copy(self, shared)

    def __sizeof__(self) -> int:
        arrays = [*self.subsets.values(), *(b.row_weights.weights for b in self.boosters)]
        return self.rows.__sizeof__() + sum(array.nbytes for array in arrays)

    def train(self, threads: ThreadPool, n_rounds: int) -> None:
        for booster in self.boosters:
            booster.train(n_rounds, threads)

    def results(self, threads: ThreadPool) -> Ensemble:
        stumps = [each for booster in self.boosters for each in booster.stumps_by_member()]
        return Ensemble(list(map(self.rows.positions_at, self.subsets.values())), stumps)


def joined_ensemble(parts: Sequence[Ensemble]) -> Ensemble:
    subsets = [slots for part in parts for slots in part.subsets]
    return Ensemble(subsets, [stumps for part in parts for stumps in part.stumps])


def stretches(store: RowStore, n_rounds: int, stops: Iterable[int] = ()) -> list[tuple[int, int]]:
    """The rounds done before and after each task."""
    return list(pairwise(sorted({*range(0, n_rounds, store.rounds_per_task), *stops, n_rounds})))


def train_apart(
    store: RowStore, subsets: Sequence[Subset], n_rounds: int, report: ProgressCallback
) -> Ensemble:
    firsts, parts = range(0, len(subsets), store.members_at_once), []
    for index, first in enumerate(firsts):
        groups = store.groups(subsets[first : first + store.members_at_once]).derive(MemberGroup)
        for begun, done in stretches(store, n_rounds):
            groups.update(MemberGroup.train, done - begun)
            report(index * n_rounds + done, len(firsts) * n_rounds)
        parts += groups.query(MemberGroup.results)
        del groups
    return joined_ensemble(parts)
