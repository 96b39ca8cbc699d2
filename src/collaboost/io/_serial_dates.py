"""Dates that a spreadsheet saved as the numbers of days that it keeps for them."""

import re
from datetime import datetime

import polars as pl

# By date system. That of 1900 counts a leap day in that year, so this holds from March 1900.
ORIGINS = {"1900": datetime(1899, 12, 30), "1904": datetime(1904, 1, 1)}
NAMES_A_DATE = re.compile(
    r"\b(date|datetime|timestamp|dt|dob|born|birthda(y|te)|datum|fecha)\b|^day$|ed (at|on)$"
)
ANY_YEARS, RECENT_YEARS = (10_000, 73_050), (32_874, 51_136)  # 1927 to 2099, and 1990 to 2039
LEAST_DAYS = 10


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
    heads = numbers.head(LEAST_DAYS), numbers  # The first rows rule out most columns.
    if not all(each.is_between(*RECENT_YEARS).all() for each in heads):
        return False
    return (numbers % 1 == 0).all() and numbers.n_unique() >= LEAST_DAYS
