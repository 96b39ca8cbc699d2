"""Agreeing on levels, classes and bins, which come out as they would on one machine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import dask
import numpy as np
from dask.delayed import Delayed
from pandas.util import hash_array

from collaboost._arrays import Floats, Integers, Values
from collaboost._compute.threads import ONE_THREAD
from collaboost._datasets.dataset import DataSpec, Schema, infer_schema, ordinary_values
from collaboost._datasets.options import FitOptions
from collaboost._datasets.training_set import TrainingSet, read_rows
from collaboost._features.cuts import Binning, ColumnSample
from collaboost._features.feature import Feature, Kind
from collaboost._features.inference import (
    NumberColumn,
    TableSummary,
    add_summaries,
    describe_numbers,
    quantile_rows,
    summarise,
)
from collaboost._features.rare_levels import Naming, Observed
from collaboost._features.target import (
    check_classes,
    distinct_values,
    number_groups,
    refuse_missing,
)
from collaboost._losses.base import Label
from collaboost.dask._cluster import Cluster
from collaboost.dask._objects import converted_columns, kind_before_text, restored
from collaboost.dask._partitions import Partition, checked_vector, naming_partition

COLUMN_GROUPS = 4


def read_partition(
    partition: Partition, exposure: str | int | None, objects: Mapping[int, Kind], first: int = 0
) -> TrainingSet:
    """`objects` are the columns that Dask has turned into text."""
    data = read_rows(
        partition.X, partition.y, partition.sample_weight, exposure, first, partition.counts
    )
    return replace(data, table=restored(data.table, objects))


def groups_of(partition: Partition, data: TrainingSet) -> Integers | None:
    """As hashes, which are the same on every worker."""
    if partition.groups is None:
        return None
    groups = data.keep(checked_vector("groups", partition.groups, data.n_given))
    refuse_missing("groups", groups)
    return np.asarray(hash_array(groups.astype(object) if groups.dtype.kind in "US" else groups))


@dataclass(frozen=True)
class _Reading:
    has_classes: bool
    options: FitOptions
    objects: dict[int, Kind] | None  # None until all partitions have been seen

    def rows(self, partition: Partition) -> TrainingSet:
        data = read_partition(partition, self.options.exposure, self.objects or {})
        return replace(data, table=ordinary_values(data.table, self.options))


@dataclass(frozen=True)
class Summary:
    """What some partitions hold, without any of their rows."""

    sizes: list[tuple[int, int]]  # each one's rows as given, and those of positive weight
    table: TableSummary | None = None  # None if they are empty
    labels: Values = field(default_factory=lambda: np.empty(0))
    heaviest: float = 0.0
    total_weight: float = 0.0
    # By column of text, what its values seem to have been.
    objects: dict[int, Kind] = field(default_factory=dict)


def _summarise(partition: Partition, number: int, reading: _Reading) -> Summary:
    with naming_partition(number):
        data = reading.rows(partition)
        groups = groups_of(partition, data)
    sizes, table = [(data.n_given, data.n_rows)], data.table
    if data.n_rows == 0:
        return Summary(sizes)
    objects: dict[int, Kind] = dict.fromkeys(table.levels, "categorical")
    for column in converted_columns(partition.X) if reading.objects is None else ():
        if column in table.levels:
            objects[column] = kind_before_text(table.levels[column])
    observed = Observed(data.observations, None if groups is None else number_groups(groups))
    own = summarise(table, observed, ONE_THREAD)
    unkept = {column: None for column, kind in objects.items() if kind != "categorical"}
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    return Summary(
        sizes=sizes,
        table=add_summaries([replace(own, levels=own.levels | unkept)]),
        labels=_distinct(data.target) if reading.has_classes else np.empty(0),
        heaviest=weights.max(),
        total_weight=weights.sum(),
        objects=objects,
    )


def _distinct(target: Floats) -> Floats:
    labels = distinct_values(target, "Unknown label type: y")
    if len(labels) > 1:
        check_classes(labels)
    return labels


def _merge(*summaries: Summary) -> Summary:
    sizes = [size for summary in summaries for size in summary.sizes]
    if not (filled := [summary for summary in summaries if summary.table]):
        return Summary(sizes)
    objects: dict[int, Kind] = {}
    for column, kind in (item for summary in filled for item in summary.objects.items()):
        # A partition that took the column for objects has not kept its levels.
        objects[column] = kind if objects.get(column, kind) == kind else "ignored"
    return Summary(
        sizes=sizes,
        table=add_summaries([summary.table for summary in filled if summary.table]),
        labels=_distinct(np.concatenate([summary.labels for summary in filled])),
        heaviest=max(summary.heaviest for summary in filled),
        total_weight=sum(summary.total_weight for summary in filled),
        objects=objects,
    )


def _sample_columns(
    partition: Partition, rows: Integers | None, groups: list[Integers], reading: _Reading
) -> list[Floats]:
    """Each column's sampled values, sorted apart, so that no row leaves its partition.

    A group's array is rows × columns, and has a second plane for any weights.
    """
    data, chosen = reading.rows(partition), slice(None) if rows is None else rows
    values = data.table.values[chosen].astype(np.float64)
    order = np.argsort(values, axis=0)
    planes: list[Floats] = [np.take_along_axis(values, order, axis=0)]
    if data.weights is not None:
        planes.append(data.weights[chosen][order])
    return [np.stack(planes)[..., columns] for columns in groups]


def _describe(
    columns: list[NumberColumn],
    binning: Binning,
    naming: Naming,
    is_whole: bool,
    *samples: Floats,
) -> list[Feature]:
    features = []
    for column, planes in zip(columns, np.concatenate(samples, axis=1).transpose(2, 0, 1)):
        sample = ColumnSample(planes[0], planes[1] if len(planes) > 1 else None, is_whole)
        features.append(describe_numbers(column, sample, binning, naming))
    return features


def _describe_on_cluster(
    cluster: Cluster,
    parts: list[Delayed],
    sizes: Integers,
    reading: Delayed,
    columns: dict[int, NumberColumn],
    binning: Binning,
    naming: Naming,
) -> list[Feature]:
    sampled, firsts = quantile_rows(int(sizes.sum()), binning), np.cumsum(sizes) - sizes
    rows: Sequence[Integers | None] = [None] * len(parts)
    if sampled is not None:
        by_part = np.split(sampled, np.searchsorted(sampled, firsts[1:]))
        rows = [own - first for own, first in zip(by_part, firsts)]
    groups = np.array_split(np.array(list(columns), int), COLUMN_GROUPS)
    sample = dask.delayed(_sample_columns)
    samples = cluster.client.compute(
        [sample(part, own, groups, reading) for part, own, n in zip(parts, rows, sizes) if n]
    )
    described = []
    for index, group in enumerate(groups):
        own = [columns[column] for column in group], binning, naming, sampled is None
        described.append(
            cluster.submit(_describe, *own, *(cluster.item(s, index) for s in samples))
        )
    found: list[list[Feature]] = cluster.gather(described)
    return [feature for some in found for feature in some]


def infer_on_cluster(
    cluster: Cluster,
    parts: list[Delayed],
    spec: DataSpec,
    on_labels: Callable[[list[Label]], None],
) -> tuple[Schema, Summary]:
    """Two passes over the partitions, or three if Dask has made text of objects. None keeps them in
    memory. The summary's `objects` are those to restore."""

    def summarised(objects: dict[int, Kind] | None) -> tuple[Summary, Delayed]:
        reading = dask.delayed(_Reading(spec.has_classes, spec.options, objects), traverse=False)
        each = [dask.delayed(_summarise)(p, i, reading) for i, p in enumerate(parts)]
        return cluster.fold(_merge, cluster.client.compute(each)), reading

    summary, reading = summarised(None)
    objects: dict[int, Kind] = {
        c: kind for c, kind in summary.objects.items() if kind in ("boolean", "date")
    }
    if set(summary.objects.values()) - {"categorical"}:
        summary, reading = summarised(objects)
    if summary.table is None:
        raise ValueError("X has no rows, or none with a weight above zero.")
    if spec.has_classes:
        check_classes(summary.labels)
    on_labels(summary.labels.tolist())
    sizes = np.array([kept for _, kept in summary.sizes])
    describe = partial(_describe_on_cluster, cluster, parts, sizes, reading)
    schema = infer_schema(summary.table, describe, spec, spec.make_loss(summary.labels))
    return schema, replace(summary, objects=objects)
