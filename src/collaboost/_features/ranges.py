"""A column's range, rounded outward so that it gives away no row's value."""

from math import ceil, floor, log10

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar_parts import DAY
from collaboost._features.cuts import Rounding
from collaboost._features.feature import DATE_TYPE, as_dates
from collaboost._features.rare_levels import USUAL_CELL_SIZE
from collaboost._features.round_numbers import SECOND, significant_digits

# A range is rounded to the first unit whose span, in microseconds, it reaches.
DATE_UNITS = {"Y": 7300 * DAY, "M": 60 * DAY, "D": 3 * DAY, "h": DAY / 8, "m": 0.0}
CLOCK_UNITS = {86_400: 30 * DAY, 3600: DAY / 8, 60: 180 * SECOND}
# Copies of one row share their value too, so only a short number counts as shared.
SHARED_DIGITS, ROUND_DIGITS = 4, 2
MANY_DATES = 30  # Fewer may be about evenly spaced by chance.


def stored_range(
    values: Floats, ends: tuple[float, float], least_rows: float, rounding: Rounding
) -> tuple[float, float]:
    """An end stays as it is if `least_rows` of the `values` have it."""
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return ends
    low, high = (e if np.isfinite(e) else float(f(finite)) for e, f in zip(ends, (np.min, np.max)))
    span = high / 2 - low / 2
    if span == 0 or len(finite) < min(least_rows, len(values) / 10):
        span = np.inf if rounding == "date" else max(abs(low), abs(high))

    def rounded(end: float, side: int) -> float:
        if not np.isfinite(end) or _is_shared(end, finite, least_rows, rounding):
            return end
        if rounding == "date":
            return end if _is_regular(finite) else _round_date(end, side, 2 * span)
        for unit, least_span in CLOCK_UNITS.items() if rounding == "seconds" else ():
            if 2 * span * SECOND >= least_span:
                return float(side * ceil(side * end / unit) * unit)
        return _round_number(end, side, _step_beyond(end, finite, least_rows, span))

    return rounded(ends[0], -1), rounded(ends[1], 1)


def _step_beyond(end: float, values: Floats, least_rows: float, half_span: float) -> float:
    """A tenth of the range, or less where many rows lie near the end and hide each other. A slope
    ends there, and should not start at an age of 10 for adults."""
    if len(values) <= max(least_rows, USUAL_CELL_SIZE):  # With groups, no number of rows is enough.
        return half_span / 5
    half_gaps, n_hiding = np.abs(values / 2 - end / 2), max(int(least_rows), USUAL_CELL_SIZE)
    nearby = float(np.partition(half_gaps, n_hiding)[n_hiding])
    return min(max(2 * nearby, half_span / 25), half_span / 5)


def _is_shared(end: float, values: Floats, least_rows: float, rounding: Rounding) -> bool:
    """Copies repeat their values about alike, so it must stand out from those, or be round."""
    if (count := np.count_nonzero(values == end)) < least_rows:
        return False
    (digits,) = significant_digits(np.array([end]))
    if rounding == "decimal" and digits > SHARED_DIGITS:
        return False
    others = np.unique(values[values != end], return_counts=True)[1]
    return bool(digits <= ROUND_DIGITS or count >= 2 * others[others <= count].max(initial=0))


def _is_regular(dates: Floats) -> bool:
    """Whether they are mostly a day, a week or the like apart. Then they are a schedule's."""
    gaps = np.diff(np.unique(dates))
    return len(gaps) > MANY_DATES and bool(gaps.max() <= 4 * gaps.min())


def _round_date(end: float, side: int, span: float) -> float:
    unit = next(unit for unit, least_span in DATE_UNITS.items() if span >= least_span)
    start = as_dates(np.array([end])).astype(f"datetime64[{unit}]")
    below, above = np.append(start, start + 1).astype(DATE_TYPE).view(np.int64).tolist()
    return float(below if side < 0 or below == end else above)


def _round_number(end: float, side: int, least_step: float) -> float:
    """To a multiple of 1, 2 or 5 times a power of ten. Toward 0, it keeps its first digit."""
    if end == 0 or not least_step > 1e-300:
        return end
    power = floor(log10(least_step))
    digit = next(d for d in (1, 2, 5, 10) if d * 10.0**power >= least_step)
    if side * end < 0 and 1e-300 < abs(end) < digit * 10.0**power:
        digit, power = 1, floor(log10(abs(end)))
    steps = side * ceil(side * end / (digit * 10.0**power) - 1e-9)
    near, far = (float(f"{n * digit}e{power}") + 0.0 for n in (steps, steps + side))
    found = near if side * near >= side * end else far
    return found if np.isfinite(found) else end
