"""The Tweedie deviance, for amounts that are often 0, such as a policy's claims."""

from dataclasses import dataclass, field

import numpy as np

from collaboost._arrays import Floats
from collaboost._checks import check_between
from collaboost._losses.deviance import DevianceLoss


@dataclass(frozen=True, eq=False)
class TweedieLoss(DevianceLoss):
    power: float = field(kw_only=True)
    name, title = "tweedie", "Tweedie deviance"
    target_rule = "The Tweedie loss needs a target that is never negative"
    least_loss_share = 1e-4

    def __post_init__(self) -> None:
        check_between("power", self.power, 1, 2)
        vars(self).update(power=float(self.power))

    @property
    def variance_power(self) -> float:
        return self.power

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        below, above = 1 - self.power, 2 - self.power
        score, target = scores[:, 0].astype(np.float64), target.astype(np.float64)
        best = target**above / (below * above)
        return np.asarray(
            2 * (best - target * np.exp(below * score) / below + np.exp(above * score) / above)
        )
