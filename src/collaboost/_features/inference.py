"""Deciding from training data what each column is, and where its bins end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._compute.threads import ThreadPool
from collaboost._features.bins import row_chunks
from collaboost._features.calendar import SeenValues, merge_seen_values, seen_values
from collaboost._features.cuts import Binning, ColumnSample, Rounding, find_cuts
from collaboost._features.feature import Feature, Kind, LevelGroups, Unit
from collaboost._features.level_groups import with_groups
from collaboost._features.ranges import stored_range
from collaboost._features.rare_levels import (
    NO_LEVELS,
    LevelCounts,
    Naming,
    Observed,
    Totals,
    count_levels,
)
from collaboost._features.table import Table
from collaboost._messages import quoted
from collaboost._warnings import warn

MAX_LEVELS = 100_000
ROWS_FOR_QUANTILES = 100_000
# Text is an identifier when it has this many levels, and this share of its cells are one of a kind.
ID_LEVELS, ID_SHARE = 10, 0.75


class NumberColumn(NamedTuple):
    name: str
    kind: Kind
    unit: Unit | None
    extremes: Floats


# Cuts need a sample of the values, which is taken wherever the rows are.
Describe: TypeAlias = Callable[[dict[int, NumberColumn], Binning, Naming], list[Feature]]


@dataclass(frozen=True, kw_only=True)
class TableSummary:
    """What a table's columns hold, without any of its rows. Those of its parts add up."""

    given_names: tuple[str, ...] | None
    kinds: tuple[Kind | None, ...]  # None while a column has shown no value
    extremes: Floats
    levels: dict[int, LevelCounts | None]  # None for an id with too many to keep
    orders: dict[int, list[str]]  # of levels, where one is declared
    units: dict[int, Unit]
    calendar: SeenValues
    totals: Totals  # A group counts once in each part. The trained model is checked again.

    @property
    def names(self) -> tuple[str, ...]:
        return self.given_names or default_names(len(self.kinds))


def summarise(table: Table, observed: Observed, threads: ThreadPool) -> TableSummary:
    n_rows, extremes = len(table.values), _find_extremes(table.values, threads)
    return TableSummary(
        given_names=table.names,
        kinds=tuple(kind if n < n_rows else None for kind, n in zip(table.kinds, extremes[2])),
        extremes=extremes,
        levels={column: count_levels(table, column, observed) for column in table.levels},
        orders={column: table.levels[column] for column in table.ordered},
        units=table.units,
        calendar=seen_values(table),
        totals=observed.totals(n_rows),
    )


def add_summaries(parts: Sequence[TableSummary]) -> TableSummary:
    """The levels of a large id are dropped, so that the sum stays small."""
    if len({(part.given_names, len(part.kinds)) for part in parts}) > 1:
        raise ValueError("The partitions do not all have the same columns.")
    names, kinds = parts[0].names, []
    for name, seen in zip(names, zip(*(part.kinds for part in parts))):
        if len(found := sorted(set(seen) - {None})) > 1:
            raise ValueError(
                f"Column {quoted(name)} is {' in some partitions and '.join(found)} in others."
            )
        kinds.append(found[0] if found else None)
    orders = {column: order for part in parts for column, order in part.orders.items()}
    return TableSummary(
        given_names=parts[0].given_names,
        kinds=tuple(kinds),
        extremes=_merge_extremes([part.extremes for part in parts]),
        levels={
            column: _add_levels(names[column], [p.levels.get(column, NO_LEVELS) for p in parts])
            for column in sorted({column for part in parts for column in part.levels})
        },
        # An order holds only if every part that has the column's levels declares it.
        orders={
            column: order
            for column, order in orders.items()
            if all(part.orders.get(column) == order for part in parts if column in part.levels)
        },
        units={column: unit for part in parts for column, unit in part.units.items()},
        calendar=merge_seen_values([part.calendar for part in parts]),
        totals=Totals(*map(sum, zip(*(part.totals for part in parts)))),
    )


def _add_levels(name: str, parts: list[LevelCounts | None]) -> LevelCounts | None:
    total = sum(filter(None, parts), NO_LEVELS)
    if None in parts or (len(total.rows) > MAX_LEVELS and _is_identifier(total)):
        return None
    _refuse_many_levels(name, len(total.rows))
    return total


def features_from(
    summary: TableSummary,
    describe: Describe,
    binning: Binning,
    min_cell_size: float | None,
    level_groups: Mapping[int, LevelGroups],
) -> tuple[Feature, ...]:
    names, naming = summary.names, Naming(summary.totals, min_cell_size, binning.as_in_paper)
    numbers = {
        c: NumberColumn(names[c], kind or "numeric", summary.units.get(c), summary.extremes[:, c])
        for c, kind in enumerate(summary.kinds)
        if c not in summary.levels
    }
    features = dict(zip(numbers, describe(numbers, binning, naming)))
    for c, counts in summary.levels.items():
        has_missing, order = bool(summary.extremes[2, c]), summary.orders.get(c)
        features[c] = _describe_text(
            names[c], counts or NO_LEVELS, has_missing, order, naming, level_groups.get(c, ())
        )
        _warn_of_odd_text(features[c], None if counts is None else sorted(counts.rows))
    return tuple(features[column] for column in range(len(names)))


def describe_in_memory(table: Table, weights: Floats | None, threads: ThreadPool) -> Describe:
    def describe(
        columns: dict[int, NumberColumn], binning: Binning, naming: Naming
    ) -> list[Feature]:
        sampled = quantile_rows(len(table.values), binning)
        rows = slice(None) if sampled is None else sampled
        values, own_weights = table.values[rows], None if weights is None else weights[rows]

        def one(column: int) -> Feature:
            sample = ColumnSample(values[:, column], own_weights, sampled is None)
            return describe_numbers(columns[column], sample, binning, naming)

        # Short columns are all interpreter time, which threads cannot share.
        return threads.map(one, list(columns), 25 * len(values))

    return describe


def infer_features(
    table: Table, binning: Binning, threads: ThreadPool, weights: Floats | None = None
) -> tuple[Feature, ...]:
    """Of a table in memory, with nothing declared."""
    summary = summarise(table, Observed(), threads)
    return features_from(summary, describe_in_memory(table, weights, threads), binning, None, {})


def default_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(n_columns))


def quantile_rows(n_rows: int, binning: Binning) -> Integers | None:
    """The rows that decide the bins, or None for all: one from each stretch of the table."""
    if binning.max_bins is None or n_rows <= ROWS_FOR_QUANTILES:
        return None
    edges = np.arange(ROWS_FOR_QUANTILES + 1) * n_rows // ROWS_FOR_QUANTILES
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


@kernel
def _extremes(values: Floats) -> Floats:
    found = np.empty((3, values.shape[1]))
    low, high, n_missing = found[0], found[1], found[2]
    for column in range(values.shape[1]):
        low[column], high[column], n_missing[column] = np.inf, -np.inf, 0.0
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]
            n_missing[column] += value != value
    return found


def _merge_extremes(parts: list[Floats]) -> Floats:
    low, high, n_missing = np.stack(parts, axis=1)
    return np.stack([low.min(axis=0), high.max(axis=0), n_missing.sum(axis=0)])


def _find_extremes(values: Floats, threads: ThreadPool) -> Floats:
    """(lowest value, highest value, number of missing values) × columns."""
    chunks = row_chunks(*values.shape)
    return _merge_extremes(threads.map(lambda rows: _extremes(values[rows]), chunks, values.size))


def describe_numbers(
    column: NumberColumn, sample: ColumnSample, binning: Binning, naming: Naming
) -> Feature:
    name, kind, unit, extremes = column
    low, high, n_missing = extremes.tolist()
    if low > high:
        return Feature(name, "ignored", has_missing=True)
    rounding: Rounding = "date" if kind == "date" else "seconds" if unit else "decimal"
    ends = low, high
    if not binning.as_in_paper and kind != "boolean":
        # A value that many rows share may still be one group's.
        ends = stored_range(
            sample.values, ends, np.inf if naming.totals.groups else naming.least, rounding
        )
    return Feature(
        name,
        kind,
        find_cuts(sample, (low, high), binning, rounding, naming.least),
        range=ends,
        has_missing=n_missing > 0,
        unit=unit,
        is_float32=_is_float32(sample.values),
        has_whole_numbers=kind == "numeric" and not (np.floor(sample.values) < sample.values).any(),
    )


def _is_float32(values: Floats) -> bool:
    some = np.clip(values[:: 1 + len(values) // 200], -1e38, 1e38)
    return not np.any(np.abs(some.astype(np.float32) - some) > 0) and bool(np.any(some % 1 > 0))


def _is_identifier(counts: LevelCounts) -> bool:
    n_single = sum(count == 1 for count in counts.observations.values())
    return len(counts.rows) >= ID_LEVELS and n_single > ID_SHARE * counts.observations.total()


def _refuse_many_levels(name: str, n_levels: int) -> None:
    if n_levels > MAX_LEVELS:
        raise ValueError(
            f"Column {quoted(name)} has {n_levels:,} levels, and the limit is {MAX_LEVELS:,}. "
            "Leave it out, or merge its rare levels."
        )


def _describe_text(
    name: str,
    counts: LevelCounts,
    has_missing: bool,
    order: list[str] | None,
    naming: Naming,
    groups: LevelGroups,
) -> Feature:
    if not counts.rows or (_is_identifier(counts) and not groups):
        return Feature(name, "ignored", has_missing=has_missing)
    _refuse_many_levels(name, len(counts.rows))
    levels = tuple(level for level in order or sorted(counts.rows) if level in counts.rows)
    feature = Feature(
        name, "categorical", levels=levels, has_missing=has_missing, is_ordered=order is not None
    )
    return naming.pooled(with_groups(feature, groups) if groups else feature, counts)


def _warn_of_odd_text(feature: Feature, levels: list[str] | None) -> None:
    """`levels` is None where there were too many to keep."""
    some = [] if levels is None else levels[:1000] + levels[1000:][-1000:]
    words = [level for level in some if not _is_number(level)]
    stray = len(some) > 20 and 0 < len(words) <= 3
    name = quoted(feature.name)
    cause = (
        f"It holds numbers, but for {quoted(words[0])}: make that a missing value." if stray else ""
    )
    if feature.kind == "ignored" and (levels is None or len(levels) > 1):
        warn(
            f"Column {name} looks like an id: too few observations share its values. "
            f"It is left out of the model. If it is no id, lower min_cell_size.",
            cause,
        )
    elif stray:
        warn(f"Column {name} is read as {len(levels or ()):,} categories.", cause)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
