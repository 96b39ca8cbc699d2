"""The figures by which a model of two classes is validated. `AdditiveModel.evaluate` has each."""

from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._metrics.quality import DecisionCurve
from collaboost._newton import Derivatives, maximise


class CountsByScore(NamedTuple):
    """The weight of events and of other rows at each distinct log-odds of an event, rising."""

    scores: Floats
    events: Floats
    others: Floats

    @property
    def totals(self) -> Floats:
        return self.events + self.others


def counts_by_score(scores: Floats, is_event: Floats, weights: Floats) -> CountsByScore:
    distinct, ranks = np.unique(scores, return_inverse=True)
    events, others = (np.bincount(ranks, weights * own) for own in (is_event, 1 - is_event))
    return CountsByScore(distinct, events.astype(float), others.astype(float))


def probability_of(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def separation(counts: CountsByScore) -> dict[str, float]:
    """Gini, the Kolmogorov–Smirnov statistic, and the Brier score."""
    scores, events, others = counts
    chances = probability_of(scores)
    brier = float((events @ (1 - chances) ** 2 + others @ chances**2) / counts.totals.sum())
    if not (events.any() and others.any()):
        return {"brier": brier}
    events, others = events / events.sum(), others / others.sum()
    below = np.cumsum(others)
    return {
        "gini": float(2 * events @ (below - others / 2) - 1),
        "ks": float(np.abs(below - np.cumsum(events)).max()),
        "brier": brier,
    }


def at_threshold(counts: CountsByScore, threshold: float) -> dict[str, float]:
    """A row is flagged if its probability is above the threshold."""
    is_flagged, events, others = probability_of(counts.scores) > threshold, *counts[1:]
    found = {"sensitivity": (events, is_flagged), "specificity": (others, ~is_flagged)}
    return {name: float(w[own].sum() / w.sum()) for name, (w, own) in found.items() if w.any()}


def calibration_intercept(counts: CountsByScore) -> float:
    """What must be added to the log-odds for them to expect as many events as there are."""
    return float(_logistic_fit(counts, np.ones((len(counts.scores), 1)), counts.scores)[0])


def calibration(counts: CountsByScore) -> dict[str, float]:
    """Where the scores part the classes without overlap, the slope has no finite value."""
    with_events, with_others = np.flatnonzero(counts.events), np.flatnonzero(counts.others)
    if not (len(with_events) and len(with_others)):
        return {}
    found = {"calibration_intercept": calibration_intercept(counts)}
    if with_events[0] < with_others[-1] and with_others[0] < with_events[-1]:
        # From a slope of 0, since scores that are far too sure leave no hessian to step by.
        spread, rate = counts.scores.std(), counts.events.sum() / counts.totals.sum()
        standard = (counts.scores - counts.scores.mean()) / spread
        columns = np.column_stack([standard, np.ones(len(standard))])
        slope = _logistic_fit(counts, columns, np.log(rate / (1 - rate)))[0] / spread
        found = {"calibration_slope": float(slope), **found}
    return found


def _logistic_fit(counts: CountsByScore, columns: Floats, offset: Floats | float) -> Floats:
    totals = counts.totals

    def derivatives(coefficients: Floats) -> Derivatives:
        chances = probability_of(offset + columns @ coefficients)
        return Derivatives(
            gradient=(counts.events - totals * chances) @ columns,
            information=(columns.T * (totals * chances * (1 - chances))) @ columns,
        )

    return maximise(derivatives, columns.shape[1], totals.sum()).coefficients


def decision_curve(counts: CountsByScore) -> DecisionCurve:
    """The net benefit of acting on the rows above each threshold."""
    thresholds, total = np.arange(1, 100) / 100, counts.totals.sum()
    if counts.events.sum() < 0.02 * total:  # Useful thresholds are near the rate of events.
        thresholds = np.append(np.arange(1, 10) / 1000, thresholds)
    firsts = np.searchsorted(probability_of(counts.scores), thresholds, side="right")
    events, others = (np.append(np.cumsum(w[::-1])[::-1], 0) / total for w in counts[1:])
    odds = thresholds / (1 - thresholds)
    return {
        "thresholds": thresholds.tolist(),
        "net_benefit": (events[firsts] - odds * others[firsts]).round(8).tolist(),
        "net_benefit_of_all": (events[0] - odds * others[0]).round(8).tolist(),
        "flagged": (events[firsts] + others[firsts]).round(8).tolist(),
    }
