"""A plain Cox regression on a few columns, by which a finished model is checked."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.risk_sets import RiskSets, hazard_ratios
from collaboost._newton import LEAST_INFORMATION, Derivatives, maximise

# A coefficient that moves a row's log hazard by more than this is on its way to infinity.
LARGEST_EFFECT = 30.0


class CoxDerivatives:
    """Of the partial log-likelihood, by the coefficients of rows × columns, at some scores.

    The columns may be sparse, and are never negative. A `factor` has a value for each of
    `sets.times`. It multiplies the columns at that time.
    """

    def __init__(self, sets: RiskSets, columns: Floats, scores: Floats) -> None:
        self.sets, self.columns = sets, columns
        totals = sets.at_risk(scores)
        self._risks, self._steps = sets.weights * hazard_ratios(scores), sets.turn_weights / totals
        each_column = (columns @ unit for unit in np.eye(columns.shape[1]))
        self._means = np.transpose([sets.at_risk(scores, own) / totals for own in each_column])

    def of_coefficients(self) -> Derivatives:
        """With no factor of time."""
        ones = np.ones(len(self.sets.times))
        return Derivatives(self.gradient(ones), self.information(ones))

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
    """How much of each column must be added to the scores, or None if no amount is enough."""
    n_events, columns = float(sets.events.sum()), columns - columns.min(axis=0)

    def derivatives(coefficients: Floats) -> Derivatives:
        moved = scores + columns @ coefficients
        return CoxDerivatives(sets, columns, moved - moved.mean()).of_coefficients()

    found, is_settled = maximise(derivatives, columns.shape[1], n_events)
    is_finite = (np.abs(found) * columns.std(axis=0)).max() <= LARGEST_EFFECT
    # If the columns give the order of the events away, nothing is left to learn.
    is_informed = derivatives(found).information.trace() > LEAST_INFORMATION * n_events
    return found if is_settled and is_finite and is_informed else None
