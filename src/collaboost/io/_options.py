"""What a user can say about a file, and the limits on its size."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from collaboost._messages import quoted, suggestion
from collaboost.io._spelling import Spellings

MAX_COLUMNS = 100_000
MAX_CELL_LENGTH = 131_072
MAX_LINE_LENGTH = 1 << 24
MAX_WORKBOOK_BYTES = 1 << 31

Decimal: TypeAlias = Literal["point", "comma"]
DateOrder: TypeAlias = Literal["day-first", "month-first"]
# Told of everything that is dropped or changed.
Note: TypeAlias = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`read_table` documents these."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    header_row: int | None = None
    skip_rows: Collection[int] = ()
    keep_totals: bool = False
    missing: Collection[str] = ()
    not_missing: Collection[str] = ()
    fold_case: bool = False
    latest_year: Collection[str] = ()
    percent: Collection[str] = ()
    serial_dates: Collection[str] = ()
    # Training's own cells showed decimal commas, so 85.000 is not simply taken for 85.
    had_decimal_commas: bool = False

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is not a known encoding.") from None
        if self.separator not in (None, "tab", "\\t") and len(self.separator or "") != 1:
            raise ValueError("--separator must be one character, or the word tab.")
        if self.decimal not in (None, "point", "comma"):
            raise ValueError("--decimal must be point or comma.")
        if self.date_order not in (None, "day-first", "month-first"):
            raise ValueError("--date-order must be day-first or month-first.")
        if not all(re.fullmatch(r"(.+=)?\s*[12]\d{3}", item) for item in self.latest_year):
            raise ValueError("--latest-year takes a year such as 2025, or COLUMN=YEAR.")
        if not all(re.fullmatch(r"(.+=)?\s*(whole|fraction)", item) for item in self.percent):
            raise ValueError("--percent takes whole or fraction, with or without COLUMN= in front.")
        if not all(re.fullmatch(r".+=\s*(1900|1904|no)", item) for item in self.serial_dates):
            raise ValueError("--serial-dates takes COLUMN=1900, COLUMN=1904 or COLUMN=no.")


def as_items(values: Collection[str] | Mapping[str, Collection[str]]) -> list[str]:
    """As they are written on the command line."""
    own = values.values() if isinstance(values, Mapping) else [values]
    if any(isinstance(each, str) for each in own):
        raise TypeError("missing and not_missing take lists, not one string.")
    if isinstance(values, Mapping):
        return [f"{name}={value}" for name in values for value in values[name]]
    return list(map(str, values))


class ByColumn:
    """An option whose values hold for every column, or for one that they name, as "age=0" does."""

    def __init__(self, flag: str, items: Iterable[str], names: Spellings, note: Note) -> None:
        self.values: dict[str | None, list[str]] = defaultdict(list)
        for item in items:
            typed, value = names.split(item, "=") or ("", item)
            if name := typed and names.find(typed):
                self.values[name].append(value)
                continue
            if typed:
                problem = f"{flag} {quoted(item)} names no column"
                if hint := suggestion(typed, names.known):
                    raise ValueError(f"{problem}.{hint}")
                note(f"{problem}, so all of it is taken as one value.")
            self.values[None].append(item)

    def of(self, name: str) -> list[str]:
        """The column's own come last."""
        return [*self.values.get(None, ()), *self.values.get(name, ())]

    def last_of(self, name: str) -> str | None:
        return next(reversed(self.of(name)), None)
