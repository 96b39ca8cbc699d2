"""Rows in time order, whose neighbours give them away to a model that held them out at random."""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._boosting.bags import ALL_MEMBERS, N_FOLDS
from collaboost._compute.threads import ThreadPool
from collaboost._losses.base import HeldOutScores, Loss
from collaboost._training.block_sums import BlockSums
from collaboost._training.observations import Observations

# Correlations with the next row: of the residuals, and of the middle one of the columns.
ALIKE_RESIDUALS, ALIKE_COLUMNS = 0.3, 0.5
LEAST_ROWS, MOST_ROWS, MOST_COLUMNS = 200, 20_000, 50


def _correlations(series: Floats) -> Floats:
    """Of each row of `series` with itself one step on. A constant has none."""
    centred = series - series.mean(axis=1, keepdims=True)
    squares = np.square(centred).sum(axis=1)
    return np.asarray(
        (centred[:, 1:] * centred[:, :-1]).sum(axis=1)[squares > 1e-9] / squares[squares > 1e-9]
    )


def are_neighbours_alike(
    block: BlockSums, threads: ThreadPool, numbers: Integers, held_out: HeldOutScores
) -> bool:
    """Both must be alike: a table that is sorted by its class, or by one column, has only one."""
    rows = block.rows
    if rows.counts is not None or (rows.groups is not None and rows.is_copy is None):
        return False
    firsts = np.arange(len(rows)) if rows.is_copy is None else np.flatnonzero(~rows.is_copy)
    if len(firsts := firsts[:MOST_ROWS]) < LEAST_ROWS:
        return False
    codes, strata = rows.matrix.codes[:MOST_COLUMNS, firsts].astype(float), block.strata[firsts]
    if np.diff(codes).any(axis=0).mean() < 0.5:  # It is sorted by every column.
        return False
    for own in (strata == each for each in np.unique(strata)):
        codes[:, own] -= codes[:, own].mean(axis=1, keepdims=True)
    by_column = _correlations(codes)
    if not len(by_column) or np.median(by_column) < ALIKE_COLUMNS:
        return False
    scores = np.array(block.start, np.float64)
    _, own, theirs = np.intersect1d(rows.numbers, numbers, return_indices=True)
    scores[own] += held_out.learnt[theirs] / block.scaling.scale
    gradient = block.derivatives(threads, scores, None).gradient[np.intersect1d(own, firsts)]
    return bool(_correlations(gradient.T).max(initial=0) > ALIKE_RESIDUALS)


def in_runs(found: Observations, threads: ThreadPool, loss: Loss) -> Observations:
    """The same rows, in folds that are long runs of them. Each class has its own."""
    rows = found.block.rows
    strata = loss.strata(rows.target)
    folds = np.empty(len(strata), int)
    for own in (np.flatnonzero(strata == each) for each in np.unique(strata)):
        folds[own] = np.arange(len(own)) * N_FOLDS // len(own)
    if rows.is_copy is not None:
        folds = folds[rows.groups]
    bags = (ALL_MEMBERS ^ 1 << folds).astype(np.uint16)
    return found._replace(block=found.block._replace(bags=bags))
