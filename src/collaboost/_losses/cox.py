"""Cox's partial likelihood, for a time to an event.

It is Poisson's likelihood with the cumulative hazard as an exposure. So the engine's target is that
hazard, with a minus sign for a censored row, and `SurvivalBooster` keeps it up to date.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Bitmasks, Floats, Integers, Target, Values
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load
from collaboost._features.rare_levels import least_observations
from collaboost._features.survival_target import survival_records
from collaboost._losses.base import (
    SLOPE_LIMITS,
    Calibration,
    HeldOutScores,
    Loss,
    LossEntry,
    LossFields,
    OutputWriter,
    Result,
    Scaling,
    ScoredRows,
    checked_slope,
)
from collaboost._losses.derivatives import MEMBERS, store_derivatives
from collaboost._losses.links import IDENTITY, LinkName
from collaboost._losses.metrics import Quality, SurvivalCurve
from collaboost._losses.risk_sets import LARGEST_SCORE, RiskSets, with_sizes
from collaboost._losses.time_grid import Step, round_above, round_below, time_steps
from collaboost._warnings import warn

RISK_GROUPS = 4
SLOPES, SLOPE_PRIOR = np.linspace(0.5, 1.5, 41), 50


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    for row in range(len(target)):
        expected = abs(target[row]) * exp(load(scores, row, MEMBERS))
        event = np.float32(target[row] > 0)
        store_derivatives(out, row, in_bag[row], weights[row], event - expected, expected)


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxLoss(Loss):
    """The baseline is the cumulative hazard of a score of 0.

    From each of `starts` it rises in a straight line, to reach `hazards` at `times`.
    """

    starts: Floats = field(default_factory=lambda: np.empty(0))
    times: Floats = field(default_factory=lambda: np.empty(0))
    hazards: Floats = field(default_factory=lambda: np.empty(0))
    last_time: float = 0.0  # Nothing is known of survival beyond it.
    min_cell_size: float | None = None  # the fewest events in a step, or a share of all
    title, score_metric = "Partial deviance (rescaled)", "concordance"
    has_intercept, has_known_dispersion = False, True

    @classmethod
    def of(cls, entry: LossEntry) -> Self:
        times, hazards = (np.array(entry[key], float) for key in ("times", "cumulative_hazards"))
        starts = np.array(entry.get("starts", times), float)  # Older baselines only jump.
        last, least = (
            np.array(entry.get(k, 0), float).item() for k in ("last_time", "min_cell_size")
        )
        is_whole = times.ndim == 1 and starts.shape == times.shape == hazards.shape
        if not is_whole or "last_time" not in entry:
            raise ValueError("the baseline hazard is wrong")
        for values in np.append(np.column_stack([starts, times]), last), hazards, [least]:
            if not (np.isfinite(values).all() and (np.diff(values, prepend=0) >= 0).all()):
                raise ValueError("the baseline hazard is wrong")
        return cls(
            starts=starts, times=times, hazards=hazards, last_time=last, min_cell_size=least or None
        )

    @property
    def link_name(self) -> LinkName:
        return "log"

    def model_fields(self) -> LossFields:
        entry: LossEntry = {
            "name": "cox",
            "starts": self.starts.tolist(),
            "times": self.times.tolist(),
            "cumulative_hazards": self.hazards.tolist(),
            "last_time": self.last_time,
        }
        if self.min_cell_size is not None:
            entry["min_cell_size"] = self.min_cell_size
        return {"link": "log", "classes": None, "loss": entry}

    def read_target(self, y: ArrayLike) -> ArrayLike:
        return survival_records(y)

    def encode(self, y: Values) -> Target:
        """As `RiskSets` reads it."""
        signed_times = np.where(y["event"], 1.0, -1.0) * y["time"]
        return np.column_stack([signed_times, y["entry"], np.ones(len(y))])

    def with_observations(
        self, target: Target, counts: Floats | None, groups: Integers | None
    ) -> Target:
        return with_sizes(target, counts, groups)

    def strata(self, target: Target) -> Integers:
        return (~np.signbit(target[:, 0])).astype(np.int16)

    def for_strata(self, totals: Floats) -> Self:
        if totals[1] == 0:
            raise ValueError("Every row is censored, and a survival model needs some events.")
        return self

    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        return Scaling(start=np.array([0.0 if offset is None else -offset.mean()]))

    def to_engine(
        self, scaling: Scaling, target: Target, offset: Floats | None
    ) -> tuple[Floats, Floats]:
        start = scaling.first_scores(len(target), offset)
        return RiskSets(target, np.ones(len(target))).signed_hazards(start[:, 0]), start

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        """While the baseline stays as it is. A constant has 2 for each event."""
        score = np.minimum(scores[:, 0], LARGEST_SCORE)
        return np.asarray(2 * (np.abs(target) * np.exp(score) - (target > 0) * score))

    def adapted(self, mean_deviance: float, held_out: ScoredRows) -> tuple[Self, float]:
        return self, 1.0

    def calibrate(self, held_out: HeldOutScores) -> Calibration:
        sets = RiskSets(held_out.target, held_out.weights)
        fits = [sets.log_likelihood((held_out.start + s * held_out.learnt)[:, 0]) for s in SLOPES]
        best = np.argmax(fits - SLOPE_PRIOR * (SLOPES - 1) ** 2 / 2)
        return Calibration(float(SLOPES[best]), np.zeros(1))

    def recalibrate(self, rows: HeldOutScores, keep_slope: bool) -> Calibration:
        from scipy.optimize import minimize_scalar

        sets = RiskSets(rows.target, rows.weights)
        if not sets.events.any():
            raise ValueError("Every row is censored, and a baseline needs some events.")
        if keep_slope:
            return Calibration(1.0, np.zeros(1))

        def loss(log_slope: float) -> float:
            return -sets.log_likelihood((rows.start + np.exp(log_slope) * rows.learnt)[:, 0])

        best = minimize_scalar(loss, bounds=np.log(SLOPE_LIMITS), options={"xatol": 1e-8}).x
        return Calibration(checked_slope(float(np.exp(best))), np.zeros(1))

    def without_baseline(self) -> Self:
        return type(self)(min_cell_size=self.min_cell_size)

    def with_baseline(self, training_rows: Callable[[], HeldOutScores]) -> Self:
        rows = training_rows()
        sets = RiskSets(rows.target, rows.weights)
        hazards = sets.cumulative_hazard(rows.scores[:, 0])
        steps, last = _grid(sets, hazards, self._least_events(rows.target))
        starts, times = np.transpose(steps)
        at_times = _at(times, sets.times, hazards, first=0.0)
        return replace(self, starts=starts, times=times, hazards=at_times, last_time=last)

    def _least_events(self, target: Target) -> float:
        least = least_observations(self.min_cell_size, float(target[:, 2].sum()))
        return max(least, 2 if self.min_cell_size is None else 1)

    def predict(self, scores: Floats) -> Floats:
        return scores[:, 0]

    def survival(self, scores: Floats, times: ArrayLike) -> Floats:
        if len(self.times) == 0:
            raise ValueError(
                "An edit cleared the model's baseline. Recalibrate it on labelled rows."
            )
        wanted = np.atleast_1d(times)
        if wanted.dtype.kind not in "fiu" or wanted.ndim != 1 or not (wanted >= 0).all():
            raise ValueError("times must be a list of numbers of 0 or more.")
        if (wanted > self.last_time).any():
            warn(
                f"Too few training rows were followed beyond time {self.last_time:g}. Survival is "
                "held flat from there."
            )
        return np.exp(-np.outer(_risks(scores), self.hazard_at(wanted)))

    def hazard_at(self, times: Floats) -> Floats:
        step = np.searchsorted(self.times, times, side="right").clip(max=len(self.times) - 1)
        start, end, rise = (
            self.starts[step],
            self.times[step],
            np.diff(self.hazards, prepend=0)[step],
        )
        left = (end - np.clip(times, start, end)) / np.where(end > start, end - start, 1)
        return np.asarray(self.hazards[step] - rise * np.where(times < start, 1, left))

    def metrics(self, scores: Floats, target: Target, weights: Floats) -> dict[str, float]:
        concordance = RiskSets(target, weights).concordance(scores[:, 0])
        return {} if concordance is None else {"concordance": concordance}

    def measure(self, scores: Floats, target: Target, weights: Floats) -> Quality:
        edges = np.quantile(scores[:, 0], np.arange(1, RISK_GROUPS) / RISK_GROUPS)
        group = np.where(weights > 0, np.searchsorted(edges, scores[:, 0]), -1)
        least = self._least_events(target)
        groups = (group == each for each in np.unique(group[group >= 0]) if len(self.times))
        return {
            "rows": len(target),
            "metrics": self.metrics(scores, target, weights),
            "calibration": [],
            "survival": [
                self._curve(scores[own], target[own], weights[own], least)
                for own in groups
                if target[own, 2].sum() >= least
            ],
        }

    def _curve(
        self, scores: Floats, target: Target, weights: Floats, least: float
    ) -> SurvivalCurve:
        sets = RiskSets(target, weights)
        observed = sets.kaplan_meier()
        steps, _ = _grid(sets, sets.cumulative_hazard(np.zeros(len(target))), least)
        times = np.unique(steps)
        return {
            "times": times.tolist(),
            "predicted": self._expected_survival(times, scores, target, weights).round(4).tolist(),
            "observed": _at(times, sets.times, observed, first=1.0).round(4).tolist(),
        }

    def _expected_survival(
        self, times: Floats, scores: Floats, target: Target, weights: Floats
    ) -> Floats:
        """Like Kaplan and Meier's estimate, a product over short spans of the rows then at risk."""
        ends, risks = np.union1d(times, self.times), _risks(scores)
        rises, exits = np.diff(self.hazard_at(ends), prepend=0), np.abs(target[:, 0])
        shares = np.ones(len(ends))
        for span, (start, end) in enumerate(zip([-1.0, *ends], ends)):
            if (own := (exits > start) & ((target[:, 1] < end) | (target[:, 1] == 0))).any():
                shares[span] = np.average(np.exp(-rises[span] * risks[own]), weights=weights[own])
        return np.cumprod(shares)[np.searchsorted(ends, times)]

    def write_outputs(self, writer: OutputWriter[Result]) -> Result:
        return writer.quantity(IDENTITY)

    @property
    def factor_name(self) -> str:
        return "Hazard ratio"

    def how_terms_combine(self, subject: str | None) -> str:
        return "Hazard ratios multiply, and compare a row with the average one"

    def scale_name(self, subject: str | None) -> str:
        return "log hazard"

    @property
    def reading_hint(self) -> str:
        return (
            "Scores are logarithms, so terms are shown as hazard ratios: ×2 doubles the rate of "
            "the event at every time."
        )

    def describe_prediction(self, scores: Floats) -> str:
        return f"{_risks(scores)[0]:.3g} times the average row's hazard"


def _grid(sets: RiskSets, hazards: Floats, least: float) -> tuple[list[Step], float]:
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


def _at(wanted: Floats, times: Floats, values: Floats, first: float) -> Floats:
    """A curve that is `first` until it jumps to `values` at `times`."""
    return np.append(first, values)[np.searchsorted(times, wanted, "right")]


def _risks(scores: Floats) -> Floats:
    return np.exp(np.clip(scores[:, 0], -LARGEST_SCORE, LARGEST_SCORE))
