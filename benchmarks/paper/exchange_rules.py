"""Rules for exchanging rows between the default classifier's members, which did not pay.

A rule is called every ten rounds with a `View`, and changes who holds which row, or its weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from collaboost._boosting.peer_review import swap


@dataclass
class View:
    """Arrays over the training rows. Those of rows × members are marked."""

    labels: np.ndarray
    scores: np.ndarray  # × members
    held: np.ndarray  # × members, and may be changed
    ever_held: np.ndarray  # × members
    weights: np.ndarray  # may be changed
    rng: np.random.Generator

    @property
    def signs(self):
        return 2 * self.labels[:, None] - 1

    def peers_chance(self):
        """The chance of the positive class, by the members that never held the row."""
        outside = ~self.ever_held
        return expit((self.scores * outside).sum(axis=1) / np.maximum(outside.sum(axis=1), 1))

    def chance(self):
        return self.rng.random(self.held.shape)


def ensemble_margin(view):
    """Give up the rows that the ensemble finds easiest, for those nearest its boundary."""
    margins = np.broadcast_to(view.signs * view.scores.mean(axis=1)[:, None], view.held.shape)
    jitter = 0.3 * view.chance()
    swap(view.held, wanted=jitter - np.abs(margins), unwanted=jitter + margins)


def pass_on_mistakes(view):
    """Take the peers' rows that the member gets most wrong, for random ones of its own."""
    swap(view.held, wanted=-view.signs * view.scores, unwanted=view.chance())


def discount_suspects(view):
    """Lower the weight of a row whose label its out-of-bag votes find unlikely."""
    positive, base = view.peers_chance(), view.labels.mean()
    odds = np.where(view.labels == 1, positive / base, (1 - positive) / (1 - base))
    view.weights[:] = np.clip(odds / 0.5, 0.2, 1)


def swap_at_random(view):
    """The plainest exchange, against which the others' choices can be judged."""
    swap(view.held, wanted=view.chance(), unwanted=view.chance())


LOSERS = ensemble_margin, pass_on_mistakes, discount_suspects, swap_at_random
RULES = {rule.__name__: rule for rule in LOSERS}
