"""`Fitted`: terms with their intercept and out-of-bag scores, before they become a model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._datasets.dataset import BinnedRows
from collaboost._losses.base import HeldOutScores, TrainingRows
from collaboost._model.diagnostics import Diagnostics
from collaboost._model.terms import Term
from collaboost._training.boosters import BlockBooster
from collaboost._training.boosting import Outcome
from collaboost._training.out_of_bag import joined
from collaboost._training.preparation import Training


class Fitted(NamedTuple):
    outcome: Outcome
    terms: list[Term]
    intercept: Floats
    numbers: Integers  # the caller's, of the rows that have an out-of-bag score
    held_out: HeldOutScores
    held_out_rows: Callable[[], list[BinnedRows]]  # by block
    reported: tuple[Integers, HeldOutScores]  # as `numbers` and `held_out`, for the model's figures
    loss: float  # out of bag
    diagnostics: Diagnostics
    left_out: dict[str, str] | None = None  # as in a model's `info`


def training_scores(fitted: Fitted, training: Training) -> HeldOutScores:
    model, most = (fitted.terms, training.info.features, fitted.intercept), training.most_scored
    return joined(training.boosters.query(BlockBooster.training_scores, most, *model))[1]


def with_last_intercept(fitted: Fitted, training: Training) -> Fitted:
    def total_ratio() -> float:
        totals = training.boosters.query(
            BlockBooster.totals, fitted.terms, training.info.features, fitted.intercept
        )
        observed, predicted = np.sum(totals, axis=0)
        return float(observed / predicted)

    loss, shift = training.info.loss, -fitted.intercept
    if loss.has_intercept:
        rows = TrainingRows(partial(training_scores, fitted, training), total_ratio)
        shift = np.array([loss.last_shift(fitted.held_out, rows)])
    numbers, reported = fitted.reported
    return fitted._replace(
        intercept=fitted.intercept + shift,
        held_out=fitted.held_out._replace(start=fitted.held_out.start + shift),
        reported=(numbers, reported._replace(start=reported.start + shift)),
    )
