"""A column that says how much was observed in each row, such as the years that a policy ran.

The model is of the target for one unit of it, and a row weighs as much as its exposure.
"""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from collaboost._arrays import Floats, Values
from collaboost._features.feature import Feature
from collaboost._features.inference import default_names
from collaboost._features.table import Table
from collaboost._features.target import as_quantity
from collaboost._messages import quoted, rows_named, suggestion


def column_index(option: str, column: object, names: Sequence[str]) -> int:
    if str(column) in names:  # A frame's labels may be numbers.
        return names.index(str(column))
    if column is not True and isinstance(column, Integral) and 0 <= int(column) < len(names):
        return int(column)
    hint = suggestion(str(column), names)
    raise ValueError(f"{option} names {quoted(column)}, which is no column of X.{hint}")


def checked_exposures(values: Floats, name: str, first: int = 0) -> Floats:
    if (is_wrong := ~(np.isfinite(values) & (values >= 0))).any():
        raise ValueError(
            f"The exposure {quoted(name)} must be a number of 0 or more. "
            f"See {rows_named((first + np.flatnonzero(is_wrong)).tolist())}."
        )
    return values.astype(np.float64)


def exposures_in(table: Table, column: str | int, first: int) -> Floats:
    names = table.names or default_names(len(table.kinds))
    index = column_index("exposure", column, names)
    if len(table.values) and (table.kinds[index] != "numeric" or index in table.units):
        raise ValueError(f"The exposure {quoted(names[index])} must hold plain numbers.")
    return checked_exposures(table.values[:, index], names[index], first)


def as_rates(
    y: Values, weights: Floats | None, exposures: Floats, first: int = 0
) -> tuple[Floats, Floats]:
    """The target for one unit of exposure, and its weight."""
    totals, weights = as_quantity(y), np.ones(len(y)) if weights is None else weights
    if (is_wrong := (exposures == 0) & (totals != 0) & (weights > 0)).any():
        raise ValueError(
            "A row with no exposure must have a target of 0. "
            f"See {rows_named((first + np.flatnonzero(is_wrong)).tolist())}."
        )
    return totals / np.where(exposures > 0, exposures, 1), weights * exposures


def observations_in(exposures: Floats, rates: Floats) -> Floats:
    """A policy is one, whatever unit its cover is in. A summed row has many claims too."""
    return np.asarray(np.minimum(exposures, exposures * rates).clip(1))


def without_bins(
    features: Sequence[Feature], column: str | int | None
) -> tuple[tuple[Feature, ...], str | None]:
    """The features, of which the exposure can have no term, and its name."""
    if column is None:
        return tuple(features), None
    index = column_index("exposure", column, [feature.name for feature in features])
    # A missing one is an error, so it needs no warning.
    plain = Feature(features[index].name, "numeric", has_missing=True)
    return (*features[:index], plain, *features[index + 1 :]), plain.name
