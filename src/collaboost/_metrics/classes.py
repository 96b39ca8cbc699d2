"""The quality of predicted classes, however many there are."""

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._metrics.quality import Quality, RocCurve, calibration_curve

ROC_POINTS = 200


def class_quality(
    chances: Floats, likeliest: Integers, rankings: Floats, truth: Integers, weights: Floats
) -> Quality:
    """`rankings` has a column for each curve, by which it orders the rows.

    Two classes make one curve, for the second. More make one each, against the rest.
    """
    n_classes = chances.shape[1]
    confusion = np.bincount(truth * n_classes + likeliest, weights, n_classes**2)
    confusion = confusion.reshape(n_classes, n_classes)
    of_truth = np.maximum(chances[np.arange(len(truth)), truth], np.finfo(float).tiny)
    metrics = {
        "accuracy": float(confusion.trace() / confusion.sum()),
        "log_loss": float(-np.average(np.log(of_truth), weights=weights)),
    }
    positives = range(n_classes)[-rankings.shape[1] :]
    rocs = [roc_curve(ranking, truth == k, weights) for ranking, k in zip(rankings.T, positives)]
    if areas := [roc["auc"] for roc in rocs if roc]:
        metrics["auc"] = float(np.mean(areas))
    return {
        "rows": len(truth),
        "metrics": metrics,
        "confusion": confusion.astype(float).tolist(),
        "roc": rocs,
        "calibration": [calibration_curve(chances[:, k], truth == k, weights) for k in positives],
    }


def roc_curve(scores: Floats, is_positive: Booleans, weights: Floats) -> RocCurve | None:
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
