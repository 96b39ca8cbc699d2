"""Our errors and prediction intervals. NAME may also be regression, counts or survival."""

import numpy as np

from benchmarks.common import outcome_tables
from benchmarks.common.results import add
from collaboost import CollaboostRegressor, CollaboostSurvival

COVERAGE = 0.9


def estimator_for(folder, name, **options):
    if folder == "survival":
        return CollaboostSurvival(**options)
    if folder == "regression":
        return CollaboostRegressor(link="auto", prediction_intervals=True, **options)
    power = outcome_tables.power_of(name)
    loss = {"loss": "poisson"} if power == 1 else {"loss": "tweedie", "power": power}
    return CollaboostRegressor(exposure="exposure", **loss, **options)


def interval_score(low, high, y):
    """Gneiting and Raftery's: the width, plus a charge for each miss."""
    misses = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return np.mean(high - low + 2 / (1 - COVERAGE) * misses)


def intervals(fitted, split):
    """One width for all rows comes from the same model's out-of-bag errors."""
    scores, y = fitted.oob_decision_function_, split.y_test.to_numpy()
    errors = split.y - (np.exp(scores) if fitted.model_.link == "log" else scores)
    width, predicted = np.quantile(np.abs(errors), COVERAGE), fitted.predict(split.X_test)
    low, high = fitted.predict_interval(split.X_test, COVERAGE).T
    floor = 0 if split.y.min() >= 0 else -np.inf
    one_width = interval_score(np.maximum(predicted - width, floor), predicted + width, y)
    return {
        "coverage": np.mean((low <= y) & (y <= high)),
        "score_ratio": interval_score(low, high, y) / one_width,
        "is_log": fitted.model_.link == "log",
    }


def measure(folder, name, simplify):
    found = []
    for split in outcome_tables.splits(folder, name):
        fitted = estimator_for(folder, name, simplify=simplify, n_jobs=1, random_state=0)
        fitted.fit(split.X, split.y)
        X_test = split.X_test.assign(exposure=1) if folder == "counts" else split.X_test
        error = outcome_tables.error(folder, name, split, fitted.predict(X_test))
        found.append({"error": error, "cells": fitted.model_.n_cells})
        found[-1] |= intervals(fitted, split) if folder == "regression" else {}
    return {key: np.mean([each[key] for each in found]) for key in found[0]}


def main(*names):
    for folder, name in outcome_tables.chosen(names):
        found = {"full": measure(folder, name, False), "default": measure(folder, name, True)}
        add("outcomes", folder, name, found)
