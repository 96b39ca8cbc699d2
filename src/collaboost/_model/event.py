"""Which of two classes is the event that points and reasons speak of."""

from collaboost._losses.base import Label
from collaboost._losses.binomial import positive_index
from collaboost._messages import quoted
from collaboost._model.core import ModelCore, average_score


def event_index(model: ModelCore, positive: Label | None, subject: str) -> int:
    """It stops where the alphabet alone picked a class that is unlikely to be meant.

    `subject` names what needs the event, for an error.
    """
    index = positive_index(model._loss, positive, subject)
    first, second = model._loss.labels
    is_by_alphabet = isinstance(first, str) and first < str(second) and "positive" not in model.info
    if positive is None and is_by_alphabet and _second_may_be_commoner(model):
        raise ValueError(
            f"{subject} must know which class is the event, such as a default. {quoted(second)} "
            "comes last in the alphabet, but an event is seldom the commoner class. Name it "
            f"with positive={first!r} or positive={second!r}, or with --positive."
        )
    return index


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
