"""Dask turns a pandas column of objects into text. Booleans and dates are turned back."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

import numpy as np

from collaboost._features.feature import Kind
from collaboost._features.table import Table, read_objects

# As `str` spells them.
SPELLINGS: dict[Kind, re.Pattern[str]] = {
    "boolean": re.compile("True|False"),
    "date": re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?([+-]\d\d:\d\d)?)?"),
}


def _value(text: str) -> bool | datetime:
    return text == "True" if text in ("True", "False") else datetime.fromisoformat(text)


def kind_before_text(levels: list[str]) -> Kind:
    """What a column of Dask's strings was, to judge by all its values."""
    for kind, spelling in SPELLINGS.items():
        if all(map(spelling.fullmatch, levels)):
            try:
                list(map(_value, levels))
            except ValueError:  # as for 2024-13-45
                break
            return kind
    return "categorical"


def converted_columns(X: object) -> list[int]:
    """Those of the type that Dask gives to objects. A categorical type stays as it was declared."""
    return [index for index, dtype in enumerate(getattr(X, "dtypes", ())) if str(dtype) == "string"]


def restored(table: Table, kinds: Mapping[int, Kind]) -> Table:
    for index in kinds.keys() & table.levels.keys():
        distinct = read_objects(list(map(_value, table.levels[index])))
        codes = np.nan_to_num(table.values[:, index], nan=-1).astype(np.intp)
        column = distinct._replace(values=np.append(distinct.values, np.nan)[codes])
        table = table.with_column(index, column)
    return replace(table, levels={i: own for i, own in table.levels.items() if i not in kinds})
