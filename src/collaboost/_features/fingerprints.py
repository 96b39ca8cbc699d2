"""A number for each row, which rows with the same values share."""

from collections.abc import Sequence

import numpy as np

from collaboost._arrays import Booleans, Floats, Integers, Target
from collaboost._compute.jit import kernel
from collaboost._compute.threads import ThreadPool
from collaboost._features.feature import Feature


@kernel
def _hash_rows(values: Floats, columns: Integers, hashes: Integers) -> None:
    for column in columns:
        for row in range(len(hashes)):
            value = values[row, column]
            bits = np.float64(value + 0.0 if value == value else 0.1234567).view(np.uint64)
            mixed = (hashes[row] ^ bits) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
            hashes[row] = mixed ^ (mixed >> np.uint64(29))


def hashed_with(hashes: Integers, values: Target) -> Integers:
    """`hashes` with further values of each row taken in."""
    hashes = hashes.copy()
    columns = np.ascontiguousarray(values if values.ndim == 2 else values[:, None], np.float64)
    _hash_rows(columns, np.arange(columns.shape[1]), hashes)
    return hashes


def compared_columns(features: Sequence[Feature]) -> Booleans:
    """Columns that are left out of the model, such as ids in text, do not count."""
    return np.array([f.kind != "ignored" and f.calendar is None for f in features])


def fingerprints(
    values: Floats, columns: Booleans, offset: Floats | None, threads: ThreadPool
) -> Integers:
    used = np.flatnonzero(columns)
    hashes = np.ones(len(values), np.uint64)
    chunks = [slice(start, start + 4096) for start in range(0, len(values), 4096)]
    threads.map(lambda rows: _hash_rows(values[rows], used, hashes[rows]), chunks, values.size)
    return hashes if offset is None else hashed_with(hashes, offset)
