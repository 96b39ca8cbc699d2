"""Cuts that a person would write."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.jit import inlined, kernel, subroutine
from collaboost._features.calendar_parts import DAY, HOUR
from collaboost._features.feature import DATE_TYPE, as_dates

SECOND = 1e6
DATE_STEPS = (DAY, HOUR, 60 * SECOND, SECOND, 1.0)
# Powers of ten up to this one are exact doubles, so a decimal made from them is the nearest.
LARGEST_EXPONENT = 22
HALF_DIGITS = np.outer(10.0 ** np.arange(6), [1, 2]).ravel()  # 1, 2, 10, 20…


@inlined
def _decimal(digits: float, exponent: int) -> float:
    return digits * 10.0**exponent if exponent >= 0 else digits / 10.0**-exponent


@subroutine
def _roundest(low: float, high: float) -> float:
    """The number of fewest digits in [low, high): one that ends in 5, or the nearest the middle."""
    if low <= 0 < high:
        return 0.0
    middle, found = low / 2 + high / 2, low
    if not 0 < high - low < np.inf:
        return low
    finest = int(np.floor(np.log10(high - low))) - 1
    for exponent in range(max(finest, -LARGEST_EXPONENT), LARGEST_EXPONENT + 1):
        scaled, before = _decimal(middle, -exponent), found
        below, five = np.floor(scaled), 10 * np.floor(scaled / 10) + 5
        nearest = below + (scaled - below > 0.5)
        found = np.nan
        for digits in 2 * below + 1 - nearest, nearest, five:
            if low <= _decimal(digits, exponent) < high:
                found = _decimal(digits, exponent)
        if found != found:
            return before if before != low or middle >= high or exponent > finest else middle
    return found


@kernel
def round_cuts(values: Floats, lows: Floats, highs: Floats) -> Floats:
    """The roundest number in each [low, high), given the column's sorted distinct `values`.

    A cut is one of the values only if float32 holds it exactly, as it does 47 but not 4.7. A row
    on any other cut would change sides when the data is stored at another precision.
    """
    cuts, place = np.empty(len(lows)), 0
    for index in range(len(lows)):
        cut = _roundest(lows[index], highs[index])
        single = np.float32(cut)
        if single != cut and cut != np.floor(cut):
            while place < len(values) - 1 and np.float32(values[place]) < single:
                place += 1
            if np.float32(values[place]) == single:
                first = place - int(values[place] >= highs[index])
                margin = (values[first + 1] - values[first]) / 16
                inside = _roundest(values[first] + margin, values[first + 1] - margin)
                cut = inside if lows[index] <= inside < highs[index] else cut
        cuts[index] = cut + 0.0  # That turns -0.0 into 0.0.
    return cuts


def round_dates(lows: Floats, highs: Floats) -> Floats:
    """In each [low, high) of microseconds, a midnight if there is one, or else a whole hour…"""
    cuts, middles = lows.copy(), (lows + highs) / 2
    for step in reversed(DATE_STEPS):
        for whole in np.ceil(lows / step) * step, np.floor(middles / step) * step:
            cuts = np.where((lows <= whole) & (whole < highs), whole, cuts)
    return cuts


def round_to_calendar(lows: Floats, highs: Floats) -> Floats:
    """As `round_dates`, but the start of a year or of a month is rounder still."""
    cuts = round_dates(lows, highs)
    for unit in "M", "Y":
        for near in highs - 1, (lows + highs) / 2:
            starts = as_dates(near).astype(f"datetime64[{unit}]").astype(DATE_TYPE).view(np.int64)
            cuts = np.where((lows < starts) & (starts < highs), starts, cuts)
    return cuts


def significant_digits(cuts: Floats) -> Floats:
    """Up to 7. A last digit of 5 counts as half a one."""
    sizes = np.abs(np.where(np.isfinite(cuts), cuts, 0))
    mantissas = sizes / 10.0 ** np.floor(np.log10(np.maximum(sizes, 1e-300)))
    scaled = mantissas[:, None] * HALF_DIGITS
    return np.asarray(1 + (np.abs(scaled - np.round(scaled)) > 1e-7).sum(axis=1) / 2)


def round_knots(
    means: Floats, most_reach: Floats, ends: Floats, are_dates: bool, stay_inside: bool
) -> Floats:
    """A round number near each of some rising `means`. The outer two hold the range's `ends`."""
    gaps = np.diff(means)
    reach = 0.49 * np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    reach = most_reach.clip(1e-4 * reach, reach)
    lows, highs = means - reach, means + reach
    if are_dates:  # The middle of an even reach would be the date of a bin's only row.
        lows[1:] = np.where(np.isinf(most_reach[1:]), means[1:] - 0.49 * gaps, lows[1:])
        highs[:-1] = np.where(np.isinf(most_reach[:-1]), means[:-1] + 0.49 * gaps, highs[:-1])
    low, high = min(ends[0], means[0]), max(ends[1], means[-1])
    lows[0], highs[0] = low - reach[0], low + 1e-6 * reach[0]
    lows[-1], highs[-1] = high - 1e-6 * reach[-1], high + reach[-1]
    knots = round_to_calendar(lows, highs) if are_dates else _roundest_in(lows, highs)
    return knots.clip(*ends).round() if stay_inside else knots


@kernel
def _roundest_in(lows: Floats, highs: Floats) -> Floats:
    found = np.empty(len(lows))
    for index in range(len(lows)):
        found[index] = _roundest(lows[index], highs[index]) + 0.0
    return found
