"""Choosing the calendar features that a model may use."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Booleans, Floats
from collaboost._compute.executor import Executor
from collaboost._compute.threads import ThreadPool
from collaboost._features.calendar import dates_with_parts
from collaboost._features.calendar_parts import DatePart
from collaboost._features.feature import Feature
from collaboost._losses.derivatives import N_MEMBERS
from collaboost._training.boosters import BlockBooster
from collaboost._training.seasonality import Series, has_pattern

MOST_OUTPUTS_TESTED = 10


class CalendarColumn(NamedTuple):
    column: int
    source: DatePart
    place: int  # of its date among the rows' `dates`
    is_named: bool  # by an option, so that it is used without a test


def calendar_columns(
    features: Sequence[Feature], is_alone: Booleans, named: Collection[int]
) -> list[CalendarColumn]:
    """Those that may be used. A part of a constrained date would undo the constraint."""
    dates = dates_with_parts(features)
    return [
        CalendarColumn(column, source, dates.index(source.date), column in named)
        for column, source in enumerate(feature.calendar for feature in features)
        if source is not None and not is_alone[source.date]
    ]


def with_patterns(
    boosters: Executor[BlockBooster], candidates: Sequence[CalendarColumn]
) -> list[CalendarColumn]:
    """The boosters have just trained the curves of the other columns."""
    return [each for each in candidates if each.is_named or _has_pattern(boosters, each)]


def _has_pattern(boosters: Executor[BlockBooster], candidate: CalendarColumn) -> bool:
    part = candidate.source.part
    times, sums = _by_time(*map(np.concatenate, zip(*boosters.query(_time_sums, candidate))))
    phases = (part.of(times * part.unit) - part.first).astype(np.intp)
    outputs = np.argsort(-sums[..., 1].sum(axis=0), kind="stable")[:MOST_OUTPUTS_TESTED]
    for residuals, hessians in sums.transpose(1, 2, 0)[outputs]:
        kept = hessians > 1e-6 * hessians.max(initial=0)
        series = Series(times[kept], phases[kept], residuals[kept] / hessians[kept], hessians[kept])
        if has_pattern(series, part.period, len(outputs)):
            return True
    return False


def _time_sums(
    booster: BlockBooster, threads: ThreadPool, candidate: CalendarColumn
) -> tuple[Floats, Floats]:
    """The days or hours that have rows, and their sums as times × outputs × (residual, hessian).

    The date's own curve is put back into the residuals, since it may hold the pattern.
    """
    assert booster.rows.dates is not None
    matrix, date = booster.matrix, candidate.source.date
    curve, sums = booster.search.sums[:, matrix.starts[date] : matrix.starts[date + 1]], []
    for chunk in booster.row_scores.chunks:
        stats = booster.row_scores.statistics(matrix, chunk, None)
        hessians = stats[..., N_MEMBERS:]
        residuals = stats[..., :N_MEMBERS] + hessians * curve[:, matrix.codes[date, slice(*chunk)]]
        sums.append(np.stack([residuals.sum(axis=2).T, hessians.sum(axis=2).T], axis=-1))
    times = np.floor(booster.rows.dates[:, candidate.place] / candidate.source.part.unit)
    known = np.flatnonzero(~np.isnan(times))
    return _by_time(times[known], np.concatenate(sums)[known])


def _by_time(times: Floats, sums: Floats) -> tuple[Floats, Floats]:
    distinct, places = np.unique(times, return_inverse=True)
    totals = np.zeros((len(distinct), *sums.shape[1:]))
    np.add.at(totals, places, sums.astype(np.float64))
    return distinct, totals
