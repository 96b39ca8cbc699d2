"""A quadratic model of the sites' losses, which each round trip corrects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.base import Loss
from collaboost._solver.inverses import times
from collaboost._solver.sums import Noise
from collaboost._training.sites.expansion import Expansion

# The loss is taken to be quadratic up to a move of this mean square in the scores.
QUADRATIC = 0.15
MOST_SECANTS, LEAST_CURVATURE = 10, 0.3  # the second as a share of the Gram matrix's
# A move is undone if it loses this share of the loss, and this log-likelihood, unexpectedly.
SLACK_SHARE, SLACK = 0.03, 3.0
DAMPING_STEP, MOST_DAMPING = 4.0, 100.0


class Secant(NamedTuple):
    move: Floats
    fall: Floats  # of the gradient


def _corrected(matrices: Floats, secants: Sequence[Secant]) -> Floats:
    """By BFGS's update, for one output. Exact gradients show what rounding did to the matrix."""
    for move, fall in secants:
        expected = times(matrices, move)
        due, seen = np.vdot(expected, move), np.vdot(fall, move)
        if due > 1e-12 and seen > LEAST_CURVATURE * due:
            matrices = matrices + np.outer(fall, fall) / seen - np.outer(expected, expected) / due
    return matrices


class Quadratic:
    """Points and gradients are all sites' functions × outputs, end to end."""

    def __init__(
        self, loss: Loss, slices: Sequence[slice], found: list[Expansion], origin: Floats
    ) -> None:
        self.loss, self.slices, self._secants = loss, slices, list[Secant]()
        self.damping = 0.0
        self._distrusted = np.zeros_like(origin)  # a part of the gradient
        self._adopt(found, origin)

    def _adopt(self, expansions: list[Expansion], origin: Floats) -> None:
        self.expansions, self.origin = expansions, origin
        self.gradient = np.vstack([each.gradient for each in expansions])
        self.noise = Noise(*np.sum([each.noise for each in expansions], axis=0).tolist())
        self.matrices = [
            _corrected(self._curvature(each), [Secant(m[at], f[at]) for m, f in self._secants])
            for each, at in zip(expansions, self.slices)
        ]

    def _curvature(self, found: Expansion) -> Floats:
        """Rounding can leave a negative curvature. None is believed that is smaller than that."""
        matrices = found.matrices
        if not self.loss.has_intercept:  # The site's own baseline takes up any constant.
            first = matrices[:, :1] / np.sqrt(matrices[:, :1, :1].clip(1e-300))
            matrices = matrices - first * first.swapaxes(1, 2)
        values, vectors = np.linalg.eigh(matrices)
        values = np.maximum(values, -values[:, :1])
        return np.asarray(vectors * values[:, None] @ vectors.swapaxes(1, 2))

    @property
    def hessians(self) -> Floats:
        """By output, over all rows."""
        return np.asarray(np.sum([each.matrices[:, 0, 0] for each in self.expansions], axis=0))

    @property
    def _dispersion(self) -> float:
        noise = self.noise
        squares = noise.expected_squares if self.loss.has_known_dispersion else noise.squares
        return max(squares / max(noise.hessian, 1e-300), 1e-12)

    def _fall(self, move: Floats) -> Floats:
        return np.vstack([times(own, move[at]) for own, at in zip(self.matrices, self.slices)])

    def _square(self, move: Floats) -> float:
        return float(np.vdot(move, self._fall(move)))

    def distance(self, point: Floats) -> float:
        """From the origin, as a log-likelihood."""
        return self._square(point - self.origin) / 2 / self._dispersion

    def holds_over(self, move: Floats, mean_square: float = QUADRATIC) -> bool:
        is_quadratic = self.loss.link_name == "identity"
        return is_quadratic or self._square(move) <= mean_square * self.noise.hessian

    def gradient_at(self, point: Floats) -> Floats:
        fall = self._fall(point - self.origin)
        return np.asarray(self.gradient - self._distrusted - (1 + self.damping) * fall)

    def move_to(self, point: Floats, found: list[Expansion], allowance: float) -> bool:
        """It says whether it moved. If the sites' loss is much worse there than the model
        foresaw, the origin stays, and damping keeps the next point nearer to it.

        The `allowance` is a further share of the loss that this move may lose.
        """
        move, gradient = point - self.origin, np.vstack([each.gradient for each in found])
        is_near = self.holds_over(move)
        if is_near and self.loss.n_outputs == 1:
            self._secants = [*self._secants, Secant(move, self.gradient - gradient)][-MOST_SECANTS:]
        before, after = (
            self.loss.log_likelihood(sum(each.noise.deviance for each in own), 1.0)
            for own in (self.expansions, found)
        )
        foreseen = float(np.vdot(self.gradient, move)) - self._square(move) / 2
        slack = (SLACK_SHARE + allowance) * before + SLACK * self._dispersion
        if before - after < max(min(foreseen, 0), -before) - slack:
            self.damping = min(DAMPING_STEP * self.damping + 1, MOST_DAMPING)
            self._adopt(self.expansions, self.origin)
            return False
        if is_near and not allowance:
            self._distrust(move, np.vdot(self.gradient + gradient, move) / 2 - (before - after))
        self.damping *= (self.damping > 1) / DAMPING_STEP
        self._adopt(found, point)
        return True

    def _distrust(self, move: Floats, shortfall: float) -> None:
        """The gradients can lead on for ever along a move whose loss is in what the sites'
        functions do not follow. So where the exact loss fell by less than they say, the model's
        lowest point is drawn back along the move."""
        share = (shortfall - self._dispersion) / max(self._square(move), 1e-300)
        self._distrusted += np.clip(share, 0, 1) * self._fall(move)
