"""Huber's loss: squared near the prediction and absolute beyond, so it resists outliers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from collaboost._arrays import Bitmasks, Floats
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import load, maximum, minimum
from collaboost._losses.base import Scaling, ScoredRows
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives
from collaboost._losses.quantity import ResidualLoss, robust_scaling

FAR = 10.0


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats, delta: float
) -> None:
    """The hessian is that of reweighted least squares, since the true one is 0 past `delta`."""
    for row in range(len(target)):
        residual = lanes_of(target, row) - load(scores, row, MEMBERS)
        share = minimum(delta / maximum(residual, 0.0 - residual), 1.0)
        store_derivatives(out, row, in_bag, weights, share * residual, share)


@dataclass(frozen=True, eq=False)
class HuberLoss(ResidualLoss):
    """`delta` follows the residuals as they shrink, so progress is measured by absolute error."""

    delta: float = 1.0
    name, title = "huber", "Damped absolute error"

    def scaling_of(self, residuals: Floats, weights: Floats) -> Scaling:
        return robust_scaling(residuals, float(np.median(residuals)))

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out, self.delta)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        # Far errors count by their logarithm, or wild targets would swamp the others' changes.
        errors = np.abs(scores[:, 0] - target)
        return np.asarray(np.minimum(errors, FAR) + FAR * np.log(np.maximum(errors / FAR, 1)))

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return float(deviance / (0.8 * dispersion**0.5))  # Laplace's, at a normal's scale.

    def adapted(self, mean_deviance: float, held_out: ScoredRows) -> tuple[Self, float]:
        # Huber's 1.345 sigma, with sigma from the median absolute residual.
        sigma = max(1.4826 * float(np.median(np.abs(held_out.target - held_out.scores))), 1e-3)
        return replace(self, delta=1.345 * sigma), sigma**2
