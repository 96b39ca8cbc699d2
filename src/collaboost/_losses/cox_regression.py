"""A plain Cox regression on a few columns, by which a finished model is checked."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.risk_sets import RiskSets, hazard_ratios

MOST_STEPS, SETTLED = 30, 1e-12
# A coefficient that moves a row's log hazard by more than this is on its way to infinity.
LARGEST_EFFECT = 30.0


class CoxDerivatives:
    """Of the partial log-likelihood, by the coefficients of rows × columns, at some scores.

    A `factor` has a value for each of `sets.times`. It multiplies the columns at that time.
    """

    def __init__(self, sets: RiskSets, columns: Floats, scores: Floats) -> None:
        self.sets, self.columns = sets, columns - columns.min(axis=0)
        totals = sets.at_risk(scores)
        self._risks, self._steps = sets.weights * hazard_ratios(scores), sets.turn_weights / totals
        self._means = np.transpose([sets.at_risk(scores, own) / totals for own in self.columns.T])

    def _expected(self, by_turn: Floats) -> Floats:
        return self._risks * self.sets.over_turns(self._steps * by_turn)

    def gradient(self, factor: Floats) -> Floats:
        """The sum of Schoenfeld's residuals, each times the factor."""
        sets = self.sets
        seen = (sets.weights * sets.is_event * factor[sets.ranks]) @ self.columns
        return np.asarray(seen - (sets.turn_weights * factor[sets.turns]) @ self._means)

    def information(self, factor: Floats) -> Floats:
        by_turn = factor[self.sets.turns]
        squares = (self.columns.T * self._expected(by_turn)) @ self.columns
        of_means = (self._means.T * (self.sets.turn_weights * by_turn)) @ self._means
        return np.asarray(squares - of_means)

    def score_residuals(self, factor: Floats) -> Floats:
        """Each row's part in `gradient`."""
        sets, by_turn = self.sets, factor[self.sets.turns]
        n_turns = np.bincount(sets.turns, None, len(factor)).clip(1)
        by_time = [np.bincount(sets.turns, own, len(factor)) / n_turns for own in self._means.T]
        at_events = self.columns - np.transpose(by_time)[sets.ranks]
        seen = (sets.weights * sets.is_event * factor[sets.ranks])[:, None] * at_events
        centres = np.transpose([self._expected(by_turn * own) for own in self._means.T])
        return np.asarray(seen - self.columns * self._expected(by_turn)[:, None] + centres)


def cox_coefficients(sets: RiskSets, columns: Floats, scores: Floats) -> Floats | None:
    """How much of each column must be added to the scores, or None if no amount is enough.

    It is Newton's method, with each step halved until it raises the likelihood.
    """
    found, ones = np.zeros(columns.shape[1]), np.ones(len(sets.times))
    best = sets.log_likelihood(scores)
    for _ in range(MOST_STEPS):
        derivatives = CoxDerivatives(sets, columns, scores + columns @ found)
        gradient = derivatives.gradient(ones)
        step = np.linalg.lstsq(derivatives.information(ones), gradient, rcond=1e-10)[0]
        if step @ gradient < SETTLED * sets.events.sum():
            return np.asarray(found + step)
        while (reached := sets.log_likelihood(scores + columns @ (found + step))) < best:
            step /= 2
        found, best = found + step, reached
        if (np.abs(found) * columns.std(axis=0)).max() > LARGEST_EFFECT:
            break
    return None
