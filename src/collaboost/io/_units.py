"""Holding a column's numbers to the unit that it had in training."""

import polars as pl

from collaboost._messages import quoted
from collaboost.io._numbers import POWERS, SCALED
from collaboost.io._options import Note

# Whether 12% is 12 or 0.12 is evident where so many values have a median this near to training's.
LEAST_VALUES, NEAR = 20, 3
LARGEST_FRACTION = 2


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
