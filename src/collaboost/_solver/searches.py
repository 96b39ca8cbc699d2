"""The knots, bands or groups that follow a function best, at each number of cells.

A function is `values`, of places × outputs, with `weights` of the same shape. Its error is half the
weighted sum of squares. Each search fills `errors[n]` and `found[n]` for each number n that it can.
"""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import kernel, subroutine

TINY = 1e-300
THIN = 1e15  # the error of a knot with too few observations


@subroutine
def _moments(x: Floats, values: Floats, weights: Floats, observations: Floats) -> Floats:
    """Running sums, outward from x = 0, so that far values cost the near ones no digits."""
    n_places, n_outputs = values.shape
    sums = np.empty((n_places + 1, n_outputs + 1, 5))
    middle = 0
    while middle < n_places and x[middle] < 0:
        middle += 1
    for output in range(n_outputs + 1):
        for part in range(5):
            sums[middle, output, part] = 0.0
    for step in range(n_places):
        is_up = middle + step < n_places
        place = middle + step if is_up else n_places - 1 - step
        source, target = (place, place + 1) if is_up else (place + 1, place)
        for output in range(n_outputs + 1):
            weight = weights[place, output] if output < n_outputs else observations[place]
            weight = weight if is_up else -weight
            value = weight * values[place, min(output, n_outputs - 1)]
            parts = weight, weight * x[place], weight * x[place] ** 2, value, value * x[place]
            for part in range(5):
                sums[target, output, part] = sums[source, output, part] + parts[part]
    return sums


@subroutine
def _knots_error(
    knots: Integers, n_knots: int, x: Floats, sums: Floats, charges: Floats, least: float
) -> float:
    """Less a constant. The normal equations have three diagonals, and are reduced in one pass."""
    error, last = 0.0, len(sums) - 1
    for output in range(sums.shape[1]):
        diagonal = sums[knots[0], output, 0] - sums[0, output, 0]
        target = sums[knots[0], output, 3] - sums[0, output, 3]
        for index in range(n_knots):
            first = knots[index]
            stop = knots[index + 1] if index + 1 < n_knots else last
            per_x = 1 / (x[stop] - x[first]) if index + 1 < n_knots else 0.0
            weight = sums[stop, output, 0] - sums[first, output, 0]
            by_x = sums[stop, output, 1] - sums[first, output, 1]
            rise = (by_x - x[first] * weight) * per_x
            if output == sums.shape[1] - 1:  # These are the observations.
                shortfall = 1 - (diagonal + weight - rise) / least
                error += charges[first] + (THIN * (1 + shortfall) if shortfall > 1e-9 else 0.0)
                diagonal = rise
                continue
            by_square = sums[stop, output, 2] - sums[first, output, 2]
            square = (by_square - x[first] * (2 * by_x - x[first] * weight)) * per_x**2
            value = sums[stop, output, 3] - sums[first, output, 3]
            by_rise = (sums[stop, output, 4] - sums[first, output, 4] - x[first] * value) * per_x
            diagonal = (diagonal + weight - 2 * rise + square) * (1 + 1e-10)
            target += value - by_rise
            link, per_diagonal = rise - square, 1 / diagonal if diagonal > TINY else 0.0
            error -= target * target * per_diagonal / 2
            diagonal = square - link * link * per_diagonal
            target = by_rise - link * target * per_diagonal
    return error


@kernel
def find_knots(
    x: Floats,
    values: Floats,
    weights: Floats,
    observations: Floats,
    charges: Floats,
    least: float,
    knots: Integers,
    errors: Floats,
    found: Integers,
) -> None:
    """From the given `knots`, take out the least useful in turn, and move the others to suit.

    A knot costs its place's charge, and must rest on `least` observations.
    """
    sums, total = _moments(x, values, weights, observations), 0.0
    for place in range(len(x)):
        for output in range(values.shape[1]):
            total += weights[place, output] * values[place, output] ** 2 / 2
    trial = np.empty(len(knots), np.int64)
    for n_knots in range(len(knots), 1, -1):
        error = _knots_error(knots, n_knots, x, sums, charges, least)
        for _ in range(3 if n_knots <= 6 else 1):
            for index in range(n_knots):
                low = knots[index - 1] + 1 if index else 0
                high = knots[index + 1] - 1 if index + 1 < n_knots else len(x) - 1
                reach = high - low
                while reach:
                    start = knots[index]
                    for place in max(low, start - reach), min(high, start + reach):
                        if place != start:
                            before, knots[index] = knots[index], place
                            moved = _knots_error(knots, n_knots, x, sums, charges, least)
                            knots[index] = place if moved < error else before
                            error = min(error, moved)
                    reach = reach * 2 // 3 if n_knots <= 6 else reach // 3
        errors[n_knots] = total + error if error < THIN / 2 else np.inf
        least_error, weakest = np.inf, 0
        for index in range(n_knots):
            found[n_knots, index] = knots[index]
            for other in range(n_knots - 1):
                trial[other] = knots[other + (other >= index)]
            without = _knots_error(trial, n_knots - 1, x, sums, charges, least)
            if without < least_error:
                least_error, weakest = without, index
        for index in range(weakest, n_knots - 1):
            knots[index] = knots[index + 1]


@kernel
def find_bands(
    values: Floats,
    weights: Floats,
    observations: Floats,
    charges: Floats,
    least: float,
    errors: Floats,
    found: Integers,
) -> None:
    """By dynamic programming. `found[n]` has each place's band. A cut costs its charge."""
    n_places, n_outputs = values.shape
    best = np.empty((n_places + 1, len(errors)))
    starts = np.empty((n_places + 1, len(errors)), np.int64)
    for stop in range(n_places + 1):
        for n_bands in range(len(errors)):
            best[stop, n_bands], starts[stop, n_bands] = np.inf, 0
    best[0, 0], sums, total = 0.0, np.empty((2, n_outputs)), 0.0
    for stop in range(1, n_places + 1):
        count = 0.0
        for output in range(n_outputs):
            sums[0, output] = sums[1, output] = 0.0
            total += weights[stop - 1, output] * values[stop - 1, output] ** 2 / 2
        for first in range(stop - 1, -1, -1):
            count, error = count + observations[first], charges[first - 1] if first else 0.0
            for output in range(n_outputs):
                sums[0, output] += weights[first, output]
                sums[1, output] += weights[first, output] * values[first, output]
                error -= sums[1, output] ** 2 / (2 * sums[0, output] + TINY)
            if count >= least or stop - first == n_places:
                for n_bands in range(1, len(errors)):
                    if best[first, n_bands - 1] + error < best[stop, n_bands]:
                        best[stop, n_bands] = best[first, n_bands - 1] + error
                        starts[stop, n_bands] = first
    for n_bands in range(1, len(errors)):
        errors[n_bands], stop = total + best[n_places, n_bands], n_places
        for band in range(n_bands - 1, -1, -1):
            for place in range(starts[stop, band + 1], stop):
                found[n_bands, place] = band
            stop = starts[stop, band + 1]


@subroutine
def _joining_error(values: Floats, weights: Floats, one: int, other: int) -> float:
    error = 0.0
    for output in range(values.shape[1]):
        first, second = weights[one, output], weights[other, output]
        gap = values[one, output] - values[other, output]
        error += first * second / (first + second + TINY) * gap * gap / 2
    return error


@kernel
def find_groups(
    values: Floats,
    weights: Floats,
    observations: Floats,
    least: float,
    errors: Floats,
    found: Integers,
) -> None:
    """By Ward's method, with thin groups joined first. It spoils its inputs.

    `found[n]` has, for each place, the first place of its group.
    """
    n_places, error = len(values), 0.0
    groups, costs = np.empty(n_places, np.int64), np.empty((n_places, n_places))
    for one in range(n_places):
        groups[one] = one
        for other in range(one):
            costs[one, other] = _joining_error(values, weights, one, other)
    for n_groups in range(n_places, 0, -1):
        has_thin = False
        for place in range(n_places):
            found[n_groups, place] = groups[place]
            has_thin |= groups[place] == place and observations[place] < least
        errors[n_groups] = np.inf if has_thin and n_groups > 1 else error
        cost, kept, gone = np.inf, n_places - 1, n_places - 1
        for one in range(n_places):
            for other in range(one if groups[one] == one else 0):
                is_free = not has_thin or min(observations[one], observations[other]) < least
                if costs[one, other] < cost and groups[other] == other and is_free:
                    cost, kept, gone = costs[one, other], other, one
        error += cost
        observations[kept] += observations[gone]
        for output in range(values.shape[1]):
            weights[kept, output] += weights[gone, output]
            share = weights[gone, output] / (weights[kept, output] + TINY)
            values[kept, output] += share * (values[gone, output] - values[kept, output])
        for place in range(n_places):
            groups[place] = kept if groups[place] == gone else groups[place]
            costs[max(place, kept), min(place, kept)] = _joining_error(values, weights, kept, place)
