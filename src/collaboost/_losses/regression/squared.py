"""Squared error, whose best prediction is the mean."""

import numpy as np

from collaboost._arrays import Bitmasks, Floats
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import load, splat
from collaboost._losses.base import HeldOutScores, Scaling, ScoredRows, TrainingRows
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives
from collaboost._losses.quantity import ResidualLoss

FEW_ROWS = 5


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    one = splat(np.float32(1), MEMBERS)
    for row in range(len(target)):
        residual = lanes_of(target, row) - load(scores, row, MEMBERS)
        store_derivatives(out, row, in_bag, weights, residual, one)


class SquaredError(ResidualLoss):
    name, title = "squared", "Squared error"

    def scaling_of(self, residuals: Floats, weights: Floats) -> Scaling:
        centre = float(np.average(residuals, weights=weights))
        distances = np.abs(residuals - centre)
        largest = float(distances.max()) or 1.0  # Dividing by it keeps the squares finite.
        variance = float(np.average((distances / largest) ** 2, weights=weights))
        spread = largest * variance**0.5 or 1.0
        unit = min(spread, 1e150) ** 2
        return Scaling(start=np.zeros(1), shift=centre, scale=spread, loss_unit=unit)

    def weight_power(self, held_out: ScoredRows) -> float:
        """Half the power of the mean that the variance grows with, up to Poisson's.

        Any weights that depend on the mean alone still estimate the mean. With none, a few large,
        noisy rows decide every step. With the whole power, those rows would count for too little.
        """
        means, target, weights = held_out
        is_high = means > np.median(means)
        if min(is_high.sum(), (~is_high).sum()) < FEW_ROWS:
            return 0.0
        moments = np.array([means, (target - means) ** 2]) + 1e-30
        low, high = (np.average(moments[:, rows], 1, weights[rows]) for rows in (~is_high, is_high))
        mean_rise, variance_rise = np.log(high / low)
        return float(np.clip(variance_rise / 2 / max(mean_rise, 1e-6), 0, 1))

    def log_shift(self, held_out: HeldOutScores, training: TrainingRows) -> float:
        return float(np.log(training.total_ratio()))

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        return (scores[:, 0] - target) ** 2
