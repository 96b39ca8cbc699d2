"""The report's warnings: what its figures and its rows should make a reader ask."""

from collections.abc import Iterator

import numpy as np

from collaboost._features.rare_levels import unexpected_levels
from collaboost._features.unusual_values import UnusualValues
from collaboost._features.validation import Input
from collaboost._messages import counted, listed, quoted
from collaboost._metrics.quality import Quality
from collaboost._model.core import loss_of
from collaboost._model.model import AdditiveModel
from collaboost._model.text.history import (
    MULTIPLIED,
    across_sites,
    changes_after_training,
    has_edit,
)
from collaboost._model.validation.drift import LARGE_PSI, LEAST_ROWS, drift_table, drifted
from collaboost._model.validation.held_out import is_training_set

SEPARABLE_AUC = 0.99
# By a common rule of thumb, fewer than this cannot validate a model.
LEAST_EVENTS = 100
# Calibration is pointed out if a whole interval lies beyond these.
TOLERATED = {"calibration_slope": (0.9, 1.1), "calibration_intercept": (-0.1, 0.1)}
# A total is pointed out if it is off by more than this share, and not by chance.
TOLERATED_TOTAL = 0.05


def doubts(model: AdditiveModel, new_quality: Quality | None, rows: Input | None) -> Iterator[str]:
    """`new_quality` is that of the `rows`, if they are labelled and not the training rows."""
    quality = new_quality or model.diagnostics.get("out_of_bag")
    if changes := changes_after_training(model):
        yield f"It had {counted(len(changes), 'edit')} after training, which Record lists."
    if quality and loss_of(model).labels:
        yield from _of_classes(quality)
    if quality and rows is not None:
        yield from _of_flattery(model, len(rows.values))
    if new_quality:
        yield from _of_calibration(new_quality)
    if rows is not None and len(rows.values) >= LEAST_ROWS:
        moved = listed(list(map(quoted, drifted(drift_table(model, rows), LARGE_PSI))))
        yield from [f"These rows differ from the training rows in {moved}."] * bool(moved)
    yield from (f"In training: {each}" for each in model.diagnostics.get("warnings", ()))
    if rows is not None:
        yield from _unusual_values(model, rows)


def _of_classes(quality: Quality) -> Iterator[str]:
    totals = np.sum(quality["confusion"], axis=1)
    n_rarer = round(quality["rows"] * totals.min() / (totals.sum() or 1))
    if len(totals) == 2 and n_rarer < LEAST_EVENTS:
        yield f"The figures rest on only {n_rarer} rows of the rarer class."
    if quality["metrics"].get("auc", 0) >= SEPARABLE_AUC:
        yield (
            "It tells the classes apart with hardly a mistake, so the rows say little about how "
            "large its effects are. Check that no column gives the outcome away."
        )


def _of_flattery(model: AdditiveModel, n_rows: int) -> Iterator[str]:
    if has_edit(model, f"Recalibrated on {counted(n_rows, 'row')}:"):
        yield "It was recalibrated on as many rows as these. If on these, they flatter it."
    if holder := _possible_holder(model, n_rows):
        yield (
            f"The rows given are as many as {holder} trained it on. If they are those, they "
            "flatter it."
        )


def _of_calibration(quality: Quality) -> Iterator[str]:
    intervals = quality.get("intervals", {})
    for name, (least, most) in TOLERATED.items():
        if name in intervals and (intervals[name][1] < least or intervals[name][0] > most):
            yield f"The {name.replace('_', ' ')} is off on these rows. Consider recalibrating."
    ratio = quality["metrics"].get("actual_over_expected", 1)
    low, high = intervals.get("actual_over_expected", (ratio, ratio))
    if abs(ratio - 1) > TOLERATED_TOTAL and not low <= 1 <= high:
        yield (
            f"Total actual over expected is {ratio:.2f}, so its predictions are too "
            f"{'high' if ratio < 1 else 'low'} on these rows. Consider recalibrating."
        )
    low, high = intervals.get("observed_over_expected", (1, 1))
    if low > 1 + TOLERATED_TOTAL or high < 1 - TOLERATED_TOTAL:
        yield (
            f"Its risks at the horizon are too {'low' if low > 1 else 'high'} on these rows. "
            "Consider recalibrating."
        )


def _unusual_values(model: AdditiveModel, rows: Input) -> list[str]:
    """Only the columns are named, since a page may be published and a value may be one row's."""
    found, features = UnusualValues(model.all_features).add(rows), model.all_features
    unseen = [
        index
        for index, counts in found.unseen.items()
        if unexpected_levels(features[index], counts, found.n_rows)
    ]
    kinds = {
        "levels or codes not seen in training": unseen,
        "missing values, where training had none": list(found.n_missing),
        "values far outside the training range": list(found.far_out),
    }
    return [
        f"Some rows have {kind}, in {listed([quoted(features[i].name) for i in columns])}."
        for kind, columns in kinds.items()
        if columns
    ]


def _possible_holder(model: AdditiveModel, n_rows: int) -> str:
    """Whose training rows are as many, where the model's counts are too coarse to tell more."""
    if n_rows == model.info.get("rows") and (across_sites(model) or has_edit(model, MULTIPLIED)):
        return "all the sites" if across_sites(model) else "the first of its two fits"
    sites = model.diagnostics["sites"]["sites"] if "sites" in model.diagnostics else []
    return next((f"site {quoted(own['name'])}" for own in sites if own["rows"] == n_rows), "")


def may_be_training_rows(model: AdditiveModel, rows: Input) -> bool:
    return bool(_possible_holder(model, len(rows.values))) or is_training_set(model, rows)
