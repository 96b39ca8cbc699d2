"""The default learner's losses. Each gives its Newton statistics, and its value.

A kernel reads outputs × rows × lanes scores. For each output and row it writes two vectors:
the negative gradient, then the hessian. Both are 0 in the lanes that lack the row.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from collaboost._compute.jit import Array, inlined, kernel
from collaboost._compute.lanes import (
    Lanes,
    exp,
    load,
    mask_of,
    maximum,
    minimum,
    splat,
    store,
    where,
    width_of,
)

N_MEMBERS = 16
MEMBERS = width_of(N_MEMBERS)


@inlined
def _emit(
    stats: Array, index: int, in_bag: int, weight: float, negative_gradient: Lanes, hessian: Lanes
) -> None:
    share = where(mask_of(in_bag, MEMBERS), splat(weight, MEMBERS), 0.0)
    store(stats, 2 * index, share * negative_gradient)
    store(stats, 2 * index + 1, share * hessian)


@kernel
def _logistic(scores: Array, target: Array, weights: Array, in_bag: Array, stats: Array) -> None:
    for row in range(len(target)):
        sign = np.float32(2) * target[row] - np.float32(1)
        error_probability = 1.0 / (1.0 + exp(load(scores, row, MEMBERS) * sign))
        _emit(
            stats,
            row,
            in_bag[row],
            weights[row],
            error_probability * sign,
            error_probability * (1.0 - error_probability),
        )


@kernel
def _softmax(scores: Array, target: Array, weights: Array, in_bag: Array, stats: Array) -> None:
    n_outputs, n_rows = len(scores), len(target)
    for row in range(n_rows):
        top = load(scores, row, MEMBERS)
        for output in range(1, n_outputs):
            top = maximum(top, load(scores, output * n_rows + row, MEMBERS))
        total = splat(np.float32(0), MEMBERS)
        for index in range(row, n_outputs * n_rows, n_rows):
            odds = exp(load(scores, index, MEMBERS) - top)
            store(stats, 2 * index, odds)
            total += odds
        for output in range(n_outputs):
            index = output * n_rows + row
            chance = load(stats, 2 * index, MEMBERS) / total
            negative_gradient = np.float32(target[row] == output) - chance
            # Twice the diagonal bounds the whole Hessian, so all outputs can step at once.
            _emit(
                stats,
                index,
                in_bag[row],
                weights[row],
                negative_gradient,
                2.0 * chance * (1.0 - chance),
            )


@kernel
def _huber(
    scores: Array, target: Array, weights: Array, in_bag: Array, stats: Array, bend: float
) -> None:
    for row in range(len(target)):
        residual = target[row] - load(scores, row, MEMBERS)
        robust_weight = minimum(bend / maximum(residual, 0.0 - residual), 1.0)
        _emit(stats, row, in_bag[row], weights[row], robust_weight * residual, robust_weight)


@kernel
def _poisson(scores: Array, target: Array, weights: Array, in_bag: Array, stats: Array) -> None:
    for row in range(len(target)):
        mean = exp(load(scores, row, MEMBERS))
        _emit(stats, row, in_bag[row], weights[row], target[row] - mean, mean)


@dataclass
class Objective:
    """Squared error, and the parent of the others. `scores` are rows × outputs in `losses`."""

    n_outputs: int = 1
    name: ClassVar[str] = "Squared error"
    # On a log scale, a Newton step from a rare class's base rate can overshoot without bound.
    max_leaf_value: ClassVar[float] = np.inf

    def statistics(self, *arrays: Array) -> None:
        _huber(*arrays, np.inf)  # type: ignore[call-arg,arg-type]

    def losses(self, scores: Array, target: Array) -> Array:
        return np.asarray((scores[:, 0] - target) ** 2)

    def adapt(self, mean_loss: float, residuals: Array) -> float:
        """Take note of the held-out loss and some residuals, and return their dispersion."""
        return mean_loss


@dataclass
class Huber(Objective):
    """Its bend follows the residuals as they shrink, so progress is judged by absolute error."""

    bend: float = 1.0
    far: ClassVar[float] = 10.0
    name = "Damped absolute error"

    def statistics(self, *arrays: Array) -> None:
        _huber(*arrays, self.bend)  # type: ignore[call-arg,arg-type]

    def losses(self, scores: Array, target: Array) -> Array:
        # Far errors count by their logarithm, or wild targets would swamp the others' changes.
        errors = np.abs(scores[:, 0] - target)
        return np.asarray(
            np.minimum(errors, self.far) + self.far * np.log(np.maximum(errors / self.far, 1))
        )

    def adapt(self, mean_loss: float, residuals: Array) -> float:
        # Huber's 1.345 sigma, with sigma from the median absolute residual.
        sigma = max(1.4826 * float(np.median(np.abs(residuals))), 1e-3)
        self.bend = 1.345 * sigma
        return sigma**2


@dataclass
class Poisson(Objective):
    name = "Poisson deviance"
    max_leaf_value = 4.0

    def statistics(self, *arrays: Array) -> None:
        _poisson(*arrays)

    def losses(self, scores: Array, target: Array) -> Array:
        log_ratio = np.log(np.where(target > 0, target, 1)) - scores[:, 0]
        return np.asarray(2 * (target * log_ratio - target + np.exp(scores[:, 0])))


@dataclass
class LogLoss(Objective):
    name = "Log loss"
    max_leaf_value = 4.0

    def statistics(self, *arrays: Array) -> None:
        (_logistic if self.n_outputs == 1 else _softmax)(*arrays)

    def losses(self, scores: Array, target: Array) -> Array:
        if self.n_outputs == 1:
            against = scores[:, 0] * (1 - 2 * target)
            return np.asarray(np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))
        shifted = scores - scores.max(axis=1, keepdims=True)
        truth = shifted[np.arange(len(target)), target.astype(np.intp)]
        return np.asarray(np.log(np.exp(shifted).sum(axis=1)) - truth)

    def adapt(self, mean_loss: float, residuals: Array) -> float:
        return 1.0
