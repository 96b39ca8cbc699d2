"""The searches for a term's cells, against trying every choice."""

from itertools import pairwise, product

import numpy as np
import pytest

from collaboost._compute.jit import spliced
from collaboost._engine.coarse.segments import fit_segments


@spliced
def segments(sums, categorical, sign, price, room, leaves):
    return fit_segments(sums, categorical, 0, sign, np.ones(len(sums)), price, room, leaves)


def random_sums(seed, n_cells, n_outputs=1):
    rng = np.random.default_rng(seed)
    weights = rng.gamma(2, 1, (n_cells, n_outputs))
    return np.stack([weights * rng.normal(size=weights.shape), weights], axis=2)


def merit(sums, leaves, price):
    by_leaf = np.array([sums[leaves == leaf].sum(axis=0) for leaf in np.unique(leaves)])
    return (by_leaf[..., 0] ** 2 / by_leaf[..., 1]).sum() - price * len(by_leaf)


def rises(sums, leaves):
    means = [np.divide(*sums[leaves == leaf, 0].sum(axis=0)) for leaf in np.unique(leaves)]
    return all(a < b for a, b in pairwise(means))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("n_outputs", "sign"), [(1, 0), (3, 0), (1, 1)])
def test_intervals_are_the_best_of_all(seed, n_outputs, sign):
    sums, leaves = random_sums(seed, 10, n_outputs), np.empty(10, np.uint32)
    sums[-1] = 0  # No value is missing.
    count = segments(sums, False, sign, 0.7, 99, leaves)
    choices = [np.cumsum([0, *cuts]) for cuts in product([0, 1], repeat=8)]
    allowed = [each for each in choices if not sign or rises(sums[:-1], each)]
    best = max(merit(sums[:-1], each, 0.7) for each in allowed)
    assert merit(sums[:-1], leaves[:-1], 0.7) == pytest.approx(best)
    assert count == len(set(leaves)) and (not sign or rises(sums[:-1], leaves[:-1]))


@pytest.mark.parametrize("seed", range(8))
def test_groups_of_levels_are_the_best_of_all(seed):
    sums, leaves = random_sums(seed, 5), np.empty(5, np.uint32)
    segments(sums, True, 0, 0.5, 99, leaves)
    best = max(merit(sums, np.array(each), 0.5) for each in product(range(5), repeat=5))
    assert merit(sums, leaves, 0.5) == pytest.approx(best)
    assert segments(sums, True, 0, 0.0, 2, leaves) <= 2
