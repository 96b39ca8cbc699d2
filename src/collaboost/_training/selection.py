"""Choosing a few of many candidates from their merits, which are candidates × members.

Both rules return the chosen candidates, best first, and for each the members that may use it.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers

SelectTopK: TypeAlias = Callable[[Floats, int], tuple[Integers, Booleans]]


def _best_first(gains: Floats) -> Integers:
    return np.argsort(-gains.mean(axis=1), kind="stable")


def select_top_k(gains: Floats, most: int) -> tuple[Integers, Booleans]:
    """The best on average, for everyone."""
    top = _best_first(gains)[:most]
    return top, np.ones(gains[top].shape, bool)


def select_top_k_per_member(gains: Floats, most: int) -> tuple[Integers, Booleans]:
    """Each member's own best, as many each as keeps them to `most` in all. −∞ rules one out.

    A common choice has seen each member's out-of-bag rows. Among thousands of candidates, some
    fit those rows by chance, and the out-of-bag loss would then speak for them.
    """
    ranks = np.argsort(np.argsort(-gains, axis=0, kind="stable"), axis=0)
    ranks[np.isneginf(gains)] = len(gains)
    best_rank = ranks.min(axis=1)
    n_each = np.sort(best_rank)[most] if most < len(gains) else len(gains)
    order = _best_first(gains)
    top = order[best_rank[order] < n_each]
    return top, ranks[top] < n_each
