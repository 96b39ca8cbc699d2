"""Dates and times of day, in their usual spellings and as a spreadsheet numbers them."""

import re
from datetime import datetime
from typing import NamedTuple, cast

import polars as pl

from collaboost._clock import seconds_in_text

MONTHS = " january february march april may june july august september october november december"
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
MIDDLE = r"(-\d\d?-|/\d\d?/|\.\d\d?\.)"
# What polars is given each spelling of a day as, once the marks in it have become spaces.
DAY_LAYOUTS = {
    rf"^\d{{4}}{MIDDLE}\d\d?$": "%Y %m %d",
    r"^\d{4}[-/]\d\d$": "%Y %m",
    r"^\d\d?[- /][a-z]{3}\.?[- /]\d{4}$": "%d %b %Y",
    r"^\d\d[a-z]{3}\d{4}$": "%d%b%Y",  # as SAS and Stata write it
    r"^[a-z]{3}\.? \d\d?,? \d{4}$": "%b %d %Y",
}
EITHER_ORDER = rf"^\d\d?{MIDDLE}\d{{4}}$"
VERSION_NUMBER = r"^(\d\.\d\d?|\d\d\.\d)\.\d\d$"  # 1.2.10 is more likely that than a date.
LATEST_YEAR = 2068  # as in POSIX

# A spreadsheet's day 0. The system of 1900 counts a leap day in that year, so it holds from March.
ORIGINS = {"1900": datetime(1899, 12, 30), "1904": datetime(1904, 1, 1)}
NAMES_A_DATE = re.compile(
    r"\b(date|datetime|timestamp|dt|dob|born|birthda(y|te)|datum|fecha)\b|^day$|ed (at|on)$"
)
ANY_YEARS, RECENT_YEARS = (10_000, 73_050), (32_874, 51_136)  # 1927 to 2099, and 1990 to 2039
LEAST_DAYS = 10


class Readings(NamedTuple):
    """A column with the day first and with the month first, and null where a cell is no date."""

    day_first: pl.Series
    month_first: pl.Series


def read_dates(cells: pl.Series, latest_year: int = LATEST_YEAR) -> Readings:
    """Times with a zone are moved to UTC. Two-digit years are the hundred up to `latest_year`."""
    if (plain := _plain_dates(cells)) is not None:
        return Readings(plain, plain)
    for digit in cells.str.extract_all(r"[\d--0-9]").explode().drop_nulls().unique():
        cells = cells.str.replace_all(digit, str(int(digit)))  # of another script
    parts = cells.str.extract_groups(TIME).struct.unnest()
    days = parts["day"].drop_nulls().unique()
    usual, since_midnight = _usual_days(days, latest_year), _since_midnight(parts)
    words = pl.col("day").str.replace_all("[-/., ]+", " ")

    def reading(order: str) -> pl.Series:
        layouts = (DAY_LAYOUTS | {EITHER_ORDER: order}).items()
        dates = pl.coalesce(
            pl.when(pl.col("day").str.contains(pattern))
            .then(words)
            .str.to_date(layout, strict=False)
            for pattern, layout in layouts
        )
        midnights = usual.select(dates.cast(pl.Datetime("us"))).to_series()
        moments = since_midnight + parts["day"].replace_strict(days, midnights, default=None)
        # A zone can move a time out of the years that Python has.
        is_known = moments.is_between(datetime.min, datetime.max).fill_null(False)
        return moments.zip_with(is_known, moments.clear(len(moments)))

    return Readings(reading("%d %m %Y"), reading("%m %d %Y"))


def _usual_days(days: pl.Series, latest_year: int) -> pl.DataFrame:
    """With three small letters for a month's name, four digits for a year, and a day."""
    day = pl.col("day")
    is_month = pl.lit(MONTHS).str.contains(" " + day.str.extract("([a-z]+)"), literal=True)
    short = day.str.replace(r"\b([a-z]{3})[a-z]+", "$1")
    has_short_year = day.str.contains(SHORT_YEAR) & ~day.str.contains(VERSION_NUMBER)
    year = latest_year - (latest_year - day.str.tail(2).cast(pl.Int64, strict=False)) % 100
    long = day.str.head(-2) + year.cast(pl.String)
    return (
        days.str.to_lowercase()
        .to_frame()
        .select(day=pl.when(is_month).then(short).otherwise(day))
        .select(day=pl.when(has_short_year).then(long).otherwise(day))
        .select(day.str.replace(r"^([a-z]{3}\.?) (\d{4})$", "$1 1 $2"))
    )


def _since_midnight(parts: pl.DataFrame) -> pl.Series:
    """In UTC. polars' formats would refuse 13:00 PM and 0:30 AM, which some programs write."""
    hour, minute, second, zone_hours, zone_minutes = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hours", "zone_minutes")
    )
    of_day = pl.coalesce(hour % 12 + 12 * (pl.col("half").str.to_lowercase() == "pm"), hour)
    zone = (60 * zone_hours + zone_minutes) * pl.when(sign="-").then(-1).otherwise(1)
    seconds = pl.when(hour < 24).then(60 * (60 * of_day + minute - zone) + second)
    return parts.select((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))).to_series()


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


def with_dates_written(cells: pl.Series, system: str) -> pl.Series:
    """As text, in which each number has become an ISO time."""
    cells = cells.cast(pl.String)
    days = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    seconds = (pl.lit(days) * 86_400).round()
    span = pl.when(pl.lit(days).is_between(1, 2_900_000)).then(seconds).cast(pl.Int64)
    moments = pl.lit(ORIGINS[system]) + pl.duration(seconds=span)
    written = pl.coalesce(moments.dt.strftime("%Y-%m-%d %H:%M:%S"), cells)
    return pl.select(written).to_series().alias(cells.name)


def is_named_as_dates(name: str, numbers: pl.Series) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", name).lower().strip()
    if not NAMES_A_DATE.search(words):
        return False
    return bool(2 * numbers.is_between(*ANY_YEARS).sum() > numbers.count())


def are_recent_days(numbers: pl.Series) -> bool:
    for some in numbers.head(LEAST_DAYS), numbers:  # The first rows rule out most columns.
        low, high = cast(float | None, some.min()), cast(float, some.max())
        if low is not None and (low < RECENT_YEARS[0] or high > RECENT_YEARS[1]):
            return False
    return (numbers % 1 == 0).all() and numbers.n_unique() >= LEAST_DAYS
