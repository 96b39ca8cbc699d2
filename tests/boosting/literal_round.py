"""A round of the default learner for one member, slowly and row by row, as docs/method.md has it.

It shares the constants and the random draws with the engine, and nothing else.
"""

import numpy as np

from collaboost._boosting import curve_steps as constants
from collaboost._boosting.pair_steps import SOFT_SHARE
from collaboost._boosting.shape_search import MOST_STEPS


def uniform(seed, number):
    z = (seed + (number + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return ((z ^ z >> 31) >> 11) / 2**53


def drawn_columns(n_columns, count, seed):
    pool = list(range(n_columns))
    for k in range(count):
        pick = k + int(uniform(seed, k) * (n_columns - k))
        pool[k], pool[pick] = pool[pick], pool[k]
    return pool[:count]


def ramp(n_values, seed, number):
    centre, width = uniform(seed, 2 * number), uniform(seed, 2 * number + 1)
    half = (constants.NARROWEST_RAMP + (1 - constants.NARROWEST_RAMP) * width) / 2
    ends = np.clip([centre - half, centre + half], 0, 1)
    return np.interp(np.linspace(0, 1, n_values), ends, [0, 1])


def newton_fit(basis, cells, g, h, l2):
    """The ridge Newton step in some functions of the cell, as values by cell, and its gain."""
    basis = np.array(basis, float)
    design = basis.T[cells]
    hessian = design.T @ (design * h[:, None]) + l2 * np.eye(len(basis))
    weights = np.linalg.solve(hessian, design.T @ g)
    return weights @ basis, weights @ design.T @ g


def curve_step(cells, g, h, n_values, categorical, params, seed):
    """The best shape's value in each cell (the last is for missing values), and its gain."""
    each, every = np.eye(n_values + 1), np.arange(n_values + 1)
    if categorical and n_values > 2:
        values, gain = newton_fit(each, cells, g, h, constants.LEVEL_L2)
        weight = np.bincount(cells, h, n_values + 1)
        by_chance = params.noise * (weight / (weight + constants.LEVEL_L2)).sum()
        level = every == int(uniform(seed, 0) * n_values)
        shapes = [(values, gain - by_chance), newton_fit([level, ~level], cells, g, h, params.l2)]
    else:
        present, shapes = every < n_values, [(np.zeros(n_values + 1), 0.0)]
        drawn = [int(uniform(seed, k) * (n_values - 1)) for k in (0, 1)]
        for cut in range(n_values):
            sides = [every <= cut, present & (every > cut)]
            values, gain = newton_fit(sides, cells, g, h, params.l2)
            shapes.append((values, gain * (1 if cut in drawn else constants.SEARCHED_SHARE)))
        for number in range(constants.N_RAMPS if n_values > 2 else 0):
            rise = ramp(n_values, seed, 1 + number) if number else np.linspace(0, 1, n_values)
            sides = [np.append(1 - rise, 0), np.append(rise, 0)]
            shapes.append(newton_fit(sides, cells, g, h, params.l2))
        if h[cells == n_values].any():
            shapes.append(newton_fit([present, ~present], cells, g, h, params.l2))
        for cell in range(n_values):
            values, gain = newton_fit([each[cell]], cells, g, h, params.l2)
            shapes.append((values, gain - constants.SPIKE_PENALTY * params.noise))
    values, gain = max(shapes, key=lambda shape: shape[1])
    return np.clip(values, -params.max_leaf_value, params.max_leaf_value), gain


def pair_step(cells, g, h, shape, categorical, params, seed):
    """A random split of one axis, which may be soft, and a curve of the other on each side."""
    split = int(uniform(seed, 100) < 0.5)
    places, n_values = np.unravel_index(cells, shape), shape[split] - 1
    if categorical[split]:
        upper = np.arange(n_values) == int(uniform(seed, 101) * n_values)
    elif n_values > 2 and uniform(seed, 102) < SOFT_SHARE:
        upper = ramp(n_values, seed, 52)
    else:
        upper = np.arange(n_values) > int(uniform(seed, 101) * (n_values - 1))
    upper = np.append(upper, uniform(seed, 103) < 0.5).astype(float)
    table, total, other = 0, 0, 1 - split
    for side, share in enumerate([1 - upper, upper]):
        part = share[places[split]]
        along = shape[other] - 1, categorical[other], params, seed + 1 + side
        curve, gain = curve_step(places[other], g * part, h * part, *along)
        table, total = table + np.outer(share, curve), total + gain
    return (table.T if split else table).ravel(), total


def member_round(codes, layout, g, h, n_drawn, params, seed, output):
    """The column that one member steps on for one output, and the step in each of its cells."""
    found = []
    for k, column in enumerate(drawn_columns(len(codes), n_drawn, seed)):
        cells, shape, categorical = codes[column], layout.shapes[column], layout.categorical[column]
        step, total = np.zeros(shape.prod()), 0
        for number in range(params.n_steps):
            draw = int(uniform(seed + 1 + output, k * MOST_STEPS + number) * 2**53)
            left = g - h * step[cells]
            if len(shape) == 1:
                whole, gain = curve_step(cells, left, h, shape[0] - 1, categorical[0], params, draw)
            else:
                whole, gain = pair_step(cells, left, h, shape, categorical, params, draw)
            bound = params.max_leaf_value / 2
            step, total = np.clip(step + params.learning_rate * whole, -bound, bound), total + gain
        found.append((total, column, step))
    return max(found, key=lambda each: each[0])[1:]
