"""Two classes, and one output: the log-odds of the second."""

import math

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers
from collaboost._compute.jit import for_steps, kernel
from collaboost._compute.lanes import exp, load
from collaboost._losses.base import Label, Loss
from collaboost._losses.classification import TIE, LogLoss
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives
from collaboost._losses.links import LinkName
from collaboost._messages import quoted


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    for row in range(len(target)):
        sign = 2.0 * lanes_of(target, row) - 1.0
        error = 1.0 / (1.0 + exp(load(scores, row, MEMBERS) * sign))
        store_derivatives(out, row, in_bag, weights, error * sign, error * (1.0 - error))


@kernel
def _probabilities(scores: Floats) -> Floats:
    both = np.empty((len(scores), 2))
    for row in range(len(scores)):
        score = scores[row, 0]
        odds = math.exp(-abs(score))  # Of the less likely class, so both tails keep their digits.
        likely = 1 / (1 + odds)
        both[row, 0] = odds * likely if score > 0 else likely
        both[row, 1] = likely if score > 0 else odds * likely
    return both


@kernel
def _settle_ties(scores: Floats) -> Floats:
    for row in range(len(scores)):
        if abs(scores[row, 0]) <= TIE:
            scores[row, 0] = 0.0
    return scores


class BinomialLoss(LogLoss):
    link_name: LinkName = "logit"

    def _base_scores(self, log_totals: Floats) -> Floats:
        return np.diff(log_totals)

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        against = scores[:, 0] * (1 - 2 * target)
        return np.asarray(np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))

    def settle(self, scores: Floats) -> Floats:
        return for_steps(_settle_ties, len(scores))(scores)

    def probabilities(self, scores: Floats) -> Floats:
        return for_steps(_probabilities, 3 * len(scores))(np.ascontiguousarray(scores))

    def likeliest(self, scores: Floats) -> Integers:
        return (scores[:, 0] > TIE).astype(np.intp)

    def score_at(self, threshold: float) -> float:
        """The log-odds above which a class's probability is above the threshold.

        Rounding must not lift a row that is at the threshold above it, here or in a query.
        """
        if not 0 <= threshold <= 1:
            raise ValueError(f"The threshold must be from 0 to 1; got {threshold}.")
        chance = min(float(threshold) * (1 + 1e-15), 1.0)
        with np.errstate(divide="ignore"):
            return float(np.log(chance) - np.log1p(-chance)) + TIE


def binomial_loss(loss: Loss, subject: str) -> BinomialLoss:
    """`subject` names what needs one, for an error."""
    if not isinstance(loss, BinomialLoss):
        raise ValueError(f"{subject} needs a model of two classes.")
    return loss


def positive_index(loss: Loss, positive: Label | None, subject: str) -> int:
    """Which of two classes is the event."""
    labels = binomial_loss(loss, subject).labels
    if positive is not None and positive not in labels:
        known = " and ".join(map(quoted, labels))
        raise ValueError(f"The positive class {quoted(positive)} is neither of {known}.")
    return 1 if positive is None else labels.index(positive)
