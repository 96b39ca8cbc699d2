"""`Quality`: how good some predictions are, in aggregates small enough for the model file."""

from typing import NotRequired, TypedDict

import numpy as np

from collaboost._arrays import Booleans, Floats, Target

CALIBRATION_BINS = 10
METRIC_NAMES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "r2": "R²",
    "actual_over_expected": "actual over expected",
    "poisson_deviance": "Poisson deviance",
    "gamma_deviance": "gamma deviance",
    "tweedie_deviance": "Tweedie deviance",
    "pinball_loss": "pinball loss",
    "pinball_skill": "its fall from a constant's",
    "concordance": "concordance",
    "gini": "Gini",
    "ks": "KS",
    "brier": "Brier score",
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
    "observed_risk": "observed risk",
    "expected_risk": "expected risk",
    "observed_over_expected": "observed over expected",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "share_below": "share at or below",
}


def metric_name(name: str) -> str:
    return METRIC_NAMES.get(name, name.replace("share_below_", "share at or below quantile "))


class RocCurve(TypedDict):
    auc: float
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class CalibrationCurve(TypedDict):
    predicted: list[float]
    observed: list[float]
    weight: list[float]


class SurvivalCurve(TypedDict):
    times: list[float]
    predicted: list[float]
    observed: list[float]  # Kaplan and Meier's estimate


class DecisionCurve(TypedDict):
    thresholds: list[float]
    net_benefit: list[float]
    net_benefit_of_all: list[float]  # of acting on every row
    flagged: NotRequired[list[float]]  # the share of rows above each. Version 2 files lack it.


class Decile(TypedDict):
    share: float  # of the rows' weight
    predicted: float
    observed: float
    cumulative_share: float | None  # of all events or of the target's total, down to here


class Quality(TypedDict):
    rows: int
    metrics: dict[str, float]
    calibration: list[CalibrationCurve]
    confusion: NotRequired[list[list[float]]]
    survival: NotRequired[list[SurvivalCurve]]  # by risk group, the lowest first
    lift: NotRequired[CalibrationCurve]
    roc: NotRequired[list[RocCurve | None]]
    decision: NotRequired[DecisionCurve]
    deciles: NotRequired[list[Decile]]
    positive: NotRequired[str]  # the class that is an event
    threshold: NotRequired[float]
    horizon: NotRequired[float]  # the time by which a survival model's events are counted
    intervals: NotRequired[dict[str, list[float]]]  # by metric, the ends of its 95% interval
    subgroups: NotRequired[dict[str, "Quality"]]


def calibration_curve(
    predicted: Floats, observed: Target | Booleans, weights: Floats, by_weight: bool = False
) -> CalibrationCurve:
    """In groups of about equal rows, or of equal weight."""
    shares = np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS
    edges = (
        np.quantile(predicted, shares, weights=weights, method="inverted_cdf")
        if by_weight
        else np.quantile(np.sort(predicted), shares)  # Sorting is quicker than its selection.
    )
    group = np.searchsorted(edges, predicted)
    sizes = np.bincount(group, weights)
    used = sizes > 0
    return {
        "predicted": (np.bincount(group, weights * predicted)[used] / sizes[used]).tolist(),
        "observed": (np.bincount(group, weights * observed)[used] / sizes[used]).tolist(),
        "weight": sizes[used].tolist(),
    }


def deciles_of(quality: Quality) -> list[Decile]:
    """The highest predictions first. Ties stay together, so there may be fewer than ten."""
    curve = quality.get("lift", quality["calibration"][0])
    predicted, observed, weights = (
        np.array(each[::-1]) for each in (curve["predicted"], curve["observed"], curve["weight"])
    )
    totals = np.cumsum(observed * weights)
    reached = (totals / totals[-1]).tolist() if totals[-1] and observed.min() >= 0 else None
    return [
        {
            "share": float(weights[k] / weights.sum()),
            "predicted": float(predicted[k]),
            "observed": float(observed[k]),
            "cumulative_share": reached[k] if reached else None,
        }
        for k in range(len(weights))
    ]
