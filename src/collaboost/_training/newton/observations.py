"""Which rows are separate observations. docs/data.md gives the rules and their reasons.

Stopping relies on out-of-bag rows being new to a member. A copy of a row that it holds is not,
and one row that stands for a thousand observations must be partly in every bag.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._features.fingerprints import hashed_with
from collaboost._features.target import scaled_to_mean_one
from collaboost._losses.base import Loss
from collaboost._messages import listed, row_name
from collaboost._training.dataset import BinnedRows, DatasetInfo, RowBlock

# Copies are merged if this share of the most unusual rows of some class have one.
LEAST_COPIES = 0.12
# With fewer distinct rows than this, or more than this many rows for each, rows repeat by nature.
FEW_DISTINCT = 20
SMALL_COUNT_TABLE, LARGEST_COUNT_TABLE = 128, 250_000
# No row weighs more than this many times the 20th heaviest, unless that is under this share of all.
HEAVY_MULTIPLE, HEAVY_RANK, HEAVY_SHARE = 10, 20, 0.005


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
    heavy: tuple[Integers, float] = (np.empty(0, np.intp), 0.0)  # their numbers, and their limit


class _Repeats:
    """A pattern is a set of feature values, and a kind is a pattern with a target."""

    def __init__(self, rows: BinnedRows, info: DatasetInfo) -> None:
        assert rows.fingerprints is not None
        kinds = hashed_with(rows.fingerprints, rows.target)
        _, self.firsts, self.kind_of = np.unique(kinds, return_index=True, return_inverse=True)
        self.pattern_of = np.unique(rows.fingerprints[self.firsts], return_inverse=True)[1]
        self.classes = info.loss.strata(rows.target[self.firsts])
        columns = zip(info.counts, rows.matrix.codes)
        self.typicality = sum(
            (np.log(counts[codes[self.firsts]]) for counts, codes in columns),
            np.zeros(len(self.firsts)),
        )
        # That two rows drawn at random would match, if the columns were independent.
        self.chance_of_match = np.prod([((c / c.sum()) ** 2).sum() for c in info.counts])

    def share_mixed(self, sizes: Floats) -> float:
        """Of the rarest class's rows whose pattern repeats, those where it has other targets."""
        repeats = (np.bincount(self.pattern_of, sizes) > 1.5)[self.pattern_of]
        is_mixed = (np.bincount(self.pattern_of) > 1)[self.pattern_of]
        present, n_kinds = np.unique(self.classes, return_counts=True)
        weights = sizes * repeats * (self.classes == present[n_kinds.argmin()])
        return float(weights @ is_mixed / weights.sum()) if weights.any() else 0.0

    def are_by_chance(self, sizes: Floats) -> bool:
        by_pattern, total = np.bincount(self.pattern_of, sizes), sizes.sum()
        return bool(by_pattern @ (by_pattern - 1) <= 2 * self.chance_of_match * total**2)


def find_observations(
    block: RowBlock, threads: ThreadPool, info: DatasetInfo, seed: int, bags_are_given: bool
) -> Observations:
    rows = block.rows
    if len(rows) == 0:
        raise ValueError("A block of rows is empty. Raise block_rows.")
    found = Observations(block, len(rows))
    if not bags_are_given and rows.groups is None:
        counts = np.round(rows.weights * info.mean_weight)
        may_count = len(rows) <= LARGEST_COUNT_TABLE and 1 <= counts.min() < counts.max() < 2**53
        if (
            may_count
            and info.exposure is None
            and np.allclose(counts, rows.weights * info.mean_weight, rtol=1e-9, atol=0)
            and _are_counts(rows, counts, info)
        ):
            return _split_counts(block, counts, seed)
        found = _merge_copies(block, info) or found
    return _limit_heavy_rows(found, info) if info.exposure is None else found


def _are_counts(rows: BinnedRows, counts: Floats, info: DatasetInfo) -> bool:
    """Whole weights may also say how much each row matters, which leaves it one observation."""
    repeats, strata = _Repeats(rows, info), info.loss.strata(rows.target)
    sizes, n_kinds = np.bincount(repeats.kind_of, counts).astype(float), len(repeats.firsts)
    # A table that was summed has each kind once, unless a column was left out.
    if n_kinds < len(rows):
        are_by_class = len(np.unique(np.c_[strata, counts], axis=0)) == len(np.unique(strata))
        return len(rows) <= 8 * n_kinds and not are_by_class and repeats.share_mixed(sizes) > 0.95
    is_dense = (
        n_kinds <= SMALL_COUNT_TABLE and np.median(counts) >= 10 and repeats.are_by_chance(sizes)
    )
    return is_dense or repeats.share_mixed(sizes) > 0.5


def _split_counts(block: RowBlock, counts: Floats, seed: int) -> Observations:
    """Each observation falls at random into one of 16 parts of its row."""
    parts = np.random.default_rng(seed).multinomial(counts.astype(np.int64), np.full(16, 1 / 16))
    row, part = np.nonzero(parts)
    rows = replace(block.rows.take(row), weights=parts[row, part].astype(float))
    return Observations(RowBlock(rows, block.number, _counted_bags()[part]), float(counts.sum()))


def _merge_copies(block: RowBlock, info: DatasetInfo) -> Observations | None:
    rows = block.rows
    assert rows.fingerprints is not None
    ordered, rarest = np.sort(rows.fingerprints), np.bincount(info.loss.strata(rows.target))
    if np.count_nonzero(ordered[1:] == ordered[:-1]) < LEAST_COPIES / 2 * rarest[rarest > 0].min():
        return None
    repeats = _Repeats(rows, info)
    sizes = np.bincount(repeats.kind_of)
    if len(sizes) < FEW_DISTINCT:
        return None
    per_observation = _copies_per_observation(repeats, sizes)
    if (per_observation == 1).all():
        return None
    order = np.argsort(repeats.kind_of, kind="stable")
    kinds = repeats.kind_of[order]
    rank_in_kind: Integers = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[kinds]
    kept_for = np.empty(len(rows), np.intp)
    kept_for[order] = order[np.arange(len(rows)) - rank_in_kind % per_observation[kinds]]
    is_kept = kept_for == np.arange(len(rows))
    weights = scaled_to_mean_one(
        np.bincount(kept_for, rows.weights, len(rows))[is_kept].astype(float)
    )
    merged = replace(rows.take(np.flatnonzero(is_kept)), weights=weights)
    copies = rows.numbers[~is_kept], rows.numbers[kept_for[~is_kept]]
    return Observations(RowBlock(merged, block.number), len(merged), copies)


def _copies_per_observation(repeats: _Repeats, sizes: Integers) -> Integers:
    """By kind."""
    by_class = [np.flatnonzero(repeats.classes == each) for each in np.unique(repeats.classes)]
    copies = np.ones(len(sizes), np.int64)
    for kinds in by_class:  # Every row of a class may have been written the same number of times.
        if len(kinds) >= FEW_DISTINCT // 2:
            copies[kinds] = np.gcd.reduce(sizes[kinds])
    left = sizes / copies
    # Rows that repeat by nature are the typical ones, and copies are of all sorts.
    unusual = [
        kinds[np.argsort(repeats.typicality[kinds])[: len(kinds) // 2 + 1]] for kinds in by_class
    ]
    has_many = any(
        np.count_nonzero(left[kinds] > 1) >= max(3, LEAST_COPIES * len(kinds)) for kinds in unusual
    )
    is_natural = (
        left.mean() > FEW_DISTINCT or repeats.share_mixed(left) > 0.5 or repeats.are_by_chance(left)
    )
    if has_many and not is_natural:
        for kinds in by_class:
            if len(repeated := kinds[left[kinds] > 1]):
                # A kind that is far commoner than the other repeated ones is natural.
                usual = repeated[left[repeated] <= 10 * np.median(left[repeated])]
                copies[usual] = sizes[usual]
    return copies


def _limit_heavy_rows(found: Observations, info: DatasetInfo) -> Observations:
    rows = found.block.rows
    if len(rows) < 5 * HEAVY_RANK or rows.weights.max() <= HEAVY_MULTIPLE:
        return found
    usual = HEAVY_MULTIPLE * np.partition(rows.weights, -HEAVY_RANK)[-HEAVY_RANK]
    limit = max(usual, HEAVY_SHARE * np.minimum(rows.weights, usual).sum())
    if not (is_heavy := rows.weights > limit).any():
        return found
    limited = replace(rows, weights=scaled_to_mean_one(np.minimum(rows.weights, limit)))
    as_given = float(limit * info.mean_weight * (1 + len(found.copies[0]) / len(rows)))
    return found._replace(
        block=found.block._replace(rows=limited), heavy=(rows.numbers[is_heavy], as_given)
    )


class Findings(NamedTuple):
    size: float
    are_counts: bool
    copies: tuple[Integers, Integers]
    warnings: list[str]


def findings(found: Observations, threads: ThreadPool, loss: Loss) -> Findings:
    rows, (heavy, limit) = found.block.rows, found.heavy
    warnings = loss.doubts_about(rows.target, rows.weights, rows.numbers)
    if len(heavy):
        warnings.append(
            f"The weight of {listed(list(map(row_name, heavy)))} is so large that it alone would "
            f"decide the model and when to stop. It is taken as {limit:.4g}."
        )
    return Findings(found.size, found.block.counted_bags is not None, found.copies, warnings)
