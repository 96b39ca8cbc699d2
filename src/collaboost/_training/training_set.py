"""From what `fit` is given to features and bin numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from collaboost._compute.jit import Array
from collaboost._compute.threads import ThreadPool
from collaboost._engine.binned_matrix import BinnedMatrix, code_type
from collaboost._features.bins import bin_rows
from collaboost._features.feature import Feature
from collaboost._features.table import Table, read_table
from collaboost._features.target import check_target, check_weights, scaled_to_mean_one
from collaboost._features.validation import encode


@dataclass(frozen=True)
class TrainingSet:
    """The rows of positive weight. `kept` has their numbers among the `n_given`, if any went."""

    table: Table
    target: Array
    weights: Array | None
    kept: Array | None
    n_given: int

    @property
    def n_rows(self) -> int:
        return len(self.target)

    def keep(self, values: Array) -> Array:
        return values if self.kept is None else values[self.kept]


def read_rows(X: Any, y: Any, sample_weight: Any) -> TrainingSet:
    """All or part of a training set. It may be empty, and its weights are as given."""
    table = read_table(X)
    n_rows, n_columns = shape = table.values.shape
    if n_columns == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    target = check_target(y, n_rows)
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
    if weights is None or weights.all():
        return TrainingSet(table, target, weights, None, n_rows)
    kept = np.flatnonzero(weights)
    return TrainingSet(table.take(kept), target[kept], weights[kept], kept, n_rows)


def read_training_set(X: Any, y: Any, sample_weight: Any) -> TrainingSet:
    data = read_rows(X, y, sample_weight)
    if data.n_given == 0:
        raise ValueError("X has no rows.")
    return data if data.weights is None else replace(data, weights=scaled_to_mean_one(data.weights))


def bin_table(
    table: Table, features: Sequence[Feature], n_rows: int, threads: ThreadPool
) -> BinnedMatrix:
    """Bin numbers for all or part of a training set of `n_rows`."""
    n_cells = np.array([feature.missing_cell + 1 for feature in features])
    dtype = code_type(n_rows, int(n_cells.max()))
    codes = bin_rows(encode(table, features), features, dtype, threads)
    codes[[feature.kind == "ignored" for feature in features]] = 0
    return BinnedMatrix(
        codes, n_cells, np.array([feature.kind == "categorical" for feature in features])
    )
