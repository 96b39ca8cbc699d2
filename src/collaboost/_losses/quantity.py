"""What the losses of a quantity share. `regression/` has a file for each."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from collaboost._arrays import Floats, Target, Values
from collaboost._features.target import as_quantity
from collaboost._losses.base import (
    Calibration,
    HeldOutScores,
    Loss,
    LossFields,
    OutputWriter,
    Result,
    Scaling,
    ScoredRows,
    checked_slope,
)
from collaboost._losses.links import IDENTITY, LOG, Link, LinkName
from collaboost._losses.metrics import Quality, calibration_curve
from collaboost._number_text import written

LARGEST_TARGET = 1e15  # on the engine's scale, so that its square fits a float32


@dataclass(frozen=True, eq=False)
class RegressionLoss(Loss):
    """A subclass's fields are the estimator's options of the same names."""

    link: Link
    name: ClassVar[str]  # the value of the `loss` option, and the name of the class's file
    links: ClassVar[tuple[Link, ...]] = (IDENTITY,)  # the usual one first
    takes_negatives: ClassVar[bool] = True
    predicts_totals = True  # whether its predictions are meant to add up to the targets' total
    score_metric = "r2"
    pair_resolution = 4
    least_loss_share = 0.03

    @property
    def link_name(self) -> LinkName:
        return self.link.name

    def model_fields(self) -> LossFields:
        parameters = {f.name: getattr(self, f.name) for f in fields(self) if f.kw_only}
        return {"link": self.link.name, "classes": None, "loss": {"name": self.name, **parameters}}

    def encode(self, y: Values) -> Target:
        return as_quantity(y)

    def predict(self, scores: Floats) -> Floats:
        return self.link.inverse(scores[:, 0], np.exp)

    def own_metrics(self, predicted: Floats, target: Target, weights: Floats) -> dict[str, float]:
        """Those beside the usual three."""
        return {}

    def recalibrate(self, rows: HeldOutScores, keep_slope: bool) -> Calibration:
        """The search is on the engine's scale, where the intercept is about as uncertain as the
        slope. The total or the quantile is then matched, as after training."""
        from scipy.optimize import minimize

        if (is_wrong := self.is_out_of_range(rows.target)).any():
            raise ValueError(f"{self.target_rule}, and {int(is_wrong.sum()):,} rows break that.")
        scaling = self.scaling(rows.target, rows.weights, rows.scores)
        target, start = self.to_engine(scaling, rows.target, rows.scores)
        learnt = rows.learnt - np.average(rows.learnt, weights=rows.weights, axis=0)

        def mean_loss(point: Floats) -> float:
            moved = point[0] + (0 if keep_slope else point[1]) * learnt / scaling.scale
            return float(np.average(self.deviance(start + moved, target), weights=rows.weights))

        first = np.vstack([np.zeros(2), 0.1 * np.eye(2)])
        options = {"initial_simplex": first, "xatol": 1e-8, "fatol": 1e-12}
        move, steeper = minimize(mean_loss, first[0], method="Nelder-Mead", options=options).x
        slope = 1.0 if keep_slope else checked_slope(1 + float(steeper))
        shift = scaling.intercept + scaling.scale * move - (slope - 1) * (rows.learnt - learnt)[0]
        moved = Calibration(slope, shift).apply(rows)

        def total_ratio() -> float:
            return float(rows.weights @ rows.target / (rows.weights @ self.predict(moved.scores)))

        return Calibration(slope, shift + self.last_shift(moved, total_ratio))

    def measure(self, scores: Floats, target: Target, weights: Floats) -> Quality:
        return {
            "rows": len(target),
            "metrics": self.metrics(scores, target, weights),
            "calibration": [calibration_curve(self.predict(scores), target, weights)],
        }

    def metrics(self, scores: Floats, target: Target, weights: Floats) -> dict[str, float]:
        def mean(values: Target) -> float:
            return float(np.average(values, weights=weights))

        predicted = self.predict(scores)
        squared, variance = mean((predicted - target) ** 2), mean((target - mean(target)) ** 2)
        metrics = {"rmse": squared**0.5, "mae": mean(np.abs(predicted - target))}
        if variance > 0:
            metrics["r2"] = 1 - squared / variance
        if self.predicts_totals and target.min() >= 0 and mean(predicted) > 0:
            metrics["actual_over_expected"] = mean(target) / mean(predicted)
        return metrics | self.own_metrics(predicted, target, weights)

    def write_outputs(self, writer: OutputWriter[Result]) -> Result:
        return writer.quantity(self.link)

    @property
    def factor_name(self) -> str | None:
        return self.link.factor_name

    def scale_name(self, subject: str | None) -> str:
        return self.link.scale_name(subject or "the target")

    @property
    def reading_hint(self) -> str:
        return self.link.reading_hint

    def describe_prediction(self, scores: Floats) -> str:
        return written(self.predict(scores)[0], 5)


class ResidualLoss(RegressionLoss):
    """A loss of the target less the score, so an offset and the scale go into the target.

    It is written for the identity link. `LogLinked` gives it the other.
    """

    links: ClassVar[tuple[Link, ...]] = (IDENTITY, LOG)

    @property
    def max_leaf_value(self) -> float:
        return np.inf

    @abstractmethod
    def scaling_of(self, residuals: Floats, weights: Floats) -> Scaling: ...

    def weight_power(self, held_out: ScoredRows) -> float:
        """Under a log link, steps weigh rows by their predictions to minus this power."""
        return 0.0

    def log_shift(self, held_out: HeldOutScores, total_ratio: Callable[[], float]) -> float:
        """`last_shift`, under a log link."""
        return 0.0

    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        return self.scaling_of(_less_offset(target, offset), weights)

    def to_engine(
        self, scaling: Scaling, target: Target, offset: Floats | None
    ) -> tuple[Floats, Floats]:
        scaled = (_less_offset(target, offset) - scaling.shift) / scaling.scale
        bounded = np.clip(scaled, -LARGEST_TARGET, LARGEST_TARGET)
        return bounded, scaling.first_scores(len(target), None)


def _less_offset(target: Target, offset: Floats | None) -> Floats:
    return np.asarray(target - (0.0 if offset is None else offset[:, 0]), np.float64)


def log_mean_exp(offset: Floats | None, weights: Floats) -> float:
    if offset is None:
        return 0.0
    top = offset.max()
    return float(top + np.log(np.average(np.exp(offset[:, 0] - top), weights=weights)))
