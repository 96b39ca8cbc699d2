"""One Newton step along one axis: the best of a few simple shapes, for each lane.

A `line` is cells × (gradient, hessian) × lanes. After its `n_values` come any cells for special
values, and last the one for missing values.
A shape's gain is twice the fall in the loss that a whole step would give.

Most shapes are drawn at random, and not searched for. Averaged over rounds and members, they
give smoother curves than the best threshold does.
"""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._boosting.random_numbers import uniform
from collaboost._compute.jit import inlined, subroutine
from collaboost._compute.lanes import Lanes, load, maximum, minimum, splat, store, where
from collaboost._losses.derivatives import MEMBERS

N_RAMPS = 3  # The first spans the whole axis.
NARROWEST_RAMP = 0.1
# A threshold that was searched for competes with this share of its gain.
SEARCHED_SHARE = 0.3
# A single cell must beat the other shapes by this many times the noise: nearly three sigma.
SPIKE_PENALTY = 8.0
LEVEL_L2 = 10.0


class StepParams(NamedTuple):
    l2: float
    noise: float  # the gain that one free value finds by chance
    max_leaf_value: float
    learning_rate: float
    n_steps: int  # taken on one histogram, between passes over the rows
    penalty_scale: float = 1.0  # a factor for the L2 penalties


@inlined
def zeros() -> Lanes:
    return splat(np.float32(0), MEMBERS)


@inlined
def sums_at(line: Floats, cell: int) -> tuple[Lanes, Lanes]:
    return load(line, 2 * cell, MEMBERS), load(line, 2 * cell + 1, MEMBERS)


@inlined
def draw_ramp(n_values: int, seed: int, number: int) -> tuple[np.float32, np.float32]:
    """The cell where a ramp starts to rise from 0 to 1, and its slope."""
    centre = uniform(seed, 2 * number)
    half = (NARROWEST_RAMP + (1 - NARROWEST_RAMP) * uniform(seed, 2 * number + 1)) / 2
    low, high = max(0.0, centre - half), min(1.0, centre + half)
    return np.float32(low * (n_values - 1)), np.float32(1 / ((high - low) * (n_values - 1)))


@inlined
def ramp_at(cell: int, foot: np.float32, slope: np.float32) -> np.float32:
    return min(max((np.float32(cell) - foot) * slope, np.float32(0)), np.float32(1))


@inlined
def _limited(value: Lanes, params: StepParams) -> Lanes:
    return minimum(maximum(value, -params.max_leaf_value), params.max_leaf_value)


@subroutine
def step_along(
    line: Floats,
    n_values: int,
    categorical: bool,
    params: StepParams,
    seed: int,
    out: Floats,
) -> Lanes:
    """Write a whole step into `out` (cells × lanes), and return its gain."""
    g_all = h_all = zeros()
    for cell in range(n_values):
        g, h = sums_at(line, cell)
        g_all, h_all = g_all + g, h_all + h
    if categorical and n_values > 2:
        return _step_for_levels(line, n_values, g_all, h_all, params, seed, out)
    l2 = params.l2 * params.penalty_scale

    # Thresholds, and single cells that stand out.
    best = low = high = foot = top_cell = spike = g_left = h_left = zeros()
    slope = best + 1.0
    drawn = int(uniform(seed, 0) * (n_values - 1)), int(uniform(seed, 1) * (n_values - 1))
    for cell in range(n_values):
        g, h = sums_at(line, cell)
        g_left, h_left = g_left + g, h_left + h
        left, right = g_left / (h_left + l2), (g_all - g_left) / (maximum(h_all - h_left, 0.0) + l2)
        share = 1.0 if cell == drawn[0] or cell == drawn[1] else SEARCHED_SHARE
        gain = (left * g_left + right * (g_all - g_left)) * share
        wins = gain > best
        best, foot = where(wins, gain, best), where(wins, cell, foot)
        low, high = where(wins, left, low), where(wins, right, high)
        alone = g * g / (h + l2)
        top_cell, spike = where(alone > spike, cell, top_cell), maximum(alone, spike)

    # Ramps, fitted by least squares. A ramp is an average of stumps.
    for number in range(N_RAMPS if n_values > 2 else 0):
        start, rise = draw_ramp(n_values, seed, 1 + number)
        if number == 0:
            start, rise = np.float32(0), np.float32(1 / (n_values - 1))
        g_high = h_high = h_square = zeros()
        for cell in range(int(start), n_values):
            g, h = sums_at(line, cell)
            part = ramp_at(cell, start, rise)
            g_high, h_high, h_square = (
                g_high + g * part,
                h_high + h * part,
                h_square + h * part * part,
            )
        g_low, cross = g_all - g_high, h_high - h_square
        for_low, for_high = maximum(h_all - h_high - cross, 0.0) + l2, h_square + l2
        determinant = for_low * for_high - cross * cross
        left = (for_high * g_low - cross * g_high) / determinant
        right = (for_low * g_high - cross * g_low) / determinant
        gain = left * g_low + right * g_high
        # Rounding alone is left of the determinant when one cell holds nearly all the rows.
        wins = (gain > best) & (determinant > 1e-4 * cross * cross)
        best, foot, slope = (
            where(wins, gain, best),
            where(wins, start, foot),
            where(wins, rise, slope),
        )
        low, high = where(wins, left, low), where(wins, right, high)

    # Ordinary values together, against each special value and the missing one.
    gain = h_apart = zeros()
    for cell in range(n_values, len(line)):
        g, h = sums_at(line, cell)
        gain, h_apart = gain + g / (h + l2) * g, h_apart + h
    ordinary = g_all / (h_all + l2)
    gain += ordinary * g_all
    apart_wins = (gain > best) & (h_apart > 0.0)
    best = where(apart_wins, gain, best)
    low, high = (
        _limited(where(apart_wins, ordinary, low), params),
        _limited(where(apart_wins, ordinary, high), params),
    )

    gain = spike - SPIKE_PENALTY * params.noise
    wins = gain > best
    for cell in range(n_values):
        value = low + (high - low) * minimum(maximum((cell - foot) * slope, 0.0), 1.0)
        g, h = sums_at(line, cell)
        is_top = top_cell == cell
        store(out, cell, where(wins, where(is_top, _limited(g / (h + l2), params), 0.0), value))
    for cell in range(n_values, len(line)):
        g, h = sums_at(line, cell)
        store(out, cell, where(wins, 0.0, where(apart_wins, _limited(g / (h + l2), params), 0.0)))
    return maximum(best, gain)


@inlined
def _step_for_levels(
    line: Floats,
    n_values: int,
    g_all: Lanes,
    h_all: Lanes,
    params: StepParams,
    seed: int,
    out: Floats,
) -> Lanes:
    """Every level moves by its own shrunken mean, or one level moves against the rest."""
    together, level_l2 = zeros(), LEVEL_L2 * params.penalty_scale
    for cell in range(n_values + 1):
        g, h = sums_at(line, cell)
        # Less what chance would give, or a column of many levels would always win.
        together += (g * g - h * params.noise) / (h + level_l2)
    level = int(uniform(seed, 0) * n_values)
    g_missing, h_missing = sums_at(line, n_values)
    g, h = sums_at(line, level)
    g_rest, h_rest = g_all + g_missing - g, maximum(h_all + h_missing - h, 0.0)
    l2 = params.l2 * params.penalty_scale
    own, rest = g / (h + l2), g_rest / (h_rest + l2)
    alone = own * g + rest * g_rest
    for cell in range(n_values + 1):
        g, h = sums_at(line, cell)
        value = where(alone > together, own if cell == level else rest, g / (h + level_l2))
        store(out, cell, _limited(value, params))
    return maximum(alone, together)
