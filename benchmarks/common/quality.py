"""Held-out quality of a set of predictions."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score


def calibration_slope(y, probability):
    clipped = np.clip(probability, 1e-12, 1 - 1e-12)
    logit = np.log(clipped / (1 - clipped))[:, None]
    return LogisticRegression(C=1e6).fit(logit, y).coef_.item()


def cross_validate(fitter, table, n_jobs=1):
    """Scores of the pooled held-out predictions. `loss` is log loss or mean squared error."""
    X, y = table.X, table.y
    pooled = np.zeros(len(y) if table.task == "regression" else (len(y), y.max() + 1))
    for train, test in table.folds():
        pooled[test] = fitter(X.iloc[train], y[train], table.task, n_jobs)(X.iloc[test])
    if table.task == "regression":
        return {"loss": mean_squared_error(y, pooled)}
    if table.task == "multiclass":
        return {"loss": log_loss(y, pooled), "auc": roc_auc_score(y, pooled, multi_class="ovr")}
    return {
        "loss": log_loss(y, pooled),
        "auc": roc_auc_score(y, pooled[:, 1]),
        "slope": calibration_slope(y, pooled[:, 1]),
    }
