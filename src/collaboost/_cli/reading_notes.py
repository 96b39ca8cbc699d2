"""What a model remembers of its training file, so that later files are read alike."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import cast

from collaboost._cli.output import say
from collaboost._features.feature import spellings_of
from collaboost._messages import listed, quoted
from collaboost._model.core import ModelCore
from collaboost._model.diagnostics import ModelInfo, ReadingNotes
from collaboost._model.model import AdditiveModel
from collaboost.io._column_parser import ColumnParser
from collaboost.io._missing import ALL_MISSING_WORDS, finite_numbers, readable, storable
from collaboost.io._options import ByColumn, Note, ReadOptions
from collaboost.io._read import Reader, open_table
from collaboost.io._source import Place
from collaboost.io._spelling import Spellings, usual_cases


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


def role_names(roles: dict[str, str]) -> ModelInfo:
    names = {
        role if role in ("target", "event") else f"{role}_column": name
        for role, name in roles.items()
    }
    return cast(ModelInfo, names)


def open_as_in_training(
    path: Place, reading: ReadOptions, model: ModelCore, note: Note = say
) -> AbstractContextManager[Reader]:
    notes = model.info
    reading = replace(
        reading,
        missing=[*notes.get("missing", ()), *reading.missing],
        not_missing=[*notes.get("not_missing", ()), *reading.not_missing],
        latest_year=[*notes.get("latest_years", ()), *reading.latest_year],
        serial_dates=[*notes.get("serial_dates", ()), *reading.serial_dates],
        decimal=reading.decimal or notes.get("decimal"),
        had_decimal_commas=bool(notes.get("had_decimal_commas")),
    )
    return open_table(path, reading, known_columns(model), note)


def known_columns(model: ModelCore) -> list[str]:
    """The model's columns, and those that had a role in its training."""
    others = "entry", "offset", "weight", "counts", "group"
    roles = map(model.info.get, ["target", "event", *(f"{role}_column" for role in others)])
    return [*(feature.name for feature in model.features), *map(str, filter(None, roles))]


def for_export(model: AdditiveModel, is_onnx: bool = False) -> AdditiveModel:
    """With the missing values and the spellings that training knew, so that an export does."""
    names = Spellings([feature.name for feature in model.features], fold_case=False)
    missing = ByColumn("--missing", model.info.get("missing", ()), names, lambda note: None)
    real = ByColumn("--not-missing", model.info.get("not_missing", ()), names, lambda note: None)
    folds = model.info.get("folds_case", False)
    features, uncleaned = [], list(model.info.get("respelled", ()) if is_onnx or not folds else ())
    for feature in model.features:
        shown = readable(given := missing.of(feature.name))
        uncleaned += [feature.name] * (len(shown) < len(given) and not feature.is_unused)
        if feature.kind == "categorical":
            levels = Spellings(feature.levels, fold_case=True)
            taken = {*levels.by_key, *map(levels.key, real.of(feature.name))}
            words = [word for word in ALL_MISSING_WORDS if word not in taken]
            found: dict[str, str | None] = {t: None for word in words for t in usual_cases(word)}
            spellings = tuple((found | levels.in_usual_cases()).items()) if folds else ()
            feature = replace(feature, missing_codes=tuple(shown), spellings=spellings)
        elif feature.kind != "date":  # Text in such a column makes a query fail.
            codes = (each for n in finite_numbers(shown) for each in spellings_of(n))
            feature = replace(feature, missing_codes=tuple(codes))
        features.append(feature)
    if uncleaned:
        columns = listed(list(map(quoted, uncleaned)))
        say(
            f"Warning: training respelled or blanked values in {columns}, and the export may not "
            "know them all. Clean them likewise first."
        )
    return replace(model, features=tuple(features))
