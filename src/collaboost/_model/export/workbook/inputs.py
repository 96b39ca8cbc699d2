"""The calculator's typed cells, and the formulas that read them as Python reads a row."""

from typing import NamedTuple

import numpy as np

from collaboost._features.calendar_parts import DAY, FIRST_DAY, WEEKDAY, WEEKDAYS
from collaboost._features.feature import MISSING, Feature, describe_values, spellings_of
from collaboost._model.export.workbook.sheet import GENERAL, TEXT, Area, Formula, Sheet, Styled

SECONDS_IN_A_DAY, SERIAL_OF_1970 = 86_400, 25_569
TRUTHS = {"true": 1, "yes": 1, "false": 0, "no": 0}
OPERATIONS = {"+": "({}+{})", "*": "({}*{})", "/": "INT({}/{})", "%": "MOD({},{})"}
OK = "OK"


class Workings(NamedTuple):
    """The two sheets behind the calculator."""

    steps: Sheet
    lookups: Sheet

    def step(self, name: str, formula: str, value: float | str) -> str:
        """The address of a new cell with the formula."""
        cells = [Styled(name, TEXT), Styled(Formula(formula, value), GENERAL)]
        return str(self.steps.add(cells).columns(1))


def scale_of(feature: Feature) -> float:
    """Dates are compared in seconds, since a spreadsheet's 15 digits cannot hold microseconds."""
    return 1e-6 if feature.kind == "date" else 1.0


def typeable(feature: Feature, value: float) -> float:
    """An encoded value near this one that a person could type, and that training could have had."""
    if feature.kind == "categorical":
        is_missing = np.isnan(value) and feature.has_missing
        is_named = value < len(feature.levels) and feature.levels[int(value)]
        first_named = next((at for at, level in enumerate(feature.levels) if level), np.nan)
        return value if is_missing or is_named else float(first_named)
    if np.isnan(value) or value in feature.special:
        return value
    value = float(np.clip(value, *feature.range or (-1e300, 1e300)))
    if feature.kind == "date":  # Excel has no dates before 1900.
        return float(max(np.ceil(value / DAY), 61 - SERIAL_OF_1970) * DAY)
    return float(round(value) if feature.unit or feature.has_whole_numbers else f"{value:.8g}")


def typed_cell(feature: Feature, value: float) -> Styled:
    """A level's cell is formatted as text, so that 007 and =A1 stay as they are typed."""
    is_blank = np.isnan(value)
    if feature.kind == "categorical":
        return Styled(None if is_blank else feature.levels[int(value)], TEXT, "input")
    if feature.has_named_values and value in (0, 1):
        words = ("false", "true") if feature.kind == "boolean" else ("no", "yes")
        return Styled(words[int(value)], GENERAL, "input")
    if feature.kind == "date":
        return Styled(value / DAY + SERIAL_OF_1970, "yyyy-mm-dd hh:mm", "input")
    if feature.unit:
        return Styled(value / SECONDS_IN_A_DAY, "[h]:mm:ss", "input")
    return Styled(value, GENERAL, "input")


def hint(feature: Feature) -> str:
    if feature.has_named_values and feature.kind != "categorical":
        return "true or false" if feature.kind == "boolean" else "yes or no"
    return describe_values(feature) + ", as h:mm:ss" * bool(feature.unit)


class Reading(NamedTuple):
    """The address of a feature's value, which is a number or the word for a missing one.

    A level is the number of its cell, from 1. What cannot be read is an error.
    """

    address: str
    check: Formula  # in words, whether the value is like those of training
    choices: Area | None = None


def read_level(feature: Feature, typed: str, value: float, workings: Workings) -> Reading:
    """EXACT knows no wildcards, and tells the cases apart."""
    missing, text = feature.missing_cell + 1, f'{typed}&""'
    cell_of = {level: cell for cell, level in enumerate(feature.levels, 1)}
    known = cell_of | dict.fromkeys(map(str, feature.missing_codes), missing)
    workings.lookups.say(f"Levels of {feature.name}", "section")
    levels = workings.lookups.table([("Level", TEXT), ("Number", GENERAL)], known.items())
    found = f'SUMPRODUCT(EXACT({levels.columns(0)}&"",{text})*{levels.columns(1)})'
    if feature.spellings:
        others = {
            key.lower(): cell_of.get(str(own), missing) if own else missing
            for key, own in feature.spellings
        }
        table = workings.lookups.table([("In any case", TEXT), ("Number", GENERAL)], others.items())
        folded = f"SUMPRODUCT(EXACT({table.columns(0)},LOWER(TRIM({text})))*{table.columns(1)})"
        found = f"IF({found}>0,{found},{folded})"
    blank = missing if feature.has_missing else cell_of.get("", missing)
    formula = f'IF({text}="",{blank},IF({found}>0,{found},{missing + 1}))'
    address = workings.step(feature.name, formula, blank if np.isnan(value) else value + 1)
    unknown = "Rare in training, or never seen" if feature.rare else "Not seen in training"
    check = f'IF({address}>{missing - (not feature.has_missing)},"{unknown}","{OK}")'
    return Reading(address, Formula(check, OK), levels.rows(0, len(cell_of)).columns(0))


def required(feature: Feature, level: Reading) -> Reading:
    """With a check that asks for a level where none is typed."""
    check = f'IF({level.address}={feature.missing_cell + 1},"Type a level",{level.check.text})'
    return level._replace(check=Formula(check, level.check.value))


def read_number(feature: Feature, typed: str, value: float, workings: Workings) -> Reading:
    number, otherwise, wanted = typed, "NA()", "a number"
    if feature.kind == "date":
        number, wanted = f"ROUND(({typed}-{SERIAL_OF_1970})*{SECONDS_IN_A_DAY},3)", "a date"
    elif feature.unit:
        number, wanted = f"ROUND({typed}*{SECONDS_IN_A_DAY},3)", "a time"
    for code in feature.missing_codes:
        number = f'IF({typed}={float(code)!r},"{MISSING}",{number})'
    for word, truth in TRUTHS.items() if feature.has_named_values else ():
        otherwise, wanted = f'IF(LOWER(TRIM({typed}))="{word}",{truth},{otherwise})', hint(feature)
    formula = f'IF(ISNUMBER({typed}),{number},IF(TRIM({typed})="","{MISSING}",{otherwise}))'
    if feature.has_named_values:  # Excel's word for TRUE depends on its language.
        formula = f"IF(ISLOGICAL({typed}),IF({typed},1,0),{formula})"
    x = _number_step(feature, formula, value, workings)
    low, high = np.clip(feature.range or (np.inf, -np.inf), -1e300, 1e300) * scale_of(feature)
    usual = "".join(f",{x}={c!r}" for code in feature.special for c in spellings_of(code))
    beyond = "Outside the training range"
    if_missing = OK if feature.has_missing else "Never missing in training"
    check = f'IF(OR(AND({x}>={low:.17G},{x}<={high:.17G}){usual}),"{OK}","{beyond}")'
    check = f'IFERROR(IF(ISTEXT({x}),"{if_missing}",{check}),"Type {wanted}")'
    is_usual = low <= value * scale_of(feature) <= high or value in feature.special
    return Reading(x, Formula(check, if_missing if np.isnan(value) else OK if is_usual else beyond))


def read_part(feature: Feature, date: str, value: float, workings: Workings) -> str:
    """A part of a date, by the steps that Python takes."""
    assert feature.calendar is not None
    part = feature.calendar.part
    number = f"(INT({date}/{part.unit // 10**6})+{-FIRST_DAY * DAY // part.unit})"
    for operation, operand in part.steps_from_units:
        number = OPERATIONS[operation].format(number, operand)
    if part is not WEEKDAY:
        return _number_step(feature, f"IF(ISTEXT({date}),{date},{number})", value, workings)
    missing = feature.missing_cell + 1
    cell_of = {level: cell for cell, level in enumerate(feature.levels, 1)}
    cells = ",".join(str(cell_of.get(day, missing + 1)) for day in WEEKDAYS)
    formula = f"IF(ISTEXT({date}),{missing},CHOOSE(1+{number},{cells}))"
    return workings.step(feature.name, formula, missing if np.isnan(value) else value + 1)


def _number_step(feature: Feature, formula: str, value: float, workings: Workings) -> str:
    shown = MISSING if np.isnan(value) else value * scale_of(feature)
    return workings.step(feature.name, formula, shown)
