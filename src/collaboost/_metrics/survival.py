"""The quality of predicted hazards, over all times."""

import numpy as np

from collaboost._arrays import Floats, Integers, Target
from collaboost._compute.jit import kernel
from collaboost._losses.cox import CoxLoss
from collaboost._losses.risk_sets import RiskSets, hazard_ratios
from collaboost._losses.time_grid import grid_of, value_at
from collaboost._metrics.quality import SurvivalCurve

RISK_GROUPS = 4


def concordance(scores: Floats, target: Target, weights: Floats) -> float | None:
    """Harrell's: of the pairs in which one row is known to fail first, those that the scores
    put in that order. A row that is censored at an event's time outlasts it.

    Only rows that were at risk together are compared. So a late entry counts as a row of the
    opposite weight that is censored then.
    """
    sets = RiskSets(target, weights)
    stages = np.append(2 * sets.ranks + ~sets.is_event, 2 * sets.entry_ranks + 1)
    places = np.unique(np.append(scores, scores[sets.late]), return_inverse=True)[1]
    signed, order = np.append(sets.weights, -sets.weights[sets.late]), np.argsort(-stages)
    agreeing, total = _count_pairs(stages[order], places[order], signed[order])
    return agreeing / total if total > 1e-14 * sets.weights.sum() ** 2 else None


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


def survival_curves(
    loss: CoxLoss, scores: Floats, target: Target, weights: Floats
) -> list[SurvivalCurve]:
    """By risk group, from the loss's baselines, if it has any."""
    edges = np.quantile(scores[:, 0], np.arange(1, RISK_GROUPS) / RISK_GROUPS)
    group = np.where(weights > 0, np.searchsorted(edges, scores[:, 0]), -1)
    least = loss.least_events(target)
    groups = (group == each for each in np.unique(group[group >= 0]) if loss.baselines)
    return [
        _curve(loss, scores[own], target[own], weights[own], least)
        for own in groups
        if target[own, 2].sum() >= least
    ]


def _curve(
    loss: CoxLoss, scores: Floats, target: Target, weights: Floats, least: float
) -> SurvivalCurve:
    sets = RiskSets(target[:, :3], weights)
    observed = sets.kaplan_meier()
    steps, _ = grid_of(sets, sets.cumulative_hazard(np.zeros(len(target))), least)
    times = np.unique(steps)
    return {
        "times": times.tolist(),
        "predicted": _expected_survival(loss, times, scores, target, weights).round(4).tolist(),
        "observed": value_at(times, sets.times, observed, first=1.0).round(4).tolist(),
    }


def _expected_survival(
    loss: CoxLoss, times: Floats, scores: Floats, target: Target, weights: Floats
) -> Floats:
    """Like Kaplan and Meier's estimate, a product over short spans of the rows then at risk."""
    strata = loss.by_stratum(target[:, 3:])
    ends = np.union1d(times, max(strata, key=lambda each: len(each.rows)).baseline.times)
    rises = np.array([np.diff(each.baseline.hazard_at(ends), prepend=0) for each in strata])
    numbers = np.empty(len(target), np.intp)
    for number, stratum in enumerate(strata):
        numbers[stratum.rows] = number
    ratios, exits = hazard_ratios(scores[:, 0]), np.abs(target[:, 0])
    shares = np.ones(len(ends))
    for span, (start, end) in enumerate(zip([-1.0, *ends], ends)):
        if (own := (exits > start) & ((target[:, 1] < end) | (target[:, 1] == 0))).any():
            chances = np.exp(-rises[numbers[own], span] * ratios[own])
            shares[span] = np.average(chances, weights=weights[own])
    return np.cumprod(shares)[np.searchsorted(ends, times)]
