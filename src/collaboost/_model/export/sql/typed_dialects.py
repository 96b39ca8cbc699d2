"""PostgreSQL and DuckDB, in which every branch must be valid for a column's type."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from collaboost._arrays import Floats
from collaboost._model.export.sql.dialect import ColumnType, Dialect

# A time that ends in a zone, such as "10:00:00+02".
ZONED = r"':[0-9][0-9]([.][0-9]+)? ?(Z|UTC|[-+][0-9][0-9:]*)$'"


class TypedDialect(Dialect):
    TYPES: ClassVar[dict[str, str]]

    @abstractmethod
    def _type_of(self, column: str) -> str: ...

    @abstractmethod
    def _matches(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def _microseconds(self, moment: str) -> str: ...

    @abstractmethod
    def _array(self, values: Sequence[float]) -> str: ...

    def pick(self, values: Sequence[float], index: str) -> str:
        return f"({self._array(values)})[1 + {index}]"

    def in_window(self, window: str, index: int) -> str:
        return f"{window}[{1 + index}]"

    def has_type(self, column: str, kind: ColumnType) -> str:
        return f"{self._type_of(column)} {self.TYPES[kind]}"

    def read_number(self, column: str, name: str, as_written: bool) -> str:
        number = f"CAST({column} AS DOUBLE PRECISION)"
        if as_written:
            written = f"CAST(CAST({column} AS TEXT) AS DOUBLE PRECISION)"
            number = f"CASE WHEN {self.has_type(column, 'single')} THEN {written} ELSE {number} END"
        return f"NULLIF({number}, CAST('NaN' AS DOUBLE PRECISION))"

    def read_microseconds(self, column: str, name: str) -> str:
        """Casting a time with a zone to one without would use the connection's zone."""
        zoned, plain = (
            self._microseconds(f"CAST({column} AS {t})") for t in ("TIMESTAMPTZ", "TIMESTAMP")
        )
        spells_zone = self._matches(f"CAST({column} AS TEXT)", ZONED)
        has_zone = f"{self.has_type(column, 'zoned')} OR {spells_zone}"
        return f"CAST(CASE WHEN {has_zone} THEN {zoned} ELSE {plain} END AS DOUBLE PRECISION)"

    def read_seconds(self, column: str, name: str) -> str:
        text = f"CAST({column} AS TEXT)"
        seconds = f"CAST(EXTRACT(EPOCH FROM CAST({text} AS INTERVAL)) AS DOUBLE PRECISION)"
        is_interval = (
            f"{self.has_type(column, 'interval')} OR {self._matches(text, self.text(':'))}"
        )
        return (
            f"CASE WHEN {is_interval} THEN {seconds} ELSE {self.number_in_text(column, name)} END"
        )


class PostgreSQL(TypedDialect):
    name, fence = "postgresql", " OFFSET 0"
    # Its JIT compiler takes far more than linear time in the number of branches, and cannot be
    # cancelled. A lookup is a few calls, however long its list.
    most_cases = 150
    LONGEST_NAME = 63  # bytes
    TYPES: ClassVar = {
        "single": "= 'real'::regtype",
        "number": "= ANY ('{smallint,integer,bigint,real,float8,numeric}'::regtype[])",
        "padded": "= 'character'::regtype",
        "date": "= 'date'::regtype",
        "time": "= ANY ('{time,timetz,timestamp,timestamptz,interval}'::regtype[])",
        "boolean": "= 'boolean'::regtype",
        "interval": "= 'interval'::regtype",
        "zoned": "= 'timestamptz'::regtype",
    }

    def name_key(self, name: str) -> str:
        return name.encode()[: self.LONGEST_NAME].decode(errors="ignore")

    def text(self, text: str) -> str:
        plain = super().text(text)  # The E form is safe under any server setting.
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def number(self, value: float) -> str:
        return f"'{float(value)!r}'::float8"

    def fail(self, message: str, column: str) -> str:
        return f"CAST(CONCAT({self.text(message + ': ')}, {column}) AS DOUBLE PRECISION)"

    def _type_of(self, column: str) -> str:
        return f"PG_TYPEOF({column})"

    def _matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {pattern}"

    def _microseconds(self, moment: str) -> str:
        return f"ROUND(EXTRACT(EPOCH FROM {moment}) * 1000000)"

    def _array(self, values: Sequence[float]) -> str:
        kind = "int" if isinstance(values[0], int) else "float8"
        return f"'{{{','.join(map(repr, values))}}}'::{kind}[]"

    def window(self, values: Sequence[float], start: str, length: int) -> str:
        return f"({self._array(values)})[(1 + {start}):({length} + {start})]"

    def interval_number(self, x: str, cuts: Floats) -> str | None:
        # A bucket holds its lower end, and an interval its upper one, so both are mirrored.
        return f"{len(cuts)} - WIDTH_BUCKET(-{x}, {self._array((0.0 - cuts[::-1]).tolist())})"

    def level_number(self, x: str, numbers: dict[str, int]) -> str | None:
        return f"({self.text(json.dumps(numbers, ensure_ascii=False))}::jsonb ->> {x})::int"


class DuckDB(TypedDialect):
    name = "duckdb"
    whole_number_operations: ClassVar = Dialect.whole_number_operations | {"/": "({} // {})"}
    TYPES: ClassVar = {
        "single": "= 'FLOAT'",
        "number": "SIMILAR TO 'FLOAT|DOUBLE|DECIMAL.*|[A-Z]*INT|U?INTEGER'",
        "padded": "IS NULL",  # Its CHAR(n) is plain text.
        "date": "= 'DATE'",
        "time": "SIMILAR TO 'TIME.*|INTERVAL'",
        "boolean": "= 'BOOLEAN'",
        "interval": "= 'INTERVAL'",
        "zoned": "= 'TIMESTAMP WITH TIME ZONE'",
    }

    def fail(self, message: str, column: str) -> str:
        return f"ERROR(CONCAT({self.text(message + ': ')}, {column}))"

    def _type_of(self, column: str) -> str:
        return f"TYPEOF({column})"

    def _matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_MATCHES({text}, {pattern})"

    def _microseconds(self, moment: str) -> str:
        return f"EPOCH_US({moment})"

    def _array(self, values: Sequence[float]) -> str:
        kind = "INTEGER" if isinstance(values[0], int) else "DOUBLE"
        return f"CAST('[{','.join(map(repr, values))}]' AS {kind}[])"

    def window(self, values: Sequence[float], start: str, length: int) -> str:
        """A slice would copy the whole list for each row."""
        return f"LIST_SELECT({self._array(values)}, RANGE(1 + {start}, {1 + length} + {start}))"
