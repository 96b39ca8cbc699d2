"""Choosing calendar features, by whether the residuals repeat with a period or only wander.

Out-of-bag rows cannot tell: they lie among the training rows in time, so any slow change looks
like a season to them. Here the series is taken to be a random walk with a drift, seen through
noise. A pattern must stand out from that, and must be alike in the series' two halves.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from collaboost._arrays import Floats, Integers
from collaboost._compute.threads import ThreadPool
from collaboost._features.calendar_parts import DatePart
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._training.boosters import BlockBooster
from collaboost._training.training import Training

MOST_OUTPUTS_TESTED = 10

# The chance of finding a pattern where there is none, for each shape that is tried.
FALSE_ALARMS = 0.002
WAVES = (1, 3, 12)
# The walk's variance over a usual gap, as a multiple of the noise of a usual point.
WALK_RATIOS = np.append(0, 10.0 ** np.arange(-6, 3.1, 0.5))
FEWEST_POINTS, MOST_VALUES = 12, 5_000_000
# This share of the points must be at a time of the period that another period has too.
REPEATED_SHARE = 0.9


def seasonal_columns(training: Training) -> list[int]:
    """The calendar features to use. The boosters have just trained the other columns' curves."""
    named = training.named.columns + training.required
    return [
        index
        for index, source in enumerate(feature.calendar for feature in training.features)
        # A part of a constrained date would undo the constraint.
        if source is not None and not training.is_alone[source.date]
        if index in named or _is_seasonal(training, source)
    ]


def _is_seasonal(training: Training, source: DatePart) -> bool:
    part, by_block = source.part, training.boosters.query(_time_sums, source)
    times, sums = _by_time(*map(np.concatenate, zip(*by_block)))
    phases = (part.of(times * part.unit) - part.first).astype(np.intp)
    outputs = np.argsort(-sums[..., 1].sum(axis=0), kind="stable")[:MOST_OUTPUTS_TESTED]
    for residuals, hessians in sums.transpose(1, 2, 0)[outputs]:
        kept = hessians > 1e-6 * hessians.max(initial=0)
        series = Series(times[kept], phases[kept], residuals[kept] / hessians[kept], hessians[kept])
        if has_pattern(series, part.period, len(outputs)):
            return True
    return False


def _time_sums(
    booster: BlockBooster, threads: ThreadPool, source: DatePart
) -> tuple[Floats, Floats]:
    """The days or hours that have rows, and their sums as times × outputs × (residual, hessian).

    The date's own curve is put back into the residuals, since it may hold the pattern.
    """
    assert booster.rows.values is not None
    matrix, date = booster.matrix, source.date
    curve, sums = booster.search.sums[:, matrix.starts[date] : matrix.starts[date + 1]], []
    for chunk in booster.row_scores.chunks:
        stats = booster.row_scores.statistics(matrix, chunk, None)
        hessians = stats[..., N_MEMBERS:]
        residuals = stats[..., :N_MEMBERS] + hessians * curve[:, matrix.codes[date, slice(*chunk)]]
        sums.append(np.stack([residuals.sum(axis=2).T, hessians.sum(axis=2).T], axis=-1))
    times = np.floor(booster.rows.values[:, date] / source.part.unit)
    known = np.flatnonzero(~np.isnan(times))
    return _by_time(times[known], np.concatenate(sums)[known])


def _by_time(times: Floats, sums: Floats) -> tuple[Floats, Floats]:
    distinct, places = np.unique(times, return_inverse=True)
    totals = np.zeros((len(distinct), *sums.shape[1:]))
    np.add.at(totals, places, sums.astype(np.float64))
    return distinct, totals


class Series(NamedTuple):
    times: Floats  # rising, in units such as days
    phases: Integers  # each time's place in the period, from 0
    values: Floats
    precisions: Floats  # inversely proportional to the variance of each value's noise


def has_pattern(series: Series, period: int, n_series: int) -> bool:
    """`n_series` is how many are tested for the same pattern."""
    series = Series._make(each[-(MOST_VALUES // period) :] for each in series)
    if len(series.times) < FEWEST_POINTS or not _repeats(series, period):
        return False
    if not (changes := np.diff(series.values)).any():
        return False
    factor = _likeliest_walk(series, changes, np.diff(_waves(series.phases, period, 2), axis=0))
    drift = _whitened(factor, np.diff(series.times))
    drift /= np.linalg.norm(drift)

    def without_drift(differences: Floats) -> Floats:
        white = _whitened(factor, differences)
        return np.asarray(white - np.multiply.outer(drift, drift @ white))

    target = without_drift(changes)
    return any(
        _is_explained(target, without_drift(np.diff(shapes, axis=0)), FALSE_ALARMS / n_series)
        for shapes in _shapes(series.phases, period)
    )


def _repeats(series: Series, period: int) -> bool:
    twelfths = series.phases * 12 // period
    first, last = np.full(12, np.inf), np.full(12, -np.inf)
    np.minimum.at(first, twelfths, series.times)
    np.maximum.at(last, twelfths, series.times)
    return bool(np.mean((last - first > period / 2)[twelfths]) >= REPEATED_SHARE)


def _waves(phases: Integers, period: int, count: int) -> Floats:
    angles = np.outer(phases, np.arange(1, count + 1)) * (2 * np.pi / period)
    return np.hstack([np.sin(angles), np.cos(angles)])


def _shapes(phases: Integers, period: int) -> Iterator[Floats]:
    """Points × shapes: ever more waves, and then a value for each phase."""
    yield from (_waves(phases, period, count) for count in WAVES if 2 * count + 1 < period)
    yield (phases[:, None] == np.unique(phases)).astype(float)


def _whitened(factor: Floats, differences: Floats) -> Floats:
    return np.asarray(linalg.solve_banded((1, 0), factor, differences))


def _likeliest_walk(series: Series, changes: Floats, waves: Floats) -> Floats:
    """The banded Cholesky factor of the covariance of the changes from point to point.

    The likelihood is restricted to what a drift and the `waves` leave, or the walk would be made
    large enough to pass for a pattern.
    """
    gaps, noises = np.diff(series.times), np.median(series.precisions) / series.precisions
    known = linalg.orth(np.column_stack([gaps / gaps.max(), waves]), rcond=1e-9)

    def factor_at(ratio: float) -> Floats:
        variances = noises[:-1] + noises[1:] + ratio * gaps / np.median(gaps)
        return np.asarray(linalg.cholesky_banded([variances, -noises[1:]], lower=True))

    def deviance(factor: Floats) -> float:
        white = _whitened(factor, np.column_stack([known, changes]))
        *sizes, rest = np.abs(np.diagonal(np.linalg.qr(white, mode="r"))) + 1e-150
        n_left = len(changes) - len(sizes)
        return float(n_left * np.log(rest) + np.log(sizes).sum() + np.log(factor[0]).sum())

    return min(map(factor_at, WALK_RATIOS), key=deviance)


def _is_explained(target: Floats, shapes: Floats, level: float) -> bool:
    sizes, directions = np.linalg.eigh(shapes.T @ shapes)
    is_seen = sizes > 1e-9 * len(target)
    basis = shapes @ (directions[:, is_seen] / np.sqrt(sizes[is_seen]))
    n_shapes, half = basis.shape[1], len(target) // 2
    if n_shapes == 0 or (n_left := len(target) - 1 - n_shapes) < n_shapes / 2:
        return False
    earlier, later = target[:half] @ basis[:half], target[half:] @ basis[half:]
    shared, apart = np.square(earlier + later).sum(), np.square(earlier - later).sum()
    noise = max(target @ target - shared, 1e-12 * shared, 1e-300) / n_left
    is_significant = special.fdtrc(n_shapes, n_left, shared / n_shapes / noise) < level
    # That is, but for noise, each half's pattern would lower the error in the other half.
    is_alike = shared - n_shapes * noise > 3 * (apart - n_shapes * noise)
    return bool(is_significant and is_alike)
