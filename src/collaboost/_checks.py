"""Checks of options."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Integers


def check_count(name: str, value: object, least: int, most: float = np.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of {least} or more" if most == np.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}; got {value!r}.")


def check_share(name: str, value: object, *, zero: bool, most: float = 1) -> None:
    valid = isinstance(value, Real) and 0 <= float(value) <= most and (zero or value != 0)
    if not valid:
        span = ("at least 0" if zero else "above 0") + (f" and at most {most}" * (most < np.inf))
        raise ValueError(f"{name} must be a number {span}; got {value!r}.")


def check_between(name: str, value: object, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low < float(value) < high):
        raise ValueError(f"{name} must be a number above {low} and below {high}; got {value!r}.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_subsets(subsets: Iterable[ArrayLike], n_rows: int) -> list[Integers]:
    checked = [np.asarray(subset) for subset in subsets]
    if not checked:
        raise ValueError("subsets is empty. Give one list of row numbers for each member.")
    for member, subset in enumerate(checked):
        if subset.ndim != 1 or len(subset) == 0 or subset.dtype.kind not in "iu":
            raise ValueError(f"subsets[{member}] must be a list of one or more row numbers.")
        if subset.min() < 0 or subset.max() >= n_rows:
            raise ValueError(f"subsets[{member}] has a row number outside 0 to {n_rows - 1}.")
        if np.bincount(subset.astype(np.intp)).max() > 1:
            raise ValueError(f"subsets[{member}] holds a row twice.")
    return checked
