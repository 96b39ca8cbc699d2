"""Dask turns a pandas column of objects into text, and this turns it back.

The objects are found in the pandas frame that a Dask frame came from. Failing that, as after
`persist`, booleans and dates are known by their spelling.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
from dask.dataframe.dask_expr.io import FromPandas
from dask.typing import DaskCollection

from collaboost._features.feature import Kind
from collaboost._features.table import Table, read_objects

# As `str` spells them.
SPELLINGS: dict[Kind, re.Pattern[str]] = {
    "boolean": re.compile("True|False"),
    "date": re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?([+-]\d\d:\d\d)?)?"),
}


def objects_by_text(collection: DaskCollection) -> dict[str, dict[str, object]]:
    """For each column that was made text, if it held no text at all."""
    found: dict[str, dict[str, object]] = {}
    for source in collection.expr.find_operations(FromPandas):
        for name, column in pd.DataFrame(source.frame.head(len(source.frame))).items():
            if column.dtype == object and not any(isinstance(cell, str) for cell in column):
                present = column.dropna()
                found.setdefault(name, {}).update(zip(present.astype("string"), present))
    return found


def with_objects(
    part: pd.DataFrame | pd.Series, objects: Mapping[str, Mapping[str, object]]
) -> pd.DataFrame | pd.Series:
    if isinstance(part, pd.DataFrame):
        part = part.copy(deep=False)
        for name in objects.keys() & set(part.columns):
            part[name] = with_objects(part[name], objects)
    elif part.name in objects and str(part.dtype) == "string":
        cells = [objects[part.name].get(text, text) for text in part.to_numpy(na_value=None)]
        part = pd.Series(cells, part.index, object, part.name)
    return part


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
