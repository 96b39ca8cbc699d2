"""Where a numeric column's bins end."""

from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.calendar_parts import DAY
from collaboost._features.round_numbers import SECOND, round_cuts, round_dates, round_to_calendar
from collaboost._features.target import scaled_to_mean_one

USUAL_BINS = 255  # With one for missing values, a cell's number fits in a byte.
# This share of the bins is spread by value and not by rank, so that a long tail is not one bin.
SHARE_BY_VALUE = 0.1
# A value is common if it would fill this many bins.
COMMON = 2.0
# Times over a span of this many days are cut at midnight only.
WHOLE_DAYS = 32
# A date's last bin scores all later rows. Among many dates it holds this many rows, or this share.
MANY_DATES, LAST_ROWS, LAST_SHARE = 100, 30, 0.04
# A gap is narrow under this share of the median of so many on either side.
NARROW_SHARE, GAPS_AROUND = 0.1, 4

Rounding: TypeAlias = Literal["decimal", "seconds", "date"]


class Binning(NamedTuple):
    max_bins: int | None  # None gives each distinct value a bin.
    as_in_paper: bool  # Bins hold equal weights, and a cut is its bin's largest value.


class ColumnSample(NamedTuple):
    values: Floats
    weights: Floats | None
    is_whole: bool  # False if the column has other rows too


def find_cuts(
    sample: ColumnSample,
    ends: tuple[float, float],
    binning: Binning,
    rounding: Rounding,
    least_rows: float = 0,
) -> Floats:
    """No cut singles out a value that fewer than `least_rows` have."""
    values, weights = _distinct(sample, ends)
    max_bins = binning.max_bins or len(values)
    lasts: Integers = np.arange(len(values) - 1)
    if binning.as_in_paper:
        if len(values) > max_bins:
            lasts = _bin_ends(_capped(weights, max_bins), max_bins)
        return values[lasts] + 0.0  # Adding 0 turns -0.0 into 0.0.

    is_common = weights >= COMMON * weights.sum() / max_bins
    lows, highs = values[:-1], values[1:]
    if len(values) > max_bins:
        lasts = _mixed_ends(values, weights, is_common, max_bins)
        # Any place near a quantile is as good as it, so a cut may move a third of a bin.
        slack = (np.diff(lasts, prepend=-1, append=len(values) - 1) - 1) // 3
        is_free = ~(is_common[lasts] | is_common[lasts + 1])
        lows, highs = values[lasts - slack[:-1] * is_free], values[lasts + 1 + slack[1:] * is_free]
    if not sample.is_whole:
        lows, highs = _close_to_common(values, lows, highs, is_common[lasts], is_common[lasts + 1])
    is_wide = _is_wide(lows, highs, np.maximum(weights[lasts], weights[lasts + 1]) >= least_rows)
    lows, highs = lows[is_wide], highs[is_wide]
    if rounding == "seconds":
        whole = round_dates(lows * SECOND, highs * SECOND) / SECOND
        return np.where((lows <= whole) & (whole < highs), whole, lows)
    if rounding == "decimal":
        return round_cuts(values, lows, highs)
    cuts: Floats = round_to_calendar(lows, highs)
    if len(values) > max_bins and ends[1] - ends[0] >= WHOLE_DAYS * DAY:
        cuts = np.unique(np.round(cuts / DAY)) * DAY
    last = ends[1]
    if len(values) > MANY_DATES:
        least = min(LAST_ROWS, LAST_SHARE * weights.sum())
        last = values[::-1][np.searchsorted(np.cumsum(weights[::-1]), least)]
    return np.asarray(cuts[(ends[0] <= cuts) & (cuts < last)])


def _is_wide(lows: Floats, highs: Floats, is_shared: Booleans) -> Booleans:
    """A cut in a gap far narrower than those around it would spell out the values beside it."""
    if is_shared.all():
        return is_shared
    widths = np.clip(highs, -1e300, 1e300) - np.clip(lows, -1e300, 1e300)
    usual = np.sort(widths[_neighbourhoods(len(widths))])[:, GAPS_AROUND]
    return np.asarray(is_shared | (widths >= NARROW_SHARE * usual))


@lru_cache(16)  # The columns of a wide table mostly have as many gaps as each other.
def _neighbourhoods(n_gaps: int) -> Integers:
    places = np.pad(np.arange(n_gaps), GAPS_AROUND, "reflect")
    return np.lib.stride_tricks.sliding_window_view(places, 2 * GAPS_AROUND + 1)


def _distinct(sample: ColumnSample, ends: tuple[float, float]) -> tuple[Floats, Floats]:
    """In order, with their weights. The extremes join the sample, so a rare flag keeps its bin."""
    values = np.concatenate([sample.values, np.array(ends, sample.values.dtype)])
    order = None if sample.weights is None else np.argsort(values)
    ordered = np.sort(values) if order is None else values[order]
    ordered = ordered[: np.searchsorted(ordered, ends[1], side="right")]
    firsts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    if sample.weights is None:
        weights = np.diff(firsts, append=len(ordered)).astype(float)
    else:
        each = np.append(scaled_to_mean_one(sample.weights), [1.0, 1.0])
        weights = np.add.reduceat(each[order][: len(ordered)], firsts)
    return ordered[firsts].astype(np.float64), weights


def _capped(weights: Floats, n_bins: float) -> Floats:
    """A large weight fills one bin, and wastes no others."""
    full, least = weights.sum() / n_bins, 1e-9 * weights.sum()
    while least < (smaller := np.minimum(weights, full).sum() / n_bins) < 0.99 * full:
        full = smaller
    return np.asarray(np.minimum(weights, full))


def _bin_ends(weights: Floats, n_bins: int) -> Integers:
    """Which distinct values end a bin."""
    filled = np.cumsum(weights)
    lasts = np.searchsorted(filled, filled[-1] * np.arange(1, n_bins) / n_bins)
    return np.unique(np.minimum(lasts, len(weights) - 2))


def _mixed_ends(values: Floats, weights: Floats, is_common: Booleans, max_bins: int) -> Integers:
    by_rank = _capped(weights, max_bins)
    shares = (1 - SHARE_BY_VALUE) * by_rank / by_rank.sum()
    if (n_by_value := SHARE_BY_VALUE * max_bins) >= 4:
        widths = np.diff(np.clip(values, -1e300, 1e300), append=min(values[-1], 1e300))
        by_value = _capped(np.nan_to_num(widths) + np.finfo(float).tiny, n_by_value)
        shares += SHARE_BY_VALUE * by_value / by_value.sum()
    beside_common, n_bins = np.flatnonzero(is_common[:-1] | is_common[1:]), max_bins
    while True:
        lasts = np.union1d(_bin_ends(shares, n_bins), beside_common)
        if len(lasts) < max_bins or n_bins == 1:
            return lasts[: max_bins - 1]
        n_bins = max(1, n_bins - (len(lasts) - max_bins + 1))


def _close_to_common(
    values: Floats, lows: Floats, highs: Floats, common_below: Booleans, common_above: Booleans
) -> tuple[Floats, Floats]:
    """Rare values that the sample missed may lie just beside a common one, so cut close to it."""
    with np.errstate(invalid="ignore", over="ignore"):
        near = np.ones(len(lows)) if (values % 1 == 0).all() else (highs - lows) / 1000
        closer_highs = np.where(common_below & ~common_above, np.fmin(lows + near, highs), highs)
        closer_lows = np.where(common_above & ~common_below, np.fmax(highs - near, lows), lows)
    fits = closer_lows < closer_highs
    return np.where(fits, closer_lows, lows), np.where(fits, closer_highs, highs)
