"""The pinball loss, whose best prediction has a given share of the targets below it."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Target
from collaboost._checks import check_between
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import load, maximum, minimum, splat
from collaboost._features.rare_levels import USUAL_CELL_SIZE
from collaboost._losses.base import HeldOutScores, Scaling, ScoredRows, TrainingRows
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives
from collaboost._losses.quantity import ResidualLoss, robust_scaling

# The kink is rounded over this share of the sparsity. Where many targets sit on a sharp one, as
# zeros do, the solver's line search stalls, and leaves the other rows unfitted.
KINK_WIDTH = 1.5e-3
# Of the kernel that finds the density near each row. The width is in halves of the mean error.
BANDWIDTH, LEAST_CLOSENESS = 1.0, 0.01


@kernel
def _derivatives(
    scores: Floats,
    target: Floats,
    weights: Floats,
    in_bag: Bitmasks,
    out: Floats,
    quantile: float,
    sparsity: float,
) -> None:
    """The true hessian is 0, and its mean is the density. Both derivatives are divided by that."""
    one = splat(np.float32(1), MEMBERS)
    for row in range(len(target)):
        residual = lanes_of(target, row) - load(scores, row, MEMBERS)
        slope = minimum(maximum(residual / (KINK_WIDTH * sparsity), quantile - 1), quantile)
        store_derivatives(out, row, in_bag, weights, slope * sparsity, one)


def _closeness(residuals: Floats, width: float) -> Floats:
    return np.asarray(1 / (1 + np.square(residuals / width)) + LEAST_CLOSENESS)


def weighted_quantile(values: Target, share: float, weights: Floats) -> float:
    return float(np.quantile(values, share, weights=weights.astype(float), method="inverted_cdf"))


def pinball_losses(residuals: Floats, share: float) -> Floats:
    return np.asarray(residuals * (share - (residuals < 0)))


@dataclass(frozen=True, eq=False)
class QuantileLoss(ResidualLoss):
    """`sparsity` is one over the density of the residuals at the quantile, and follows them."""

    quantile: float = field(kw_only=True)
    sparsity: float = 1.0
    bandwidth: float = np.inf
    mean_closeness: float = 1.0
    name, title = "quantile", "Pinball loss"
    score_metric, predicts_totals = "pinball_skill", False

    def __post_init__(self) -> None:
        check_between("quantile", self.quantile, 0, 1)
        vars(self).update(quantile=float(self.quantile))

    def scaling_of(self, residuals: Floats, weights: Floats) -> Scaling:
        return robust_scaling(residuals, weighted_quantile(residuals, self.quantile, weights))

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out, self.quantile, self.sparsity)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        return pinball_losses(target.astype(np.float64) - scores[:, 0], self.quantile)

    def adapted(self, mean_deviance: float, held_out: ScoredRows) -> tuple[Self, float]:
        residuals, share = held_out.target - held_out.scores, self.quantile
        reach = min(share, 1 - share) / 2
        low, high = np.quantile(residuals, [share - reach, share + reach])
        # Where most targets are equal the density has no bound, and steps would have no length.
        farthest = np.quantile(np.abs(residuals), 0.99)
        errors = residuals.clip(-farthest, farthest)
        least = max(float(np.abs(errors).mean()) / 2, 1e-3)
        # Each coefficient draws a residual to 0, and the density that they feign would let in more.
        # No log-concave density with this loss is higher than the asymmetric Laplace one.
        laplace = float(np.mean(pinball_losses(errors, share))) / (share * (1 - share))
        sparsity = max(float(high - low) / (2 * reach), least, laplace)
        width = BANDWIDTH * least
        closeness = float(_closeness(residuals, width).mean())
        adapted = replace(self, sparsity=sparsity, bandwidth=width, mean_closeness=closeness)
        return adapted, share * (1 - share) * sparsity**2

    def local_hessians(self, scores: Floats, target: Floats) -> Floats:
        """Powell's kernel estimate. With one density for all rows, a group whose targets are all
        alike would make every other look precise, and noise there would pass for evidence."""
        relative = _closeness(target[:, None] - scores, self.bandwidth) / self.mean_closeness
        return relative.clip(0, 1)  # The fit draws residuals to 0, so a higher one is not trusted.

    def _sparsity_of(self, dispersion: float) -> float:
        return float(np.sqrt(dispersion / (self.quantile * (1 - self.quantile))))

    def log_likelihood(self, deviance: float, dispersion: float) -> float:
        return deviance * self._sparsity_of(dispersion) / dispersion

    def last_shift(self, held_out: HeldOutScores, training: TrainingRows) -> float:
        """If many training rows share the residuals' quantile, as zeros do, new rows will too."""
        rows = training.scored()
        residuals = rows.target - rows.scores[:, 0]
        shift = weighted_quantile(residuals, self.quantile, rows.weights)
        if (residuals == shift).sum() >= USUAL_CELL_SIZE:
            return shift
        if len(held_out.target) == 0:
            return 0.0
        return weighted_quantile(
            held_out.target - held_out.scores[:, 0], self.quantile, held_out.weights
        )

    def log_shift(self, held_out: HeldOutScores, training: TrainingRows) -> float:
        if len(held_out.target) == 0:
            return 0.0
        predicted, weights = np.exp(held_out.scores[:, 0]), held_out.weights
        if not held_out.target.all():  # Zeros are below any prediction, so take the least loss.
            weights = weights * predicted
        ratios = held_out.target / predicted
        return float(np.log(weighted_quantile(ratios, self.quantile, weights) or 1))
