"""Squared error, whose best prediction is the mean."""

import numpy as np

from collaboost._arrays import Bitmasks, Floats
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import load, splat
from collaboost._losses.base import Scaling
from collaboost._losses.derivatives import MEMBERS, store_derivatives
from collaboost._losses.quantity import ResidualLoss


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    one = splat(np.float32(1), MEMBERS)
    for row in range(len(target)):
        residual = target[row] - load(scores, row, MEMBERS)
        store_derivatives(out, row, in_bag[row], weights[row], residual, one)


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

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        return (scores[:, 0] - target) ** 2
