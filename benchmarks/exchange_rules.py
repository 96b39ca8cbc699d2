"""Rules for exchanging rows between the default classifier's members. None is in the package.

A rule is called every ten rounds with a `View`, and changes who holds which row, or its weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

SHARE_PER_EXCHANGE = 0.02


@dataclass
class View:
    """Arrays over the training rows. Those of rows × members are marked."""

    codes: np.ndarray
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

    def swap(self, wanted, unwanted):
        """Each member gives up its most unwanted rows for the most wanted ones that a peer holds."""
        on_offer = self.held.any(axis=1)
        for member, own in enumerate(self.held.T):
            inside, outside = np.flatnonzero(own), np.flatnonzero(on_offer & ~own)
            count = min(max(1, int(SHARE_PER_EXCHANGE * len(inside))), len(outside) - 1)
            if count > 0:
                own[inside[np.argpartition(-unwanted[inside, member], count - 1)[:count]]] = False
                own[outside[np.argpartition(-wanted[outside, member], count - 1)[:count]]] = True

    def chance(self):
        return self.rng.random(self.held.shape)


def ensemble_margin(view):
    """Give up the rows that the ensemble finds easiest, for those nearest its boundary."""
    margins = np.broadcast_to(view.signs * view.scores.mean(axis=1)[:, None], view.held.shape)
    jitter = 0.3 * view.chance()
    view.swap(wanted=jitter - np.abs(margins), unwanted=jitter + margins)


def pass_on_mistakes(view):
    """Take the peers' rows that the member gets most wrong, for random ones of its own."""
    view.swap(wanted=-view.signs * view.scores, unwanted=view.chance())


def judged_by_others(view):
    """Swap by a row's first-order effect on the rows that the member does not hold."""
    residuals = view.labels[:, None] - expit(view.scores)
    effect = np.zeros_like(residuals)
    outside = residuals * ~view.held
    for column in view.rng.permutation(len(view.codes))[:8]:
        cells = view.codes[column] // (1 + view.codes[column].max() // 8)
        member_of = np.eye(cells.max() + 1)[cells]
        others = member_of @ (member_of.T @ outside) - outside
        effect += residuals * others / member_of.sum(axis=0)[cells, None]
    view.swap(wanted=effect, unwanted=-effect)


def discount_suspects(view):
    """Lower the weight of a row whose label its out-of-bag votes find unlikely."""
    positive, base = view.peers_chance(), view.labels.mean()
    odds = np.where(view.labels == 1, positive / base, (1 - positive) / (1 - base))
    view.weights[:] = np.clip(odds / 0.5, 0.2, 1)


def swap_at_random(view):
    """The plainest exchange, against which the others' choices can be judged."""
    view.swap(wanted=view.chance(), unwanted=view.chance())


RULES = {
    rule.__name__: rule
    for rule in (
        ensemble_margin,
        pass_on_mistakes,
        judged_by_others,
        discount_suspects,
        swap_at_random,
    )
}
