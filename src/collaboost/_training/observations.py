"""Which rows are separate observations. docs/data.md gives the rules and their reasons.

Stopping relies on out-of-bag rows being new to a member. A copy of a row that it holds is not,
and one row that stands for a thousand observations must be partly in every bag.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import DatasetInfo, RowBlock
from collaboost._features.fingerprints import compared_columns, fingerprints
from collaboost._features.inference import ID_SHARE
from collaboost._losses.base import Loss
from collaboost._training.copies import first_copies

FIRST_ROWS = 1000  # They show that most columns are no ids, and spare sorting the rest.


def _counted_bags() -> Bitmasks:
    """Sixteen ways to be in 12 bags. Each round of four folds splits them differently."""
    first, second = np.divmod(np.arange(16), 4)
    folds = first, second, first ^ second, first ^ np.array([0, 2, 3, 1])[second]
    left_out = [1 << (4 * index + fold) for index, fold in enumerate(folds)]
    return np.asarray(~np.sum(left_out, axis=0).astype(np.uint16))


class Observations(NamedTuple):
    block: RowBlock
    size: float  # how many there are
    # The caller's numbers of the rows that were merged away, and of the rows that stand for them.
    copies: tuple[Integers, Integers] = (np.empty(0, np.intp), np.empty(0, np.intp))
    n_copies: int = 0  # with those that were kept, in a group with their first


def find_observations(
    block: RowBlock, threads: ThreadPool, info: DatasetInfo, seed: int, bags_are_given: bool
) -> Observations:
    rows = block.rows
    if len(rows) == 0:
        raise ValueError("A block of rows is empty. Raise block_rows.")
    has_own_bags = bags_are_given or rows.groups is not None
    if rows.counts is not None:
        assert info.n_counted is not None
        weights = rows.weights * (info.n_counted / info.n_rows)
        block = block._replace(rows=replace(rows, weights=weights))
        return Observations(
            block if has_own_bags else _split(block, seed), float(rows.counts.sum())
        )
    if has_own_bags:
        return Observations(block, len(rows))
    return _group_copies(_merge_copies(block, info), threads, info)


def _split(block: RowBlock, seed: int) -> RowBlock:
    """Each counted observation falls at random into one of 16 parts of its row."""
    rows = block.rows
    assert rows.counts is not None
    parts = np.random.default_rng(seed).multinomial(rows.counts.astype(np.int64), [1 / 16] * 16)
    row, part = np.nonzero(parts)
    counts = parts[row, part].astype(float)
    weights = (rows.weights / rows.counts)[row] * counts
    split = replace(rows.take(row), weights=weights, counts=counts)
    return RowBlock(split, block.number, _counted_bags()[part])


def _merge_copies(block: RowBlock, info: DatasetInfo) -> Observations:
    """A set of copies becomes one row with their summed weight."""
    rows = block.rows
    assert rows.fingerprints is not None
    kept_for = first_copies(rows, rows.fingerprints, compared_columns(info.features), info.loss)
    if (is_kept := kept_for == np.arange(len(rows))).all():
        return Observations(block, len(rows))
    weights = np.bincount(kept_for, rows.weights, len(rows))[is_kept] * is_kept.mean()
    merged = replace(rows.take(np.flatnonzero(is_kept)), weights=weights)
    copies = rows.numbers[~is_kept], rows.numbers[kept_for[~is_kept]]
    return Observations(RowBlock(merged, block.number), len(merged), copies, len(copies[0]))


def _group_copies(found: Observations, threads: ThreadPool, info: DatasetInfo) -> Observations:
    """Finds copies that differ in an id. Since copies repeat every measurement, an id is a column
    with the most values that are one of a kind. It may matter, so these rows are not merged."""
    rows, columns = found.block.rows, compared_columns(info.features)
    assert rows.values is not None
    shares = columns * threads.map(_single_share, list(rows.values.T), rows.values.size)
    others = columns & (shares < shares.max())
    if shares.max() <= ID_SHARE or not others.any():
        return found
    values = fingerprints(rows.values, others, rows.offset, threads)
    groups = first_copies(rows, values, others, info.loss)
    is_copy = groups != np.arange(len(rows))
    # A column with as many repeats as there are copies could be a measurement.
    if is_copy.sum() <= len(rows) - len(np.unique(rows.values[:, shares.argmax()])):
        return found
    block = found.block._replace(rows=replace(rows, groups=groups, is_copy=is_copy))
    return found._replace(block=block, n_copies=found.n_copies + int(is_copy.sum()))


def _single_share(column: Floats) -> float:
    """Of the cells that are one of a kind."""
    for part in column[:FIRST_ROWS], column:
        share = float((np.unique(part, return_counts=True)[1] == 1).sum() / len(part))
        if share <= ID_SHARE:
            return 0.0
    return share


class Findings(NamedTuple):
    size: float
    effective_size: float  # Kish's
    is_weighted: bool
    copies: tuple[Integers, Integers]
    n_copies: int
    has_given_groups: bool
    warnings: list[tuple[str, str]]


def findings(found: Observations, threads: ThreadPool, loss: Loss) -> Findings:
    rows = found.block.rows
    given = rows.groups if rows.is_copy is None else None
    return Findings(
        size=found.size,
        effective_size=float(rows.weights.sum() ** 2 / (rows.weights @ rows.weights)),
        is_weighted=len(found.copies[0]) == 0 and bool(np.ptp(rows.weights)),
        copies=found.copies,
        n_copies=found.n_copies,
        has_given_groups=given is not None and len(np.unique(given)) < len(given),
        warnings=loss.doubts_about(rows.target, rows.weights, rows.numbers),
    )
