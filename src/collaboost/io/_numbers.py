"""Numbers as they are written in different places and trades, and their units."""

from typing import NamedTuple

import polars as pl

from collaboost._messages import quoted
from collaboost.io._options import Decimal, Note

CURRENCY = r"(?:US|CA|AU|NZ|HK|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR"
POWERS = {
    **dict.fromkeys(["k", "thousand"], "e3"),
    **dict.fromkeys(["m", "mm", "mn", "million"], "e6"),
    **dict.fromkeys(["b", "bn", "billion"], "e9"),
    **dict.fromkeys(["t", "tn", "trillion"], "e12"),
}
POWER = rf"(?i)\d ?({'|'.join(POWERS)})\b"
SCALED = "K, M or B"  # the unit of a column such as 537K and 56.7M, which is read in ones
AMOUNT = (
    rf"^[-+(]?(?<currency>(?:{CURRENCY}) ?)?(?<number>-?\d(?:[\d.,' ]*\d)?) ?(?<unit>\D{{0,12}})$"
)
MOST_LEVELS, MOST_UNITS = 20, 3
UNIT = r"^[-+(]?[\d.,' ]*\d\)? ?((?:%|°|\pL)[\pL°/²³ ]{0,11}[23]?)$"
MARKS: dict[Decimal, tuple[str, str]] = {"point": (r"\.", ","), "comma": (",", r"\.")}

# Whether 12% is 12 or 0.12 is evident where so many values have a median this near to training's.
LEAST_VALUES, NEAR = 20, 3
LARGEST_FRACTION = 2


class Readings(NamedTuple):
    """A column under each decimal mark, with null where a cell is no number."""

    point: pl.Series
    comma: pl.Series
    unit: str | None


def read_numbers(cells: pl.Series, was_scaled: bool = False) -> Readings:
    """`was_scaled` says that in training, a letter such as M stood for a power of ten."""
    text = cells.str.normalize("NFKC").str.replace_all("[−–]", "-").str.replace_all("’", "'")
    unit = None
    symbols = text.str.extract(f"({CURRENCY})").drop_nulls().unique()
    suffixes = text.str.extract(UNIT)
    if len(symbols) == 1:
        unit, text = symbols[0], _with_exponents(text.str.replace(f" ?({CURRENCY}) ?", ""))
    elif _are_powers(set(suffixes.drop_nulls().unique()), was_scaled):
        unit, text = SCALED, _with_exponents(text)
    elif suffixes.count() > text.count() / 2 and suffixes.drop_nulls().n_unique() == 1:
        unit = suffixes.drop_nulls()[0]
        # Only 0 may go without it: among "10k" and "20k", 500 is on another scale.
        bare = (suffixes.is_null() & (text != "0")).fill_null(False)
        text = text.str.strip_suffix(unit).str.strip_chars().set(bare, "no unit")
    text = text.str.replace(r"^\((.+)\)$", "-$1").str.replace(r"^(.+)-$", "-$1")
    return Readings(_parse(text, "point"), _parse(text, "comma"), unit)


def _are_powers(suffixes: set[str], was_scaled: bool) -> bool:
    """Without a currency, a lone letter may be a unit, and m and mm are lengths."""
    powers = {POWERS.get(suffix.lower()) for suffix in suffixes}
    is_evident = len(powers) > 1 and bool(powers & {"e3", "e9"})
    return bool(powers) and None not in powers and (was_scaled or is_evident)


def _with_exponents(text: pl.Series) -> pl.Series:
    for word in text.str.extract(POWER).drop_nulls().unique():
        text = text.str.replace(rf"(\d) ?{word}\b", "${1}" + POWERS[word.lower()])
    return text


def are_amounts(cells: pl.Series) -> bool:
    """Whether most cells are one of many numbers with a currency or a unit, though not all with
    the same. As levels they would be useless. Seats such as 12A have many letters."""
    parts = cells.str.extract_groups(AMOUNT).struct.unnest().drop_nulls("number")
    if 2 * len(parts) <= len(cells) or parts["number"].n_unique() <= MOST_LEVELS:
        return False
    is_money = parts["currency"].is_not_null() | parts["unit"].str.contains(CURRENCY)
    has_fraction = parts["number"].str.contains(r"^-?\d+[.,]\d+$") & (parts["unit"] != "")
    n_units = parts["unit"].filter(parts["unit"] != "").n_unique()
    return 2 * (is_money | has_fraction).sum() > len(parts) or 0 < n_units <= MOST_UNITS


def _parse(text: pl.Series, decimal: Decimal) -> pl.Series:
    mark, group = MARKS[decimal]
    whole = rf"\d*|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    valid = text.str.contains(rf"(?i)^[-+]?(({whole})({mark}\d*)?(e[-+]?\d+)?|inf|infinity)$")
    plain = text.str.replace_all(f"[{group}' ]", "").str.replace(mark, ".")
    return plain.cast(pl.Float64, strict=False).set(~valid.fill_null(True), None)


def check_unit(name: str, trained: str, found: str, note: Note) -> None:
    """An empty unit stands for plain numbers."""
    if trained == found or {trained, found} == {SCALED, ""}:
        return
    had = f"Column {quoted(name)} was in {_unit_name(trained)} in training"
    # Plain numbers may count in thousands or in ones. A lone m is for metres.
    if (trained and found) or (trained + found != "m" and (trained + found).lower() in POWERS):
        raise ValueError(f"{had}, and is in {_unit_name(found)} here.")
    if trained:
        note(f"{had}. Its plain numbers are taken to be so too.")


def _unit_name(unit: str) -> str:
    return quoted(unit) if unit else "plain numbers"


def percent_style(name: str, values: pl.Series, has_signs: bool, typical: float | None) -> str:
    """Whether 12% is "whole" or a "fraction" in the plain numbers, where only one of training
    and this file has percent signs. `typical` is the size of a value in training."""
    sizes = values.filter(values != 0).abs().cast(pl.Float64)
    median = sizes.median()
    if not isinstance(median, float) or (not has_signs and median > LARGEST_FRACTION):
        return "whole"
    if typical and len(sizes) >= LEAST_VALUES:
        for style, factor in ("whole", 1), ("fraction", 0.01 if has_signs else 100):
            if 1 / NEAR < median * factor / typical < NEAR:
                return style
    signed, plain = ("here", "in training") if has_signs else ("in training", "here")
    raise ValueError(
        f"Column {quoted(name)} has percent signs {signed}, and none {plain}. If 12% is written "
        f"as 12 {plain}, say --percent {quoted(name + '=whole')}, and if as 0.12, "
        f"--percent {quoted(name + '=fraction')}."
    )


def from_fractions(values: pl.Series, has_signs: bool) -> pl.Series:
    """In training's terms. The rounding keeps 0.07 from becoming 7.000000000000001."""
    factor = 0.01 if has_signs else 100
    exact = {each: float(f"{each * factor:.15g}") for each in values.drop_nulls().unique()}
    return values.replace_strict(exact, default=None, return_dtype=pl.Float64)
