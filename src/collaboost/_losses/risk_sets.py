"""Estimates from right-censored times with late entry.

A target's columns are the time, with a minus sign if the row is censored, the entry, how many
observations the row stands for, and, if there are strata, a number for the row's.
"""

import numpy as np

from collaboost._arrays import Floats, Integers, Target

LARGEST_SCORE = 40.0


def with_sizes(target: Target, counts: Floats | None, groups: Integers | None) -> Target:
    """With its third column. A group's rows that end together are one observation."""
    sizes = np.ones(len(target)) if counts is None else counts
    if groups is not None:
        keys = np.column_stack([np.unique(groups, return_inverse=True)[1], target[:, 0]])
        _, kinds, n_alike = np.unique(keys, return_inverse=True, return_counts=True, axis=0)
        sizes = sizes / n_alike[kinds.ravel()]
    return np.column_stack([target[:, :2], sizes, target[:, 3:]])


class RiskSets:
    """A row is at risk after its entry, up to and at its time. An entry of 0 includes time 0.

    Ties follow Efron's method: the events at one time happen in turn, and before each, an equal
    share of all those rows has left. Breslow's method is far off where times are whole years.

    Strata follow each other in `times`, and a row enters when the stratum before its own ends. So
    the curves over `times` are only for rows without strata.
    """

    def __init__(self, target: Target, weights: Floats) -> None:
        self.weights = weights.astype(np.float64)
        self.is_event = ~np.signbit(target[:, 0])
        times, ranks = np.unique(np.abs(target[:, 0]), return_inverse=True)
        n_missed = np.searchsorted(times, target[:, 1], "right") * (target[:, 1] > 0)
        if target.shape[1] > 3:
            firsts = np.unique(target[:, 3], return_inverse=True)[1] * len(times)
            places, ranks = np.unique(firsts + ranks, return_inverse=True)
            times, n_missed = times[places % len(times)], np.searchsorted(places, firsts + n_missed)
        self.times, self.ranks = times, ranks
        self.observations = np.asarray(target[:, 2], np.float64)
        self.first_entry = float(target[:, 1].min(initial=np.inf))
        # The rows that missed some of `times`, and the last that each missed.
        self.late = np.flatnonzero(n_missed)
        self.entry_ranks = n_missed[self.late] - 1
        self.events = self._by_time(self.weights * self.is_event)
        # There is a turn for each event, at a time, with a weight and a share that has left.
        self.turns = np.sort(self.ranks[self.is_event & (self.weights > 0)])
        n_tied = np.bincount(self.turns)[self.turns]
        self.turn_weights = self.events[self.turns] / n_tied
        self.gone = (np.arange(len(n_tied)) - np.searchsorted(self.turns, self.turns)) / n_tied

    def _by_time(self, values: Floats) -> Floats:
        return np.bincount(self.ranks, values, len(self.times)).astype(float)

    def observations_by_time(self) -> tuple[Floats, Floats]:
        """Those that have the event, and all that leave."""
        own = self.observations * (self.weights > 0)
        return self._by_time(own * self.is_event).round(6), self._by_time(own).round(6)

    def _over_risk_sets(self, values: Floats) -> Floats:
        """By time. Rounding in the subtraction must not empty a risk set."""
        leaving = self._by_time(values)
        entering = np.bincount(self.entry_ranks, values[self.late], len(self.times))
        return np.cumsum((leaving - entering)[::-1])[::-1].clip(leaving)

    def at_risk(self, scores: Floats, values: Floats | float = 1.0) -> Floats:
        """By turn, the rows' weighted hazard ratios, times any `values` of 0 or more, summed."""
        risks = self.weights * hazard_ratios(scores) * values
        tied = self._by_time(risks * self.is_event)[self.turns]
        return self._over_risk_sets(risks)[self.turns] - self.gone * tied

    def _summed(self, by_turn: Floats) -> Floats:
        return np.bincount(self.turns, by_turn, len(self.times)).astype(float)

    def cumulative_hazard(self, scores: Floats) -> Floats:
        """At each of `times`, for a score of 0."""
        return np.cumsum(self._summed(self.turn_weights / self.at_risk(scores)))

    def over_turns(self, steps: Floats) -> Floats:
        """By row, the sum of `steps` over the turns at which it was at risk."""
        rises, missed = self._summed(steps), self._summed(self.gone * steps)
        before = np.append(0, np.cumsum(rises))
        earlier = before[self.ranks]
        earlier[self.late] -= before[self.entry_ranks + 1]
        whole: Floats = earlier + rises[self.ranks]
        return np.where(self.is_event, whole - missed[self.ranks], whole)

    def signed_hazards(self, scores: Floats) -> Floats:
        """The cumulative hazard that each row was exposed to, with the sign of its target."""
        hazards = self.over_turns(self.turn_weights / self.at_risk(scores))
        return np.where(self.is_event, hazards, -hazards)

    def log_likelihood(self, scores: Floats) -> float:
        """Cox's partial one."""
        own = (self.weights * self.is_event) @ _bounded(scores)
        return float(own - self.turn_weights @ np.log(self.at_risk(scores)))

    def rescaled_deviance(self, scores: Floats, null_likelihood: float) -> float:
        """It is 2 an event for a constant, or the size of the risk sets would decide how much a
        gain counts. It falls as the deviance does at first, but has a floor, so training ends
        where a column gives the order of events away."""
        n_events, gain = float(self.events.sum()), self.log_likelihood(scores) - null_likelihood
        return 2 * n_events * float(np.exp(-gain / (n_events or 1)))

    def kaplan_meier(self) -> Floats:
        at_risk = np.maximum(self._over_risk_sets(self.weights), 1e-300)
        return np.cumprod(1 - self.events / at_risk).clip(0, 1)

    def uncensored_shares(self) -> Floats:
        """The same estimate for censoring, just before each time. At a tie, events come first."""
        at_risk = np.maximum(self._over_risk_sets(self.weights) - self.events, 1e-300)
        rates = self._by_time(self.weights * ~self.is_event) / at_risk
        return np.append(1, np.cumprod(1 - rates)[:-1])


def hazard_ratios(scores: Floats) -> Floats:
    return np.exp(_bounded(scores))


def _bounded(scores: Floats) -> Floats:
    return np.clip(scores.astype(np.float64), -LARGEST_SCORE, LARGEST_SCORE)
