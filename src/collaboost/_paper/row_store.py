"""Where the paper's learners find their rows, by their positions in the whole table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from collaboost._arrays import Integers
from collaboost._compute.executor import Executor, LocalExecutor
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import Dataset
from collaboost._datasets.local_dataset import LocalDataset
from collaboost._paper.booster import MEMBERS_PER_BOOSTER, Rows

# Gives a member's slots. A cluster calls it where they are needed, so that they need not travel.
Subset: TypeAlias = Callable[[], Integers]


@dataclass(frozen=True)
class IndexedRows:
    """Some rows, with their rising positions in the whole table, or all rows, with None."""

    rows: Rows
    positions: Integers | None = None

    def __sizeof__(self) -> int:
        return self.rows.matrix.codes.nbytes + 12 * self.rows.matrix.n_rows

    def places_of(self, positions: Integers) -> Integers:
        if self.positions is None:
            return positions
        return np.searchsorted(self.positions, positions).astype(self.positions.dtype)

    def positions_at(self, places: Integers) -> Integers:
        return places if self.positions is None else self.positions[places]

    @property
    def all_positions(self) -> Integers:
        return self.positions_at(np.arange(self.rows.matrix.n_rows))

    def take(self, places: Integers) -> "IndexedRows":
        return IndexedRows(self.rows.take(places), self.positions_at(places))


def merge_rows(*parts: IndexedRows) -> IndexedRows:
    """Each row once."""
    everything = np.concatenate([part.all_positions for part in parts])
    positions, first = np.unique(everything, return_index=True)
    each = [part.rows for part in parts]
    is_negative = np.concatenate([np.arange(len(rows.weights)) < rows.n_negative for rows in each])
    codes = np.hstack([rows.matrix.codes for rows in each]).take(first, axis=1)
    merged = replace(
        each[0],
        matrix=replace(each[0].matrix, codes=codes),
        n_negative=int(is_negative[first].sum()),
        weights=np.concatenate([rows.weights for rows in each])[first],
    )
    return IndexedRows(merged, positions)


class GroupRows(NamedTuple):
    """Members that train in one place: their subsets, and rows that include those."""

    rows: IndexedRows
    first_member: int
    subsets: Sequence[Integers]


class GroupNeeds(NamedTuple):
    """What a cluster must find room for."""

    subsample: float
    retrains_pairs: bool


class RowStore(Protocol):
    """The negative class has the first positions."""

    n_negative: int
    row_numbers: Integers  # the caller's, by position
    rounds_per_task: int
    members_at_once: int  # how many to train together, if they need not meet
    partitions: Executor[IndexedRows]  # every row, once

    def rows_of(self, *subsets: Integers) -> Executor[IndexedRows]:
        """One state, which has at least these rows."""

    def groups(self, subsets: Sequence[Subset]) -> Executor[GroupRows]: ...


class LocalRowStore:
    rounds_per_task = 1
    members_at_once = MEMBERS_PER_BOOSTER  # Only one booster's weights are in memory at a time.

    def __init__(self, rows: Rows, row_numbers: Integers, threads: ThreadPool) -> None:
        self.rows, self.n_negative = IndexedRows(rows), rows.n_negative
        self.row_numbers, self.threads = row_numbers, threads
        self.partitions: Executor[IndexedRows] = LocalExecutor([self.rows], threads)

    def rows_of(self, *subsets: Integers) -> Executor[IndexedRows]:
        return self.partitions

    def groups(self, subsets: Sequence[Subset]) -> Executor[GroupRows]:
        slots = self.threads.map(lambda draw: draw(), subsets, len(self.row_numbers) * len(subsets))
        return LocalExecutor([GroupRows(self.rows, 0, slots)], self.threads)


@singledispatch
def row_store_of(dataset: Dataset, precision: type, needs: GroupNeeds) -> RowStore:
    """It takes the dataset's rows over. Each kind of dataset registers its own way."""
    raise NotImplementedError


@row_store_of.register
def _in_memory(dataset: LocalDataset, precision: type, needs: GroupNeeds) -> RowStore:
    rows, negative = dataset.rows, np.flatnonzero(dataset.rows.target == 0)
    del dataset.rows  # Reordering in place spoils them, and saves a copy.
    order = np.concatenate([negative, np.flatnonzero(rows.target)])
    rows.matrix.reorder(order, dataset.threads)
    by_class = Rows(rows.matrix, len(negative), rows.weights[order], precision)
    return LocalRowStore(by_class, rows.numbers[order], dataset.threads)
