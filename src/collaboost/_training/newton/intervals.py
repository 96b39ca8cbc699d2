"""Prediction intervals: a second model, of the size of the first one's out-of-bag errors."""

from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._features.target import scaled_to_mean_one
from collaboost._losses.registry import regression_loss
from collaboost._model.intervals import LEVELS, Intervals
from collaboost._training.dataset import BinnedRows, join_rows
from collaboost._training.local_dataset import LocalDataset
from collaboost._training.newton.finish import Fitted, fit_terms
from collaboost._training.newton.start import NewtonOptions, SizeOptions, Training, start_training

# Sizes of errors vary in proportion to their mean, as under the gamma loss, but can be 0.
POWER = 1.7


def fit_intervals(
    training: Training, fitted: Fitted, options: NewtonOptions, threads: ThreadPool
) -> Intervals:
    held_out = fitted.held_out
    if len(held_out.target) == 0:
        raise ValueError("Prediction intervals need rows that are out of a bag, and none is.")
    errors = held_out.target - training.info.loss.predict(held_out.scores)
    floor = 0.0 if held_out.target.min() >= 0 else None
    if not errors.any():
        return Intervals((), np.zeros(1), np.zeros(len(LEVELS)), floor)

    rows = join_rows(*fitted.held_out_rows())
    dataset = _dataset(training, rows, np.abs(errors), threads)
    plain = NewtonOptions(
        interactions="auto",
        monotone=None,
        learning_rate=None,
        max_rounds=options.max_rounds,
        size=SizeOptions(slopes=options.size.slopes, min_cell_size=options.size.min_cell_size),
        seed=options.seed,
        validation=None,
        subsets=None,
    )
    (second,) = start_training(dataset, plain)
    spread = fit_terms(second, plain, lambda done, total: None)
    if len(spread.numbers) == 0:
        raise ValueError("There are too few rows or groups for prediction intervals.")
    ratios = errors[spread.numbers] / np.exp(spread.held_out.scores[:, 0])
    multiples = _quantiles(ratios, spread.held_out.weights)
    return Intervals(tuple(spread.terms), spread.intercept, multiples, floor)


def _dataset(
    training: Training, rows: BinnedRows, target: Floats, threads: ThreadPool
) -> LocalDataset:
    """The parts of a counted row share its number, and stay together."""
    rows = BinnedRows(
        matrix=rows.matrix,
        dates=rows.dates,
        values=rows.values,
        target=target,
        weights=scaled_to_mean_one(rows.weights),
        groups=rows.numbers if rows.groups is None else rows.groups,
        numbers=np.arange(len(rows)),
    )
    info = replace(
        training.info,
        loss=regression_loss("tweedie", None, {"power": POWER}),
        counts=rows.matrix.by_column(rows.matrix.counts(rows.weights)),
        n_rows=len(rows),
        n_given=len(rows),
        uses_offset=False,
        n_counted=None,
    )
    return LocalDataset(info, rows, threads)


def _quantiles(values: Floats, weights: Floats) -> Floats:
    """A new value is as likely to fall in any of the gaps, including the two at the ends."""
    order = np.argsort(values)
    shares = (np.cumsum(weights[order]) - (weights[order] - weights.mean()) / 2) / (
        weights.sum() + weights.mean()
    )
    return np.interp(LEVELS, shares, values[order])
