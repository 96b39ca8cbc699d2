"""How good a set of scores is, in aggregates small enough for the model file."""

from typing import Any

import numpy as np

from collaboost._compute.jit import Array
from collaboost._losses.links import Link, expected_value, likeliest, probabilities

ROC_POINTS = 200
CALIBRATION_BINS = 10
METRIC_NAMES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "r2": "R²",
    "poisson_deviance": "Poisson deviance",
}


def measure(scores: Array, target: Array, weights: Array | None, link: Link) -> dict[str, Any]:
    """Quality of rows × outputs scores. A classifier's `target` holds class indices."""
    weights = np.ones(len(target)) if weights is None else weights
    if link in ("identity", "log"):
        found = _regression(expected_value(scores, link), target, weights, link)
    else:
        found = _classification(scores, target, weights)
    return {"rows": len(target), **found}


def _regression(predicted: Array, target: Array, weights: Array, link: Link) -> dict[str, Any]:
    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    squared, variance = mean((predicted - target) ** 2), mean((target - mean(target)) ** 2)
    metrics = {"rmse": squared**0.5, "mae": mean(np.abs(predicted - target))}
    if variance > 0:
        metrics["r2"] = 1 - squared / variance
    if link == "log" and target.min() >= 0:
        ratio = np.log(np.where(target > 0, target, 1) / predicted)
        metrics["poisson_deviance"] = 2 * mean(target * ratio - target + predicted)
    return {"metrics": metrics, "calibration": [_calibration(predicted, target, weights)]}


def _classification(scores: Array, target: Array, weights: Array) -> dict[str, Any]:
    chances = probabilities(scores)
    n_classes = chances.shape[1]
    confusion = np.bincount(target * n_classes + likeliest(scores), weights, n_classes**2)
    confusion = confusion.reshape(n_classes, n_classes)
    of_truth = np.maximum(chances[np.arange(len(target)), target], np.finfo(float).tiny)
    metrics = {
        "accuracy": float(confusion.trace() / confusion.sum()),
        "log_loss": float(-np.average(np.log(of_truth), weights=weights)),
    }
    # Two classes make one curve, for the second. More make one each, against the rest.
    positives = [1] if n_classes == 2 else list(range(n_classes))
    ranking = scores if n_classes == 2 else chances
    rocs = [_roc(column, target == k, weights) for column, k in zip(ranking.T, positives)]
    if areas := [roc["auc"] for roc in rocs if roc]:
        metrics["auc"] = float(np.mean(areas))
    return {
        "metrics": metrics,
        "confusion": confusion.tolist(),
        "roc": rocs,
        "calibration": [_calibration(chances[:, k], target == k, weights) for k in positives],
    }


def _roc(scores: Array, is_positive: Array, weights: Array) -> dict[str, Any] | None:
    if is_positive.all() or not is_positive.any():
        return None
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.append(0, np.cumsum((weights * is_positive)[order])[ends])
    alarms = np.append(0, np.cumsum((weights * ~is_positive)[order])[ends])
    hits, alarms = hits / hits[-1], alarms / alarms[-1]
    kept = np.unique(np.searchsorted(hits + alarms, np.linspace(0, 2, ROC_POINTS)))
    return {
        "auc": float(np.trapezoid(hits, alarms)),
        "false_positive_rate": alarms[kept].round(4).tolist(),
        "true_positive_rate": hits[kept].round(4).tolist(),
    }


def _calibration(predicted: Array, observed: Array, weights: Array) -> dict[str, Any]:
    edges = np.quantile(predicted, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    group = np.searchsorted(edges, predicted)
    sizes = np.bincount(group, weights)
    used = sizes > 0
    return {
        "predicted": (np.bincount(group, weights * predicted)[used] / sizes[used]).tolist(),
        "observed": (np.bincount(group, weights * observed)[used] / sizes[used]).tolist(),
        "weight": sizes[used].tolist(),
    }
