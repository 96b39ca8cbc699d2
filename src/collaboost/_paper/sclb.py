"""S-CLB: trained members try swapping rows, pair by pair, and retrain (Algorithm 5).

Each pair shares a member with the pair before it, so pairs run in turn. It is a pair's probes
that run together, as the lanes of a booster.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from math import comb, hypot
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._paper.booster import MEMBERS_PER_BOOSTER, GentleBooster, Rows
from collaboost._paper.ensemble import Ensemble, Swap, train_apart
from collaboost._paper.row_store import IndexedRows, RowStore, Subset
from collaboost._paper.stumps import TOL, Stumps, score
from collaboost._progress import ProgressCallback

MOST_EXCHANGES, MOST_PROBES = 8, 2_000_000
PROBES_PER_BOOSTER = MEMBERS_PER_BOOSTER // 2

# The slots of the later member and of the earlier one, whose rows change places pairwise.
Probe: TypeAlias = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Member:
    slots: Integers
    stumps: Stumps
    loss: float


Pair: TypeAlias = tuple[Member, Member]


class Outcome(NamedTuple):
    """What a probe leaves to each of the two members."""

    stumps: tuple[Stumps, Stumps]
    losses: tuple[float, float]


def check_size(n_members: int, n_exchanges: int) -> None:
    if n_exchanges > MOST_EXCHANGES or (
        (comb(2 * n_exchanges, n_exchanges) - 1) * comb(n_members, 2) > MOST_PROBES
    ):
        raise ValueError(
            f"S-CLB cannot finish with n_exchanges={n_exchanges} and {n_members} members: each "
            f"pair retrains for C(2n, n) − 1 probes. The limits are n_exchanges={MOST_EXCHANGES} "
            f"and {MOST_PROBES:,} probes in all."
        )


def margins(rows: Rows, stumps: Stumps, positions: Integers) -> Floats:
    return np.asarray(rows.labels(positions) * score(stumps, rows.matrix.codes)[positions])


def clipped_loss(rows: Rows, stumps: Stumps, slots: Integers | None) -> float:
    """The weighted mean of clip(1 − y F / T, 0, 1) over some slots, or over all rows."""
    positions = np.arange(rows.matrix.n_rows) if slots is None else slots
    losses = np.clip(1 - margins(rows, stumps, positions) / len(stumps.records), 0, 1)
    weights = rows.weights[positions]
    return float((losses * weights).sum() / weights.sum())


def _among(rows: IndexedRows, pair: Pair) -> Pair:
    later, earlier = (replace(member, slots=rows.places_of(member.slots)) for member in pair)
    return later, earlier


def list_probes(
    some: IndexedRows, threads: ThreadPool, pair: Pair, n_exchanges: int
) -> list[Probe]:
    rows, pair = some.rows, _among(some, pair)
    offers = []
    for member, other in pair, pair[::-1]:
        free = np.flatnonzero(~np.isin(member.slots, other.slots, kind="table"))
        rounded = np.floor(margins(rows, member.stumps, member.slots[free]) * 1e9 + 0.5)
        offers.append(free[np.argsort(rounded, kind="stable")[:n_exchanges]].tolist())
    n = min(map(len, offers))
    return [
        (list(given), list(taken))
        for size in range(1, n + 1)
        for given, taken in product(*(combinations(slots[:n], size) for slots in offers))
    ]


def swapped(pair: Pair, probe: Probe) -> tuple[Integers, Integers]:
    later, earlier = pair[0].slots.copy(), pair[1].slots.copy()
    later[probe[0]], earlier[probe[1]] = earlier[probe[1]], later[probe[0]]
    return later, earlier


def batches(probes: list[Probe]) -> list[list[Probe]]:
    return [probes[i : i + PROBES_PER_BOOSTER] for i in range(0, len(probes), PROBES_PER_BOOSTER)]


def run_probes(
    some: IndexedRows, threads: ThreadPool, batch: tuple[Pair, list[Probe]]
) -> list[Outcome]:
    """Retrain both members for each of a batch of probes. Losses are on their own subsets."""
    rows, pair, probes = some.rows, _among(some, batch[0]), batch[1]
    in_pair = np.zeros(rows.matrix.n_rows, bool)
    in_pair[pair[0].slots] = in_pair[pair[1].slots] = True
    own, place = (
        rows.take(np.flatnonzero(in_pair)),
        np.cumsum(in_pair, dtype=pair[0].slots.dtype) - 1,
    )
    subsets = [place[slots] for probe in probes for slots in swapped(pair, probe)]
    booster = GentleBooster(own, subsets)
    booster.train(len(pair[0].stumps.records), threads)
    stumps = booster.stumps_by_member()
    losses = [clipped_loss(own, trained, slots) for trained, slots in zip(stumps, subsets)]
    return [
        Outcome((stumps[lane], stumps[lane + 1]), (losses[lane], losses[lane + 1]))
        for lane in range(0, len(subsets), 2)
    ]


def best_probe(pair: Pair, outcomes: Sequence[Outcome]) -> int | None:
    best, best_distance = None, 0.0
    for index, outcome in enumerate(outcomes):
        gains = [member.loss - loss for member, loss in zip(pair, outcome.losses)]
        if min(gains) >= -TOL and hypot(*gains) > best_distance + 2 * TOL:
            best, best_distance = index, hypot(*gains)
    return best


def pairs_in_order(n_members: int) -> Iterator[tuple[int, int]]:
    return ((j, k) for j in range(1, n_members) for k in range(j - 1, -1, -1))


def _own_loss(some: IndexedRows, threads: ThreadPool, stumps: Stumps, slots: Integers) -> float:
    return clipped_loss(some.rows, stumps, some.places_of(slots))


def _loss_sums(partition: IndexedRows, threads: ThreadPool, members: list[Stumps]) -> Floats:
    """Each member's weighted loss on the partition, and last the partition's weight."""
    losses = [clipped_loss(partition.rows, stumps, None) for stumps in members]
    return np.asarray(np.append(losses, 1) * partition.rows.weights.sum())


def _losses_on_all(store: RowStore, members: list[Stumps]) -> list[float]:
    sums = np.sum(store.partitions.query(_loss_sums, members), axis=0)
    return list(sums[:-1] / sums[-1])


def _improve(
    members: list[Member],
    try_probes: Callable[[Pair], tuple[list[Probe], list[Outcome]]],
    report: ProgressCallback,
) -> Ensemble:
    swaps, snapshots = [], [[members[0].stumps]]
    pair_losses = [float(np.mean([member.loss for member in members]))]
    for step, (j, k) in enumerate(pairs_in_order(len(members)), 1):
        pair = members[j], members[k]
        probes, outcomes = try_probes(pair)
        if (best := best_probe(pair, outcomes)) is not None:
            for slot_j, slot_k in zip(*probes[best]):
                row_j, row_k = int(pair[0].slots[slot_j]), int(pair[1].slots[slot_k])
                swaps += [
                    Swap(step, j, k, slot_j, row_j, row_k),
                    Swap(step, k, j, slot_k, row_k, row_j),
                ]
            members[j], members[k] = map(Member, swapped(pair, probes[best]), *outcomes[best])
        pair_losses.append(float(np.mean([member.loss for member in members])))
        if k == 0:
            snapshots.append([member.stumps for member in members[: j + 1]])
        report(step, comb(len(members), 2))
    subsets, stumps = [m.slots for m in members], [m.stumps for m in members]
    return Ensemble(subsets, stumps, swaps, snapshots, pair_losses)


@dataclass(frozen=True, kw_only=True)
class SCLB:
    n_exchanges: int
    loss_on_all: bool
    retrains_pairs: ClassVar[bool] = True

    def train(
        self, store: RowStore, subsets: Sequence[Subset], n_rounds: int, report: ProgressCallback
    ) -> Ensemble:
        check_size(len(subsets), self.n_exchanges)
        start = train_apart(store, subsets, n_rounds, lambda *_: None)
        if self.loss_on_all:
            losses = _losses_on_all(store, start.stumps)
        else:
            members = zip(start.stumps, start.subsets)
            losses = [store.rows_of(slots).query(_own_loss, s, slots)[0] for s, slots in members]
        trained = list(map(Member, start.subsets, start.stumps, losses))
        return _improve(trained, partial(self._try_probes, store), report)

    def _try_probes(self, store: RowStore, pair: Pair) -> tuple[list[Probe], list[Outcome]]:
        rows = store.rows_of(pair[0].slots, pair[1].slots)
        (probes,) = rows.query(list_probes, pair, self.n_exchanges)
        found = rows.query_each(run_probes, [(pair, batch) for batch in batches(probes)])
        outcomes = [outcome for batch in found for outcome in batch]
        if self.loss_on_all and outcomes:
            losses = _losses_on_all(store, [s for outcome in outcomes for s in outcome.stumps])
            both = zip(losses[::2], losses[1::2])
            outcomes = [outcome._replace(losses=new) for outcome, new in zip(outcomes, both)]
        return probes, outcomes
