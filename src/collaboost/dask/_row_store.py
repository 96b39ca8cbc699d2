"""Gathering the rows that the paper's members hold, from all partitions."""

import sys
from collections.abc import Sequence

import numpy as np
from distributed import Future

from collaboost._arrays import Integers
from collaboost._compute.executor import Executor
from collaboost._datasets.dataset import BinnedRows
from collaboost._paper.booster import MEMBERS_PER_BOOSTER, Rows
from collaboost._paper.row_store import (
    GroupNeeds,
    GroupRows,
    IndexedRows,
    Subset,
    merge_rows,
)
from collaboost.dask._cluster import Cluster
from collaboost.dask._executor import ClusterExecutor

# Small groups give a cluster something to share out, and leave each short of the whole table.
GROUP_SIZE = 4
ROW_BYTES, LANE_BYTES = 40, 16


def _by_class(part: BinnedRows, firsts: tuple[int, int], precision: type) -> IndexedRows:
    """`firsts` has the positions of the partition's first negative and first positive row."""
    order = np.argsort(part.target, kind="stable")
    n_negative = int(np.count_nonzero(part.target == 0))
    positions = np.arange(len(order), dtype=part.numbers.dtype) + firsts[0]
    positions[n_negative:] += firsts[1] - firsts[0] - n_negative
    rows = Rows(part.matrix.take(order), n_negative, part.weights[order], precision)
    return IndexedRows(rows, positions)


def _numbers_by_class(part: BinnedRows) -> tuple[Integers, Integers]:
    return part.numbers[part.target == 0], part.numbers[part.target == 1]


def _sorted_union(*subsets: Integers) -> Integers:
    everything = np.sort(np.concatenate(subsets))
    return everything.compress(np.append(True, everything[1:] != everything[:-1]))


def _among(partition: IndexedRows, wanted: Integers) -> IndexedRows:
    positions = partition.all_positions
    places = np.minimum(np.searchsorted(wanted, positions), len(wanted) - 1)
    return partition.take(np.flatnonzero(wanted[places] == positions))


def _group(rows: IndexedRows, first_member: int, *subsets: Integers) -> GroupRows:
    return GroupRows(rows, first_member, subsets)


def group_size(
    cluster: Cluster, needs: GroupNeeds, n_rows: int, block_rows: int, code_bytes: int
) -> int:
    """How many members train in one task. A size that no worker can hold is refused."""

    def rows_of_group(size: int) -> int:
        return int(n_rows * (1 - (1 - needs.subsample) ** size))

    size = GROUP_SIZE if rows_of_group(GROUP_SIZE) <= block_rows else 1
    members, lanes = (max(size, 2), MEMBERS_PER_BOOSTER) if needs.retrains_pairs else (size, size)
    n_bytes = rows_of_group(members) * (ROW_BYTES + 3 * code_bytes + LANE_BYTES * lanes)
    remedy = "Lower block_rows or subsample." if size > 1 else "Lower subsample."
    cluster.require_room(n_bytes, f"A block of {rows_of_group(members):,} rows", remedy)
    return size


class ClusterRowStore:
    rounds_per_task = 100
    members_at_once = sys.maxsize

    def __init__(self, cluster: Cluster, parts: list[Future], precision: type, size: int) -> None:
        self.cluster, self.group_size = cluster, size
        numbers: list[tuple[Integers, Integers]] = cluster.gather(
            [cluster.submit(_numbers_by_class, part) for part in parts]
        )
        runs = [run for one_class in zip(*numbers) for run in one_class]
        firsts = np.cumsum([0, *map(len, runs)]).tolist()
        self.row_numbers, self.n_negative = np.concatenate(runs), firsts[len(parts)]
        self.parts = [
            cluster.submit(_by_class, part, both, precision)
            for part, both in zip(parts, zip(firsts, firsts[len(parts) :]))
        ]
        self.partitions: Executor[IndexedRows] = ClusterExecutor(cluster, self.parts)

    def _gathered(self, subsets: Sequence[Integers | Future]) -> Future:
        submit = self.cluster.submit
        wanted = submit(_sorted_union, *subsets)
        return submit(merge_rows, *(submit(_among, p, wanted) for p in self.parts))

    def rows_of(self, *subsets: Integers) -> Executor[IndexedRows]:
        return ClusterExecutor(self.cluster, [self._gathered(subsets)])

    def groups(self, subsets: Sequence[Subset]) -> Executor[GroupRows]:
        drawn, groups = list(map(self.cluster.submit, subsets)), []
        for first in range(0, len(drawn), self.group_size):
            own = drawn[first : first + self.group_size]
            groups.append(self.cluster.submit(_group, self._gathered(own), first, *own))
        return ClusterExecutor(self.cluster, groups)
