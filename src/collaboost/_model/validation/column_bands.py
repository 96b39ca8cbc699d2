"""Any column, in the model or not, cut into a few readable bands by which to sum rows."""

from dataclasses import replace
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers
from collaboost._features.cuts import Binning, ColumnSample, Rounding, find_cuts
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
from collaboost._features.target import as_vector
from collaboost._features.validation import Input
from collaboost._messages import quoted, suggestion
from collaboost._metrics.coarse_quality import spaced
from collaboost._model.axes import IntervalAxis
from collaboost._model.core import ModelCore
from collaboost._model.labelled_rows import Labelled

# A column of up to `FEW_VALUES` has a band for each. Any other has about `N_BANDS`.
FEW_VALUES, N_BANDS = 24, 10
# Such a band holds this share of the rows, not counting those with the commonest value.
LEAST_SHARE = 0.05


class Bands(NamedTuple):
    names: list[str]
    of_row: Integers

    def sum(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values, len(self.names)).astype(float)


class GivenColumn(NamedTuple):
    feature: Feature  # with the levels of these rows, and the model's special values
    values: Floats


def names_in(model: ModelCore, X: TableLike) -> list[str]:
    """Columns that are matched by position have the model's names."""
    frame, own = as_frame(X), [feature.name for feature in model.features]
    given = None if frame is None else column_names(frame)
    return list(given) if given and (model.match_by_name or set(given) == set(own)) else own


def read_column(
    model: ModelCore, X: TableLike, rows: Input, by: str | ArrayLike, option: str = "by"
) -> GivenColumn:
    """`by` is a column's name, or a value for each row. An error calls it `option`."""
    if not isinstance(by, str):
        values = as_vector(option, by, len(rows.values))
        series = nw.from_native(by, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):  # It may declare an order of its levels.
            return _given("", read_series(series, series.dtype))
        table = read_table(values.astype(object if values.dtype == bool else values.dtype)[:, None])
        column = Column(table.kinds[0], table.values[:, 0], table.levels.get(0), table.units.get(0))
        return _given("", column)
    if by not in (names := names_in(model, X)):
        raise ValueError(f"X has no column {quoted(by)}.{suggestion(by, names)}")
    index, known = next(((i, f) for i, f in enumerate(model.features) if f.name == by), (0, None))
    if known is not None and known.kind not in ("categorical", "ignored"):
        return GivenColumn(known, rows.values[:, index].astype(np.float64))
    if (frame := as_frame(X)) is None:
        cells = np.asarray(X, object)[:, index].tolist()
    else:
        series = frame[:, names.index(by)]
        if known is None or not series.dtype.is_numeric():
            return _given(by, read_series(series, series.dtype))
        cells = series.to_list()
    return _given(by, read_objects(cells, known is not None and known.kind == "categorical"))


def _given(name: str, column: Column) -> GivenColumn:
    feature = Feature(name, column.kind, levels=tuple(column.levels or ()), unit=column.unit)
    return GivenColumn(feature, np.asarray(column.values, np.float64))


def cut_column(column: GivenColumn, rows: Labelled, least: float, share: float = 0) -> Bands:
    """No band has under `least` observations, and none of ordinary values under this `share`.

    The target plays no part, so the bands do not flatter a column.
    """
    feature, values = column.feature, column.values[rows.numbers]
    cut = _level_bands if feature.kind == "categorical" else _number_bands
    bands = cut(feature, values, rows.counts, max(least, share * rows.counts.sum()))
    return _without_thin(bands, bands.sum(rows.counts), least)


def _level_bands(feature: Feature, values: Floats, counts: Floats, least: float) -> Bands:
    levels = feature.levels
    codes = np.nan_to_num(values, nan=len(levels)).astype(np.intp)
    sizes = np.bincount(codes, counts, len(levels) + 1)[:-1]
    named = [code for code in np.flatnonzero(sizes >= least).tolist() if levels[code] != OTHER]
    if all(levels[code].isdecimal() for code in named):
        named.sort(key=lambda code: int(levels[code]))
    band_of = np.append(np.full(len(levels), len(named)), len(named) + 1)
    band_of[named] = np.arange(len(named))
    return Bands([*(levels[code] for code in named), OTHER, MISSING], band_of[codes])


def _number_bands(feature: Feature, values: Floats, counts: Floats, least: float) -> Bands:
    is_ordinary = IntervalAxis(0, np.empty(0), feature.special).locate(feature, values).cells == 0
    distinct, places = np.unique(values[is_ordinary], return_inverse=True)
    sizes = np.bincount(places, counts[is_ordinary]).astype(float)
    cuts: Floats = np.empty(0)
    if len(distinct):
        ends = float(distinct[0]), float(distinct[-1])
        is_whole = feature.kind == "numeric" and bool((np.floor(distinct) == distinct).all())
        feature = replace(feature, range=ends, has_whole_numbers=is_whole)
        cuts = _round_cuts(feature, distinct, sizes, least)
    axis = IntervalAxis(0, cuts, feature.special)
    names, owners = [cell.text for cell in axis.cells(feature)], axis.bands_of(distinct)
    if len(distinct) <= FEW_VALUES and not feature.is_yes_no:
        for place in np.flatnonzero((np.bincount(owners)[owners] == 1) & (sizes >= least)):
            names[owners[place]] = value_text(feature, _as_typed(distinct[place].item()))
    return Bands(names, axis.locate(feature, values).cells)


def _as_typed(value: float) -> float:
    """A float32's 0.1 is 0.1000000015."""
    is_single = value % 1 > 0 and float(np.float32(value)) == value
    return float(str(np.float32(value))) if is_single else value


def _round_cuts(feature: Feature, distinct: Floats, sizes: Floats, least: float) -> Floats:
    assert feature.range is not None
    most = FEW_VALUES
    if len(distinct) > FEW_VALUES:
        most, least = N_BANDS, max(least, LEAST_SHARE * (sizes.sum() - sizes.max()))
    rounding: Rounding = (
        "date" if feature.kind == "date" else "seconds" if feature.unit else "decimal"
    )
    sample = ColumnSample(distinct, sizes, is_whole=True)
    cuts = find_cuts(sample, feature.range, Binning(most, as_in_paper=False), rounding)
    by_band = np.bincount(np.searchsorted(cuts, distinct), sizes, len(cuts) + 1)
    return cuts[spaced(np.append(0, by_band.cumsum()), max(least, 1))[1:-1]]


def _without_thin(bands: Bands, sizes: Floats, least: float) -> Bands:
    """Empty bands go. A thin one, such as that of a few missing values, joins the next smallest."""
    members = [[band] for band in np.flatnonzero(sizes).tolist()]
    while len(members) > 1:
        members.sort(key=lambda own: sizes[own].sum())
        if sizes[members[0]].sum() >= least:
            break
        members[:2] = [sorted(members[0] + members[1])]
    members.sort()
    band_of = np.zeros(len(sizes), np.intp)
    for number, own in enumerate(members):
        band_of[own] = number
    names = [" or ".join(bands.names[band] for band in own) for own in members]
    return Bands(names, band_of[bands.of_row])
