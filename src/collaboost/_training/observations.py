"""Which rows are separate observations.

Stopping relies on out-of-bag rows being new to a member. A copy of a row that it holds is not,
and one row that stands for a thousand observations must be partly in every bag.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, gammainc, gammaln, xlogy

from collaboost._arrays import Bitmasks, Booleans, Floats, Integers, Target
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows, DatasetInfo, RowBlock
from collaboost._features.fingerprints import compared_columns, fingerprints, hashed_with
from collaboost._features.inference import ID_SHARE
from collaboost._losses.base import Loss
from collaboost._warnings import warn

NOTABLE_COPIES = 0.05  # of the rows. Fewer are merged all the same.
FIRST_ROWS = 1000  # They show that most columns are no ids, and spare sorting the rest.

FALSE_DISCOVERIES, NATURAL = 0.05, 0.01  # the share of odd kinds, and the chance for a copy
# Fewer kinds leave no room for rows to differ, and cannot show a common multiple.
FEW_KINDS = 20
# A kind is natural, as a row of zeros is, with this many times the rows of other odd ones, or
# with one in this many of all rows.
DOMINANT = 10
LEAST_NATURAL_SHARE = 1e-3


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


def first_copies(rows: BinnedRows, values: Integers, columns: Booleans, loss: Loss) -> Integers:
    """For each row, the first of its set of copies: repeats that chance could not have made.

    `values` are fingerprints of the `columns`. A *kind* is a set of values with a target.
    """
    whole_rows, places = hashed_with(values, rows.target), np.arange(len(rows))
    if np.diff(np.sort(whole_rows)).all():
        return places
    _, firsts, kinds, sizes = np.unique(whole_rows, True, True, True)
    codes = rows.matrix.codes[np.ix_(columns, firsts)]
    multiples = _copies_per_observation(codes, values[firsts], rows.target[firsts], sizes, loss)
    order, found = np.argsort(kinds, kind="stable"), np.empty_like(places)
    rank_in_kind: Integers = places - (np.cumsum(sizes) - sizes)[kinds[order]]
    found[order] = order[places - rank_in_kind % multiples[kinds[order]]]
    return found


def _copies_per_observation(
    codes: Integers, values: Integers, target: Target, sizes: Integers, loss: Loss
) -> Integers:
    """All is by kind, and `sizes` are their numbers of rows."""
    classes, multiples = loss.strata(target), np.ones(len(sizes), np.int64)
    if len(sizes) < FEW_KINDS:
        return multiples
    for own in (classes == each for each in np.unique(classes)):
        # Every row of a class was written so many times. Equal sizes may be a balanced design.
        if own.sum() >= FEW_KINDS / 2 and np.ptp(sizes[own]):
            multiples[own] = np.gcd.reduce(sizes[own])
    left = sizes // multiples
    repeated = np.flatnonzero(left > 1)
    if len(repeated) == 0:
        return multiples
    value_sets = np.unique(values, return_inverse=True)[1]
    targets = hashed_with(np.ones(len(sizes), np.uint64), target)
    targets = np.unique(targets, return_inverse=True)[1]
    size, shares = left[repeated], np.bincount(targets, left) / left.sum()
    others = np.bincount(value_sets, left)[value_sets[repeated]] - size
    share = shares[targets[repeated]]
    expected = _expected(codes, np.zeros_like(classes), left, repeated)
    in_class = _expected(codes, classes, left, repeated)
    in_class *= share * left.sum() / np.bincount(classes, left)[classes[repeated]]
    alike = np.maximum(expected * share, in_class)

    # With independent columns, rows with these values would be a Poisson number.
    of_kind = gammainc(size - 1, alike)
    of_values = gammainc(size + others - 1, alike + expected * (1 - share))
    is_odd = _discoveries(np.maximum(of_kind, of_values), n_tests=len(sizes))
    if not is_odd.any():
        return multiples
    is_odd &= size <= min(DOMINANT * np.median(size[is_odd]), left.sum() / DOMINANT)
    odd = repeated[is_odd]
    natural = _natural(size[is_odd], others[is_odd], expected[is_odd], share[is_odd], len(shares))
    multiples[odd[natural < NATURAL]] = sizes[odd[natural < NATURAL]]
    return multiples


def _expected(codes: Integers, classes: Integers, sizes: Integers, kinds: Integers) -> Floats:
    """The rows with these kinds' values and class, if columns were independent within a class."""
    totals = np.bincount(classes, sizes)[classes[kinds]]
    logs = np.log(totals)
    for column in codes:
        cells = classes.astype(np.int64) * (int(column.max()) + 1) + column
        logs += np.log(np.bincount(cells, sizes)[cells[kinds]] / totals)
    return np.asarray(np.exp(logs))


def _discoveries(chances: Floats, n_tests: int) -> Booleans:
    """By Benjamini and Hochberg's rule, since some of many kinds are unlikely by chance.

    Every kind could have repeated, so each is a test. Those that did not have a chance of 1.
    """
    ordered = np.sort(chances)
    passed = ordered[ordered <= FALSE_DISCOVERIES * np.arange(1, len(ordered) + 1) / n_tests]
    return np.asarray(chances <= passed.max(initial=-1))


def _natural(
    size: Integers, others: Floats, expected: Floats, share: Floats, n_targets: int
) -> Floats:
    """For kinds that repeat oddly often, the chance that their columns only depend on each other,
    as those that describe a region do. Then the `others`, with the same values and another target,
    are oddly many too. Beside copies they are as few as `expected` and the target's `share` say."""
    repeats, beside_copies = size - 1, expected * (1 - share)
    seen, least = others / (others + repeats), beside_copies / (beside_copies + repeats)
    prior = (seen - least).sum() / max((1 - share - least).sum(), 1e-300)
    prior = np.clip(prior, LEAST_NATURAL_SHARE, 1 - LEAST_NATURAL_SHARE)
    # Each set of values has rates of its own, as in Pólya's urn.
    own, rest = n_targets * share / 2, n_targets * (1 - share) / 2 + 1e-9
    in_urn = betaln(own + repeats, rest + others) - betaln(own, rest)
    if_natural = in_urn + gammaln(repeats + others) - gammaln(repeats)
    if_copies = xlogy(others, beside_copies + 1e-300) - beside_copies
    return np.asarray(expit(np.log(prior / (1 - prior)) + if_natural - if_copies))


def notable_copies(found: list[Findings], info: DatasetInfo) -> int:
    n_copies = sum(each.n_copies for each in found)
    return n_copies if n_copies >= NOTABLE_COPIES * info.n_rows else 0


def warn_of_findings(found: list[Findings], info: DatasetInfo) -> None:
    if n_copies := notable_copies(found, info):
        warn(
            f"{n_copies:,} of the {info.n_rows:,} rows are copies of others, apart from any ids. "
            "Each set of copies keeps its weight and is evidence once, so that the out-of-bag "
            "figures stay honest. If they are separate observations, give each a count of 1."
        )
    for warning in (warning for each in found for warning in each.warnings):
        warn(*warning)
