"""What the Poisson, Tweedie and gamma losses share. Their variance is a power of the mean."""

from abc import abstractmethod
from typing import Self

import numpy as np

from collaboost._arrays import Bitmasks, Booleans, Floats, Target
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load
from collaboost._losses.base import Calibration, HeldOutScores, Scaling, ScoredRows, TrainingRows
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives
from collaboost._losses.links import LOG
from collaboost._losses.quantity import RegressionLoss, log_mean_exp

# One target where the mean is near 0 could give any dispersion.
MOST_OVER_DEVIANCE = 50


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats, power: float
) -> None:
    for row in range(len(target)):
        score = load(scores, row, MEMBERS)
        observed = lanes_of(target, row) * exp((1 - power) * score)
        expected = exp((2 - power) * score)
        hessian = (power - 1) * observed + (2 - power) * expected
        store_derivatives(out, row, in_bag, weights, observed - expected, hessian)


class DevianceLoss(RegressionLoss):
    links = (LOG,)
    takes_negatives = False

    @property
    @abstractmethod
    def variance_power(self) -> float: ...

    def is_out_of_range(self, target: Target) -> Booleans:
        return target < 0

    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        if (mean := float(np.average(target, weights=weights))) <= 0:
            raise ValueError(f"{self.target_rule}, nor all 0.")
        return Scaling(
            start=np.array([-log_mean_exp(offset, weights)]),
            shift=float(np.log(mean)),
            target_unit=mean,
            loss_unit=mean ** (2 - self.variance_power),
        )

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out, self.variance_power)

    def adapted(self, mean_deviance: float, held_out: ScoredRows) -> tuple[Self, float]:
        """Pearson's dispersion, since the deviance understates it where most targets are 0."""
        means = np.exp(held_out.scores.astype(np.float64))
        squares = (held_out.target - means) ** 2 / means**self.variance_power
        pearson = float(np.average(squares, weights=held_out.weights))
        return self, min(pearson, MOST_OVER_DEVIANCE * mean_deviance)

    def penalty_scale(self, dispersion: float) -> float:
        """The noisier the rows, the more of them it takes to move a cell."""
        return max(dispersion, 1e-7)

    def calibrate(self, held_out: HeldOutScores) -> Calibration:
        """Only the total is matched."""
        if not held_out.target.any():
            return super().calibrate(held_out)
        means, weights = self.predict(held_out.scores), held_out.weights
        return Calibration(
            1.0, np.log([(weights * held_out.target).sum() / (weights * means).sum()])
        )

    def last_shift(self, held_out: HeldOutScores, training: TrainingRows) -> float:
        return float(np.log(training.total_ratio()))
