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
from collaboost._losses.risk_sets import LARGEST_SCORE, RiskSets
from collaboost._warnings import warn

BASELINE_STEPS = 250  # by events, and as many again by the fall in survival
RISK_GROUPS, CURVE_POINTS = 4, 60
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
    """The baseline is the cumulative hazard of a score of 0, which steps up at `times`."""

    times: Floats = field(default_factory=lambda: np.empty(0))
    hazards: Floats = field(default_factory=lambda: np.empty(0))
    last_time: float = 0.0  # of any training row
    title, score_metric = "Partial deviance (rescaled)", "concordance"
    has_intercept, has_known_dispersion = False, True

    @classmethod
    def of(cls, entry: LossEntry) -> Self:
        times, hazards = (np.array(entry[key], float) for key in ("times", "cumulative_hazards"))
        last = np.array(entry["last_time"], float).item()
        for values in np.append(times, last), hazards:
            rises = np.isfinite(values).all() and (np.diff(values.ravel(), prepend=0) >= 0).all()
            if not rises or times.ndim != 1 or times.shape != hazards.shape:
                raise ValueError("the baseline hazard is wrong")
        return cls(times=times, hazards=hazards, last_time=last)

    @property
    def link_name(self) -> LinkName:
        return "log"

    def model_fields(self) -> LossFields:
        entry: LossEntry = {
            "name": "cox",
            "times": self.times.tolist(),
            "cumulative_hazards": self.hazards.tolist(),
            "last_time": self.last_time,
        }
        return {"link": "log", "classes": None, "loss": entry}

    def read_target(self, y: ArrayLike) -> ArrayLike:
        return survival_records(y)

    def encode(self, y: Values) -> Target:
        """As `RiskSets` reads it."""
        return np.column_stack([np.where(y["event"], 1.0, -1.0) * y["time"], y["entry"]])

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
        return replace(self, times=np.empty(0), hazards=np.empty(0), last_time=0.0)

    def with_baseline(self, training_rows: Callable[[], HeldOutScores]) -> Self:
        rows = training_rows()
        sets = RiskSets(rows.target, rows.weights)
        hazards, steps = sets.cumulative_hazard(rows.scores[:, 0]), np.flatnonzero(sets.events)
        if len(steps) > 2 * BASELINE_STEPS:
            shares = np.linspace(0, 1, BASELINE_STEPS)
            rising = np.cumsum(sets.events)[steps], -np.expm1(-hazards[steps])
            steps = steps[np.unique([np.searchsorted(r, shares * r[-1]) for r in rising])]
        last = float(sets.times[-1])
        return replace(self, times=sets.times[steps], hazards=hazards[steps], last_time=last)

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
                f"No training row was followed beyond time {self.last_time:g}. Survival is held "
                "flat from there."
            )
        return np.exp(-np.outer(_risks(scores), self._hazard_at(wanted)))

    def _hazard_at(self, times: Floats) -> Floats:
        return np.append(0.0, self.hazards)[np.searchsorted(self.times, times, side="right")]

    def metrics(self, scores: Floats, target: Target, weights: Floats) -> dict[str, float]:
        concordance = RiskSets(target, weights).concordance(scores[:, 0])
        return {} if concordance is None else {"concordance": concordance}

    def measure(self, scores: Floats, target: Target, weights: Floats) -> Quality:
        edges = np.quantile(scores[:, 0], np.arange(1, RISK_GROUPS) / RISK_GROUPS)
        group = np.where(weights > 0, np.searchsorted(edges, scores[:, 0]), -1)
        groups = (group == each for each in np.unique(group[group >= 0]) if len(self.times))
        return {
            "rows": len(target),
            "metrics": self.metrics(scores, target, weights),
            "calibration": [],
            "survival": [self._curve(scores[own], target[own], weights[own]) for own in groups],
        }

    def _curve(self, scores: Floats, target: Target, weights: Floats) -> SurvivalCurve:
        sets, risks = RiskSets(target, weights), _risks(scores)
        times = np.linspace(0, sets.times[-1], CURVE_POINTS)
        observed = np.append(1.0, sets.kaplan_meier())[np.searchsorted(sets.times, times, "right")]
        predicted = [
            np.average(np.exp(-h * risks), weights=weights) for h in self._hazard_at(times)
        ]
        return {
            "times": times.tolist(),
            "predicted": np.round(predicted, 4).tolist(),
            "observed": observed.round(4).tolist(),
        }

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


def _risks(scores: Floats) -> Floats:
    return np.exp(np.clip(scores[:, 0], -LARGEST_SCORE, LARGEST_SCORE))
