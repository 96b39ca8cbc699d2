"""W-CLB's rounds. Members in one group read each other's slots, and groups meet by offers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from collaboost._arrays import Integers
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ThreadPool
from collaboost._paper.booster import MEMBERS_PER_BOOSTER, Rows
from collaboost._paper.ensemble import (
    Ensemble,
    MemberGroup,
    Swap,
    joined_ensemble,
    stretches,
)
from collaboost._paper.row_store import GroupRows, IndexedRows, RowStore, Subset, merge_rows
from collaboost._paper.stumps import LEFT, RIGHT, TOL, Stumps, score
from collaboost._paper.wclb import DriftGuard, collaborate, collaboration_rounds
from collaboost._progress import ProgressCallback

FIRST_DEPTH = 32


class Offer(NamedTuple):
    """A donor's first rows, in slot order, that might beat a receiver's weakest margin."""

    positions: Integers
    is_all: bool


class Offers(NamedTuple):
    by_receiver_and_donor: dict[tuple[int, int], Offer]
    rows: IndexedRows


class OfferTooShortError(Exception):
    pass


class CollaboratingGroup(MemberGroup):
    def __init__(self, given: GroupRows, threads: ThreadPool, max_drift: float | None) -> None:
        super().__init__(given, threads)
        n_negative = self.rows.rows.n_negative
        self.guards = {
            member: DriftGuard.of(slots, n_negative, max_drift)
            for member, slots in self.subsets.items()
        }

    def standing_stumps(self, threads: ThreadPool) -> list[Stumps]:
        return [b.history[-1].at([lane]) for b in self.boosters for lane in range(len(b.subsets))]

    def make_offers(self, threads: ThreadPool, stumps: list[Stumps], depth: int) -> Offers:
        """`stumps` has every member's stump of this round."""
        offers, places, own = {}, [], self.subsets
        for donor, slots in own.items():
            for receiver, stump in enumerate(stumps):
                if receiver not in own:
                    found = _candidates(self.rows.rows, slots, stump, depth)
                    offers[receiver, donor] = Offer(
                        self.rows.positions_at(found), len(found) < depth
                    )
                    places.append(found)
        return Offers(offers, self.rows.take(np.unique(np.concatenate(places))))

    def _take_in(self, offered: Iterable[IndexedRows]) -> None:
        """Go on among the offered rows and those that a member holds."""
        in_use = np.any([b.row_weights.weights.any(axis=1) for b in self.boosters], axis=0)
        rows = merge_rows(self.rows.take(np.flatnonzero(in_use)), *offered)
        for booster in self.boosters:
            booster.move_to(rows.rows, rows.places_of(self.rows.all_positions))
        self.rows = rows

    def meet(
        self, threads: ThreadPool, n_members: int, n_exchanges: int, made: list[Offers]
    ) -> list[Swap] | None:
        """None if a member ran through an offer that was cut short. That spoils the group."""
        if made:
            self._take_in(each.rows for each in made)
        offers = {key: offer for each in made for key, offer in each.by_receiver_and_donor.items()}
        own = self.subsets

        def donors(member: int) -> Iterator[tuple[int, Integers]]:
            for donor in range(n_members):
                if donor not in own:
                    yield donor, self.rows.places_of(offers[member, donor].positions)
                    if not offers[member, donor].is_all:
                        raise OfferTooShortError
                elif donor != member:
                    yield donor, own[donor]

        swaps: list[Swap] = []
        try:
            for index, booster in enumerate(self.boosters):
                first = self.first_member + index * MEMBERS_PER_BOOSTER
                swaps += collaborate(booster, first, donors, self.guards, n_exchanges, threads)
        except OfferTooShortError:
            return None
        self._write(swaps)  # Only now, so that every member saw the same snapshot.
        if self.rows.positions is None:
            return swaps
        position = self.rows.positions.item
        return [s._replace(row_out=position(s.row_out), row_in=position(s.row_in)) for s in swaps]

    def _write(self, swaps: list[Swap]) -> None:
        if self.rows.positions is not None:  # On a cluster, an earlier state may share the slots.
            for booster in self.boosters:
                booster.subsets = [slots.copy() for slots in booster.subsets]
        subsets = self.subsets
        for swap in swaps:
            subsets[swap.member][swap.slot] = swap.row_in


def _candidates(rows: Rows, slots: Integers, stump: Stumps, depth: int) -> Integers:
    leaves = np.abs(stump.records["outputs"][0, [LEFT, RIGHT]])
    weakest = leaves[leaves > TOL].min(initial=np.inf)
    column = rows.matrix.codes[max(0, stump.records["column"][0])]
    alone = stump.at(slice(None))
    alone.records["column"] = 0
    seen, found = 0, slots[:0]
    while len(found) < depth and seen < len(slots) and leaves.max() > weakest:
        window = slots[seen : 8 * max(seen, depth)]
        margins = rows.labels(window) * score(alone, column[None, window].astype(np.uint32))
        seen, found = seen + len(window), np.append(found, window[margins > weakest])
    return found[:depth]


@dataclass(frozen=True, kw_only=True)
class WCLB:
    collaboration_rate: float
    n_exchanges: int
    max_drift: float | None
    retrains_pairs: ClassVar[bool] = False

    def train(
        self, store: RowStore, subsets: Sequence[Subset], n_rounds: int, report: ProgressCallback
    ) -> Ensemble:
        groups, swaps = store.groups(subsets).derive(CollaboratingGroup, self.max_drift), []
        meetings = collaboration_rounds(
            self.collaboration_rate if self.n_exchanges else 0, n_rounds
        )
        for begun, done in stretches(store, n_rounds, meetings):
            groups.update(CollaboratingGroup.train, done - begun)
            if done in meetings:
                groups, new = self._meeting(groups, len(subsets))
                swaps += new
            report(done, n_rounds)
        return replace(joined_ensemble(groups.query(CollaboratingGroup.results)), swaps=swaps)

    def _meeting(
        self, groups: Executor[CollaboratingGroup], n_members: int
    ) -> tuple[Executor[CollaboratingGroup], list[Swap]]:
        depth, attempt, offers = FIRST_DEPTH * self.n_exchanges, groups, []
        while True:
            if len(groups) > 1:
                stumps = [
                    s for own in groups.query(CollaboratingGroup.standing_stumps) for s in own
                ]
                offers = groups.query(CollaboratingGroup.make_offers, stumps, depth)
                attempt = groups.copy()
            swaps = attempt.update(CollaboratingGroup.meet, n_members, self.n_exchanges, offers)
            if None not in swaps:
                return attempt, [swap for own in swaps for swap in own or ()]
            depth *= 8
