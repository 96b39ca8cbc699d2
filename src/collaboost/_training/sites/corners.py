"""A site's Gram matrix, in blocks that give away no thin corner.

Two columns' functions can pick out the rows that have one value of each, such as the men with a
rare diagnosis. Those rows are a corner. Leaving a thin corner out would not hide it, since it is
the difference of others. So the table of corners is rounded, and fitted to its margins again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._training.sites.thickness import Thickness

APART = 0.8  # the leverage above which functions are taken to tell a run from all the others
FITTING_STEPS = 12


class Functions(NamedTuple):
    """Some functions of the rows, and the parts that they can tell apart."""

    values: Floats  # rows × functions
    parts: Integers  # by row, from 0


def of_runs(basis: Floats, runs: Integers) -> Functions:
    """`basis` is runs × functions, and `runs` are by row."""
    whole = np.column_stack([np.ones(len(basis)), basis])
    hat = whole @ np.linalg.pinv(whole)
    steps = np.tri(len(basis), k=-1)
    is_step = np.abs(steps - steps @ hat).max(axis=1) < 1e-3  # before each run
    parts = np.where(hat.diagonal() > APART, np.arange(len(basis)), -np.cumsum(is_step))
    return Functions(basis[runs], np.unique(parts, return_inverse=True)[1][runs])


def corners(down: Functions, across: Functions, rule: Thickness) -> tuple[Integers, Floats]:
    """Each row's corner, and the tables of their counts."""
    shape = int(down.parts.max()) + 1, int(across.parts.max()) + 1
    places = down.parts * shape[1] + across.parts
    return places, rule.counts(places, shape[0] * shape[1]).reshape(2, *shape)


def of_pair(
    sides: Sequence[tuple[Floats, Integers]], products: Integers, rule: Thickness
) -> Functions:
    """As many of the first products as make no thin corner. The others are 0.

    Each side is as for `of_runs`, and each product has the numbers of two functions.
    """
    (down, down_runs), (across, across_runs) = sides
    values = down[:, products[:, 0]][down_runs] * across[:, products[:, 1]][across_runs]
    for size in range(len(products), 0, -1):
        used = (
            of_runs(b[:, np.unique(own)], runs) for (b, runs), own in zip(sides, products[:size].T)
        )
        places, counts = corners(next(used), next(used), rule)
        if not rule.has_thin(counts):
            break
        values[:, size - 1] = 0
    return Functions(values, np.unique(places, return_inverse=True)[1])


def cross_sums(down: Functions, across: Functions, hessian: Floats, rule: Thickness) -> Floats:
    """Outputs × functions × functions, from the rows × outputs `hessian`."""
    if not rule.has_thin(corners(down, across, rule)[1]):
        return np.array([(down.values.T * own) @ across.values for own in hessian.T])
    return np.array([_rounded_sums(down, across, own + 1e-200, rule) for own in hessian.T])


def _rounded_sums(down: Functions, across: Functions, hessian: Floats, rule: Thickness) -> Floats:
    """A function is its mean over a part, plus a deviation. Each product of these has its rule."""
    places, counts = corners(down, across, rule)
    is_thin = ~rule.is_thick(counts)
    exact = np.bincount(places, hessian, is_thin.size).astype(float).reshape(is_thin.shape)
    table = _rounded(exact, counts[0] < rule.least, rule.least * float(hessian.mean()))
    (down_means, down_rest), (across_means, across_rest) = (
        _split(each, hessian) for each in (down, across)
    )
    sums = down_means.T @ table @ across_means
    sums += (down_rest.T * (hessian * ~is_thin.ravel()[places])) @ across_rest
    pooled = _pooled(across_means, table, counts, rule)[down.parts, across.parts]
    sums += (down_rest.T * hessian) @ pooled
    pooled = _pooled(down_means, table.T, counts.swapaxes(1, 2), rule)[across.parts, down.parts]
    return np.asarray(sums + (pooled.T * hessian) @ across_rest)


def _split(functions: Functions, hessian: Floats) -> tuple[Floats, Floats]:
    members = (functions.parts == np.arange(functions.parts.max() + 1)[:, None]) * hessian
    means = members @ functions.values / members.sum(axis=1, keepdims=True)
    return means, functions.values - means[functions.parts]


def _rounded(exact: Floats, is_thin: Booleans, unit: float) -> Floats:
    """It depends only on the margins, on which corners are thin, and on multiples of `unit`."""
    down, across = exact.sum(axis=1), exact.sum(axis=0)
    unrelated = np.outer(down, across / exact.sum())
    table = np.where(is_thin, unrelated.clip(0, unit / 2), (exact / unit).round().clip(0.5) * unit)
    return with_margins(table, down, across)


def with_margins(table: Floats, down: Floats, across: Floats) -> Floats:
    """By iterative proportional fitting."""
    for _ in range(FITTING_STEPS):
        table = table * (down / table.sum(axis=1).clip(1e-300))[:, None]
        table = table * (across / table.sum(axis=0).clip(1e-300))
    return table


def _pooled(means: Floats, table: Floats, counts: Floats, rule: Thickness) -> Floats:
    """By corner, the `means` of its column. In each line, thin corners have one mean between them,
    which the smallest other corner shares if they are too few."""
    is_pooled = ~rule.is_thick(counts)
    lines = np.flatnonzero(~rule.is_thick((counts * is_pooled).sum(axis=2)) & is_pooled.any(axis=1))
    is_pooled[lines, np.where(is_pooled, np.inf, table).argmin(axis=1)[lines]] = True
    shares = table * is_pooled
    pooled = shares @ means / shares.sum(axis=1, keepdims=True).clip(1e-300)
    return np.where(is_pooled[:, :, None], pooled[:, None], means)
