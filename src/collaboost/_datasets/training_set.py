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
    exposures: Floats | None = None  # `target` is for one unit of it, and `weights` include it.

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def observations(self) -> Floats | None:
        """That each row stands for, by its count and its exposure."""
        if self.exposures is None:
            return self.counts
        counts = 1 if self.counts is None else self.counts
        return observations_in(self.exposures, self.target) * counts

    def keep(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        return values if self.kept is None else values[self.kept]

    def take(self, rows: Integers) -> "TrainingSet":
        weights, counts, exposures = (
            None if each is None else each[rows]
            for each in (self.weights, self.counts, self.exposures)
        )
        return replace(
            self,
            table=self.table.take(rows),
            target=self.target[rows],
            weights=weights,
            kept=self.keep(np.arange(self.n_given))[rows],
            counts=counts,
            exposures=exposures,
        )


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
    counts = None if counts is None else check_counts(counts, n_rows)
    if counts is not None:
        weights = counts if weights is None else counts * weights
    exposures = None if exposure is None else exposures_in(table, exposure, first)
    if exposures is not None:
        target, weights = as_rates(target, weights, exposures, first)
    data = TrainingSet(table, target, weights, None, n_rows, first, counts, exposures)
    return data if weights is None or weights.all() else data.take(np.flatnonzero(weights))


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
    return replace(data, counts=weights)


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
