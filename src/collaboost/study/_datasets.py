"""The paper's nine tables, from a folder or from OpenML."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import fetch_openml

from collaboost._arrays import Floats, Integers, Values
from collaboost._features.table import TableLike
from collaboost._features.table import read_table as read_columns
from collaboost._features.target import find_classes, indices_among
from collaboost.io import read_table
from collaboost.study._published import PUBLISHED, SOURCES


class Dataset(NamedTuple):
    X: Floats
    y: Integers


def load_datasets(
    folder: Path | None, names: Sequence[str], note: Callable[[str], None]
) -> dict[str, Dataset]:
    if folder is not None and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder.")
    found = {}
    for name in names:
        table = _download(name) if folder is None else _read(folder, name)
        if table is not None:
            found[name] = checked(name, *table)
            continue
        source = SOURCES.get(name, f"OpenML's data set {PUBLISHED[name].openml_id}")
        note(f"Leaving out {name}. It is {source}: save it as {name}.csv, label last, in --data.")
    if not found:
        raise ValueError("None of the paper's tables was found.")
    return found


def _read(folder: Path, name: str) -> tuple[TableLike, Values] | None:
    for path in sorted(folder.glob(f"{name}.*")):
        table = read_table(path).drop("split", strict=False)
        return table[:, :-1], table[:, -1].to_numpy()
    return None


def _download(name: str) -> tuple[TableLike, Values] | None:
    if (number := PUBLISHED[name].openml_id) is None:
        return None
    try:
        # This parser needs no pandas, and codes levels as numbers.
        X, y = fetch_openml(data_id=number, return_X_y=True, as_frame=False, parser="liac-arff")
    except OSError as error:
        raise ValueError(
            f"OpenML cannot be reached ({error}). Give the tables with --data."
        ) from None
    return X, y


def checked(name: str, X: TableLike, y: Values) -> Dataset:
    """The paper has no rule for text or gaps: levels become 0, 1…, and a missing value a low
    number.
    """
    values, labels, wanted = (
        np.array(read_columns(X).values, float),
        indices_among(y, find_classes(y)),
        PUBLISHED[name],
    )
    sizes = tuple(sorted(np.bincount(labels).tolist()))
    if (values.shape, sizes) != (wanted.shape, wanted.class_sizes):
        raise ValueError(
            f"{name} should be {wanted.shape} rows and features with classes of "
            f"{wanted.class_sizes}, but it is {values.shape} with classes of {sizes}."
        )
    return Dataset(np.where(np.isnan(values), np.nanmin(values, axis=0) - 1, values), labels)
