"""The one validator: matches new data to a model's features."""

from collections.abc import Sequence
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.typing import IntoDataFrame

from collaboost._arrays import Booleans, Floats, Integers
from collaboost._clock import clock_text, duration_text, seconds_in_text
from collaboost._features.calendar import input_columns, with_calendar_values
from collaboost._features.feature import DATE_TYPE, MISSING, OTHER, Feature, as_dates, value_text
from collaboost._features.table import (
    Table,
    TableLike,
    as_frame,
    column_names,
    level_text,
    read_array,
    read_frame,
    read_objects,
)
from collaboost._messages import counted, listed, quoted, suggestion
from collaboost._warnings import warn

LARGEST_EXACT_INTEGER = 2**53


class Input(NamedTuple):
    """Rows ready to score. Plain numbers need no `table`, which keeps the text of levels."""

    values: Floats
    table: Table | None

    def texts(
        self, feature: Feature, index: int, rows: Booleans, *, grouped: bool = False
    ) -> list[str]:
        """One feature's values in some rows, in words. `grouped` marks thousands, for a reader."""
        if (source := feature.calendar) is not None:
            values = source.part.of(self.values[rows, source.date])
            return [value_text(feature, value) for value in values.tolist()]
        if feature.kind == "categorical" and self.table is not None:
            codes, levels = _as_levels(self.table, index, rows)
            return [MISSING if code < 0 else levels[code] for code in codes.tolist()]
        return [value_text(feature, x, grouped=grouped) for x in self.values[rows, index].tolist()]


def match_columns(X: TableLike, features: Sequence[Feature], by_name: bool, owner: str) -> Table:
    """`X` with the model's input columns: by name if both have names, else by position."""
    frame, features = as_frame(X), input_columns(features)
    place_of = None if frame is None else _places_by_name(frame, features, by_name)
    if frame is not None and place_of is not None:
        used = [i for i, f in enumerate(features) if f.kind != "ignored" and f.name in place_of]
        spare = place_of.keys() - {f.name for f in features if not f.is_needed}
        require_columns([f.name for f in features if f.is_needed], sorted(spare))
        n_rows, frame = len(frame), frame[:, [place_of[features[i].name] for i in used]]
        table = _with_exact_levels(read_frame(frame), frame, [features[i] for i in used])
        return table if len(used) == len(features) else _spread(table, used, n_rows, features)
    table = read_array(X) if frame is None else read_frame(frame)
    if table.values.shape[1] != len(features):
        raise ValueError(
            f"X has {table.values.shape[1]} features, but {owner} is expecting "
            f"{len(features)} features as input."
        )
    if table.names is not None:
        warn("The model was trained without column names, so these are matched by position.")
    return _with_exact_levels(table, X if frame is None else frame, features)


def _places_by_name(
    frame: nw.DataFrame[IntoDataFrame], features: Sequence[Feature], by_name: bool
) -> dict[str, int] | None:
    """None if the columns can only be matched by position."""
    place_of = {str(name): place for place, name in enumerate(frame.columns)}
    names = [feature.name for feature in features]
    if by_name:  # The 0, 1, 2… of a frame without names are names to a model that has such.
        has_names = column_names(frame) is not None or not place_of.keys().isdisjoint(names)
        return place_of if has_names else None
    if place_of.keys() == set(map(str, range(len(names)))):
        return {name: place_of[str(number)] for number, name in enumerate(names)}
    return place_of if place_of.keys() == set(names) else None


def _with_exact_levels(table: Table, X: object, features: Sequence[Feature]) -> Table:
    """Levels that came as whole numbers too long for a float are read again, as text."""
    for index, feature in enumerate(features):
        if feature.kind != "categorical" or table.kinds[index] != "numeric":
            continue
        if not (np.abs(table.values[:, index]) >= LARGEST_EXACT_INTEGER).any():
            continue
        if isinstance(X, nw.DataFrame):
            cells = X.get_column(X.columns[index]).to_list()
        else:
            cells = np.asarray(X, object)[:, index].tolist()
        if any(isinstance(c, float) and LARGEST_EXACT_INTEGER <= abs(c) < np.inf for c in cells):
            raise ValueError(
                f"Column {quoted(feature.name)} holds levels as floats, which have lost their "
                "last digits. Give them as text or as integers."
            )
        table = table.with_column(index, read_objects(cells, as_text=True))
    return table


def require_columns(wanted: Sequence[str], present: Sequence[str]) -> None:
    known = set(present)
    if absent := [name for name in wanted if name not in known]:
        raise ValueError(
            f"The data lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listed(list(map(quoted, absent)))}.{suggestion(absent[0], known - set(wanted))}"
        )


def _spread(table: Table, used: list[int], n_rows: int, features: Sequence[Feature]) -> Table:
    """Put empty columns for those that the model does not need."""
    values = np.full((n_rows, len(features)), np.nan, order="F")
    if used:
        values[:, used] = table.values
    kind_of = dict(zip(used, table.kinds))
    kinds = [kind_of.get(index, "numeric") for index in range(len(features))]
    levels = {used[index]: levels for index, levels in table.levels.items()}
    return Table(values, kinds, levels, units={used[i]: unit for i, unit in table.units.items()})


def encode(table: Table, features: Sequence[Feature]) -> Floats:
    """The table's values with each level as its cell number, and then the calendar's."""
    values = table.values
    for index, (feature, kind) in enumerate(zip(features, table.kinds)):
        if feature.kind == "ignored" or (kind == feature.kind and kind != "categorical"):
            continue
        if {kind, feature.kind} == {"numeric", "boolean"}:
            continue
        if kind == "categorical" and tuple(table.levels[index]) == feature.levels:
            continue
        if values is table.values:
            values = values.astype(np.float64)  # A copy: the caller's array must not change.
        codes, texts = _as_levels(table, index)
        if feature.kind == "categorical" and (kind == "date" or index in table.units):
            texts = _spelled_as_levels(texts, kind, feature)
        values[:, index] = np.append(_translate(texts, kind, feature), np.nan)[codes]
    return with_calendar_values(values, features)


def _as_levels(
    table: Table, index: int, rows: Booleans | slice = slice(None)
) -> tuple[Integers, list[str]]:
    """Any column as text: each row's index among the distinct values, or -1, and those values."""
    column = table.values[rows, index]
    present = ~np.isnan(column)
    distinct, inverse = np.unique(column[present], return_inverse=True)
    codes = np.full(len(column), -1)
    codes[present] = inverse
    if index in table.levels:
        return codes, [table.levels[index][int(code)] for code in distinct]
    if table.kinds[index] == "boolean":
        return codes, [str(bool(value)) for value in distinct]
    if table.kinds[index] == "date":
        return codes, np.datetime_as_string(as_dates(distinct), unit="auto").tolist()
    if index in table.units:
        spell = clock_text if table.units[index] == "time of day" else duration_text
        return codes, list(map(spell, distinct.tolist()))
    return codes, list(map(level_text, distinct.tolist()))


def _spelled_as_levels(texts: list[str], kind: str, feature: Feature) -> list[str]:
    """A model may know dates or times as text, in a spelling of its own."""

    def key(text: str) -> object:
        if kind != "date":
            seconds = seconds_in_text(text)
            return text.removesuffix(", 0:00:00") if seconds is None else seconds
        try:
            return np.array(text.replace("/", "-"), DATE_TYPE).item()
        except ValueError:
            return text

    level_of = {key(level): level for level in feature.levels}
    return [level_of.get(key(text), text) for text in texts]


def _translate(texts: list[str], kind: str, feature: Feature) -> list[float]:
    if feature.kind == "categorical":
        cell_of: dict[str, float] = {level: cell for cell, level in enumerate(feature.levels)}
        unnamed = cell_of[OTHER] if feature.pools_levels else feature.missing_cell + 1
        if not feature.pools_levels:  # As in a file and in the exports, empty text is missing.
            cell_of.setdefault("", np.nan)
        return [cell_of.get(text, unnamed) for text in texts]
    if texts and kind != "categorical":
        raise ValueError(
            f"Column {quoted(feature.name)} was {feature.kind} in training, and is {kind} here."
        )
    return [_parse(text, feature) for text in texts]


def _parse(text: str, feature: Feature) -> float:
    if feature.kind == "boolean" and text in ("False", "True"):
        return float(text == "True")
    if feature.unit and (seconds := seconds_in_text(text)) is not None:
        return seconds
    try:
        if feature.kind != "date":
            return float(text)
        moment = np.array(text, DATE_TYPE)
        return np.nan if np.isnat(moment) else float(moment.view(np.int64))
    except ValueError:
        raise ValueError(
            f"Column {quoted(feature.name)} was {feature.kind} in training, "
            f"and holds the text {quoted(text)} here."
        ) from None
