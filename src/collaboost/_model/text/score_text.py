"""What a score means, in words."""

from collaboost._arrays import Floats
from collaboost._losses.base import Loss
from collaboost._losses.cox import CoxLoss
from collaboost._losses.quantiles import QuantilesLoss
from collaboost._losses.risk_sets import hazard_ratios
from collaboost._messages import quoted, shortened
from collaboost._number_text import written


def score_name(loss: Loss, subject: str | None) -> str:
    """What a score is, for an axis. `subject` names the target or the output's class."""
    if isinstance(loss, CoxLoss):
        return "log hazard"
    if loss.link_name == "logit":
        return f"log-odds of {subject}"
    if loss.link_name == "softmax":
        return "class score" if subject is None else f"score of {subject}"
    return "log of " * (loss.link_name == "log") + (subject or "the target")


def combination_text(loss: Loss, subject: str | None) -> str:
    if isinstance(loss, CoxLoss):
        if loss.strata_column is not None:
            return f"Hazard ratios multiply, and compare rows of the same {loss.strata_column}"
        return "Hazard ratios multiply, and compare a row with the average one"
    each = ", at each quantile. A row's are then sorted" * isinstance(loss, QuantilesLoss)
    if loss.factor_name is None:
        return f"Effects add up to: {score_name(loss, subject)}{each}"
    return f"Factors multiply to: {subject or 'the target'}{each}"


def reading_hint(loss: Loss) -> str:
    if isinstance(loss, CoxLoss):
        return (
            "Scores are logarithms, so terms are shown as hazard ratios: ×2 doubles the rate of "
            "the event at every time."
        )
    if loss.link_name == "logit":
        return f"Scores are log-odds, so +0.7 doubles the odds of {quoted(loss.labels[1])}."
    if loss.link_name == "softmax":
        return "Each class has a score, and the highest wins."
    if loss.link_name == "log":
        return "Scores are logarithms, so terms are shown as factors of the prediction."
    return ""


def describe_prediction(loss: Loss, scores: Floats) -> str:
    """That of the first row."""
    first = loss.predict(scores)[0]
    if isinstance(loss, CoxLoss):
        return f"{hazard_ratios(scores[:, 0])[0]:.3g} times the average row's hazard"
    if isinstance(loss, QuantilesLoss):
        return f"{written(first[loss.middle], 5)} at {loss.output_labels[loss.middle]}"
    if loss.labels:
        chance = loss.probabilities(scores)[0].max()
        return f"{shortened(str(first), 18)}, with probability {chance:.3f}"
    return written(first, 5)
