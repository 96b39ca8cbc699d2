"""Reading a table at rows' positions, and summing rows into its cells."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from collaboost._arrays import Floats, Integers
from collaboost._model.axes import Position

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def interpolate(table: Floats, positions: Sequence[Position]) -> Floats:
    """Rows × outputs, from a table with a dimension for each position and then the outputs.

    The scoring kernel takes the same steps, so the two give the same bits.
    """

    def read(chosen: tuple[Integers, ...]) -> Floats:
        if len(chosen) == len(positions):
            return table[chosen]
        cells, shares = positions[len(chosen)]
        start = read((*chosen, cells))
        if shares is None:
            return start
        return start + shares[..., None] * (read((*chosen, cells + (shares > 0))) - start)

    return read(())


def _corners(
    positions: Sequence[Position],
) -> Iterator[tuple[tuple[Integers, ...], Floats | float]]:
    """Each row's cell and its share. A row between two knots is shared between them."""
    sides = (
        [(cells, 1.0)] if shares is None else [(cells, 1 - shares), (cells + (shares > 0), shares)]
        for cells, shares in positions
    )
    for corner in product(*sides):
        cells, shares = zip(*corner)
        yield cells, prod(shares)


def sum_into_cells(positions: Sequence[Position], weights: Floats, shape: Sequence[int]) -> Floats:
    """The rows' weights in a table of `shape`."""
    sums = np.zeros(prod(shape))
    for cells, shares in _corners(positions):
        sums += np.bincount(np.ravel_multi_index(cells, shape), weights * shares, len(sums))
    return sums.reshape(shape)


def design_matrix(positions: Sequence[Position], columns: Integers, n_columns: int) -> "csr_array":
    """Rows × columns, for fitting a table's values. `columns` has that of each cell."""
    from scipy.sparse import csr_array

    rows = np.arange(len(positions[0].cells))
    found = csr_array((len(rows), n_columns))
    for cells, shares in _corners(positions):
        found += csr_array((np.ones(len(rows)) * shares, (rows, columns[cells])), found.shape)
    return found
