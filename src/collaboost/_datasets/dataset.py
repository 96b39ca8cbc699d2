"""A binned training set, as a fit sees it: on this machine or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Bitmasks, Booleans, Floats, Integers, Target, Values, position_type
from collaboost._boosting.binned_matrix import BinnedMatrix
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.options import FitOptions
from collaboost._datasets.training_set import TrainingSet, bin_values
from collaboost._features.calendar import offered_features
from collaboost._features.cuts import Binning
from collaboost._features.declared import (
    as_counted,
    groups_by_column,
    with_declared,
    without_special_values,
)
from collaboost._features.exposure import without_bins
from collaboost._features.feature import Feature
from collaboost._features.fingerprints import compared_columns, fingerprints
from collaboost._features.inference import Describe, TableSummary, features_from
from collaboost._features.strata import with_strata_as_levels
from collaboost._features.table import Table
from collaboost._features.target import check_offset
from collaboost._features.validation import encode
from collaboost._losses.base import Loss
from collaboost._losses.cox import stratified, with_strata
from collaboost._losses.targets import refuse_out_of_range


@dataclass(frozen=True, kw_only=True)
class BinnedRows:
    """The only form in which rows move between machines."""

    matrix: BinnedMatrix
    target: Target
    weights: Floats  # with a mean of 1 over the whole training set
    counts: Floats | None = None  # how often each row was observed. `weights` include them.
    exposures: Floats | None = None
    offset: Floats | None = None
    groups: Integers | None = None
    is_copy: Booleans | None = None  # if `groups` were not given, and hold each row's first copy
    fingerprints: Integers | None = None  # equal for rows with the same features and offset
    values: Floats | None = None  # rows × features, if terms may slope within a bin
    numbers: Integers  # each row's number in the caller's table

    def __len__(self) -> int:
        return len(self.target)

    def vectors(self) -> dict[str, Values]:
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}

    def __sizeof__(self) -> int:
        return self.matrix.codes.nbytes + sum(each.nbytes for each in self.vectors().values())

    def take(self, rows: Integers) -> "BinnedRows":
        vectors = {name: each[rows] for name, each in self.vectors().items()}
        return BinnedRows(matrix=self.matrix.take(rows), **vectors)


def join_rows(*parts: BinnedRows) -> BinnedRows:
    codes = np.hstack([part.matrix.codes for part in parts])
    names = parts[0].vectors()
    vectors = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return BinnedRows(matrix=replace(parts[0].matrix, codes=codes), **vectors)


class RowBlock(NamedTuple):
    """The rows of one booster of the default learner: all of them, or a fair sample."""

    rows: BinnedRows
    number: int
    bags: Bitmasks | None = None  # if they are not to be drawn at random
    # The caller's numbers of copies that were merged away, and of the rows that stand for them.
    merged: tuple[Integers, Integers] = (np.empty(0, np.intp), np.empty(0, np.intp))


@dataclass(frozen=True, kw_only=True)
class DatasetInfo:
    features: tuple[Feature, ...]  # the input columns, and then any calendar features
    by_name: bool
    loss: Loss
    counts: list[Floats]  # by column, the training weight in each cell
    class_totals: Floats
    n_rows: int  # of positive weight
    n_given: int
    uses_offset: bool
    exposure: str | None  # If there is one, the targets are rates, and the weights include it.
    n_counted: float | None = None  # the sum of the rows' counts, if they have any

    @property
    def exposure_index(self) -> int:
        return [feature.name == self.exposure for feature in self.features].index(True)


class DataSpec(NamedTuple):
    """How an estimator wants its training set read."""

    options: FitOptions
    binning: Callable[[int, int], Binning]  # from the numbers of rows and of classes
    make_loss: Callable[[Values], Loss]  # from the sorted labels, of which a quantity has none
    has_classes: bool = False
    is_for_solver: bool = True  # which needs the rows' own values, and to know their copies
    read_target: Callable[[ArrayLike], ArrayLike] | None = None  # to one value for each row


class Dataset(Protocol):
    """A fit asks for the rows once."""

    @property
    def info(self) -> DatasetInfo: ...

    @property
    def threads(self) -> ThreadPool:
        """For work on this machine."""

    @property
    def is_in_memory(self) -> bool:
        """Whether a result may be as long as the table."""

    def blocks(self, seed: int, bytes_per_row: int) -> Executor[RowBlock]:
        """For the default learner, which needs `bytes_per_row` beside the bin numbers."""


def ordinary_values(table: Table, options: FitOptions) -> Table:
    """The table as inference is to see it."""
    return with_strata_as_levels(without_special_values(table, options), options.strata)


class Schema(NamedTuple):
    """How every part of a training set is binned."""

    features: tuple[Feature, ...]
    by_name: bool
    loss: Loss
    exposure: str | None
    n_rows: int  # of positive weight, in all
    is_for_solver: bool

    def bin(self, data: TrainingSet, threads: ThreadPool, offset: ArrayLike | None) -> BinnedRows:
        return bin_training_rows(
            data, self.features, self.loss, self.n_rows, threads, offset, self.is_for_solver
        )


def infer_schema(summary: TableSummary, describe: Describe, spec: DataSpec, loss: Loss) -> Schema:
    options, n_rows = spec.options, summary.totals.rows
    binning, groups = (
        spec.binning(n_rows, len(loss.labels)),
        groups_by_column(options, summary.names),
    )
    features = features_from(summary, describe, binning, options.cell_size, groups)
    features, exposure = without_bins(features, options.exposure)
    features = with_declared(features, options, exposure, summary.levels)
    features, loss = stratified(loss, features, options.strata)
    if options.calendar:
        features += offered_features(features, summary.calendar, binning.max_bins)
    by_name = summary.given_names is not None
    return Schema(features, by_name, loss, exposure, n_rows, spec.is_for_solver)


def bin_training_rows(
    data: TrainingSet,
    features: Sequence[Feature],
    loss: Loss,
    n_rows: int,
    threads: ThreadPool,
    offset: ArrayLike | None,
    is_for_solver: bool,
) -> BinnedRows:
    """All or part of a training set of `n_rows`, with its weights as they were given."""
    target, numbers = loss.encode(data.target), data.keep(np.arange(data.n_given))
    refuse_out_of_range(loss, target, data.first + numbers)
    target = with_strata(loss, target, data.table, features, data.first + numbers)
    shape = data.n_given, loss.n_outputs
    values = encode(data.table, features)
    offsets = None if offset is None else data.keep(check_offset(offset, shape))
    return BinnedRows(
        matrix=bin_values(values, features, n_rows, threads),
        fingerprints=fingerprints(values, compared_columns(features), offsets, threads)
        if is_for_solver
        else None,
        target=target.astype(np.int16) if target.dtype.kind == "i" else target,
        weights=np.ones(data.n_rows) if data.weights is None else data.weights,
        counts=data.counts,
        exposures=data.exposures,
        offset=offsets,
        values=values if is_for_solver else None,
        numbers=numbers.astype(position_type(data.n_given)),
    )


class RowTotals(NamedTuple):
    """Those of a training set's parts add up."""

    by_cell: Floats
    by_class: Floats
    n_with_offset: int
    n_counted: float


def totals_of(rows: BinnedRows, loss: Loss) -> RowTotals:
    n_strata = max(len(loss.labels), 2)
    return RowTotals(
        by_cell=rows.matrix.counts(rows.weights),
        by_class=np.bincount(loss.strata(rows.target), rows.weights, n_strata).astype(float),
        n_with_offset=0 if rows.offset is None else len(rows),
        n_counted=0.0 if rows.counts is None else float(rows.counts.sum()),
    )


def dataset_info(schema: Schema, totals: RowTotals, n_given: int) -> DatasetInfo:
    ends = np.cumsum([feature.missing_cell + 1 for feature in schema.features])
    counts = np.split(totals.by_cell, ends[:-1])
    return DatasetInfo(
        features=as_counted(schema.features, counts),
        by_name=schema.by_name,
        loss=schema.loss,
        counts=counts,
        class_totals=totals.by_class,
        n_rows=schema.n_rows,
        n_given=n_given,
        uses_offset=totals.n_with_offset > 0,
        exposure=schema.exposure,
        n_counted=totals.n_counted or None,
    )
