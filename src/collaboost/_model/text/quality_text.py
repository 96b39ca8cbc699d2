"""A model's quality as rows of text, for the terminal and the report alike."""

from collaboost._losses.cox import CoxLoss
from collaboost._messages import shortened
from collaboost._metrics.quality import Decile, Quality, deciles_of, metric_name
from collaboost._model.core import ModelCore
from collaboost._model.text.model_text import class_name
from collaboost._model.text.tables import Rows, number_text
from collaboost._number_text import written


def interval_text(quality: Quality, name: str) -> str:
    return " to ".join(number_text(end, 3) for end in quality.get("intervals", {}).get(name, ()))


def metric_rows(quality: Quality) -> Rows:
    """With a heading, and with any intervals."""
    rows = [["Figure", "Value", "95% interval"]]
    for name, value in quality["metrics"].items():
        rows.append([metric_name(name), number_text(value), interval_text(quality, name)])
    return rows if "intervals" in quality else [row[:2] for row in rows]


def event_index(model: ModelCore, quality: Quality) -> int:
    """1, unless the figures are for the first of two classes."""
    return int("positive" not in quality or quality["positive"] != str(model._loss.labels[0]))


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


def _has_events(model: ModelCore) -> bool:
    return bool(model._loss.labels) or isinstance(model._loss, CoxLoss)


def outcome_text(model: ModelCore, value: float) -> str:
    return f"{value:.1%}" if _has_events(model) else number_text(value)


def decile_rows(model: ModelCore, quality: Quality) -> Rows:
    """With a heading, or else empty."""
    rows = [
        [
            str(number),
            f"{each['share']:.1%}",
            outcome_text(model, each["predicted"]),
            outcome_text(model, each["observed"]),
            "" if each["cumulative_share"] is None else f"{each['cumulative_share']:.0%}",
        ]
        for number, each in enumerate(deciles_in(model, quality), 1)
    ]
    share, total = (
        "Exposure" if model.exposure else "Rows",
        "Events" if _has_events(model) else "Total",
    )
    return rows and [
        [
            "Group" if "horizon" in quality else "Decile",
            share,
            "Predicted",
            "Observed",
            f"{total} so far",
        ],
        *rows,
    ]
