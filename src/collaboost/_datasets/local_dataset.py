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
    dataset_info,
    infer_schema,
    ordinary_values,
    totals_of,
)
from collaboost._datasets.training_set import read_rows, with_evident_counts
from collaboost._features.inference import describe_in_memory, summarise
from collaboost._features.rare_levels import Observed
from collaboost._features.table import TableLike
from collaboost._features.target import as_vector, find_classes, number_groups, scaled_to_mean_one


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
    threads: ThreadPool,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    offset: ArrayLike | None,
    counts: ArrayLike | None,
    spec: DataSpec,
) -> LocalDataset:
    y = y if spec.read_target is None else spec.read_target(y)
    data = read_rows(X, y, sample_weight, spec.options.exposure, counts=counts)
    if data.n_given == 0:
        raise ValueError("X has no rows.")
    if spec.has_classes and spec.is_for_solver and counts is None and groups is None:
        data = with_evident_counts(data)
    if data.weights is not None:
        data = replace(data, weights=scaled_to_mean_one(data.weights))
    loss = spec.make_loss(find_classes(data.target) if spec.has_classes else np.empty(0))
    numbered = None
    if groups is not None:
        numbered = number_groups(data.keep(as_vector("groups", groups, data.n_given)))
    ordinary = ordinary_values(data.table, spec.options)
    summary = summarise(ordinary, Observed(data.observations, numbered), threads)
    schema = infer_schema(summary, describe_in_memory(ordinary, data.weights, threads), spec, loss)
    rows = replace(schema.bin(data, threads, offset), groups=numbered)
    info = dataset_info(schema, totals_of(rows, schema.loss), data.n_given)
    return LocalDataset(info, rows, threads)
