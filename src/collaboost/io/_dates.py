"""Dates, with or without a time, in their usual spellings."""

import re
from datetime import date, datetime
from typing import NamedTuple

import polars as pl

from collaboost._clock import seconds_in_text

MONTHS = "january february march april may june july august september october november december"
TIME = (
    r"(?i)^(?<day>.+?)(?:(?:T|,? +)(?<hour>\d\d?):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)? ?"
    r"(?:Z|UTC|(?<sign>[-+])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?)?$"
)
LOOKS_LIKE_A_DATE = (
    r"^(\d{1,4}[-/. ]\w{1,9}\.?[-/. ]\d{1,4}|\pL{3,9}\.? (\d\d?,? )?\d{4}|\d\d\pL{3}\d{4}"
    r"|\d{4}[-/]\d\d$)"
)
SHORT_YEAR = r"^\d\d?[-/. ]\w{1,9}\.?[-/. ]\d\d(\D|$)"
DAY, CLOCK = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}", r"[0-9]{2}:[0-5][0-9]:[0-5][0-9]$"
PLAIN_LAYOUTS = {
    f"{DAY}$": "%Y-%m-%d",
    f"{DAY} {CLOCK}": "%Y-%m-%d %H:%M:%S",
    f"{DAY}T{CLOCK}": "%Y-%m-%dT%H:%M:%S",
}
EPOCH = date(1970, 1, 1)
LATEST_YEAR = 2068  # as in POSIX


class Readings(NamedTuple):
    """A column with the day first and with the month first, and null where a cell is no date."""

    day_first: pl.Series
    month_first: pl.Series


def read_dates(cells: pl.Series, latest_year: int = LATEST_YEAR) -> Readings:
    """Times with a zone are moved to UTC. Two-digit years are the hundred up to `latest_year`."""
    if (plain := _plain_dates(cells)) is not None:
        return Readings(plain, plain)
    parts = cells.str.extract_groups(TIME).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (half == "pm"))
    )
    zone = (60 * number("zone_hours") + number("zone_minutes")) * pl.when(
        pl.col("sign") == "-"
    ).then(-1).otherwise(1)
    seconds = pl.when(number("hour") < 24).then(
        60 * (60 * hour + number("minute") - zone) + number("second")
    )
    microseconds = parts.select((seconds * 1e6).round().cast(pl.Int64)).to_series()
    days = parts["day"].drop_nulls().unique().to_list()

    def reading(day_first: bool) -> pl.Series:
        numbers = pl.Series(
            [_day_number(day, day_first, latest_year) for day in days], dtype=pl.Int64
        )
        since_epoch = parts["day"].replace_strict(
            days, numbers, default=None, return_dtype=pl.Int64
        )
        moments = (since_epoch * 86_400_000_000 + microseconds).cast(pl.Datetime("us"))
        # A zone can move a time out of the years that Python has.
        is_known = moments.is_between(datetime.min, datetime.max).fill_null(False)
        return moments.zip_with(is_known, moments.clear(len(moments)))

    return Readings(reading(day_first=True), reading(day_first=False))


def _plain_dates(cells: pl.Series) -> pl.Series | None:
    """The column, if all of it is as a program writes dates."""
    for pattern, layout in PLAIN_LAYOUTS.items():
        if cells.count() and all(
            each.str.contains(pattern).all() for each in (cells.head(9), cells)
        ):
            return cells.str.to_datetime(layout, time_unit="us", strict=False)
    return None


def are_spans_of_years(cells: pl.Series) -> bool:
    """As "2011-12" is among financial years, and is not among months."""
    found = (re.fullmatch(r"(\d{4})[-/](\d\d)", cell) for cell in cells.unique())
    return all(each and (int(each[1]) + 1) % 100 == int(each[2]) for each in found)


def read_times(cells: pl.Series) -> pl.Series:
    """Times of day, and null where a cell is none."""
    seconds = {text: seconds_in_text(text) for text in cells.drop_nulls().unique()}
    known = {
        text: round(value * 1e6) * 1000 for text, value in seconds.items() if value is not None
    }
    return cells.replace_strict(known, default=None, return_dtype=pl.Int64).cast(pl.Time)


def _day_number(text: str, day_first: bool, latest_year: int) -> int | None:
    if found := re.fullmatch(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", text):
        year, month, day = found[1], found[3], found[4]
    elif found := re.fullmatch(r"(\d{4})[-/](\d\d)", text):
        year, month, day = found[1], found[2], "1"
    elif found := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)", text):
        day, month = found.group(1, 3) if day_first else found.group(3, 1)
        year = found[4]
        if found[2] == "." and len(year) == 2 and len(day + month) < 4:
            return None  # More likely a version or a section: 1.2.10.
    elif found := (
        re.fullmatch(r"(\d\d?)[- /]([A-Za-z]{3,9})\.?[- /](\d{4}|\d\d)", text)
        or re.fullmatch(r"(\d\d)([A-Za-z]{3})(\d{4})", text)  # as SAS and Stata write it
    ):
        day, month, year = found.groups()
    elif found := re.fullmatch(r"([A-Za-z]{3,9})\.? (?:(\d\d?),? )?(\d{4})", text):
        month, day, year = found.groups(default="1")
    else:
        return None
    named = [n for n, name in enumerate(MONTHS.split(), 1) if name.startswith(month.lower())]
    whole_year = int(year) if len(year) == 4 else latest_year - (latest_year - int(year)) % 100
    try:
        return (date(whole_year, named[0] if named else int(month), int(day)) - EPOCH).days
    except ValueError:
        return None
