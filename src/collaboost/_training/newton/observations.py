"""Which rows are separate observations. docs/data.md gives the rules and their reasons.

Stopping relies on out-of-bag rows being new to a member. A copy of a row that it holds is not,
and one row that stands for a thousand observations must be partly in every bag.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from collaboost._arrays import Bitmasks, Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._features.fingerprints import hashed_with
from collaboost._losses.base import Loss
from collaboost._training.dataset import BinnedRows, DatasetInfo, RowBlock

# A repeated row is a set of copies if its chance of arising otherwise is below this.
COPY_LEVEL = 0.05
# Columns depend on each other, so a row may be this much likelier than its values' shares say.
DEPENDENCE = 5
LEAST_KINDS_OF_MULTIPLE = 10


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
    per_observation = _copies_per_observation(rows, firsts, sizes, info)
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


def _copies_per_observation(
    rows: BinnedRows, firsts: Integers, sizes: Integers, info: DatasetInfo
) -> Integers:
    """By kind, which is a set of values with a target. `firsts` has a row of each."""
    classes, multiples = info.loss.strata(rows.target[firsts]), np.ones(len(sizes), np.int64)
    for own in (classes == each for each in np.unique(classes)):
        # Every row of a class was written so many times. Equal sizes may be a balanced design.
        if own.sum() >= LEAST_KINDS_OF_MULTIPLE and np.ptp(sizes[own]):
            multiples[own] = np.gcd.reduce(sizes[own])
    left = sizes // multiples
    return np.where(_chance_of_repeats(rows, firsts, left, info) < COPY_LEVEL, sizes, multiples)


def _chance_of_repeats(
    rows: BinnedRows, firsts: Integers, sizes: Integers, info: DatasetInfo
) -> Floats:
    """By kind: about how likely it is that so many separate observations would be alike."""
    assert rows.fingerprints is not None
    value_sets = np.unique(rows.fingerprints[firsts], return_inverse=True)[1]
    n_alike = np.bincount(value_sets, sizes)[value_sets]
    repeated = np.flatnonzero(n_alike > 1)
    size, n_others = sizes[repeated], n_alike[repeated] - 1

    # Markov's bound on the other rows with these values. A table of few kinds has no room for more.
    columns = zip(info.features, info.counts, rows.matrix.codes)
    log_shares = sum(
        np.log(weights[codes[firsts[repeated]]] / weights.sum())
        for feature, weights, codes in columns
        if feature.calendar is None
    )
    bound = sizes.sum() * np.exp(log_shares) / n_others
    by_values = DEPENDENCE * np.maximum(bound, (size / len(sizes)) ** 2)

    # Copies never differ in their target. So how often unlikely rows do, against how often any two
    # rows do, is the share of them that repeat by nature, as those of one region's columns would.
    targets = np.unique(
        hashed_with(np.ones(len(firsts), np.uint64), rows.target[firsts]), return_inverse=True
    )[1]
    shares = np.bincount(targets, sizes) / sizes.sum()
    share, differing = shares[targets[repeated]], 1 - (size - 1) / n_others
    weights = (by_values < COPY_LEVEL) * size / n_alike[repeated]
    natural = min(1.0, weights @ differing / max(weights @ (1 - share), 1e-300))
    own = len(shares) * share  # Each set of values has rates of its own, as in Pólya's urn.
    agreeing = natural * np.exp(
        betaln(own + size - 1, len(shares) - own + 1e-9) - betaln(own, len(shares) - own + 1e-9)
    )
    by_target = np.where(differing > 0, 1, (agreeing + 1e-300) / (agreeing + 1e-300 + 1 - natural))

    chances = np.ones(len(sizes))
    chances[repeated] = np.maximum(by_values, by_target)
    return chances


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
