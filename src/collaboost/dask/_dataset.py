"""Partitions as bin numbers: the only form in which rows move between workers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import dask
import numpy as np

from collaboost._compute.jit import Array
from collaboost._compute.threads import ONE_THREAD
from collaboost._engine.binned_matrix import BinnedMatrix, code_type
from collaboost._engine.gentle.subsets import position_type
from collaboost._features.feature import Feature
from collaboost._features.target import as_outputs, check_offset, refuse_missing
from collaboost._training.newton.boosters import BinnedRows, count_outputs
from collaboost._training.training_set import bin_table
from collaboost.dask._cluster import Cluster, Future
from collaboost.dask._features import InferredFeatures, read_partition
from collaboost.dask._partitions import Partition, checked_vector


@dataclass(frozen=True)
class Binned:
    rows: BinnedRows
    numbers: Array  # each row's number in the whole of X
    groups: Array | None  # hashes, which are the same on every worker

    def __sizeof__(self) -> int:
        arrays = self.rows.matrix.codes, *self.rows[1:], self.numbers, self.groups
        return sum(array.nbytes for array in arrays if array is not None)

    def take(self, index: Array) -> "Binned":
        def some(array: Array | None) -> Any:
            return None if array is None else array[index]

        matrix, *rest = self.rows
        return Binned(
            BinnedRows(matrix.take(index), *map(some, rest)), some(self.numbers), some(self.groups)
        )


def joined(*parts: Binned) -> Binned:
    def join(arrays: Any) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    matrices, *rest = zip(*(part.rows for part in parts))
    matrix = BinnedMatrix(
        np.hstack([each.codes for each in matrices]), matrices[0].n_cells, matrices[0].categorical
    )
    numbers, groups = join([part.numbers for part in parts]), join([part.groups for part in parts])
    return Binned(BinnedRows(matrix, *map(join, rest)), numbers, groups)


class _Recipe(NamedTuple):
    features: tuple[Feature, ...]
    classes: Array | None
    n_rows: int
    n_given: int
    heaviest: float
    mean_weight: float


def _bin(partition: Partition, first: int, recipe: _Recipe) -> Binned:
    data = read_partition(partition)
    matrix = bin_table(data.table, recipe.features, recipe.n_rows, ONE_THREAD)
    target = as_outputs(data.target, recipe.classes)
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    offset, groups = partition.offset, partition.groups
    if offset is not None:
        offset = data.keep(check_offset(offset, (data.n_given, count_outputs(recipe.classes))))
    if groups is not None:
        from pandas.util import hash_array

        groups = data.keep(checked_vector("groups", groups, data.n_given))
        refuse_missing("groups", groups)
        groups = hash_array(groups.astype(object) if groups.dtype.kind in "US" else groups)
    numbers = data.keep(np.arange(first, first + data.n_given, dtype=position_type(recipe.n_given)))
    scaled = weights / recipe.heaviest / (recipe.mean_weight / recipe.heaviest)
    return Binned(
        BinnedRows(
            matrix, target if recipe.classes is None else target.astype(np.int16), scaled, offset
        ),
        numbers,
        groups,
    )


class CellCounts(NamedTuple):
    counts: Array
    class_totals: Array
    n_negative: list[int]  # by partition


def _tally(part: Binned, n_classes: int) -> CellCounts:
    matrix, target, weights, _ = part.rows
    totals = np.bincount(target, weights, n_classes) if n_classes else np.empty(0)
    return CellCounts(matrix.counts(weights), totals, [int(np.count_nonzero(target == 0))])


def _add_tallies(*tallies: CellCounts) -> CellCounts:
    counts, totals, n_negative = zip(*tallies)
    return CellCounts(
        np.sum(counts, axis=0), np.sum(totals, axis=0), [n for some in n_negative for n in some]
    )


@dataclass(frozen=True)
class PartitionedDataset:
    """A training set that is binned, and spread over the cluster."""

    parts: list[Future]
    sizes: list[int]
    n_given: int
    features: tuple[Feature, ...]
    by_name: bool
    classes: Array | None
    tally: CellCounts

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def counts(self) -> list[Array]:
        return np.split(
            self.tally.counts, np.cumsum([f.missing_cell + 1 for f in self.features])[:-1]
        )

    @property
    def code_bytes(self) -> int:
        """In one row."""
        kind = code_type(self.n_rows, max(feature.missing_cell + 1 for feature in self.features))
        return len(self.features) * np.dtype(kind).itemsize


def bin_partitions(
    cluster: Cluster, parts: list[Any], agreement: InferredFeatures
) -> PartitionedDataset:
    features, summary, n_rows = agreement
    given, sizes = np.array(summary.sizes).T
    n_given, classes = int(given.sum()), summary.labels
    recipe = _Recipe(
        features, classes, n_rows, n_given, summary.heaviest, summary.total_weight / n_rows
    )
    shared = dask.delayed(recipe, traverse=False)
    firsts = (np.cumsum(given) - given).tolist()
    binned = cluster.client.compute(
        [
            dask.delayed(_bin)(part, first, shared)
            for part, first, n in zip(parts, firsts, sizes)
            if n
        ]
    )
    n_classes = 0 if classes is None else len(classes)
    tally = cluster.fold(_add_tallies, [cluster.submit(_tally, part, n_classes) for part in binned])
    return PartitionedDataset(
        binned,
        sizes[sizes > 0].tolist(),
        n_given,
        features,
        summary.names is not None,
        classes,
        tally,
    )
