"""Does a non-convex loss resist wrong labels better than the logistic loss?

The loss with the lowest error on the tuning tables is then tested on the held-out ones. Only
training labels are flipped, so the error is against the tables' own labels.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.common import tables
from benchmarks.common.results import write
from collaboost import CollaboostClassifier
from collaboost._compute.jit import kernel
from collaboost._compute.lanes import exp, load
from collaboost._losses.base import Loss
from collaboost._losses.binomial import BinomialLoss
from collaboost._losses.derivatives import MEMBERS, lanes_of, store_derivatives

MAX_ROWS, FLIPPED = 5000, (0.1, 0.2)


@kernel
def savage_derivatives(scores, target, weights, in_bag, out):
    for row in range(len(target)):
        sign = 2.0 * lanes_of(target, row) - 1.0
        error = 1.0 / (1.0 + exp(load(scores, row, MEMBERS) * sign))
        slope = 2.0 * error * (1.0 - error)
        store_derivatives(out, row, in_bag, weights, 2.0 * slope * error * sign, slope * slope)


@kernel
def mixture_derivatives(scores, target, weights, in_bag, out, floor):
    span = np.float32(1) - np.float32(2) * floor
    for row in range(len(target)):
        plain = 1.0 / (1.0 + exp(0.0 - load(scores, row, MEMBERS)))
        chance, slope = plain * span + floor, plain * (1.0 - plain) * span
        share = slope / (chance * (1.0 - chance))
        gradient = (lanes_of(target, row) - chance) * share
        store_derivatives(out, row, in_bag, weights, gradient, slope * share)


class BoundedLoss(BinomialLoss):
    """Its hessian is the expected one, which is never negative."""

    def calibrate(self, held_out):  # The logistic loss's calibration would undo the bound.
        return Loss.calibrate(self, held_out)


class SavageLoss(BoundedLoss):
    """Masnadi-Shirazi and Vasconcelos (2008): the squared chance of the other class."""

    def derivatives(self, scores, target, weights, in_bag, out):
        savage_derivatives(scores, target, weights, in_bag, out)

    def deviance(self, scores, target):
        return 2 * (target - expit(scores[:, 0])) ** 2


@dataclass(frozen=True, eq=False)
class MixtureLoss(BoundedLoss):
    """Copas (1988): the log loss if each label is wrong with the chance `floor`."""

    floor: float = 0.0

    def derivatives(self, scores, target, weights, in_bag, out):
        mixture_derivatives(scores, target, weights, in_bag, out, np.float32(self.floor))

    def deviance(self, scores, target):
        return -np.log(self.floor + (1 - 2 * self.floor) * expit(scores[:, 0] * (2 * target - 1)))


LOSSES = {
    "logistic": BinomialLoss,
    "Savage": SavageLoss,
    **{
        f"mixture, {floor:.0%}": lambda classes, floor=floor: MixtureLoss(classes, floor)
        for floor in (0.05, 0.1, 0.2)
    },
}


def measure(table, loss, flipped):
    class Classifier(CollaboostClassifier):
        def _data_spec(self):
            return super()._data_spec()._replace(make_loss=LOSSES[loss])

    found = []
    for seed, (train, test) in enumerate(table.folds()):
        y = table.y[train] ^ (np.random.default_rng(seed).random(len(train)) < flipped)
        fitted = Classifier(simplify=False, n_jobs=1, random_state=0).fit(table.X.iloc[train], y)
        scores, truth = fitted.decision_function(table.X.iloc[test]), table.y[test]
        found.append((np.mean((scores > 0) != truth), roc_auc_score(truth, scores)))
    return dict(zip(("error", "auc"), np.mean(found, axis=0)))


def run(names, losses):
    found = {}
    for name in names:
        table = tables.load(name, MAX_ROWS)
        found[name] = {
            str(flipped): {loss: measure(table, loss, flipped) for loss in losses}
            for flipped in FLIPPED
        }
        print(name, found[name], flush=True)
    return found


def main():
    tuning = run(tables.parts()["tuning"], LOSSES)
    runs = [by_loss for table in tuning.values() for by_loss in table.values()]
    chosen = min(list(LOSSES)[1:], key=lambda loss: np.mean([r[loss]["error"] for r in runs]))
    held_out = run(tables.parts()["held out"], ["logistic", chosen])
    write("wrong-labels", {"tuning": tuning, "chosen": chosen, "held out": held_out})
