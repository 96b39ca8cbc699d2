"""A training set that is binned, and spread over a cluster."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from distributed import Future
from pandas.util import hash_array

from collaboost._arrays import Floats, position_type
from collaboost._boosting.binned_matrix import code_type
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ONE_THREAD
from collaboost._datasets.dataset import (
    BinnedRows,
    DatasetInfo,
    DataSpec,
    RowBlock,
    bin_training_rows,
    class_totals,
    join_rows,
)
from collaboost._features.calendar import offered_features
from collaboost._features.declared import as_counted, with_declared
from collaboost._features.exposure import without_bins
from collaboost._features.feature import Feature, Kind
from collaboost._losses.base import Loss
from collaboost._losses.cox import stratified
from collaboost._paper.row_store import GroupNeeds, RowStore, row_store_of
from collaboost.dask._cluster import Cluster
from collaboost.dask._executor import ClusterExecutor
from collaboost.dask._features import InferredFeatures, groups_of, read_partition
from collaboost.dask._partitions import Partition
from collaboost.dask._row_store import ClusterRowStore, group_size


class _Binning(NamedTuple):
    features: tuple[Feature, ...]
    loss: Loss
    n_rows: int
    n_given: int
    heaviest: float
    mean_weight: float
    is_for_solver: bool
    exposure: str | None
    objects: dict[int, Kind]


def _bin(partition: Partition, first: int, plan: _Binning) -> BinnedRows:
    data = read_partition(partition, plan.exposure, plan.objects, first)
    rows = bin_training_rows(
        data,
        plan.features,
        plan.loss,
        plan.n_rows,
        ONE_THREAD,
        partition.offset,
        plan.is_for_solver,
    )
    return replace(
        rows,
        weights=rows.weights / plan.heaviest / (plan.mean_weight / plan.heaviest),
        groups=groups_of(partition, data),
        numbers=rows.numbers.astype(position_type(plan.n_given)) + first,
    )


class _Totals(NamedTuple):
    by_cell: Floats
    by_class: Floats
    uses_offset: bool
    n_counted: float


def _totals(rows: BinnedRows, loss: Loss) -> _Totals:
    counts = rows.matrix.counts(rows.weights)
    n_counted = 0.0 if rows.counts is None else float(rows.counts.sum())
    return _Totals(counts, class_totals(rows, loss), rows.offset is not None, n_counted)


def _add_totals(*totals: _Totals) -> _Totals:
    by_cell, by_class, uses_offset, n_counted = zip(*totals)
    return _Totals(
        np.sum(by_cell, axis=0), np.sum(by_class, axis=0), any(uses_offset), sum(n_counted)
    )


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
    cluster: Cluster,
    parts: list[Delayed],
    inferred: InferredFeatures,
    spec: DataSpec,
    loss: Loss,
    block_rows: int,
) -> PartitionedDataset:
    features, summary, n_rows, objects = inferred
    features, exposure = without_bins(features, spec.exposure)
    features = with_declared(features, spec.declared, exposure, summary.levels)
    features, loss = stratified(loss, features, spec.strata)
    if spec.offers_calendar:
        max_bins = spec.binning(n_rows, len(loss.labels)).max_bins
        features += offered_features(features, summary.calendar, max_bins)
    given, sizes = np.array(summary.sizes).T
    n_given, mean_weight = int(given.sum()), summary.total_weight / n_rows
    plan = _Binning(
        features,
        loss,
        n_rows,
        n_given,
        summary.heaviest,
        mean_weight,
        spec.is_for_solver,
        exposure,
        objects,
    )
    shared, firsts = dask.delayed(plan, traverse=False), (np.cumsum(given) - given).tolist()
    binned = cluster.client.compute(
        [
            dask.delayed(_bin)(part, first, shared)
            for part, first, n in zip(parts, firsts, sizes)
            if n
        ]
    )
    totals = cluster.fold(_add_totals, [cluster.submit(_totals, part, loss) for part in binned])
    counts = np.split(totals.by_cell, np.cumsum([f.missing_cell + 1 for f in features])[:-1])
    info = DatasetInfo(
        features=as_counted(features, counts),
        by_name=summary.names is not None,
        loss=loss,
        counts=counts,
        class_totals=totals.by_class,
        n_rows=n_rows,
        n_given=n_given,
        uses_offset=totals.uses_offset,
        exposure=exposure,
        n_counted=totals.n_counted or None,
    )
    return PartitionedDataset(cluster, binned, info, block_rows)
