"""The gamma deviance, for amounts whose error is in proportion to their size."""

import numpy as np

from collaboost._arrays import Booleans, Floats, Target
from collaboost._losses.deviance import DevianceLoss

TINY = 1e-37  # A float32 target may round to 0.


class GammaLoss(DevianceLoss):
    name, title = "gamma", "Gamma deviance"
    target_rule = "The gamma loss needs a target above 0 (the Tweedie loss allows 0)"
    least_loss_share = 1e-3
    variance_power = 2.0

    def is_out_of_range(self, target: Target) -> Booleans:
        return target <= 0

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        log_ratio = np.log(np.maximum(target, TINY), dtype=np.float64) - scores[:, 0]
        return np.asarray(2 * (np.expm1(log_ratio) - log_ratio))
