"""Any column, in the model or not, cut into a few readable bands by which to sum rows."""

from dataclasses import replace
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._features.cuts import Binning, ColumnSample, Rounding, find_cuts
from collaboost._features.exposure import column_index
from collaboost._features.feature import MISSING, OTHER, Feature, value_text
from collaboost._features.table import (
    Column,
    TableLike,
    as_frame,
    column_names,
    read_objects,
    read_series,
    read_table,
)
from collaboost._features.target import as_vector, target_name
from collaboost._messages import quoted, suggestion
from collaboost._model.axes import IntervalAxis
from collaboost._model.core import ModelCore, distribution_of
from collaboost._model.distributions import cuts_between
from collaboost._model.labelled_rows import Labelled
from collaboost._model.pooling import Limit, Pools, join_thin, limit_of, pools_of

# A column of up to `FEW_VALUES` has a band for each. Any other has about `N_BANDS`.
FEW_VALUES, N_BANDS = 24, 10
# Such a band holds this share of the rows, not counting those with the commonest value.
LEAST_SHARE = 0.05


class Bands(NamedTuple):
    names: list[str]
    of_row: Integers

    def sum(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values, len(self.names)).astype(float)


def event_rates(sizes: Floats, events: Floats) -> dict[str, Floats]:
    """The columns of a table of bands. An empty band has no rate."""
    return {
        "rows": sizes,
        "share": sizes / sizes.sum(),
        "events": events,
        "event_rate": events / np.where(sizes > 0, sizes, np.nan),
    }


class GivenColumn(NamedTuple):
    feature: Feature  # with the levels of these rows, and the model's special values
    values: Floats


def names_in(rows: Labelled) -> list[str]:
    """Of X's columns. Those that are matched by position have the model's names."""
    model = rows.model
    frame, own = as_frame(rows.X), [feature.name for feature in model.features]
    given = None if frame is None else column_names(frame)
    return list(given) if given and (model.match_by_name or set(given) == set(own)) else own


def read_column(rows: Labelled, by: str | int | ArrayLike, option: str = "by") -> GivenColumn:
    """`by` is a column's name or position, or a value for each row. An error calls it `option`."""
    model, X, values, names = rows.model, rows.X, rows.given.values, names_in(rows)
    if isinstance(by, int | np.integer):
        by = names[column_index(option, by, names)]
    if not isinstance(by, str):
        given = _read_values(by, len(values), option)
        # X["region"] must be pooled as "region" is.
        if (name := target_name(by)) in names and _is_column(X, names.index(name), by):
            return read_column(rows, name)
        return given
    if by not in names:
        raise ValueError(f"X has no column {quoted(by)}.{suggestion(by, names)}")
    index, known = next(((i, f) for i, f in enumerate(model.features) if f.name == by), (0, None))
    if known is not None and known.kind not in ("categorical", "ignored"):
        return GivenColumn(known, values[:, index].astype(np.float64))
    if (frame := as_frame(X)) is None:
        cells = np.asarray(X, object)[:, index].tolist()
    else:
        series = frame[:, names.index(by)]
        if known is None or not series.dtype.is_numeric():
            return _given(by, read_series(series, series.dtype))
        cells = series.to_list()
    return _given(by, read_objects(cells, known is not None and known.kind == "categorical"))


def _read_values(by: ArrayLike, n_rows: int, option: str) -> GivenColumn:
    values = as_vector(option, by, n_rows)
    series = nw.from_native(by, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):  # It may declare an order of its levels.
        return _given("", read_series(series, series.dtype))
    table = read_table(values.astype(object if values.dtype == bool else values.dtype)[:, None])
    column = Column(table.kinds[0], table.values[:, 0], table.levels.get(0), table.units.get(0))
    return _given("", column)


def _is_column(X: TableLike, position: int, values: ArrayLike) -> bool:
    frame = as_frame(X)
    return frame is not None and np.array_equal(
        frame[:, position].to_numpy().astype(str), np.asarray(values).astype(str)
    )


def _given(name: str, column: Column) -> GivenColumn:
    feature = Feature(name, column.kind, levels=tuple(column.levels or ()), unit=column.unit)
    return GivenColumn(feature, np.asarray(column.values, np.float64))


def cut_column(rows: Labelled, column: GivenColumn, share: float = 0) -> Bands:
    """Parts of the model's pools, none of them thin. Those of ordinary values that have under this
    `share` of the rows are then joined. The target plays no part, so bands do not flatter a column.
    """
    model, feature, values, pools = rows.model, column.feature, column.values[rows.numbers], None
    index = next((i for i, f in enumerate(model.features) if f.name == feature.name), None)
    if index is not None and any(index in term.features for term in model.terms):
        pools = pools_of(rows, index)
    limit, least = limit_of(rows), share * float(rows.counts.sum())
    if feature.kind != "categorical":
        return _number_bands(feature, values, rows, pools, limit, least)
    is_named = np.zeros(len(feature.levels), bool)
    if index is not None:
        is_named = np.isin(feature.levels, model.features[index].levels)
    # Without the groups, a level that training did not name may be one person's.
    is_private = ~is_named & (rows.may_lack_groups and _hid_levels(model, index))
    is_private |= np.equal(feature.levels, OTHER)
    codes = np.nan_to_num(values, nan=len(is_named)).astype(np.intp)
    is_private |= limit.sizes(rows, codes, len(is_named) + 1)[:-1] < 1
    is_named = ~is_private if pools is None else is_named | ~is_private
    return _level_bands(feature, codes, is_named, rows, pools, limit, least)


def _hid_levels(model: ModelCore, index: int | None) -> bool:
    """A column that an edit dropped has no levels either, but it still has a distribution."""
    if index is None or model.features[index].kind != "ignored":
        return index is not None
    return distribution_of(model, index) is None


def _level_bands(
    feature: Feature,
    codes: Integers,
    is_named: Booleans,
    rows: Labelled,
    pools: Pools | None,
    limit: Limit,
    least: float,
) -> Bands:
    levels, named = feature.levels, np.flatnonzero(is_named).tolist()
    if all(levels[code].isdecimal() for code in named):
        named.sort(key=lambda code: int(levels[code]))
    names, other = [*(levels[code] for code in named), OTHER, MISSING], len(named)
    cell_of = np.append(np.full(len(levels), other), other + 1)
    cell_of[named] = np.arange(other)
    cells = cell_of[codes]
    owners = join_thin(cells, len(names), rows, limit, within=pools and pools.of_row)
    sizes = np.bincount(owners[cells], rows.counts, len(names))
    is_small = (sizes > 0) & (sizes < least) & (np.arange(len(names)) != owners[-1])
    if is_small.sum() > 1:
        cells = np.where(is_small[owners[cells]], other, cells)
        owners[other] = other if is_small[owners[other]] else owners[other]
    members = _members(owners, np.unique(cells))
    return _bands([" or ".join(names[cell] for cell in own) for own in members], members, cells)


def _number_bands(
    feature: Feature,
    values: Floats,
    rows: Labelled,
    pools: Pools | None,
    limit: Limit,
    least: float,
) -> Bands:
    whole = IntervalAxis(0, np.empty(0), feature.special)
    kinds = whole.locate(feature, values).cells
    if pools is None:  # The ordinary values are one, and so is each code.
        pools = Pools(whole, join_thin(kinds, whole.n_cells, rows, limit)[kinds])
    assert isinstance(pools.axis, IntervalAxis)
    distinct, places = np.unique(values[kinds == 0], return_inverse=True)
    sizes, cuts = np.bincount(places, rows.counts[kinds == 0]).astype(float), pools.axis.cuts
    feature = replace(feature, has_missing=bool(np.isnan(values).any()))
    if len(distinct) > FEW_VALUES:
        limit = limit._replace(rows=max(limit.rows, LEAST_SHARE * (sizes.sum() - sizes.max())))
    if len(distinct):
        ends = float(distinct[0]), float(distinct[-1])
        is_whole = feature.kind == "numeric" and bool((np.floor(distinct) == distinct).all())
        feature = replace(feature, range=ends, has_whole_numbers=is_whole)
        added = _round_cuts(feature, distinct, sizes, limit.rows)
        # Of the cuts that part the same rows, one is enough, and the model's own comes first.
        cuts = np.append(cuts, added)
        n_below, firsts = np.unique(distinct.searchsorted(cuts, "right"), True)
        cuts = cuts[firsts[(n_below > 0) & (n_below < len(distinct))]]
    axis = IntervalAxis(0, cuts, feature.special)
    cells, n_values = axis.locate(feature, values).cells, axis.n_values
    owners = join_thin(cells, axis.n_cells, rows, limit, within=pools.of_row, n_ordered=n_values)
    if len(np.unique(owners[:n_values])) > FEW_VALUES:  # as in a full model
        least = max(least, sizes.sum() / N_BANDS / 1.5)
    if least:
        joined, wide = owners[cells], Limit(least, 1)
        within = joined.clip(min=n_values - 1)
        wider = join_thin(joined, axis.n_cells, rows, wide, within=within, n_ordered=n_values)
        owners = wider[owners]
    members = _members(owners, np.unique(cells))
    names = [axis.describe(feature, own) for own in members]
    if len(distinct) <= FEW_VALUES and not feature.is_yes_no:
        by_value = axis.bands_of(distinct)
        for place in np.flatnonzero((np.bincount(by_value)[by_value] == 1) & (sizes >= limit.rows)):
            if (own := [by_value[place]]) in members:
                names[members.index(own)] = value_text(feature, _as_typed(distinct[place].item()))
    return _bands(names, members, cells)


def _members(owners: Integers, filled: Integers) -> list[list[int]]:
    by_owner: dict[int, list[int]] = {}
    for cell in filled.tolist():
        by_owner.setdefault(int(owners[cell]), []).append(cell)
    return list(by_owner.values())


def _bands(names: list[str], members: list[list[int]], cells: Integers) -> Bands:
    band_of = np.zeros(cells.max() + 1, np.intp)
    for number, own in enumerate(members):
        band_of[own] = number
    return Bands(names, band_of[cells])


def _as_typed(value: float) -> float:
    """A float32's 0.1 is 0.1000000015."""
    is_single = value % 1 > 0 and float(np.float32(value)) == value
    return float(str(np.float32(value))) if is_single else value


def _round_cuts(feature: Feature, distinct: Floats, sizes: Floats, least: float) -> Floats:
    assert feature.range is not None
    most = FEW_VALUES if len(distinct) <= FEW_VALUES else N_BANDS
    rounding: Rounding = (
        "date" if feature.kind == "date" else "seconds" if feature.unit else "decimal"
    )
    sample = ColumnSample(distinct, sizes, is_whole=True)
    cuts = find_cuts(sample, feature.range, Binning(most, as_in_paper=False), rounding)
    by_band = np.bincount(np.searchsorted(cuts, distinct), sizes, len(cuts) + 1).astype(float)
    return cuts[cuts_between(by_band, max(least, 1))]
