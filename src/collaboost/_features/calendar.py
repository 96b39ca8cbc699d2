"""Calendar features: the parts of date columns, which are numbered after the input columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.calendar_parts import (
    MONTH_ENDS,
    PARTS,
    TIME_OF_YEAR,
    WEEKDAY,
    WEEKDAYS,
    DatePart,
)
from collaboost._features.cuts import USUAL_BINS
from collaboost._features.feature import Feature
from collaboost._features.table import Table

SeenValues: TypeAlias = dict[DatePart, frozenset[int]]

# A pattern cannot be told from a trend until it has come round about twice.
LEAST_PERIODS = 1.8


def input_columns(features: Sequence[Feature]) -> list[Feature]:
    return [feature for feature in features if feature.calendar is None]


def column_of(index: int, features: Sequence[Feature]) -> int:
    """The input column that a feature is, or is a part of."""
    source = features[index].calendar
    return index if source is None else source.date


def calendar_feature(source: DatePart, date: Feature, weekdays: Collection[str]) -> Feature:
    """It has no cuts yet. A weekday's levels are those of `weekdays`."""
    name, part = f"{date.name} ({source.name})", source.part
    plain = Feature(name, "numeric", has_missing=date.has_missing, calendar=source)
    if part is WEEKDAY:
        levels = tuple(day for day in WEEKDAYS if day in weekdays)
        return replace(plain, kind="categorical", levels=levels, is_ordered=True)
    return replace(plain, range=(float(part.first), float(part.last)), has_whole_numbers=True)


def seen_values(table: Table) -> SeenValues:
    found = {}
    for column in (index for index, kind in enumerate(table.kinds) if kind == "date"):
        dates = table.values[:, column]
        for name, part in PARTS.items():
            counts = np.bincount(part.of(dates[~np.isnan(dates)]).astype(np.intp))
            found[DatePart(column, name)] = frozenset(np.flatnonzero(counts).tolist())
    return found


def merge_seen_values(parts: Sequence[SeenValues]) -> SeenValues:
    sources = {source for seen in parts for source in seen}
    return {s: frozenset().union(*(seen.get(s, ()) for seen in parts)) for s in sources}


def offered_features(
    columns: Sequence[Feature], seen: SeenValues, max_bins: int | None
) -> tuple[Feature, ...]:
    """The parts that vary and repeat in training, unless a column already has their name."""
    offered, names = [], {column.name for column in columns}
    for source in sorted(seen, key=lambda each: (each.date, list(PARTS).index(each.name))):
        date, part, values = columns[source.date], source.part, np.array(sorted(seen[source]))
        first, last = date.range or (0.0, 0.0)
        if len(values) < 2 or last - first < LEAST_PERIODS * part.period * part.unit:
            continue
        feature = calendar_feature(source, date, list(map(part.text, values.tolist())))
        if feature.kind == "numeric":
            feature = replace(feature, cuts=_cuts(values, part is TIME_OF_YEAR, max_bins))
        offered += [feature] * (feature.name not in names)
    return tuple(offered)


def _cuts(values: Integers, are_days: bool, max_bins: int | None) -> Floats:
    cuts = values[1:] - 1
    if are_days:  # Monthly rows stand for their months, on whichever day they are dated.
        month_ends = np.append(0, MONTH_ENDS)[np.searchsorted(MONTH_ENDS, cuts, side="right")]
        cuts = np.where(month_ends >= values[:-1], month_ends, cuts)
    # With the usual bins, each day of the year has one, so that a holiday can stand out.
    if max_bins is not None and max_bins < min(len(values), USUAL_BINS):
        cuts = cuts[np.arange(1, max_bins) * len(values) // max_bins - 1]
    return cuts.astype(np.float64)


def with_calendar_values(values: Floats, features: Sequence[Feature]) -> Floats:
    """The input columns' values, and then the calendar features'. A weekday is its cell number."""
    derived = []
    for feature in features[values.shape[1] :]:
        assert feature.calendar is not None
        own = feature.calendar.part.of(values[:, feature.calendar.date])
        if feature.kind == "categorical":
            cell_of = {level: cell for cell, level in enumerate(feature.levels)}
            cells = [*(cell_of.get(day, feature.missing_cell + 1) for day in WEEKDAYS), np.nan]
            own = np.take(cells, np.nan_to_num(own, nan=-1).astype(np.intp))
        derived.append(own)
    return np.vstack([values.T, *derived]).T if derived else values
