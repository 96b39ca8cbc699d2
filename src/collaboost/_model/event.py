"""Which of two classes is the event that thresholds, points, reasons and counts speak of."""

import numpy as np

from collaboost._arrays import Floats, Values
from collaboost._losses.base import Label
from collaboost._losses.binomial import binomial_loss, positive_index
from collaboost._messages import quoted
from collaboost._model.core import ModelCore, average_score


def known_event(model: ModelCore, positive: Label | None, subject: str) -> int:
    """Its index: that of `positive`, or else a saved card's, or else the second class's.

    `subject` names what needs the event, for an error.
    """
    index, card = positive_index(model._loss, positive, subject), model.info.get("scorecard")
    return card["event"] if card and positive is None else index


def event_index(model: ModelCore, positive: Label | None, subject: str) -> int:
    """As `known_event`, but it stops where the alphabet alone picked an unlikely class."""
    index = known_event(model, positive, subject)
    first, second = model._loss.labels
    is_chosen = positive is not None or "positive" in model.info or "scorecard" in model.info
    is_by_alphabet = isinstance(first, str) and first < str(second)
    if not is_chosen and is_by_alphabet and _second_may_be_commoner(model):
        raise ValueError(
            f"{subject} must know which class is the event, such as a default. {quoted(second)} "
            "comes last in the alphabet, but an event is seldom the commoner class. Name it "
            f"with positive={first!r} or positive={second!r}, or with --positive."
        )
    return index


def classes_at(
    model: ModelCore, scores: Floats, threshold: float, positive: Label | None
) -> Values:
    """The event where its probability is above the threshold, and elsewhere the other class."""
    loss, event = binomial_loss(model._loss, "A threshold"), known_event(model, positive, "")
    is_event = scores[:, 0] * (2 * event - 1) > loss.score_at(threshold)
    return loss.classes[np.where(is_event, event, 1 - event)]


def _second_may_be_commoner(model: ModelCore) -> bool:
    """From the best evidence that the model still has. An edit clears its out-of-bag figures."""
    if (quality := model.diagnostics.get("out_of_bag")) is not None:
        first, second = map(sum, quality["confusion"])
        return second > first
    if model.info.get("options", {}).get("class_weight") is not None:
        return True  # It may be: the base rate is that of the weighted classes.
    if (rate := model.info.get("base_rate")) is not None:
        return rate > 0.5
    return bool(average_score(model)[0] > 0)
