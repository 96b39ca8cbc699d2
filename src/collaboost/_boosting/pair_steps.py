"""One Newton step on a pair's table: a random soft split of one axis, and a curve on each side."""

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._boosting.curve_steps import (
    StepParams,
    draw_ramp,
    ramp_at,
    step_along,
    sums_at,
    zeros,
)
from collaboost._boosting.random_numbers import uniform
from collaboost._compute.jit import inlined
from collaboost._compute.lanes import Lanes, load, maximum, store
from collaboost._losses.derivatives import MEMBERS, N_MEMBERS

SOFT_SHARE = 0.5


@inlined
def step_across(
    table: Floats,
    shape: Integers,
    categorical: Booleans,
    n_special: Integers,
    params: StepParams,
    seed: int,
    out: Floats,
) -> Lanes:
    """As `step_along`, for a `table` of shape[0] × shape[1] cells."""
    split = int(uniform(seed, 100) < 0.5)
    n_split, n_other = shape[split], shape[1 - split]
    split_stride, other_stride = (1, shape[1]) if split else (shape[1], 1)

    upper = np.empty(n_split, np.float32)  # How far each cell belongs to the upper side.
    n_values = n_split - 1 - n_special[split]
    foot, slope = np.float32(int(uniform(seed, 101) * (n_values - 1))), np.float32(1)
    if n_values > 2 and uniform(seed, 102) < SOFT_SHARE:
        foot, slope = draw_ramp(n_values, seed, 52)
    level = int(uniform(seed, 101) * n_values)
    for cell in range(n_values):
        upper[cell] = (
            np.float32(cell == level) if categorical[split] else ramp_at(cell, foot, slope)
        )
    is_lone = n_split == 2 and not categorical[split]
    for cell in range(n_values, n_split):
        upper[cell] = is_lone or uniform(seed, 103 + 10 * (cell - n_values)) < 0.5

    lines = np.empty((2, n_other, 2 * N_MEMBERS), np.float32)
    for other in range(n_other):
        g_all = h_all = g_upper = h_upper = zeros()
        for cell in range(n_split):
            g, h = sums_at(table, cell * split_stride + other * other_stride)
            g_all, h_all = g_all + g, h_all + h
            g_upper, h_upper = g_upper + g * upper[cell], h_upper + h * upper[cell]
        store(lines, 2 * other, g_all - g_upper)
        store(lines, 2 * other + 1, maximum(h_all - h_upper, 0.0))
        store(lines, 2 * (n_other + other), g_upper)
        store(lines, 2 * (n_other + other) + 1, h_upper)

    curves, gain = np.empty((2, n_other, N_MEMBERS), np.float32), zeros()
    for side in range(2):
        gain += step_along(
            lines[side],
            n_other - 1 - n_special[1 - split],
            categorical[1 - split],
            params,
            seed + 1 + side,
            curves[side],
        )
    for other in range(n_other):
        low, high = load(curves, other, MEMBERS), load(curves, n_other + other, MEMBERS)
        for cell in range(n_split):
            store(out, cell * split_stride + other * other_stride, low + (high - low) * upper[cell])
    return gain
