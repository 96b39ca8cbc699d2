"""The Poisson deviance, for counts and rates."""

import numpy as np

from collaboost._arrays import Bitmasks, Floats
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load
from collaboost._losses.base import Divergence
from collaboost._losses.derivatives import MEMBERS, store_derivatives
from collaboost._losses.deviance import DevianceLoss


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    for row in range(len(target)):
        mean = exp(load(scores, row, MEMBERS))
        store_derivatives(out, row, in_bag[row], weights[row], target[row] - mean, mean)


class PoissonLoss(DevianceLoss):
    """A power of 1 saves an exponential."""

    name, title = "poisson", "Poisson deviance"
    target_rule = "The Poisson loss needs a target that is never negative"
    least_loss_share = 1e-6  # The largest means make most of a constant's loss.
    variance_power = 1.0

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        log_ratio = np.log(np.where(target > 0, target, 1)) - scores[:, 0]
        return np.asarray(2 * (target * log_ratio - target + np.exp(scores[:, 0])))

    def divergence(self, scores: Floats, soft_target: Floats) -> Divergence:
        means = np.exp(scores)
        return Divergence(2 * (means - soft_target * scores)[:, 0], soft_target - means, means)
