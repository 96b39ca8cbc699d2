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
from collaboost._datasets.training_set import TrainingSet, bin_values
from collaboost._features.calendar import dates_with_parts
from collaboost._features.cuts import Binning
from collaboost._features.declared import Declared
from collaboost._features.feature import Feature
from collaboost._features.fingerprints import compared_columns, fingerprints
from collaboost._features.target import check_offset
from collaboost._features.validation import encode
from collaboost._losses.base import Loss
from collaboost._losses.cox import with_strata
from collaboost._messages import rows_named


@dataclass(frozen=True, kw_only=True)
class BinnedRows:
    """The only form in which rows move between machines."""

    matrix: BinnedMatrix
    target: Target
    weights: Floats  # with a mean of 1 over the whole training set
    counts: Floats | None = None  # how often each row was observed. `weights` include them.
    offset: Floats | None = None
    groups: Integers | None = None
    is_copy: Booleans | None = None  # if `groups` were not given, and hold each row's first copy
    fingerprints: Integers | None = None  # equal for rows with the same features and offset
    dates: Floats | None = None  # rows × the date columns that offer calendar features
    values: Floats | None = None  # rows × features, if terms may slope within a bin
    numbers: Integers  # each row's number in the caller's table

    def __len__(self) -> int:
        return len(self.target)

    def _vectors(self) -> dict[str, Values]:
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}

    def __sizeof__(self) -> int:
        return self.matrix.codes.nbytes + sum(each.nbytes for each in self._vectors().values())

    def take(self, rows: Integers) -> "BinnedRows":
        vectors = {name: each[rows] for name, each in self._vectors().items()}
        return BinnedRows(matrix=self.matrix.take(rows), **vectors)


def join_rows(*parts: BinnedRows) -> BinnedRows:
    codes = np.hstack([part.matrix.codes for part in parts])
    names = parts[0]._vectors()
    vectors = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return BinnedRows(matrix=replace(parts[0].matrix, codes=codes), **vectors)


class RowBlock(NamedTuple):
    """The rows of one booster of the default learner: all of them, or a fair sample."""

    rows: BinnedRows
    number: int
    bags: Bitmasks | None = None  # if they are not to be drawn at random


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


class DataSpec(NamedTuple):
    """How an estimator wants its training set read."""

    binning: Callable[[int, int], Binning]  # from the numbers of rows and of classes
    has_classes: bool
    make_loss: Callable[[Values], Loss]  # from the sorted labels, of which a quantity has none
    is_for_solver: bool = False  # which needs the rows' own values, and to know their copies
    min_cell_size: float | None = None  # observations, a share of them, or None to decide
    offers_calendar: bool = False
    exposure: str | int | None = None
    strata: str | int | None = None
    declared: Declared = Declared()
    read_target: Callable[[ArrayLike], ArrayLike] | None = None  # as `Loss.read_target`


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
    values, offsets, dates = encode(data.table, features), None, dates_with_parts(features)
    if offset is not None:
        offsets = data.keep(check_offset(offset, shape))
    return BinnedRows(
        matrix=bin_values(values, features, n_rows, threads),
        fingerprints=fingerprints(values, compared_columns(features), offsets, threads)
        if is_for_solver
        else None,
        target=target.astype(np.int16) if target.dtype.kind == "i" else target,
        weights=np.ones(data.n_rows) if data.weights is None else data.weights,
        counts=data.counts,
        offset=offsets,
        values=values if is_for_solver else None,
        dates=values[:, dates] if dates else None,
        numbers=numbers.astype(position_type(data.n_given)),
    )


def class_totals(rows: BinnedRows, loss: Loss) -> Floats:
    n_strata = max(len(loss.labels), 2)
    return np.bincount(loss.strata(rows.target), rows.weights, n_strata).astype(float)


def refuse_out_of_range(loss: Loss, target: Target, numbers: Integers) -> None:
    if (is_wrong := loss.is_out_of_range(target)).any():
        raise ValueError(f"{loss.target_rule}. See {rows_named(numbers[is_wrong].tolist())}.")
