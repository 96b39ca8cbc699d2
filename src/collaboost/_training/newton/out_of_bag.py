"""Out-of-bag votes: they calibrate a classifier, and measure any default model."""

from typing import Any, NamedTuple

import numpy as np

from collaboost._compute.jit import Array
from collaboost._losses.links import Link, probabilities
from collaboost._losses.metrics import measure

MOST_ROWS = 100_000
# The slope has a normal prior about 1 with this precision, so few rows leave it alone.
SLOPE_PRECISION, SLOPES = 50.0, (0.5, 2.0)


class Votes(NamedTuple):
    """Rows × outputs, on the model's scale. A row's score is `start + learnt`."""

    start: Array
    learnt: Array
    target: Array
    weights: Array

    def sample(self, most: int = MOST_ROWS) -> "Votes":
        """Some of the rows that have a vote."""
        rows = np.flatnonzero(~np.isnan(self.learnt[:, 0]))
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        return Votes(*(array[rows] for array in self))


class Calibration(NamedTuple):
    slope: float
    shift: Array

    def scores(self, votes: Votes) -> Array:
        return np.asarray(votes.start + self.slope * votes.learnt + self.shift)


def calibrate(votes: Votes, link: Link, class_weights: Array | None) -> Calibration:
    """Stopping early leaves scores too timid. Newton's method finds the slope that mends that."""
    n_outputs, z = votes.learnt.shape[1], votes.learnt
    found = Calibration(1.0, np.zeros(n_outputs))
    if link == "log" and votes.target.any():  # Only the total is matched.
        means = np.exp(found.scores(votes)[:, 0])
        return Calibration(
            1.0, np.log([(votes.weights * votes.target).sum() / (votes.weights * means).sum()])
        )
    # A class with no votes would be calibrated out of existence.
    if link in ("identity", "log") or len(np.unique(votes.target)) < max(2, n_outputs):
        return found
    weights = votes.weights * (1 if class_weights is None else class_weights[votes.target])
    weights = (weights / weights.mean())[:, None]
    truth = votes.target[:, None] == np.arange(n_outputs) + (link == "logit")
    prior = np.append(SLOPE_PRECISION, np.ones(n_outputs))
    for _ in range(5):
        chances = probabilities(found.scores(votes))[:, -n_outputs:]
        errors, weighted = weights * (truth - chances), weights * chances
        by_slope = weighted * (z - (chances * z).sum(axis=1, keepdims=True))
        curvature = np.diag(prior + np.append((by_slope * z).sum(), weighted.sum(axis=0)))
        curvature[0, 1:] = curvature[1:, 0] = by_slope.sum(axis=0)
        curvature[1:, 1:] -= np.einsum("ij,ik->jk", weighted, chances)
        pull = np.append((errors * z).sum(), errors.sum(axis=0))
        step = np.linalg.solve(curvature, pull - prior * np.append(found.slope - 1, found.shift))
        step /= max(1.0, np.abs(step).max())
        found = Calibration(float(np.clip(found.slope + step[0], *SLOPES)), found.shift + step[1:])
    return found


def measure_votes(votes: Votes, calibration: Calibration, link: Link) -> dict[str, Any] | None:
    if len(votes.target) == 0:
        return None
    return measure(calibration.scores(votes), votes.target, votes.weights, link)
