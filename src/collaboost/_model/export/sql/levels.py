"""A column of levels in SQL. A database spells all but text in its own way."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from collaboost._features.feature import Feature
from collaboost._features.table import level_text
from collaboost._features.validation import LARGEST_EXACT_INTEGER
from collaboost._model.export.sql.dialect import ColumnType, Dialect

DATE_OR_TIME = re.compile(r"\d[-/:]\d| days?\b")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class LevelReader:
    """It gives a row's level, and fails where the column's type has lost which one that was."""

    def __init__(self, feature: Feature, column: str, name: str, dialect: Dialect) -> None:
        self.levels, self.column, self.name, self.dialect = feature.levels, column, name, dialect
        self.text = dialect.read_text(column, keeps_empty="" in feature.levels)
        fault = f"{name} must be text, since its type does not tell which level this is"
        self.failure = f"CAST({dialect.fail(fault, column)} AS TEXT)"

    def level(self) -> str:
        cases = " ".join([*self._truths(), *self._numbers(), *self._times(), *self._padded()])
        return f"CASE {cases} ELSE {self.text} END" if cases else self.text

    def _is(self, kind: ColumnType) -> str:
        return self.dialect.has_type(self.column, kind)

    def _spells(self, levels: Iterable[str]) -> str:
        return f"{self.text} IN ({', '.join(map(self.dialect.text, levels))})"

    def _truths(self) -> Iterator[str]:
        for word, digit in ("true", "1"), ("false", "0"):
            spellings = [level for level in self.levels if level.lower() == word]
            if spellings and digit not in self.levels:
                level = word.capitalize() if word.capitalize() in spellings else spellings[0]
                is_word = f"{self._is('boolean')} AND {self._spells([word, digit])}"
                yield f"WHEN {is_word} THEN {self.dialect.text(level)}"

    def _numbers(self) -> Iterator[str]:
        by_value = defaultdict(list)
        for level in self.levels:
            with suppress(ValueError):
                if not np.isnan(number := float(level)):
                    by_value[number].append(level)
        if by_value:
            cases = " ".join(self._cases_of_numbers(by_value))
            yield f"WHEN {self._is('number')} THEN CASE {cases} ELSE {self.text} END"

    def _cases_of_numbers(self, by_value: dict[float, list[str]]) -> Iterator[str]:
        """Python spells a number in one way. A level such as 007 or 1.50 is found only by its
        text, since Python would score the bare number as unseen."""
        dialect, text = self.dialect, self.text
        value = dialect.number_in_text(self.column, self.name)
        yield f"WHEN {value} IS NULL THEN NULL"
        is_exact = f"ABS({value}) < {LARGEST_EXACT_INTEGER}"
        if long := {n for n in by_value if LARGEST_EXACT_INTEGER <= abs(n) < np.inf}:
            in_digits = f"REPLACE(REPLACE({text}, '.', ''), 'e', '') = {text}"
            whole = f"CASE WHEN {in_digits} THEN {text} ELSE {self.failure} END"
            yield f"WHEN NOT {is_exact} THEN {whole}"
        others = {n: own for n, own in by_value.items() if n not in long}
        if unusual := {n: own for n, own in others.items() if own != [level_text(n)]}:
            if distinct := [own[0] for own in unusual.values() if len(own) == 1]:
                yield f"WHEN {self._spells(distinct)} THEN {text}"
            yield f"WHEN {value} IN ({', '.join(map(dialect.exact, unusual))}) THEN {self.failure}"
        for number, (level, *_) in others.items():
            if number in unusual or number.is_integer():
                continue
            yield f"WHEN {value} = {dialect.exact(number)} THEN {dialect.text(level)}"
            if (printed := _as_float32_prints(number)) not in by_value:
                is_same = f"{self._is('single')} AND {value} = {dialect.exact(printed)}"
                yield f"WHEN {is_same} THEN {dialect.text(level)}"
        is_whole = f"{is_exact} AND {value} = ROUND({value})"
        yield f"WHEN {is_whole} THEN CAST(CAST({value} AS BIGINT) AS TEXT)"

    def _times(self) -> Iterator[str]:
        """Python finds a date or a time among the levels in any spelling."""
        if times := list(filter(DATE_OR_TIME.search, self.levels)):
            is_time = self._is("time")
            if not all(map(ISO_DATE.fullmatch, times)):
                is_time += f" OR {self._is('date')}"
            yield f"WHEN ({is_time}) AND NOT {self._spells(times)} THEN {self.failure}"

    def _padded(self) -> Iterator[str]:
        """A program reads a CHAR(n) with its padding, and a cast to text drops that."""
        by_text = defaultdict(list)
        for level in self.levels:
            by_text[level.rstrip(" ")].append(level)
        cases = " ".join(
            f"WHEN {self.dialect.text(bare)} THEN "
            + (self.dialect.text(own[0]) if len(own) == 1 else self.failure)
            for bare, own in by_text.items()
            if own != [bare]
        )
        if cases:
            bare = f"CAST({self.column} AS TEXT)"
            yield f"WHEN {self._is('padded')} THEN CASE {bare} {cases} ELSE {self.text} END"


def _as_float32_prints(number: float) -> float:
    """The number itself, unless a float32 holds it."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return float(str(single)) if float(single) == number else number
