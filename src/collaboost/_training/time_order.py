"""Rows in time order: their neighbours give them away to a model that held them out at random."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._solver.sums import N_FOLDS
from collaboost._training.block_sums import BlockSums
from collaboost._training.blocks import OutOfBag

# Correlations with the next row: of the residuals, and of the middle one of the columns.
ALIKE_RESIDUALS, ALIKE_COLUMNS = 0.3, 0.5
LEAST_ROWS, MOST_ROWS, MOST_COLUMNS = 200, 20_000, 50
NEIGHBOURS = (
    "Neighbouring rows are alike, as in a time series, and a row that is held out at random is "
    "not new. "
)


def _correlations(series: Floats) -> Floats:
    """Of each row of `series` with itself one step on. A constant has none."""
    centred = series - series.mean(axis=1, keepdims=True)
    squares, products = np.vecdot(centred, centred), np.vecdot(centred[:, 1:], centred[:, :-1])
    return np.asarray(products[squares > 1e-9] / squares[squares > 1e-9])


def are_neighbours_alike(sums: BlockSums, threads: ThreadPool, out_of_bag: OutOfBag) -> bool:
    """Both must be alike: a table that is sorted by its class, or by one column, has only one."""
    rows = sums.rows
    if rows.counts is not None or (rows.groups is not None and rows.is_copy is None):
        return False
    firsts = np.arange(len(rows)) if rows.is_copy is None else np.flatnonzero(~rows.is_copy)
    if len(firsts := firsts[:MOST_ROWS]) < LEAST_ROWS:
        return False
    codes, strata = rows.matrix.codes[:MOST_COLUMNS].take(firsts, axis=1), sums.strata[firsts]
    if np.diff(codes).any(axis=0).mean() < 0.5:  # It is sorted by every column.
        return False
    sizes = np.bincount(strata).clip(1)
    by_column = _correlations(
        np.array([c - (np.bincount(strata, c) / sizes)[strata] for c in codes])
    )
    if not len(by_column) or np.median(by_column) < ALIKE_COLUMNS:
        return False
    scores = np.array(sums.start, np.float64)
    _, own, theirs = np.intersect1d(rows.numbers, out_of_bag.numbers, return_indices=True)
    scores[own] += out_of_bag.held_out.learnt[theirs] / sums.block.scaling.scale
    gradient = sums.derivatives(threads, scores, None).gradient[np.intersect1d(own, firsts)]
    return bool(_correlations(gradient.T).max(initial=0) > ALIKE_RESIDUALS)


def in_runs(sums: BlockSums, threads: ThreadPool) -> BlockSums:
    """The same rows, in folds that are long runs of them. Each class has its own."""
    rows, strata = sums.rows, sums.strata
    folds = np.empty(len(strata), np.int8)
    for own in (np.flatnonzero(strata == each) for each in np.unique(strata)):
        folds[own] = np.arange(len(own)) * N_FOLDS // len(own)
    if rows.is_copy is not None:
        folds = folds[rows.groups]
    return sums.with_folds(threads, folds)
