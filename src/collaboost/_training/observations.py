"""Which rows are separate observations.

Stopping relies on out-of-bag rows being new to a member. A copy of a row that it holds is not,
and one row that stands for a thousand observations must be partly in every bag.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Bitmasks, Floats
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import DatasetInfo, RowBlock
from collaboost._features.fingerprints import compared_columns, fingerprints
from collaboost._features.inference import ID_SHARE
from collaboost._losses.base import Loss
from collaboost._losses.targets import doubts_about
from collaboost._training.copies import first_copies
from collaboost._warnings import warn

NOTABLE_COPIES = 0.05  # of the rows. Fewer are merged all the same.
FIRST_ROWS = 1000  # They show that most columns are no ids, and spare sorting the rest.


def _counted_bags() -> Bitmasks:
    """Sixteen ways to be in 12 bags. Each round of four folds splits them differently."""
    first, second = np.divmod(np.arange(16), 4)
    folds = first, second, first ^ second, first ^ np.array([0, 2, 3, 1])[second]
    left_out = [1 << (4 * index + fold) for index, fold in enumerate(folds)]
    return np.asarray(~np.sum(left_out, axis=0).astype(np.uint16))


def find_observations(
    block: RowBlock, threads: ThreadPool, info: DatasetInfo, seed: int, bags_are_given: bool
) -> RowBlock:
    rows = block.rows
    if len(rows) == 0:
        raise ValueError("A block of rows is empty. Raise block_rows.")
    if info.n_counted is not None:
        weights = rows.weights * (info.n_counted / info.n_rows)
        block = block._replace(rows=replace(rows, weights=weights))
    if bags_are_given or rows.groups is not None:
        return block
    if info.n_counted is not None:
        return _split(block, seed)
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


def _merge_copies(block: RowBlock, info: DatasetInfo) -> RowBlock:
    """A set of copies becomes one row with their summed weight."""
    rows = block.rows
    assert rows.fingerprints is not None
    kept_for = first_copies(rows, rows.fingerprints, compared_columns(info.features), info.loss)
    if (is_kept := kept_for == np.arange(len(rows))).all():
        return block
    weights = np.bincount(kept_for, rows.weights, len(rows))[is_kept] * is_kept.mean()
    kept = replace(rows.take(np.flatnonzero(is_kept)), weights=weights)
    merged = rows.numbers[~is_kept], rows.numbers[kept_for[~is_kept]]
    return block._replace(rows=kept, merged=merged)


def _group_copies(block: RowBlock, threads: ThreadPool, info: DatasetInfo) -> RowBlock:
    """Finds copies that differ in an id. Since copies repeat every measurement, an id is a column
    with the most values that are one of a kind. It may matter, so these rows are not merged."""
    rows, columns = block.rows, compared_columns(info.features)
    assert rows.values is not None
    shares = columns * _id_shares(rows.values, threads)
    others = columns & (shares < shares.max())
    if shares.max() <= ID_SHARE or not others.any():
        return block
    values = fingerprints(rows.values, others, rows.offset, threads)
    groups = first_copies(rows, values, others, info.loss)
    is_copy = groups != np.arange(len(rows))
    # A column with as many repeats as there are copies could be a measurement.
    if is_copy.sum() <= len(rows) - len(np.unique(rows.values[:, shares.argmax()])):
        return block
    return block._replace(rows=replace(rows, groups=groups, is_copy=is_copy))


def _id_shares(values: Floats, threads: ThreadPool) -> Floats:
    """By column, the share of its cells that are one of a kind, or 0 if no id has so few."""
    shares = _single_shares(values[:FIRST_ROWS])
    if len(values) > FIRST_ROWS:
        likely = np.flatnonzero(shares > ID_SHARE).tolist()
        shares[likely] = threads.map(lambda c: _single_shares(values[:, c]), likely, values.size)
    return np.where(shares > ID_SHARE, shares, 0)


def _single_shares(values: Floats) -> Floats:
    ordered = np.sort(values, axis=0)
    starts = np.ones((len(values) + 1, *values.shape[1:]), bool)  # of runs of one value
    starts[1:-1] = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    return np.asarray((starts[1:] & starts[:-1]).mean(axis=0))


class Findings(NamedTuple):
    """Those of blocks add up, and a flag holds if any block's does."""

    n_observations: float
    effective_size: float  # Kish's
    n_merged: int
    n_copies: int  # with those that were kept, in a group with their first
    is_weighted: bool
    has_given_groups: bool

    def has_notable_copies(self, info: DatasetInfo) -> bool:
        return self.n_copies >= NOTABLE_COPIES * info.n_rows


def _findings(block: RowBlock, threads: ThreadPool) -> Findings:
    rows, n_merged = block.rows, len(block.merged[0])
    given = rows.groups if rows.is_copy is None else None
    return Findings(
        n_observations=len(rows) if rows.counts is None else float(rows.counts.sum()),
        effective_size=float(rows.weights.sum() ** 2 / (rows.weights @ rows.weights)),
        n_merged=n_merged,
        n_copies=n_merged + (0 if rows.is_copy is None else int(rows.is_copy.sum())),
        is_weighted=n_merged == 0 and bool(np.ptp(rows.weights)),
        has_given_groups=given is not None and len(np.unique(given)) < len(given),
    )


def _doubts(block: RowBlock, threads: ThreadPool, loss: Loss) -> list[tuple[str, str]]:
    return doubts_about(loss, block.rows.target, block.rows.weights, block.rows.numbers)


def findings_of(blocks: Executor[RowBlock], info: DatasetInfo, loss: Loss) -> Findings:
    """It warns of copies, and of what the loss doubts in the target."""
    found = Findings._make(map(sum, zip(*blocks.query(_findings))))
    if found.has_notable_copies(info):
        warn(
            f"{found.n_copies:,} of the {info.n_rows:,} rows are copies of others, apart from any "
            "ids. Each set of copies keeps its weight and is evidence once, so that the out-of-bag "
            "figures stay honest. If they are separate observations, give each a count of 1."
        )
    for doubts in blocks.query(_doubts, loss):
        for doubt in doubts:
            warn(*doubt)
    return found
