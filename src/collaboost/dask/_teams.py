"""Subbagging and W-CLB on a cluster: boosters train apart, and meet by offering a few rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from collaboost._collaboration import wclb
from collaboost._compute.jit import Array
from collaboost._compute.threads import ONE_THREAD
from collaboost._engine.gentle.booster import GentleBooster
from collaboost._engine.gentle.ensemble import Ensemble, ProgressCallback, Swap
from collaboost._engine.gentle.stumps import LEFT, RIGHT, TOL, Stumps, score
from collaboost.dask._cluster import Cluster, Future, fork
from collaboost.dask._rows import IndexedRows, RowStore, merged

FIRST_DEPTH, ROUNDS_PER_TASK = 32, 100


@dataclass
class MemberGroup:
    """A booster, with only its own rows."""

    booster: GentleBooster
    positions: Array
    first_member: int
    guards: dict[int, wclb.DriftGuard]

    def __sizeof__(self) -> int:
        slots = sum(subset.nbytes for subset in self.booster.subsets)
        return int(self.piece.__sizeof__() + self.booster.loss.weights.nbytes + slots)

    @property
    def piece(self) -> IndexedRows:
        return IndexedRows(self.positions, self.booster.rows)

    def forked(self) -> "MemberGroup":
        booster = self.booster
        # The weights are copied once, as they are aligned.
        shared = (
            self.positions,
            booster.rows,
            booster.rows.matrix,
            booster.loss.weights,
            *booster.subsets,
            *booster.history[:-1],
        )
        return fork(self, shared)


class Offer(NamedTuple):
    """A donor's first rows, in slot order, that might beat a receiver's weakest margin."""

    positions: Array
    is_all: bool


class OfferTooShortError(Exception):
    pass


def _start(
    piece: IndexedRows, first_member: int, max_drift: float | None, *subsets: Array
) -> MemberGroup:
    booster = GentleBooster(piece.rows, list(map(piece.find, subsets)))
    guards = (
        wclb.DriftGuard.of(slots, piece.rows.n_negative, max_drift) for slots in booster.subsets
    )
    return MemberGroup(
        booster, piece.positions, first_member, dict(enumerate(guards, first_member))
    )


def _advance(group: MemberGroup, n_rounds: int) -> MemberGroup:
    group = group.forked()
    group.booster.train(n_rounds, ONE_THREAD)
    return group


def _standing_stumps(group: MemberGroup) -> list[Stumps]:
    return [group.booster.history[-1].at([lane]) for lane in range(len(group.booster.subsets))]


def _offer(group: MemberGroup, slots: Array, stump: Stumps, depth: int) -> tuple[Array, bool]:
    leaves = np.abs(stump.records["outputs"][0, [LEFT, RIGHT]])
    weakest, rows = leaves[leaves > TOL].min(initial=np.inf), group.booster.rows
    column = rows.matrix.codes[max(0, stump.records["column"][0])]
    alone = stump.at(slice(None))
    alone.records["column"] = 0
    seen, found = 0, slots[:0]
    while len(found) < depth and seen < len(slots) and leaves.max() > weakest:
        window = slots[seen : 8 * max(seen, depth)]
        margins = rows.labels(window) * score(alone, column[None, window].astype(np.uint32))
        seen, found = seen + len(window), np.append(found, window[margins > weakest])
    return found[:depth], len(found) < depth


def _make_offers(
    group: MemberGroup, stumps: list[Stumps], depth: int
) -> tuple[dict[tuple[int, int], Offer], IndexedRows]:
    """By (receiver, donor), and the rows that they name."""
    offers, places = {}, []
    for donor, slots in enumerate(group.booster.subsets, group.first_member):
        for receiver, stump in enumerate(stumps):
            own, is_all = _offer(group, slots, stump, depth)
            offers[receiver, donor] = Offer(group.positions[own], is_all)
            places.append(own)
    return offers, group.piece.take(np.unique(np.concatenate(places)))


def _meet(
    group: MemberGroup, n_exchanges: int, *made: tuple[dict[tuple[int, int], Offer], IndexedRows]
) -> tuple[MemberGroup, list[Swap] | None]:
    """No swaps, but None, if a member ran through an offer that was cut short."""
    offers = {key: offer for some, _ in made for key, offer in some.items()}
    in_bag = group.piece.take(np.flatnonzero(group.booster.loss.weights.any(axis=1)))
    piece, group = merged(in_bag, *(rows for _, rows in made)), group.forked()
    group.booster.move_to(piece.rows, piece.find(group.positions))
    group.positions = piece.positions

    def donors(member: int) -> Iterator[tuple[int, Array]]:
        for donor in sorted(donor for receiver, donor in offers if receiver == member != donor):
            yield donor, piece.find(offers[member, donor].positions)
            if not offers[member, donor].is_all:
                raise OfferTooShortError

    try:
        swaps = wclb.collaborate(
            group.booster, group.first_member, donors, group.guards, n_exchanges, ONE_THREAD
        )
    except OfferTooShortError:
        return group, None
    for swap in swaps:
        group.booster.subsets[swap.member - group.first_member][swap.slot] = swap.row_in
    whole = piece.positions.item
    return group, [
        swap._replace(row_out=whole(swap.row_out), row_in=whole(swap.row_in)) for swap in swaps
    ]


def _results(group: MemberGroup) -> tuple[list[Array], list[Stumps]]:
    return [
        group.positions[slots] for slots in group.booster.subsets
    ], group.booster.stumps_by_member()


def _meeting(
    cluster: Cluster, groups: list[Future], n_exchanges: int
) -> tuple[list[Future], list[Swap]]:
    standing = cluster.gather([cluster.submit(_standing_stumps, group) for group in groups])
    stumps, depth = [stump for some in standing for stump in some], FIRST_DEPTH * n_exchanges
    while True:
        offers = [cluster.submit(_make_offers, group, stumps, depth) for group in groups]
        met = [cluster.submit(_meet, group, n_exchanges, *offers) for group in groups]
        swaps = cluster.gather([cluster.item(each, 1) for each in met])
        if None not in swaps:
            return [cluster.item(each, 0) for each in met], [
                swap for some in swaps for swap in some
            ]
        depth *= 8


def train_groups(
    store: RowStore,
    subsets: Sequence[Future],
    group_size: int,
    n_rounds: int,
    rule: tuple[float, int, float | None],
    report: ProgressCallback,
) -> Ensemble:
    """`rule` is W-CLB's rate, number of exchanges and guard."""
    cluster, (rate, n_exchanges, max_drift), swaps = store.cluster, rule, []
    boosters = {
        first: subsets[first : first + group_size] for first in range(0, len(subsets), group_size)
    }
    groups = [
        cluster.submit(_start, store.rows_of(*own), first, max_drift, *own)
        for first, own in boosters.items()
    ]
    meetings = wclb.collaboration_rounds(rate if n_exchanges else 0, n_rounds)
    for begun, done in pairwise(
        sorted({*range(0, n_rounds, ROUNDS_PER_TASK), *meetings, n_rounds})
    ):
        groups = [cluster.submit(_advance, group, done - begun) for group in groups]
        if done in meetings:
            groups, new = _meeting(cluster, groups, n_exchanges)
            swaps += new
        else:
            cluster.wait(groups)
        report(done, n_rounds)
    slots, stumps = zip(*cluster.gather([cluster.submit(_results, group) for group in groups]))
    return Ensemble(
        [s for some in slots for s in some], [s for some in stumps for s in some], swaps
    )
