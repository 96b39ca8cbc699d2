"""`Fitted`: terms with their intercept and out-of-bag scores, before they become a model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import BinnedRows
from collaboost._losses.base import HeldOutScores, TrainingRows
from collaboost._model.diagnostics import Diagnostics, LearningCurve
from collaboost._model.terms import Term
from collaboost._training.block_sums import BlockSums
from collaboost._training.blocks import OutOfBag, at_most, joined
from collaboost._training.boosting import Outcome
from collaboost._training.training import Training

MOST_MEASURED_ROWS = 100_000


class Fitted(NamedTuple):
    outcome: Outcome
    terms: list[Term]
    intercept: Floats
    out_of_bag: OutOfBag
    held_out_rows: Callable[[], list[BinnedRows]]  # those of `out_of_bag`, by block
    reported: OutOfBag  # for the model's figures. It differs if the rows are in time order.
    loss: float  # out of bag
    diagnostics: Diagnostics
    left_out: dict[str, str] | None = None  # as in a model's `info`


def measured(scored: HeldOutScores) -> HeldOutScores:
    return scored.take(at_most(np.arange(len(scored.target)), MOST_MEASURED_ROWS))


def _scored(
    sums: BlockSums, threads: ThreadPool, most: int | None, terms: list[Term], intercept: Floats
) -> HeldOutScores:
    rows = sums.rows
    if most is not None and most < len(rows):
        rows = rows.take(at_most(np.arange(len(rows)), most))
    scores = sums.block._replace(rows=rows).sum_of_terms(terms, intercept)
    offset = np.zeros_like(scores) if rows.offset is None else rows.offset
    return HeldOutScores(offset, scores, rows.target, rows.weights)


def _totals(
    sums: BlockSums, threads: ThreadPool, terms: list[Term], intercept: Floats
) -> tuple[float, float]:
    """Of the targets, and of the predictions."""
    rows = _scored(sums, threads, None, terms, intercept)
    predicted = sums.block.loss.predict(rows.scores)
    return float(rows.weights @ rows.target), float(rows.weights @ predicted)


def training_scores(fitted: Fitted, training: Training, most: int | None) -> HeldOutScores:
    """Of up to `most` rows of each block. `start` is any offset, and `learnt` all the rest."""
    return joined(training.blocks.query(_scored, most, fitted.terms, fitted.intercept))


def with_last_intercept(fitted: Fitted, training: Training) -> Fitted:
    def total_ratio() -> float:
        totals = training.blocks.query(_totals, fitted.terms, fitted.intercept)
        observed, predicted = np.sum(totals, axis=0)
        return float(observed / predicted)

    shift = -fitted.intercept
    if training.loss.has_intercept:
        scored = partial(training_scores, fitted, training, training.most_scored)
        rows = TrainingRows(scored, total_ratio)
        shift = np.array([training.loss.last_shift(fitted.out_of_bag.held_out, rows)])
    return fitted._replace(
        intercept=fitted.intercept + shift,
        out_of_bag=fitted.out_of_bag.shifted(shift),
        reported=fitted.reported.shifted(shift),
    )


def learning_curves(outcome: Outcome, training: Training) -> list[LearningCurve]:
    rows = "out of bag" if training.options.validation is None else "validation"
    return [
        {
            "name": name,
            "loss": f"{training.loss.title}, {rows}",
            "axis": "round",
            "steps": [first + done for done in stage.rounds],
            "losses": [value * training.scaling.loss_unit for value in stage.losses],
            "kept": first + stage.kept,
            "exchange_steps": [first + step for step in stage.exchanges],
            "exchange_counts": list(stage.exchanges.values()),
        }
        for name, stage, first in zip(("curves", "pairs"), outcome.stages, (0, outcome.curves.kept))
        if np.isfinite(stage.loss)
    ]
