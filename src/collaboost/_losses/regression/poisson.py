"""The Poisson deviance, for counts and rates."""

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Target
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load
from collaboost._losses.base import Calibration, Divergence, HeldOutScores, Scaling
from collaboost._losses.derivatives import MEMBERS, store_derivatives
from collaboost._losses.links import LOG
from collaboost._losses.quantity import RegressionLoss


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    for row in range(len(target)):
        mean = exp(load(scores, row, MEMBERS))
        store_derivatives(out, row, in_bag[row], weights[row], target[row] - mean, mean)


class PoissonLoss(RegressionLoss):
    name, title = "poisson", "Poisson deviance"
    links = (LOG,)
    takes_negatives = False
    least_loss_share = 1e-6  # The largest means make most of a constant's loss.

    def check_target(self, target: Target) -> None:
        if (target < 0).any():
            raise ValueError("The Poisson loss needs a target that is never negative.")

    def scaling(self, target: Target, weights: Floats, offset: Floats | None) -> Scaling:
        shifts = np.zeros(len(target)) if offset is None else offset[:, 0]
        mean, top = float(np.average(target, weights=weights)), shifts.max()
        if mean <= 0:
            raise ValueError("The Poisson loss needs a target that is never negative, nor all 0.")
        start = -top - np.log(np.average(np.exp(shifts - top), weights=weights))
        return Scaling(
            start=np.array([start]), shift=float(np.log(mean)), target_unit=mean, loss_unit=mean
        )

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        log_ratio = np.log(np.where(target > 0, target, 1)) - scores[:, 0]
        return np.asarray(2 * (target * log_ratio - target + np.exp(scores[:, 0])))

    def penalty_scale(self, dispersion: float) -> float:
        """A row with a small mean has a small hessian, and may yet be well known."""
        return min(1.0, max(dispersion, 1e-7))

    def soft_target(self, scores: Floats) -> Floats:
        return np.exp(scores)

    def divergence(self, scores: Floats, soft_target: Floats) -> Divergence:
        means = np.exp(scores)
        return Divergence(2 * (means - soft_target * scores)[:, 0], soft_target - means, means)

    def calibrate(self, held_out: HeldOutScores) -> Calibration:
        """Only the total is matched."""
        if not held_out.target.any():
            return super().calibrate(held_out)
        means, weights = self.predict(held_out.scores), held_out.weights
        return Calibration(
            1.0, np.log([(weights * held_out.target).sum() / (weights * means).sum()])
        )

    def own_metrics(self, predicted: Floats, target: Target, weights: Floats) -> dict[str, float]:
        if (target < 0).any():
            return {}
        deviance = self.deviance(np.log(predicted)[:, None], target.astype(np.float64))
        return {"poisson_deviance": float(np.average(deviance, weights=weights))}
