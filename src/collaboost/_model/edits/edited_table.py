"""Reading back a model's or a card's table, after its values were changed in a spreadsheet."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from collaboost._arrays import Floats, Integers
from collaboost._messages import quoted
from collaboost._model.cell_names import as_plain_numbers
from collaboost._model.core import Model, ModelCore
from collaboost._model.edits.by_hand import ALWAYS_AVERAGE, largest_effect, with_tables
from collaboost._model.export.frames import term_tables
from collaboost._model.export.spreadsheet import defused
from collaboost._model.rules import always_average
from collaboost._number_text import with_bare_numbers
from collaboost.io._column_parser import Expected, writable
from collaboost.io._options import Note, ReadOptions
from collaboost.io._read import open_table
from collaboost.io._spelling import tidy

CARD_SHEET = "Card"  # in a workbook
KEYS = ["term", "cell", "cell_2", "class"]
ENDS = ["lower", "upper", "knot", "lower_2", "upper_2", "knot_2"]
# A spreadsheet saves about ten digits, so a smaller change than this is its rounding.
ROUNDING = 1e-8

Key = tuple[str, ...]


class _Sheet(NamedTuple):
    rows: list[int]  # as the spreadsheet numbers them
    keys: list[Key]
    numbers: dict[str, Floats]  # by column, with NaN for an empty cell


def import_table(
    model: Model, path: str | os.PathLike[str], reading: ReadOptions, note: Note
) -> Model:
    exported = term_tables(model)
    sheet = _read(path, reading, exported, "value", note)
    order = _match(_with_yes_and_no(sheet, model, exported), exported)
    rows, numbers = np.array(sheet.rows)[order], {n: v[order] for n, v in sheet.numbers.items()}
    for name in (name for name in ENDS if name in numbers):
        for row in rows[_differs(numbers[name], exported[name].to_numpy(), 0)]:
            raise ValueError(
                f"Row {row}, column {quoted(name)} was changed, but only values can be. To move a "
                "cut or a knot, train again with cuts of your own."
            )
    values = _new_values(numbers, exported, rows.tolist())
    _refuse_slips(model, values, exported["value"].to_numpy(), rows.tolist())
    intercept, *tables = np.split(values, np.cumsum([len(model.intercept), *_sizes(model)])[:-1])
    shaped = {i: own.reshape(t.values.shape) for i, (t, own) in enumerate(zip(model.terms, tables))}
    if (found := with_tables(model, shaped, intercept)) is model:
        note("The table has the model's own values, so nothing was changed.")
    return found


def changed_points(
    card: pl.DataFrame, path: str | os.PathLike[str], reading: ReadOptions, note: Note
) -> dict[int, float]:
    """By the number of their line in the card's frame."""
    if is_workbook := reading.sheet is None and zipfile.is_zipfile(path):
        reading = replace(reading, sheet=CARD_SHEET, fold_case=True)
    exported = card.with_columns(pl.lit(None, pl.String).alias(name) for name in KEYS[2:])
    # The title above a workbook's card is ours, so leaving it out is no news.
    sheet = _read(path, reading, exported, "points", (lambda _: None) if is_workbook else note)
    base, scale = card.row(0)[:2]
    for term, cell, *_ in sheet.keys:
        if term == base and cell != scale:
            raise ValueError(
                f"The table's base is for a card of {quoted(cell)}, and this card has "
                f"{quoted(scale)}. Use the scale that the table was written with."
            )
    order = _match(sheet, exported)
    points = sheet.numbers["points"][order]
    for line in np.flatnonzero(points % 1 != 0):
        raise ValueError(f"Row {sheet.rows[order[line]]}, column 'points' needs a whole number.")
    if not (lines := np.flatnonzero(points != card["points"].to_numpy()).tolist()):
        note("The table has the card's own points, so nothing was changed.")
    return {line: points[line].item() for line in lines}


def _refuse_slips(model: ModelCore, values: Floats, old: Floats, rows: list[int]) -> None:
    n_outputs, is_changed = len(model.intercept), values != old
    is_fixed = [always_average(term, model.all_features).ravel() for term in model.terms]
    for place in np.flatnonzero(
        is_changed & np.concatenate([[False], *is_fixed]).repeat(n_outputs)
    ):
        raise ValueError(f"Row {rows[place]} was changed, but {ALWAYS_AVERAGE}")
    limit = min(largest_effect(model), 1000 * max(np.abs(old).max(), 1))
    for place in np.flatnonzero(is_changed & (np.abs(values) >= limit)):
        raise ValueError(
            f"Row {rows[place]} has an effect of {values[place]:g}, which is implausible. "
            "Check its decimal mark."
        )


def _sizes(model: ModelCore) -> list[int]:
    return [term.values.size for term in model.terms]


def _read(
    path: str | os.PathLike[str],
    reading: ReadOptions,
    exported: pl.DataFrame,
    value: str,
    note: Note,
) -> _Sheet:
    """A column that is empty for this model may have been deleted."""
    with open_table(path, replace(reading, keep_totals=True), ["term", value], note) as reader:
        needed = {value, *(name for name in KEYS if exported[name].count())}
        found = {
            name: reader.names.column(name)
            for name in (*KEYS, *ENDS, value, "factor")
            if name in needed or (name in exported and reader.names.find(name))
        }
        batch = reader.everything()
        numeric = {name: found[name] for name in found if name not in KEYS}
        try:
            table = reader.parser.convert(
                batch, dict.fromkeys(numeric.values(), Expected("numeric"))
            )
        except ValueError as error:  # The reader's advice is for tables of data.
            raise ValueError(str(error).partition(" Mend it;")[0]) from None
    for name in (numeric[name] for name in (value, "factor") if name in numeric):
        is_grouped = batch.cells[name].cast(pl.String).str.contains(r"^[-+]?\d{1,3}[.,]\d{3}$")
        for row in batch.rows.filter(is_grouped & (table[name].abs() >= 1000)):
            raise ValueError(
                f"Row {row}, column {quoted(name)} has another decimal mark than other rows, or "
                "a mark for thousands. Write it as they are written."
            )
    blank = pl.Series([""] * len(batch.rows))
    texts = [writable(batch.cells[found[name]]) if name in found else blank for name in KEYS]
    numbers = {name: table[own].cast(pl.Float64).to_numpy() for name, own in numeric.items()}
    return _Sheet(batch.rows.to_list(), _keys(texts), numbers)


def _keys(columns: list[pl.Series]) -> list[Key]:
    return list(zip(*(map(tidy, column.cast(pl.String).fill_null("")) for column in columns)))


def _exported_keys(exported: pl.DataFrame) -> list[Key]:
    return _keys([defused(exported[name]) for name in KEYS])


def _with_yes_and_no(sheet: _Sheet, model: ModelCore, exported: pl.DataFrame) -> _Sheet:
    """A table from release 0.2 names those cells "above 0" and "up to 0"."""
    if not any(feature.is_yes_no for feature in model.features):
        return sheet
    plain = term_tables(replace(model, features=as_plain_numbers(model.features)))
    pairs = zip(_exported_keys(plain), _exported_keys(exported))
    renamed = {tuple(map(_as_retyped, old)): new for old, new in pairs if old != new}
    keys = [renamed.get(tuple(map(_as_retyped, key)), key) for key in sheet.keys]
    return sheet._replace(keys=keys)


def _as_retyped(text: str) -> str:
    """What stays of a cell that a spreadsheet has taken for a number, or for true or false."""
    try:
        return f"{float(text.replace(',', '.')):.15g}"
    except ValueError:
        return with_bare_numbers(text.removeprefix("'").casefold())


def _cell_name(key: Key) -> str:
    return " / ".join(quoted(part) for part in key if part) or "an empty name"


def _match(sheet: _Sheet, exported: pl.DataFrame) -> list[int]:
    """For each of the model's cells, its place in the sheet, whose rows may have been sorted."""
    keys = _exported_keys(exported)
    alike: dict[Key, list[int]] = defaultdict(list)
    for cell, key in enumerate(keys):
        alike[tuple(map(_as_retyped, key))].append(cell)

    def candidates(key: Key) -> Iterator[int]:
        cells = alike.get(tuple(map(_as_retyped, key)), [])
        return (cell for cell in cells if len(cells) == 1 or keys[cell] == key)

    place_of: dict[int, int] = {}
    for place, (row, key) in enumerate(zip(sheet.rows, sheet.keys)):
        if not (cells := list(candidates(key))):
            raise ValueError(
                f"Row {row} names {_cell_name(key)}, which is no cell of this model. Was its text "
                "changed, or is the table another model's?"
            )
        if len(cells) > 1 and place not in cells:
            raise ValueError(
                f"Row {row} could be one of several cells. Keep the rows in their order."
            )
        if not (free := [cell for cell in cells if cell not in place_of]):
            raise ValueError(f"Row {row} repeats row {sheet.rows[place_of[cells[0]]]}.")
        place_of[place if place in free else free[0]] = place
    for cell in (cell for cell in range(len(keys)) if cell not in place_of):
        raise ValueError(
            f"The table lacks {_cell_name(keys[cell])}, which was row {cell + 2} as exported. "
            "Every row must stay."
        )
    return [place_of[cell] for cell in range(len(keys))]


def _differs(new: Floats, old: Floats, least_size: float) -> Integers:
    close = np.isclose(new, old, ROUNDING, ROUNDING * max(least_size, 1e-30), equal_nan=True)
    return np.flatnonzero(~close)


def _new_values(numbers: dict[str, Floats], exported: pl.DataFrame, rows: list[int]) -> Floats:
    """Under a log link, either the value or the factor may be changed."""
    for name in "value", "factor":
        column = numbers.get(name, np.empty(0))
        for place in np.flatnonzero(~(np.isfinite(column) & ((column > 0) | (name == "value")))):
            wanted = "a number above 0" if name == "factor" else "a number"
            raise ValueError(f"Row {rows[place]}, column {quoted(name)} needs {wanted}.")
    old = exported["value"].to_numpy()
    values, changed = old.copy(), _differs(numbers["value"], old, min(1, 1e3 * np.abs(old).max()))
    if "factor" in numbers:
        places = _differs(numbers["factor"], np.exp(old), 1)
        values[places] = np.log(numbers["factor"][places])
        for place in np.intersect1d(places, changed):
            if abs(values[place] - numbers["value"][place]) > 1e-3:
                raise ValueError(
                    f"In row {rows[place]}, the value and the factor were both changed, and do "
                    "not agree. Change one of them."
                )
    values[changed] = numbers["value"][changed]
    return np.asarray(values)
