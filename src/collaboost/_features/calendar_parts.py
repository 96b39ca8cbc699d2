"""A date's weekday, time of year and hour.

Each is a few steps of whole-number arithmetic on the microseconds since 1970. Python, SQL and ONNX
all take those steps, so they agree, whatever a database's time zone or first day of the week.
"""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from collaboost._arrays import Floats, Integers

PartName: TypeAlias = Literal["weekday", "time of year", "hour"]
Operation: TypeAlias = Literal["+", "*", "/", "%"]

HOUR, DAY = 3_600_000_000, 86_400_000_000
DAYS_IN_4_YEARS, DAYS_IN_400_YEARS = 1461, 146_097
# Databases round a negative quotient up, so days are counted from 1 March 8001 BC, a Wednesday.
FIRST_DAY = -(719_468 + 20 * DAYS_IN_400_YEARS)

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MONTH_ENDS = np.cumsum([31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])

OPERATIONS: dict[Operation, np.ufunc] = {
    "+": np.add,
    "*": np.multiply,
    "/": np.floor_divide,
    "%": np.remainder,
}


class Part(NamedTuple):
    name: PartName
    unit: int  # the microseconds for which it keeps one value
    first: int
    last: int
    steps_from_units: tuple[tuple[Operation, int], ...]
    text: Callable[[int], str]

    @property
    def period(self) -> int:
        """In units."""
        return self.last - self.first + 1

    @property
    def steps(self) -> tuple[tuple[Operation, int], ...]:
        return ("+", -FIRST_DAY * DAY), ("/", self.unit), *self.steps_from_units

    def of(self, microseconds: Floats) -> Floats:
        """NaN where the date is missing."""
        is_missing = np.isnan(microseconds)
        numbers: Integers = np.where(is_missing, 0, microseconds).astype(np.int64)
        for operation, operand in self.steps:
            OPERATIONS[operation](numbers, operand, out=numbers)
        return np.where(is_missing, np.nan, numbers)

    def span_text(self, first: int, last: int) -> str:
        start, end = self.text(first), self.text(last).replace(":00", ":59")
        return start if start == end else f"{start} to {end}"


def _day_text(day: int) -> str:
    in_a_leap_year = date(2000, 1, 1) + timedelta(day - 1)
    return f"{in_a_leap_year.day} {MONTHS[in_a_leap_year.month - 1]}"


# The days since 1 March, by Neri and Schneider's method (2023, "Euclidean affine functions and
# their application to calendar algorithms"). They are then numbered as in a leap year, so that
# 25 December is day 360 in every year.
_DAY_OF_YEAR: tuple[tuple[Operation, int], ...] = (
    *(("*", 4), ("+", 3), ("%", DAYS_IN_400_YEARS), ("/", 4)),
    *(("*", 4), ("+", 3), ("%", DAYS_IN_4_YEARS), ("/", 4)),
    *(("+", 60), ("%", 366), ("+", 1)),
)

WEEKDAY = Part("weekday", DAY, 0, 6, (("+", 2), ("%", 7)), WEEKDAYS.__getitem__)
TIME_OF_YEAR = Part("time of year", DAY, 1, 366, _DAY_OF_YEAR, _day_text)
HOUR_OF_DAY = Part("hour", HOUR, 0, 23, (("%", 24),), "{:02}:00".format)
PARTS = {part.name: part for part in (WEEKDAY, TIME_OF_YEAR, HOUR_OF_DAY)}


class DatePart(NamedTuple):
    """Where a calendar feature's values come from."""

    date: int  # the index of the date among the features
    name: PartName

    @property
    def part(self) -> Part:
        return PARTS[self.name]
