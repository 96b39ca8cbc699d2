"""The column that says which baseline of survival each row has. It stays in X, and has no term."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._features.exposure import column_index
from collaboost._features.feature import MISSING, Feature
from collaboost._features.inference import default_names
from collaboost._features.table import Column, Table
from collaboost._features.validation import Input
from collaboost._messages import quoted, rows_named


class Strata(NamedTuple):
    names: list[str]
    numbers: Integers  # by row, the index of its name

    @property
    def keys(self) -> Floats:
        """By row."""
        return np.array(list(map(stratum_key, self.names)))[self.numbers]


def stratum_key(name: str) -> float:
    """A number for a target to hold. It needs no list of strata, so new rows may bring new ones."""
    return float(int.from_bytes(blake2b(name.encode(errors="replace"), digest_size=6).digest()))


def _texts(table: Table, index: int) -> Strata:
    _, firsts, numbers = np.unique(table.values[:, index], return_index=True, return_inverse=True)
    is_first = np.zeros(len(numbers), bool)
    is_first[firsts] = True
    texts = Input(table.values, table).texts(Feature("", "categorical"), index, is_first)
    return Strata(texts, np.argsort(np.argsort(firsts))[numbers])


def strata_in(
    table: Table, features: Sequence[Feature], column: str, row_numbers: Integers | None = None
) -> Strata:
    found = _texts(table, [feature.name for feature in features].index(column))
    is_missing = np.array([name in (MISSING, "") for name in found.names], bool)[found.numbers]
    if is_missing.any():
        rows = np.flatnonzero(is_missing) if row_numbers is None else row_numbers[is_missing]
        raise ValueError(
            f"The model has a baseline for each {quoted(column)}, so every row needs a value in "
            f"that column. See {rows_named(rows.tolist())}."
        )
    return found


def with_strata_as_levels(table: Table, column: str | int | None) -> Table:
    """Centres are often numbered."""
    if column is None:
        return table
    index = column_index("strata", column, table.names or default_names(len(table.kinds)))
    names, numbers = _texts(table, index)
    levels = Column("categorical", numbers.astype(float), names)
    return replace(table.with_column(index, levels), ordered=table.ordered - {index})
