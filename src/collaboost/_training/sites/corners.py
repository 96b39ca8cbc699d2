"""A site's Gram matrix, in blocks that give away no thin corner.

Two columns' functions can pick out the rows that have one value of each, such as the men with a
rare diagnosis. Those rows are a corner. Leaving a thin corner out would not hide it, since it is
the difference of others. So the table of corners is rounded, and fitted to its margins again.
"""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers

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


def corners(down: Functions, across: Functions) -> tuple[Integers, Integers]:
    """Each row's corner, and the table of their sizes."""
    shape = int(down.parts.max()) + 1, int(across.parts.max()) + 1
    places = down.parts * shape[1] + across.parts
    return places, np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)


def has_thin(sizes: Integers, least: int) -> bool:
    return bool(((sizes > 0) & (sizes < least)).any())


def cross_sums(down: Functions, across: Functions, hessian: Floats, least: int) -> Floats:
    """Outputs × functions × functions, from the rows × outputs `hessian`."""
    places, sizes = corners(down, across)
    if not has_thin(sizes, least):
        return np.array([(down.values.T * own) @ across.values for own in hessian.T])
    return np.array([_rounded_sums(down, across, own, places, sizes, least) for own in hessian.T])


def _rounded_sums(
    down: Functions,
    across: Functions,
    hessian: Floats,
    places: Integers,
    sizes: Integers,
    least: int,
) -> Floats:
    """A function is its mean over a part, plus a deviation. Each product of these has its rule."""
    hessian, is_thin = hessian + 1e-200, sizes < least
    exact = np.bincount(places, hessian, sizes.size).astype(float).reshape(sizes.shape)
    table = _rounded(exact, is_thin, least * float(hessian.mean()))
    (down_means, down_rest), (across_means, across_rest) = (
        _split(each, hessian) for each in (down, across)
    )
    sums = down_means.T @ table @ across_means
    sums += (down_rest.T * (hessian * ~is_thin.ravel()[places])) @ across_rest
    pooled = _pooled(across_means, table, sizes, least)[down.parts, across.parts]
    sums += (down_rest.T * hessian) @ pooled
    pooled = _pooled(down_means, table.T, sizes.T, least)[across.parts, down.parts]
    return np.asarray(sums + (pooled.T * hessian) @ across_rest)


def _split(functions: Functions, hessian: Floats) -> tuple[Floats, Floats]:
    members = (functions.parts == np.arange(functions.parts.max() + 1)[:, None]) * hessian
    means = members @ functions.values / members.sum(axis=1, keepdims=True)
    return means, functions.values - means[functions.parts]


def _rounded(exact: Floats, is_thin: Booleans, unit: float) -> Floats:
    """It depends only on the margins, on which corners are thin, and on multiples of `unit`."""
    down, across = exact.sum(axis=1, keepdims=True), exact.sum(axis=0, keepdims=True)
    unrelated = down * (across / exact.sum())
    table = np.where(is_thin, unrelated.clip(0, unit / 2), (exact / unit).round().clip(0.5) * unit)
    for _ in range(FITTING_STEPS):
        table *= down / table.sum(axis=1, keepdims=True)
        table *= across / table.sum(axis=0, keepdims=True)
    return np.asarray(table)


def _pooled(means: Floats, table: Floats, sizes: Integers, least: int) -> Floats:
    """By corner, the `means` of its column. In each line, thin corners have one mean between them,
    which the smallest other corner shares if they are too few."""
    is_pooled = sizes < least
    lines = np.flatnonzero((sizes * is_pooled).sum(axis=1) < least * is_pooled.any(axis=1))
    is_pooled[lines, np.where(is_pooled, np.inf, table).argmin(axis=1)[lines]] = True
    shares = table * is_pooled
    pooled = shares @ means / shares.sum(axis=1, keepdims=True).clip(1e-300)
    return np.where(is_pooled[:, :, None], pooled[:, None], means)
