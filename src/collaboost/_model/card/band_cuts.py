"""Where a points card may cut a slope.

A model can only estimate how many rows lie between two values. So where `min_cell_size` was given,
it stores round cuts that leave enough rows in every band, and a card chooses among those.
"""

from bisect import bisect
from collections.abc import Callable, Iterator
from math import floor, log10

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.calendar_parts import MONTH_ENDS, TIME_OF_YEAR
from collaboost._features.feature import DATE_TYPE, Feature, as_dates
from collaboost._model.axes import IntervalAxis, KnotAxis
from collaboost._model.core import ModelCore, fine_bands_of
from collaboost._model.terms import Term, margin

# A cut is sought around every fortieth of the rows, within each of these shares of them.
N_PLACES, REACHES = 40, (0.0125, 0.04)
DATE_UNITS = {"Y": 3.15e13, "M": 2.6e12, "D": 8.64e10, "h": 3.6e9, "m": 6e7, "s": 1e6}
CLOCK_STEPS = (86_400, 3600, 900, 60, 1)  # seconds


def offered_cuts(term: Term, model: ModelCore) -> dict[int, dict[float, float]]:
    """By feature with knots: its cuts, each with the step that it is a multiple of."""
    rough, found = fine_bands_of(model, term), {}
    assert rough.counts is not None
    for along, (axis, bands) in enumerate(zip(term.axes, rough.axes)):
        if isinstance(axis, KnotAxis) and isinstance(bands, IntervalAxis):
            feature = model.all_features[axis.feature]
            shares = margin(rough.counts, along) / rough.counts.sum()
            steps = round_cuts_among(feature, bands.cuts, shares[: bands.n_values])
            allowed = model.info.get("band_cuts", {}).get(feature.name, steps)
            finest = min(steps.values(), default=1.0)
            found[axis.feature] = {cut: steps.get(cut, finest) for cut in allowed}
    return found


def wide_cuts(
    model: ModelCore, sizes_of: Callable[[IntervalAxis], Floats]
) -> dict[str, list[float]]:
    """By feature, the roundest cuts that leave a size of 1 between any two, and beside any jump.

    `sizes_of` gives the observations in an axis's cells, in multiples of the least.
    """
    found = {}
    for term in (term for term in model.terms if term.is_sloped and len(model.intercept) == 1):
        for index, steps in offered_cuts(term, model).items():
            if (feature := model.all_features[index]).name in found:
                continue
            axes = (a for t in model.terms for a in t.axes if a.feature == index)
            jumps = np.concatenate([axis.jumps for axis in axes if isinstance(axis, KnotAxis)])
            cuts = np.union1d(list(steps), jumps)
            below = np.cumsum(sizes_of(IntervalAxis(index, cuts, feature.special))[: len(cuts) + 1])
            ends = sorted([0.0, *below[np.searchsorted(cuts, jumps)], below[-1]])
            kept = []
            for cut in sorted(steps, key=lambda cut: -steps[cut]):
                at = bisect(ends, size := below[np.searchsorted(cuts, cut)])
                if at < len(ends) and min(size - ends[at - 1], ends[at] - size) >= 1:
                    ends.insert(at, size)
                    kept.append(cut)
            found[feature.name] = sorted(kept)
    return found


def round_cuts_among(feature: Feature, edges: Floats, weights: Floats) -> dict[float, float]:
    """Each with the step that it is a multiple of. `weights` are those of the bands of `edges`."""
    shares = np.cumsum(weights)[:-1] / (weights.sum() or 1)
    places = np.arange(1, N_PLACES) / N_PLACES
    found: dict[float, float] = {}
    for reach in REACHES:
        lows, highs = (np.interp(places + side * reach, shares, edges) for side in (-1, 1))
        if feature.has_whole_numbers:
            lows, highs = np.floor(lows), np.floor(highs)
        for low, high in zip(lows.tolist(), highs.tolist()):
            within = (each for each in _near(feature, low, high) if low <= each[0] <= high)
            cut, step = next(within, (None, 0.0))
            if cut is not None:
                found[cut] = max(step, found.get(cut, 0))
    return found


def _near(feature: Feature, low: float, high: float) -> Iterator[tuple[float, float]]:
    """A multiple of each step, the coarsest first, that is between the ends if any is."""
    middle = low / 2 + high / 2
    if feature.kind == "date":
        for unit, step in DATE_UNITS.items():
            for end in as_dates(np.array([middle, high])):
                start = end.astype(f"datetime64[{unit}]").astype(DATE_TYPE)
                yield float(start.astype(np.int64)), step
        return
    if feature.calendar is not None and feature.calendar.part is TIME_OF_YEAR:
        yield float(MONTH_ENDS[np.abs(MONTH_ENDS - middle).argmin()]), 30
    if feature.calendar is not None:
        yield float(round(middle)), 1
        return
    for seconds in CLOCK_STEPS if feature.unit else ():
        yield float(round(middle / seconds) * seconds), seconds
    coarsest = floor(log10(max(abs(low), abs(high), 1e-200))) + 1
    for power in range(coarsest, coarsest - 10, -1):
        for digit in 5, 1:
            step = digit * 10.0**power
            yield float(f"{round(middle / step) * digit}e{power}"), step
