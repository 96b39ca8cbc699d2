"""A table's columns in SQL, as the values that a model's cuts and levels are compared with."""

import numpy as np

from collaboost._features.calendar_parts import WEEKDAY, WEEKDAYS, Part
from collaboost._features.feature import Feature
from collaboost._features.table import level_text
from collaboost._messages import quoted
from collaboost._model.export.sql.dialect import Dialect


def read_column(feature: Feature, column: str, dialect: Dialect) -> str:
    name = f"Column {quoted(feature.name)}"
    if feature.kind == "categorical":
        return f"{_level(feature, column, name, dialect)} COLLATE {dialect.exact_collation}"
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
    known = np.append(feature.cuts, feature.range or ())
    with np.errstate(over="ignore"):
        singles = known.astype(np.float32)
    is_single = singles == known
    was_single = any(float(str(single)) != float(single) for single in singles[is_single])
    can_tell = feature.has_slope or not is_single[: len(feature.cuts)].all()
    return can_tell and not (was_single and is_single[len(feature.cuts) :].all())


def _as_number(level: str) -> float | None:
    """The number that Python would take for this level, if there is one."""
    try:
        return number if level_text(number := float(level)) == level else None
    except ValueError:
        return None


def _level(feature: Feature, column: str, name: str, dialect: Dialect) -> str:
    """Databases spell fractions and truths in their own ways, so those are matched by value."""
    text, cases = dialect.read_text(column), []
    numbers = {
        level: n for level in feature.levels if (n := _as_number(level)) is not None and n == n
    }
    if numbers:
        value = dialect.number_in_text(column, name)
        others = [
            f"WHEN {value} = {dialect.exact(number)} THEN {dialect.text(level)} "
            for level, number in numbers.items()
            if not (number.is_integer() and abs(number) < 2**62)
        ]
        is_whole = f"ABS({value}) < 4.7e18 AND {value} = ROUND({value})"
        whole = f"WHEN {is_whole} THEN CAST(CAST({value} AS BIGINT) AS TEXT)"
        by_value = f"CASE WHEN {value} IS NULL THEN NULL {''.join(others)}{whole} ELSE {text} END"
        cases.append(f"WHEN {dialect.has_type(column, 'fraction')} THEN {by_value}")
    for word, digit in ("true", "1"), ("false", "0"):
        spellings = [level for level in feature.levels if level.lower() == word]
        if spellings and digit not in feature.levels:
            level = word.capitalize() if word.capitalize() in spellings else spellings[0]
            is_word = f"{dialect.has_type(column, 'boolean')} AND {text} IN ('{word}', '{digit}')"
            cases.append(f"WHEN {is_word} THEN {dialect.text(level)}")
    return f"CASE {' '.join(cases)} ELSE {text} END" if cases else text


def read_offset(column: str, name: str, dialect: Dialect) -> str:
    """Python refuses an offset that is missing or infinite."""
    value = dialect.read_number(column, f"Column {quoted(name)}", False)
    failure = dialect.fail(f"The offset {quoted(name)} is missing or infinite", column)
    return f"CASE WHEN ABS({value}) < 1e308 THEN {value} ELSE {failure} END"


def read_exposure(column: str, name: str, dialect: Dialect) -> str:
    value = dialect.read_number(column, f"Column {quoted(name)}", False)
    failure = dialect.fail(f"The exposure {quoted(name)} must be a number of 0 or more", column)
    return f"CASE WHEN {value} BETWEEN 0 AND 1e308 THEN {value} ELSE {failure} END"
