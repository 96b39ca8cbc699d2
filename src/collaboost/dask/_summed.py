"""Noticing a summed table of classes, whose weights are counts, as a local fit does."""

from typing import NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from pandas.util import hash_array

from collaboost._arrays import Floats, Integers
from collaboost._datasets.training_set import could_be_counts, is_summed, read_rows
from collaboost._features.fingerprints import hashed_with
from collaboost.dask._cluster import Cluster
from collaboost.dask._partitions import Partition, naming_partition

MOST_JUDGED = 1_000_000  # Those with the lowest hashes are a fair sample of the sets of values.


class _Hashed(NamedTuple):
    value_sets: Integers
    classes: Integers
    weights: Floats


def _hashed(partition: Partition, number: int) -> _Hashed | None:
    if partition.counts is not None or partition.groups is not None:
        return None
    with naming_partition(number):
        data = read_rows(partition.X, partition.y, partition.sample_weight, None)
    if data.weights is None or not could_be_counts(data.weights):
        return None
    values = data.table.values.astype(np.float64)
    for column, levels in data.table.levels.items():  # Each partition numbers them in its own way.
        codes = np.nan_to_num(values[:, column], nan=-1).astype(np.intp)
        values[:, column] = np.append(hash_array(np.array(levels, object)), np.nan)[codes]
    value_sets = hashed_with(np.ones(data.n_rows, np.uint64), values)
    return _lowest(_Hashed(value_sets, hash_array(data.target.astype(object)), data.weights))


def _lowest(*parts: _Hashed | None) -> _Hashed | None:
    if any(part is None for part in parts):
        return None
    whole = _Hashed(*map(np.concatenate, zip(*filter(None, parts))))
    kept = np.argsort(whole.value_sets)[:MOST_JUDGED]
    return _Hashed(whole.value_sets[kept], whole.classes[kept], whole.weights[kept])


def _counted(partition: Partition) -> Partition:
    return partition._replace(sample_weight=None, counts=partition.sample_weight)


def with_evident_counts(cluster: Cluster, parts: list[Delayed]) -> list[Delayed]:
    each = [dask.delayed(_hashed)(part, number) for number, part in enumerate(parts)]
    found = cluster.fold(_lowest, cluster.client.compute(each))
    if found is None or not is_summed(*found):
        return parts
    return list(map(dask.delayed(_counted), parts))
