"""The functions that a smooth term is made of, in blocks that share a prior variance."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from collaboost._arrays import Floats, Integers
from collaboost._solver.tables import Column, Table, shape_of

# Where each block of a curve's cosines starts, and each block of a pair's products.
WAVE_BLOCKS = 2, 9, 22, 56
PRODUCT_BLOCKS = 0, 1, 9, 30, 90, 250, 600
DECAY = 0.8  # The prior's standard deviation falls as this power of a cosine's frequency.
SHARE_BY_WEIGHT = 0.7  # in a rank. The rest is by cells, which leaves room for thin tails.
TAIL_SHARE, TAIL_REACH = 0.02, 0.25
WIDEST_LINE = 10  # in standard deviations
COMMON_SHARE = 0.04
N_SCREENED, N_HARMONICS = 4, 2


class Kind(IntEnum):
    """Blocks of one kind learn their variances from each other."""

    LINE = 0
    BEND = 1
    FINE = 2
    SPIKE = 3
    JUMP = 4
    LEVELS = 5
    PRODUCT = 6
    SURFACE = 7
    SEASON = 8


class Block(NamedTuple):
    kind: Kind
    functions: Floats  # cells × functions


def _over_ordinary(column: Column, functions: Floats) -> Floats:
    """Centred over the ordinary cells, and 0 in the others."""
    weights = column.weights[: column.n_values]
    found = np.zeros((column.n_cells, functions.shape[1]))
    found[: column.n_values] = functions - weights @ functions / weights.sum()
    return found


def _ranks(column: Column) -> Floats:
    """From 0 to 1."""
    weights = column.weights[: column.n_values]
    shares = SHARE_BY_WEIGHT * weights / weights.sum() + (1 - SHARE_BY_WEIGHT) / len(weights)
    return np.asarray(np.cumsum(shares) - shares / 2)


def _has_curve(column: Column) -> bool:
    return column.is_ordered and int(np.count_nonzero(column.weights[: column.n_values])) > 1


def _lines(column: Column) -> Floats:
    """Straight in the rank, in the value without its extremes, and in the value."""
    weights = column.weights[: column.n_values]
    weights, lines = weights / weights.sum(), [_ranks(column)]
    if column.means is not None:
        values = column.means / np.abs(column.means).max()
        low, high = values[np.searchsorted(np.cumsum(weights), [TAIL_SHARE, 1 - TAIL_SHARE])]
        reach = TAIL_REACH * (high - low) or np.inf
        lines += [values.clip(low - reach, high + reach), values]
    found = _over_ordinary(column, np.transpose(lines))
    spreads = np.sqrt(weights @ found[: column.n_values] ** 2)
    # A rare flag is no likelier to have a large effect than a common one.
    return np.asarray(found / np.maximum(spreads, np.ptp(found, axis=0) / WIDEST_LINE + 1e-300))


def _waves(column: Column, first: int, stop: int) -> Floats:
    numbers = np.arange(first, min(stop, column.n_values))
    waves = np.sqrt(2) * np.cos(np.pi * np.outer(_ranks(column), numbers))
    return _over_ordinary(column, waves / numbers**DECAY)


def _harmonics(column: Column, period: float) -> Floats:
    """A date's own curve could follow a season too, but not carry it into next year. These follow
    it in fewer functions and under a wider prior, so the evidence gives it to them."""
    assert column.means is not None
    numbers = np.arange(1, N_HARMONICS + 1)
    angles = 2 * np.pi * np.outer(column.means / period, numbers)
    return _over_ordinary(
        column, np.hstack([np.sin(angles), np.cos(angles)]) / np.tile(numbers, 2) ** 2
    )


def _indicators(column: Column) -> Floats:
    """Of the cells that have no order."""
    cells = np.arange(column.n_values * column.is_ordered, column.n_cells)
    cells = cells[column.weights[cells] > 0]
    n_filled = np.count_nonzero(column.weights)
    shares = column.weights[cells] / column.weights.sum()
    found = np.sqrt(2) * ((np.arange(column.n_cells)[:, None] == cells) - shares)
    # Of two levels, one says it all.
    return np.asarray(np.sqrt(2) * found[:, 1:] if len(cells) == n_filled <= 2 else found)


def _spikes(column: Column) -> Floats:
    """A common value, such as no payment, often stands apart from its neighbours."""
    shares = column.observations[: column.n_values] / column.observations.sum()
    common = np.flatnonzero(shares > max(COMMON_SHARE, 4 * np.median(shares)))
    return _over_ordinary(column, 2.0 * (np.arange(column.n_values)[:, None] == common))


def curve_blocks(column: Column) -> Iterator[Block]:
    """From the plainest. Each is made only when it is asked for."""
    if (indicators := _indicators(column)).size:
        yield Block(Kind.LEVELS, indicators)
    if not _has_curve(column):
        return
    if column.period is not None:
        yield Block(Kind.SEASON, _harmonics(column, column.period))
    lines = _lines(column)
    # As their mean and contrasts they have the same prior, and the ridge hardly holds a bend back.
    lines = lines @ helmert(lines.shape[1], full=True).T
    yield Block(Kind.LINE, lines / np.sqrt(lines.shape[1]))
    if (spikes := _spikes(column)).size:
        yield Block(Kind.SPIKE, spikes)
    for first, stop in pairwise(WAVE_BLOCKS):
        if first < column.n_values:
            kind = Kind.BEND if first == WAVE_BLOCKS[0] else Kind.FINE
            yield Block(kind, 2**DECAY * _waves(column, first, stop))


def plainest_block(column: Column) -> Block:
    """What an ordinary regression would fit: a value for each level, or one straight line."""
    if not _has_curve(column):
        return Block(Kind.LEVELS, _indicators(column))
    if column.cuts is None:  # Levels, in an order.
        return Block(Kind.LEVELS, _indicators(replace(column, is_ordered=False)))
    return Block(Kind.LINE, _lines(column)[:, -1:])


def jumps(column: Column, lasts: Integers) -> Block:
    """A step after each of these cells."""
    steps = np.arange(column.n_values)[:, None] > lasts
    return Block(Kind.JUMP, _over_ordinary(column, 2.0 * steps))


class Side(NamedTuple):
    """A column's functions for pairs, with those that are likeliest to matter first."""

    functions: Floats
    sizes: Floats  # the variance of each over the rows
    leading: Floats  # a constant and the first `N_SCREENED` functions, for a rough test
    products: Floats  # of each two of those


def side_of(column: Column) -> Side:
    parts = [_indicators(column)]
    if _has_curve(column):
        line = _lines(column)[:, :2].mean(axis=1, keepdims=True)
        parts += [line, _waves(column, 2, column.n_values)]
    functions = np.hstack(parts)
    sizes = column.weights @ functions**2 / column.weights.sum()
    order = np.argsort(-sizes, kind="stable")
    leading = np.zeros((column.n_cells, N_SCREENED + 1))
    leading[:, 0], leading[:, 1 : 1 + len(order)] = 1, functions[:, order[:N_SCREENED]]
    products = (leading[:, :, None] * leading[:, None]).reshape(len(leading), -1)
    return Side(functions[:, order], sizes[order], leading, products)


def pair_blocks(down: Side, across: Side) -> Iterator[Block]:
    """Products of centred functions, so that a pair cannot stand in for either column."""
    sizes = np.outer(down.sizes, across.sizes)
    order = np.argsort(-sizes, axis=None, kind="stable")
    kinds = Kind.PRODUCT, Kind.SURFACE, *[Kind.FINE] * len(PRODUCT_BLOCKS)
    for kind, (first, stop) in zip(kinds, pairwise(PRODUCT_BLOCKS)):
        if first < len(order):
            rows, columns = np.unravel_index(order[first:stop], sizes.shape)
            products = down.functions[:, None, rows] * across.functions[None, :, columns]
            yield Block(kind, products.reshape(-1, len(rows)))


def own_effect(pair: Table, along: int) -> Block:
    """Of one of a pair's columns."""
    functions = np.expand_dims(side_of(pair[along]).functions[:, : WAVE_BLOCKS[1]], 1 - along)
    everywhere = np.broadcast_to(functions, (*shape_of(pair), functions.shape[2]))
    return Block(Kind.LINE, everywhere.reshape(-1, functions.shape[2]))
