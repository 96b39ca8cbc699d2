"""What differs among databases: literals, reading a column of any type, and lookups in a list.

A reader gives what Python would make of the same value, or makes the query fail.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from collaboost._arrays import Floats
from collaboost._losses.base import Label
from collaboost._messages import quoted

# Lists are split into nested groups of this size: SQLite allows an expression 1,000 levels.
GROUP = 50
# PostgreSQL raises an error where exp underflows or overflows.
LARGEST_EXPONENT = 700

ColumnType: TypeAlias = Literal[
    "single", "number", "boolean", "padded", "date", "time", "interval", "zoned"
]


class Dialect(ABC):
    name: ClassVar[str]
    # Without a fence, the planner copies an inner expression to each place that names it.
    fence: ClassVar[str] = ""
    greatest: ClassVar[str] = "GREATEST"
    least: ClassVar[str] = "LEAST"
    exact_collation: ClassVar[str] = '"C"'
    # Tables of more cells than this are looked up in a list, and not written as a CASE.
    most_cases: ClassVar[float] = np.inf
    # PostgreSQL's drivers would take a % for a parameter.
    whole_number_operations: ClassVar = {
        "+": "({} + {})",
        "*": "({} * {})",
        "/": "({} / {})",
        "%": "MOD({}, {})",
    }

    def name_key(self, name: str) -> str:
        """Names with the same key are one name to the database."""
        return name.encode().lower().decode()

    def identifier(self, name: str) -> str:
        _refuse_nul(name)
        return '"' + name.replace('"', '""') + '"'

    def text(self, text: str) -> str:
        _refuse_nul(text)
        return "'" + text.replace("'", "''") + "'"

    def number(self, value: float) -> str:
        """A double, which may be off in its last bit."""
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"  # DuckDB would read 0.1 as a decimal.

    def exact(self, value: float) -> str:
        return self.number(value) if np.isfinite(value) else f"CAST('{value}' AS DOUBLE PRECISION)"

    def label(self, label: Label) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.exact(label) if isinstance(label, float) else str(label).upper()

    def greatest_of(self, values: list[str]) -> str:
        if len(values) > GROUP:
            values = [self.greatest_of(values[i : i + GROUP]) for i in range(0, len(values), GROUP)]
        return values[0] if len(values) == 1 else f"{self.greatest}({', '.join(values)})"

    def exp(self, exponent: str) -> str:
        """Of a number that may be far below 0."""
        return f"EXP({self.greatest}({exponent}, {-LARGEST_EXPONENT}))"

    def bounded_exp(self, exponent: str) -> str:
        """Of a number that may be far from 0 on either side."""
        at_least = f"{self.greatest}({exponent}, {-LARGEST_EXPONENT})"
        return f"EXP({self.least}({at_least}, {LARGEST_EXPONENT}))"

    @abstractmethod
    def fail(self, message: str, column: str) -> str:
        """A number whose evaluation stops the query, with the message and the column's value."""

    @abstractmethod
    def has_type(self, column: str, kind: ColumnType) -> str: ...

    @abstractmethod
    def read_number(self, column: str, name: str, as_written: bool) -> str:
        """`as_written` takes a float32 for the decimal that it prints as."""

    @abstractmethod
    def read_microseconds(self, column: str, name: str) -> str: ...

    @abstractmethod
    def read_seconds(self, column: str, name: str) -> str:
        """A duration or a time of day."""

    def number_in_text(self, column: str, name: str) -> str:
        """For a branch that must be valid whatever the column's type."""
        return self.read_number(f"CAST({column} AS TEXT)", name, False)

    def read_text(self, column: str, keeps_empty: bool) -> str:
        """`keeps_empty` is for a column in which empty text is a level."""
        text = f"CAST({column} AS TEXT) COLLATE {self.exact_collation}"
        return text if keeps_empty else f"NULLIF({text}, '')"

    @abstractmethod
    def pick(self, values: Sequence[float], index: str) -> str:
        """The value at an index from 0."""

    def pick_in_grid(
        self, grid: list[list[float]], row: Callable[[list[str]], str], column: str
    ) -> str:
        """The value in a cell. `row` chooses among results by row, and `column` is an index."""
        values = [value for each in grid for value in each]
        starts = [str(start) for start in range(0, len(values), len(grid[0]))]
        return self.pick(values, f"{row(starts)} + {column}")

    @abstractmethod
    def window(self, values: Sequence[float], start: str, length: int) -> str:
        """Some neighbouring values, from an index from 0, as one value for `in_window`."""

    @abstractmethod
    def in_window(self, window: str, index: int) -> str: ...

    def interval_number(self, x: str, cuts: Floats) -> str | None:
        """The number of cuts below `x`, if the database has a function for that."""
        return None

    def level_number(self, x: str, numbers: dict[str, int]) -> str | None:
        """Likewise the number of a level, which is NULL for any other."""
        return None


def ranks_of(scores: list[str]) -> list[str]:
    """From 1. Of two equal scores, the first has the lower rank."""
    test = "CASE WHEN {} {} {} THEN 1 ELSE 0 END".format
    return [
        sum_of([test(other, "<=" if n <= own else "<", score) for n, other in enumerate(scores)])
        for own, score in enumerate(scores)
    ]


def sum_of(parts: list[str]) -> str:
    if len(parts) > GROUP:
        return sum_of([sum_of(parts[i : i + GROUP]) for i in range(0, len(parts), GROUP)])
    return "(" + "\n    + ".join(parts) + ")"


def _refuse_nul(text: str) -> None:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {quoted(text)}.")
