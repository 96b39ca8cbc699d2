"""A survival model's quality at one time. `AdditiveModel.evaluate` defines the figures."""

import numpy as np

from collaboost._arrays import Booleans, Floats, Target
from collaboost._losses.base import Loss
from collaboost._losses.cox import cox_loss
from collaboost._losses.cox_regression import cox_coefficients
from collaboost._losses.risk_sets import RiskSets, hazard_ratios
from collaboost._metrics import two_classes as figures
from collaboost._metrics.classes import roc_curve
from collaboost._metrics.quality import CALIBRATION_BINS, CalibrationCurve, DecisionCurve, Quality
from collaboost._number_text import written
from collaboost._warnings import warn

# A group of the calibration table has about this many events, or its Kaplan–Meier risk is noise.
EVENTS_PER_GROUP, FEWEST_GROUPS = 10, 3


def _is_spared(target: Target, horizon: float) -> Booleans:
    """A row that was censored at the horizon was still without the event then."""
    return np.asarray((target[:, 0] > horizon) | (target[:, 0] <= -horizon))


def check_horizon(loss: Loss, target: Target, horizon: float) -> None:
    strata = cox_loss(loss, "A horizon").by_stratum(target[:, 3:])
    for name, baseline, _ in strata:
        baseline.check_horizon(horizon, name)
    if not any(each.baseline.hazard_at(np.array([horizon])).item() for each in strata):
        raise ValueError(f"Training had no events by {written(horizon)}. Choose a later horizon.")
    if target[:, 1].any():
        raise ValueError(
            "Figures at a horizon need rows that were followed from time 0, since those that "
            "entered late had already survived a while. Give only the rows whose entry is 0."
        )
    if not _is_spared(target, horizon).any():
        raise ValueError(
            f"The horizon {written(horizon)} is past the follow-up of these rows: none is known "
            "to be without the event then."
        )


class AtHorizon:
    """Rows whose follow-up is cut at the horizon, with their predicted risks by then."""

    def __init__(self, loss: Loss, scores: Floats, target: Target, horizon: float) -> None:
        hazards = np.empty(len(scores))
        for _, baseline, own in cox_loss(loss, "A horizon").by_stratum(target[:, 3:]):
            hazards[own] = hazard_ratios(scores[own, 0]) * baseline.hazard_at(np.array([horizon]))
        hazards = hazards.clip(1e-12, 30)  # so that logarithms and log-odds are finite
        self.horizon, self.risks, self.log_hazards = horizon, -np.expm1(-hazards), np.log(hazards)
        self.log_odds = np.log(self.risks) + hazards
        self.is_spared = _is_spared(target, horizon)
        self.is_event = ~self.is_spared & ~np.signbit(target[:, 0])
        self.target = target[:, :3].astype(float)
        self.target[self.is_spared, 0] = -horizon

    def _observed_risk(self, weights: Floats, rows: Booleans) -> float:
        """By Kaplan and Meier's estimate."""
        if not (rows & self.is_event).any():
            return 0.0
        return float(1 - RiskSets(self.target[rows], weights[rows]).kaplan_meier()[-1])

    def known_weights(self, sets: RiskSets) -> Floats:
        """A row whose outcome is known stands for those like it that were censored sooner."""
        known = sets.weights * (self.is_event | self.is_spared)
        return np.asarray(known / sets.uncensored_shares()[sets.ranks].clip(1e-300))

    def metrics(self, weights: Floats, threshold: float | None) -> dict[str, float]:
        if not weights[self.is_spared].any():
            return {}
        sets = RiskSets(self.target, weights)
        known = self.known_weights(sets)
        counts = figures.counts_by_score(self.log_odds, self.is_event.astype(float), known)
        separation = figures.separation(counts)
        found = {"auc": (1 + separation["gini"]) / 2} if "gini" in separation else {}
        found["brier"] = separation["brier"]
        if sets.events.any() and np.ptp(self.log_hazards[weights > 0]):
            centred = self.log_hazards - self.log_hazards.mean()
            if (more := cox_coefficients(sets, centred[:, None], centred)) is not None:
                found["calibration_slope"] = 1 + more.item()
        observed = float(1 - sets.kaplan_meier()[-1])
        expected = float(np.average(self.risks, weights=weights))
        found["observed_risk"], found["expected_risk"] = observed, expected
        found["observed_over_expected"] = observed / expected
        return found | ({} if threshold is None else figures.at_threshold(counts, threshold))

    def calibration(self, weights: Floats) -> CalibrationCurve:
        n_groups = int(self.target[self.is_event, 2].sum() / EVENTS_PER_GROUP)
        n_groups = min(max(n_groups, FEWEST_GROUPS), CALIBRATION_BINS)
        shares = np.arange(1, n_groups) / n_groups
        edges = np.quantile(self.risks, shares, weights=weights, method="inverted_cdf")
        numbers = np.searchsorted(edges, self.risks)
        groups = [numbers == number for number in np.unique(numbers)]
        return {
            "predicted": [float(np.average(self.risks[g], weights=weights[g])) for g in groups],
            "observed": [self._observed_risk(weights, group) for group in groups],
            "weight": [float(weights[group].sum()) for group in groups],
        }

    def decision(self, weights: Floats) -> DecisionCurve:
        """As Vickers defines it, from the observed risk of the rows above each threshold."""
        counts = figures.counts_by_score(self.log_odds, self.risks, weights)
        curve = figures.decision_curve(counts)
        thresholds, flagged = np.array([curve["thresholds"], curve["flagged"]])
        risks = np.array([self._observed_risk(weights, self.risks > t) for t in [-1, *thresholds]])
        benefits = flagged * (risks[1:] - thresholds) / (1 - thresholds)
        curve["net_benefit"] = benefits.round(8).tolist()
        curve["net_benefit_of_all"] = ((risks[0] - thresholds) / (1 - thresholds)).round(8).tolist()
        return curve


def with_horizon_figures(
    quality: Quality, rows: AtHorizon, weights: Floats, threshold: float | None
) -> Quality:
    if not rows.is_spared.any():
        warn("A subgroup was not followed up to the horizon, so it has no figures there.")
        return quality
    if threshold is not None:
        quality = quality | {"threshold": float(threshold)}
    known = rows.known_weights(RiskSets(rows.target, weights))
    return quality | {
        "horizon": float(rows.horizon),
        "metrics": quality["metrics"] | rows.metrics(weights, threshold),
        "calibration": [rows.calibration(weights)],
        "roc": [roc_curve(rows.log_odds, rows.is_event, known)],
        "decision": rows.decision(weights),
    }
