"""Out-of-bag votes: they calibrate a classifier, and measure any default model."""

from typing import Any, NamedTuple

import numpy as np

from collaboost._compute.jit import Array
from collaboost._losses.links import Link, probabilities
from collaboost._losses.metrics import measure

MOST_ROWS = 100_000
# The slope has a normal prior about 1 with this precision, so few rows leave it alone.
SLOPE_PRECISION, SLOPES = 50.0, (0.5, 2.0)


class OutOfBagScores(NamedTuple):
    """Rows × outputs, on the model's scale. A row's score is `start + learnt`."""

    start: Array
    learnt: Array
    target: Array
    weights: Array

    def sample(self, most: int = MOST_ROWS) -> "OutOfBagScores":
        """Some of the rows that have a vote."""
        rows = np.flatnonzero(~np.isnan(self.learnt[:, 0]))
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        return OutOfBagScores(*(array[rows] for array in self))


class Calibration(NamedTuple):
    slope: float
    shift: Array

    def scores(self, out_of_bag: OutOfBagScores) -> Array:
        return np.asarray(out_of_bag.start + self.slope * out_of_bag.learnt + self.shift)


def calibrate(out_of_bag: OutOfBagScores, link: Link, class_weights: Array | None) -> Calibration:
    """Stopping early leaves scores too timid. Newton's method finds the slope that mends that."""
    n_outputs, z = out_of_bag.learnt.shape[1], out_of_bag.learnt
    found = Calibration(1.0, np.zeros(n_outputs))
    if link == "log" and out_of_bag.target.any():  # Only the total is matched.
        means = np.exp(found.scores(out_of_bag)[:, 0])
        return Calibration(
            1.0,
            np.log(
                [
                    (out_of_bag.weights * out_of_bag.target).sum()
                    / (out_of_bag.weights * means).sum()
                ]
            ),
        )
    # A class with no votes would be calibrated out of existence.
    if link in ("identity", "log") or len(np.unique(out_of_bag.target)) < max(2, n_outputs):
        return found
    weights = out_of_bag.weights * (
        1 if class_weights is None else class_weights[out_of_bag.target]
    )
    weights = (weights / weights.mean())[:, None]
    truth = out_of_bag.target[:, None] == np.arange(n_outputs) + (link == "logit")
    prior = np.append(SLOPE_PRECISION, np.ones(n_outputs))
    for _ in range(5):
        chances = probabilities(found.scores(out_of_bag))[:, -n_outputs:]
        errors, weighted = weights * (truth - chances), weights * chances
        by_slope = weighted * (z - (chances * z).sum(axis=1, keepdims=True))
        hessian = np.diag(prior + np.append((by_slope * z).sum(), weighted.sum(axis=0)))
        hessian[0, 1:] = hessian[1:, 0] = by_slope.sum(axis=0)
        hessian[1:, 1:] -= np.einsum("ij,ik->jk", weighted, chances)
        negative_gradient = np.append((errors * z).sum(), errors.sum(axis=0))
        step = np.linalg.solve(
            hessian, negative_gradient - prior * np.append(found.slope - 1, found.shift)
        )
        step /= max(1.0, np.abs(step).max())
        found = Calibration(float(np.clip(found.slope + step[0], *SLOPES)), found.shift + step[1:])
    return found


def out_of_bag_quality(
    out_of_bag: OutOfBagScores, calibration: Calibration, link: Link
) -> dict[str, Any] | None:
    if len(out_of_bag.target) == 0:
        return None
    return measure(calibration.scores(out_of_bag), out_of_bag.target, out_of_bag.weights, link)
