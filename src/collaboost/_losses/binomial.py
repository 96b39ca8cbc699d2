"""Two classes, and one output: the log-odds of the second."""

import math

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers, Target, Values
from collaboost._compute.jit import for_steps, kernel
from collaboost._compute.lanes import exp, load
from collaboost._losses.base import Label, OutputWriter, Result
from collaboost._losses.classification import TIE, LogLoss
from collaboost._losses.derivatives import MEMBERS, store_derivatives
from collaboost._losses.links import LinkName
from collaboost._losses.metrics import Quality
from collaboost._losses.two_class_figures import counts_by_score, decision_curve, separation
from collaboost._messages import quoted


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    for row in range(len(target)):
        sign = np.float32(2) * target[row] - np.float32(1)
        error = 1.0 / (1.0 + exp(load(scores, row, MEMBERS) * sign))
        store_derivatives(out, row, in_bag[row], weights[row], error * sign, error * (1.0 - error))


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
    @property
    def link_name(self) -> LinkName:
        return "logit"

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
        """Rounding must not lift a row that is at the threshold above it, here or in a query."""
        if not 0 <= threshold <= 1:
            raise ValueError(f"The threshold must be from 0 to 1; got {threshold}.")
        chance = min(float(threshold) * (1 + 1e-15), 1.0)
        with np.errstate(divide="ignore"):
            return float(np.log(chance) - np.log1p(-chance)) + TIE

    def predict_above(self, scores: Floats, threshold: float) -> Values:
        return self.classes[(scores[:, 0] > self.score_at(threshold)).astype(np.intp)]

    def _rankings(self, scores: Floats, chances: Floats) -> Floats:
        return scores

    def positive_index(self, positive: Label | None, subject: str) -> int:
        if positive is not None and positive not in self.labels:
            known = " and ".join(map(quoted, self.labels))
            raise ValueError(f"The positive class {quoted(positive)} is neither of {known}.")
        return 1 if positive is None else self.labels.index(positive)

    def measure(self, scores: Floats, target: Target, weights: Floats) -> Quality:
        quality = super().measure(scores, target, weights)
        counts = counts_by_score(scores[:, 0], target.astype(float), weights)
        quality["metrics"] |= separation(counts)
        return quality | {"decision": decision_curve(counts)}

    def write_outputs(self, writer: OutputWriter[Result]) -> Result:
        return writer.two_classes(self.classes)

    def scale_name(self, subject: str | None) -> str:
        return f"log-odds of {subject}"

    @property
    def reading_hint(self) -> str:
        return f"Scores are log-odds, so +0.7 doubles the odds of {quoted(self.labels[1])}."
