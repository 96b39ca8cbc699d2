"""Agreeing on levels, classes and bins, which come out as they would on one machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from pandas.util import hash_array

from collaboost._arrays import Floats, Integers, Values
from collaboost._compute.threads import ONE_THREAD
from collaboost._datasets.dataset import DataSpec
from collaboost._datasets.training_set import TrainingSet, read_rows
from collaboost._features import inference
from collaboost._features.calendar import SeenValues, merge_seen_values, seen_values
from collaboost._features.cuts import Binning, ColumnSample
from collaboost._features.declared import Declared, groups_by_column, without_special_values
from collaboost._features.feature import Feature, Kind, Unit
from collaboost._features.rare_levels import (
    NO_LEVELS,
    LevelCounts,
    Naming,
    Observed,
    Totals,
    count_levels,
)
from collaboost._features.target import (
    check_classes,
    distinct_values,
    number_groups,
    refuse_missing,
)
from collaboost._messages import quoted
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
    exposure: str | int | None
    declared: Declared
    objects: dict[int, Kind] | None = None  # None until all partitions have been seen

    def rows(self, partition: Partition) -> TrainingSet:
        data = read_partition(partition, self.exposure, self.objects or {})
        return replace(data, table=without_special_values(data.table, self.declared))


@dataclass(frozen=True)
class Summary:
    """What some partitions hold, without any of their rows."""

    sizes: list[tuple[int, int]]  # each one's rows as given, and those of positive weight
    names: tuple[str, ...] | None = None
    kinds: tuple[Kind | None, ...] = ()  # None while a column has shown no value
    extremes: Floats = field(default_factory=lambda: np.empty((3, 0)))
    # By column: each level's count, or None for an id with too many to keep.
    levels: dict[int, LevelCounts | None] = field(default_factory=dict)
    labels: Values = field(default_factory=lambda: np.empty(0))
    heaviest: float = 0.0
    total_weight: float = 0.0
    units: dict[int, Unit] = field(default_factory=dict)
    orders: dict[int, list[str]] = field(default_factory=dict)  # of levels, where one is declared
    calendar: SeenValues = field(default_factory=dict)
    # A group counts once in each of its partitions. The trained model is checked again.
    totals: Totals = field(default_factory=Totals)
    # By column of text, what its values seem to have been.
    objects: dict[int, Kind] = field(default_factory=dict)


def summarise(partition: Partition, number: int, reading: _Reading) -> Summary:
    with naming_partition(number):
        data = reading.rows(partition)
        groups = groups_of(partition, data)
    sizes, table = [(data.n_given, data.n_rows)], data.table
    if data.n_rows == 0:
        return Summary(sizes)
    extremes = inference.find_extremes(table.values, ONE_THREAD)
    kinds = tuple(kind if n < data.n_rows else None for kind, n in zip(table.kinds, extremes[2]))
    names = table.names or inference.default_names(len(kinds))
    observed = Observed(data.observations, None if groups is None else number_groups(groups))
    objects: dict[int, Kind] = dict.fromkeys(table.levels, "categorical")
    for column in converted_columns(partition.X) if reading.objects is None else ():
        if column in table.levels:
            objects[column] = kind_before_text(table.levels[column])
    levels = {
        c: _bounded(names[c], count_levels(table, c, observed)) if kind == "categorical" else None
        for c, kind in objects.items()
    }
    labels = _distinct(data.target) if reading.has_classes else np.empty(0)
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    return Summary(
        sizes=sizes,
        names=table.names,
        kinds=kinds,
        extremes=extremes,
        levels=levels,
        labels=labels,
        heaviest=weights.max(),
        total_weight=weights.sum(),
        units=table.units,
        orders={column: table.levels[column] for column in table.ordered},
        calendar=seen_values(table),
        totals=observed.totals(data.n_rows),
        objects=objects,
    )


def _distinct(target: Floats) -> Floats:
    labels = distinct_values(target, "Unknown label type: y")
    if len(labels) > 1:
        check_classes(labels)
    return labels


def _bounded(name: str, counts: LevelCounts) -> LevelCounts | None:
    if len(counts.rows) > inference.MAX_LEVELS and inference.is_identifier(counts):
        return None
    inference.refuse_many_levels(name, len(counts.rows))
    return counts


def merge(*summaries: Summary) -> Summary:
    sizes = [size for summary in summaries for size in summary.sizes]
    filled = [summary for summary in summaries if summary.kinds]
    if not filled:
        return Summary(sizes)
    if len({(summary.names, len(summary.kinds)) for summary in filled}) > 1:
        raise ValueError("The partitions do not all have the same columns.")
    names, kinds = filled[0].names or inference.default_names(len(filled[0].kinds)), []
    for name, seen in zip(names, zip(*(summary.kinds for summary in filled))):
        found = sorted(set(seen) - {None})
        if len(found) > 1:
            raise ValueError(
                f"Column {quoted(name)} is {' in some partitions and '.join(found)} in others."
            )
        kinds.append(found[0] if found else None)
    levels, objects = {}, dict[int, Kind]()
    for column in {column for summary in filled for column in summary.levels}:
        parts = [summary.levels.get(column, NO_LEVELS) for summary in filled]
        total = sum(filter(None, parts), NO_LEVELS)
        levels[column] = None if None in parts else _bounded(names[column], total)
        seeming = {summary.objects[column] for summary in filled if column in summary.objects}
        # A partition that took the column for objects has not counted its levels.
        objects[column] = "ignored" if len(seeming) > 1 else seeming.pop()
    labels = [summary.labels for summary in filled]
    return replace(
        filled[0],
        sizes=sizes,
        kinds=tuple(kinds),
        extremes=inference.merge_extremes([summary.extremes for summary in filled]),
        levels=levels,
        labels=_distinct(np.concatenate(labels)),
        heaviest=max(summary.heaviest for summary in filled),
        total_weight=sum(summary.total_weight for summary in filled),
        units={column: unit for summary in filled for column, unit in summary.units.items()},
        orders=_shared_orders(filled),
        calendar=merge_seen_values([summary.calendar for summary in filled]),
        totals=Totals(*map(sum, zip(*(summary.totals for summary in filled)))),
        objects=objects,
    )


def _shared_orders(summaries: list[Summary]) -> dict[int, list[str]]:
    """An order holds only if every partition that has the column's levels declares it."""
    orders = {column: order for summary in summaries for column, order in summary.orders.items()}
    return {
        column: order
        for column, order in orders.items()
        if all(each.orders.get(column) == order for each in summaries if column in each.levels)
    }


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
    columns: list[inference.NumberColumn],
    binning: Binning,
    naming: Naming,
    is_whole: bool,
    *samples: Floats,
) -> list[Feature]:
    features = []
    for column, planes in zip(columns, np.concatenate(samples, axis=1).transpose(2, 0, 1)):
        sample = ColumnSample(planes[0], planes[1] if len(planes) > 1 else None, is_whole)
        features.append(inference.describe_numbers(column, sample, binning, naming))
    return features


class InferredFeatures(NamedTuple):
    features: tuple[Feature, ...]
    summary: Summary
    n_rows: int
    objects: dict[int, Kind]


def infer_on_cluster(cluster: Cluster, parts: list[Delayed], spec: DataSpec) -> InferredFeatures:
    """Two passes over the partitions, or three if Dask has made text of objects. None keeps them in
    memory."""
    client, has_classes = cluster.client, spec.has_classes

    def summarised(objects: dict[int, Kind] | None) -> tuple[Summary, Delayed]:
        reading = dask.delayed(
            _Reading(has_classes, spec.exposure, spec.declared, objects), traverse=False
        )
        each = [dask.delayed(summarise)(p, i, reading) for i, p in enumerate(parts)]
        return cluster.fold(merge, client.compute(each)), reading

    summary, reading = summarised(None)
    objects: dict[int, Kind] = {
        c: kind for c, kind in summary.objects.items() if kind in ("boolean", "date")
    }
    if set(summary.objects.values()) - {"categorical"}:
        summary, reading = summarised(objects)
    sizes = np.array([kept for _, kept in summary.sizes])
    n_rows = int(sizes.sum())
    if n_rows == 0:
        raise ValueError("X has no rows, or none with a weight above zero.")
    if has_classes:
        check_classes(summary.labels)
    binning, names = (
        spec.binning(n_rows, len(summary.labels)),
        summary.names or inference.default_names(len(summary.kinds)),
    )
    naming = Naming(summary.totals, spec.min_cell_size, binning.as_in_paper)
    sampled, firsts = inference.quantile_rows(n_rows, binning), np.cumsum(sizes) - sizes
    rows: Sequence[Integers | None] = [None] * len(parts)
    if sampled is not None:
        rows = [
            own - first
            for own, first in zip(np.split(sampled, np.searchsorted(sampled, firsts[1:])), firsts)
        ]
    groups = np.array_split(
        np.setdiff1d(np.arange(len(names)), list(summary.levels)).astype(int), COLUMN_GROUPS
    )
    samples = client.compute(
        [
            dask.delayed(_sample_columns)(p, own, groups, reading)
            for p, own, n in zip(parts, rows, sizes)
            if n
        ]
    )
    described = []
    for index, group in enumerate(groups):
        columns = [
            inference.NumberColumn(
                names[c],
                summary.kinds[c] or "numeric",
                summary.units.get(c),
                summary.extremes[:, c],
            )
            for c in group
        ]
        described.append(
            cluster.submit(
                _describe,
                columns,
                binning,
                naming,
                sampled is None,
                *(cluster.item(s, index) for s in samples),
            )
        )
    found: list[list[Feature]] = cluster.gather(described)
    features = dict(zip(np.concatenate(groups).tolist(), (f for some in found for f in some)))
    level_groups = groups_by_column(spec.declared, names)
    for column, counts in summary.levels.items():
        features[column] = inference.describe_text(
            names[column],
            counts or NO_LEVELS,
            bool(summary.extremes[2, column]),
            summary.orders.get(column),
            naming,
            level_groups.get(column, ()),
        )
        inference.warn_of_odd_text(
            features[column], None if counts is None else sorted(counts.rows)
        )
    return InferredFeatures(
        tuple(features[column] for column in range(len(names))), summary, n_rows, objects
    )
