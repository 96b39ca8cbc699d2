"""Numbers as they are written in different places and trades."""

from typing import NamedTuple

import polars as pl

from collaboost.io._options import Decimal

CURRENCY = "[$€£¥₹]"
UNIT = r"^[-+(]?[\d.,' ]*\d\)? ?((?:%|°|\pL)[\pL°/²³ ]{0,11}[23]?)$"
MARKS: dict[Decimal, tuple[str, str]] = {"point": (r"\.", ","), "comma": (",", r"\.")}


class Readings(NamedTuple):
    """A column under each decimal mark, with null where a cell is no number."""

    point: pl.Series
    comma: pl.Series
    unit: str | None


def read_numbers(cells: pl.Series) -> Readings:
    text = cells.str.normalize("NFKC").str.replace_all("[−–]", "-").str.replace_all("’", "'")
    unit = None
    symbols = text.str.extract(f"({CURRENCY})").drop_nulls().unique()
    suffixes = text.str.extract(UNIT)
    if len(symbols) == 1:
        unit, text = symbols[0], text.str.replace(f" ?{CURRENCY} ?", "")
    elif suffixes.count() > text.count() / 2 and suffixes.drop_nulls().n_unique() == 1:
        unit = suffixes.drop_nulls()[0]
        # Only 0 may go without it: among "10k" and "20k", 500 is on another scale.
        bare = (suffixes.is_null() & (text != "0")).fill_null(False)
        text = text.str.strip_suffix(unit).str.strip_chars().set(bare, "no unit")
    text = text.str.replace(r"^\((.+)\)$", "-$1").str.replace(r"^(.+)-$", "-$1")
    return Readings(_parse(text, "point"), _parse(text, "comma"), unit)


def _parse(text: pl.Series, decimal: Decimal) -> pl.Series:
    mark, group = MARKS[decimal]
    whole = rf"\d*|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    valid = text.str.contains(rf"(?i)^[-+]?(({whole})({mark}\d*)?(e[-+]?\d+)?|inf|infinity)$")
    plain = text.str.replace_all(f"[{group}' ]", "").str.replace(mark, ".")
    return plain.cast(pl.Float64, strict=False).set(~valid.fill_null(True), None)
