"""The Poisson deviance, for counts and rates."""

import numpy as np

from collaboost._arrays import Bitmasks, Floats
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load
from collaboost._losses.base import Scaling, ScoredRows
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives
from collaboost._losses.deviance import DevianceLoss

MOST_DISPERSION = 20  # times that of the rows with the least


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    for row in range(len(target)):
        mean = exp(load(scores, row, MEMBERS))
        store_derivatives(out, row, in_bag, weights, lanes_of(target, row) - mean, mean)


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

    def nominal_dispersion(self, scaling: Scaling) -> float:
        return 1 / scaling.target_unit

    def tempering(self, rows: ScoredRows, nominal: Floats) -> Floats | float:
        """Overdispersion grows with the mean, as in a negative binomial. Where means differ
        widely, the noise of the largest would hide all that is known of the smallest."""
        means = np.exp(rows.scores.clip(-50, 50))
        excess = np.average((rows.target - means) ** 2 - nominal * means, weights=rows.weights)
        growth = max(float(excess / np.average(means**2, weights=rows.weights)), 0)
        dispersions = 1 + growth * means / nominal
        most = MOST_DISPERSION * np.quantile(dispersions, 0.05)
        return np.asarray(np.minimum(most / dispersions, 1))
