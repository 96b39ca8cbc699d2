"""Out-of-bag scores and their figures.

Rows in time order need care: their neighbours give them away to a model that held them out at
random.
"""

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._boosting.bags import ALL_MEMBERS, N_FOLDS
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import DatasetInfo, RowBlock
from collaboost._losses.base import HeldOutScores, Loss
from collaboost._metrics.by_loss import measure_quality
from collaboost._metrics.quantities import with_lift
from collaboost._model.diagnostics import Diagnostics, LearningCurve
from collaboost._training.block_sums import BlockSums
from collaboost._training.boosters import BoosterSetup, at_most
from collaboost._training.boosting import Outcome
from collaboost._training.observations import Observations
from collaboost._training.preparation import MOST_MEASURED_ROWS, Training
from collaboost._warnings import warn

# Correlations with the next row: of the residuals, and of the middle one of the columns.
ALIKE_RESIDUALS, ALIKE_COLUMNS = 0.3, 0.5
LEAST_ROWS, MOST_ROWS, MOST_COLUMNS = 200, 20_000, 50
NEIGHBOURS = (
    "Neighbouring rows are alike, as in a time series, and a row that is held out at random is "
    "not new. "
)


def joined(parts: list[tuple[Integers, HeldOutScores]]) -> tuple[Integers, HeldOutScores]:
    numbers, scores = zip(*parts)
    return np.concatenate(numbers), HeldOutScores(*map(np.concatenate, zip(*scores)))


def measured(scored: HeldOutScores) -> HeldOutScores:
    return scored.take(at_most(np.arange(len(scored.target)), MOST_MEASURED_ROWS))


def out_of_bag_quality(training: Training, loss: Loss, held_out: HeldOutScores) -> Diagnostics:
    some = measured(held_out)
    if len(some.target) == 0:
        return {}
    for doubt in loss.doubts_after(some.scores, some.target, some.weights):
        warn(doubt)
    quality = measure_quality(loss, some.scores, some.target, some.weights)
    if training.info.exposure is not None:
        quality = with_lift(quality, loss.predict(some.scores), some.target, some.weights)
    if training.are_counts:
        quality["rows"] = round(some.weights.sum())
    return {"out_of_bag": quality}


def learning_curves(outcome: Outcome, setup: BoosterSetup) -> list[LearningCurve]:
    rows = "out of bag" if setup.validation is None else "validation"
    return [
        {
            "name": name,
            "loss": f"{setup.loss.title}, {rows}",
            "axis": "round",
            "steps": [first + done for done in stage.rounds],
            "losses": [value * setup.scaling.loss_unit for value in stage.losses],
            "kept": first + stage.kept,
            "exchange_steps": [first + step for step in stage.exchanges],
            "exchange_counts": list(stage.exchanges.values()),
        }
        for name, stage, first in zip(("curves", "pairs"), outcome.stages, (0, outcome.curves.kept))
        if np.isfinite(stage.loss)
    ]


def _correlations(series: Floats) -> Floats:
    """Of each row of `series` with itself one step on. A constant has none."""
    centred = series - series.mean(axis=1, keepdims=True)
    squares = np.square(centred).sum(axis=1)
    return np.asarray(
        (centred[:, 1:] * centred[:, :-1]).sum(axis=1)[squares > 1e-9] / squares[squares > 1e-9]
    )


def are_neighbours_alike(
    block: BlockSums, threads: ThreadPool, numbers: Integers, held_out: HeldOutScores
) -> bool:
    """Both must be alike: a table that is sorted by its class, or by one column, has only one."""
    rows = block.rows
    if rows.counts is not None or (rows.groups is not None and rows.is_copy is None):
        return False
    firsts = np.arange(len(rows)) if rows.is_copy is None else np.flatnonzero(~rows.is_copy)
    if len(firsts := firsts[:MOST_ROWS]) < LEAST_ROWS:
        return False
    codes, strata = rows.matrix.codes[:MOST_COLUMNS, firsts].astype(float), block.strata[firsts]
    if np.diff(codes).any(axis=0).mean() < 0.5:  # It is sorted by every column.
        return False
    for own in (strata == each for each in np.unique(strata)):
        codes[:, own] -= codes[:, own].mean(axis=1, keepdims=True)
    by_column = _correlations(codes)
    if not len(by_column) or np.median(by_column) < ALIKE_COLUMNS:
        return False
    scores = np.array(block.start, np.float64)
    _, own, theirs = np.intersect1d(rows.numbers, numbers, return_indices=True)
    scores[own] += held_out.learnt[theirs] / block.scaling.scale
    gradient = block.derivatives(threads, scores, None).gradient[np.intersect1d(own, firsts)]
    return bool(_correlations(gradient.T).max(initial=0) > ALIKE_RESIDUALS)


def in_runs(
    block: BlockSums, threads: ThreadPool, setup: BoosterSetup, info: DatasetInfo
) -> BlockSums:
    """The same rows, in folds that are long runs of them. Each class has its own."""
    rows, strata = block.rows, block.strata
    folds = np.empty(len(strata), int)
    for own in (np.flatnonzero(strata == each) for each in np.unique(strata)):
        folds[own] = np.arange(len(own)) * N_FOLDS // len(own)
    if rows.is_copy is not None:
        folds = folds[rows.groups]
    bags = (ALL_MEMBERS ^ 1 << folds).astype(np.uint16)
    return type(block)(Observations(RowBlock(rows, 0, bags), len(rows)), threads, setup, info)
