"""Which rows are separate observations. docs/data.md gives the rules and their reasons.

Stopping relies on out-of-bag rows being new to a member. A copy of a row that it holds is not,
and one row that stands for a thousand observations must be partly in every bag.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Bitmasks, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._features.fingerprints import hashed_with
from collaboost._losses.base import Loss
from collaboost._training.dataset import DatasetInfo, RowBlock
from collaboost._training.newton.copies import copies_per_observation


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
    return Observations(block, len(rows)) if has_own_bags else _merge_copies(block, info)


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
    whole_rows = hashed_with(rows.fingerprints, rows.target)
    if np.diff(np.sort(whole_rows)).all():
        return Observations(block, len(rows))
    _, firsts, kinds, sizes = np.unique(whole_rows, True, True, True)
    per_observation = copies_per_observation(rows, firsts, sizes, info)
    if (per_observation == 1).all():
        return Observations(block, len(rows))
    order, places = np.argsort(kinds, kind="stable"), np.arange(len(rows))
    rank_in_kind: Integers = places - (np.cumsum(sizes) - sizes)[kinds[order]]
    kept_for = np.empty(len(rows), np.intp)
    kept_for[order] = order[places - rank_in_kind % per_observation[kinds[order]]]
    is_kept = kept_for == places
    weights = np.bincount(kept_for, rows.weights, len(rows))[is_kept] * is_kept.mean()
    merged = replace(rows.take(np.flatnonzero(is_kept)), weights=weights)
    copies = rows.numbers[~is_kept], rows.numbers[kept_for[~is_kept]]
    return Observations(RowBlock(merged, block.number), len(merged), copies)


class Findings(NamedTuple):
    size: float
    effective_size: float  # Kish's
    is_weighted: bool
    copies: tuple[Integers, Integers]
    warnings: list[str]


def findings(found: Observations, threads: ThreadPool, loss: Loss) -> Findings:
    rows = found.block.rows
    return Findings(
        size=found.size,
        effective_size=float(rows.weights.sum() ** 2 / (rows.weights @ rows.weights)),
        is_weighted=len(found.copies[0]) == 0 and bool(np.ptp(rows.weights)),
        copies=found.copies,
        warnings=loss.doubts_about(rows.target, rows.weights, rows.numbers),
    )
