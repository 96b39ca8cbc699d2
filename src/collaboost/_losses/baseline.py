"""`Baseline`: the cumulative hazard of a score of 0, as a model stores it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.risk_sets import RiskSets, hazard_ratios
from collaboost._losses.time_grid import grid_of, value_at
from collaboost._messages import quoted
from collaboost._number_text import written


@dataclass(frozen=True, eq=False, kw_only=True)
class Baseline:
    """From each of `starts` it rises in a straight line, to reach `hazards` at `times`."""

    starts: Floats
    times: Floats
    hazards: Floats
    last_time: float  # Nothing is known of survival beyond it.
    size: float = 1.0  # the observations behind it, which are its weight in a mean

    @classmethod
    def of(cls, entry: Mapping[str, object]) -> Self:
        times, hazards = (np.array(entry[key], float) for key in ("times", "cumulative_hazards"))
        starts = np.array(entry.get("starts", times), float)  # Older baselines only jump.
        last, size = (np.array(entry.get(key, 1), float).item() for key in ("last_time", "rows"))
        is_whole = times.ndim == 1 and starts.shape == times.shape == hazards.shape
        if not is_whole or "last_time" not in entry or not 0 < size < np.inf:
            raise ValueError("the baseline hazard is wrong")
        for values in np.append(np.column_stack([starts, times]), last), hazards:
            if not (np.isfinite(values).all() and (np.diff(values, prepend=0) >= 0).all()):
                raise ValueError("the baseline hazard is wrong")
        return cls(starts=starts, times=times, hazards=hazards, last_time=last, size=size)

    def entry(self) -> dict[str, float | list[float]]:
        return {
            "starts": self.starts.tolist(),
            "times": self.times.tolist(),
            "cumulative_hazards": self.hazards.tolist(),
            "last_time": self.last_time,
        }

    @classmethod
    def fitted(cls, sets: RiskSets, scores: Floats, least: float) -> Self:
        """In steps of at least `least` events. The rows are of one stratum."""
        hazards = sets.cumulative_hazard(scores)
        steps, last = grid_of(sets, hazards, least)
        starts, times = np.transpose(steps)
        at_times = value_at(times, sets.times, hazards, first=0.0)
        # Exact sizes would give away the sizes of the strata that are not named.
        size = float(f"{sets.observations.sum():.1g}")
        return cls(starts=starts, times=times, hazards=at_times, last_time=last, size=size)

    @classmethod
    def mean(cls, parts: Sequence["Baseline"]) -> Self:
        """Between two times, the hazard is the mean of those that were still followed."""
        edges = np.unique(np.concatenate([[*own.starts, *own.times] for own in parts]))
        # Each edge has a span up to it, and then any jump at it.
        times = np.column_stack([np.nextafter(edges, -np.inf), edges]).ravel()
        rises = [np.diff(own.hazard_at(times), prepend=0) for own in parts]
        weights = np.array([own.size * (times <= own.last_time) for own in parts])
        rise = np.average(rises, axis=0, weights=weights)
        starts, ends = np.append(edges[:1], edges.repeat(2)[:-1]), edges.repeat(2)
        is_used = rise > 1e-12 * rise.sum()
        return cls(
            starts=starts[is_used],
            times=ends[is_used],
            hazards=np.cumsum(rise)[is_used],
            last_time=max(own.last_time for own in parts),
        )

    def hazard_at(self, times: Floats) -> Floats:
        step = np.searchsorted(self.times, times, side="right").clip(max=len(self.times) - 1)
        start, end = self.starts[step], self.times[step]
        rise = np.diff(self.hazards, prepend=0)[step]
        left = (end - np.clip(times, start, end)) / np.where(end > start, end - start, 1)
        return np.asarray(self.hazards[step] - rise * np.where(times < start, 1, left))

    def survival(self, scores: Floats, times: Floats) -> Floats:
        """Rows × times, from rows × 1 scores."""
        return np.exp(-np.outer(hazard_ratios(scores[:, 0]), self.hazard_at(np.asarray(times))))

    def median_time(self, scores: Floats) -> Floats:
        """The first time at which survival is a half or less, or else infinity."""
        needed = np.log(2) / hazard_ratios(scores[:, 0])
        step = np.searchsorted(self.hazards, needed).clip(max=len(self.times) - 1)
        excess, rise = self.hazards[step] - needed, np.diff(self.hazards, prepend=0)[step]
        left = np.divide(excess, rise, out=np.zeros(len(step)), where=excess > 0)
        start, end = self.starts[step], self.times[step]
        return np.where(excess < 0, np.inf, end - left * (end - start))

    def check_horizon(self, horizon: object, stratum: str = "") -> None:
        if isinstance(horizon, bool) or not isinstance(horizon, Real) or not float(horizon) > 0:
            raise ValueError(f"A horizon must be a time above 0; got {horizon!r}.")
        if float(horizon) > self.last_time:
            raise ValueError(
                f"The horizon {written(float(horizon))} is past the follow-up of the training "
                f"rows{in_stratum(stratum)}, which ends at {written(self.last_time)}."
            )


def in_stratum(name: str) -> str:
    return name and f" in stratum {quoted(name)}"
