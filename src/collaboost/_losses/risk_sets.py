"""Estimates from right-censored times. A target is a time, with a minus sign if it is censored."""

import numpy as np

from collaboost._arrays import Floats, Integers, Target
from collaboost._compute.jit import kernel

LARGEST_SCORE = 40.0


class RiskSets:
    """A row is at risk up to and at its time. Tied events share one risk set, as in Breslow's."""

    def __init__(self, target: Target, weights: Floats) -> None:
        self.is_event, self.weights = ~np.signbit(target), weights.astype(np.float64)
        self.times, self.ranks = np.unique(np.abs(target), return_inverse=True)
        self.events = np.bincount(self.ranks, self.weights * self.is_event, len(self.times))

    def _at_risk(self, scores: Floats) -> Floats:
        risks = np.exp(np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE), dtype=np.float64)
        leaving = np.bincount(self.ranks, self.weights * risks, len(self.times))
        return np.maximum(np.cumsum(leaving[::-1])[::-1], 1e-300)

    def cumulative_hazard(self, scores: Floats) -> Floats:
        """At each of `times`, for a score of 0."""
        return np.cumsum(self.events / self._at_risk(scores))

    def signed_hazards(self, scores: Floats) -> Floats:
        """Each row's cumulative hazard at its time, with the sign of its target."""
        return np.where(self.is_event, 1, -1) * self.cumulative_hazard(scores)[self.ranks]

    def log_likelihood(self, scores: Floats) -> float:
        """Cox's partial one."""
        own = (self.weights * self.is_event) @ scores
        return float(own - self.events @ np.log(self._at_risk(scores)))

    def kaplan_meier(self) -> Floats:
        return np.cumprod(1 - self.events / self._at_risk(np.zeros(len(self.ranks)))).clip(0, 1)

    def concordance(self, scores: Floats) -> float | None:
        """Harrell's: of the pairs in which one row is known to fail first, those that the scores
        put in that order. A row that is censored at an event's time outlasts it."""
        stages = 2 * self.ranks + ~self.is_event
        order, places = np.argsort(-stages), np.unique(scores, return_inverse=True)[1]
        agreeing, total = _count_pairs(stages[order], places[order], self.weights[order])
        return agreeing / total if total else None


@kernel
def _count_pairs(stages: Integers, places: Integers, weights: Floats) -> tuple[float, float]:
    """From the last stage back, with the weight of later rows by place in a Fenwick tree."""
    tree, tied = np.zeros(len(places) + 1), np.zeros(len(places))
    agreeing = total = later = 0.0
    n_added = 0
    for row in range(len(stages)):
        while stages[n_added] > stages[row]:
            node = places[n_added] + 1
            while node < len(tree):
                tree[node] += weights[n_added]
                node += node & -node
            tied[places[n_added]] += weights[n_added]
            later += weights[n_added]
            n_added += 1
        if stages[row] % 2 == 0:
            lower, node = tied[places[row]] / 2, places[row]
            while node > 0:
                lower += tree[node]
                node -= node & -node
            agreeing += weights[row] * lower
            total += weights[row] * later
    return agreeing, total
