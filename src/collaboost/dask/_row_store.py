"""Gathering some of the rows for the paper's learners, by their positions in the whole table."""

from dataclasses import dataclass, replace

import numpy as np

from collaboost._compute.jit import Array
from collaboost._engine.gentle.booster import Rows
from collaboost.dask._binned import Binned, PartitionedDataset
from collaboost.dask._cluster import Cluster, Future


@dataclass(frozen=True)
class IndexedRows:
    """Rows, and their rising positions in the whole table, whose negative class comes first."""

    positions: Array
    rows: Rows

    def __sizeof__(self) -> int:
        return int(self.positions.nbytes + self.rows.matrix.codes.nbytes + self.rows.weights.nbytes)

    def find(self, positions: Array) -> Array:
        return np.searchsorted(self.positions, positions).astype(self.positions.dtype)

    def take(self, places: Array) -> "IndexedRows":
        return IndexedRows(self.positions[places], self.rows.take(places))


def merged(*pieces: IndexedRows) -> IndexedRows:
    everything = np.concatenate([piece.positions for piece in pieces])
    positions, first = np.unique(everything, return_index=True)
    negative = np.concatenate([np.arange(len(p.positions)) < p.rows.n_negative for p in pieces])
    rows = replace(
        pieces[0].rows,
        matrix=replace(
            pieces[0].rows.matrix,
            codes=np.hstack([p.rows.matrix.codes for p in pieces]).take(first, axis=1),
        ),
        n_negative=int(negative[first].sum()),
        weights=np.concatenate([piece.rows.weights for piece in pieces])[first],
    )
    return IndexedRows(positions, rows)


def _as_piece(part: Binned, firsts: tuple[int, int], precision: type) -> IndexedRows:
    matrix, labels, weights, _ = part.rows
    order, n_negative = np.argsort(labels, kind="stable"), int(np.count_nonzero(labels == 0))
    positions = np.arange(len(order), dtype=part.numbers.dtype) + firsts[0]
    positions[n_negative:] += firsts[1] - firsts[0] - n_negative
    return IndexedRows(positions, Rows(matrix.take(order), n_negative, weights[order], precision))


def _numbers_by_class(part: Binned) -> tuple[Array, Array]:
    return part.numbers[part.rows.target == 0], part.numbers[part.rows.target == 1]


def sorted_union(*subsets: Array) -> Array:
    everything = np.sort(np.concatenate(subsets))
    return everything.compress(np.append(True, everything[1:] != everything[:-1]))


def _among(piece: IndexedRows, wanted: Array) -> IndexedRows:
    places = np.minimum(np.searchsorted(wanted, piece.positions), len(wanted) - 1)
    return piece.take(np.flatnonzero(wanted[places] == piece.positions))


class RowStore:
    def __init__(self, cluster: Cluster, data: PartitionedDataset, precision: type) -> None:
        self.cluster = cluster
        negatives = np.array(data.tally.n_negative)
        positives, self.n_negative = np.array(data.sizes) - negatives, int(negatives.sum())
        firsts = zip(
            (np.cumsum(negatives) - negatives).tolist(),
            (self.n_negative + np.cumsum(positives) - positives).tolist(),
        )
        self.pieces = [
            cluster.submit(_as_piece, part, first, precision)
            for part, first in zip(data.parts, firsts)
        ]
        by_class = zip(
            *cluster.gather([cluster.submit(_numbers_by_class, part) for part in data.parts])
        )
        self.row_numbers = np.concatenate(
            [numbers for one_class in by_class for numbers in one_class]
        )
        data.parts.clear()  # The pieces have all the rows now.

    def rows_of(self, *subsets: Future) -> Future:
        """A `IndexedRows` of every row that is in one of the subsets."""
        submit = self.cluster.submit
        wanted = submit(sorted_union, *subsets)
        return submit(merged, *(submit(_among, piece, wanted) for piece in self.pieces))

    def fetch(self, positions: Array) -> Rows:
        piece: IndexedRows = self.cluster.gather([self.rows_of(positions)])[0]
        return piece.rows
