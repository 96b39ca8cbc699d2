"""What a model remembers of its training file, so that later files are read alike."""

from collections.abc import Collection
from dataclasses import replace
from typing import cast

from collaboost._model.core import ModelCore
from collaboost._model.diagnostics import ModelInfo, ReadingNotes
from collaboost.io._column_parser import ColumnParser
from collaboost.io._missing import storable
from collaboost.io._options import ByColumn, ReadOptions


def reading_notes_of(parser: ColumnParser, columns: Collection[str]) -> ModelInfo:
    """`columns` are those that later commands will look for."""

    def items(option: ByColumn, hides: bool = True) -> list[str]:
        return [
            ("" if name is None else f"{name}=") + (storable(value) if hides else value)
            for name, values in option.values.items()
            for value in values
            if name is None or name in columns
        ]

    notes = ReadingNotes(
        missing=items(parser.missing),
        not_missing=items(parser.not_missing),
        latest_years=items(parser.latest_years, hides=False),
        serial_dates=items(parser.serial_dates, hides=False),
        decimal=parser.options.decimal,
        had_decimal_commas="comma" in parser.marks.values(),
        folds_case=parser.options.fold_case,
        respelled=sorted(parser.respelled),
        units=parser.units,
        date_orders=parser.date_orders,
    )
    return cast(ModelInfo, {key: value for key, value in notes.items() if value})


def as_in_training(reading: ReadOptions, model: ModelCore) -> ReadOptions:
    notes = model.info
    return replace(
        reading,
        missing=[*notes.get("missing", ()), *reading.missing],
        not_missing=[*notes.get("not_missing", ()), *reading.not_missing],
        latest_year=[*notes.get("latest_years", ()), *reading.latest_year],
        serial_dates=[*notes.get("serial_dates", ()), *reading.serial_dates],
        decimal=reading.decimal or notes.get("decimal"),
        had_decimal_commas=bool(notes.get("had_decimal_commas")),
    )


def known_columns(model: ModelCore) -> list[str]:
    """The model's columns, and those that had a role in its training."""
    others = "entry", "offset", "weight", "counts", "group"
    roles = map(model.info.get, ["target", "event", *(f"{role}_column" for role in others)])
    return [*(feature.name for feature in model.features), *map(str, filter(None, roles))]
