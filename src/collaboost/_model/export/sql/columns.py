"""A table's columns in SQL, as the values that a model's cuts and levels are compared with."""

import numpy as np

from collaboost._features.calendar_parts import WEEKDAY, WEEKDAYS, Part
from collaboost._features.feature import Feature
from collaboost._messages import quoted
from collaboost._model.export.sql.dialect import Dialect
from collaboost._model.export.sql.levels import LevelReader


def read_column(feature: Feature, column: str, dialect: Dialect) -> str:
    value = _read_value(feature, column, dialect)
    for code in feature.missing_codes:
        literal = dialect.text(code) if isinstance(code, str) else dialect.exact(code)
        value = f"NULLIF({value}, {literal})"
    if not feature.spellings:
        return value
    # Some databases lower only ASCII letters, and some lower all.
    level_of = {
        key: "NULL" if level is None else dialect.text(level)
        for text, level in feature.spellings
        for key in (text.lower(), text.encode().lower().decode())
    }
    cases = " ".join(f"WHEN {dialect.text(key)} THEN {level}" for key, level in level_of.items())
    return f"CASE LOWER(TRIM({value})) {cases} ELSE {value} END"


def _read_value(feature: Feature, column: str, dialect: Dialect) -> str:
    name = f"Column {quoted(feature.name)}"
    if feature.kind == "categorical":
        level = LevelReader(feature, column, name, dialect).level()
        return f"{level} COLLATE {dialect.exact_collation}"
    if feature.kind == "date":
        return dialect.read_microseconds(column, name)
    if feature.kind == "boolean":
        words = f"LOWER(CAST({column} AS TEXT)) WHEN 'true' THEN 1 WHEN 'false' THEN 0"
        return f"CASE {words} ELSE {dialect.number_in_text(column, name)} END"
    if feature.unit is not None:
        return dialect.read_seconds(column, name)
    return dialect.read_number(column, name, as_written=_needs_decimals(feature))


def read_part(part: Part, microseconds: str, dialect: Dialect) -> str:
    value = f"CAST({microseconds} AS BIGINT)"
    for operation, operand in part.steps:
        value = dialect.whole_number_operations[operation].format(value, operand)
    if part is WEEKDAY:
        names = (f"WHEN {number} THEN {dialect.text(day)}" for number, day in enumerate(WEEKDAYS))
        return f"CASE {value} {' '.join(names)} END"
    return f"/* {part.name} */ CAST({value} AS DOUBLE PRECISION)"


def _needs_decimals(feature: Feature) -> bool:
    """Whether a float32 stands for the decimal that it prints as: 4.7, and not 4.69999981.

    It does unless the model was trained on float32 values, or neither a slope nor a cut can tell
    the two apart.
    """
    if feature.is_float32:  # An older file shows that only in the digits of its range.
        return False
    known = np.append(feature.cuts, feature.range or ())
    with np.errstate(over="ignore"):
        singles = known.astype(np.float32)
    is_single = singles == known
    was_single = any(float(str(single)) != float(single) for single in singles[is_single])
    can_tell = feature.has_slope or not is_single[: len(feature.cuts)].all()
    was_single = was_single and is_single[len(feature.cuts) :].all()
    return can_tell and not was_single


def read_offset(column: str, name: str, dialect: Dialect) -> str:
    """Python refuses an offset that is missing or infinite."""
    value = dialect.read_number(column, f"Column {quoted(name)}", False)
    failure = dialect.fail(f"The offset {quoted(name)} is missing or infinite", column)
    return f"CASE WHEN ABS({value}) < 1e308 THEN {value} ELSE {failure} END"


def read_exposure(column: str, name: str, dialect: Dialect) -> str:
    value = dialect.read_number(column, f"Column {quoted(name)}", False)
    failure = dialect.fail(f"The exposure {quoted(name)} must be a number of 0 or more", column)
    return f"CASE WHEN {value} BETWEEN 0 AND 1e308 THEN {value} ELSE {failure} END"


def require_level(feature: Feature, column: str, dialect: Dialect) -> str:
    """0, for a score to add. Python refuses a row that has no stratum."""
    failure = dialect.fail(f"Every row needs a value in {quoted(feature.name)}", column)
    return f"CASE WHEN {read_column(feature, column, dialect)} IS NULL THEN {failure} ELSE 0 END"
