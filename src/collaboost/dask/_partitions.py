"""Dask frames and arrays as a list of partitions, each with all that belongs to its rows."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import dask
import dask.array
from dask.delayed import Delayed
from dask.typing import DaskCollection
from numpy.typing import ArrayLike

from collaboost._arrays import Values
from collaboost._features.table import TableLike
from collaboost._features.target import as_vector
from collaboost._messages import rows_numbered
from collaboost.dask._objects import objects_by_text, with_objects


class Partition(NamedTuple):
    X: TableLike
    y: ArrayLike | None
    sample_weight: ArrayLike | None = None
    groups: ArrayLike | None = None
    offset: ArrayLike | None = None
    counts: ArrayLike | None = None


def naming_partition(number: int) -> AbstractContextManager[None]:
    """For messages about rows, before it is known how many the earlier partitions have."""
    return rows_numbered(range(1 << 62), f" of partition {number}")


def pieces(name: str, collection: DaskCollection) -> list[Delayed]:
    """Delayed runs of whole rows, in order."""
    if isinstance(collection, dask.array.Array):
        if collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        return list(collection.to_delayed().ravel())
    if not hasattr(collection, "to_delayed"):
        raise TypeError(
            f"{name} must be a Dask frame, series or array, not {type(collection).__name__}. "
            "For data in memory, call the estimator itself."
        )
    # The optimiser would merge the files of a narrow column, and y would no longer match X.
    parts = list(collection.to_delayed(optimize_graph=False))
    if objects := objects_by_text(collection):
        shared = dask.delayed(objects, traverse=False)
        parts = [dask.delayed(with_objects)(part, shared) for part in parts]
    return parts


def partitions(X: DaskCollection, **vectors: DaskCollection | None) -> list[Delayed]:
    """Delayed `Partition`s. `vectors` are its other fields, in order."""
    columns = [pieces("X", X)]
    for name, vector in vectors.items():
        if (
            isinstance(X, dask.array.Array)
            and vector is not None
            and isinstance(vector, dask.array.Array)
            and X.shape[0] == vector.shape[0]
        ):
            vector = vector.rechunk({0: X.chunks[0]})
        columns.append([None] * len(columns[0]) if vector is None else pieces(name, vector))
        if len(columns[-1]) != len(columns[0]):
            raise ValueError(
                f"X has {len(columns[0])} partitions and {name} has {len(columns[-1])}. "
                "They must be partitioned alike."
            )
    return [dask.delayed(Partition)(*fields) for fields in zip(*columns)]


def checked_vector(name: str, values: ArrayLike, n_rows: int) -> Values:
    return as_vector(f"In each partition, {name}", values, n_rows)
