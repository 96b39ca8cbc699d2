"""Deciding from training data what each column is, and where its bins end."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._compute.jit import kernel
from collaboost._compute.threads import ThreadPool
from collaboost._features.bins import row_chunks
from collaboost._features.cuts import Binning, ColumnSample, Rounding, find_cuts
from collaboost._features.feature import Feature, Kind, LevelGroups, Unit
from collaboost._features.level_groups import with_groups
from collaboost._features.ranges import stored_range
from collaboost._features.rare_levels import LevelCounts, Naming, Observed, count_levels
from collaboost._features.table import Table
from collaboost._messages import quoted
from collaboost._warnings import warn

MAX_LEVELS = 100_000
ROWS_FOR_QUANTILES = 100_000
# Text is an identifier when it has this many levels, and this share of its cells are one of a kind.
ID_LEVELS, ID_SHARE = 10, 0.75


def infer_features(
    table: Table,
    binning: Binning,
    threads: ThreadPool,
    weights: Floats | None = None,
    observed: Observed | None = None,
    min_cell_size: float | None = None,
    level_groups: Mapping[int, LevelGroups] | None = None,
) -> tuple[Feature, ...]:
    n_rows, n_columns = table.values.shape
    names = table.names or default_names(n_columns)
    observed = observed or Observed()
    naming = Naming(observed.totals(n_rows), min_cell_size, binning.as_in_paper)
    extremes = find_extremes(table.values, threads)
    sampled = quantile_rows(n_rows, binning)
    sample = table.values if sampled is None else table.values[sampled]

    if weights is not None and sampled is not None:
        weights = weights[sampled]

    def describe(column: int) -> Feature:
        if column in table.levels:
            counts = count_levels(table, column, observed)
            order = table.levels[column] if column in table.ordered else None
            has_missing, groups = bool(extremes[2, column]), (level_groups or {}).get(column, ())
            return describe_text(names[column], counts, has_missing, order, naming, groups)
        kind, own = table.kinds[column], ColumnSample(sample[:, column], weights, sampled is None)
        numbers = NumberColumn(names[column], kind, table.units.get(column), extremes[:, column])
        return describe_numbers(numbers, own, binning, naming)

    # Short columns are all interpreter time, which threads cannot share.
    numbers = [column for column in range(n_columns) if column not in table.levels]
    features = dict(zip(numbers, threads.map(describe, numbers, 25 * len(sample))))
    for column in table.levels:  # In this thread, where warnings are recorded.
        features[column] = describe(column)
        warn_of_odd_text(features[column], table.levels[column])
    return tuple(features[column] for column in range(n_columns))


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


def merge_extremes(parts: list[Floats]) -> Floats:
    low, high, n_missing = np.stack(parts, axis=1)
    return np.stack([low.min(axis=0), high.max(axis=0), n_missing.sum(axis=0)])


def find_extremes(values: Floats, threads: ThreadPool) -> Floats:
    """(lowest value, highest value, number of missing values) × columns."""
    chunks = row_chunks(*values.shape)
    return merge_extremes(threads.map(lambda rows: _extremes(values[rows]), chunks, values.size))


class NumberColumn(NamedTuple):
    name: str
    kind: Kind
    unit: Unit | None
    extremes: Floats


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


def is_identifier(counts: LevelCounts) -> bool:
    n_single = sum(count == 1 for count in counts.observations.values())
    return len(counts.rows) >= ID_LEVELS and n_single > ID_SHARE * counts.observations.total()


def refuse_many_levels(name: str, n_levels: int) -> None:
    if n_levels > MAX_LEVELS:
        raise ValueError(
            f"Column {quoted(name)} has {n_levels:,} levels, and the limit is {MAX_LEVELS:,}. "
            "Leave it out, or merge its rare levels."
        )


def describe_text(
    name: str,
    counts: LevelCounts,
    has_missing: bool,
    order: list[str] | None,
    naming: Naming,
    groups: LevelGroups,
) -> Feature:
    if not counts.rows or (is_identifier(counts) and not groups):
        return Feature(name, "ignored", has_missing=has_missing)
    refuse_many_levels(name, len(counts.rows))
    levels = tuple(level for level in order or sorted(counts.rows) if level in counts.rows)
    feature = Feature(
        name, "categorical", levels=levels, has_missing=has_missing, is_ordered=order is not None
    )
    return naming.pooled(with_groups(feature, groups) if groups else feature, counts)


def warn_of_odd_text(feature: Feature, levels: list[str] | None) -> None:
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
