"""Which way the rows run along a monotone column, given the other columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._datasets.dataset import DatasetInfo
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._messages import quoted
from collaboost._training.boosters import BlockBooster
from collaboost._training.boosting import Boosters, BoostingParams, train_curves
from collaboost._warnings import warn

# In standard errors. About one column of pure noise in a hundred passes it.
OPPOSED_TREND = 2.5


class _BinSums(NamedTuple):
    """By ordinary bin of a column."""

    column: int
    gradients: Floats  # with the column's own curve taken out of the scores
    hessians: Floats
    variances: Floats


def choose_directions(boosters: Boosters, params: BoostingParams, is_auto: Booleans) -> Integers:
    """All the signs. The boosters train those columns freely, and each takes the direction whose
    isotonic regression fits more of its effect."""
    signs = params.signs * ~is_auto
    free = replace(params, signs=signs, interactions=0, only_proposes=True)
    curves = train_curves(boosters, free, lambda done, total: None).curves.tables
    chosen = params.signs.copy()
    for column, gradients, hessians, _ in _bin_sums(boosters, params, curves, is_auto):
        weights = hessians[hessians > 0]
        effects = gradients[hessians > 0] / weights
        falling, rising = (
            weights @ isotonic_regression(effects, weights=weights, increasing=rises).x ** 2
            for rises in (False, True)
        )
        chosen[column] = 1 if rising >= falling else -1
    return chosen


def warn_of_opposed_constraints(
    boosters: Boosters, params: BoostingParams, info: DatasetInfo, curves: Floats, among: Booleans
) -> None:
    """A constraint in the wrong direction removes a column, which would otherwise go unnoticed."""
    for column, gradients, hessians, variances in _bin_sums(boosters, params, curves, among):
        places = np.arange(len(hessians)) - np.average(np.arange(len(hessians)), weights=hessians)
        sign = params.signs[column]
        if sign * gradients @ places < -OPPOSED_TREND * np.sqrt(variances @ places**2):
            subject = (
                f"probability of {quoted(info.loss.labels[1])}" if info.loss.labels else "score"
            )
            asked, seen = ("rise", "falls") if sign > 0 else ("fall", "rises")
            warn(
                f"The {subject} may only {asked} with {quoted(info.features[column].name)}, but "
                f"in the data it {seen}. Check the direction of that constraint."
            )


def _bin_sums(
    boosters: Boosters, params: BoostingParams, curves: Floats, among: Booleans
) -> Iterator[_BinSums]:
    if len(columns := np.flatnonzero(among)) == 0:
        return
    by_column = np.split(curves[0].mean(axis=1), np.cumsum(list(map(len, params.counts)))[:-1])
    for column, *found in zip(columns.tolist(), *boosters.query(_cell_sums, columns)):
        n_ordered = len(by_column[column]) - 1 - params.n_special[column]
        residuals, hessians, variances = np.sum(found, axis=0)[:, :n_ordered]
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
