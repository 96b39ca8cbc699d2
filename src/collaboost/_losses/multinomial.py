"""Three or more classes, with an output for each."""

import numpy as np

from collaboost._arrays import Bitmasks, Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load, maximum, splat, store, where
from collaboost._losses.classification import LogLoss
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives
from collaboost._losses.links import LinkName


@kernel
def _derivatives(
    scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
) -> None:
    n_outputs, n_rows = len(scores), len(target)
    for row in range(n_rows):
        top = load(scores, row, MEMBERS)
        for output in range(1, n_outputs):
            top = maximum(top, load(scores, output * n_rows + row, MEMBERS))
        total = splat(np.float32(0), MEMBERS)
        for index in range(row, n_outputs * n_rows, n_rows):
            odds = exp(load(scores, index, MEMBERS) - top)
            store(out, 2 * index, odds)
            total += odds
        for output in range(n_outputs):
            chance = load(out, 2 * (output * n_rows + row), MEMBERS) / total
            negative_gradient = where(lanes_of(target, row) == output, 1.0 - chance, 0.0 - chance)
            # Twice the diagonal bounds the whole Hessian, so all outputs can step at once.
            hessian = 2.0 * chance * (1.0 - chance)
            store_derivatives(out[output], row, in_bag, weights, negative_gradient, hessian)


class MultinomialLoss(LogLoss):
    link_name: LinkName = "softmax"

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def _base_scores(self, log_totals: Floats) -> Floats:
        return log_totals - float(log_totals.mean())

    def derivatives(
        self, scores: Floats, target: Floats, weights: Floats, in_bag: Bitmasks, out: Floats
    ) -> None:
        _derivatives(scores, target, weights, in_bag, out)

    def deviance(self, scores: Floats, target: Floats) -> Floats:
        shifted = scores - scores.max(axis=1, keepdims=True)
        truth = shifted[np.arange(len(target)), target.astype(np.intp)]
        return np.asarray(np.log(np.exp(shifted).sum(axis=1)) - truth)

    def probabilities(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def likeliest(self, scores: Floats) -> Integers:
        return np.asarray(self.probabilities(scores).argmax(axis=1))

    def deciding_output(self, scores: Floats) -> Integers:
        return self.likeliest(scores)
