"""What the losses of a quantity share. `regression/` has a file for each."""

from abc import abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from collaboost._arrays import Floats, Target, Values
from collaboost._features.target import as_quantity
from collaboost._losses.base import (
    HeldOutScores,
    Loss,
    LossFields,
    Scaling,
    ScoredRows,
    TrainingRows,
)
from collaboost._losses.links import IDENTITY, LOG, Link, LinkName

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


class ResidualLoss(RegressionLoss):
    """A loss of the target less the score, so an offset and the scale go into the target.

    It is written for the identity link. `LogLinked` gives it the other.
    """

    links: ClassVar[tuple[Link, ...]] = (IDENTITY, LOG)
    max_leaf_value = np.inf

    @abstractmethod
    def scaling_of(self, residuals: Floats, weights: Floats) -> Scaling: ...

    def weight_power(self, held_out: ScoredRows) -> float:
        """Under a log link, steps weigh rows by their predictions to minus this power."""
        return 0.0

    def log_shift(self, held_out: HeldOutScores, training: TrainingRows) -> float:
        """`last_shift`, under a log link."""
        return 0.0

    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        return self.scaling_of(_less_offset(target, offset), weights)

    def scaled_target_and_start(
        self, scaling: Scaling, target: Target, offset: Floats | None
    ) -> tuple[Floats, Floats]:
        scaled = (_less_offset(target, offset) - scaling.shift) / scaling.scale
        bounded = np.clip(scaled, -LARGEST_TARGET, LARGEST_TARGET)
        return bounded, scaling.first_scores(len(target), None)


def _less_offset(target: Target, offset: Floats | None) -> Floats:
    return np.asarray(target - (0.0 if offset is None else offset[:, 0]), np.float64)


def robust_scaling(residuals: Floats, centre: float) -> Scaling:
    """In units of the median distance from the centre, of the rows that are not at it."""
    distances = np.abs(residuals - centre)
    spread = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    return Scaling(start=np.zeros(1), shift=centre, scale=spread, loss_unit=spread)


def log_mean_exp(offset: Floats | None, weights: Floats) -> float:
    if offset is None:
        return 0.0
    top = offset.max()
    return float(top + np.log(np.average(np.exp(offset[:, 0] - top), weights=weights)))
