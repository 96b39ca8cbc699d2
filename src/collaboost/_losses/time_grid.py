"""The few round times at which a model may state a hazard or a share of survivors."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._features.round_numbers import round_cuts
from collaboost._losses.risk_sets import RiskSets

# A smaller relative error in the hazard moves no row's survival by more than 0.004.
TOLERANCE = 0.01
# A step is split only if it has this many least steps, so that a round time fits in between.
ROOM_TO_SPLIT = 2.5


class Step(NamedTuple):
    """The hazard rises in a straight line from `start` to `end`, or at once if they are equal."""

    start: float
    end: float


def round_above(time: float, origin: float, limit: float = np.inf) -> float:
    """A round number from `time` to below `limit`, at most a tenth further from `origin`."""
    return _roundest(time, min(time + (time - origin) / 10, limit))


def round_below(time: float, end: float) -> float:
    """A round number up to `time`, at most a tenth further from `end`."""
    return max(0.0, -round_above(-time, -end))


def _roundest(low: float, high: float) -> float:
    ends = np.array([low, high], float)
    return float(round_cuts(ends, ends[:1], ends[1:])[0])


def time_steps(
    times: Floats, n_events: Floats, hazards: Floats, origin: float, least: float
) -> list[Step]:
    """Steps of at least `least` events, from the events' distinct times and cumulative hazard.

    A time that so many events share is a jump. Stray events join the jump that follows them, and
    after the last jump they are left out. The steps are empty if there are too few events for one.
    """
    totals = np.append(0, np.cumsum(n_events))

    def split(first: int, stop: int, step: Step) -> list[Step]:
        """`step` holds the events at `times[first:stop]`."""
        before = hazards[first - 1] if first else 0.0
        own = hazards[first:stop]
        line = np.interp(times[first:stop], step, [before, own[-1]])
        # The times of the last event that the first half needs, and of the second half's first.
        low = int(np.searchsorted(totals, totals[first] + least)) - 1
        high = int(np.searchsorted(totals, totals[stop] - least, "right")) - 1
        is_small = totals[stop] - totals[first] < ROOM_TO_SPLIT * least or low >= high
        if is_small or (np.abs(line - own) <= TOLERANCE * own).all():
            return [step]
        cut = _roundest(times[low], times[high])
        middle = int(np.searchsorted(times, cut, "right"))
        halves = (first, middle, step._replace(end=cut)), (middle, stop, step._replace(start=cut))
        return [part for half in halves for part in split(*half)]

    is_jump = (n_events >= least) & (np.diff(hazards, prepend=0) > TOLERANCE * hazards)
    steps, first = list[Step](), 0
    for stop in [*np.flatnonzero(is_jump).tolist(), len(times)]:
        start = steps[-1].end if steps else origin
        jump = float(times[stop]) if stop < len(times) else np.inf
        if totals[stop] - totals[first] >= least:
            end = round_above(times[stop - 1], times[first], jump)
            steps += split(first, stop, Step(start, end))
        steps += [Step(jump, jump)] * (stop < len(times))
        first = stop + 1
    return steps


def grid_of(sets: RiskSets, hazards: Floats, least: float) -> tuple[list[Step], float]:
    """The steps for a cumulative hazard at `sets.times`, and the time up to which it holds."""
    n_events, n_leaving = sets.observations_by_time()
    last = float(sets.times[-1])
    origin, own = round_below(sets.first_entry, last), n_events > 0
    if n_leaving[-1] < least:
        last = round_above(last, origin)
    steps = time_steps(sets.times[own], n_events[own], hazards[own], origin, least)
    steps = steps or [Step(origin, last)]
    end = steps[-1].end
    return steps, end if own[sets.times > end].any() else max(last, end)


def value_at(wanted: Floats, times: Floats, values: Floats, first: float) -> Floats:
    """A curve that is `first` until it jumps to `values` at `times`."""
    return np.append(first, values)[np.searchsorted(times, wanted, "right")]
