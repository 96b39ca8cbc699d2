"""From what `fit` is given to features and bin numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from collaboost._arrays import Floats, Integers, Scalar, Values
from collaboost._boosting.binned_matrix import BinnedMatrix, code_type
from collaboost._compute.threads import ThreadPool
from collaboost._features.bins import bin_rows
from collaboost._features.exposure import as_rates, exposures_in, observations_in
from collaboost._features.feature import Feature
from collaboost._features.fingerprints import hashed_with
from collaboost._features.table import Table, TableLike, read_table
from collaboost._features.target import (
    MAX_COUNT,
    check_counts,
    check_target,
    check_weights,
    find_classes,
    indices_among,
)


@dataclass(frozen=True)
class TrainingSet:
    """The rows of positive weight. `kept` has their numbers among the `n_given`, if any went."""

    table: Table
    target: Values
    weights: Floats | None
    kept: Integers | None
    n_given: int
    first: int = 0  # the first row's number, if this is a part
    counts: Floats | None = None  # how often each row was observed. `weights` include them.
    observations: Floats | None = None  # that each row stands for, by its count and its exposure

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
    counts: ArrayLike | None = None,
) -> TrainingSet:
    """All or part of a training set. It may be empty, and its weights are not scaled."""
    table = read_table(X)
    n_rows, n_columns = shape = table.values.shape
    if n_columns == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    target = check_target(y, n_rows)
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
    observations = counts = None if counts is None else check_counts(counts, n_rows)
    if counts is not None:
        weights = counts if weights is None else counts * weights
    if exposure is not None:
        exposures = exposures_in(table, exposure, first)
        target, weights = as_rates(target, weights, exposures, first)
        observations = observations_in(exposures, target) * (1 if counts is None else counts)
    kept = None
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        table, target, weights = table.take(kept), target[kept], weights[kept]
        counts, observations = (None if v is None else v[kept] for v in (counts, observations))
    return TrainingSet(table, target, weights, kept, n_rows, first, counts, observations)


def could_be_counts(weights: Floats) -> bool:
    return not (weights % 1).any() and bool(weights.max(initial=0) <= MAX_COUNT)


def is_summed(value_sets: Integers, classes: Integers, weights: Floats) -> bool:
    """One shape of table can mean nothing but counts: whole weights that differ, no two rows alike
    in their values and class, and most sets of values with several classes."""
    if len(weights) == 0 or not np.ptp(weights):
        return False
    n_classes = np.unique(value_sets, return_counts=True)[1]
    n_distinct = len(np.unique(hashed_with(value_sets, classes)))
    return bool((n_classes > 1).mean() > 0.5) and n_distinct == len(classes)


def with_evident_counts(data: TrainingSet) -> TrainingSet:
    if data.n_rows == 0 or (weights := data.weights) is None or not could_be_counts(weights):
        return data
    value_sets = hashed_with(np.ones(data.n_rows, np.uint64), data.table.values)
    if not is_summed(value_sets, indices_among(data.target, find_classes(data.target)), weights):
        return data
    return replace(data, counts=weights, observations=weights)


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
