"""S-CLB on a cluster. Each batch of a pair's probes is a task, and they run together."""

from dataclasses import replace

import numpy as np

from collaboost._collaboration import sclb
from collaboost._collaboration.sclb import Member, Outcome, Pair, Probe
from collaboost._compute.jit import Array
from collaboost._compute.threads import ONE_THREAD
from collaboost._engine.gentle.ensemble import Ensemble, ProgressCallback
from collaboost._engine.gentle.stumps import Stumps
from collaboost.dask._rows import IndexedRows, RowStore, merged


def _within(piece: IndexedRows, pair: Pair) -> Pair:
    first, second = (replace(member, slots=piece.find(member.slots)) for member in pair)
    return first, second


def _own_loss(piece: IndexedRows, stumps: Stumps, slots: Array) -> float:
    return sclb.clipped_loss(piece.rows, stumps, piece.find(slots))


def _loss_sums(piece: IndexedRows, members: list[Stumps]) -> Array:
    """Each member's weighted loss on one partition, and last the partition's weight."""
    losses = [sclb.clipped_loss(piece.rows, stumps, None) for stumps in members]
    return np.asarray(np.append(losses, 1) * piece.rows.weights.sum())


def _list_probes(
    piece: IndexedRows, pair: Pair, n_exchanges: int
) -> tuple[list[Probe], IndexedRows]:
    """The probes, and the few rows that they may move."""
    own = _within(piece, pair)
    probes = sclb.list_probes(piece.rows, own, n_exchanges)
    offered = [
        member.slots[slots] for member, slots in zip(own, probes[-1] if probes else ([], []))
    ]
    return probes, piece.take(np.unique(np.concatenate(offered)))


def _run_probes(piece: IndexedRows, pair: Pair, probes: list[Probe]) -> list[Outcome]:
    return sclb.run_probes(piece.rows, _within(piece, pair), probes, False, ONE_THREAD)


def improve_pairs(
    store: RowStore, start: Ensemble, n_exchanges: int, on_all: bool, report: ProgressCallback
) -> Ensemble:
    cluster = store.cluster
    homes = [store.rows_of(slots) for slots in start.subsets]
    travellers: list[IndexedRows] = []  # Every row that may have left its first member.

    def losses_on_all(members: list[Stumps]) -> list[float]:
        sums = np.sum(
            cluster.gather([cluster.submit(_loss_sums, p, members) for p in store.pieces]), axis=0
        )
        return list(sums[:-1] / sums[-1])

    def try_probes(j: int, k: int, pair: Pair) -> tuple[list[Probe], list[Outcome]]:
        piece = cluster.submit(merged, homes[j], homes[k], *travellers)
        ((probes, offered),) = cluster.gather(
            [cluster.submit(_list_probes, piece, pair, n_exchanges)]
        )
        travellers[:] = [merged(offered, *travellers)]
        found = cluster.gather(
            [cluster.submit(_run_probes, piece, pair, batch) for batch in sclb.batches(probes)]
        )
        outcomes = [outcome for some in found for outcome in some]
        if on_all and outcomes:
            losses = losses_on_all([stumps for outcome in outcomes for stumps in outcome.stumps])
            outcomes = [
                o._replace(losses=both) for o, both in zip(outcomes, zip(losses[::2], losses[1::2]))
            ]
        return probes, outcomes

    if on_all:
        losses = losses_on_all(start.stumps)
    else:
        losses = cluster.gather(
            [cluster.submit(_own_loss, *each) for each in zip(homes, start.stumps, start.subsets)]
        )
    return sclb.improve(list(map(Member, start.subsets, start.stumps, losses)), try_probes, report)
