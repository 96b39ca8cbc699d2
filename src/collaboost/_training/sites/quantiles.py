"""What a site says of a column of numbers, and the bins that all sites then share."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from collaboost._arrays import Booleans, Floats
from collaboost._features.round_numbers import round_cuts, round_to_calendar

MOST_QUANTILES, MOST_COMMON, MOST_BINS = 80, 100, 128
COMMON_SHARE = 0.04  # A value with this share of all rows has a bin to itself.
# Of a tail's points: minus the log of the share of its rows that lie beyond each.
TAIL_STEPS = np.array([0.5, 1.0, 1.5, 2.2, 3.0])
MOST_TAIL_RATIO = 2.5
LARGEST = 1e100


class Quantiles(NamedTuple):
    """Each value is shared by a cell's worth of rows, or is a round number among so many."""

    values: Floats
    shares: Floats  # about how many rows are below each
    common: Floats  # the commonest values that a cell's worth of rows share

    def share_below(self, edges: Floats) -> Floats:
        return np.interp(edges, self.values, self.shares, left=0, right=1)


def _roundest(lows: Floats, highs: Floats, are_dates: bool) -> Floats:
    found = round_to_calendar(lows, highs) if are_dates else round_cuts(lows[:1], lows, highs)
    return np.where(lows < highs, found, lows)


def _denser_at_ends(size: int) -> Floats:
    return np.asarray((1 - np.cos(np.linspace(0, np.pi, size))) / 2)


def quantiles_of(values: Floats, least: int, are_dates: bool) -> Quantiles:
    """Of at least `least` values. The outermost so many count only if they are equal."""
    ordered, n_rows = np.sort(values.astype(np.float64).clip(-LARGEST, LARGEST)), len(values)
    distinct, counts = np.unique(ordered, return_counts=True)
    is_common = counts >= least
    common = distinct[is_common][np.argsort(-counts[is_common], kind="stable")[:MOST_COMMON]]
    # The shares follow from a rounded number of values, or they would tell how many are missing.
    about = n_rows // least * least
    margin = min(least, (about - least) // 2)
    size, room = min(MOST_QUANTILES, 2 + 2 * about // least), about - least
    places = np.unique((margin + _denser_at_ends(size) * (room - 2 * margin)).astype(int))
    firsts = places * (n_rows - least) // room if room else places + (n_rows - least) // 2
    lows, middles, highs = (ordered[firsts + step] for step in (0, least // 2, least - 1))
    if margin < least:  # The window reaches the extremes, so only its middle can be spoken of.
        lows, highs = ordered[firsts + least // 4], ordered[firsts + (3 * least - 1) // 4]
    is_shared = np.isin(middles, distinct[is_common])
    found = np.where(is_shared, middles, _roundest(lows, highs, are_dates))
    is_safe = (lows < highs) | is_shared
    shares = ((places + least / 2) / about).round(4)
    return Quantiles(np.sort(found[is_safe]), shares[is_safe], np.sort(common))


def are_amounts(known: Collection[Quantiles]) -> bool:
    """Whether the sites' values above 0 are more symmetric in logarithms than as they are."""
    skews = np.zeros(2)
    for values in (own.values[own.values > 0] for own in known):
        if len(values) > 2 and values[0] < values[-1]:
            for number, each in enumerate([values, np.log(values)]):
                skews[number] += (each[0] + each[-1] - 2 * np.median(each)) / np.ptp(each)
    return bool(skews.sum() > 0)


def with_tails(known: Quantiles, are_dates: bool, are_amounts: bool) -> Quantiles:
    """No site gives its extremes. So beyond its quantiles, rows are taken to thin out as in a
    normal tail, or for amounts a lognormal one, but not past 0 or past a common value."""
    values, shares = known.values, known.shares
    for side in 1, -1:
        rising, beyond = side * values[::side], 1 - shares if side == 1 else shares[::-1]
        inner = min(np.e * beyond[-1], beyond[0])
        excess = rising[-1] - np.interp(-inner, -beyond, rising)
        further = (side * known.common)[side * known.common >= rising[-1]]
        more, left = np.sort(further), np.linspace(beyond[-1], 0, len(further) + 1)[1:]
        if excess > 0 and not len(further):
            left, last = beyond[-1] * np.exp(-TAIL_STEPS), ndtri(beyond[-1])
            steps = (last - ndtri(left)) / (ndtri(inner) - last)
            gaps = excess * steps
            if side == 1 and are_amounts and rising[-1] > excess:
                ratio = min(rising[-1] / (rising[-1] - excess), MOST_TAIL_RATIO)
                gaps = np.maximum(gaps, rising[-1] * (ratio**steps - 1))
            elif side == -1 and not are_dates and rising[-1] < 0:  # They thin out toward 0 too.
                gaps = -rising[-1] * (1 - (1 - excess / rising[-1]) ** -steps)
            middles = side * (rising[-1] + gaps)
            more = side * _roundest(middles - excess / 5, middles + excess / 5, are_dates)
            more = more.clip(max=0) if rising[-1] <= 0 and not are_dates else more
        values, beyond = side * np.append(rising, more)[::side], np.append(beyond, left)
        shares = 1 - beyond if side == 1 else beyond[::-1]
    return Quantiles(values, shares, known.common)


class Bins(NamedTuple):
    centres: Floats
    cuts: Floats
    is_one_value: Booleans


def shared_bins(
    known: Sequence[Quantiles], rows: Floats, most: int, are_dates: bool, are_whole: bool
) -> Bins:
    """Each bin is around one of the sites' values."""

    def share_below(edges: Floats) -> Floats:
        return np.average([each.share_below(edges) for each in known], axis=0, weights=rows)

    common = np.concatenate([each.common for each in known])
    centres = np.concatenate([common, *(each.values for each in known)])
    centres = np.unique(centres.round() if are_whole else centres) + 0.0
    below = np.concatenate([[0], share_below(centres[:-1] / 2 + centres[1:] / 2), [1]])
    is_frequent = np.isin(centres, common) & (np.diff(below) > COMMON_SHARE)
    if len(centres) > (most := min(most, MOST_BINS)):
        wanted = _denser_at_ends(max(2, most - int(is_frequent.sum())))
        is_kept = is_frequent & (most > is_frequent.sum() + 1)
        is_kept[np.searchsorted(below[1:-1], wanted)] = True
        centres, is_frequent = centres[is_kept], is_frequent[is_kept]
    gaps, side = np.diff(centres), np.diff(is_frequent.astype(int))
    starts = np.select([side < 0, side > 0], [0, 0.85], 0.35)
    lows = centres[:-1] + gaps * starts
    cuts = _roundest(lows, lows + gaps * np.where(side, 0.1, 0.3), are_dates)
    return Bins(centres, np.floor(cuts) if are_whole else cuts, np.isin(centres, common))
