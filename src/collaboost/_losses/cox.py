"""Cox's partial likelihood, for a time to an event.

It is Poisson's likelihood with the cumulative hazard as an exposure. So the engine's target is that
hazard, with a minus sign for a censored row, and `SurvivalBooster` keeps it up to date.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers, Target, Values
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load, maximum, splat, where
from collaboost._features.exposure import column_index
from collaboost._features.feature import Feature
from collaboost._features.rare_levels import least_observations
from collaboost._features.strata import strata_in, stratum_key
from collaboost._features.table import Table
from collaboost._losses.base import Calibration, HeldOutScores, Loss, LossEntry, LossFields, Scaling
from collaboost._losses.baseline import Baseline
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives
from collaboost._losses.links import LinkName
from collaboost._losses.risk_sets import LARGEST_SCORE, RiskSets
from collaboost._messages import quoted
from collaboost._warnings import warn

NO_BASELINE: dict[str, float | list[float]] = {
    "starts": [],
    "times": [],
    "cumulative_hazards": [],
    "last_time": 0.0,
}
SLOPES, SLOPE_PRIOR = np.linspace(0.5, 1.5, 41), 50


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    for row in range(len(target)):
        signed = lanes_of(target, row)
        expected = maximum(signed, 0.0 - signed) * exp(load(scores, row, MEMBERS))
        event = where(signed > 0.0, splat(np.float32(1), MEMBERS), 0.0)
        store_derivatives(out, row, in_bag, weights, event - expected, expected)


class Stratum(NamedTuple):
    name: str  # empty without strata, and for all rows whose stratum has no baseline
    baseline: Baseline
    rows: Integers


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxLoss(Loss):
    baselines: Mapping[str, Baseline] = field(default_factory=dict)  # by stratum, or just ""
    strata_column: str | None = None
    candidates: tuple[str, ...] = ()  # the strata that `with_baseline` may name
    min_cell_size: float | None = None  # the fewest events in a step, or a share of all
    title, score_metric = "Partial deviance (rescaled)", "concordance"
    link_name: ClassVar[LinkName] = "log"
    factor_name = "Hazard ratio"
    has_intercept, has_known_dispersion = False, True

    @classmethod
    def of(cls, entry: LossEntry) -> Self:
        column, least = entry.get("strata"), np.array(entry.get("min_cell_size", 0), float).item()
        stored = {"": entry} if column is None else entry["baselines"]
        is_whole = isinstance(column, str | None) and 0 <= least < np.inf
        if not (
            is_whole and isinstance(stored, dict) and set(map(type, stored.values())) <= {dict}
        ):
            raise ValueError("the baseline hazard is wrong")
        baselines = {name: Baseline.of(own) for name, own in stored.items()}
        return cls(
            baselines={name: own for name, own in baselines.items() if len(own.times)},
            strata_column=None if column is None else str(column),
            min_cell_size=least or None,
        )

    def model_fields(self) -> LossFields:
        entry: LossEntry = {"name": "cox"}
        if self.strata_column is None:
            entry |= self.baselines[""].entry() if self.baselines else NO_BASELINE
        else:
            by_name = {name: b.entry() | {"rows": b.size} for name, b in self.baselines.items()}
            entry |= {"strata": self.strata_column, "baselines": by_name}
        if self.min_cell_size is not None:
            entry["min_cell_size"] = self.min_cell_size
        return {"link": "log", "classes": None, "loss": entry}

    def encode(self, y: Values) -> Target:
        """From `survival_records`, as `RiskSets` reads it."""
        signed_times = np.where(y["event"], 1.0, -1.0) * y["time"]
        return np.column_stack([signed_times, y["entry"], np.ones(len(y))])

    def strata(self, target: Target) -> Integers:
        return (~np.signbit(target[:, 0])).astype(np.int16)

    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        return Scaling(start=np.array([0.0 if offset is None else -offset.mean()]))

    def scaled_target_and_start(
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

    def calibrate(self, held_out: HeldOutScores) -> Calibration:
        sets = RiskSets(held_out.target, held_out.weights)
        fits = [sets.log_likelihood((held_out.start + s * held_out.learnt)[:, 0]) for s in SLOPES]
        best = np.argmax(fits - SLOPE_PRIOR * (SLOPES - 1) ** 2 / 2)
        return Calibration(float(SLOPES[best]), np.zeros(1))

    def least_events(self, target: Target) -> float:
        least = least_observations(self.min_cell_size, float(target[:, 2].sum()))
        return max(least, 2 if self.min_cell_size is None else 1)

    def predict(self, scores: Floats) -> Floats:
        return scores[:, 0]

    def known_baselines(self) -> Mapping[str, Baseline]:
        if not self.baselines:
            raise ValueError(
                "An edit cleared the model's baseline. Recalibrate it on labelled rows."
            )
        return self.baselines

    @cached_property
    def _mean_baseline(self) -> Baseline:
        return Baseline.mean(list(self.baselines.values()))

    def by_stratum(self, keys: Target) -> list[Stratum]:
        """`keys` is a target's column of strata, as rows × 1, or rows × 0 without strata."""
        return [
            Stratum(name, self.baselines.get(name) or self._mean_baseline, rows)
            for name, rows in _rows_by_name(keys, list(self.known_baselines()))
        ]


def _rows_by_name(keys: Target, names: Sequence[str]) -> Iterator[tuple[str, Integers]]:
    """The rows of each name that has any, and last, under "", all others."""
    is_left = np.ones(len(keys), bool)
    for name in names:
        if len(rows := np.flatnonzero((keys == stratum_key(name)).any(axis=1))):
            is_left[rows] = False
            yield name, rows
    if is_left.any():
        yield "", np.flatnonzero(is_left)


def cox_loss(loss: Loss, subject: str) -> CoxLoss:
    """`subject` names what needs one, for an error."""
    if not isinstance(loss, CoxLoss):
        raise ValueError(f"{subject} needs a survival model.")
    return loss


# Steps that every fit takes, and that do nothing for other losses


def require_events(loss: Loss, totals: Floats) -> None:
    """`totals` are the weights of the rows with each of `Loss.strata`."""
    if isinstance(loss, CoxLoss) and totals[1] == 0:
        raise ValueError("Every row is censored, and a survival model needs some events.")


def stratified(
    loss: Loss, features: tuple[Feature, ...], column: str | int | None
) -> tuple[tuple[Feature, ...], Loss]:
    """For training with a baseline for each value of a column, which then has no bins."""
    if column is None or not isinstance(loss, CoxLoss):
        return features, loss
    index = column_index("strata", column, [feature.name for feature in features])
    name, kind = features[index].name, features[index].kind
    if kind != "categorical":
        cause = "too few rows share its values" if kind == "ignored" else "it is not text"
        raise ValueError(f"Column {quoted(name)} cannot hold the strata: {cause}.")
    others = (*features[:index], Feature(name, "ignored"), *features[index + 1 :])
    return others, replace(loss, strata_column=name, candidates=features[index].levels)


def with_strata(
    loss: Loss,
    target: Target,
    table: Table | None,
    features: Sequence[Feature],
    row_numbers: Integers | None = None,
) -> Target:
    """An encoded target, with which baseline each row of the table has."""
    if not isinstance(loss, CoxLoss) or loss.strata_column is None or table is None:
        return target
    strata = strata_in(table, features, loss.strata_column, row_numbers)
    return np.column_stack([target, strata.keys])


def with_baseline(
    loss: Loss, training_rows: Callable[[], HeldOutScores], strata: Sequence[str] = ()
) -> Loss:
    """The loss with what it stores from the finished model's scores of training rows.

    `strata` are those that it may name, if not those that `stratified` found.
    """
    if not isinstance(loss, CoxLoss):
        return loss
    rows = training_rows()
    least, found = loss.least_events(rows.target), {}
    n_events = rows.target[:, 2] * loss.strata(rows.target) * (rows.weights > 0)
    for name, own in _rows_by_name(rows.target[:, 3:], strata or loss.candidates):
        if loss.strata_column is None or (name and n_events[own].sum().round(6) >= least):
            sets = RiskSets(rows.target[own, :3], rows.weights[own])
            found[name] = Baseline.fitted(sets, rows.scores[own, 0], least)
    if loss.strata_column is not None:
        lacking = f"{np.ceil(least):,.0f} events, the fewest that a baseline may rest on"
        if not found:
            raise ValueError(
                f"No stratum of {quoted(loss.strata_column)} has {lacking}. Join some strata."
            )
        if len(found) < len(np.unique(rows.target[:, 3])):
            warn(
                f"Some strata of {quoted(loss.strata_column)} do not have {lacking}. They "
                "count toward the hazard ratios, and get the mean of the others' baselines."
            )
    return replace(loss, baselines=found)


def without_baseline(loss: Loss) -> Loss:
    """For a model whose scores were changed."""
    return replace(loss, baselines={}) if isinstance(loss, CoxLoss) else loss
