"""A training set in this machine's memory."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from collaboost._compute.executor import Executor, LocalExecutor
from collaboost._compute.memory import memory_limit
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import (
    BinnedRows,
    DatasetInfo,
    DataSpec,
    RowBlock,
    bin_training_rows,
    class_totals,
)
from collaboost._datasets.training_set import read_rows, with_evident_counts
from collaboost._features.calendar import offered_features, seen_values
from collaboost._features.declared import (
    as_counted,
    groups_by_column,
    with_declared,
    without_special_values,
)
from collaboost._features.exposure import without_bins
from collaboost._features.inference import default_names, infer_features
from collaboost._features.rare_levels import Observed
from collaboost._features.strata import with_strata_as_levels
from collaboost._features.table import TableLike
from collaboost._features.target import as_vector, find_classes, number_groups, scaled_to_mean_one
from collaboost._losses.cox import stratified


@dataclass
class LocalDataset:
    info: DatasetInfo
    rows: BinnedRows
    threads: ThreadPool
    is_in_memory = True

    def blocks(self, seed: int, bytes_per_row: int) -> Executor[RowBlock]:
        if (needed := len(self.rows) * bytes_per_row) > (available := memory_limit()):
            raise ValueError(
                f"This fit needs about {needed / 2**30:,.1f} GiB of memory, and there are "
                f"{available / 2**30:,.1f}. Use fewer rows or classes, or collaboost.dask."
            )
        return LocalExecutor([RowBlock(self.rows, 0)], self.threads)


def read_dataset(
    spec: DataSpec,
    threads: ThreadPool,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    counts: ArrayLike | None = None,
) -> LocalDataset:
    y = y if spec.read_target is None else spec.read_target(y)
    data = read_rows(X, y, sample_weight, spec.exposure, counts=counts)
    if data.n_given == 0:
        raise ValueError("X has no rows.")
    if spec.has_classes and spec.is_for_solver and counts is None and groups is None:
        data = with_evident_counts(data)
    if data.weights is not None:
        data = replace(data, weights=scaled_to_mean_one(data.weights))
    loss = spec.make_loss(find_classes(data.target) if spec.has_classes else np.empty(0))
    binning = spec.binning(data.n_rows, len(loss.labels))
    numbered = None
    if groups is not None:
        numbered = number_groups(data.keep(as_vector("groups", groups, data.n_given)))
    observed = Observed(data.observations, numbered)
    ordinary = with_strata_as_levels(without_special_values(data.table, spec.declared), spec.strata)
    names = ordinary.names or default_names(len(ordinary.kinds))
    level_groups = groups_by_column(spec.declared, names)
    features = infer_features(
        ordinary, binning, threads, data.weights, observed, spec.min_cell_size, level_groups
    )
    features, exposure = without_bins(features, spec.exposure)
    features = with_declared(features, spec.declared, exposure, data.table.levels)
    features, loss = stratified(loss, features, spec.strata)
    if spec.offers_calendar:
        features += offered_features(features, seen_values(data.table), binning.max_bins)
    rows = bin_training_rows(data, features, loss, data.n_rows, threads, offset, spec.is_for_solver)
    rows = replace(rows, groups=numbered)
    by_cell = rows.matrix.by_column(rows.matrix.counts(rows.weights))
    info = DatasetInfo(
        features=as_counted(features, by_cell),
        by_name=data.table.names is not None,
        loss=loss,
        counts=by_cell,
        class_totals=class_totals(rows, loss),
        n_rows=data.n_rows,
        n_given=data.n_given,
        uses_offset=offset is not None,
        exposure=exposure,
        n_counted=None if data.counts is None else float(data.counts.sum()),
    )
    return LocalDataset(info, rows, threads)
