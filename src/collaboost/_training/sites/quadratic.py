"""A quadratic model of the sites' losses, which each round trip corrects."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.base import Loss
from collaboost._solver.newton import times
from collaboost._solver.sums import Noise, Scores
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

    origin: Floats
    gradient: Floats
    matrices: list[Floats]
    noise: Noise

    def __init__(
        self, loss: Loss, slices: Sequence[slice], fetch: Callable[[Scores], list[Expansion]]
    ) -> None:
        self.loss, self.slices, self._fetch = loss, slices, fetch
        self.n_fetches, self.damping = 0, 0.0
        self.expansions, self._secants = list[Expansion](), list[Secant]()
        self.accepts_any = False  # for the next move, which may have to lose

    def start(self, constant: Scores) -> None:
        self._adopt(self._fetched(constant), None)
        self.first, self._asked = self.expansions, self.origin

    def _fetched(self, scores: Scores) -> list[Expansion]:
        found = self._fetch(scores)
        for each in () if self.loss.has_intercept else found:
            each.gradient[0] = 0  # It is only rounding, which no curvature would hold in check.
        return found

    def _adopt(self, expansions: list[Expansion], origin: Floats | None) -> None:
        self.expansions, self.gradient = expansions, np.vstack([e.gradient for e in expansions])
        self.origin = np.zeros_like(self.gradient) if origin is None else origin
        self.noise = Noise(*np.sum([each.noise for each in expansions], axis=0).tolist())
        self.matrices = [
            _corrected(self._curvature(each), [Secant(m[at], f[at]) for m, f in self._secants])
            for each, at in zip(expansions, self.slices)
        ]

    def _curvature(self, found: Expansion) -> Floats:
        """Rounding can leave a direction with a negative curvature, which is turned round."""
        matrices = found.matrices
        if not self.loss.has_intercept:  # The site's own baseline takes up any constant.
            first = matrices[:, :1] / np.sqrt(matrices[:, :1, :1].clip(1e-300))
            matrices = matrices - first * first.swapaxes(1, 2)
        values, vectors = np.linalg.eigh(matrices)
        return np.asarray(vectors * np.abs(values)[:, None] @ vectors.swapaxes(1, 2))

    @property
    def hessians(self) -> Floats:
        """By output, over all rows."""
        return np.asarray(np.sum([each.matrices[:, 0, 0] for each in self.expansions], axis=0))

    @property
    def _dispersion(self) -> float:
        noise = self.noise
        squares = noise.expected_squares if self.loss.has_known_dispersion else noise.squares
        return max(squares / max(noise.hessian, 1e-300), 1e-12)

    def _fall(self, point: Floats) -> Floats:
        move = point - self.origin
        return np.vstack([times(own, move[at]) for own, at in zip(self.matrices, self.slices)])

    def _square(self, point: Floats) -> float:
        return float(np.vdot(point - self.origin, self._fall(point)))

    def distance(self, point: Floats) -> float:
        """From the origin, as a log-likelihood."""
        return self._square(point) / 2 / self._dispersion

    def holds_at(self, point: Floats) -> bool:
        is_quadratic = self.loss.link_name == "identity"
        return is_quadratic or self._square(point) <= QUADRATIC * self.noise.hessian

    def gradient_at(self, point: Floats) -> Floats:
        return np.asarray(self.gradient - (1 + self.damping) * self._fall(point))

    def move_to(self, scores: Scores, point: Floats) -> None:
        """By a round trip, if one is left. If the sites' loss is much worse there than the model
        foresaw, the origin stays, and damping keeps the next point nearer to it."""
        if self.n_fetches <= 0 or np.array_equal(point, self._asked):
            return
        self.n_fetches, self._asked = self.n_fetches - 1, point
        found, move = self._fetched(scores), point - self.origin
        if self.holds_at(point) and self.loss.n_outputs == 1:
            fall = self.gradient - np.vstack([each.gradient for each in found])
            self._secants = [*self._secants, Secant(move, fall)][-MOST_SECANTS:]
        foreseen = float(np.vdot(self.gradient, move)) - self._square(point) / 2
        before, after = (
            self.loss.log_likelihood(sum(each.noise.deviance for each in own), 1.0)
            for own in (self.expansions, found)
        )
        slack = SLACK_SHARE * before + SLACK * self._dispersion
        is_as_foreseen = before - after >= max(min(foreseen, 0), -before) - slack
        if is_as_foreseen or self.accepts_any:
            self.damping *= (self.damping > 1) / DAMPING_STEP
            self._adopt(found, point)
        else:
            self.damping = min(DAMPING_STEP * self.damping + 1, MOST_DAMPING)
            self._adopt(self.expansions, self.origin)
        self.accepts_any = False
