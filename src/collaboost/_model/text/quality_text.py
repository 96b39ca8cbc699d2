"""A model's quality as tables and notes."""

import numpy as np

from collaboost._losses.cox import CoxLoss
from collaboost._messages import shortened
from collaboost._metrics.quality import CalibrationCurve, Decile, Quality, deciles_of, metric_name
from collaboost._model.core import ModelCore
from collaboost._model.text.model_text import class_name, share_name
from collaboost._model.text.tables import (
    INTERVAL,
    Column,
    Spelling,
    Table,
    Value,
    number_text,
    rough_share_text,
    share_text,
    short_text,
    whole_text,
)
from collaboost._number_text import written


def interval_of(quality: Quality, metric: str) -> Value:
    ends = quality.get("intervals", {}).get(metric)
    return (ends[0], ends[1]) if ends else None


def metric_table(quality: Quality) -> Table:
    metrics = quality["metrics"]
    columns = [
        Column("Figure", list(map(metric_name, metrics))),
        Column("Value", metrics.values(), number_text),
    ]
    if "intervals" in quality:
        columns.append(Column(INTERVAL, [interval_of(quality, n) for n in metrics], short_text))
    return Table(columns)


def event_index(model: ModelCore, quality: Quality) -> int:
    """1, unless the figures are for the first of two classes."""
    return int("positive" not in quality or quality["positive"] != str(model._loss.labels[0]))


def mirrored(curve: CalibrationCurve) -> CalibrationCurve:
    """For the first of two classes. The curves of a `Quality` are always the second's."""
    return {
        "predicted": [1 - share for share in curve["predicted"][::-1]],
        "observed": [1 - share for share in curve["observed"][::-1]],
        "weight": curve["weight"][::-1],
    }


def for_first_class(model: ModelCore, stored: Quality) -> Quality:
    """Out-of-bag quality, as `evaluate` would give it with the first class as `positive`."""
    quality = stored | {"positive": str(model._loss.labels[0])}
    if curves := list(map(mirrored, stored["calibration"])):
        quality["deciles"] = deciles_of(stored | {"calibration": curves})
    if (curve := stored.get("decision")) is not None:
        thresholds, benefits, of_all = np.array(
            [curve["thresholds"], curve["net_benefit"], curve["net_benefit_of_all"]]
        )[:, ::-1]
        odds = (1 - thresholds) / thresholds
        quality["decision"] = {
            "thresholds": (1 - thresholds).tolist(),
            "net_benefit": (odds * (benefits - of_all)).tolist(),
            "net_benefit_of_all": (-odds * of_all).tolist(),
            "flagged": [1 - share for share in curve.get("flagged", [])[::-1]],
        }
    return quality


def event_by(model: ModelCore, horizon: float) -> str:
    names = model.info.get("event", "the event"), model.info.get("target", "time")
    return "{} by {} = {}".format(*(shortened(name, 16) for name in names), written(horizon))


def event_name(model: ModelCore, quality: Quality) -> str:
    if "horizon" in quality:
        return event_by(model, quality["horizon"])
    return class_name(model, event_index(model, quality))


def threshold_note(model: ModelCore, quality: Quality) -> str:
    if "threshold" not in quality and "horizon" not in quality:
        return ""
    opening = "The risks are of" if "horizon" in quality else "An event is"
    note = f"{opening} {event_name(model, quality)}."
    if "threshold" in quality:
        note += (
            " For sensitivity and specificity, a row is flagged if its probability is above "
            f"{quality['threshold']:g}."
        )
    return note


def deciles_in(model: ModelCore, quality: Quality) -> list[Decile]:
    """Out-of-bag quality has only the curve that they come from."""
    has_curve = len(model.intercept) == 1 and quality["calibration"]
    return quality.get("deciles") or (deciles_of(quality) if has_curve else [])


def has_events(model: ModelCore) -> bool:
    return bool(model._loss.labels) or isinstance(model._loss, CoxLoss)


def outcome_spelling(model: ModelCore) -> Spelling:
    return share_text if has_events(model) else number_text


def decile_table(model: ModelCore, quality: Quality) -> Table:
    """It has no lines if the quality has no curve of calibration."""
    deciles, outcome = deciles_in(model, quality), outcome_spelling(model)
    name = "Group" if "horizon" in quality else "Decile"
    so_far = "Events so far" if has_events(model) else "Total so far"
    return Table(
        [
            Column(name, range(1, len(deciles) + 1), whole_text),
            Column(share_name(model), [each["share"] for each in deciles], share_text),
            Column("Predicted", [each["predicted"] for each in deciles], outcome),
            Column("Observed", [each["observed"] for each in deciles], outcome),
            Column(so_far, [each["cumulative_share"] for each in deciles], rough_share_text),
        ]
    )
