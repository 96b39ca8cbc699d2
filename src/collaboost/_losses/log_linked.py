"""A loss of the residual, such as squared error, whose terms add up to the log of a prediction."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from collaboost._arrays import Bitmasks, Booleans, Floats, Target
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load, maximum, store, where
from collaboost._losses.base import (
    HeldOutScores,
    Loss,
    LossFields,
    Scaling,
    ScoredRows,
    TrainingRows,
)
from collaboost._losses.derivatives import MEMBERS, lanes_of
from collaboost._losses.quantity import LARGEST_TARGET, RegressionLoss, ResidualLoss, log_mean_exp


@kernel
def _means(scores: Floats, means: Floats) -> None:
    for row in range(scores.shape[1]):
        store(means, row, exp(load(scores, row, MEMBERS)))


@kernel
def _chain(
    scores: Floats,
    means: Floats,
    target: Floats,
    power: np.float32,
    log_scale: np.float32,
    out: Floats,
) -> None:
    """The hessian is Gauss and Newton's, since the true one can be negative.

    For a target of 0 it is at least the gradient's size, as it is for any power of the mean.
    """
    for row in range(means.shape[1]):
        mean = load(means, row, MEMBERS)
        score = load(scores, row, MEMBERS)
        weighted_mean = exp(score - score * power + log_scale)
        gradient = load(out, 2 * row, MEMBERS) * weighted_mean
        hessian = load(out, 2 * row + 1, MEMBERS) * weighted_mean * mean
        hessian = where(lanes_of(target, row) == 0, maximum(hessian, 0.0 - gradient), hessian)
        store(out, 2 * row, gradient)
        store(out, 2 * row + 1, hessian)


@dataclass(frozen=True, eq=False)
class LogLinked(RegressionLoss):
    """It keeps the units of `inner`, so the two links' held-out losses can be compared."""

    inner: ResidualLoss
    usual_hessian: float = 1.0
    # In a step, a row weighs `exp(log_scale) / mean**weight_power`.
    weight_power: float = 0.0
    log_scale: float = 0.0
    target_rule = "A log link needs a target that is never negative"
    least_loss_share = 0.003  # The largest predictions make most of a constant's loss.

    def __post_init__(self) -> None:
        for name in "name", "title", "score_metric", "predicts_totals":
            vars(self)[name] = getattr(self.inner, name)

    def model_fields(self) -> LossFields:
        return self.inner.model_fields() | {"link": self.link.name}

    def is_out_of_range(self, target: Target) -> Booleans:
        return target < 0

    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        if not target.any():
            raise ValueError(f"{self.target_rule}, nor all 0.")
        plain = self.inner.scaling(target, weights, None)
        centre = plain.shift or float(np.average(target, weights=weights))
        start = np.log([centre / plain.scale]) - log_mean_exp(offset, weights)
        shift = float(np.log(plain.scale))
        return Scaling(start=start, shift=shift, target_unit=plain.scale, loss_unit=plain.loss_unit)

    def scaled_target_and_start(
        self, scaling: Scaling, target: Target, offset: Floats | None
    ) -> tuple[Floats, Floats]:
        scaled, start = super().scaled_target_and_start(scaling, target, offset)
        return np.minimum(scaled, LARGEST_TARGET), start

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _means(scores, means := np.empty_like(scores))
        self.inner.derivatives(means, target, weights, in_bag, out)
        _chain(
            scores, means, target, np.float32(self.weight_power), np.float32(self.log_scale), out
        )

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        return self.inner.deviance(np.exp(scores), target)

    def adapted(self, mean_deviance: float, held_out: ScoredRows) -> tuple[Self, float]:
        means = np.exp(held_out.scores.astype(np.float64))
        inner, dispersion = self.inner.adapted(mean_deviance, held_out._replace(scores=means))
        power, scale = inner.weight_power(held_out._replace(scores=means)), 1.0
        if power:  # The weights leave the dispersion as it is.
            squares = held_out.weights * (held_out.target - means) ** 2
            scale = float(squares.sum() / (squares / np.maximum(means, 1e-30) ** power).sum())
        return replace(
            self,
            inner=inner,
            usual_hessian=scale * float(np.median(means)) ** (2 - power),
            weight_power=power,
            log_scale=float(np.log(scale)),
        ), dispersion

    def penalty_scale(self, dispersion: float) -> float:
        return max(self.usual_hessian, 1e-7)

    def last_shift(self, held_out: HeldOutScores, training: TrainingRows) -> float:
        return self.inner.log_shift(held_out, training)

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return self.inner.log_likelihood(deviance, dispersion)


def unlinked(loss: Loss) -> Loss:
    return loss.inner if isinstance(loss, LogLinked) else loss
