"""Arrays and dataframes of any library, read into one matrix of numbers."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dtypes import DType
from narwhals.stable.v2.typing import IntoDataFrame, IntoSeries
from numpy.typing import ArrayLike

from collaboost._arrays import Floats, Integers, Values
from collaboost._clock import seconds_of
from collaboost._features.feature import DATE_TYPE, DATE_UNIT, Kind, Unit
from collaboost._messages import quoted

TableLike: TypeAlias = ArrayLike | IntoDataFrame
FEW_CELLS = 2000  # They are not worth loading PyArrow for, which loads pandas.


@dataclass(frozen=True)
class Table:
    """Rows × columns of floats, with NaN for missing values.

    A date is its microseconds since 1970 in UTC, and a column with a unit holds seconds. Text is
    its index in the column's `levels`, which are sorted unless the column is `ordered`.
    """

    values: Floats
    kinds: Sequence[Kind]
    levels: dict[int, list[str]]
    names: tuple[str, ...] | None = None
    units: dict[int, Unit] = field(default_factory=dict)
    ordered: frozenset[int] = frozenset()

    def take(self, rows: Integers) -> "Table":
        return replace(self, values=self.values[rows])

    def with_column(self, index: int, column: "Column") -> "Table":
        values, kinds = self.values.astype(np.float64), list(self.kinds)
        values[:, index], kinds[index] = column.values, column.kind
        levels = self.levels | ({index: column.levels} if column.levels else {})
        return replace(self, values=values, kinds=kinds, levels=levels)


class Column(NamedTuple):
    kind: Kind
    values: Floats
    levels: list[str] | None = None
    unit: Unit | None = None
    is_ordered: bool = False


def as_frame(X: TableLike) -> nw.DataFrame[IntoDataFrame] | None:
    """The dataframe that `X` is, if it is one."""
    if isinstance(X, np.ndarray):
        return None
    frame = nw.from_native(X, pass_through=True)
    if frame is X and not isinstance(X, nw.DataFrame | nw.LazyFrame) and _is_arrow_table(X):
        import pyarrow

        frame = nw.from_native(pyarrow.table(X))
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            "X is a lazy frame. Collect it first or, for a Dask frame, use collaboost.dask."
        )
    return frame if isinstance(frame, nw.DataFrame) else None


def _is_arrow_table(X: object) -> bool:
    """A record batch, say, whose names NumPy would drop."""
    return hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema")


def column_names(frame: nw.DataFrame[IntoDataFrame]) -> tuple[str, ...] | None:
    """None for the 0, 1, 2… that pandas gives to a frame without names."""
    columns: Sequence[object] = frame.columns
    return tuple(map(str, columns)) if columns != list(range(len(columns))) else None


def read_table(X: TableLike) -> Table:
    frame = as_frame(X)
    return read_array(X) if frame is None else read_frame(frame)


def read_frame(frame: nw.DataFrame[IntoDataFrame]) -> Table:
    schema = frame.schema
    if schema and all(dtype.is_float() or dtype.is_integer() for dtype in schema.values()):
        values = frame.to_numpy()
        if values.dtype.kind != "O":  # As pandas's nullable columns come.
            return replace(read_array(values), names=column_names(frame))
    columns = [read_series(frame.get_column(name), dtype) for name, dtype in schema.items()]
    return _assemble(columns, len(frame), column_names(frame))


def unmasked(values: object) -> object:
    """A masked array with None for its masked cells, and anything else as it is."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and values.mask.any():
        return np.where(values.mask, np.array(None), np.asarray(values))
    return values


def read_array(X: object) -> Table:
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        raise TypeError("X is sparse, and dense data is required. Use X.toarray().")
    array = np.asarray(unmasked(X), dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise ValueError(
            f"X must be rows × columns, but its shape is {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if array.dtype.kind in "fiub":
        values = array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)
        return Table(values, ["numeric"] * array.shape[1], {})
    return _assemble([_read_vector(column) for column in array.T], len(array), None)


def _assemble(columns: list[Column], n_rows: int, names: tuple[str, ...] | None) -> Table:
    values = np.empty((n_rows, len(columns)), order="F")
    for index, column in enumerate(columns):
        values[:, index] = column.values
    levels = {i: column.levels for i, column in enumerate(columns) if column.levels is not None}
    units = {i: column.unit for i, column in enumerate(columns) if column.unit}
    ordered = frozenset(i for i, column in enumerate(columns) if column.is_ordered)
    return Table(values, [column.kind for column in columns], levels, names, units, ordered)


def read_series(series: nw.Series[IntoSeries], dtype: DType) -> Column:
    if dtype.is_nested():
        raise TypeError(f"Column {quoted(series.name)} holds {dtype} values, not single cells.")
    if dtype.is_float() or dtype.is_integer():
        return Column("numeric", series.to_numpy())
    if dtype == nw.Duration:
        return _read_vector(series.to_numpy())
    if dtype in (nw.Date, nw.Datetime):
        stamps = series.dt.timestamp(DATE_UNIT)  # type: ignore[arg-type]
        return Column("date", stamps.to_numpy())
    as_text = dtype in (nw.Categorical, nw.Enum)
    if series.implementation.is_pandas_like():
        try:
            codes, distinct = series.to_pandas().factorize()
        except TypeError:
            raise TypeError(
                f"Column {quoted(series.name)} holds collections, not single cells."
            ) from None
        column = _read_distinct(codes, distinct.tolist(), as_text)
    elif (as_text or dtype == nw.String) and len(series) <= FEW_CELLS:
        column = read_objects(series.to_list(), as_text=True)
    elif as_text or dtype == nw.String:
        column = _read_text(series)
    else:
        column = read_objects(series.to_list())
    if as_text and column.levels and nw.is_ordered_categorical(series):
        return _in_declared_order(column, series.cat.get_categories().to_list())
    return column


def _read_text(series: nw.Series[IntoSeries]) -> Column:
    """Through Arrow, since polars waits for its threads, which a forked child lacks."""
    import pyarrow

    coded = pyarrow.chunked_array(series.to_arrow()).combine_chunks()
    coded = coded.dictionary_encode()
    codes = coded.indices.cast(pyarrow.int64()).fill_null(-1).to_numpy()
    return _read_distinct(codes, coded.dictionary.to_pylist(), as_text=True)


def _in_declared_order(column: Column, declared: list[object]) -> Column:
    levels = list(dict.fromkeys(map(level_text, declared)))
    rank = {level: index for index, level in enumerate(levels)}
    lookup = np.array([*(rank[level] for level in column.levels or ()), np.nan])
    codes = np.nan_to_num(column.values, nan=-1).astype(np.intp)
    return Column("categorical", lookup[codes], levels, is_ordered=True)


def _read_vector(vector: Values) -> Column:
    if vector.dtype.kind == "M":
        return Column("date", _microseconds(vector))
    if vector.dtype.kind == "m":
        return Column("numeric", vector / np.timedelta64(1, "s"), unit="duration")
    if vector.dtype.kind in "US":
        try:  # NumPy turns the numbers of a mixed table into text.
            return Column("numeric", vector.astype(np.float64))
        except ValueError:
            vector = vector.astype(str)
    return read_objects(vector.tolist())


def read_objects(cells: list[object], as_text: bool = False) -> Column:
    try:
        code_of = {value: code for code, value in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise TypeError(
            f"Each cell of the X argument must be a string, a number or a date: {error}."
        ) from None
    codes = np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells))
    return _read_distinct(codes, list(code_of), as_text)


def is_missing(value: object) -> bool:
    # pandas's NA cannot be compared, and pandas need not be installed.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _read_distinct(codes: Integers, distinct: list[object], as_text: bool) -> Column:
    """A column from its distinct values and each row's index among them, or -1 if missing."""
    present = [index for index, value in enumerate(distinct) if not is_missing(value)]
    values = [distinct[index] for index in present]
    lookup = np.full(len(distinct) + 1, np.nan)
    spans = [value for value in values if isinstance(value, time | timedelta)]
    if not as_text and spans and len(spans) == len(values):
        lookup[present] = list(map(seconds_of, spans))
        unit: Unit = "time of day" if isinstance(spans[0], time) else "duration"
        return Column("numeric", lookup[codes], unit=unit)
    kind = "categorical" if as_text and values else _kind_of(values)
    levels = None
    if kind == "categorical":
        texts = list(map(level_text, values))
        levels = sorted(set(texts))
        rank = {level: index for index, level in enumerate(levels)}
        lookup[present] = [rank[text] for text in texts]
    elif kind == "date":
        lookup[present] = _microseconds(np.array(list(map(_in_utc, values)), DATE_TYPE))
    else:
        lookup[present] = values
    return Column(kind, lookup[codes], levels)


def _kind_of(values: list[object]) -> Kind:
    types = set(map(type, values))
    if any(issubclass(kind, complex) for kind in types):
        raise ValueError("Complex data not supported.")
    if types and types <= {bool, np.bool_}:
        return "boolean"
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in types):
        return "numeric"
    return "date" if all(issubclass(t, date | np.datetime64) for t in types) else "categorical"


def level_text(value: object) -> str:
    """Integers that a missing value has turned into floats keep their spelling."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _in_utc(moment: object) -> object:
    if isinstance(moment, datetime) and moment.tzinfo is not None:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment


def _microseconds(dates: Values) -> Floats:
    return np.where(np.isnat(dates), np.nan, dates.astype(DATE_TYPE).view(np.int64))
