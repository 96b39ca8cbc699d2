"""Which way the rows run along a monotone column, given the other columns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._messages import quoted
from collaboost._training.boosters import BlockBooster
from collaboost._training.boosting import mean_curves, train_curves
from collaboost._training.row_sums import totals
from collaboost._training.training import Training
from collaboost._warnings import warn

# In standard errors. About one column of pure noise in a hundred passes it.
OPPOSED_TREND = 2.5


class _BinSums(NamedTuple):
    """By ordinary bin of a column."""

    column: int
    gradients: Floats  # with the column's own curve taken out of the scores
    hessians: Floats
    variances: Floats


def choose_directions(trial: Training) -> Integers:
    """All the signs. The boosters train the automatic columns freely, and each takes the direction
    whose isotonic regression fits more of its effect."""
    signs, is_auto, _ = trial.named
    curves = train_curves(trial, only_proposes=True, report=lambda done, total: None).curves.tables
    chosen = np.where(is_auto, 1, signs)
    for column, gradients, hessians, _ in _bin_sums(trial, curves, is_auto):
        weights = hessians[hessians > 0]
        effects = gradients[hessians > 0] / weights
        falling, rising = (
            weights @ isotonic_regression(effects, weights=weights, increasing=rises).x ** 2
            for rises in (False, True)
        )
        chosen[column] = 1 if rising >= falling else -1
    return chosen


def warn_of_opposed_constraints(training: Training, curves: Floats) -> None:
    """A constraint in the wrong direction removes a column, which would otherwise go unnoticed."""
    (signs, is_auto, _), labels = training.named, training.loss.labels
    is_given = (signs != 0) & ~is_auto
    for column, gradients, hessians, variances in _bin_sums(training, curves, is_given):
        places = np.arange(len(hessians)) - np.average(np.arange(len(hessians)), weights=hessians)
        if signs[column] * gradients @ places < -OPPOSED_TREND * np.sqrt(variances @ places**2):
            subject = f"probability of {quoted(labels[1])}" if labels else "score"
            asked, seen = ("rise", "falls") if signs[column] > 0 else ("fall", "rises")
            warn(
                f"The {subject} may only {asked} with {quoted(training.features[column].name)}, "
                f"but in the data it {seen}. Check the direction of that constraint."
            )


def _bin_sums(training: Training, curves: Floats, among: Booleans) -> Iterator[_BinSums]:
    if len(columns := np.flatnonzero(among)) == 0:
        return
    by_column = mean_curves(training, curves)
    for column, sums in zip(columns.tolist(), totals(training.boosters.query(_cell_sums, columns))):
        n_ordered = len(by_column[column]) - 1 - training.n_special[column]
        residuals, hessians, variances = sums[:, :n_ordered]
        if hessians.any():
            gradients = residuals + hessians * by_column[column][:n_ordered]
            yield _BinSums(column, gradients, hessians, variances)


def _cell_sums(booster: BlockBooster, threads: ThreadPool, columns: Integers) -> list[Floats]:
    """For each column, its cells' residuals, hessians, and the residuals' variances."""
    matrix, row_scores = booster.matrix, booster.row_scores
    by_row = np.concatenate(
        [
            row_scores.statistics(matrix, chunk, None).reshape(-1, 2, N_MEMBERS).sum(axis=2)
            for chunk in row_scores.chunks
        ]
    )
    residuals, hessians = by_row.T / np.bitwise_count(row_scores.in_bag).clip(1)
    parts = residuals, hessians, hessians * booster.search.params.noise
    return [
        np.array([np.bincount(matrix.codes[c], part, matrix.n_cells[c]) for part in parts])
        for c in columns
    ]
