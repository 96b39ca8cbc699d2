"""Prediction intervals: a second model, of the size of the first one's out-of-bag errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from collaboost._arrays import Floats
from collaboost._datasets.dataset import BinnedRows, join_rows
from collaboost._datasets.local_dataset import LocalDataset
from collaboost._datasets.options import FitOptions
from collaboost._features.rare_levels import USUAL_CELL_SIZE
from collaboost._features.target import scaled_to_mean_one
from collaboost._losses.registry import regression_loss
from collaboost._model.axes import KnotAxis
from collaboost._model.intervals import LEVELS, MOST_COVERAGE, Intervals
from collaboost._model.terms import Term
from collaboost._training.fitted import Fitted
from collaboost._training.preparation import start_training
from collaboost._training.training import Training

# Sizes of errors vary in proportion to their mean, as under the gamma loss, but can be 0.
POWER = 1.7


def fit_intervals(
    training: Training, fitted: Fitted, fit_terms: Callable[[Training], Fitted]
) -> Intervals:
    options, held_out = training.options, fitted.out_of_bag.held_out
    if len(held_out.target) == 0:
        raise ValueError("Prediction intervals need rows that are out of a bag, and none is.")
    errors = held_out.target - training.loss.predict(held_out.scores)
    floor = 0.0 if held_out.target.min() >= 0 else None
    rows = join_rows(*fitted.held_out_rows())
    exposure_terms, scales = list[Term](), np.ones(len(rows))
    if (
        exposures := rows.exposures
    ) is not None:  # The intervals are for totals, and each row is one.
        features, values = training.features, rows.values
        assert values is not None
        index = training.info.exposure_index
        errors, rows = errors * exposures, replace(rows, weights=rows.weights / exposures)
        exposure_terms = [_exposure_term(index, exposures, np.abs(errors), rows.weights)]
        scales = np.exp(exposure_terms[0].evaluate(features, values)[:, 0])
    if not errors.any():
        return Intervals((), np.zeros(1), np.zeros(len(LEVELS)), floor)

    errors = errors / scales
    dataset = _dataset(training, rows, np.abs(errors))
    plain = FitOptions(
        slopes=options.slopes,
        min_cell_size=options.min_cell_size,
        max_rounds=options.max_rounds,
        seed=options.seed,
    )
    (second,) = start_training(dataset, plain)
    spread = fit_terms(second)
    numbers, sizes = spread.out_of_bag
    if len(numbers) == 0:
        raise ValueError("There are too few rows or groups for prediction intervals.")
    ratios = errors[numbers] / np.exp(sizes.scores[:, 0])
    weights = sizes.weights
    counts = 1 if rows.counts is None else rows.counts[numbers]
    n_effective = float(weights.sum() ** 2 / (weights**2 / counts).sum())
    # A new error is the least or the greatest of all with a chance of 2 in n + 1.
    most = np.floor(100 * (n_effective - 1) / (n_effective + 1) + 1e-6) / 100
    return Intervals(
        terms=(*spread.terms, *exposure_terms),
        intercept=spread.intercept,
        multiples=_rounded(_quantiles(ratios, weights, n_effective), n_effective),
        floor=floor,
        most_coverage=float(min(most, MOST_COVERAGE)),
    )


def _exposure_term(index: int, exposures: Floats, sizes: Floats, weights: Floats) -> Term:
    """The spread is a power of the exposure: a half for a sum of independent amounts, and 1 for a
    rate that holds throughout. The knots reach well beyond the training rows'."""
    from scipy.optimize import minimize_scalar

    logs = np.log(exposures)
    centre = np.average(logs, weights=weights)

    def deviance(power: float) -> float:
        """The gamma deviance, up to a rising function."""
        return float(weights @ (sizes * np.exp(power * (centre - logs))))

    varies = np.ptp(logs) > 0 and sizes.any()
    power = minimize_scalar(deviance, bounds=(0, 1.5)).x if varies else 0.5
    low, high = np.floor(np.log10(np.quantile(exposures, [0.01, 0.99])))
    knots = np.array(
        [float(f"{m}e{e:.0f}") for e in np.arange(low - 1, high + 3) for m in (1, 2, 5)]
    )
    values = np.append(power * (np.log(knots) - centre), 0.0)
    return Term((KnotAxis(index, knots),), values[:, None])


def _dataset(training: Training, rows: BinnedRows, target: Floats) -> LocalDataset:
    """The parts of a counted row share its number, and stay together."""
    rows = BinnedRows(
        matrix=rows.matrix,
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
        exposure=None,
        n_counted=None,
    )
    return LocalDataset(info, rows, training.threads)


def _quantiles(values: Floats, weights: Floats, n_effective: float) -> Floats:
    """A new value is as likely to fall in any of the gaps, including the two at the ends."""
    order, usual = np.argsort(values), weights.sum() / n_effective
    shares = (np.cumsum(weights[order]) - (weights[order] - usual) / 2) / (weights.sum() + usual)
    return np.interp(LEVELS, shares, values[order])


def _rounded(multiples: Floats, n_effective: float) -> Floats:
    """To two digits, so that none is a row's own error, and outward where few rows lie beyond."""
    units = 10 ** (np.floor(np.log10(np.abs(multiples).clip(1e-100))) - 1)
    digits = multiples / units
    is_end = np.minimum(LEVELS, 1 - LEVELS) * n_effective < USUAL_CELL_SIZE
    outward = np.where(LEVELS < 0.5, np.floor(digits), np.ceil(digits))
    return np.array([float(f"{x:.2g}") for x in np.where(is_end, outward, digits.round()) * units])
