"""A training set that is binned, and spread over a cluster."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from distributed import Future
from pandas.util import hash_array

from collaboost._arrays import position_type
from collaboost._boosting.binned_matrix import code_type
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ONE_THREAD
from collaboost._datasets.dataset import (
    BinnedRows,
    DatasetInfo,
    RowBlock,
    RowTotals,
    Schema,
    dataset_info,
    join_rows,
    totals_of,
)
from collaboost._features.feature import Kind
from collaboost._paper.row_store import GroupNeeds, RowStore, row_store_of
from collaboost.dask._cluster import Cluster
from collaboost.dask._executor import ClusterExecutor
from collaboost.dask._features import Summary, groups_of, read_partition
from collaboost.dask._partitions import Partition
from collaboost.dask._row_store import ClusterRowStore, group_size


class _Plan(NamedTuple):
    schema: Schema
    n_given: int
    heaviest: float
    mean_weight: float
    objects: dict[int, Kind]


def _bin(partition: Partition, first: int, plan: _Plan) -> BinnedRows:
    data = read_partition(partition, plan.schema.exposure, plan.objects, first)
    rows = plan.schema.bin(data, ONE_THREAD, partition.offset)
    return replace(
        rows,
        weights=rows.weights / plan.heaviest / (plan.mean_weight / plan.heaviest),
        groups=groups_of(partition, data),
        numbers=rows.numbers.astype(position_type(plan.n_given)) + first,
    )


def _add_totals(*parts: RowTotals) -> RowTotals:
    return RowTotals._make(map(sum, zip(*parts)))


def _split(part: BinnedRows, n_blocks: int, seed: int) -> list[BinnedRows]:
    """Rows go to blocks by a hash, so a block is a fair sample however the table is sorted."""
    keys = (part.numbers if part.groups is None else part.groups).astype(np.uint64)
    blocks = (hash_array(keys + np.uint64(seed)) % np.uint64(n_blocks)).astype(np.intp)
    ends = np.cumsum(np.bincount(blocks, minlength=n_blocks))[:-1]
    return list(map(part.take, np.split(np.argsort(blocks, kind="stable"), ends)))


def _block(number: int, *parts: BinnedRows) -> RowBlock:
    return RowBlock(join_rows(*parts), number)


@dataclass
class PartitionedDataset:
    cluster: Cluster
    parts: list[Future]
    info: DatasetInfo
    block_rows: int
    threads = ONE_THREAD
    is_in_memory = False

    def _hand_over(self) -> list[Future]:
        """Dask frees the partitions once their rows are in another form."""
        parts, self.parts = self.parts, []
        return parts

    @property
    def _code_bytes(self) -> int:
        """In one row."""
        kind = code_type(self.info.n_rows, max(map(len, self.info.counts)))
        return len(self.info.features) * np.dtype(kind).itemsize

    def blocks(self, seed: int, bytes_per_row: int) -> Executor[RowBlock]:
        cluster, n_blocks = self.cluster, -(-self.info.n_rows // self.block_rows)
        n_rows = self.info.n_rows // n_blocks
        n_bytes = n_rows * (bytes_per_row + 2 * self._code_bytes)
        cluster.require_room(n_bytes, f"A block of {n_rows:,} rows", "Lower block_rows.")
        split = [cluster.submit(_split, part, n_blocks, seed) for part in self._hand_over()]
        blocks = [
            cluster.submit(_block, number, *(cluster.item(part, number) for part in split))
            for number in range(n_blocks)
        ]
        return ClusterExecutor(cluster, blocks)

    def row_store(self, precision: type, needs: GroupNeeds) -> RowStore:
        size = group_size(self.cluster, needs, self.info.n_rows, self.block_rows, self._code_bytes)
        return ClusterRowStore(self.cluster, self._hand_over(), precision, size)


row_store_of.register(PartitionedDataset, PartitionedDataset.row_store)


def bin_partitions(
    cluster: Cluster, parts: list[Delayed], schema: Schema, summary: Summary, block_rows: int
) -> PartitionedDataset:
    given, sizes = np.array(summary.sizes).T
    n_given, mean_weight = int(given.sum()), summary.total_weight / schema.n_rows
    plan = _Plan(schema, n_given, summary.heaviest, mean_weight, summary.objects)
    shared, firsts = dask.delayed(plan, traverse=False), (np.cumsum(given) - given).tolist()
    binned = cluster.client.compute(
        [dask.delayed(_bin)(p, first, shared) for p, first, n in zip(parts, firsts, sizes) if n]
    )
    totals = cluster.fold(_add_totals, [cluster.submit(totals_of, p, schema.loss) for p in binned])
    return PartitionedDataset(cluster, binned, dataset_info(schema, totals, n_given), block_rows)
