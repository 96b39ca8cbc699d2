"""Values from parsed JSON, each checked before it is used. A fault is a `ValueError`."""

from typing import TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from collaboost._arrays import Floats

Json: TypeAlias = dict[str, object]
Wanted = TypeVar("Wanted")

INFINITIES = {"Infinity": np.inf, "-Infinity": -np.inf}
LARGEST = 1e300


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def typed(value: object, kind: type[Wanted], what: str) -> Wanted:
    require(type(value) is kind, f"{what} has the wrong type")
    return cast(Wanted, value)


def as_object(value: object, what: str) -> Json:
    return typed(value, dict, what)


def list_of(value: object, kind: type[Wanted], what: str) -> list[Wanted]:
    return [typed(item, kind, f"one of {what}") for item in typed(value, list, what)]


def indices(value: object, limit: int, what: str) -> list[int]:
    items = list_of(value, int, what)
    require(all(0 <= item < limit for item in items), f"{what} are out of range")
    return items


def numbers(nested: object, what: str, n_dimensions: int) -> Floats:
    array = np.array(nested)
    is_table = array.dtype.kind in "fi" and array.ndim == n_dimensions
    require(is_table, f"{what} are not a table of numbers")
    require((np.abs(array) < LARGEST).all(), f"{what} are not finite, or too large to add up")
    return array.astype(np.float64)


def rising(spelled: object, what: str) -> Floats:
    items = [INFINITIES.get(x, x) if type(x) is str else x for x in typed(spelled, list, what)]
    require(all(type(item) in (int, float) for item in items), f"{what} are not numbers")
    values = np.array(items, np.float64)
    require((values[1:] >= values[:-1]).all(), f"{what} are out of order")
    return values


def spell(values: ArrayLike) -> list[float | str]:
    """JSON has no infinity."""
    names = {value: name for name, value in INFINITIES.items()}
    return [names.get(value, value) for value in np.asarray(values).tolist()]
