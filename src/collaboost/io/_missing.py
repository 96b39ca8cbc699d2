"""Spellings of a missing value, and the form in which a model file may hold them."""

import hashlib
import re
from collections.abc import Collection

import polars as pl

MISSING_WORDS = ["?", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "nat", "\\n"]
# These could be real levels, so they are missing values only outside text columns.
MISSING_WORDS_OR_LEVELS = ["none", "nil", "missing", "-", "--", "–", "—", "."]
ALL_MISSING_WORDS = MISSING_WORDS + MISSING_WORDS_OR_LEVELS
USUAL_CODE = re.compile(
    r"-?(9*\d|\d0+|(\d)\2+)([.,](0+|9+))?|\W*|unk|unknown|refused|don't know|not applicable",
    re.IGNORECASE,
)
TEXT_DIGEST, NUMBER_DIGEST = "sha256 of text:", "sha256 of number:"


def storable(spelling: str) -> str:
    """All but the usual codes become digests, since a stray cell may hold anything."""
    is_word = spelling.lower() in ALL_MISSING_WORDS
    if is_word or USUAL_CODE.fullmatch(spelling):
        return spelling
    (number,) = _as_numbers(pl.Series([spelling]))
    return _digest(spelling if number is None else number)


def _digest(value: str | float) -> str:
    start = TEXT_DIGEST if isinstance(value, str) else NUMBER_DIGEST
    return start + hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _as_numbers(texts: pl.Series) -> pl.Series:
    return texts.cast(pl.Float64, strict=False)


def readable(spellings: Collection[str]) -> list[str]:
    return [each for each in spellings if not each.startswith((TEXT_DIGEST, NUMBER_DIGEST))]


def finite_numbers(spellings: Collection[str]) -> list[float]:
    numbers = _as_numbers(pl.Series(list(spellings), dtype=pl.String))
    return numbers.filter(numbers.is_finite()).to_list()


def without_spellings(cells: pl.Series, spellings: Collection[str]) -> pl.Series:
    """Text or numbers, with null for these spellings. Among numbers, -999 is also -999.0."""
    listed = pl.Series(list(spellings), dtype=pl.String)
    is_text = cells.dtype == pl.String
    values = cells if is_text else cells.cast(pl.Float64)
    found = (listed if is_text else _as_numbers(listed).drop_nulls()).to_list()
    if listed.str.starts_with(NUMBER_DIGEST).any():
        distinct = values.drop_nulls().unique()
        pairs = zip(distinct, _as_numbers(distinct))
        found += [cell for cell, n in pairs if n is not None and _digest(n) in spellings]
    if is_text and listed.str.starts_with(TEXT_DIGEST).any():
        words = cells.filter(_as_numbers(cells).is_null()).drop_nulls().unique()
        found += [word for word in words if _digest(word) in spellings]
    return cells.set(values.is_in(found).fill_null(False), None) if found else cells
