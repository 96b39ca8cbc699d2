"""SQLite, whose values have types and whose columns do not."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from collaboost._model.export.sql.dialect import ColumnType, Dialect

# Any double in 15 digits fits, with its sign and exponent. A character is two bytes in UTF-16.
NUMBER_WIDTH = 22
NUMBER_BYTES = f"{NUMBER_WIDTH} * LENGTH(CAST(' ' AS BLOB))"


class SQLite(Dialect):
    name, fence, exact_collation = "sqlite", " LIMIT -1 OFFSET 0", "BINARY"
    greatest, least = "MAX", "MIN"
    whole_number_operations: ClassVar = Dialect.whole_number_operations | {"%": "({} % {})"}

    def exact(self, value: float) -> str:
        """It can read a long decimal as a neighbouring double. Integers and halving are exact."""
        if np.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        if abs(value) < 1e11 and round(value, 4) == value:
            return repr(float(value))
        whole, divisor = float(value).as_integer_ratio()
        twos = (whole & -whole).bit_length() - 1 if abs(whole) >= 2**53 else 0
        sign, power = ("*", twos) if twos else ("/", divisor.bit_length() - 1)
        steps = [f" {sign} {2 ** min(62, left)}" for left in range(power, 0, -62)]
        return f"{whole >> twos}.0{''.join(steps)}"

    def fail(self, message: str, column: str) -> str:
        # It has no function that raises an error, but it quotes a bad path in one.
        return f"JSON_EXTRACT('0', {self.text(message + ': ')} || QUOTE({column}))"

    def has_type(self, column: str, kind: ColumnType) -> str:
        types = {"boolean": "'integer'", "number": "'integer', 'real'"}.get(kind)
        return f"TYPEOF({column}) IN ({types})" if types else "0"

    def _checked(self, column: str, is_valid: str, value: str, fault: str) -> str:
        """SQLite's CSV import leaves a missing value as '', and its casts never fail."""
        is_missing = f"{column} IS NULL OR {column} = ''"
        others = f"WHEN {is_missing} THEN NULL ELSE {self.fail(fault, column)}"
        return f"CASE WHEN {is_valid} THEN {value} {others} END"

    def read_number(self, column: str, name: str, as_written: bool) -> str:
        number = f"CAST({column} AS REAL)"
        # Text equals only a number that it spells.
        is_valid = f"{column} = CAST({column} AS NUMERIC)"
        return self._checked(column, is_valid, number, f"{name} is not a number")

    def number_in_text(self, column: str, name: str) -> str:
        return self.read_number(column, name, False)

    def read_microseconds(self, column: str, name: str) -> str:
        # Its own functions round the fraction of a second, so that is read apart.
        rest = f"SUBSTR({column}, 20)"
        has_fraction = f"{rest} LIKE '.%'"
        whole = f"SUBSTR({column}, 1, 19) || LTRIM({rest}, '.0123456789')"
        seconds = f"STRFTIME('%s', CASE WHEN {has_fraction} THEN {whole} ELSE {column} END)"
        value = f"{seconds} * 1e6 + ({has_fraction}) * ROUND(CAST({rest} AS REAL) * 1e6)"
        is_valid = f"{column} LIKE '____-__-__%' AND {seconds} IS NOT NULL"
        return self._checked(column, is_valid, value, f"{name} is not a date in ISO text")

    def read_seconds(self, column: str, name: str) -> str:
        clock = f"SUBSTR({column}, 1, 2) * 3600 + SUBSTR({column}, 4, 2) * 60 + SUBSTR({column}, 7)"
        is_clock = (
            f"{column} GLOB '[0-9][0-9]:[0-9][0-9]*' AND LTRIM({column}, '0123456789:.') = ''"
        )
        return f"CASE WHEN {is_clock} THEN {clock} ELSE {self.read_number(column, name, False)} END"

    def pick(self, values: Sequence[float], index: str) -> str:
        return self.pick_in_grid([list(values)], lambda rows: rows[0], index)

    def pick_in_grid(
        self, grid: list[list[float]], row: Callable[[list[str]], str], column: str
    ) -> str:
        """It has no arrays, and takes quadratic time to prepare many comparisons. So the values
        are text of one width, a row at a time since SUBSTR walks its text."""
        texts = [[f"{value:.15g}" for value in values] for values in grid]
        width = max(len(text) for each in texts for text in each) + 1
        rows = ["'" + "".join(text.ljust(width) for text in each) + "'" for each in texts]
        return f"CAST(SUBSTR({row(rows)}, 1 + {width} * ({column}), {width}) AS REAL)"

    def window(self, values: Sequence[float], start: str, length: int) -> str:
        """SUBSTR need not walk a blob."""
        text = "".join(f"{value:<{NUMBER_WIDTH}.15g}" for value in values)
        first = f"1 + {NUMBER_BYTES} * ({start})"
        return f"SUBSTR(CAST('{text}' AS BLOB), {first}, {NUMBER_BYTES} * {length})"

    def in_window(self, window: str, index: int) -> str:
        return f"CAST(SUBSTR({window}, 1 + {NUMBER_BYTES} * {index}, {NUMBER_BYTES}) AS REAL)"
