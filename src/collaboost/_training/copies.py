"""Telling copies of a row from rows that are alike by chance or by nature."""

import numpy as np
from scipy.special import betaln, expit, gammainc, gammaln, xlogy

from collaboost._arrays import Booleans, Floats, Integers, Target
from collaboost._datasets.dataset import BinnedRows
from collaboost._features.fingerprints import hashed_with
from collaboost._losses.base import Loss

FALSE_DISCOVERIES, NATURAL = 0.05, 0.01  # the share of odd kinds, and the chance for a copy
# Fewer kinds leave no room for rows to differ, and cannot show a common multiple.
FEW_KINDS = 20
# A kind is natural, as a row of zeros is, with this many times the rows of other odd ones, or
# with one in this many of all rows.
DOMINANT = 10
LEAST_NATURAL_SHARE = 1e-3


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
