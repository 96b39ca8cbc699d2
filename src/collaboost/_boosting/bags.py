"""Which of the default learner's 16 members hold each row: four rounds of four folds."""

import numpy as np

from collaboost._arrays import Bitmasks, Integers
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._solver.sums import N_FOLDS

ALL_MEMBERS = (1 << N_MEMBERS) - 1
MEMBER_BITS = (1 << np.arange(N_MEMBERS)).astype(np.uint16)


def draw_bags(strata: Integers, groups: Integers | None, seed: int) -> Bitmasks:
    """A bit for each member that holds the row. `strata` and `groups` count from 0."""
    strata = _by_rarity(strata)
    if groups is not None:  # A group counts with its rarest class.
        row_strata, strata = strata, np.full(groups.max() + 1, strata.max())
        np.minimum.at(strata, groups, row_strata)
    rng, folds = np.random.default_rng(seed), np.arange(len(strata)) % N_FOLDS
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    left_out = np.zeros(len(strata), np.uint16)
    for first in range(0, N_MEMBERS, N_FOLDS):
        for stratum in np.split(order, np.cumsum(sizes)[:-1]):
            rng.shuffle(stratum)
        left_out[order] |= (1 << (first + folds)).astype(np.uint16)
    left_out[sizes[strata] == 1] = 0  # No member can do without a class.
    return np.asarray(~(left_out if groups is None else left_out[groups]))


def given_bags(subsets: list[Integers], n_rows: int) -> Bitmasks:
    """As `draw_bags`, from the caller's subsets, which the members take in turn."""
    if len(subsets) > N_MEMBERS:
        raise ValueError(f"There are {len(subsets)} subsets, and only {N_MEMBERS} members.")
    in_bag = np.zeros(n_rows, np.uint16)
    for member in range(N_MEMBERS):
        in_bag[subsets[member % len(subsets)]] |= 1 << member
    return in_bag


def _by_rarity(labels: Integers) -> Integers:
    """Each row's class, renumbered from the rarest."""
    ranks = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    return np.asarray(ranks.astype(np.int16)[labels])
