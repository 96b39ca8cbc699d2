"""From what `fit` is given to features and bin numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from collaboost._arrays import Floats, Integers, Scalar, Values
from collaboost._compute.threads import ThreadPool
from collaboost._engine.binned_matrix import BinnedMatrix, code_type
from collaboost._features.bins import bin_rows
from collaboost._features.exposure import as_rates, exposures_in
from collaboost._features.feature import Feature
from collaboost._features.table import Table, TableLike, read_table
from collaboost._features.target import check_target, check_weights


@dataclass(frozen=True)
class TrainingSet:
    """The rows of positive weight. `kept` has their numbers among the `n_given`, if any went."""

    table: Table
    target: Values
    weights: Floats | None
    kept: Integers | None
    n_given: int
    first: int = 0  # the first row's number, if this is a part

    @property
    def n_rows(self) -> int:
        return len(self.target)

    def keep(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        return values if self.kept is None else values[self.kept]


def read_rows(
    X: TableLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    exposure: str | int | None,
    first: int = 0,
) -> TrainingSet:
    """All or part of a training set. It may be empty, and its weights are not scaled."""
    table = read_table(X)
    n_rows, n_columns = shape = table.values.shape
    if n_columns == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    target = check_target(y, n_rows)
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
    if exposure is not None:
        target, weights = as_rates(target, weights, exposures_in(table, exposure, first), first)
    if weights is None or weights.all():
        return TrainingSet(table, target, weights, None, n_rows, first)
    kept = np.flatnonzero(weights)
    return TrainingSet(table.take(kept), target[kept], weights[kept], kept, n_rows, first)


def bin_values(
    values: Floats, features: Sequence[Feature], n_rows: int, threads: ThreadPool
) -> BinnedMatrix:
    """Bin numbers for all or part of a training set of `n_rows`."""
    n_cells = np.array([feature.missing_cell + 1 for feature in features])
    dtype = code_type(n_rows, int(n_cells.max()))
    codes = bin_rows(values, features, dtype, threads)
    codes[[feature.kind == "ignored" for feature in features]] = 0
    return BinnedMatrix(
        codes, n_cells, np.array([feature.kind == "categorical" for feature in features])
    )
